//! The tasks by which every node helps to keep the store tidy.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use crate::runtime::until;

/// Keeps the store's tombstones and commit records within the node's retention.
pub(super) async fn prune(shared: Arc<Shared>) {
    let retention = shared.settings.retention;
    let interval = (retention / 4).clamp(Duration::from_millis(250), Duration::from_secs(600));
    loop {
        shared.env.sleep(interval / 10 + shared.env.jitter(interval)).await;
        let has_history = shared.head().is_some_and(|head| head.floor < head.version.revision);
        if has_history && let Err(error) = shared.own_store.prune(retention).await {
            tracing::debug!(%error, "could not prune; trying again later");
        }
    }
}

/// Keeps the history within its own.
pub(super) async fn prune_history(shared: Arc<Shared>) {
    const INTERVAL: Duration = Duration::from_secs(300);
    loop {
        shared.env.sleep(INTERVAL / 2 + shared.env.jitter(INTERVAL)).await;
        if let Err(error) = shared.own_store.prune_history_if_due(INTERVAL).await {
            tracing::debug!(%error, "could not prune the history; trying again later");
        }
    }
}

/// Removes expired members when a pull shows some, so that their intents become touches with no settle running.
pub(super) async fn reap(shared: Arc<Shared>) {
    loop {
        until(&shared.changed, || shared.head().filter(|head| head.has_expired_members)).await;
        // Every node sees them, and one is enough.
        shared.env.sleep(shared.env.jitter(shared.settings.poll / 2)).await;
        if let Err(error) = shared.own_store.live_members().await {
            tracing::debug!(%error, "could not remove expired members; trying again later");
        }
        shared.env.sleep(shared.settings.poll).await;
    }
}
