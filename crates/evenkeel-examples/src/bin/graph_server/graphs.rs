//! The graphs that this server has open. A reconciler keeps them in step with the configs in the store.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use evenkeel::{BoxError, Entry, Reconciler};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::fs::{self, File};

use crate::name::Name;

pub const PREFIX: &str = "graph-configs/";

/// The `/` after the name lets a settle wait for the graph `g` and not for `g2`.
pub fn config_key(graph: &Name) -> String {
    format!("{PREFIX}{graph}/config")
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    pub name: Name,
    pub volume: Name,
    /// Random, so that a graph which is dropped and created again starts empty.
    pub id: u32,
}

pub struct OpenGraphs {
    data: PathBuf,
    by_key: Mutex<BTreeMap<String, Graph>>,
}

/// A file stands in for the storage engine. Dropping it closes the graph.
pub struct Graph {
    config: Config,
    path: PathBuf,
    _file: File,
}

impl Graph {
    /// Undoes an open that was never published.
    pub async fn discard(self) {
        if let Err(error) = fs::remove_file(&self.path).await {
            tracing::warn!(path = ?self.path, %error, "cannot delete an unused graph");
        }
    }
}

impl OpenGraphs {
    pub fn new(data: PathBuf) -> Self {
        Self { data, by_key: Mutex::default() }
    }

    pub async fn open(&self, config: &Config) -> io::Result<Graph> {
        let Config { name, volume, id } = config;
        let path = self.data.join(format!("{volume}/{name}-{id}.graph"));
        let file = File::options().create(true).append(true).open(&path).await.map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open {name} ({error}); check the volume {volume}"))
        })?;
        Ok(Graph { config: config.clone(), path, _file: file })
    }

    pub fn is_open(&self, config: &Config) -> bool {
        self.by_key.lock().get(&config_key(&config.name)).is_some_and(|graph| graph.config.id == config.id)
    }

    pub fn configs(&self) -> Vec<Config> {
        self.by_key.lock().values().map(|graph| graph.config.clone()).collect()
    }
}

impl Reconciler for OpenGraphs {
    async fn apply(&self, key: &str, entry: &Entry) -> Result<(), BoxError> {
        let graph = self.open(entry.json()?).await?;
        self.by_key.lock().insert(key.to_owned(), graph);
        Ok(())
    }

    /// It closes the graph and leaves its file, since restoring an old backup of the store removes keys too.
    async fn remove(&self, key: &str) -> Result<(), BoxError> {
        self.by_key.lock().remove(key);
        Ok(())
    }

    async fn is_in_place(&self, key: &str) -> bool {
        let Some(path) = self.by_key.lock().get(key).map(|graph| graph.path.clone()) else { return false };
        fs::try_exists(path).await.unwrap_or(false)
    }
}
