//! One round of faults, which have all healed when it returns.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::cluster::{Cluster, LEASE, SERVERS};
use crate::Kind;
use crate::history::What;

const FAULTS_AT_ONCE: usize = 3;
/// The servers in these first seats are never killed, so that a leak has the whole run to show.
const SURVIVORS: usize = 2;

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
}

impl Fault {
    pub(super) fn all_on(kind: Kind) -> Vec<Self> {
        let network = [Self::Refuse, Self::Swallow, Self::RestartDatabase, Self::KillDatabase];
        [Self::KillServer, Self::FreezeServer]
            .into_iter()
            .chain(network.into_iter().filter(|_| kind.is_network()))
            .collect()
    }

    fn is_on_database(self) -> bool {
        matches!(self, Self::RestartDatabase | Self::KillDatabase)
    }
}

/// Faults that have not happened yet go first, so that even a short run has them all. Returns what was done.
pub(super) async fn round(cluster: &Cluster, rng: &mut Rng, unused: &mut Vec<Fault>) -> Result<String> {
    let all = Fault::all_on(cluster.database.kind());
    rng.shuffle(unused);
    unused.sort_by_key(|fault| !fault.is_on_database());
    let mut candidates = unused.clone();
    candidates.extend((0..rng.usize(1..=FAULTS_AT_ONCE)).map(|_| all[rng.usize(..all.len())]));

    // Each fault has a target to itself. The database's is `None`.
    let mut chosen: Vec<(Fault, Option<usize>)> = Vec::new();
    for fault in candidates {
        let mut targets: Vec<_> = match fault {
            _ if fault.is_on_database() => vec![None],
            Fault::KillServer => (SURVIVORS..SERVERS).map(Some).collect(),
            _ => (0..SERVERS).map(Some).collect(),
        };
        targets.retain(|target| chosen.iter().all(|(_, taken)| taken != target));
        chosen.extend(rng.choice(targets).filter(|_| chosen.len() < FAULTS_AT_ONCE).map(|target| (fault, target)));
    }
    unused.retain(|fault| chosen.iter().all(|(used, _)| used != fault));

    let inflict = |&(fault, seat): &(Fault, Option<usize>)| {
        let (delay, length) = (Duration::from_millis(rng.u64(..1000)), LEASE.mul_f64(0.05 + 1.5 * rng.f64()));
        async move {
            sleep(delay).await;
            let start = cluster.recorder.now();
            // A database that is away for long would hide what the other faults do.
            let length = if fault.is_on_database() { length / 3 } else { length };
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
    let proxy = || seat.proxy.as_ref().context("this store has no network");
    match fault {
        Fault::KillServer => seat.kill().await?,
        Fault::FreezeServer => seat.life()?.server.freeze().await?,
        Fault::Refuse => proxy()?.refuse(),
        Fault::Swallow => proxy()?.swallow(),
        Fault::RestartDatabase => database.stop().await?,
        Fault::KillDatabase => database.kill().await?,
    }
    sleep(length).await;
    match fault {
        Fault::KillServer => {}
        Fault::FreezeServer => seat.life()?.server.thaw()?,
        Fault::Refuse | Fault::Swallow => proxy()?.pass(),
        Fault::RestartDatabase | Fault::KillDatabase => database.restart().await?,
    }
    Ok(())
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
        })
    }
}
