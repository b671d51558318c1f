//! A plain SQL client, for tests that play an outside writer or an administrator.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use mysql_async::prelude::Queryable;
use parking_lot::Mutex;
use rusqlite::types::ValueRef;
use tokio::task::spawn_blocking;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::sqlite;

/// One connection to SQLite, PostgreSQL or MySQL, without TLS. A transaction stays open from one call to the next.
#[derive(Debug)]
pub struct Sql(Connection);

#[derive(Debug)]
enum Connection {
    Sqlite(Arc<Mutex<rusqlite::Connection>>),
    Postgres(tokio_postgres::Client),
    Mysql(mysql_async::Conn),
}

impl Sql {
    /// Connects to a URL such as [`Database::url`](super::Database::url) gives.
    pub async fn connect(url: &str) -> Result<Self> {
        Ok(Self(match url.split_once(':') {
            Some(("sqlite", path)) => Connection::Sqlite(Arc::new(Mutex::new(sqlite::open(Path::new(path))?))),
            Some(("postgres", _)) => {
                let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
                tokio::spawn(connection);
                Connection::Postgres(client)
            }
            Some(("mysql", _)) => Connection::Mysql(connect_mysql(url).await?),
            _ => bail!("only sqlite:, postgres:// and mysql:// stores speak SQL"),
        }))
    }

    /// Runs statements separated by semicolons, and stops at the first that fails.
    pub async fn execute(&mut self, batch: &str) -> Result<()> {
        match &mut self.0 {
            Connection::Sqlite(connection) => {
                let (connection, batch) = (connection.clone(), batch.to_owned());
                spawn_blocking(move || connection.lock().execute_batch(&batch)).await??;
            }
            Connection::Postgres(client) => client.batch_execute(batch).await?,
            Connection::Mysql(connection) => connection.query_drop(batch).await?,
        }
        Ok(())
    }

    /// The rows of one statement, as the server prints them, with `None` for NULL.
    pub async fn query(&mut self, statement: &str) -> Result<Vec<Vec<Option<String>>>> {
        match &mut self.0 {
            Connection::Sqlite(connection) => {
                let (connection, statement) = (connection.clone(), statement.to_owned());
                spawn_blocking(move || query_sqlite(&connection.lock(), &statement)).await?
            }
            Connection::Postgres(client) => {
                let rows = client.simple_query(statement).await?.into_iter().filter_map(|message| match message {
                    SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|i| row.get(i).map(Into::into)).collect()),
                    _ => None,
                });
                Ok(rows.collect())
            }
            Connection::Mysql(connection) => {
                let text = |value| match value {
                    mysql_async::Value::NULL => None,
                    mysql_async::Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
                    other => Some(other.as_sql(true)),
                };
                let rows: Vec<mysql_async::Row> = connection.query(statement).await?;
                Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
            }
        }
    }

    /// The first column of every row. A NULL there is an error.
    pub async fn column(&mut self, statement: &str) -> Result<Vec<String>> {
        let firsts = self.query(statement).await?.into_iter().map(|row| row.into_iter().next().flatten());
        firsts.collect::<Option<_>>().with_context(|| format!("NULL came from {statement}"))
    }

    /// The first column of the only row.
    pub async fn text(&mut self, statement: &str) -> Result<String> {
        match <[String; 1]>::try_from(self.column(statement).await?) {
            Ok([value]) => Ok(value),
            Err(rows) => bail!("{} rows, not one, came from {statement}", rows.len()),
        }
    }

    /// The first column of the only row, as a count.
    pub async fn number(&mut self, statement: &str) -> Result<u64> {
        let text = self.text(statement).await?;
        text.parse().with_context(|| format!("{text:?}, not a count, came from {statement}"))
    }
}

pub(super) async fn connect_mysql(url: &str) -> Result<mysql_async::Conn> {
    let options = mysql_async::OptsBuilder::from_opts(mysql_async::Opts::from_url(url)?);
    // By default the driver moves to the server's Unix socket, which would go around a proxy.
    Ok(mysql_async::Conn::new(options.prefer_socket(false)).await?)
}

fn query_sqlite(connection: &rusqlite::Connection, statement: &str) -> Result<Vec<Vec<Option<String>>>> {
    let text = |value: ValueRef<'_>| match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    };
    let mut statement = connection.prepare(statement)?;
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| (0..columns).map(|column| row.get_ref(column).map(text)).collect())?;
    Ok(rows.collect::<Result<_, _>>()?)
}
