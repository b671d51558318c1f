//! The faults of users' own tables: triggers that vanish, and a statement that writes very many rows.

use std::sync::Arc;
use std::time::Duration;

use evenkeel::Freshness;
use evenkeel::lab::{Finding, InboxRow};
use tokio::time::sleep;

use super::faults::Fault;
use super::server::Process;
use super::work::OUTSIDE;
use super::world::World;

const TEMPLATE: &str = "o/{id}";
/// A full batch, with ids far enough apart to look like many more.
const BACKLOG_ROWS: u64 = 1000;
const ID_STRIDE: u64 = 1 << 24;

/// Any change to the triggers shows in the table's fingerprint, even once it has been undone.
pub(super) fn set_triggers(world: &World, are_present: bool) {
    let fault = (!are_present).then(|| "its triggers are missing".to_owned());
    world.memory.set_table(TEMPLATE, Finding { fingerprint: world.unique().to_string(), fault });
}

/// The write is judged once all has healed, since no check need get through before that.
pub(super) async fn lose_triggers(world: &World, length: Duration) {
    set_triggers(world, false);
    world.happened(Fault::LostTriggers, None);
    sleep(length).await;
    let (start, key) = (world.now(), world.pick(&OUTSIDE));
    let generation = world.write_outside(key);
    world.state.lock().unannounced.push((start, key, generation));
    set_triggers(world, true);
}

/// With all else well and the triggers gone for good, every cache must have a write within its lease.
pub(super) async fn write_without_triggers(world: &World) {
    let (servers, key, longest_lease) = (world.servers(), world.pick(&OUTSIDE), world.plan.lease * 3 / 2);
    set_triggers(world, false);
    world.pause(longest_lease).await;
    for server in &servers {
        server.read_cache(0, key, Freshness::Default).await;
    }
    let (start, generation) = (world.now(), world.write_outside(key));
    sleep(longest_lease).await;
    for server in &servers {
        let held = server.node.read(Freshness::Any).await.expect("any version will do").version();
        world.changed(start, None, key, generation, held);
        server.read_cache(0, key, Freshness::Default).await;
    }
    set_triggers(world, true);
    sleep(longest_lease).await;
}

/// The row that matters is the last, behind rows that share no prefix with it.
pub(super) async fn pile_up(world: &Arc<World>, victim: &Process) {
    let Some(server) = victim.server() else { return };
    let (world, key) = (world.clone(), world.pick(&OUTSIDE));
    let write_and_read = async move {
        server.read_cache(0, key, Freshness::Default).await;
        let (start, generation, first) = (world.now(), world.write_outside(key), world.unique());
        for row in 0..=BACKLOG_ROWS {
            let (id, touched) = (first + (row + 1) * ID_STRIDE, if row == BACKLOG_ROWS { key } else { "bulk" });
            world.memory.add_to_inbox(InboxRow {
                id: id.cast_signed(),
                touched: Some(touched.into()),
                is_prefix: false,
            });
        }
        world.happened(Fault::Backlog, server.id);
        world.changed(start, server.id, key, generation, server.node.read(Freshness::Latest).await.ok()?.version());
        server.read_cache(0, key, Freshness::Default).await;
        Some(())
    };
    let _ = victim.machine.run(async move { write_and_read.await.unwrap_or_default() }).await;
}
