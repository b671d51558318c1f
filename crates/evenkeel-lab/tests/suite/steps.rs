//! Changing things in steps: members, settle, pins, fences, claims, intents and staged changes.

mod claims;
mod fences;
mod members;
mod processes;
mod settling;
mod staged;
mod verifying;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use evenkeel::{Blocker, ErrorKind, Node, Settle, Store};
use evenkeel_lab::{eventually, wait::PATIENCE};

use crate::faulty::Faulty;

/// The shortest lease, for a member whose expiry a test waits for.
const SHORT_LEASE: Duration = Duration::from_secs(2);

/// A node whose lease no test outlasts, so that it cannot expire on a busy machine.
async fn steady(store: &Store, name: &str) -> Result<Node> {
    Ok(Node::builder(store.clone()).name(name).lease(PATIENCE * 10).poll(Duration::from_millis(100)).start().await?)
}

/// A node with a short lease, which [`cut_off`] makes as good as dead to the others.
async fn mortal(store: &Store, name: &str) -> Result<(Arc<Faulty>, Node)> {
    let (link, store) = Faulty::wrap(store);
    Ok((link, Node::builder(store).name(name).lease(SHORT_LEASE).start().await?))
}

fn cut_off(link: &Faulty) {
    link.is_cut_off.store(true, SeqCst);
}

fn reconnect(link: &Faulty) {
    link.is_cut_off.store(false, SeqCst);
}

/// Waits until the settle times out on exactly one blocker, which `wanted` accepts. Gives it, with the message.
async fn blocked_by(settle: impl Fn() -> Settle, wanted: impl Fn(&Blocker) -> bool) -> Result<(Blocker, String)> {
    eventually("the expected blocker", async || -> Result<Option<_>> {
        let error = settle().timeout(Duration::from_millis(100)).await.expect_err("nothing held the settle up");
        match error.blockers() {
            [only] if error.kind() == ErrorKind::Timeout && wanted(only) => Ok(Some((only.clone(), error.to_string()))),
            _ => Err(error.into()),
        }
    })
    .await
}

async fn names(store: &Store) -> Result<Vec<String>> {
    Ok(store.members().await?.into_iter().map(|member| member.name).collect())
}
