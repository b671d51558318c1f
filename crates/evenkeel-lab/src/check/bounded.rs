//! A read reflects every commit older than the lease, or than the age that it asked for.

use super::run::seconds;
use super::{Run, Verdict};

pub(super) fn check(run: &Run, verdict: &mut Verdict) {
    for (event, freshness, _, snapshot) in run.snapshots() {
        let Some(allowed) = run.allowed_age(event, freshness) else { continue };
        let age = run.age(snapshot.version, event);
        verdict.expect(age <= allowed, event, || {
            format!("the answer was {} out of date, and {} is allowed", seconds(age), seconds(allowed))
        });
    }
}
