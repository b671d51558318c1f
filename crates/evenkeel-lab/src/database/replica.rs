//! A PostgreSQL standby that can fall behind and take over.

use std::ops::Deref;

use anyhow::{Result, ensure};

use super::{ADMIN, Database, Kind, PASSWORD, Sql, files, postgres};
use crate::process::{Launch, Process};
use crate::proxy::Proxy;
use crate::tls::Certificates;
use crate::wait::{Deadline, PATIENCE};

/// An asynchronous streaming replica. It dereferences to a [`Database`] with the primary's name and accounts.
#[derive(Debug)]
pub struct Replica {
    database: Database,
    stream: Proxy,
    primary_url: String,
}

impl Database {
    /// Starts a replica of this private PostgreSQL server. With TLS, it has certificates of its own.
    pub async fn replica(&self) -> Result<Replica> {
        self.require(Kind::Postgres)?;
        self.own_daemons()?;
        let stream = Proxy::start(self.address()).await?;
        let mut database = Database {
            options: self.options.clone(),
            name: self.name.clone(),
            addresses: Vec::new(),
            daemons: Vec::new(),
            network: None,
            certificates: self.certificates.is_some().then(Certificates::generate).transpose()?,
            directory: files::home(Kind::Postgres)?,
        };
        let mut copy = postgres::tool(&database, "pg_basebackup")?;
        copy.args(["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]);
        copy.arg(format!("--dbname=postgres://{ADMIN}:{PASSWORD}@{}?sslmode=disable", stream.address()));
        Process::run(&copy, Launch::UNPRIVILEGED).await?;

        let daemon = postgres::daemon(&database)?;
        database.addresses.push(daemon.address());
        database.daemons.push(daemon);
        database.boot().await?;
        Ok(Replica { database, stream, primary_url: self.admin_url("postgres") })
    }
}

impl Replica {
    /// Waits until the replica has applied everything that the primary has committed so far.
    pub async fn catch_up(&self) -> Result<()> {
        let position = Sql::connect(&self.primary_url).await?.text("SELECT pg_current_wal_flush_lsn()").await?;
        let mut replica = self.maintenance().await?;
        let deadline = Deadline::new(PATIENCE, "the replica to catch up");
        while replica.text(&format!("SELECT pg_last_wal_replay_lsn() >= '{position}'")).await? != "t" {
            deadline.pause(format!("it has not reached {position}")).await?;
        }
        Ok(())
    }

    /// Ends replication for good, so that the replica lacks whatever the primary commits from now on.
    pub fn cut_off(&self) {
        self.stream.refuse();
    }

    /// Makes the replica a primary, and waits until it takes writes. The old primary is left running.
    pub async fn promote(&self) -> Result<()> {
        let promoted = self.maintenance().await?.text("SELECT pg_promote()").await?;
        ensure!(promoted == "t", "the replica was not promoted within a minute");
        Ok(())
    }
}

impl Deref for Replica {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}
