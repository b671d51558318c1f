//! The course of one run: a storm of faults, time to recover, and then a calm in which all must be right.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use evenkeel::{Freshness, Store};
use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::faults::{Fault, inflict};
use super::link::Link;
use super::outside;
use super::plan::Plan;
use super::server::Process;
use super::work::{self, KEYS, OUTSIDE, STAGED_KEY, Work};
use super::world::{Phase, World};
use crate::history::{History, What, nanos};

/// What every checker must find in every run. The calm alone gives each this much.
pub(super) const LEAST_EVIDENCE: u64 = 3;
/// How long anything may take once all has healed. The longest backoff, a reconciler's, is 30 s.
const STUCK_AFTER: Duration = Duration::from_secs(90);
const STATES: [&str; 4] = ["", "delete_only", "write_only", "readable"];

pub(super) async fn play(plan: Plan) -> History {
    let world = World::new(plan);
    world.plan.faults.iter().for_each(|fault| world.note(None, What::Planned { fault: fault.name() }));
    let operator = Link::new(&world, &world.machine(1.0), None).store();
    for index in 0..world.plan.servers {
        // The first always has hints, so that there are some to lose.
        Process::start(&world, index == 0 || world.chance(0.8));
    }
    let loses_triggers = world.plan.faults.contains(&Fault::LostTriggers);
    if loses_triggers {
        outside::set_triggers(&world, true);
    }
    storm(&world, &operator).await;
    if recover(&world, &operator).await.is_some() {
        if loses_triggers {
            outside::write_without_triggers(&world).await;
        }
        calm(&world, &operator).await;
    }
    // Servers and subscribers hold the world, which would otherwise never be freed.
    let state = std::mem::take(&mut *world.state.lock());
    state.processes.iter().for_each(|process| process.kill());
    world.slots.iter().for_each(|host| host.let_go());
    std::mem::take(&mut *world.history.lock())
}

/// It lasts some leases, and longer if a planned fault has yet to happen.
async fn storm(world: &Arc<World>, operator: &Store) {
    let (plan, began) = (&world.plan, Instant::now());
    let length = plan.lease + world.up_to(plan.lease * 3);
    let mut running = Vec::new();
    while began.elapsed() < length || !world.faults_to_come().is_empty() && began.elapsed() < length * 100 {
        world.pause(plan.lease * 2 / 3).await;
        let mut faults = if began.elapsed() < length { plan.faults.clone() } else { world.faults_to_come() };
        faults.retain(|fault| fault.is_inflicted());
        if !faults.is_empty() {
            running.push(tokio::spawn(inflict(world.clone(), operator.clone(), world.pick(&faults))));
        }
        if plan.work.contains(&Work::Stage) {
            running.push(tokio::spawn(stage(operator.clone(), world.chance(0.2))));
        }
        world.observe();
    }
    join(running).await;
    world.state.lock().phase = Phase::Healed;
}

/// Begins a change towards the other end, or turns one back. Either may be refused.
async fn stage(operator: Store, turns_back: bool) {
    let mut states = STATES;
    if matches!(operator.get(STAGED_KEY).await, Ok(Some(_))) {
        states.reverse();
    }
    let _ = if turns_back { operator.turn_back(STAGED_KEY).await } else { operator.stage(STAGED_KEY, states).await };
}

/// `None` if something never finished.
async fn recover(world: &Arc<World>, operator: &Store) -> Option<()> {
    let troubled_until = world.state.lock().troubled_until;
    // The longest lease ends, and then the longest wait before a retry.
    sleep(Duration::from_nanos(troubled_until.saturating_sub(world.now()))).await;
    sleep(world.plan.lease * 3 / 2 + Duration::from_millis(1500)).await;
    let operations = world.servers().iter().flat_map(|server| server.operations.lock().split_off(0)).collect();
    must_finish(world, "an operation", join(operations).map(Some)).await?;
    let staged = async {
        while operator.staged(STAGED_KEY).await.ok()?.is_some() {
            sleep(Duration::from_millis(500)).await;
        }
        Some(())
    };
    must_finish(world, "a staged change", staged).await?;
    must_finish(world, "a server's start", async { (world.servers().len() == world.plan.servers).then_some(()) })
        .await?;
    let head = must_finish(world, "a settle", work::settle(world, operator, None, "", STUCK_AFTER)).await?;
    // Every intent has become a touch by now, whether or not its writer lived, and the tracking has been checked.
    let unannounced = std::mem::take(&mut world.state.lock().unannounced);
    unannounced.into_iter().for_each(|(start, key, generation)| world.changed(start, None, key, generation, head));
    Some(())
}

async fn calm(world: &Arc<World>, operator: &Store) {
    let (plan, servers) = (&world.plan, world.servers());
    let poll = plan.poll.unwrap_or(Duration::from_secs(1));
    let count = || servers.iter().for_each(|server| server.count());
    if world.chance(0.5) {
        world.state.lock().phase = Phase::Silent;
    }
    let start = world.now();
    for server in &servers {
        for key in OUTSIDE {
            server.read_cache(0, key, Freshness::Default).await;
        }
    }
    // A burst to one key, and then a wait with no traffic that might cause a pull.
    count();
    for _ in 0..world.pick(&[1, 1, 1, 1, 1, 1, 10, 60]) {
        work::commit_to_store(world, operator, vec![world.put(KEYS[0])]).await;
    }
    count();
    for _ in 0..4 {
        sleep(poll / 2).await;
        world.observe();
    }
    for key in OUTSIDE {
        world.pick(&servers).touch(key).await;
        let version = work::commit_to_store(world, operator, world.random_ops()).await;
        let reader = world.pick(&servers);
        reader.read(version.map_or(Freshness::Latest, Freshness::AtLeast)).await;
        reader.read_cache(0, key, Freshness::Default).await;
        must_finish(world, "a settle", work::settle(world, operator, version, "", STUCK_AFTER)).await;
        count();
    }
    work::read_store(world, operator).await;
    // Two pulls of up to five requests each, a slow clock, and the jitter of a reload if history is being pruned.
    let jitter = if plan.retention.is_some() { poll / 2 } else { Duration::ZERO };
    // On a log, a pull may also wait for a contested slot, and then load a checkpoint.
    let trips = if plan.slots.is_some() { 200 } else { 20 };
    let slack = (plan.latency + Duration::from_millis(1)) * trips + (poll + jitter) / 19 + jitter;
    world.record(start, None, What::Calm { slack: nanos(slack) });
}

async fn must_finish<T>(world: &World, work: &str, future: impl Future<Output = Option<T>>) -> Option<T> {
    let start = world.now();
    let output = timeout(STUCK_AFTER, future).await.ok().flatten();
    if output.is_none() {
        world.record(start, None, What::Stuck { work: work.to_owned() });
    }
    output
}

/// A task that was cancelled died with its process. One that panicked ends the run.
async fn join(tasks: Vec<JoinHandle<()>>) {
    for task in tasks {
        if let Err(Ok(panic)) = task.await.map_err(|error| error.try_into_panic()) {
            std::panic::resume_unwind(panic);
        }
    }
}
