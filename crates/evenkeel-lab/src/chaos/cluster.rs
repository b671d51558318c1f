//! The database, the servers, and a proxy between the database and each server.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Recorder;
use crate::history::{NodeId, What, nanos};
use crate::{Database, Kind, Proxy, Server, eventually};

pub(super) const SERVERS: usize = 4;
/// The seat whose server has no hints.
const POLLER: usize = SERVERS - 1;
pub(super) const LEASE: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_secs(1);
/// Shorter than the longest faults, so that some servers come back to a pruned history.
const RETENTION: &str = "4s";

pub(super) struct Cluster {
    pub(super) recorder: Recorder,
    pub(super) seats: Vec<Seat>,
    pub(super) database: Database,
    binary: PathBuf,
    lives: AtomicU32,
    is_stopping: AtomicBool,
    is_poller_alone: AtomicBool,
}

/// A place for one server at a time.
pub(super) struct Seat {
    pub(super) proxy: Option<Proxy>,
    life: Mutex<Option<Life>>,
}

#[derive(Clone)]
pub(super) struct Life {
    pub(super) id: NodeId,
    pub(super) server: Arc<Server>,
}

impl Seat {
    pub(super) fn life(&self) -> Result<Life> {
        self.life.lock().clone().context("the seat is empty")
    }

    pub(super) async fn kill(&self) -> Result<()> {
        let life = self.life.lock().take().context("the seat is empty")?;
        life.server.kill().await.map(drop)
    }
}

impl Cluster {
    pub(super) async fn start(kind: Kind, binary: PathBuf) -> Result<Self> {
        // A database that is restarted every few seconds must reclaim space more often than it does by default.
        let settings: &[&str] = match kind {
            // A connection that was silenced during its handshake holds up a shutdown until it times out.
            Kind::Postgres => &[
                "--authentication_timeout=3",
                "--autovacuum=on",
                "--autovacuum_naptime=2",
                "--autovacuum_vacuum_scale_factor=0.01",
            ],
            // With no binary log, InnoDB shows a commit before it is on disk, so a kill could act as a restore.
            Kind::Mysql => &["--log-bin=binlog", "--sync-binlog=1", "--binlog-format=ROW", "--server-id=1"],
            Kind::Etcd => &["--auto-compaction-mode=periodic", "--auto-compaction-retention=5s"],
            _ => &[],
        };
        let builder = settings.iter().fold(Database::builder(kind).durable(), |b, flag| b.server_argument(*flag));
        let database = builder.start().await?;
        let mut seats = Vec::new();
        for _ in 0..SERVERS {
            let proxy = if kind.is_network() { Some(Proxy::start(database.address()).await?) } else { None };
            seats.push(Seat { proxy, life: Mutex::default() });
        }
        let recorder = Recorder { origin: Instant::now(), history: Mutex::default() };
        let (is_stopping, is_poller_alone) = Default::default();
        let cluster = Self { recorder, seats, database, binary, lives: 0.into(), is_stopping, is_poller_alone };
        cluster.fill_seats().await?;
        Ok(cluster)
    }

    /// Starts a server in each empty seat.
    pub(super) async fn fill_seats(&self) -> Result<()> {
        for (index, seat) in self.seats.iter().enumerate().filter(|(_, seat)| seat.life().is_err()) {
            let url =
                seat.proxy.as_ref().map_or_else(|| self.database.url(), |p| self.database.url_via(&[p.address()]));
            let id = self.lives.fetch_add(1, Ordering::Relaxed);
            let mut command = Server::command(&self.binary, &url);
            command.args([
                format!("--name=node-{id}"),
                format!("--lease={LEASE:?}"),
                format!("--retention={RETENTION}"),
            ]);
            command.args((index == POLLER).then_some("--no-hints"));
            let start = self.recorder.now();
            let server = Arc::new(Server::spawn(&command).await?);
            self.recorder.record(start, Some(id), What::Started { lease: nanos(LEASE), poll: nanos(POLL) });
            *seat.life.lock() = Some(Life { id, server });
        }
        Ok(())
    }

    pub(super) async fn wait_until_ready(&self) -> Result<()> {
        for seat in &self.seats {
            let Life { id, server } = seat.life()?;
            eventually(&format!("node {id} to be ready"), async || -> Result<()> {
                server.get("/readyz").header("cache-control", "no-cache").send().await?.error_for_status()?;
                server.get("/readyz").send().await?.error_for_status()?;
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    /// Commits and demanding reads make a server pull, and would hide a poll that had died.
    pub(super) fn leave_poller_alone(&self, is_alone: bool) {
        self.is_poller_alone.store(is_alone, Ordering::Relaxed);
    }

    pub(super) fn takes_only_default_reads(&self, seat: usize) -> bool {
        seat == POLLER && self.is_poller_alone.load(Ordering::Relaxed)
    }

    pub(super) fn stop_clients(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    pub(super) fn print_logs(&self) {
        for Life { id, server } in self.seats.iter().filter_map(|seat| seat.life().ok()) {
            let lines = server.stderr();
            lines[lines.len().saturating_sub(10)..].iter().for_each(|line| println!("node {id}: {line}"));
        }
    }
}
