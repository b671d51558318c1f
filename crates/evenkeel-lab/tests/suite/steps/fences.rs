//! Writes that come from a pin which may have been lost.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::ErrorKind::{Conflict, Invalid, Timeout, Unavailable};
use evenkeel::lab::{self, Outcome};
use evenkeel::{BlockerReason, Node, Store};
use evenkeel_lab::{Kind, Paused, Proxy, eventually, on_stores};
use tokio::time::{sleep, timeout};

use super::{SHORT_LEASE, blocked_by, cut_off, mortal, names, reconnect};
use crate::faulty::Faulty;
use crate::support::{fails, open, put};

on_stores! { all:
    async fn a_named_commit_that_applied_is_replayed_though_its_fence_is_lost_since(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).name("b").lease(SHORT_LEASE * 2).start().await?;
        let pin = node.pin("")?;
        let named = |name: &str| put("k", "v").if_fence(pin.fence()).idempotency_key(name);
        let version = store.commit(named("first")).await?;
        store.evict("b").await?;
        let new_pin = eventually("a new tenure", async || if pin.is_valid() { None } else { node.pin("").ok() }).await?;
        assert!(new_pin.is_valid());
        assert_eq!(store.commit(named("first")).await?, version);
        fails(store.commit(named("second")).await, Conflict, "fence");
        let (_other_database, other) = open(kind).await?;
        fails(other.commit(put("k", "v").if_fence(node.pin("")?.fence())).await, Invalid, "another namespace");
        Ok(())
    }

    async fn the_store_refuses_a_fenced_commit_once_its_member_has_expired(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (link, node) = mortal(&store, "b").await?;
        let pin = node.pin("")?;
        store.commit(put("in time", "").if_fence(pin.fence())).await?;
        cut_off(&link);
        store.settle(store.commit(put("a", "1")).await?).await?;

        // The node has heard nothing, so this refusal is the store's own.
        fails(store.commit(put("late", "").if_fence(pin.fence())).await, Conflict, "fence");
        reconnect(&link);
        let new_pin = eventually("the node to join again", async || node.pin("").ok()).await?;
        fails(node.commit(put("late", "").if_fence(pin.fence())).await, Conflict, "fence");
        assert!(!pin.is_valid() && store.get("late").await?.is_none());
        node.commit(put("again", "").if_fence(new_pin.fence())).await?;
        Ok(())
    }
}

on_stores! { sql:
    async fn the_sql_fence_passes_for_a_member_and_fails_once_it_is_gone(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).name("b").lease(SHORT_LEASE).start().await?;
        let pin = node.pin("")?;
        let fence = pin.fence().sql()?;
        let write = |n| format!("BEGIN; INSERT INTO written VALUES ({n}); {fence}; COMMIT");
        let mut sql = database.sql().await?;
        sql.execute("CREATE TABLE written (n INT)").await?;
        sql.execute(&write(1)).await?;

        store.evict("b").await?;
        store.settle(store.commit(put("a", "1")).await?).await?;
        let refusal = sql.execute(&write(2)).await.expect_err("the member has expired");
        assert!(format!("{refusal:#}").contains("the fence refused"), "{refusal:#}");
        assert_eq!(database.sql().await?.column("SELECT n FROM written").await?, ["1"]);
        Ok(())
    }
}

// On SQLite a transaction that writes blocks every other, renewals too.
on_stores! { [postgres, mysql]:
    async fn an_open_fenced_transaction_delays_removal_but_no_renewal(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let proxy = Proxy::start(database.address()).await?;
        let proxied = Store::open(&database.url_via(&[proxy.address()])).await?;
        let node = Node::builder(proxied).name("b").lease(SHORT_LEASE * 2).start().await?;
        let pin = node.pin("")?;
        let mut sql = database.sql().await?;
        sql.execute(&format!("BEGIN; {}", pin.fence().sql()?)).await?;
        let first_deadline = tokio::time::Instant::now() + SHORT_LEASE * 2;
        eventually("renewals past the first lease", async || -> Result<()> {
            ensure!(tokio::time::Instant::now() + pin.valid_for() > first_deadline && pin.is_valid());
            Ok(())
        })
        .await?;

        proxy.refuse();
        let version = store.commit(put("a", "1")).await?;
        let (_, message) = blocked_by(|| store.settle(version), |b| b.reason == BlockerReason::Fenced).await?;
        assert!(message.contains("still open"), "{message}");
        assert_eq!(names(&store).await?, ["b"]);
        sql.execute("COMMIT").await?;
        store.settle(version).await?;
        assert_eq!(names(&store).await?, [""; 0]);
        Ok(())
    }
}

#[tokio::test]
async fn on_sqlite_a_writer_stuck_in_a_transaction_blocks_the_others_and_the_error_says_so() -> Result<()> {
    let (database, store) = open(Kind::Sqlite).await?;
    let mut stuck = database.sql().await?;
    stuck.execute("BEGIN IMMEDIATE").await?;
    fails(Node::builder(store.clone()).start().await, Unavailable, "frozen inside a write blocks all writers");
    stuck.execute("ROLLBACK").await?;
    store.commit(put("a", "1")).await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_fenced_commit_that_was_abandoned_cannot_land_after_a_settle() -> Result<()> {
    for shuts_down in [false, true] {
        let paused = Paused::new(1);
        let store = paused.store();
        let node = Node::builder(store.clone()).start().await?;
        let (link, linked) = Faulty::wrap_on(&store, Some(paused.host.clone()));
        link.delays_commit.store(true, SeqCst);
        cut_off(&link);
        let commit = linked.commit(put("late", "").if_fence(node.pin("")?.fence()));
        assert!(timeout(Duration::from_millis(100), commit).await.is_err());
        if shuts_down {
            node.shutdown().await;
        }

        let version = store.commit(put("a", "1")).await?;
        sleep(Duration::from_secs(1)).await;
        blocked_by(|| store.settle(version), |b| matches!(b.reason, BlockerReason::Pin { .. })).await?;
        reconnect(&link);
        store.settle(version).await?;
        let delayed = link.delayed.lock().take().expect("the commit was sent");
        assert!(!matches!(lab::backend(&store).commit(&delayed).await?, Outcome::Applied(_)));
    }
    Ok(())
}

on_stores! { [postgres, mysql]:
    async fn the_intents_of_a_member_that_cannot_be_removed_are_touched_once(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).lease(SHORT_LEASE * 2).start().await?;
        let (pin, _intent) = (node.pin("")?, node.intent("k").await?);
        let mut client = database.sql().await?;
        client.execute(&format!("BEGIN; {}", pin.fence().sql()?)).await?;
        node.shutdown().await;
        let version = store.commit(put("a", "1")).await?;
        for _ in 0..3 {
            blocked_by(|| store.settle(version), |blocker| blocker.reason == BlockerReason::Fenced).await?;
        }
        assert_eq!(store.head().await?.revision(), version.revision() + 1);
        Ok(())
    }
}

#[tokio::test]
async fn a_settle_on_a_silent_store_ends_as_a_timeout() -> Result<()> {
    let (database, _) = open(Kind::Postgres).await?;
    let proxy = Proxy::start(database.address()).await?;
    let store = Store::open(&database.url_via(&[proxy.address()])).await?;
    proxy.swallow();
    fails(store.settle(None).timeout(Duration::from_millis(100)).await, Timeout, "the store did not say");
    Ok(())
}
