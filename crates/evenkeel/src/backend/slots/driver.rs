//! The task that reads and writes slots for a replica. Commands that wait together share a slot, and readers a read.

use std::sync::Arc;

use scopeguard::{ScopeGuard, guard};

use super::command::Command;
use super::replica::{Copy, Queue, Replica, Writer, replaced, unsent};
use super::state::{Answer, Fetched, fetch};
use super::{Slot, Slots, Tail, checkpoint};
use crate::backend::faults::{lost, namespace_gone};
use crate::model::{Error, Result};
use crate::runtime::Moment;

pub(super) fn run(replica: Arc<Replica>) -> impl Future<Output = ()> + Send + 'static {
    // If the task is dropped with its runtime, the waiters are told, and the next request starts another.
    let replica = guard(replica, |replica| drop(std::mem::take(&mut *replica.queue.lock())));
    async move {
        while has_work(&mut replica.queue.lock()) {
            serve(&replica).await;
        }
        ScopeGuard::into_inner(replica);
    }
}

pub(super) fn stopped() -> Error {
    lost("the runtime that ran the request was shut down")
}

fn has_work(queue: &mut Queue) -> bool {
    queue.readers.retain(|reader| !reader.is_closed());
    queue.writers.retain(|writer| !writer.reply.is_closed());
    queue.has_driver = !queue.readers.is_empty() || !queue.writers.is_empty();
    queue.has_driver
}

/// Writes one slot or else reads to the head, and answers those who were waiting for that.
async fn serve(replica: &Arc<Replica>) {
    let readers = std::mem::take(&mut replica.queue.lock().readers);
    let result = match replica.open_connection() {
        None => connect(replica).await,
        Some(slots) => match write(replica, &slots).await {
            Ok(false) if !readers.is_empty() => read(replica, &slots).await,
            written => written.map(drop),
        }
        .inspect_err(|_| replica.discard(&slots)),
    };
    readers.into_iter().for_each(|reader| drop(reader.send(result.clone())));
}

/// If this fails, so does every command that is waiting, of which none has been sent.
async fn connect(replica: &Replica) -> Result<()> {
    replica.copy.lock().connection = None;
    let connected = async {
        let slots = replica.host.connect().await?;
        read(replica, &slots).await?;
        replica.copy.lock().connection = Some(slots);
        Ok(())
    };
    connected.await.inspect_err(|error: &Error| {
        let writers = std::mem::take(&mut replica.queue.lock().writers);
        writers.into_iter().for_each(|writer| drop(writer.reply.send(Err(error.clone().harmless()))));
    })
}

/// Brings the copy to the head.
async fn read(replica: &Replica, slots: &Arc<dyn Slots>) -> Result<()> {
    loop {
        let at = replica.copy.lock().state.at;
        if follow(replica, slots, slots.read(at).await?).await? {
            return Ok(());
        }
    }
}

/// Applies what follows the copy's position. Returns whether that leads to the head.
async fn follow(replica: &Replica, slots: &Arc<dyn Slots>, tail: Tail) -> Result<bool> {
    let (tail, is_all) = match tail {
        Tail::All(tail) => (tail, true),
        Tail::Some(tail) => (tail, false),
        Tail::Gone => return reload(replica, slots).await.map(|()| true),
    };
    for slot in tail {
        let Some(commands) = fetch(&**slots, &slot).await? else { return reload(replica, slots).await.map(|()| true) };
        apply(replica, &slot, &commands);
    }
    Ok(is_all)
}

fn apply<'a>(replica: &Replica, slot: &Slot, commands: impl IntoIterator<Item = &'a Fetched>) -> Vec<Answer> {
    let Copy { state, sightings, .. } = &mut *replica.copy.lock();
    let answers = state.apply(slot, commands);
    sightings.update(&state.ledger.members, replica.env.now());
    answers
}

/// The new state is built aside, so that no reader sees the copy go back to a checkpoint.
async fn reload(replica: &Replica, slots: &Arc<dyn Slots>) -> Result<()> {
    metrics::counter!("evenkeel_log_reloads_total").increment(1);
    let loaded = checkpoint::load(&**slots).await?;
    let Copy { state, sightings, .. } = &mut *replica.copy.lock();
    *state = loaded.filter(|loaded| loaded.namespace() == state.namespace()).ok_or_else(namespace_gone)?;
    sightings.update(&state.ledger.members, replica.env.now());
    Ok(())
}

/// Offers a slot, if any command is waiting. Returns whether the copy is then known to be at the head.
async fn write(replica: &Arc<Replica>, slots: &Arc<dyn Slots>) -> Result<bool> {
    let (env, started) = (&replica.env, replica.env.now());
    let writers = take_writers(replica, slots, started);
    if writers.is_empty() {
        return Ok(false);
    }
    let (at, due, overdue) = {
        let Copy { state, sightings, .. } = &*replica.copy.lock();
        (state.at, state.checkpoints_due(replica.sizes), sightings.overdue(&state.ledger.members, started))
    };
    // Expiries go first, so that a fence or a renewal is judged as it would be by a store with a clock.
    let expiry = (!overdue.is_empty()).then_some((Command::Expire(overdue), None));
    let mut body = expiry.as_ref().map(|(command, _)| command.encode()).unwrap_or_default();
    writers.iter().for_each(|writer| body.extend(&writer.body));
    let slot = Slot { id: env.new_id(), body };

    match slots.write(at, &slot).await {
        Ok(Tail::All(tail) | Tail::Some(tail)) if tail.first().is_some_and(|first| first.id == slot.id) => {
            let answers = apply(replica, &slot, expiry.iter().chain(writers.iter().map(|writer| &writer.command)));
            let answers = answers.into_iter().skip(expiry.iter().len());
            writers.into_iter().zip(answers).for_each(|(writer, answer)| drop(writer.reply.send(Ok(answer))));
            if replica.copy.lock().state.checkpoints_due(replica.sizes) > due {
                env.spawn(checkpoint::attempt(replica.clone()));
            }
            let pause = replica.queue.lock().turns.pause_after_slot(started, env.now());
            env.sleep(pause).await;
            // The slot was empty when the readers asked, so there was none after it.
            Ok(true)
        }
        Ok(tail) => {
            {
                let mut queue = replica.queue.lock();
                writers.into_iter().rev().for_each(|writer| queue.writers.push_front(writer));
                queue.turns.lost_slot();
            }
            follow(replica, slots, tail).await
        }
        Err(error) => {
            writers.into_iter().for_each(|writer| drop(writer.reply.send(Err(error.clone()))));
            Err(error)
        }
    }
}

/// As many as fit in a slot. Those that can no longer be sent are told so.
fn take_writers(replica: &Replica, slots: &Arc<dyn Slots>, now: Moment) -> Vec<Writer> {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    let (copy, mut queue) = (replica.copy.lock(), replica.queue.lock());
    while let Some(writer) =
        queue.writers.pop_front_if(|it| bytes == 0 || bytes + it.body.len() <= replica.sizes.slot_bytes)
    {
        if writer.needs.as_ref().is_some_and(|needed| !Arc::ptr_eq(needed, slots)) {
            drop(writer.reply.send(Err(replaced())));
        } else if writer.deadline <= now || writer.command.1.is_some_and(|blob| !copy.state.may_name(blob)) {
            drop(writer.reply.send(Err(unsent())));
        } else if !writer.reply.is_closed() {
            bytes += writer.body.len();
            taken.push(writer);
        }
    }
    taken
}
