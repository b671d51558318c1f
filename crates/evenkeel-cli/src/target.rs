//! What a command talks to: the database, or a server in front of it. Both answer in the API's shapes.

mod server;

use std::time::Duration;

use anyhow::Result;
use evenkeel::{Commit, Store, Version};
use evenkeel_server::cli::wire::admin::{Evicted, Findings, Pruned, TrackedTables, Verdicts};
use evenkeel_server::cli::wire::history::{Log, Purged, Record, Retention, RevertRequest};
use evenkeel_server::cli::wire::{CommitRequest, Committed, Nodes};
use serde_json::json;

pub use self::server::{Refusal, Server};

pub enum Target {
    Store(Store),
    Server(Server),
}

/// What a read visits: a key, its value, and the version that wrote it.
pub type Found<'a> = (&'a str, &'a [u8], Version);

impl Target {
    pub async fn namespace(&self) -> Result<String> {
        match self {
            Self::Store(store) => Ok(store.namespace().to_owned()),
            Self::Server(server) => server.namespace().await,
        }
    }

    pub async fn head(&self) -> Result<Version> {
        match self {
            Self::Store(store) => Ok(store.head().await?),
            Self::Server(server) => server.head().await,
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<(Vec<u8>, Version)>> {
        match self {
            Self::Store(store) => Ok(store.get(key).await?.map(|entry| (entry.value().into(), entry.version()))),
            Self::Server(server) => server.entry(key).await,
        }
    }

    pub async fn scan(&self, prefix: &str, mut visit: impl FnMut(Found) -> Result<()>) -> Result<Version> {
        match self {
            Self::Store(store) => {
                store.scan(prefix, |entry| visit((entry.key(), entry.value(), entry.version()))).await
            }
            Self::Server(server) => server.scan(prefix, visit).await,
        }
    }

    pub async fn commit(&self, commit: Commit) -> Result<Version> {
        match self {
            Self::Store(store) => Ok(store.commit(commit).await?),
            Self::Server(server) => {
                commit.check()?;
                Ok(server.write::<Committed>("commit", &CommitRequest::json(&commit)).await?.version)
            }
        }
    }

    pub async fn settle(&self, version: Option<Version>, prefix: &str, timeout: Duration) -> Result<Version> {
        match self {
            Self::Store(store) => Ok(store.settle(version).prefix(prefix).timeout(timeout).await?),
            Self::Server(server) => {
                let request = json!({ "version": version, "prefix": prefix, "timeout": in_words(timeout) });
                Ok(server.post::<Committed>("settle", &request, timeout).await?.version)
            }
        }
    }

    pub async fn nodes(&self) -> Result<Nodes> {
        match self {
            Self::Store(store) => Ok(store.members().await?.into()),
            Self::Server(server) => server.get("nodes", &json!({})).await,
        }
    }

    pub async fn evict(&self, name: &str) -> Result<Evicted> {
        match self {
            Self::Store(store) => Ok(Evicted { evicted: store.evict(name).await? }),
            Self::Server(server) => server.post("evict", &json!({ "name": name }), Duration::ZERO).await,
        }
    }

    pub async fn verify(&self, timeout: Duration) -> Result<Verdicts> {
        match self {
            Self::Store(store) => Ok(Verdicts::of(store, timeout).await?),
            Self::Server(server) => server.post("verify", &json!({ "timeout": in_words(timeout) }), timeout).await,
        }
    }

    pub async fn tracked(&self) -> Result<TrackedTables> {
        match self {
            Self::Store(store) => Ok(TrackedTables::of(store).await?),
            Self::Server(server) => server.get("tracking", &json!({})).await,
        }
    }

    pub async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        match self {
            Self::Store(store) => {
                let pruned = store.prune(older_than).await?;
                // A running node sees to this, and here there may be none.
                match store.prune_history().await {
                    Err(error) if error.kind() != evenkeel::ErrorKind::Incompatible => Err(error.into()),
                    _ => Ok(Pruned { pruned }),
                }
            }
            Self::Server(server) => {
                server.post("prune", &json!({ "older_than_ms": older_than.as_millis() }), Duration::ZERO).await
            }
        }
    }

    pub async fn doctor(&self) -> Result<Findings> {
        match self {
            Self::Store(store) => Ok(Findings::of(store).await),
            Self::Server(server) => server.get("doctor", &json!({})).await,
        }
    }

    pub async fn log(&self, prefix: &str, before: Option<u64>, limit: usize) -> Result<Log> {
        match self {
            Self::Store(store) => Ok(store.log(prefix, before, limit).await?.into()),
            Self::Server(server) => server.get("log", &Paged { prefix: Some(prefix), key: None, before, limit }).await,
        }
    }

    pub async fn history(&self, key: &str, before: Option<u64>, limit: usize) -> Result<Log> {
        match self {
            Self::Store(store) => Ok(store.history(key, before, limit).await?.into()),
            Self::Server(server) => server.get("history", &Paged { prefix: None, key: Some(key), before, limit }).await,
        }
    }

    pub async fn show(&self, version: Version) -> Result<Record> {
        match self {
            Self::Store(store) => Ok(store.show(version).await?.into()),
            Self::Server(server) => server.get(&format!("commits/{version}"), &json!({})).await,
        }
    }

    pub async fn get_at(&self, key: &str, version: Version) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Store(store) => Ok(store.get_at(key, version).await?),
            Self::Server(server) => server.entry_at(key, version).await,
        }
    }

    pub async fn revert(&self, mut request: RevertRequest) -> Result<Version> {
        match self {
            Self::Store(store) => Ok(store.commit(request.plan(store).await?).await?),
            Self::Server(server) => {
                request.author.get_or_insert_with(evenkeel::guest::own_author);
                Ok(server.write::<Committed>("revert", &request).await?.version)
            }
        }
    }

    pub async fn purge(&self, key: &str) -> Result<Purged> {
        match self {
            Self::Store(store) => Ok(Purged { purged: store.purge(key).await? }),
            Self::Server(server) => server.post("purge", &json!({ "key": key }), Duration::ZERO).await,
        }
    }

    /// Sets whichever limits are given.
    pub async fn retention(&self, limits: Retention) -> Result<Retention> {
        match self {
            Self::Store(store) => Ok(limits.apply(store).await?),
            Self::Server(server) if limits.max_age_ms.or(limits.max_bytes).is_none() => {
                server.get("retention", &json!({})).await
            }
            Self::Server(server) => server.put("retention", &limits).await,
        }
    }
}

#[derive(serde::Serialize)]
struct Paged<'a> {
    prefix: Option<&'a str>,
    key: Option<&'a str>,
    before: Option<u64>,
    limit: usize,
}

fn in_words(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}
