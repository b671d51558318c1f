//! Bare znodes in one folder. A message is the name of a znode that is made and deleted at once.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use futures_util::stream::{self, StreamExt};
use zookeeper_client::{Acls, AddWatchMode, Client, CreateMode, CreateOptions, Error, EventType};

use super::{Bare, Messages, Visit};

const PLAIN: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());

pub struct Table {
    address: String,
    client: Client,
    rows: String,
    messages: String,
}

impl Table {
    pub async fn connect(address: &str, name: &str) -> Result<Self> {
        let (client, rows, messages) =
            (Client::connect(address).await?, format!("/{name}/rows"), format!("/{name}/messages"));
        client.mkdir(&rows, &PLAIN).await?;
        client.mkdir(&messages, &PLAIN).await?;
        Ok(Self { address: address.to_owned(), client, rows, messages })
    }

    fn path(&self, key: &str) -> String {
        format!("{}/{}", self.rows, flatten(key))
    }
}

#[async_trait]
impl Bare for Table {
    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        match self.client.set_data(&self.path(key), value, None).await {
            Err(Error::NoNode) => Ok(self.client.create(&self.path(key), value, &PLAIN).await.map(drop)?),
            written => Ok(written.map(drop)?),
        }
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        match self.client.get_data(&self.path(key)).await {
            Err(Error::NoNode) => Ok(None),
            found => Ok(Some(found?.0)),
        }
    }

    async fn scan(&self, prefix: &str, visit: Visit<'_>) -> Result<()> {
        let mut keys: Vec<_> = self.client.list_children(&self.rows).await?.iter().map(|it| restore(it)).collect();
        keys.retain(|key| key.starts_with(prefix));
        keys.sort();
        let values = try_join_all(keys.iter().map(|key| self.client.get_data(&self.path(key)))).await?;
        keys.iter().zip(values).for_each(|(key, (value, _))| visit(key, &value));
        Ok(())
    }

    async fn notify(&self, message: &str) -> Result<()> {
        let (path, mut multi) = (format!("{}/{}", self.messages, flatten(message)), self.client.new_multi_writer());
        multi.add_create(&path, &[], &PLAIN)?;
        multi.add_delete(&path, None)?;
        Ok(multi.commit().await.map(drop)?)
    }

    async fn listen(&self) -> Result<Messages> {
        let client = Client::connect(&self.address).await?;
        let watcher = client.watch(&self.messages, AddWatchMode::PersistentRecursive).await?;
        let messages = stream::try_unfold((client, watcher), |(client, mut watcher)| async {
            loop {
                let event = watcher.changed().await;
                ensure!(event.event_type != EventType::Session, "the session was interrupted");
                if event.event_type == EventType::NodeCreated {
                    return Ok(Some((restore(event.path.rsplit('/').next().unwrap_or_default()), (client, watcher))));
                }
            }
        });
        Ok(messages.boxed())
    }
}

/// No key or message of the benchmarks' has a bar.
fn flatten(text: &str) -> String {
    text.replace('/', "|")
}

fn restore(name: &str) -> String {
    name.replace('|', "/")
}
