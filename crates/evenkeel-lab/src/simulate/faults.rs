//! What can go wrong, and how each fault that lasts is inflicted. Those of single messages are the link's.

use std::sync::Arc;
use std::time::Duration;

use evenkeel::Store;
use tokio::time::sleep;

use super::link::Weather;
use super::outside;
use super::server::Process;
use super::world::World;
use crate::history::{NodeId, What};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    HintLost,
    HintRepeated,
    HintLate,
    RequestLost,
    RequestLate,
    ReplyLost,
    /// On a log, a put or a delete lands a second time, much later.
    WriteRepeated,
    /// A clock runs fast or slow by up to 5%.
    Drift,
    /// One server's requests, or its replies, or those of one kind, go nowhere.
    Partition,
    /// One server's requests or replies take seconds.
    SlowLink,
    /// The store refuses everyone, and ends their subscriptions.
    Outage,
    Freeze,
    Crash,
    /// A clean shutdown, and a new server.
    Restart,
    Evict,
    Prune,
    Restore,
    /// A restore whose entries come late.
    HalfRestore,
    /// The outside data's table has no triggers for a while, and is written meanwhile.
    LostTriggers,
    /// The inbox gets too many rows to take in one by one.
    Backlog,
    /// On a log, scans are answered from an old copy.
    DeposedLeader,
}

impl Fault {
    /// Those that only a log of slots has, and those that it cannot have.
    pub(super) const OF_SLOTS: [Self; 2] = [Self::WriteRepeated, Self::DeposedLeader];
    pub(super) const OF_TABLES: [Self; 3] = [Self::HalfRestore, Self::LostTriggers, Self::Backlog];
    /// Those of the memory store.
    pub(super) const ALL: [Self; 19] = [
        Self::HintLost,
        Self::HintRepeated,
        Self::HintLate,
        Self::RequestLost,
        Self::RequestLate,
        Self::ReplyLost,
        Self::Drift,
        Self::Partition,
        Self::SlowLink,
        Self::Outage,
        Self::Freeze,
        Self::Crash,
        Self::Restart,
        Self::Evict,
        Self::Prune,
        Self::Restore,
        Self::HalfRestore,
        Self::LostTriggers,
        Self::Backlog,
    ];

    /// Whether [`inflict`] causes it. The others come by chance, as messages are sent and servers start.
    pub(super) fn is_inflicted(self) -> bool {
        self >= Self::Partition
    }

    pub(super) fn name(self) -> String {
        format!("{self:?}")
    }
}

impl World {
    pub(super) fn happened(&self, fault: Fault, node: Option<NodeId>) {
        self.state.lock().happened.insert(fault);
        self.note(node, What::Fault { fault: fault.name() });
    }

    /// Whether a fault of a single message strikes this one. It is likely until it has struck once.
    pub(super) fn strikes(&self, fault: Fault, node: Option<NodeId>) -> bool {
        let strikes = self.plan.faults.contains(&fault) && self.is_stormy() && {
            let has_struck = self.state.lock().happened.contains(&fault);
            self.chance(if has_struck { self.plan.loss } else { 0.3 })
        };
        if strikes {
            self.happened(fault, node);
        }
        strikes
    }

    pub(super) fn faults_to_come(&self) -> Vec<Fault> {
        let state = self.state.lock();
        self.plan.faults.iter().copied().filter(|fault| !state.happened.contains(fault)).collect()
    }
}

/// Causes a fault, and returns once it has ended.
pub(super) async fn inflict(world: Arc<World>, operator: Store, fault: Fault) {
    let processes = world.state.lock().processes.clone();
    let victim = world.pick(&processes);
    let node = Some(victim.id);
    // Some end within a lease and some outlast it, and those that end near it are the hardest.
    let length = world.up_to(world.plan.lease * 2);
    match fault {
        Fault::Partition => {
            let kinds = [Weather::NoRequests, Weather::NoReplies, Weather::NoMembership, Weather::NoPulls];
            weather(&[victim], world.pick(&kinds), length).await;
        }
        Fault::SlowLink => {
            weather(&[victim], world.pick(&[Weather::SlowMembership, Weather::SlowPulls]), length).await;
        }
        Fault::Outage => {
            world.state.lock().subscribers.clear();
            weather(&processes, Weather::Refused, length).await;
        }
        Fault::Freeze => {
            // Often just after a pull has been sent, so that the reply is old when it is read.
            if let Some(server) = victim.server().filter(|_| world.chance(0.5)) {
                victim.machine.run(async move { server.read(evenkeel::Freshness::Latest).await });
                world.pause(world.plan.latency).await;
            }
            world.happened(fault, node);
            victim.machine.freeze();
            sleep(length).await;
            victim.server().inspect(|server| server.observe());
            victim.machine.thaw();
        }
        Fault::Crash => {
            world.happened(fault, node);
            victim.replace(&world);
        }
        Fault::Restart => {
            let Some(server) = victim.server() else { return };
            world.happened(fault, node);
            let _ = victim.machine.run(async move { server.node.shutdown().await }).await;
            sleep(length / 2).await;
            victim.replace(&world);
        }
        Fault::Evict => {
            if operator.evict(&Process::name(victim.id)).await.is_ok_and(|evicted| evicted > 0) {
                world.happened(fault, node);
            }
        }
        Fault::Prune => {
            if operator.prune(Duration::ZERO).await.is_ok_and(|commits| commits > 0) {
                world.happened(fault, None);
            }
        }
        Fault::DeposedLeader => {
            let host = world.slots.as_ref().expect("only a log has this fault");
            host.set_deposed(true);
            world.happened(fault, None);
            sleep(length).await;
            host.set_deposed(false);
        }
        Fault::LostTriggers => outside::lose_triggers(&world, length).await,
        Fault::Backlog => outside::pile_up(&world, &victim).await,
        Fault::Restore | Fault::HalfRestore => {
            world.back_up();
            sleep(length).await;
            world.restore();
            world.note(None, What::Restored { to: world.head().version });
            world.note_floor();
            world.happened(fault, None);
            if fault == Fault::HalfRestore {
                world.memory.withhold_entries();
                world.pause(world.plan.lease).await;
                world.observe();
            }
            // Any restore may have brought back the middle of another.
            world.memory.release_entries();
        }
        _ => unreachable!("{fault:?} comes by chance"),
    }
}

async fn weather(victims: &[Arc<Process>], weather: Weather, length: Duration) {
    victims.iter().for_each(|victim| victim.link.set_weather(weather));
    sleep(length).await;
    victims.iter().for_each(|victim| victim.link.set_weather(Weather::Fair));
}
