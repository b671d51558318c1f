//! A transaction-pooling PgBouncer.

use std::net::SocketAddr;

use anyhow::Result;
use rustix::process::Signal;
use tempfile::TempDir;

use super::{Daemon, Database, Kind, PASSWORD, Sql, files};
use crate::process::{Launch, Port};

/// PgBouncer with `pool_mode = transaction` and no other tuning. It is killed on drop.
#[derive(Debug)]
#[must_use = "PgBouncer is killed when this is dropped"]
pub struct PgBouncer {
    daemon: Daemon,
    url: String,
    _home: TempDir,
}

impl Database {
    /// Starts PgBouncer in front of this PostgreSQL database, for its owner.
    pub async fn pgbouncer(&self) -> Result<PgBouncer> {
        self.require(Kind::Postgres)?;
        let (home, port, name) = (files::home(Kind::Postgres)?, Port::reserve()?, self.name());
        let users = files::write(home.path().join("users"), format!("\"{name}\" \"{PASSWORD}\"\n"))?;
        let settings = [
            "[databases]",
            &format!("{name} = host=127.0.0.1 port={}", self.address().port()),
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            &format!("listen_port = {}", port.address().port()),
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            &format!("auth_file = {users}"),
            "pool_mode = transaction\n",
        ];
        let mut command = files::command(&files::program(&["pgbouncer"], "pgbouncer")?, home.path());
        command.arg(files::write(home.path().join("pgbouncer.ini"), settings.join("\n"))?);

        let url = self.url_via(&[port.address()]);
        let daemon = Daemon::new(command, Launch::UNPRIVILEGED, Signal::TERM, vec![port]);
        daemon.start()?;
        daemon.wait_until(|| Sql::connect(&url)).await?;
        Ok(PgBouncer { daemon, url, _home: home })
    }
}

impl PgBouncer {
    /// The database's URL through the pooler.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Where the pooler listens.
    pub fn address(&self) -> SocketAddr {
        self.daemon.address()
    }
}
