//! Triggers on users' tables.

use std::time::Duration;

use async_trait::async_trait;

use super::Mysql;
use super::setup::identifier;
use super::sql::Hex;
use crate::backend::InboxRow;
use crate::backend::sql::{Column, Columns, Dialect, Rule, Table, Trigger};
use crate::model::{MAX_KEY_BYTES, Result, RowEvent};

const DDL_TIMEOUT: Duration = Duration::from_secs(30);

const TRUNCATE: &str = "MySQL fires no trigger for TRUNCATE, or when a partition is dropped or exchanged; use DELETE, \
                        or touch the prefix afterwards";
const CASCADE: &str = "MySQL fires no trigger for the rows that a foreign key's cascade changes, and this table has \
                       such a key; track the parent table too, with a prefix that covers these rows";

#[async_trait]
impl Dialect for Mysql {
    fn text(&self, hex: &str) -> String {
        format!("x'{hex}'")
    }

    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        let sql = format!(
            "SELECT id, LEFT(touched, {MAX_KEY_BYTES} + 1), is_prefix IS NOT FALSE FROM evenkeel_inbox
             FORCE INDEX (by_namespace) WHERE namespace = {} AND id <= {up_to} ORDER BY id LIMIT {limit}",
            Hex(self.sql.name.as_bytes())
        );
        self.query(&sql).await?.iter().map(Columns::inbox_row).collect()
    }

    async fn describe(&self, name: &str) -> Result<Option<Table>> {
        let is_named = |column| format!("CAST({column} AS BINARY) = {}", Hex(name.as_bytes()));
        let (is_table, is_target) = (is_named("table_name"), is_named("event_object_table"));
        let find = format!(
            "SELECT EXISTS (
                 SELECT 1 FROM information_schema.referential_constraints
                 WHERE constraint_schema = DATABASE() AND {is_table}
                     AND CONCAT(update_rule, delete_rule) REGEXP 'CASCADE|SET')
             FROM information_schema.tables
             WHERE table_schema = DATABASE() AND {is_table} AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"
        );
        let Some(found) = self.query(&find).await?.pop() else { return Ok(None) };
        let mut table = Table { name: name.to_owned(), ignores_case_of_columns: true, ..Table::default() };
        table.warnings.push(TRUNCATE);
        table.warnings.extend(found.flag(0)?.then_some(CASCADE));
        let columns = format!(
            "SELECT column_name, data_type FROM information_schema.columns
             WHERE table_schema = DATABASE() AND {is_table} ORDER BY ordinal_position"
        );
        for row in self.query(&columns).await? {
            table.columns.push(Column { name: row.text(0)?.to_owned(), data_type: row.text(1)?.to_owned() });
        }
        let triggers = format!(
            "SELECT trigger_name, {is_target} FROM information_schema.triggers
             WHERE trigger_schema = DATABASE() AND trigger_name LIKE 'evenkeel%'"
        );
        for row in self.query(&triggers).await? {
            let (name, is_on_this_table) = (row.text(0)?.to_owned(), row.flag(1)?);
            table.triggers.push(Trigger { name, is_on_this_table, is_enabled: true });
        }
        Ok(Some(table))
    }

    fn create(&self, table: &Table, rule: &Rule) -> Vec<String> {
        // A trigger runs with its creator's rights. Better to find them lacking now than in a user's write.
        let check = "INSERT INTO evenkeel_inbox (touched) SELECT '' FROM DUAL WHERE FALSE".to_owned();
        let triggers = rule.events.iter().map(|event| trigger(table, rule, *event));
        std::iter::once(check).chain(locked(table, triggers)).collect()
    }

    fn remove(&self, table: &Table, triggers: &[&str]) -> Vec<String> {
        locked(table, triggers.iter().map(|name| format!("DROP TRIGGER IF EXISTS {}", identifier(name)))).collect()
    }

    fn script(&self, statements: &[String]) -> String {
        format!("SET NAMES utf8mb4;\nDELIMITER //\n{} //\nDELIMITER ;\n", statements.join(" //\n"))
    }

    async fn run(&self, statements: &[String]) -> Result<()> {
        // After a failure the table is still locked. The client then hangs up; if it is frozen, the server does.
        let batch =
            &format!("SET SESSION wait_timeout = 3; {}; SET SESSION wait_timeout = DEFAULT", statements.join(";"));
        self.pool.run(DDL_TIMEOUT, |session| async move { session.query(batch).await }).await.map(drop)
    }
}

/// DDL has no transactions here. With the lock taken first, no later statement can time out half-way through.
fn locked(table: &Table, statements: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let lock = format!("LOCK TABLES {} WRITE", identifier(&table.name));
    std::iter::once(lock).chain(statements).chain(["UNLOCK TABLES".to_owned()])
}

/// The handler covers only the building of keys: a failed insert must fail the write, or its touch would be lost.
fn trigger(table: &Table, rule: &Rule, event: RowEvent) -> String {
    let (namespace, start) = (&rule.namespace, Hex(rule.start.as_bytes()));
    let mut body = String::new();
    for row in event.rows() {
        body += &format!(
            "
    BEGIN
        DECLARE EXIT HANDLER FOR SQLEXCEPTION, SQLWARNING SET {row}_key = {start}, {row}_is_prefix = TRUE;
        SET {row}_key = {start}, {row}_is_prefix = FALSE;"
        );
        for (column, text) in &rule.fields {
            let value = format!("{row}.{}", identifier(&column.name));
            body += &format!(
                "
        IF {row}_is_prefix OR {value} IS NULL THEN SET {row}_is_prefix = TRUE;
        ELSE SET {row}_key = CONCAT({row}_key, {}, {}); END IF;",
                as_bytes(&value, &column.data_type),
                Hex(text.as_bytes())
            );
        }
        // A value that could not be converted leaves the key NULL, which touches everything.
        body += &format!(
            "
    END;
    IF {is_news} THEN
        INSERT INTO evenkeel_inbox (namespace, touched, is_prefix)
        VALUES ('{namespace}', {row}_key, {row}_is_prefix OR {is_prefix});
    END IF;",
            is_news = "NOT (OLD_key <=> NEW_key AND OLD_is_prefix <=> NEW_is_prefix)",
            is_prefix = rule.is_prefix
        );
    }
    format!(
        "CREATE TRIGGER IF NOT EXISTS {} AFTER {} ON {} FOR EACH ROW BEGIN
    DECLARE OLD_key, NEW_key BLOB;
    DECLARE OLD_is_prefix, NEW_is_prefix BOOLEAN;{body}
END",
        identifier(&rule.trigger(event.keyword())),
        event.keyword(),
        identifier(&table.name)
    )
}

/// As UTF-8, whatever the column's character set and the writer's time zone. Bytes stay as they are.
fn as_bytes(value: &str, data_type: &str) -> String {
    let text = match data_type {
        _ if data_type.ends_with("binary") || data_type.ends_with("blob") => value.to_owned(),
        "timestamp" => format!("CONVERT(CONVERT_TZ({value}, @@time_zone, '+00:00') USING utf8mb4)"),
        _ => format!("CONVERT({value} USING utf8mb4)"),
    };
    format!("CAST(LEFT({text}, {}) AS BINARY)", MAX_KEY_BYTES + 1)
}
