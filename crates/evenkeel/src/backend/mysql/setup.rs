//! Creating what is missing, and the SQL for whoever would rather do that themselves.

use super::connection::Server;
use super::session::Session;
use super::sql::{Hex, transaction};
use crate::backend::Namespace;
use crate::backend::faults::busy;
use crate::backend::sql::Catalog;
use crate::model::{Id, Result};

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

impl Catalog for Session {
    async fn format(&self) -> Result<Option<i64>> {
        let exists = "SELECT 1 FROM information_schema.tables
                      WHERE table_schema = DATABASE() AND table_name = 'evenkeel_format'";
        if self.number(exists).await?.is_none() {
            return Ok(None);
        }
        self.number("SELECT MAX(format) FROM evenkeel_format").await
    }

    async fn create_tables(&self) -> Result<()> {
        // The names of locks are server-wide, and short.
        let lock = "CONCAT('evenkeel_set_up_', CRC32(DATABASE()))";
        if self.number(&format!("SET SESSION wait_timeout = 5; SELECT GET_LOCK({lock}, 2)")).await? != Some(1) {
            return Err(busy("another process is creating the tables; try again"));
        }
        let create = if self.format().await?.is_some() { String::new() } else { without_delimiters(SCHEMA) };
        self.query(&format!("{create} DO RELEASE_LOCK({lock}); SET SESSION wait_timeout = DEFAULT")).await.map(drop)
    }

    async fn find_or_create(&self, Namespace { name, new_id, first_commit }: &Namespace) -> Result<Option<Id>> {
        let (name, request) = (Hex(name.as_bytes()), Hex(&new_id.to_be_bytes()));
        let find = format!("SELECT id FROM evenkeel_namespaces WHERE name = {name}");
        if let found @ Some(_) = self.number(&find).await? {
            return Ok(found);
        }
        let create = format!(
            "INSERT IGNORE INTO evenkeel_namespaces (id, name, commit_id) VALUES ({new_id}, {name}, {first_commit});
             INSERT INTO evenkeel_commits
             SELECT id, 0, commit_id, 0, UTC_TIMESTAMP(6), {request} FROM evenkeel_namespaces WHERE id = {new_id};
             {find};"
        );
        self.number(&transaction(&create)).await
    }
}

/// `DELIMITER` is a command of the `mysql` client. The server finds the end of a procedure by itself.
fn without_delimiters(script: &str) -> String {
    script.replace("DELIMITER //", "").replace("DELIMITER ;", "").replace("END //", "END;")
}
