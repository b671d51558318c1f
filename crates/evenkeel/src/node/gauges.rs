//! The task that exports the metrics which are levels, or which are too hot to export as they happen.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::state::Shared;

pub(super) async fn run(shared: Arc<Shared>) {
    let namespace = shared.store.namespace().to_owned();
    let set = |name: &'static str, value: f64| metrics::gauge!(name, "namespace" => namespace.clone()).set(value);
    loop {
        let status = shared.status();
        set("evenkeel_last_pull_age_seconds", status.age.as_secs_f64());
        set("evenkeel_revision", status.version.revision() as f64);
        set("evenkeel_fresh", f64::from(status.is_fresh));
        set("evenkeel_hints_broken", f64::from(matches!(status.hints, super::HintState::Broken(_))));
        set("evenkeel_entries", status.entries as f64);
        set("evenkeel_reconciler_failing_keys", status.failing.len() as f64);
        let observers = shared.state.lock().observers.clone();
        observers.iter().filter_map(Weak::upgrade).for_each(|observer| observer.export_metrics());
        shared.env.sleep(Duration::from_secs(1)).await;
    }
}
