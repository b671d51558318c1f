//! Triggers on users' tables.

use async_trait::async_trait;
use rusqlite::{OptionalExtension, Row};

use super::Sqlite;
use crate::backend::InboxRow;
use crate::backend::sql::{Column, Columns, Dialect, Rule, Table, Trigger, identifier};
use crate::model::{MAX_KEY_BYTES, Result, RowEvent};

const REPLACE: &str = "SQLite fires no trigger for a row that REPLACE removes, unless the writer has set PRAGMA \
                       recursive_triggers = ON; set that if the removed row can have another key than the new one";

#[async_trait]
impl Dialect for Sqlite {
    fn text(&self, hex: &str) -> String {
        format!("CAST(x'{hex}' AS TEXT)")
    }

    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        let sql = "SELECT id, substr(CAST(touched AS BLOB), 1, ?4 + 1), is_prefix IS NOT FALSE FROM evenkeel_inbox
                   WHERE namespace = (SELECT name FROM evenkeel_namespaces WHERE id = ?1) AND id <= ?2
                   ORDER BY id LIMIT ?3";
        let params = [self.namespace, up_to, limit as i64, MAX_KEY_BYTES as i64];
        self.read(move |queries| queries.rows(sql, params, |row| row.inbox_row())).await
    }

    async fn describe(&self, name: &str) -> Result<Option<Table>> {
        let name = name.to_owned();
        self.read(move |queries| {
            let connection = queries.connection;
            let find = "SELECT name FROM pragma_table_list
                        WHERE schema = 'main' AND type = 'table' AND name = ?1 COLLATE NOCASE
                            AND name NOT GLOB 'sqlite_*'";
            let Some(name): Option<String> = connection.query_row(find, [name], |row| row.get(0)).optional()? else {
                return Ok(None);
            };
            let mut columns = connection.prepare("SELECT name, type FROM pragma_table_xinfo(?1)")?;
            let column = |row: &Row| Ok(Column { name: row.get(0)?, data_type: row.get(1)? });
            let columns = columns.query_map([&name], column)?.collect::<Result<_, _>>()?;
            let mut triggers = connection.prepare(
                "SELECT name, tbl_name = ?1 COLLATE NOCASE FROM sqlite_schema
                 WHERE type = 'trigger' AND name GLOB 'evenkeel_*'",
            )?;
            let trigger =
                |row: &Row| Ok(Trigger { name: row.get(0)?, is_on_this_table: row.get(1)?, is_enabled: true });
            let triggers = triggers.query_map([&name], trigger)?.collect::<Result<_, _>>()?;
            let warnings = vec![REPLACE];
            Ok(Some(Table { name, columns, triggers, warnings, ignores_case_of_columns: true, ..Table::default() }))
        })
        .await
    }

    fn create(&self, table: &Table, rule: &Rule) -> Vec<String> {
        let create = |event: &RowEvent| {
            let touches: Vec<_> = event.rows().iter().map(|row| select_touch(rule, row)).collect();
            format!(
                "CREATE TRIGGER IF NOT EXISTS {} AFTER {} ON {} BEGIN
    INSERT INTO evenkeel_inbox (namespace, touched, is_prefix)
    {};
END",
                identifier(&rule.trigger(event.keyword())),
                event.keyword(),
                identifier(&table.name),
                touches.join("\n    UNION ")
            )
        };
        rule.events.iter().map(create).collect()
    }

    fn remove(&self, _: &Table, triggers: &[&str]) -> Vec<String> {
        triggers.iter().map(|name| format!("DROP TRIGGER IF EXISTS {}", identifier(name))).collect()
    }

    fn script(&self, statements: &[String]) -> String {
        format!("BEGIN IMMEDIATE;\n{};\nCOMMIT;\n", statements.join(";\n"))
    }

    async fn run(&self, statements: &[String]) -> Result<()> {
        let batch = statements.join(";");
        self.write(move |queries| Ok(queries.connection.execute_batch(&batch)?)).await
    }
}

/// Selects the inbox row for `OLD` or `NEW`. Each column adds itself and all that follows, unless it is NULL.
fn select_touch(rule: &Rule, row: &str) -> String {
    let (mut key, mut is_prefix, mut nulls) = (literal(&rule.start), rule.is_prefix.to_string(), Vec::new());
    for (column, text) in &rule.fields {
        let value = format!("{row}.{}", identifier(&column.name));
        nulls.push(format!("{value} IS NULL"));
        is_prefix += &format!(" OR {value} IS NULL");
        // It is cut as bytes, since text ends at a NUL. A part of an empty blob is NULL.
        let cut = format!("ifnull(substr(CAST({value} AS BLOB), 1, {}), '')", MAX_KEY_BYTES + 1);
        key += &format!("\n        || CASE WHEN {} THEN '' ELSE {cut} || {} END", nulls.join(" OR "), literal(text));
    }
    format!("SELECT {}, {key},\n        {is_prefix}", literal(&rule.namespace))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
