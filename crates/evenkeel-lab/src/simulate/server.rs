//! One server: a node, and the caches, the reconciler and the staged work that an application would give it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use evenkeel::{BoxError, Cache, Commit, Dependencies, Entry, Node, Pin, Reconciler, StagedWork, Step, Version};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::faults::Fault;
use super::link::{Link, Weather};
use super::machine::Machine;
use super::work::{MIRRORED, RECONCILED, STAGED, Work};
use super::world::World;
use crate::history::{Freshness, Nanos, NodeId, Source, What, nanos};

/// The longest that a loader, a reconciler or a step takes.
const SLOW_CALL: Duration = Duration::from_millis(400);

pub(super) struct Process {
    pub(super) id: NodeId,
    pub(super) machine: Arc<Machine>,
    pub(super) link: Link,
    hints: bool,
    /// `None` until the node has started.
    server: Mutex<Option<Arc<Server>>>,
}

pub(super) struct Server {
    pub(super) id: Option<NodeId>,
    pub(super) world: Arc<World>,
    pub(super) machine: Arc<Machine>,
    pub(super) node: Node,
    /// Over data outside the store, and over the store's own entries.
    pub(super) caches: [Cache<&'static str, Source>; 2],
    pub(super) pins: Mutex<BTreeMap<u64, (&'static str, Pin)>>,
    pub(super) operations: Mutex<Vec<JoinHandle<()>>>,
    link: Link,
    started: Nanos,
    local: Option<Arc<Local>>,
}

impl Process {
    pub(super) fn name(id: NodeId) -> String {
        format!("node-{id}")
    }

    pub(super) fn start(world: &Arc<World>, hints: bool) -> Arc<Self> {
        let id = world.unique() as NodeId;
        let mut rate = 1.0;
        if world.plan.faults.contains(&Fault::Drift) {
            rate += world.pick(&[-0.05, -0.05, -0.01, 0.02, 0.05]);
            world.happened(Fault::Drift, Some(id));
        }
        let machine = world.machine(rate);
        let link = Link::new(world, &machine, Some(id));
        let process = Arc::new(Self { id, machine, link, hints, server: Mutex::default() });
        world.state.lock().processes.push(process.clone());
        process.machine.run(process.clone().serve(world.clone()));
        process
    }

    pub(super) fn server(&self) -> Option<Arc<Server>> {
        self.server.lock().clone()
    }

    pub(super) fn kill(&self) {
        self.machine.crash();
        let _server = self.server.lock().take();
    }

    /// Kills the process and starts another, unless that has been done already.
    pub(super) fn replace(&self, world: &Arc<World>) {
        let removed = world.state.lock().processes.extract_if(.., |process| process.id == self.id).count();
        if removed > 0 {
            self.kill();
            let successor = Self::start(world, self.hints);
            // On a log, a join is several requests, and with each of them slow it might never succeed.
            if world.slots.is_none() && world.plan.faults.contains(&Fault::SlowLink) && world.chance(0.5) {
                successor.link.set_weather(Weather::SlowMembership);
            }
        }
    }

    async fn serve(self: Arc<Self>, world: Arc<World>) {
        let plan = &world.plan;
        let lease = if world.chance(0.2) { plan.lease * 3 / 2 } else { plan.lease };
        let poll = plan.poll.unwrap_or(Duration::from_secs(1).min(lease / 3));
        world.note(Some(self.id), What::Started { lease: nanos(lease), poll: nanos(poll) });
        let mirrored = if world.chance(0.5) { &[""][..] } else { &MIRRORED };
        let node = loop {
            let builder = Node::builder(self.link.store()).name(Self::name(self.id)).lease(lease).hints(self.hints);
            let builder = mirrored.iter().fold(builder, |builder, prefix| builder.mirror(*prefix));
            let builder = plan.poll.into_iter().fold(builder, |builder, poll| builder.poll(poll));
            let builder = plan.retention.into_iter().fold(builder, |builder, retention| builder.retention(retention));
            match builder.start().await {
                Ok(node) => break node,
                Err(_) => world.pause(SLOW_CALL).await,
            }
        };
        self.link.set_weather(Weather::Fair);
        let server = Arc::new(Server::new(&self, &world, node));
        *self.server.lock() = Some(server.clone());
        server.observe();
        while world.is_stormy() {
            server.begin(world.pick(&plan.work));
            world.pause(plan.pause).await;
        }
    }
}

impl Server {
    fn new(process: &Process, world: &Arc<World>, node: Node) -> Self {
        let local = world.plan.work.contains(&Work::Reconcile).then(|| {
            let local = Arc::new(Local { world: world.clone(), entries: Mutex::default() });
            node.reconcile(RECONCILED, local.clone()).expect("the prefix is mirrored");
            local
        });
        if world.plan.work.contains(&Work::Stage) {
            node.run_staged(STAGED, Steps { world: world.clone(), link: process.link.clone() })
                .expect("a valid prefix");
        }
        Self {
            id: Some(process.id),
            world: world.clone(),
            machine: process.machine.clone(),
            caches: [outside_cache(world, &node), entry_cache(world, &node)],
            node,
            pins: Mutex::default(),
            operations: Mutex::default(),
            link: process.link.clone(),
            started: world.now(),
            local,
        }
    }

    /// Records all that the node would answer with no waiting.
    pub(super) fn observe(&self) {
        let (world, start) = (&self.world, self.world.now());
        let snapshot = self.node.snapshot();
        let is_fresh = snapshot.is_ok();
        self.record_read(start, Freshness::Default, snapshot);
        for (prefix, pin) in self.pins.lock().values().filter(|(_, pin)| pin.is_valid()) {
            world.note(self.id, What::Pinned { prefix: (*prefix).to_owned(), version: pin.version() });
        }
        if let Some(local) = self.local.as_ref().filter(|_| is_fresh) {
            let entries = local.entries.lock().clone().into_iter().collect();
            let member_since = self.link.state.lock().joined.max(self.started);
            world.note(self.id, What::Reconciled { prefix: RECONCILED.to_owned(), entries, member_since });
        }
    }

    pub(super) fn count(&self) {
        let evenkeel::Status { version, pulls, values_fetched, resyncs, .. } = self.node.status();
        self.world.note(self.id, What::Counters { version, pulls, values_fetched, resyncs });
    }
}

/// Takes a while, and in the storm may fail.
async fn slow_call(world: &World) -> Result<(), BoxError> {
    world.pause(world.pick(&[Duration::ZERO, SLOW_CALL / 10, SLOW_CALL])).await;
    if world.is_stormy() && world.chance(0.05) { Err("the call failed".into()) } else { Ok(()) }
}

/// A batch loader, which names its dependencies only after it has read the data.
fn outside_cache(world: &Arc<World>, node: &Node) -> Cache<&'static str, Source> {
    let (world, capacity) = (world.clone(), world.pick(&[2, 100]));
    node.cache().capacity(capacity).build_batch(move |batch: Vec<(&'static str, Dependencies)>| {
        let world = world.clone();
        async move {
            let generation = |key| Source::Outside(world.state.lock().outside.get(key).copied().unwrap_or(0));
            let values: Vec<_> = batch.iter().map(|(key, _)| (*key, generation(*key))).collect();
            slow_call(&world).await?;
            batch.iter().for_each(|(key, depends_on)| depends_on.key(*key));
            Ok::<_, BoxError>(values)
        }
    })
}

fn entry_cache(world: &Arc<World>, node: &Node) -> Cache<&'static str, Source> {
    let (world, store) = (world.clone(), node.store().clone());
    node.cache().capacity(100).build(move |key: &'static str, depends_on| {
        let (world, store) = (world.clone(), store.clone());
        async move {
            depends_on.prefix(key);
            let page = store.list(key, None, 1).await?;
            slow_call(&world).await?;
            Ok::<_, BoxError>(Some(Source::Store(page.version)))
        }
    })
}

struct Local {
    world: Arc<World>,
    entries: Mutex<BTreeMap<String, Version>>,
}

impl Reconciler for Local {
    async fn apply(&self, key: &str, entry: &Entry) -> Result<(), BoxError> {
        slow_call(&self.world).await?;
        self.entries.lock().insert(key.to_owned(), entry.version());
        Ok(())
    }

    async fn remove(&self, key: &str) -> Result<(), BoxError> {
        slow_call(&self.world).await?;
        self.entries.lock().remove(key);
        Ok(())
    }
}

struct Steps {
    world: Arc<World>,
    link: Link,
}

impl StagedWork for Steps {
    /// Being called is a promise that the runner's last write has settled, and it is checked as one.
    async fn run(&self, step: &Step) -> Result<Commit, BoxError> {
        let (start, version) = self.link.state.lock().progress.ok_or("a step ran with no record of its attempt")?;
        self.world.record(start, None, What::Settled { version, prefix: step.key().to_owned() });
        self.world.observe();
        slow_call(&self.world).await?;
        Ok(Commit::new())
    }
}
