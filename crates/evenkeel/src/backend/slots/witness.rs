//! For the simulation: a follower of the log that tells what each slot did.

use std::sync::Arc;

use super::command::Command;
use super::log::{Log, load_or_create};
use super::state::{Answer, State, fetch};
use super::{Position, Sizes, SlotHost, Slots, Tail};
use crate::backend::faults::damaged;
use crate::backend::{Head, Namespace, Outcome, Write};
use crate::model::{Id, Result, Version};
use crate::runtime::{Env, Host};

#[derive(Clone)]
pub struct Witness {
    first: State,
    state: State,
}

pub enum Seen {
    Commit(Write, Version),
    Join,
}

impl Witness {
    /// Creates the namespace.
    pub async fn create(slots: &dyn Slots, host: Arc<dyn Host>) -> Result<Self> {
        let env = Env::new(Some(host));
        let (new_id, first_commit) = (env.new_id(), env.new_id());
        let namespace = Namespace { name: "default".to_owned(), new_id, first_commit, may_create: true };
        let state = load_or_create(slots, &namespace, &env).await?;
        Ok(Self { first: state.clone(), state })
    }

    /// A backend for one process, which has yet to read anything but the first slot.
    pub fn log(&self, slots: Box<dyn SlotHost>, host: Arc<dyn Host>, sizes: Sizes) -> Log {
        Log::new(slots, Env::new(Some(host)), sizes, self.first.clone())
    }

    pub fn position(&self) -> Position {
        self.state.at
    }

    pub fn head(&self) -> Head {
        self.state.ledger.head()
    }

    /// What has happened since the last call, by the id of its slot. No slot may have been trimmed unseen.
    pub async fn catch_up(&mut self, slots: &dyn Slots) -> Result<Vec<(Id, Seen)>> {
        let (mut applied, missed) = (Vec::new(), || damaged("a log that the witness cannot follow"));
        loop {
            let (Tail::All(tail) | Tail::Some(tail)) = slots.read(self.state.at).await? else { return Err(missed()) };
            if tail.is_empty() {
                return Ok(applied);
            }
            for slot in tail {
                let commands = fetch(slots, &slot).await?.ok_or_else(missed)?;
                let answers = self.state.apply(&slot, &commands);
                applied.extend(commands.into_iter().zip(answers).filter_map(|outcome| match outcome {
                    ((Command::Commit(write, _), _), Answer::Commit(Outcome::Applied(version))) => {
                        Some((slot.id, Seen::Commit(write, version)))
                    }
                    ((Command::Join(_), _), _) => Some((slot.id, Seen::Join)),
                    _ => None,
                }));
            }
        }
    }
}
