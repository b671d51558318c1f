//! What the store remembers of each [`Tracking`], so that it can tell when the triggers have gone.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{ALL_EVENTS, Id, RowEvent, Template, Tracking};

/// A table that is declared as tracked, and whether it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tracked {
    /// The table's name. On PostgreSQL it is `schema.table`.
    pub table: String,
    /// The key template.
    pub key: String,
    /// Whether everything under the key is touched.
    pub is_prefix: bool,
    /// The writes that are tracked.
    pub events: Vec<RowEvent>,
    /// Why those writes are not being recorded, and the remedy. Until it is mended, each check touches everything
    /// under the text before the template's first column.
    pub fault: Option<String>,
}

/// It is stored as JSON, so fields may be added but never changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "it is public only to the lab")]
pub struct Declaration {
    pub table: String,
    pub key: String,
    pub is_prefix: bool,
    /// Of `INSERT`, `UPDATE` and `DELETE`.
    pub events: Vec<String>,
    /// The hash of the template that its triggers have in their names.
    pub rule: String,
    /// The last check's findings.
    pub fingerprint: String,
    pub fault: Option<String>,
}

impl Declaration {
    /// `table` is the name under which the catalog has the table.
    pub(crate) fn new(table: &str, tracking: &Tracking) -> Self {
        let (key, is_prefix) = (tracking.template.source(), tracking.is_prefix);
        let events = tracking.events.iter().map(|event| event.keyword().to_owned()).collect();
        Self { table: table.to_owned(), rule: tracking.rule(), key, is_prefix, events, ..Self::default() }
    }

    /// Tells it from the namespace's other declarations, whatever a check has found.
    pub(crate) fn id(&self) -> String {
        format!("{} {} {}", short_hash(&self.table, 8), self.rule, self.events.join(","))
    }

    /// What every key that the table can touch begins with.
    pub(crate) fn prefix(&self) -> String {
        Template::parse(&self.key).map(|template| template.start).unwrap_or_default()
    }

    /// A number that differs whenever what users are shown of these declarations does.
    pub(crate) fn stamp(all: &[Self]) -> Id {
        let shown: String = all.iter().map(|it| format!("{} {:?}\n", it.id(), it.fault)).collect();
        Id::from_str_radix(&short_hash(&shown, 7), 16).unwrap_or_default()
    }
}

impl From<&Declaration> for Tracked {
    fn from(declaration: &Declaration) -> Self {
        let Declaration { table, key, is_prefix, events, fault, .. } = declaration.clone();
        let events = ALL_EVENTS.into_iter().filter(|event| events.iter().any(|it| it == event.keyword())).collect();
        Self { table, key, is_prefix, events, fault }
    }
}

impl Tracking {
    pub(crate) fn rule(&self) -> String {
        short_hash(&format!("{} {}", self.is_prefix, self.template.source()), 8)
    }
}

/// It is in the names of triggers, so its recipe is fixed.
pub(crate) fn short_hash(text: &str, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}
