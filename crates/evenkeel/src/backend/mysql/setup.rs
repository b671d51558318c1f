//! Creating what is missing, and the SQL for whoever would rather do that themselves.

use super::connection::Server;
use super::rows::{number, optional_number};
use super::session::Session;
use super::sql::{Hex, transaction};
use crate::backend::Namespace;
use crate::backend::faults::{busy, check_format, namespace_gone};
use crate::error::Result;
use crate::version::Id;

const SCHEMA: &str = include_str!("schema.sql");

const GRANTS: [(&str, &str); 11] = [
    ("SELECT", "evenkeel_format"),
    ("SELECT, INSERT, UPDATE", "evenkeel_namespaces"),
    ("SELECT, INSERT, UPDATE, DELETE", "evenkeel_entries"),
    ("SELECT, INSERT, UPDATE, DELETE", "evenkeel_marks"),
    ("SELECT, INSERT, DELETE", "evenkeel_commits"),
    ("SELECT, INSERT, DELETE", "evenkeel_inbox"),
    ("SELECT, INSERT, UPDATE, DELETE", "evenkeel_members"),
    ("SELECT, INSERT, UPDATE, DELETE", "evenkeel_fences"),
    ("EXECUTE", "PROCEDURE evenkeel_fence"),
    ("EXECUTE", "PROCEDURE evenkeel_proceed"),
    ("EXECUTE", "PROCEDURE evenkeel_remove"),
];

pub(in crate::backend) fn schema_sql(rest: &str) -> Result<String> {
    let account = identifier(Server::new(rest)?.address.user.as_deref().unwrap_or("evenkeel"));
    let grants = GRANTS.map(|(rights, object)| format!("GRANT {rights} ON {object} TO {account}@`%`;\n")).concat();
    Ok(format!(
        "{SCHEMA}\n-- All that the account which runs Evenkeel needs. Change % if it has another host.\n{grants}"
    ))
}

pub(super) fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Returns the namespace's id. Runs no DDL if the tables exist.
pub(super) async fn set_up(session: &Session, namespace: &Namespace) -> Result<Id> {
    if !is_set_up(session).await? {
        create_tables(session).await?;
    }
    let Namespace { name, new_id, first_commit } = namespace;
    let name = Hex(name.as_bytes());
    let find = format!("SELECT id FROM evenkeel_namespaces WHERE name = {name}");
    if let Some(row) = session.query(&find).await?.first() {
        return number(row, 0);
    }
    let create = transaction(&format!(
        "INSERT IGNORE INTO evenkeel_namespaces (id, name, commit_id) VALUES ({new_id}, {name}, {first_commit});
         INSERT INTO evenkeel_commits
         SELECT id, 0, commit_id, 0, UTC_TIMESTAMP(6), {} FROM evenkeel_namespaces WHERE id = {new_id};
         {find};",
        Hex(&new_id.to_be_bytes())
    ));
    number(session.query(&create).await?.first().ok_or_else(namespace_gone)?, 0)
}

async fn is_set_up(session: &Session) -> Result<bool> {
    let exists = "SELECT 1 FROM information_schema.tables
                  WHERE table_schema = DATABASE() AND table_name = 'evenkeel_format'";
    if session.query(exists).await?.is_empty() {
        return Ok(false);
    }
    let rows = session.query("SELECT MAX(format) FROM evenkeel_format").await?;
    let format = optional_number(rows.first().ok_or_else(namespace_gone)?, 0)?;
    Ok(format.map(check_format).transpose()?.is_some())
}

/// Servers that start together take turns, and all but the first find the work done.
async fn create_tables(session: &Session) -> Result<()> {
    // The names of locks are server-wide, and short.
    let lock = "CONCAT('evenkeel_set_up_', CRC32(DATABASE()))";
    let rows = session.query(&format!("SET SESSION wait_timeout = 5; SELECT GET_LOCK({lock}, 2)")).await?;
    if optional_number(rows.first().ok_or_else(namespace_gone)?, 0)? != Some(1) {
        return Err(busy("another process is creating the tables; try again"));
    }
    let create = if is_set_up(session).await? { String::new() } else { without_delimiters(SCHEMA) };
    session.query(&format!("{create} DO RELEASE_LOCK({lock}); SET SESSION wait_timeout = DEFAULT")).await.map(drop)
}

/// `DELIMITER` is a command of the `mysql` client. The server finds the end of a procedure by itself.
fn without_delimiters(script: &str) -> String {
    script.replace("DELIMITER //", "").replace("DELIMITER ;", "").replace("END //", "END;")
}
