//! The task by which the cluster checks its tracking three times a lease.
//!
//! Every pull says how long ago the last check began. The first node to see that one is due takes the turn, in the
//! store, and the others see that it has. So the cost does not grow with the number of nodes.

use std::sync::Arc;

use super::Shared;
use crate::backend::Checked;
use crate::model::{Declaration, Result, quoted};
use crate::runtime::{Moment, until};

pub(super) async fn run(shared: Arc<Shared>) {
    let (mut pulled_at, mut owes_check, mut was_failing) = (Moment::PAST, false, false);
    loop {
        pulled_at = until(&shared.changed, || Some(shared.view.load().pulled_at).filter(|at| *at > pulled_at)).await;
        let declarations = match shared.head().and_then(|head| head.tracking) {
            None => Ok(Some(Vec::new())),
            Some(checked) => check_or_read(&shared, checked, &mut owes_check).await,
        };
        match (std::mem::replace(&mut was_failing, declarations.is_err()), declarations) {
            (_, Ok(declarations)) => declarations.into_iter().for_each(|declarations| show(&shared, declarations)),
            (false, Err(error)) => tracing::warn!(%error, "cannot check the tracking; trying again after each pull"),
            (true, Err(_)) => {}
        }
    }
}

/// The declarations, if there may be news of them. A turn that was taken is owed until its check has succeeded.
async fn check_or_read(shared: &Shared, checked: Checked, owes_check: &mut bool) -> Result<Option<Vec<Declaration>>> {
    let (store, period) = (&shared.own_store, shared.settings.lease / 3);
    // The pull that shows it to be due may come a poll later.
    let spacing = period - shared.settings.poll.min(period / 2);
    if !*owes_check && checked.ago >= spacing {
        // A turn whose answer is lost may have been taken.
        *owes_check = store.begin_check(spacing).await.unwrap_or(true);
    }
    if *owes_check {
        let declarations = store.check_tracking(period).await?;
        *owes_check = false;
        Ok(Some(declarations))
    } else if checked.stamp == Declaration::stamp(&shared.declarations.load()) {
        Ok(None)
    } else {
        store.declarations().await.map(Some)
    }
}

fn show(shared: &Shared, declarations: Vec<Declaration>) {
    let (node, before) = (&shared.settings.name, shared.declarations.load());
    for declaration in &declarations {
        let fault_before = before.iter().find(|it| it.id() == declaration.id()).and_then(|it| it.fault.as_ref());
        let (table, prefix) = (quoted(&declaration.table), quoted(&declaration.prefix()));
        match (fault_before, &declaration.fault) {
            (None, Some(fault)) => {
                tracing::warn!(node, %table, %prefix, %fault, "a table is not tracked; touching its prefix until it is")
            }
            (Some(_), None) => tracing::info!(node, %table, "a table is tracked again"),
            _ => {}
        }
    }
    shared.declarations.store(Arc::new(declarations));
}
