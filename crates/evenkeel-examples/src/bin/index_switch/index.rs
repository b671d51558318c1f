//! The index's states, and what writers and readers do in each.

use anyhow::{Context, Result};
use evenkeel::{Entry, Pin};
use serde::Serialize;

use crate::database::Edit;
use crate::{App, queue};

pub const PREFIX: &str = "index/";
pub const STATE: &str = "index/state";

/// The states lie on a line. Servers in two neighbouring states can work side by side, and no others can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Nobody keeps the index, or reads it.
    Absent,
    /// Writers keep it. Older rows may be missing, so nobody reads it.
    WriteOnly,
    /// Writers keep it, and it is whole.
    Sync,
    /// Writers keep it, but readers know that it may be behind: other servers may be queueing.
    CatchingUp,
    /// Writers leave it to the queue.
    Queued,
}

impl State {
    const LINE: [Self; 5] = [Self::Absent, Self::WriteOnly, Self::Sync, Self::CatchingUp, Self::Queued];

    /// The entry's value. To a staged change, the empty one is no entry.
    pub fn value(self) -> &'static str {
        ["", "write_only", "sync", "catching_up", "queued"][self as usize]
    }

    pub fn parse(value: impl AsRef<[u8]>) -> Result<Self> {
        let state = Self::LINE.into_iter().find(|state| state.value().as_bytes() == value.as_ref());
        state.context("the index is in a state that this server does not know")
    }

    pub fn of(entry: Option<&Entry>) -> Result<Self> {
        entry.map_or(Ok(Self::Absent), |entry| Self::parse(entry.value()))
    }

    /// Every state from this one to `goal`, both included.
    pub fn path_to(self, goal: Self) -> Vec<Self> {
        let (from, to) = (self as usize, goal as usize);
        if from <= to { Self::LINE[from..=to].to_vec() } else { Self::LINE[to..=from].iter().rev().copied().collect() }
    }
}

#[derive(Serialize)]
pub struct Found {
    ids: Vec<i64>,
    used_index: bool,
    may_be_behind: bool,
}

impl App {
    /// Writes or deletes a row. The index, or the queue, changes in the same transaction.
    pub async fn write(&self, id: i64, city: Option<String>) -> Result<()> {
        let (pin, state) = self.pin_state()?;
        let mut edits = vec![city.map_or(Edit::Delete(id), |city| Edit::Put(id, city))];
        match state {
            State::Absent => {}
            State::WriteOnly | State::Sync | State::CatchingUp => edits.push(Edit::Reindex(vec![id])),
            State::Queued => edits.push(Edit::Enqueue { bucket: queue::bucket(id), id }),
        }
        self.database.commit(edits, pin.fence()).await
    }

    /// The people in a city.
    pub async fn find(&self, city: &str) -> Result<Found> {
        let (pin, state) = self.pin_state()?;
        let used_index = !matches!(state, State::Absent | State::WriteOnly);
        let table = if used_index { "people_by_city" } else { "people" };
        let rows =
            self.database.query(&format!("SELECT id FROM {table} WHERE city = $1 ORDER BY id"), &[&city]).await?;
        // A read needs no fence, since it can be checked afterwards.
        anyhow::ensure!(pin.is_valid(), "this server lost its lease during the read; try again");
        let ids = rows.iter().map(|row| row.get(0)).collect();
        Ok(Found { ids, used_index, may_be_behind: used_index && state != State::Sync })
    }

    fn pin_state(&self) -> Result<(Pin, State)> {
        let pin = self.node.pin(STATE)?;
        let state = State::of(pin.try_get(STATE)?)?;
        Ok((pin, state))
    }
}
