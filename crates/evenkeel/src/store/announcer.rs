//! Sends one writer's hints, when its [`Pacer`] allows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::backend::{Backend, Pull, Signal};
use crate::env::Env;
use crate::pacing::{Pacer, Turn};
use crate::version::{Id, Revision};

pub(crate) struct Announcer {
    pub(crate) id: Id,
    pub(crate) pacer: Mutex<Pacer>,
    /// Whether a task is waiting for a token. Changed only under the pacer's lock.
    is_waiting: AtomicBool,
    backend: Arc<dyn Backend>,
    env: Env,
}

impl Announcer {
    pub(super) fn new(backend: Arc<dyn Backend>, env: Env) -> Self {
        Self { id: env.new_id(), pacer: Mutex::default(), is_waiting: AtomicBool::new(false), backend, env }
    }

    /// Unless tokens are short, the hint is sent before this returns, so a process that exits at once has sent it.
    pub(crate) async fn announce(self: &Arc<Self>, revision: Revision) {
        let turn = {
            let mut pacer = self.pacer.lock();
            pacer.committed(revision);
            if self.is_waiting.load(Ordering::Relaxed) {
                return;
            }
            self.take_turn(&mut pacer)
        };
        match turn {
            Turn::WaitUntil(_) => {
                let this = self.clone();
                self.env.spawn(async move { this.follow(turn).await });
            }
            _ => self.follow(turn).await,
        }
    }

    fn take_turn(&self, pacer: &mut Pacer) -> Turn {
        let turn = pacer.turn(self.env.now());
        self.is_waiting.store(matches!(turn, Turn::WaitUntil(_)), Ordering::Relaxed);
        turn
    }

    async fn follow(&self, mut turn: Turn) {
        while let Turn::WaitUntil(moment) = turn {
            self.env.sleep_until(moment).await;
            // Others may have committed meanwhile, and only a hint that carries the head lets them stop waiting.
            let is_due = self.pacer.lock().due().is_some_and(|due| due <= self.env.now());
            if is_due && let Ok(pulled) = self.backend.pull(&Pull::about(Vec::new())).await {
                self.pacer.lock().learned(pulled.head.version.revision);
            }
            turn = self.take_turn(&mut self.pacer.lock());
        }
        if let Turn::Send(revision) = turn {
            metrics::counter!("evenkeel_hints_sent_total").increment(1);
            if let Err(error) = self.backend.send(Signal::Hint { sender: self.id, revision }).await {
                tracing::debug!(%error, "a hint was not sent; the others' polls will cover it");
            }
        }
    }
}
