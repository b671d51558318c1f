//! A graph's property keys, labels and indexes. Reads come from the mirror, and changes are plans for `transact`.
//!
//! | Key under `schemas/GRAPH/` | Value |
//! |---|---|
//! | `ids/ID` | the element |
//! | `names/KIND/NAME` | its id |
//! | `last-id` | the highest id ever given |

use evenkeel::{Commit, Snapshot};
use evenkeel_examples::Failure;
use serde::{Deserialize, Serialize};

use crate::graphs::{Config, config_key};
use crate::name::Name;

pub const PREFIX: &str = "schemas/";

/// Every rule is about one graph, so changes to different graphs never make each other retry.
pub fn prefix(graph: &Name) -> String {
    format!("{PREFIX}{graph}/")
}

#[derive(Serialize, Deserialize)]
pub struct Element {
    id: u32,
    #[serde(flatten)]
    definition: Definition,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Definition {
    PropertyKey { name: Name, data_type: DataType },
    Label { name: Name, properties: Vec<Name> },
    Index { name: Name, label: Name, property: Name },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataType {
    Bool,
    Int,
    Float,
    Text,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    PropertyKey,
    Label,
    Index,
}

/// One graph's schema at one version.
pub struct Schema<'a> {
    pub config: &'a Config,
    snapshot: &'a Snapshot,
    prefix: String,
}

impl<'a> Schema<'a> {
    pub fn of(snapshot: &'a Snapshot, graph: &Name) -> Result<Self, Failure> {
        let config = snapshot.json(&config_key(graph))?;
        let config = config.ok_or_else(|| Failure::not_found(format!("there is no graph {graph}; create it first")))?;
        Ok(Self { config, snapshot, prefix: prefix(graph) })
    }

    pub fn elements(&self) -> evenkeel::Result<Vec<&'a Element>> {
        self.snapshot.try_list(&format!("{}ids/", self.prefix))?.map(|entry| entry.json()).collect()
    }

    pub fn by_id(&self, id: u32) -> Result<&'a Element, Failure> {
        self.snapshot.json(&self.id_key(id))?.ok_or_else(|| Failure::not_found(format!("no element has the id {id}")))
    }

    /// Both keys are written by one commit and read from one snapshot, so they always agree.
    pub fn by_name(&self, kind: Kind, name: &Name) -> Result<&'a Element, Failure> {
        let id = self.snapshot.json(&self.name_key(kind, name))?;
        self.by_id(*id.ok_or_else(|| Failure::not_found(format!("there is no {} {name}", kind.as_str())))?)
    }

    /// The new element's id, and the commit that adds it.
    pub fn add(&self, definition: &Definition) -> Result<(u32, Commit), Failure> {
        let (kind, name) = definition.identity();
        let name_key = self.name_key(kind, name);
        if self.snapshot.try_get(&name_key)?.is_some() {
            return Err(Failure::conflict(format!("the {} {name} exists; choose another name", kind.as_str())));
        }
        for (kind, name) in definition.uses() {
            self.by_name(kind, name)?;
        }
        if let Definition::Index { label, property, .. } = definition
            && !self.by_name(Kind::Label, label)?.definition.uses().contains(&(Kind::PropertyKey, property))
        {
            return Err(Failure::conflict(format!("the label {label} lacks {property}; index one of its properties")));
        }
        let last_id_key = format!("{}last-id", self.prefix);
        let id = self.snapshot.json::<u32>(&last_id_key)?.map_or(1, |last| last + 1);
        let element = Element { id, definition: definition.clone() };
        let commit = Commit::new().put_json(self.id_key(id), &element)?.put_json(name_key, &id)?;
        Ok((id, commit.put_json(last_id_key, &id)?))
    }

    pub fn remove(&self, id: u32) -> Result<Commit, Failure> {
        let (kind, name) = self.by_id(id)?.definition.identity();
        if let Some(user) = self.elements()?.iter().find(|other| other.definition.uses().contains(&(kind, name))) {
            let (kind, user) = user.definition.identity();
            return Err(Failure::conflict(format!("the {} {user} uses {name}; remove that first", kind.as_str())));
        }
        Ok(Commit::new().delete(self.id_key(id)).delete(self.name_key(kind, name)))
    }

    /// Padded, because keys are listed in the order of their bytes.
    fn id_key(&self, id: u32) -> String {
        format!("{}ids/{id:010}", self.prefix)
    }

    fn name_key(&self, kind: Kind, name: &Name) -> String {
        format!("{}names/{}/{name}", self.prefix, kind.as_str())
    }
}

impl Definition {
    fn identity(&self) -> (Kind, &Name) {
        match self {
            Self::PropertyKey { name, .. } => (Kind::PropertyKey, name),
            Self::Label { name, .. } => (Kind::Label, name),
            Self::Index { name, .. } => (Kind::Index, name),
        }
    }

    fn uses(&self) -> Vec<(Kind, &Name)> {
        match self {
            Self::PropertyKey { .. } => Vec::new(),
            Self::Label { properties, .. } => properties.iter().map(|name| (Kind::PropertyKey, name)).collect(),
            Self::Index { label, property, .. } => vec![(Kind::Label, label), (Kind::PropertyKey, property)],
        }
    }
}

impl Kind {
    fn as_str(self) -> &'static str {
        match self {
            Self::PropertyKey => "property_key",
            Self::Label => "label",
            Self::Index => "index",
        }
    }
}
