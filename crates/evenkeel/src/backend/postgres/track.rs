//! Triggers on users' tables. The triggers of one rule share a function, which lives beside the inbox.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::types::Type;

use super::connection::error;
use super::rows::column;
use super::{Postgres, int};
use crate::backend::InboxRow;
use crate::backend::sql::{Column, Columns, Dialect, Rule, Table, Trigger, identifier, stem_of};
use crate::model::{MAX_KEY_BYTES, Result, RowEvent};

const DDL_TIMEOUT: Duration = Duration::from_secs(30);

const PARTITIONS: &str = "PostgreSQL fires no trigger of this table when one partition is truncated, attached, \
                          detached or dropped; touch the prefix when you do that";
const CHILDREN: &str = "PostgreSQL fires no trigger of this table for the rows of tables that inherit from it; track \
                        those too";
const MOVES: &str = "PostgreSQL treats an update that moves a row to another partition as a delete and an insert; \
                     track those events too";

/// A name that is on the search path wins over the same text read as `schema.table`.
const FIND: &str = "
    SELECT c.oid::bigint, c.relname::text, n.nspname::text, pg_get_userbyid(c.relowner)::text, c.relkind = 'p',
        c.relhassubclass,
        (SELECT nspname::text FROM pg_class i JOIN pg_namespace s ON s.oid = i.relnamespace
         WHERE i.oid = 'evenkeel_inbox'::regclass)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND n.nspname <> 'pg_catalog'
        AND (c.relname::text = $1 AND pg_table_is_visible(c.oid) OR n.nspname || '.' || c.relname = $1)
    ORDER BY c.relname::text = $1 DESC LIMIT 1";

#[async_trait]
impl Dialect for Postgres {
    fn text(&self, hex: &str) -> String {
        format!("convert_from(decode('{hex}', 'hex'), 'UTF8')")
    }

    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        // An SQL_ASCII database holds any bytes, and one row that failed to convert would stop every pull.
        let sql = "SELECT id, convert_to(left(touched, $4::int + 1), CASE getdatabaseencoding()
                       WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END::name), is_prefix IS NOT FALSE
                   FROM evenkeel_inbox
                   WHERE namespace = (SELECT name FROM evenkeel_namespaces WHERE id = $1) AND id <= $2
                   ORDER BY id LIMIT $3";
        let (limit, longest) = (limit as i64, MAX_KEY_BYTES as i64);
        let rows = self.query(sql, &[int(&self.namespace), int(&up_to), int(&limit), int(&longest)]).await?;
        rows.iter().map(Columns::inbox_row).collect()
    }

    async fn describe(&self, name: &str) -> Result<Option<Table>> {
        let Some(found) = self.query(FIND, &[(&name, Type::TEXT)]).await?.pop() else { return Ok(None) };
        let id: i64 = column(&found, 0)?;
        let mut table = Table {
            name: column(&found, 1)?,
            schema: column(&found, 2)?,
            owner: column(&found, 3)?,
            is_partitioned: column(&found, 4)?,
            inbox_schema: column(&found, 6)?,
            ..Table::default()
        };
        if table.is_partitioned {
            table.warnings.push(PARTITIONS);
        } else if column(&found, 5)? {
            table.warnings.push(CHILDREN);
        }
        let columns = "SELECT attname::text, atttypid::regtype::text FROM pg_attribute
                       WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        for row in self.query(columns, &[int(&id)]).await? {
            table.columns.push(Column { name: column(&row, 0)?, data_type: column(&row, 1)? });
        }
        let triggers = "SELECT tgname::text, tgrelid = $1::oid, tgenabled IN ('O', 'A') FROM pg_trigger
                        WHERE starts_with(tgname, 'evenkeel_') AND tgparentid = 0";
        for row in self.query(triggers, &[int(&id)]).await? {
            let (name, is_on_this_table, is_enabled) = (column(&row, 0)?, column(&row, 1)?, column(&row, 2)?);
            table.triggers.push(Trigger { name, is_on_this_table, is_enabled });
        }
        Ok(Some(table))
    }

    fn create(&self, table: &Table, rule: &Rule) -> Vec<String> {
        let (helper, target) = (beside_inbox(table, &rule.stem), qualified(table));
        let mut statements = vec![
            // The function runs with its creator's rights. Better to find them lacking now than in a user's write.
            format!("INSERT INTO {} (touched) SELECT '' WHERE false", beside_inbox(table, "evenkeel_inbox")),
            format!("CREATE SEQUENCE IF NOT EXISTS {helper} MINVALUE {} CYCLE", i64::MIN),
            format!("GRANT USAGE ON SEQUENCE {helper} TO PUBLIC"),
            function(table, rule),
            format!("REVOKE ALL ON FUNCTION {helper}() FROM PUBLIC"),
            // The owner needs this to add a partition.
            format!("GRANT EXECUTE ON FUNCTION {helper}() TO {}", identifier(&table.owner)),
        ];
        let truncate = rule.events.contains(&RowEvent::Delete).then_some(("TRUNCATE", "STATEMENT"));
        for (event, each) in rule.events.iter().map(|event| (event.keyword(), "ROW")).chain(truncate) {
            statements.push(format!(
                "CREATE OR REPLACE TRIGGER {} AFTER {event} ON {target}\n    FOR EACH {each} EXECUTE FUNCTION {helper}()",
                identifier(&rule.trigger(event))
            ));
        }
        statements
    }

    fn remove(&self, table: &Table, triggers: &[&str]) -> Vec<String> {
        let drop_trigger = |name: &&str| format!("DROP TRIGGER IF EXISTS {} ON {}", identifier(name), qualified(table));
        let helpers: BTreeSet<_> = triggers.iter().map(|name| beside_inbox(table, stem_of(name))).collect();
        let drop_helper =
            |name| [format!("DROP FUNCTION IF EXISTS {name}()"), format!("DROP SEQUENCE IF EXISTS {name}")];
        triggers.iter().map(drop_trigger).chain(helpers.into_iter().flat_map(drop_helper)).collect()
    }

    fn warning(&self, table: &Table, rule: &Rule) -> Option<&'static str> {
        (table.is_partitioned && rule.events.contains(&RowEvent::Update) && rule.events.len() < 3).then_some(MOVES)
    }

    fn script(&self, statements: &[String]) -> String {
        format!("BEGIN;\n{};\nCOMMIT;\n", statements.join(";\n"))
    }

    async fn run(&self, statements: &[String]) -> Result<()> {
        // One query is one transaction. Servers that start together take turns. Users' writes queue behind a request
        // for the table's lock, so that request is soon given up.
        let batch = &format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(7311138085917115757);
             SET LOCAL lock_timeout = '2s'; {}",
            statements.join(";\n")
        );
        self.pool
            .run(DDL_TIMEOUT, |session| async move { session.client.batch_execute(batch).await.map_err(error) })
            .await
    }
}

