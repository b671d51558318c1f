//! Listing namespaces, and removing one or all of Evenkeel.

use async_trait::async_trait;
use futures_util::future::try_join_all;
use zookeeper_client::{self as zk, Client};

use super::ZooKeeper;
use super::session::{END, HINTS, LOG, MARKER, PARTS, error};
use crate::backend::pool::answered;
use crate::backend::{Installation, REQUEST_TIMEOUT};
use crate::model::Result;

/// Only these are removed, since another store's chroot may lie anywhere beside them.
const CONTENTS: [&str; 5] = [MARKER, END, LOG, PARTS, HINTS];

#[async_trait]
impl Installation for ZooKeeper {
    async fn namespaces(&self) -> Result<Vec<String>> {
        let (client, mut names) = (self.client().await?, Vec::new());
        for name in children(&client, &self.home).await? {
            let contents = children(&client, &format!("{}/{name}", self.home)).await?;
            names.extend(contents.iter().any(|child| CONTENTS.contains(&child.as_str())).then_some(name));
        }
        Ok(names)
    }

    async fn remove_namespace(&self, name: &str) -> Result<()> {
        let (client, root) = (self.client().await?, format!("{}/{name}", self.home));
        for child in CONTENTS {
            remove(&client, &format!("{root}/{child}")).await?;
        }
        remove_if_empty(&client, &root).await
    }

    async fn remove_all(&self) -> Result<()> {
        for name in self.namespaces().await? {
            self.remove_namespace(&name).await?;
        }
        remove_if_empty(&self.client().await?, &self.home).await
    }
}

async fn remove_if_empty(client: &Client, path: &str) -> Result<()> {
    if children(client, path).await?.is_empty() { unless_gone(client.delete(path, None)).await } else { Ok(()) }
}

async fn children(client: &Client, path: &str) -> Result<Vec<String>> {
    unless_gone(client.list_children(path)).await
}

async fn remove(client: &Client, root: &str) -> Result<()> {
    let mut levels = vec![vec![root.to_owned()]];
    while let Some(level) = levels.last().filter(|level| !level.is_empty()) {
        let mut below = Vec::new();
        for path in level {
            below.extend(children(client, path).await?.iter().map(|child| format!("{path}/{child}")));
        }
        levels.push(below);
    }
    for paths in levels.iter().rev().flat_map(|level| level.chunks(100)) {
        try_join_all(paths.iter().map(|path| unless_gone(client.delete(path, None)))).await?;
    }
    Ok(())
}

async fn unless_gone<T: Default>(request: impl Future<Output = Result<T, zk::Error>>) -> Result<T> {
    let answer = async {
        match request.await {
            Err(zk::Error::NoNode) => Ok(T::default()),
            answer => answer.map_err(error),
        }
    };
    answered(REQUEST_TIMEOUT, answer).await
}
