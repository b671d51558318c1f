//! One round of faults, which have all healed when it returns.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::{Store, lab};
use fastrand::Rng;
use futures_util::future::try_join_all;
use rustix::process::Signal;
use tokio::time::sleep;

use super::cluster::{Cluster, LEASE};
use super::seat::{Role, Seat};
use crate::history::What;
use crate::{Database, Proxy, eventually};

const FAULTS_AT_ONCE: usize = 3;
/// The servers in these first seats are never killed, so that a leak has the whole run to show.
const SURVIVORS: usize = 2;
/// Three intervals between checkpoints, of which a trim needs two.
const SLOTS_PAST_A_TRIM: usize = 3 * 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    KillServer,
    FreezeServer,
    /// The server's connections are cut, and new ones refused.
    Refuse,
    /// The server's connections stay open, and never carry anything again.
    Swallow,
    RestartDatabase,
    KillDatabase,
    KillLeader,
    FreezeLeader,
    /// The server is frozen until the slots that it has yet to read are gone. It has a round to itself.
    FreezeAcrossTrim,
    KillClient,
    FreezeClient,
    KillEngine,
    FreezeEngine,
    /// The client is frozen past its lease, and wakes to an old answer from an engine that can give no other.
    FreezeInTurn,
    /// It has a round to itself.
    Restore,
}

impl Fault {
    pub(super) fn all_in(cluster: &Cluster) -> Vec<Self> {
        let mut all = vec![Self::KillServer, Self::FreezeServer];
        if cluster.database.kind().is_network() {
            all.extend([Self::Refuse, Self::Swallow, Self::RestartDatabase, Self::KillDatabase]);
        }
        if cluster.database.addresses().len() > 1 {
            all.extend([Self::KillLeader, Self::FreezeLeader]);
        }
        all.extend(cluster.database.kind().has_slots().then_some(Self::FreezeAcrossTrim));
        if cluster.has_clients() {
            all.extend([Self::KillClient, Self::FreezeClient, Self::KillEngine, Self::FreezeEngine]);
            all.extend([Self::FreezeInTurn, Self::Restore]);
        }
        all
    }

    fn can_strike(self, index: usize, seat: &Seat) -> bool {
        match self {
            Self::KillServer => seat.is_server() && index >= SURVIVORS,
            Self::FreezeServer => seat.is_server(),
            Self::Refuse | Self::Swallow => !seat.proxies.is_empty(),
            Self::KillClient | Self::FreezeClient => !seat.is_server(),
            Self::KillEngine | Self::FreezeEngine | Self::FreezeInTurn => matches!(seat.role, Role::Parent(_)),
            Self::RestartDatabase | Self::KillDatabase | Self::KillLeader | Self::FreezeLeader => false,
            Self::FreezeAcrossTrim | Self::Restore => false,
        }
    }

    fn is_on_database(self) -> bool {
        self.stops_database() || matches!(self, Self::KillLeader | Self::FreezeLeader)
    }

    fn stops_database(self) -> bool {
        matches!(self, Self::RestartDatabase | Self::KillDatabase)
    }
}

/// Faults that have not happened yet go first, so that even a short run has them all. Returns what was done.
pub(super) async fn round(cluster: &Cluster, rng: &mut Rng, unused: &mut Vec<Fault>) -> Result<String> {
    let mut all = Fault::all_in(cluster);
    // Three members take so long to start that doing it often would leave no time for the other faults.
    all.retain(|fault| !fault.stops_database() || cluster.database.addresses().len() <= 1);
    rng.shuffle(unused);
    unused.sort_by_key(|fault| !fault.is_on_database());
    let mut candidates = unused.clone();
    candidates.extend((0..rng.usize(1..=FAULTS_AT_ONCE)).map(|_| all[rng.usize(..all.len())]));
    if let alone @ (Fault::Restore | Fault::FreezeAcrossTrim) = candidates[0] {
        unused.retain(|fault| *fault != alone);
        let done =
            if alone == Fault::Restore { restore(cluster).await } else { freeze_across_trim(cluster, rng).await };
        return done.with_context(|| alone.to_string());
    }

    // Each fault has a target to itself. The database's is `None`.
    let mut chosen: Vec<(Fault, Option<usize>)> = Vec::new();
    for fault in candidates {
        let seats = cluster.seats.iter().enumerate().filter(|(index, seat)| fault.can_strike(*index, seat));
        let mut targets: Vec<_> = seats.map(|(index, _)| Some(index)).collect();
        targets.extend(fault.is_on_database().then_some(None));
        targets.retain(|target| chosen.iter().all(|(_, taken)| taken != target));
        chosen.extend(rng.choice(targets).filter(|_| chosen.len() < FAULTS_AT_ONCE).map(|target| (fault, target)));
    }
    unused.retain(|fault| chosen.iter().all(|(used, _)| used != fault));

    let inflict = |&(fault, seat): &(Fault, Option<usize>)| {
        let (delay, length) = (Duration::from_millis(rng.u64(..1000)), LEASE.mul_f64(0.05 + 1.5 * rng.f64()));
        async move {
            sleep(delay).await;
            let start = cluster.recorder.now();
            let length = match fault {
                // A database that is away for long would hide what the other faults do.
                _ if fault.stops_database() => length / 3,
                Fault::FreezeInTurn => LEASE + length / 4,
                _ => length,
            };
            suffer(cluster, fault, seat.unwrap_or_default(), length).await.with_context(|| format!("{fault}"))?;
            cluster.recorder.record(start, None, What::Fault { fault: fault.to_string() });
            anyhow::Ok(format!("{fault}{} for {length:.1?}", seat.map(|seat| format!(" {seat}")).unwrap_or_default()))
        }
    };
    let done = try_join_all(chosen.iter().map(inflict)).await?;
    cluster.fill_seats().await?;
    Ok(done.join(", "))
}

