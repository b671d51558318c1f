//! Touches that are recorded inside users' own transactions, by a trigger or by a statement.

#![cfg_attr(
    not(all(feature = "sqlite", feature = "postgres", feature = "mysql")),
    allow(dead_code, unused_imports, reason = "each database needs its own part of this")
)]

mod dialect;
mod template;

pub use self::dialect::{Column, Dialect, Rule, Table, Trigger};
pub(crate) use self::dialect::{hex, stem_of, touch_statement};
use self::template::Template;
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::key::{check_key, check_name, check_prefix};
use crate::store::Store;

/// Which key to touch when a row of one of your tables changes. [`Store::track`] turns it into triggers.
///
/// ```
/// use evenkeel::{RowEvent, Tracking};
///
/// Tracking::new("indexes", "indexes/{table_id}/{name}")?;
/// Tracking::new("tenants", "tenants/{id}/")?.prefix().on([RowEvent::Update, RowEvent::Delete]);
/// assert!(Tracking::new("tenants", "tenants/{id").is_err());
/// # Ok::<(), evenkeel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tracking {
    table: String,
    template: Template,
    is_prefix: bool,
    events: Vec<RowEvent>,
}

/// What can happen to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RowEvent {
    /// Touches the new row's key.
    Insert,
    /// Touches the key before and the key after.
    Update,
    /// Touches the old row's key. On PostgreSQL it covers `TRUNCATE` too.
    Delete,
}

impl Tracking {
    /// Tracks inserts, updates and deletes. Names are unquoted; on PostgreSQL the table may be `schema.table`.
    ///
    /// In the template `{column}` stands for that column's value, and `{{` and `}}` for braces. Where a value is NULL
    /// or cannot be part of a key, everything under the text before it is touched.
    pub fn new(table: &str, key_template: &str) -> Result<Self> {
        check_name("table name", table)?;
        let template = Template::parse(key_template)?;
        Ok(Self { table: table.to_owned(), template, is_prefix: false, events: RowEvent::ALL.into() })
    }

    /// Touches everything under the key, and not only the key.
    pub fn prefix(mut self) -> Self {
        self.is_prefix = true;
        self
    }

    /// Tracks only these events.
    pub fn on(mut self, events: impl IntoIterator<Item = RowEvent>) -> Self {
        let chosen: Vec<_> = events.into_iter().collect();
        self.events = RowEvent::ALL.into_iter().filter(|event| chosen.contains(event)).collect();
        self
    }
}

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
        Ok(dialect.warnings(&table, &rule))
    }

    /// The script that [`track`](Self::track) would run, with its warnings as comments. It changes nothing.
    pub async fn track_sql(&self, tracking: &Tracking) -> Result<String> {
        let (dialect, table, rule) = self.plan(tracking).await?;
        let comments: String = dialect.warnings(&table, &rule).iter().map(|text| format!("-- {text}\n")).collect();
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
        Ok(self.dialect()?.touch(self.namespace(), key, false))
    }

    /// Like [`touch_sql`](Self::touch_sql), for everything under `prefix`.
    pub fn touch_prefix_sql(&self, prefix: &str) -> Result<String> {
        check_prefix(prefix)?;
        Ok(self.dialect()?.touch(self.namespace(), prefix, true))
    }

    fn dialect(&self) -> Result<&dyn Dialect> {
        self.backend.dialect().ok_or_else(|| {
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
        let (dialect, table) = self.describe(&tracking.table).await?;
        let rule = Rule::new(self.namespace(), tracking, &table)?;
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
