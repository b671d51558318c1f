//! The task that keeps the store's history within the retention.

use std::sync::Arc;
use std::time::Duration;

use super::state::Shared;

pub(super) async fn run(shared: Arc<Shared>) {
    let retention = shared.settings.retention;
    let interval = (retention / 4).clamp(Duration::from_millis(250), Duration::from_secs(600));
    loop {
        shared.env.sleep(interval / 10 + shared.env.jitter(interval)).await;
        let has_history = shared.state.lock().head.is_some_and(|head| head.floor < head.version.revision);
        if has_history && let Err(error) = shared.own_store.prune(retention).await {
            tracing::debug!(%error, "could not prune; trying again later");
        }
    }
}
