//! The task that pulls. Nothing else advances a node's version.

use std::sync::Arc;
use std::time::Duration;

use metrics::{counter, gauge};
use tracing::Instrument;

use super::following::{Fetched, Round, Step, Wanted};
use super::{Shared, audit};
use crate::mirror::{Loading, Mirror};
use crate::model::{Result, sort_as_applied};

/// A restore is noticed by every node at once, and they should not all reload at once.
const RESYNC_SPREAD: Duration = Duration::from_millis(500);

pub(super) async fn run(shared: Arc<Shared>) {
    loop {
        let wait = shared.state.lock().core.following.due().since(shared.env.now());
        if wait.is_zero() || shared.env.within(wait, shared.pull_wanted.notified()).await.is_none() {
            // The status shows the error, and the retry is what is due next.
            let _ = pull(&shared).await;
            shared.view.free_retired();
        }
    }
}

/// One pull, and a load if the store does not know where the node is.
pub(super) async fn pull(shared: &Arc<Shared>) -> Result<()> {
    let (round, member) = {
        let core = &mut shared.state.lock().core;
        (core.following.begin(shared.env.now()), core.membership.lease().map(|lease| lease.member))
    };
    let since = round.pull.since.map(|since| since.revision);
    let span = tracing::debug_span!("pull", node = shared.settings.name, since, reason = ?round.reason);
    let result = fetch(shared, &round).instrument(span.clone()).await;
    let _entered = span.enter();
    counter!("evenkeel_pulls_total", "result" => if result.is_ok() { "ok" } else { "failed" }).increment(1);
    match result {
        Ok((fetched, mirror)) => {
            let namespace = shared.store.namespace().to_owned();
            gauge!("evenkeel_revision", "namespace" => namespace).set(fetched.head.version.revision as f64);
            counter!("evenkeel_values_fetched_total").increment(fetched.values as u64);
            // A poll that finds what no hint announced suggests that the subscription is deaf.
            if round.reason == Wanted::Poll && !fetched.pulled.changes.is_empty() {
                shared.probe_wanted.notify_one();
            }
            shared.apply(round, member, &fetched, mirror);
            audit::answer_request(shared, &fetched.pulled.changes);
            Ok(())
        }
        Err(error) => {
            let (now, jitter) = (shared.env.now(), shared.env.fraction());
            let answers = shared.state.lock().core.following.failed(round, &error, now, jitter);
            // Whatever broke this connection may have broken the subscription's, which would not say so.
            shared.probe_wanted.notify_one();
            shared.changed.notify_waiters();
            answers.into_iter().for_each(|(reply, answer)| drop(reply.send(answer)));
            Err(error)
        }
    }
}

/// Builds the next mirror aside, while the old view goes on serving.
async fn fetch(shared: &Shared, round: &Round) -> Result<(Fetched, Mirror)> {
    let mut pulled = shared.own_store.latest_pull(&round.pull).await?;
    let (step, mut mirror) = (round.step(&pulled), shared.view.load().mirror.clone());
    if step == Step::Advance {
        let values = pulled.entries.len();
        mirror.apply(&pulled.changes, std::mem::take(&mut pulled.entries));
        sort_as_applied(&mut pulled.changes);
        return Ok((Fetched { step, head: pulled.head, pulled, values }, mirror));
    }
    if let Step::Resync(_) = step {
        shared.env.sleep(shared.env.jitter(RESYNC_SPREAD.min(shared.settings.poll / 2))).await;
    }
    let mut loading = Loading::default();
    let load = shared.own_store.scan_all(&shared.settings.mirror, |entry| {
        // An unchanged entry keeps its decoded value.
        let kept = round.pull.since.and_then(|_| mirror.get(entry.key()));
        loading.add(kept.filter(|kept| kept.version() == entry.version()).cloned().unwrap_or(entry));
        true
    });
    let (head, mirror) = (load.await?, loading.finish());
    Ok((Fetched { step, head, pulled, values: mirror.len() }, mirror))
}
