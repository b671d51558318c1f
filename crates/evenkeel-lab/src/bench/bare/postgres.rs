//! A bare PostgreSQL table, with NOTIFY.

use std::pin::pin;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Client, NoTls, Statement};

use super::{Bare, Messages, Visit, end_of};

pub struct Table {
    url: String,
    name: String,
    client: Client,
    put: Statement,
    get: Statement,
    scan: Statement,
    notify: Statement,
}

impl Table {
    pub async fn connect(url: &str, name: &str) -> Result<Self> {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        let create = format!(r#"CREATE TABLE IF NOT EXISTS {name} (k text COLLATE "C" PRIMARY KEY, v bytea NOT NULL)"#);
        client.batch_execute(&create).await?;
        let put = format!("INSERT INTO {name} VALUES ($1, $2) ON CONFLICT (k) DO UPDATE SET v = excluded.v");
        Ok(Self {
            url: url.to_owned(),
            name: name.to_owned(),
            put: client.prepare(&put).await?,
            get: client.prepare(&format!("SELECT v FROM {name} WHERE k = $1")).await?,
            scan: client.prepare(&format!("SELECT k, v FROM {name} WHERE k >= $1 AND k < $2 ORDER BY k")).await?,
            notify: client.prepare(&format!("SELECT pg_notify('{name}', $1)")).await?,
            client,
        })
    }
}

#[async_trait]
impl Bare for Table {
    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        Ok(self.client.execute(&self.put, &[&key, &value]).await.map(drop)?)
    }

    async fn insert(&self, keys: &[String], value: &[u8]) -> Result<()> {
        let insert = format!("INSERT INTO {} SELECT unnest($1::text[]), $2::bytea", self.name);
        Ok(self.client.execute(&insert, &[&keys, &value]).await.map(drop)?)
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.client.query_opt(&self.get, &[&key]).await?.map(|row| row.get(0)))
    }

    async fn scan(&self, prefix: &str, visit: Visit<'_>) -> Result<()> {
        let mut rows = pin!(self.client.query_raw(&self.scan, [prefix.to_owned(), end_of(prefix)]).await?);
        while let Some(row) = rows.try_next().await? {
            visit(row.get(0), row.get(1));
        }
        Ok(())
    }

    async fn notify(&self, message: &str) -> Result<()> {
        Ok(self.client.execute(&self.notify, &[&message]).await.map(drop)?)
    }

    async fn listen(&self) -> Result<Messages> {
        let (client, mut connection) = tokio_postgres::connect(&self.url, NoTls).await?;
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    let _ = sender.send(notification.payload().to_owned());
                }
            }
        });
        client.batch_execute(&format!("LISTEN {}", self.name)).await?;
        // The connection lasts for as long as its client does.
        let messages = stream::unfold((client, receiver), |(client, mut receiver)| async move {
            Some((Ok(receiver.recv().await?), (client, receiver)))
        });
        Ok(messages.boxed())
    }
}