async fn suffer(cluster: &Cluster, fault: Fault, seat: usize, length: Duration) -> Result<()> {
    let (seat, database) = (&cluster.seats[seat], &cluster.database);
    match fault {
        Fault::KillServer | Fault::KillClient => seat.kill().await?,
        Fault::FreezeServer | Fault::FreezeClient => seat.life()?.server.freeze().await?,
        Fault::Refuse => seat.proxies.iter().for_each(Proxy::refuse),
        Fault::Swallow => seat.proxies.iter().for_each(Proxy::swallow),
        Fault::RestartDatabase => database.stop().await?,
        Fault::KillDatabase => database.kill().await?,
        Fault::KillEngine => seat.engine().await?.signal(Signal::KILL)?,
        Fault::FreezeEngine => return freeze_engine(seat, length).await,
        Fault::FreezeInTurn => return freeze_in_turn(seat, length).await,
        Fault::KillLeader | Fault::FreezeLeader => return depose(database, fault, length).await,
        Fault::Restore | Fault::FreezeAcrossTrim => unreachable!("it strikes no seat, and so is never chosen"),
    }
    sleep(length).await;
    match fault {
        Fault::FreezeServer | Fault::FreezeClient => seat.life()?.server.thaw()?,
        Fault::Refuse | Fault::Swallow => seat.proxies.iter().for_each(Proxy::pass),
        Fault::RestartDatabase | Fault::KillDatabase => database.restart().await?,
        _ => {}
    }
    Ok(())
}

async fn depose(database: &Database, fault: Fault, length: Duration) -> Result<()> {
    let leader = database.leader().await?;
    if fault == Fault::KillLeader {
        database.kill_member(leader).await?;
        sleep(length).await;
        return database.start_member(leader).await;
    }
    database.freeze_member(leader).await?;
    // Long enough for an election, so that it wakes deposed and does not know.
    sleep(LEASE + length).await;
    database.thaw_member(leader)
}

/// The log is driven on with slots that change nothing, and the server must then say that it missed some.
async fn freeze_across_trim(cluster: &Cluster, rng: &mut Rng) -> Result<String> {
    const RELOADS: &str = "evenkeel_log_reloads_total";
    let servers = cluster.seats.iter().enumerate().filter(|(_, seat)| seat.is_server());
    let (index, seat) = rng.choice(servers.collect::<Vec<_>>()).context("there is no server")?;
    let (server, start) = (seat.life()?.server, cluster.recorder.now());
    let (reloads, store) = (server.metric(RELOADS).await?, Store::open(&cluster.database.url()).await?);
    server.freeze().await?;
    for _ in 0..SLOTS_PAST_A_TRIM {
        eventually("a slot to be written", async || lab::backend(&store).request_reports(0).await.ok()).await?;
    }
    server.thaw()?;
    eventually("the server to load a checkpoint", async || anyhow::Ok(server.metric(RELOADS).await? > reloads)).await?;
    cluster.recorder.record(start, None, What::Fault { fault: Fault::FreezeAcrossTrim.to_string() });
    Ok(format!("{} {index}", Fault::FreezeAcrossTrim))
}

async fn freeze_engine(seat: &Seat, length: Duration) -> Result<()> {
    let engine = seat.engine().await?;
    engine.signal(Signal::STOP)?;
    sleep(length).await;
    engine.signal(Signal::CONT)
}

async fn freeze_in_turn(seat: &Seat, length: Duration) -> Result<()> {
    let (client, engine) = (seat.life()?.server, seat.engine().await?);
    client.freeze().await?;
    sleep(length).await;
    engine.signal(Signal::STOP)?;
    client.thaw()?;
    sleep(LEASE / 4).await;
    engine.signal(Signal::CONT)
}

/// The checkers must know which versions a restore discards, and when. So no commit is in flight at the backup or
/// at the restore, no other fault leaves one in doubt between them, and nobody reaches the store while it is replaced.
async fn restore(cluster: &Cluster) -> Result<String> {
    let (recorder, database) = (&cluster.recorder, &cluster.database);
    let (to, backup) = {
        let _still = cluster.stillness.write().await;
        (Store::open(&database.url()).await?.head().await?, database.backup().await?)
    };
    sleep(LEASE / 4).await;
    let _still = cluster.stillness.write().await;
    let (start, proxies) = (recorder.now(), || cluster.seats.iter().flat_map(|seat| &seat.proxies));
    proxies().for_each(|proxy| proxy.refuse());
    recorder.record(start, None, What::Restored { to });
    database.restore(&backup).await?;
    proxies().for_each(|proxy| proxy.pass());
    recorder.record(start, None, What::Fault { fault: Fault::Restore.to_string() });
    Ok(format!("{} to revision {}", Fault::Restore, to.revision()))
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::KillServer => "kill server",
            Self::FreezeServer => "freeze server",
            Self::Refuse => "cut off server",
            Self::Swallow => "silence server",
            Self::RestartDatabase => "restart database",
            Self::KillDatabase => "kill database",
            Self::KillLeader => "kill leader",
            Self::FreezeLeader => "freeze leader",
            Self::FreezeAcrossTrim => "freeze across a trim, server",
            Self::KillClient => "kill client",
            Self::FreezeClient => "freeze client",
            Self::KillEngine => "kill engine",
            Self::FreezeEngine => "freeze engine",
            Self::FreezeInTurn => "freeze client, then engine",
            Self::Restore => "restore database",
        })
    }
}
