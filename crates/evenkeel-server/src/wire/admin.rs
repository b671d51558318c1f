//! What operators ask of a cluster.

use std::time::Duration;

use evenkeel::Store;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The body of `POST /v1/evict`.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with "name""#)]
pub struct EvictRequest {
    pub name: String,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Evicted {
    /// How many live members had that name.
    pub evicted: usize,
}

/// The body of `POST /v1/prune`.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with "older_than_ms""#)]
pub struct PruneRequest {
    pub older_than_ms: u64,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Pruned {
    /// How many commits a node can no longer catch up from.
    pub pruned: u64,
}

/// The body of `POST /v1/verify`.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with "timeout""#)]
pub struct VerifyRequest {
    /// A duration such as `30s`, up to `10m`.
    pub timeout: String,
}

/// How each live member's mirror compares with the store.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Verdicts {
    pub nodes: Vec<Verdict>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Verdict {
    pub id: String,
    pub name: String,
    /// `agrees`, `differs` or `silent`.
    pub verdict: String,
}

/// The tables that are declared as tracked, as the catalog has them now.
#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct TrackedTables {
    pub tracked: Vec<TrackedTable>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct TrackedTable {
    pub table: String,
    pub key: String,
    pub prefix: bool,
    pub on: Vec<String>,
    /// Why its writes are not being recorded, or null.
    pub fault: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Findings {
    pub findings: Vec<Finding>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Finding {
    /// `connection`, `rights`, `pooler`, `hints`, `tracking`, `members` or `history`.
    pub check: String,
    /// `ok`, `warning` or `fault`.
    pub severity: String,
    /// What was found, and what to do about it.
    pub text: String,
}

impl Verdicts {
    pub async fn of(store: &Store, timeout: Duration) -> evenkeel::Result<Self> {
        let verdict = |(member, verdict): (evenkeel::Member, _)| Verdict {
            id: member.id,
            name: member.name,
            verdict: word(verdict),
        };
        Ok(Self { nodes: store.verify(timeout).await?.into_iter().map(verdict).collect() })
    }
}

impl TrackedTables {
    pub async fn of(store: &Store) -> evenkeel::Result<Self> {
        let table = |it: evenkeel::Tracked| TrackedTable {
            table: it.table,
            key: it.key,
            prefix: it.is_prefix,
            on: it.events.iter().map(word).collect(),
            fault: it.fault,
        };
        Ok(Self { tracked: store.tracked().await?.into_iter().map(table).collect() })
    }
}

impl Findings {
    pub async fn of(store: &Store) -> Self {
        let finding =
            |it: evenkeel::Finding| Finding { check: it.check.to_owned(), severity: word(it.severity), text: it.text };
        Self { findings: store.doctor().await.into_iter().map(finding).collect() }
    }
}

/// A variant's name, in lower case.
fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
