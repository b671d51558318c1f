//! The options of a private database, and its first start.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};

use super::{Daemon, Database, Kind, etcd, files, mysql, pd, postgres, zookeeper};
use crate::tls::Certificates;

/// Options for a database with its own server, from [`Database::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(super) kind: Kind,
    pub(super) durable: bool,
    pub(super) tls: Tls,
    make_certificates: fn() -> Result<Certificates>,
    pub(super) has_socket: bool,
    pub(super) auth: bool,
    pub(super) members: usize,
    pub(super) arguments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tls {
    Off,
    Server,
    Mutual,
}

impl Builder {
    pub(super) fn new(kind: Kind) -> Self {
        Self {
            kind,
            durable: false,
            tls: Tls::Off,
            make_certificates: Certificates::generate,
            has_socket: false,
            auth: false,
            members: 1,
            arguments: Vec::new(),
        }
    }

    /// Syncs each commit to disk, with caches of the usual size, as in production. For benchmarks and chaos runs.
    pub fn durable(self) -> Self {
        Self { durable: true, ..self }
    }

    /// Demands TLS of clients. See [`Database::certificates`].
    pub fn tls(self) -> Self {
        Self { tls: if self.tls == Tls::Off { Tls::Server } else { self.tls }, ..self }
    }

    /// Demands TLS with a client certificate.
    pub fn client_certificates(self) -> Self {
        Self { tls: Tls::Mutual, ..self }
    }

    /// Makes the certificates in another way than [`Certificates::generate`].
    pub fn certificates(self, make: fn() -> Result<Certificates>) -> Self {
        Self { make_certificates: make, ..self.tls() }
    }

    /// Listens on a Unix socket too. See [`Database::socket`].
    pub fn socket(self) -> Self {
        Self { has_socket: true, ..self }
    }

    /// Makes etcd demand a password, as the SQL servers always do. The user may touch only `/evenkeel/`.
    /// On ZooKeeper it gives the URL an account.
    pub fn auth(self) -> Self {
        Self { auth: true, ..self }
    }

    /// Runs etcd, ZooKeeper or PD as three members. See [`Database::leader`].
    pub fn cluster(self) -> Self {
        Self { members: 3, ..self }
    }

    /// Adds to the server's command line, overriding the lab's settings: `--max-allowed-packet=1M`, say.
    pub fn server_argument(mut self, argument: impl Into<String>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// Starts the server, and waits until the database can be used.
    pub async fn start(self) -> Result<Database> {
        let needs_server = self.tls != Tls::Off || self.auth || !self.arguments.is_empty();
        ensure!(self.kind.is_network() || !needs_server, "{} has no server to take these options", self.kind);
        ensure!(self.kind.has_members() || self.members == 1, "only etcd, ZooKeeper and PD run as a cluster");
        self.start_on(None).await
    }

    pub(super) async fn start_on(self, shared: Option<SocketAddr>) -> Result<Database> {
        let kind = self.kind;
        let mut database = Database {
            name: format!("lab_{:012x}", fastrand::u64(..1 << 48)),
            addresses: shared.into_iter().collect(),
            daemons: Vec::new(),
            network: None,
            certificates: (self.tls != Tls::Off).then(self.make_certificates).transpose()?,
            directory: files::home(kind)?,
            options: self,
        };
        if shared.is_none() {
            database.daemons = match kind {
                Kind::Memory | Kind::Sqlite => Vec::new(),
                Kind::Postgres => vec![postgres::install(&database).await?],
                Kind::Mysql => vec![mysql::install(&database).await?],
                Kind::Etcd => etcd::install(&database)?,
                Kind::Zookeeper => zookeeper::install(&database)?,
                Kind::Pd => {
                    let (network, daemons) = pd::install(&database).await?;
                    database.network = Some(network);
                    daemons
                }
            };
            database.addresses = database.daemons.iter().map(Daemon::address).collect();
            // etcd is asked for its health before it has any accounts.
            let auth = std::mem::take(&mut database.options.auth);
            database.boot().await.with_context(|| format!("cannot start {kind}"))?;
            if auth && kind == Kind::Etcd {
                etcd::enable_auth(&database).await?;
            }
            database.options.auth = auth;
        }
        match kind {
            Kind::Postgres => postgres::create(&database).await?,
            Kind::Mysql => mysql::create(&database).await?,
            _ => {}
        }
        Ok(database)
    }
}
