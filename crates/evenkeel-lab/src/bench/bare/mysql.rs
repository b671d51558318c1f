//! A bare MySQL table.

use anyhow::Result;
use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Statement};
use tokio::sync::Mutex;

use super::{Bare, Visit, end_of};

pub struct Table {
    name: String,
    connection: Mutex<Conn>,
    put: Statement,
    get: Statement,
    scan: Statement,
}

impl Table {
    pub async fn connect(url: &str, name: &str) -> Result<Self> {
        // The driver would otherwise move to the server's Unix socket, past the proxy.
        let mut connection = Conn::new(OptsBuilder::from_opts(Opts::from_url(url)?).prefer_socket(false)).await?;
        let create =
            format!("CREATE TABLE IF NOT EXISTS {name} (k varbinary(1024) PRIMARY KEY, v mediumblob NOT NULL)");
        connection.query_drop(create).await?;
        let put = format!("INSERT INTO {name} VALUES (?, ?) ON DUPLICATE KEY UPDATE v = VALUES(v)");
        Ok(Self {
            name: name.to_owned(),
            put: connection.prep(put).await?,
            get: connection.prep(format!("SELECT v FROM {name} WHERE k = ?")).await?,
            scan: connection.prep(format!("SELECT k, v FROM {name} WHERE k >= ? AND k < ? ORDER BY k")).await?,
            connection: Mutex::new(connection),
        })
    }
}

#[async_trait]
impl Bare for Table {
    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        Ok(self.connection.lock().await.exec_drop(&self.put, (key, value)).await?)
    }

    async fn insert(&self, keys: &[String], value: &[u8]) -> Result<()> {
        let insert = format!("INSERT INTO {} VALUES {}", self.name, vec!["(?, ?)"; keys.len()].join(","));
        let parameters: Vec<&[u8]> = keys.iter().flat_map(|key| [key.as_bytes(), value]).collect();
        Ok(self.connection.lock().await.exec_drop(insert, parameters).await?)
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.connection.lock().await.exec_first(&self.get, (key,)).await?)
    }

    async fn scan(&self, prefix: &str, visit: Visit<'_>) -> Result<()> {
        let mut connection = self.connection.lock().await;
        let mut rows = connection.exec_iter(&self.scan, (prefix, end_of(prefix))).await?;
        while let Some(row) = rows.next().await? {
            let (key, value): (String, Vec<u8>) = mysql_async::from_row_opt(row)?;
            visit(&key, &value);
        }
        Ok(())
    }
}
