//! Bare keys in PD, with a watched key for messages.

use std::net::SocketAddr;

use anyhow::Result;
use async_trait::async_trait;

use super::{Bare, Messages, Visit};
use crate::database::PdClient;

/// Sorts apart from every prefix that is scanned.
const MESSAGE_KEY: &str = "!messages";

pub struct Table {
    address: SocketAddr,
    client: PdClient,
    root: String,
}

impl Table {
    pub async fn connect(address: SocketAddr, name: &str) -> Result<Self> {
        Ok(Self { address, client: PdClient::connect(address).await?, root: format!("{name}/") })
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }
}

#[async_trait]
impl Bare for Table {
    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.client.put(&self.key(key), str::from_utf8(value)?).await
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.client.get(&self.key(key)).await?.into_bytes()).filter(|value| !value.is_empty()))
    }

    async fn scan(&self, prefix: &str, visit: Visit<'_>) -> Result<()> {
        for (key, value) in self.client.scan(&self.key(prefix)).await? {
            visit(&key[self.root.len()..], value.as_bytes());
        }
        Ok(())
    }

    async fn notify(&self, message: &str) -> Result<()> {
        self.put(MESSAGE_KEY, message.as_bytes()).await
    }

    async fn listen(&self) -> Result<Messages> {
        PdClient::connect(self.address).await?.watch(&self.key(MESSAGE_KEY)).await
    }
}
