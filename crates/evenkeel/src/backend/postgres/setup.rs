//! Creating what is missing, and the SQL for whoever would rather do that themselves.

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::connection::{Server, error};
use super::int;
use crate::backend::Namespace;
use crate::backend::sql::{Catalog, Columns, identifier};
use crate::model::{Id, Result};

const SCHEMA: &str = include_str!("schema.sql");

pub(in crate::backend) fn schema_sql(rest: &str) -> Result<String> {
    let account = identifier(Server::new(rest)?.address.user.as_deref().unwrap_or("evenkeel"));
    Ok(format!(
        "BEGIN;

{SCHEMA}
-- All that the account which runs Evenkeel needs.
GRANT SELECT ON evenkeel_format TO {account};
GRANT SELECT, INSERT, UPDATE ON evenkeel_namespaces TO {account};
GRANT SELECT, INSERT, DELETE ON evenkeel_commits, evenkeel_inbox TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE
    ON evenkeel_entries, evenkeel_marks, evenkeel_members, evenkeel_fences TO {account};
GRANT EXECUTE
    ON FUNCTION evenkeel_commit, evenkeel_pull, evenkeel_prune, evenkeel_remove, evenkeel_hold, evenkeel_fence
    TO {account};

COMMIT;
"
    ))
}

impl Catalog for Client {
    async fn format(&self) -> Result<Option<i64>> {
        if !has_tables(self).await? {
            return Ok(None);
        }
        self.query_typed_one("SELECT max(format) FROM evenkeel_format", &[]).await.map_err(error)?.number(0).map(Some)
    }

    async fn create_tables(&self) -> Result<()> {
        let lock = "BEGIN ISOLATION LEVEL READ COMMITTED;
                    SET LOCAL idle_in_transaction_session_timeout = '5s';
                    SELECT pg_advisory_xact_lock(7311138085917115756)";
        self.batch_execute(lock).await.map_err(error)?;
        let create = if has_tables(self).await? { "" } else { SCHEMA };
        self.batch_execute(&format!("{create} COMMIT")).await.map_err(error)
    }

    async fn find_or_create(&self, Namespace { name, new_id, first_commit }: &Namespace) -> Result<Option<Id>> {
        let sql = "
            WITH found AS (SELECT id FROM evenkeel_namespaces WHERE name = $1),
            created AS (
                INSERT INTO evenkeel_namespaces (id, name, commit_id) SELECT $2, $1, $3 WHERE NOT EXISTS (TABLE found)
                ON CONFLICT DO NOTHING RETURNING id),
            first AS (INSERT INTO evenkeel_commits SELECT id, 0, $3, 0, clock_timestamp(), int8send(id) FROM created)
            TABLE found UNION ALL TABLE created";
        let row = self.query_typed_opt(sql, &[(name, Type::TEXT), int(new_id), int(first_commit)]).await;
        row.map_err(error)?.map(|row| row.number(0)).transpose()
    }
}

/// Reads the catalog itself, because a session's cache of it is not refreshed by waiting for an advisory lock.
async fn has_tables(client: &Client) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                              WHERE c.relname = 'evenkeel_format' AND n.nspname = ANY (current_schemas(false)))";
    client.query_typed_one(sql, &[]).await.and_then(|row| row.try_get(0)).map_err(error)
}
