//! What the metrics mean, and the task that exports those which are levels or too hot to export as they happen.

use std::sync::Arc;
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, describe_histogram};

use super::Shared;

/// Counters of rare events are also started at zero, or an alert on their increase would miss the first.
pub(super) fn describe() {
    describe_gauge!("evenkeel_last_pull_age_seconds", "Time since the last pull that finished was sent.");
    describe_gauge!("evenkeel_revision", "The revision that the node holds.");
    describe_gauge!("evenkeel_fresh", "1 if a default read would succeed.");
    describe_gauge!("evenkeel_hints_broken", "1 if the subscription to hints is down or deaf.");
    describe_gauge!("evenkeel_entries", "Entries in the mirror.");
    describe_gauge!("evenkeel_reconciler_failing_keys", "Keys that reconcilers are failing on.");
    describe_counter!("evenkeel_pulls_total", "Pulls, by result.");
    describe_counter!("evenkeel_values_fetched_total", "Values that pulls fetched.");
    describe_counter!("evenkeel_hints_sent_total", "Hints sent.");
    describe_counter!("evenkeel_hints_heard_total", "Hints heard, from any sender.");
    describe_counter!("evenkeel_resyncs_total", "Full reloads, by cause: pruned or diverged.");
    describe_counter!("evenkeel_rejoins_total", "Times that the node lost its membership.");
    describe_counter!("evenkeel_reconciler_failures_total", "Calls to reconcilers that failed.");
    describe_counter!("evenkeel_cache_hits_total", "Cache reads that were answered from memory.");
    describe_counter!("evenkeel_cache_loads_total", "Keys that were given to a cache's loader.");
    describe_counter!("evenkeel_cache_invalidations_total", "Cached values that a change dropped.");
    describe_histogram!("evenkeel_commit_duration_seconds", "Time from sending a commit to knowing its outcome.");
    describe_histogram!("evenkeel_settle_duration_seconds", "Time that a settle took to succeed.");
    let rare = [
        counter!("evenkeel_pulls_total", "result" => "failed"),
        counter!("evenkeel_hints_sent_total"),
        counter!("evenkeel_hints_heard_total"),
        counter!("evenkeel_resyncs_total", "cause" => "pruned"),
        counter!("evenkeel_resyncs_total", "cause" => "diverged"),
        counter!("evenkeel_rejoins_total"),
        counter!("evenkeel_reconciler_failures_total"),
    ];
    rare.iter().for_each(|counter| counter.increment(0));
}

pub(super) async fn run(shared: Arc<Shared>) {
    let namespace = shared.store.namespace().to_owned();
    let set = |name: &'static str, value: f64| metrics::gauge!(name, "namespace" => namespace.clone()).set(value);
    loop {
        let status = shared.status();
        set("evenkeel_last_pull_age_seconds", status.age.as_secs_f64());
        set("evenkeel_fresh", f64::from(status.is_fresh));
        set("evenkeel_hints_broken", f64::from(matches!(status.hints, super::HintState::Broken(_))));
        set("evenkeel_entries", status.entries as f64);
        set("evenkeel_reconciler_failing_keys", status.failing.len() as f64);
        shared.tick();
        shared.env.sleep(Duration::from_secs(1)).await;
    }
}
