//! A catalog service whose data lives in its own PostgreSQL tables, and which answers reads from a cache.
//!
//! Triggers record every write to the catalog's tables, so any SQL client may write too. Policies show the other
//! way: the server adds a touch to its own transaction.
//!
//! | Request | Does |
//! |---|---|
//! | `GET`, `HEAD /catalogs/{c}[/schemas/{s}[/tables/{t}[/indexes/{i}]]]` | Reads it, or says whether it exists |
//! | `PUT` with `{"comment"}`, `PATCH` with `{"name"}`, `DELETE` | Creates it, renames it, drops it and all within |
//! | `GET`, `PUT /policies/{p}` | Reads a policy, or creates it disabled |
//! | `POST /policies/{p}/enable`, `/disable` | Switches it, or answers 409 |
//!
//! A write answers `{"version"}`. A read that sends it as `Evenkeel-Min-Version` sees that write on any server.

mod database;
mod entities;
mod path;
mod policies;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Json;
use clap::Parser;
use evenkeel::{Cache, Freshness, Node, Tracking};
use evenkeel_examples::{Flags, init_logging, serve};
use serde_json::{Value, json};

use crate::database::Database;

/// Serves catalogs, schemas, tables and policies from a PostgreSQL database.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    flags: Flags,
    /// How long a cached value lasts. This bounds a change that fired no trigger
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    expiry: Duration,
}

struct Service {
    node: Node,
    database: Arc<Database>,
    entities: Cache<path::EntityPath, entities::Entity>,
    policies: Cache<String, policies::Policy>,
}

impl Service {
    /// The answer to a write that has committed. The pull takes in its touch, so this server reads it at once.
    ///
    /// If the pull fails the write still stands, so the answer is a success with no version.
    async fn written(&self) -> Json<Value> {
        let latest = self.node.read(Freshness::Latest).await;
        Json(json!({ "version": latest.ok().map(|snapshot| snapshot.version()) }))
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { flags, expiry } = Arguments::parse();
    init_logging();
    let database = Arc::new(Database::open(&flags.store).await?);
    let node = flags.node().await?.no_mirror().start().await?;
    for (table, key) in entities::TRACKED {
        for warning in node.store().track(&Tracking::new(table, key)?).await? {
            tracing::warn!(table, warning);
        }
    }

    let (for_entities, for_policies) = (database.clone(), database.clone());
    let entities = node.cache().name("entities").capacity(100_000).expiry(expiry);
    let entities = entities.build(move |path, depends_on| entities::load(for_entities.clone(), path, depends_on));
    let policies = node.cache().name("policies").expiry(expiry);
    let policies = policies.build(move |name, depends_on| policies::load(for_policies.clone(), name, depends_on));

    let service = Arc::new(Service { node: node.clone(), database, entities, policies });
    serve(flags.listen, &node, entities::routes().merge(policies::routes()).with_state(service)).await
}
