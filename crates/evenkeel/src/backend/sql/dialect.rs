//! What tracking asks of a SQL database, and how triggers are named.
//!
//! A trigger is named `evenkeel_NAMESPACE_RULE_TABLE_EVENT`, where the three middle parts are hashes. So a name has
//! under 63 bytes whatever it stands for, and the database's own catalog is the only record of what is tracked.

use async_trait::async_trait;
use sha2::{Digest, Sha256};

use crate::backend::{self, InboxRow};
use crate::model::{Error, Result, RowEvent, Tracking, quoted};

#[async_trait]
pub trait Dialect: Send + Sync {
    /// An expression for the text with these UTF-8 bytes, in hexadecimal.
    fn text(&self, hex: &str) -> String;

    /// As [`backend::Tracking::inbox`].
    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>>;

    /// The table of this name, unless it is missing, or is a view or another thing that has no row triggers.
    async fn describe(&self, name: &str) -> Result<Option<Table>>;

    /// Statements that put the rule in force, and are safe to repeat.
    fn create(&self, table: &Table, rule: &Rule) -> Vec<String>;

    /// Statements that remove these triggers and all that serves them, and are safe to repeat.
    fn remove(&self, table: &Table, triggers: &[&str]) -> Vec<String>;

    /// A warning beyond the table's own. Each is one line, and holds none of the user's text.
    fn warning(&self, _table: &Table, _rule: &Rule) -> Option<&'static str> {
        None
    }

    /// The statements as the database's own command-line client takes them.
    fn script(&self, statements: &[String]) -> String;

    /// Runs the statements so that a writer sees the effect of all or of none.
    async fn run(&self, statements: &[String]) -> Result<()>;
}

#[async_trait]
impl<D: Dialect> backend::Tracking for D {
    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        Dialect::inbox(self, up_to, limit).await
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }
}

#[derive(Default)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    pub ignores_case_of_columns: bool,
    /// Evenkeel's triggers on every table, since their names must differ.
    pub triggers: Vec<Trigger>,
    /// Warnings that hold for any rule.
    pub warnings: Vec<&'static str>,
    /// This and the rest matter only to PostgreSQL.
    pub schema: String,
    pub inbox_schema: String,
    pub owner: String,
    pub is_partitioned: bool,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub data_type: String,
}

pub struct Trigger {
    pub name: String,
    pub is_on_this_table: bool,
    pub is_enabled: bool,
}

/// A [`Tracking`] that has been checked against its table.
pub struct Rule {
    pub namespace: String,
    /// What the names of its triggers begin with.
    pub stem: String,
    pub start: String,
    /// Each column, and the text that follows it.
    pub fields: Vec<(Column, String)>,
    pub is_prefix: bool,
    pub events: Vec<RowEvent>,
}

impl Table {
    pub(crate) fn triggers_of(&self, namespace: &str) -> Vec<&str> {
        let start = name_start(namespace);
        let here = self.triggers.iter().filter(|trigger| trigger.is_on_this_table);
        here.map(|trigger| trigger.name.as_str()).filter(|name| name.starts_with(&start)).collect()
    }

    fn column(&self, name: &str) -> Result<Column> {
        let matches = |column: &&Column| {
            column.name == name || self.ignores_case_of_columns && column.name.eq_ignore_ascii_case(name)
        };
        self.columns.iter().find(matches).cloned().ok_or_else(|| {
            let known: Vec<_> = self.columns.iter().map(|column| quoted(&column.name)).collect();
            let (table, name, known) = (quoted(&self.name), quoted(name), known.join(", "));
            Error::invalid(format!("the table {table} has no column {name}; use one of {known}"))
        })
    }

    /// A renamed table keeps its triggers, so a new table under the old name must not take their names.
    fn stem(&self, namespace: &str, tracking: &Tracking) -> String {
        let rule = hash(&format!("{} {}", tracking.is_prefix, tracking.template.source()), 8);
        let start = format!("{}{rule}_", name_start(namespace));
        if let Some(name) = self.triggers_of(namespace).into_iter().find(|name| name.starts_with(&start)) {
            return stem_of(name).to_owned();
        }
        let mut stem = format!("{start}{}", hash(&format!("{}.{}", self.schema, self.name), 4));
        while self.triggers.iter().any(|trigger| trigger.name.starts_with(&stem)) {
            stem = format!("{start}{}", hash(&stem, 4));
        }
        stem
    }
}

impl Rule {
    pub(crate) fn new(namespace: &str, tracking: &Tracking, table: &Table) -> Result<Self> {
        let fields = tracking.template.fields.iter().map(|(name, text)| Ok((table.column(name)?, text.clone())));
        Ok(Self {
            namespace: namespace.to_owned(),
            stem: table.stem(namespace, tracking),
            start: tracking.template.start.clone(),
            fields: fields.collect::<Result<_>>()?,
            is_prefix: tracking.is_prefix,
            events: tracking.events.clone(),
        })
    }

    pub(crate) fn trigger(&self, keyword: &str) -> String {
        format!("{}_{}", self.stem, keyword.to_ascii_lowercase())
    }

    pub(crate) fn is_in_force(&self, table: &Table) -> bool {
        let working = || table.triggers.iter().filter(|trigger| trigger.is_on_this_table && trigger.is_enabled);
        self.events.iter().all(|event| working().any(|trigger| trigger.name == self.trigger(event.keyword())))
    }
}

impl RowEvent {
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }

    /// The rows that a trigger can see.
    pub(crate) fn rows(self) -> &'static [&'static str] {
        match self {
            Self::Insert => &["NEW"],
            Self::Update => &["OLD", "NEW"],
            Self::Delete => &["OLD"],
        }
    }
}

pub(crate) fn stem_of(trigger: &str) -> &str {
    trigger.rsplit_once('_').map_or(trigger, |(stem, _)| stem)
}

pub(crate) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn name_start(namespace: &str) -> String {
    format!("evenkeel_{}_", hash(namespace, 6))
}

fn hash(text: &str, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}
