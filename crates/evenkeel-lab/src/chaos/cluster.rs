//! The database, the servers and clients, and a proxy between the database and each of them.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio::time::Instant;

use super::Recorder;
use super::outside::Outside;
use super::seat::{Life, Role, Seat};
use crate::history::{NodeId, What, nanos};
use crate::process::Port;
use crate::{Database, Kind, Proxy, Server, eventually};

/// They have the first seats.
const SERVERS: usize = 4;
/// The seats of the servers that clients share, in the order in which they try them. The first can be killed.
const SHARED: [usize; 2] = [2, 0];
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
    pub(super) outside: Outside,
    /// Whatever changes the store or looks straight at it shares this. A backup or a restore has it alone.
    pub(super) stillness: RwLock<()>,
    binary: PathBuf,
    lives: AtomicU32,
    is_stopping: AtomicBool,
    is_poller_alone: AtomicBool,
}

impl Cluster {
    pub(super) async fn start(kind: Kind, has_three: bool, binary: PathBuf, clients: &[PathBuf]) -> Result<Self> {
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
        let database = if has_three { builder.cluster() } else { builder }.start().await?;
        let servers = (0..SERVERS).map(|_| Port::reserve().map(Role::Server)).collect::<Result<Vec<_>>>()?;
        let clients = clients.iter().flat_map(|program| [Role::Parent(program.clone()), Role::Guest(program.clone())]);
        let mut seats = Vec::new();
        for role in servers.into_iter().chain(clients) {
            let reached = if matches!(role, Role::Guest(_)) { &[] } else { database.addresses() };
            seats.push(Seat::new(role, try_join_all(reached.iter().copied().map(Proxy::start)).await?));
        }
        let cluster = Self {
            recorder: Recorder { origin: Instant::now(), history: Mutex::default() },
            seats,
            database,
            outside: Outside::new()?,
            stillness: RwLock::default(),
            binary,
            lives: 0.into(),
            is_stopping: false.into(),
            is_poller_alone: false.into(),
        };
        cluster.fill_seats().await?;
        Ok(cluster)
    }

    pub(super) fn has_clients(&self) -> bool {
        self.seats.len() > SERVERS
    }

    /// Whether a seat's pulls are all for its own requests, so that *Quiet* can judge their number.
    pub(super) fn serves_only_itself(&self, seat: usize) -> bool {
        seat < SERVERS && !(self.has_clients() && SHARED.contains(&seat))
    }

    /// Starts a process in each empty seat.
    pub(super) async fn fill_seats(&self) -> Result<()> {
        for (index, seat) in self.seats.iter().enumerate().filter(|(_, seat)| seat.life().is_err()) {
            let (id, start) = (self.lives.fetch_add(1, Ordering::Relaxed), self.recorder.now());
            let server = Arc::new(Server::spawn(&self.command(index, id)).await?);
            self.recorder.record(start, Some(id), What::Started { lease: nanos(LEASE), poll: nanos(POLL) });
            seat.fill(Life { id, server });
        }
        Ok(())
    }

    fn command(&self, index: usize, id: NodeId) -> Command {
        let (seat, name) = (&self.seats[index], format!("node-{id}"));
        let store = || self.database.url_via(&seat.proxies.iter().map(Proxy::address).collect::<Vec<_>>());
        let (program, urls) = match &seat.role {
            Role::Server(port) => {
                let mut command = Server::command_at(&self.binary, &store(), port.address());
                command.args([
                    format!("--name={name}"),
                    format!("--lease={LEASE:?}"),
                    format!("--retention={RETENTION}"),
                ]);
                command.args((index == POLLER).then_some("--no-hints"));
                return command;
            }
            Role::Parent(program) => (program, vec![store()]),
            Role::Guest(program) => (program, SHARED.iter().filter_map(|seat| self.seats[*seat].url()).collect()),
        };
        let mut command = Command::new(program);
        command.args([name, LEASE.as_secs().to_string()]).arg(self.outside.directory()).args(urls);
        command.env("EVENKEEL_BIN", &self.binary);
        command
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
