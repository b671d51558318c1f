//! The task that makes the calls which a [`Queue`](super::Queue) asks for.

use std::sync::Arc;

use super::Reconciler;
use super::queue::Call;
use crate::error::quoted;
use crate::node::Shared;
use crate::user_code;

pub(super) async fn run<R: Reconciler>(shared: Arc<Shared>, index: usize, reconciler: Arc<R>) {
    let work_wanted = shared.state.lock().reconcilers[index].work_wanted.clone();
    loop {
        let next = {
            let mut state = shared.state.lock();
            let next = state.reconcilers[index].next(&shared.view.load().mirror, shared.env.now());
            shared.review_report(&state);
            next
        };
        match next {
            Ok((key, call)) => {
                shared.supervise("reconciler", make(shared.clone(), index, reconciler.clone(), key, call))
            }
            Err(idle_until) => {
                shared.reconciled.notify_waiters();
                shared.env.within(idle_until.since(shared.env.now()), work_wanted.notified()).await;
            }
        }
    }
}

async fn make<R: Reconciler>(shared: Arc<Shared>, index: usize, reconciler: Arc<R>, key: String, call: Call) {
    let timeout = shared.state.lock().reconcilers[index].options.timeout;
    let work = async {
        match &call {
            Call::Apply(entry) => reconciler.apply(&key, entry).await.map(|()| true),
            Call::Remove => reconciler.remove(&key).await.map(|()| true),
            Call::Check => Ok(reconciler.is_in_place(&key).await),
        }
    };
    let result = user_code::run(&shared.env, timeout, || "the reconciler".to_owned(), work).await;

    // Declared first, so that the user's last error is dropped after the lock: its destructor may call the node.
    let _last_error;
    let mut state = shared.state.lock();
    let queue = &mut state.reconcilers[index];
    _last_error = queue.pending().get(&key).and_then(|pending| Some(pending.failure.as_ref()?.error.clone()));
    queue.work_wanted.notify_one();
    match (&call, &result) {
        // Applying again is harmless, so a check that fails counts as a loss.
        (Call::Check, result) => queue.checked(&key, matches!(result, Ok(true))),
        (Call::Apply(entry), Ok(_)) => queue.applied(&key, entry),
        (Call::Remove, Ok(_)) => queue.removed(&key),
        (_, Err(error)) => {
            let attempts = queue.failed(&key, error.clone(), shared.env.now(), shared.env.fraction());
            drop(state);
            metrics::counter!("evenkeel_reconciler_failures_total").increment(1);
            if attempts == 1 {
                tracing::warn!(key = %quoted(&key), %error, "a key cannot be reconciled; retrying until it can");
            }
        }
    }
}
