//! Keeping the tracking that a cache relies on declared, and the cache's values short-lived while it is not.

use std::hash::Hash;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::contents::Contents;
use crate::model::{Declaration, Tracking, quoted};
use crate::node::Shared;

pub(super) fn watch<K, V>(shared: &Arc<Shared>, cache: &Arc<Contents<K, V>>, trackings: Vec<Tracking>)
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Send + Sync + 'static,
{
    let (node, name, period) = (shared.clone(), quoted(&cache.name), shared.settings().lease / 3);
    cache.limit_age(Some(period));
    let cache = Arc::downgrade(cache);
    shared.supervise("cache's tracking", async move {
        let (mut declarations, mut has_warned): (Option<Vec<Declaration>>, _) = (None, false);
        loop {
            let is_checked = declarations.as_ref().is_some_and(|all| all.iter().all(|it| node.is_declared(it)));
            let Some(()) = cache.upgrade().map(|cache| cache.limit_age((!is_checked).then_some(period))) else { return };
            if !is_checked {
                let declared = try_join_all(trackings.iter().map(|tracking| node.store().rely_on(tracking))).await;
                if let (Err(error), false) = (&declared, std::mem::replace(&mut has_warned, declared.is_err())) {
                    tracing::warn!(cache = %name, %error, "a cache's tracking cannot be checked; its values expire early");
                }
                declarations = declared.ok();
            }
            node.env().sleep(period).await;
        }
    });
}