/// The settings make a value print the same for every writer.
///
/// Inserting into the inbox moves `lastval()`, which some drivers give as the last inserted id. Only `nextval` can
/// point it elsewhere, so the function has a sequence of its own to hold the value that it found.
fn function(table: &Table, rule: &Rule) -> String {
    let (helper, inbox) = (beside_inbox(table, &rule.stem), beside_inbox(table, "evenkeel_inbox"));
    let (namespace, start, sequence) = (literal(&rule.namespace), literal(&rule.start), literal(&helper));
    let body = format!(
        "
DECLARE
    old_key text; old_is_prefix boolean; new_key text; new_is_prefix boolean; last_id bigint;
BEGIN
    BEGIN
        IF TG_OP = 'TRUNCATE' THEN old_key := {start}; old_is_prefix := true; END IF;
        IF TG_OP IN ('UPDATE', 'DELETE') THEN{old}
        END IF;
        IF TG_OP IN ('UPDATE', 'INSERT') THEN{new}
        END IF;
    EXCEPTION WHEN OTHERS THEN
        old_key := {start}; old_is_prefix := true; new_key := NULL;
    END;
    BEGIN last_id := lastval(); EXCEPTION WHEN OTHERS THEN NULL; END;
    INSERT INTO {inbox} (namespace, touched, is_prefix)
    SELECT DISTINCT {namespace}, k, p FROM (VALUES (old_key, old_is_prefix), (new_key, new_is_prefix)) v (k, p)
    WHERE k IS NOT NULL;
    IF last_id IS NOT NULL THEN
        PERFORM nextval({sequence});
        PERFORM setval({sequence}, last_id);
    END IF;
    RETURN NULL;
END
",
        old = assign_key(rule, "old"),
        new = assign_key(rule, "new"),
    );
    let mut tag = "body".to_owned();
    while body.contains(&format!("${tag}$")) {
        tag.push('_');
    }
    format!(
        "CREATE OR REPLACE FUNCTION {helper}() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET DateStyle = 'ISO' SET TimeZone = 'UTC' SET IntervalStyle = 'postgres' SET bytea_output = 'hex'
SET extra_float_digits = 1 AS ${tag}${body}${tag}$"
    )
}

/// Builds the key of `old` or `new`, as far as its first NULL. A cast could run a user's function with the
/// definer's rights, and `format` cannot.
fn assign_key(rule: &Rule, row: &str) -> String {
    let mut code = format!("\n            {row}_key := {}; {row}_is_prefix := false;", literal(&rule.start));
    for (column, text) in &rule.fields {
        let (value, text, longest) = (format!("{row}.{}", identifier(&column.name)), literal(text), MAX_KEY_BYTES + 1);
        code += &format!(
            "
            IF {row}_is_prefix OR {value} IS NULL THEN {row}_is_prefix := true;
            ELSE {row}_key := {row}_key || left(format('%s', {value}), {longest}) || {text}; END IF;"
        );
    }
    if rule.is_prefix {
        code += &format!("\n            {row}_is_prefix := true;");
    }
    code
}

fn qualified(table: &Table) -> String {
    format!("{}.{}", identifier(&table.schema), identifier(&table.name))
}

fn beside_inbox(table: &Table, name: &str) -> String {
    format!("{}.{}", identifier(&table.inbox_schema), identifier(name))
}

/// This form means the same whatever `standard_conforming_strings` is.
fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}
