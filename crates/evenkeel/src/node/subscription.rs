//! The task that hears hints, and that finds out when it has gone deaf.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::state::Shared;
use crate::backend::{Hints, Signal};
use crate::backoff::Backoff;
use crate::error::{Error, Result};
use crate::store::harmless;
use crate::version::{Id, Revision};

const PROBE_WAIT: Duration = Duration::from_millis(1500);
/// Writers without hints make every poll look suspicious, so probes keep this far apart.
const PROBE_SPACING: Duration = Duration::from_secs(2);

type Signals = BoxStream<'static, Result<Signal>>;

pub(super) async fn run(shared: Arc<Shared>) {
    let mut subscription = Subscription {
        id: shared.env.new_id(),
        shared,
        backoff: Backoff::new(Duration::from_millis(400), Duration::from_secs(1)),
        deaf_backoff: Backoff::new(Duration::from_millis(100), Duration::from_secs(60)),
        is_deaf: false,
    };
    loop {
        let Err(error) = subscription.listen().await;
        subscription.set_health(Err(harmless(error)));
        let Subscription { shared, backoff, deaf_backoff, is_deaf, .. } = &mut subscription;
        let backoff = if std::mem::take(is_deaf) { deaf_backoff } else { backoff };
        shared.env.sleep(backoff.next(&shared.env)).await;
        shared.store_answers().await;
    }
}

struct Subscription {
    shared: Arc<Shared>,
    id: Id,
    backoff: Backoff,
    /// For a store that accepts subscriptions and delivers nothing, as a pooler does. That is unlikely to change soon.
    deaf_backoff: Backoff,
    is_deaf: bool,
}

impl Subscription {
    async fn listen(&mut self) -> Result<Infallible> {
        let mut signals = self.shared.own_store.backend.subscribe(self.id).await?;
        if self.shared.settings.hints == Hints::Observed {
            self.hear_until_probe(&mut signals).await?;
        }
        if !self.probe(&mut signals).await? {
            self.is_deaf = true;
            return Err(Error::unavailable(
                "the subscription hears nothing, as behind a transaction pooler; the node polls instead",
            ));
        }
        self.backoff.reset();
        self.deaf_backoff.reset();
        self.set_health(Ok(()));
        let mut rest = Duration::ZERO;
        loop {
            let suspicion = async {
                self.shared.env.sleep(rest).await;
                self.shared.probe_wanted.notified().await;
            };
            tokio::select! {
                biased;
                error = self.hear_until_probe(&mut signals) => error?,
                () = suspicion => if !self.probe(&mut signals).await? {
                    return Err(Error::unavailable("the subscription missed its probe, and is being replaced"));
                },
            }
            rest = PROBE_SPACING;
        }
    }

    /// Whether the subscription hears a message that is sent to it over another connection.
    async fn probe(&self, signals: &mut Signals) -> Result<bool> {
        if self.shared.settings.hints != Hints::Sent {
            return Ok(true);
        }
        let store = &self.shared.own_store;
        store.request(|| store.backend.send(Signal::Probe(self.id))).await?;
        Ok(self.shared.env.within(PROBE_WAIT, self.hear_until_probe(signals)).await.transpose()?.is_some())
    }

    async fn hear_until_probe(&self, signals: &mut Signals) -> Result<()> {
        loop {
            match signals.next().await.ok_or_else(|| Error::unavailable("the store ended the subscription"))?? {
                Signal::Probe(_) => return Ok(()),
                Signal::RollCall => self.shared.demand_pull(&mut self.shared.state.lock()),
                Signal::Vague => self.hinted(Revision::MAX),
                Signal::Hint { sender, revision } => {
                    if let Some(announcer) = self.shared.store.announcer.as_ref().filter(|own| own.id != sender) {
                        announcer.pacer.lock().heard(revision, self.shared.env.now());
                    }
                    self.hinted(revision);
                }
            }
        }
    }

    fn hinted(&self, revision: Revision) {
        metrics::counter!("evenkeel_hints_heard_total").increment(1);
        let mut state = self.shared.state.lock();
        state.counts.hints_heard += 1;
        if state.head.is_none_or(|head| head.version.revision < revision) {
            state.schedule.hint(revision);
            self.shared.pull_wanted.notify_one();
        }
    }

    fn set_health(&self, health: Result<()>) {
        let (shared, node) = (&self.shared, &self.shared.settings.name);
        let mut state = shared.state.lock();
        match (&state.subscription, &health) {
            (Some(Err(_)), Ok(())) => tracing::info!(node, "hints work again"),
            (None | Some(Ok(())), Err(error)) => tracing::warn!(node, %error, "hints do not work; polling faster"),
            _ => {}
        }
        match health {
            // Whatever happened while nobody listened got no hint.
            Ok(()) => state.schedule.demand(),
            Err(_) => state.schedule.poll_by(shared.env.now() + shared.env.jitter(shared.settings.poll_without_hints)),
        }
        state.subscription = Some(health);
        shared.pull_wanted.notify_one();
    }
}
