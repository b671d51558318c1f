//! Checkpoints: starting from one, making one, and letting go of what it replaces.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::blob::Blob;
use super::command::Command;
use super::replica::Replica;
use super::state::{Answer, State, fetch};
use super::{Position, Slots, Tail};
use crate::model::{Error, Result};

/// A load fails if the checkpoint that it is reading is replaced, or if an old copy of the host lists the parts.
const LOAD_ATTEMPTS: usize = 3;
const RECORD_TIMEOUT: Duration = Duration::from_secs(10);

/// The state at the head, from nothing. `None` if the namespace is not there.
pub(super) async fn load(slots: &dyn Slots) -> Result<Option<State>> {
    for _ in 0..LOAD_ATTEMPTS {
        let mut state = match newest(slots).await? {
            Some(state) => state,
            None => match slots.read(Position::default()).await? {
                Tail::All(tail) | Tail::Some(tail) if !tail.is_empty() => State::begin(&tail[0])?,
                Tail::All(_) => return Ok(None),
                Tail::Some(_) | Tail::Gone => continue,
            },
        };
        if reach_head(slots, &mut state).await? {
            return Ok(Some(state));
        }
    }
    Err(Error::unavailable(
        "no checkpoint in the store leads to the end of its log; try again, and if this lasts, restore a whole backup",
    ))
}

/// Nothing waits on the outcome: if this fails, the next checkpoint to fall due does the work.
pub(super) async fn attempt(replica: Arc<Replica>) {
    if let Err(error) = make(&replica).await {
        tracing::debug!(%error, "could not make a checkpoint; the next writer whose turn it is will");
    }
}

/// Writes a checkpoint, records it in the log, and removes what is then of no use.
///
/// All of that is on one connection. So it cannot span a restore, and trim a log that it does not belong to.
async fn make(replica: &Arc<Replica>) -> Result<()> {
    let slots = replica.connection().await?;
    let state = replica.state_on(&slots, State::clone)?;
    let blob = Blob::new(state.at.next, replica.env.new_id(), true);
    let bytes = state.encode();
    drop(state);
    let blob = blob.write(&*slots, &bytes, replica.sizes.part_bytes).await?;
    drop(bytes);
    let Answer::Checkpoint(Some(freed)) = replica.append_on(&slots, Command::Checkpoint(blob), RECORD_TIMEOUT).await?
    else {
        return blob.remove(&*slots).await;
    };
    // The last of them stays, to show that a position at the trim point is of this log.
    slots.trim(freed.start.saturating_sub(1)..freed.end.saturating_sub(1)).await?;
    let mut parts = slots.parts().await?;
    replica.state_on(&slots, |state| parts.retain(|it| Blob::of_part(it).is_some_and(|it| state.is_garbage(it))))?;
    for part in parts {
        slots.remove_part(&part).await?;
    }
    Ok(())
}

/// Whether someone is at work on one, or has just failed at it.
#[cfg(any(feature = "zookeeper", feature = "pd"))]
pub(super) async fn was_begun_lately(slots: &dyn Slots, at: Position, sizes: super::Sizes) -> Result<bool> {
    let is_recent = |blob: Blob| blob.is_checkpoint && blob.begun + sizes.checkpoint_slots / 8 > at.next;
    Ok(slots.parts().await?.iter().filter_map(|part| Blob::of_part(part)).any(is_recent))
}

/// Any whole checkpoint will do, though its maker died before recording it.
async fn newest(slots: &dyn Slots) -> Result<Option<State>> {
    let parts: BTreeSet<_> = slots.parts().await?.into_iter().collect();
    let blobs: BTreeSet<_> = parts.iter().filter_map(|part| Blob::of_part(part)).collect();
    for blob in blobs.into_iter().rev().filter(|blob| blob.is_checkpoint) {
        if blob.names().all(|name| parts.contains(&name))
            && let Some(bytes) = blob.read(slots).await?
        {
            return State::decode(&bytes).map(Some);
        }
    }
    Ok(None)
}

/// Returns whether the log still led there.
async fn reach_head(slots: &dyn Slots, state: &mut State) -> Result<bool> {
    loop {
        let (tail, is_all) = match slots.read(state.at).await? {
            Tail::All(tail) => (tail, true),
            Tail::Some(tail) => (tail, false),
            Tail::Gone => return Ok(false),
        };
        for slot in tail {
            let Some(commands) = fetch(slots, &slot).await? else { return Ok(false) };
            state.apply(&slot, &commands);
        }
        if is_all {
            return Ok(true);
        }
    }
}
