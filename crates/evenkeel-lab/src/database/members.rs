//! The members of a cluster of etcd, ZooKeeper or PD. They count from 0, in the order of [`Database::addresses`].

use std::fs;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use tokio::time::timeout;

use super::{Daemon, Database, Kind, etcd, pd, zookeeper};
use crate::wait::{Deadline, PATIENCE};

/// A member that is frozen must not hold up the search for the leader.
const ANSWER_WAIT: std::time::Duration = std::time::Duration::from_secs(5);

impl Database {
    /// The member that leads, once one does.
    pub async fn leader(&self) -> Result<usize> {
        let deadline = Deadline::new(PATIENCE, "a leader to be elected");
        loop {
            for (member, daemon) in self.own_daemons()?.iter().enumerate().filter(|(_, daemon)| daemon.is_started()) {
                if let Ok(Ok(true)) = timeout(ANSWER_WAIT, self.leads(daemon)).await {
                    return Ok(member);
                }
            }
            deadline.pause("no running member leads").await?;
        }
    }

    /// Kills one member.
    pub async fn kill_member(&self, member: usize) -> Result<()> {
        self.member(member)?.kill().await
    }

    /// Starts a killed member again, and waits until it answers, for which it needs a quorum.
    pub async fn start_member(&self, member: usize) -> Result<()> {
        let daemon = self.member(member)?;
        daemon.start()?;
        daemon.wait_until(|| self.check_member(daemon)).await
    }

    /// Stops one member's process, as a long pause of its machine would.
    pub async fn freeze_member(&self, member: usize) -> Result<()> {
        self.member(member)?.process()?.freeze().await
    }

    /// Lets a frozen member go on.
    pub fn thaw_member(&self, member: usize) -> Result<()> {
        self.member(member)?.process()?.thaw()
    }

    /// How many keys Evenkeel has in ZooKeeper or PD, and the bytes of their names and values.
    pub async fn footprint(&self) -> Result<(u64, u64)> {
        let address = if self.daemons.is_empty() { self.address() } else { self.addresses[self.leader().await?] };
        let root = format!("{}/evenkeel", self.path());
        match self.kind() {
            Kind::Zookeeper => zookeeper::footprint(address, root).await,
            Kind::Pd => pd::footprint(address, root.trim_start_matches('/')).await,
            kind => bail!("{kind} keeps no log of slots"),
        }
    }

    pub(super) async fn check_member(&self, daemon: &Daemon) -> Result<()> {
        match self.kind() {
            Kind::Etcd => etcd::check_health(self, daemon.address()).await,
            Kind::Zookeeper => zookeeper::mode(self, daemon).await.map(drop),
            Kind::Pd => pd::check_health(daemon.address()).await,
            kind => bail!("{kind} has no members"),
        }
    }

    async fn leads(&self, daemon: &Daemon) -> Result<bool> {
        match self.kind() {
            Kind::Etcd => etcd::leads(self, daemon.address()).await,
            Kind::Zookeeper => Ok(zookeeper::mode(self, daemon).await? != "follower"),
            Kind::Pd => pd::leads(daemon.address()).await,
            kind => bail!("{kind} has no members"),
        }
    }

    fn member(&self, member: usize) -> Result<&Daemon> {
        self.own_daemons()?.get(member).with_context(|| format!("there is no member {member}: they count from 0"))
    }
}

/// These servers do not list their clients, so this counts the established sockets on their ports.
pub(super) fn connections(addresses: &[SocketAddr]) -> Result<u64> {
    const ESTABLISHED: &str = "01";
    let host = u32::from_ne_bytes([127, 0, 0, 1]);
    let ours: Vec<_> = addresses.iter().map(|address| format!("{host:08X}:{:04X}", address.port())).collect();
    let sockets = fs::read_to_string("/proc/net/tcp")?;
    let is_client = |line: &&str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, ESTABLISHED, ..] => ours.iter().any(|address| address == local),
        _ => false,
    };
    Ok(sockets.lines().filter(is_client).count() as u64)
}
