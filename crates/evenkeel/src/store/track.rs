//! Touches that are recorded inside users' own transactions, by a trigger or by a statement.

use super::Store;
use crate::backend::sql::{Dialect, Rule, Table};
use crate::model::{Error, ErrorKind, Result, Tracking, check_key, check_name, check_prefix, quoted};

impl Store {
    /// Adds triggers to a table in the store's database, so that every write to it, by any program, is a touch.
    ///
    /// Returns warnings, mostly about writes for which this database fires no trigger. It adds to what the table has
    /// already, and runs no DDL if nothing is missing.
    pub async fn track(&self, tracking: &Tracking) -> Result<Vec<String>> {
        let (dialect, table, rule) = self.plan(tracking).await?;
        if !rule.is_in_force(&table) {
            self.alter(dialect, &dialect.create(&table, &rule), "track").await?;
        }
        Ok(table.warnings.into_iter().map(str::to_owned).collect())
    }

    /// The script that [`track`](Self::track) would run, with its warnings as comments. It changes nothing.
    pub async fn track_sql(&self, tracking: &Tracking) -> Result<String> {
        let (dialect, table, rule) = self.plan(tracking).await?;
        let comments: String = table.warnings.iter().map(|text| format!("-- {text}\n")).collect();
        Ok(comments + &dialect.script(&dialect.create(&table, &rule)))
    }

    /// Removes all of this namespace's triggers from a table. Returns whether there were any.
    pub async fn untrack(&self, table: &str) -> Result<bool> {
        let (dialect, table) = self.describe(table).await?;
        let triggers = table.triggers_of(self.namespace());
        if !triggers.is_empty() {
            self.alter(dialect, &dialect.remove(&table, &triggers), "untrack").await?;
        }
        Ok(!triggers.is_empty())
    }

    /// The script that [`untrack`](Self::untrack) would run. It changes nothing.
    pub async fn untrack_sql(&self, table: &str) -> Result<String> {
        let (dialect, table) = self.describe(table).await?;
        Ok(match &table.triggers_of(self.namespace())[..] {
            [] => "-- The table is not tracked for this namespace.\n".to_owned(),
            triggers => dialect.script(&dialect.remove(&table, triggers)),
        })
    }

    /// One statement that touches `key` if your own transaction commits. Run it with any driver; it has no parameters.
    ///
    /// It is an insert, so it needs the right to insert into `evenkeel_inbox`, and changes the last inserted id.
    pub fn touch_sql(&self, key: &str) -> Result<String> {
        check_key(key)?;
        self.touch_statement(key, false)
    }

    /// Like [`touch_sql`](Self::touch_sql), for everything under `prefix`.
    pub fn touch_prefix_sql(&self, prefix: &str) -> Result<String> {
        check_prefix(prefix)?;
        self.touch_statement(prefix, true)
    }

    /// No setting of a session, and no driver that looks for placeholders, can misread hexadecimal. A namespace's
    /// name needs no escaping.
    fn touch_statement(&self, touched: &str, is_prefix: bool) -> Result<String> {
        let values = format!("'{}', {}, {is_prefix}", self.namespace, self.dialect()?.text(&hex::encode(touched)));
        Ok(format!("INSERT INTO evenkeel_inbox (namespace, touched, is_prefix) VALUES ({values})"))
    }

    fn dialect(&self) -> Result<&dyn Dialect> {
        self.backend.tracking().and_then(|tracking| tracking.dialect()).ok_or_else(|| {
            Error::invalid(format!("the {} store has no SQL and no tables; commit a touch instead", self.scheme))
        })
    }

    async fn describe(&self, name: &str) -> Result<(&dyn Dialect, Table)> {
        check_name("table name", name)?;
        let dialect = self.dialect()?;
        let table = self.request(|| dialect.describe(name)).await?.ok_or_else(|| {
            let name = quoted(name);
            Error::invalid(format!("the store's database has no table {name}; give its stored name, without quotes"))
        })?;
        if table.name.to_ascii_lowercase().starts_with("evenkeel_") {
            let name = quoted(&table.name);
            return Err(Error::invalid(format!("the name {name} is one of Evenkeel's own; name one of your tables")));
        }
        Ok((dialect, table))
    }

    async fn plan(&self, tracking: &Tracking) -> Result<(&dyn Dialect, Table, Rule)> {
        if tracking.events.is_empty() {
            return Err(Error::invalid("there is no event to track; name insert, update or delete"));
        }
        let (dialect, mut table) = self.describe(&tracking.table).await?;
        let rule = Rule::new(self.namespace(), tracking, &table)?;
        table.warnings.extend(dialect.warning(&table, &rule));
        Ok((dialect, table, rule))
    }

    async fn alter(&self, dialect: &dyn Dialect, statements: &[String], command: &str) -> Result<()> {
        self.request(|| dialect.run(statements)).await.map_err(|error| match error.kind() {
            // A missing right is worded for setting up, and here another command prints the statements.
            ErrorKind::Incompatible => {
                Error::incompatible(error.to_string().replace("`evenkeel init ", &format!("`evenkeel {command} ")))
            }
            _ => error,
        })
    }
}
