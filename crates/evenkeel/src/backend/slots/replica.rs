//! One process's copy of a log, and the requests that wait for its driver.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::blob::Blob;
use super::command::{Command, Listed};
use super::state::{Answer, Fetched, State};
use super::turns::Turns;
use super::{Sizes, SlotHost, Slots, driver};
use crate::backend::REQUEST_TIMEOUT;
use crate::backend::faults::{busy, overdue};
use crate::backend::ledger::Sightings;
use crate::model::{Detail, Error, Result};
use crate::runtime::{Env, Moment};

pub(super) struct Replica {
    pub(super) host: Box<dyn SlotHost>,
    pub(super) env: Env,
    pub(super) sizes: Sizes,
    pub(super) copy: Mutex<Copy>,
    pub(super) queue: Mutex<Queue>,
}

/// Only the driver changes the state.
pub(super) struct Copy {
    pub(super) state: State,
    pub(super) sightings: Sightings,
    /// The connection on which the state's position was last found in the log.
    pub(super) connection: Option<Arc<dyn Slots>>,
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) readers: Vec<oneshot::Sender<Result<()>>>,
    pub(super) writers: VecDeque<Writer>,
    /// A driver runs only while there is work, so a handle holds no task, and outlives the runtime that opened it.
    pub(super) has_driver: bool,
    pub(super) turns: Turns,
}

pub(super) struct Writer {
    ticket: u64,
    pub(super) command: Fetched,
    pub(super) body: Vec<u8>,
    /// The connection that the command's parts were written on. After a restore they would be missing.
    pub(super) needs: Option<Arc<dyn Slots>>,
    /// It is not offered after this, so a process that wakes from a freeze sends nothing that the store has forgotten.
    pub(super) deadline: Moment,
    pub(super) reply: oneshot::Sender<Result<Answer>>,
}

impl Replica {
    pub(super) fn new(host: Box<dyn SlotHost>, env: Env, sizes: Sizes, state: State) -> Arc<Self> {
        let mut sightings = Sightings::default();
        sightings.update(&state.ledger.members, env.now());
        let copy = Mutex::new(Copy { state, sightings, connection: None });
        Arc::new(Self { host, env, sizes, copy, queue: Mutex::default() })
    }

    /// Waits until the copy has every slot that was written before this call.
    pub(super) async fn catch_up(self: &Arc<Self>, timeout: Duration) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.enqueue(|queue| queue.readers.push(reply));
        let answer = self.env.within(timeout, answer).await.ok_or_else(|| overdue(timeout))?;
        answer.unwrap_or_else(|_| Err(driver::stopped()))
    }

    /// Puts a command in the log, and returns what applying it gave.
    pub(super) async fn append(self: &Arc<Self>, command: Command, timeout: Duration) -> Result<Answer> {
        let (body, deadline) = (command.encode(), self.env.now() + timeout);
        if body.len() <= self.sizes.slot_bytes {
            return self.offer((command, None), body, None, deadline).await;
        }
        let upload = async {
            let slots = self.connection().await?;
            let blob = Blob::new(self.state_on(&slots, |state| state.at.next)?, self.env.new_id(), false);
            let written = blob.write(&*slots, &body, self.sizes.part_bytes).await;
            written.inspect_err(|_| self.discard(&slots)).map(|blob| (slots, blob))
        };
        let uploaded = self.env.within(timeout, upload).await.unwrap_or_else(|| Err(overdue(timeout)));
        let (slots, blob) = uploaded.map_err(Error::harmless)?;
        drop(body);
        self.offer((command, Some(blob)), Listed::encode(blob), Some(slots), deadline).await
    }

    /// As [`append`](Self::append), for a small command that must go over this connection or not at all.
    pub(super) async fn append_on(
        self: &Arc<Self>,
        slots: &Arc<dyn Slots>,
        command: Command,
        timeout: Duration,
    ) -> Result<Answer> {
        let body = command.encode();
        self.offer((command, None), body, Some(slots.clone()), self.env.now() + timeout).await
    }

    pub(super) async fn connection(self: &Arc<Self>) -> Result<Arc<dyn Slots>> {
        if self.open_connection().is_none() {
            self.catch_up(REQUEST_TIMEOUT).await.map_err(Error::harmless)?;
        }
        self.open_connection().ok_or_else(replaced)
    }

    pub(super) fn open_connection(&self) -> Option<Arc<dyn Slots>> {
        self.copy.lock().connection.clone().filter(|slots| slots.is_open())
    }

    /// Gives up a connection that has failed.
    pub(super) fn discard(&self, slots: &Arc<dyn Slots>) {
        self.copy.lock().connection.take_if(|present| Arc::ptr_eq(present, slots));
    }

    /// Looks at the state, provided that it is of the log which this connection leads to.
    pub(super) fn state_on<T>(&self, slots: &Arc<dyn Slots>, look: impl FnOnce(&State) -> T) -> Result<T> {
        let copy = self.copy.lock();
        let is_same = copy.connection.as_ref().is_some_and(|present| Arc::ptr_eq(present, slots));
        is_same.then(|| look(&copy.state)).ok_or_else(replaced)
    }

    async fn offer(
        self: &Arc<Self>,
        command: Fetched,
        body: Vec<u8>,
        needs: Option<Arc<dyn Slots>>,
        deadline: Moment,
    ) -> Result<Answer> {
        let (timeout, (reply, answer)) = (deadline.since(self.env.now()), oneshot::channel());
        let ticket = self.env.random();
        self.enqueue(|queue| queue.writers.push_back(Writer { ticket, command, body, needs, deadline, reply }));
        if let Some(answer) = self.env.within(timeout, answer).await {
            return answer.unwrap_or_else(|_| Err(driver::stopped()));
        }
        // A writer that is in the queue is in no slot that could yet be decided.
        let mut queue = self.queue.lock();
        let waiting = queue.writers.iter().position(|writer| writer.ticket == ticket);
        Err(waiting.and_then(|index| queue.writers.remove(index)).map_or_else(|| overdue(timeout), |_| unsent()))
    }

    fn enqueue(self: &Arc<Self>, add: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        add(&mut queue);
        if !std::mem::replace(&mut queue.has_driver, true) {
            drop(queue);
            self.env.spawn(driver::run(self.clone()));
        }
    }
}

pub(super) fn replaced() -> Error {
    busy("the connection to the store was replaced in the middle of a request; try again")
}

pub(super) fn unsent() -> Error {
    Error::unavailable("the store was too slow or too busy to take the request in time; check it and the network")
        .with_detail(Detail::Busy)
}
