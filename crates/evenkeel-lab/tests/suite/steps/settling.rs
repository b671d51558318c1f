//! What a settle waits for, and what it says when it cannot finish.

use std::collections::BTreeSet;
use std::future::IntoFuture;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use evenkeel::BlockerReason::{Behind, Pin, Reconciler as Reconciling};
use evenkeel::ErrorKind::{Invalid, Stale, UnknownVersion};
use evenkeel::lab::{self, MemberRecord};
use evenkeel::{BoxError, Entry, Node, Reconciler, Store};
use evenkeel_lab::{Database, Kind, Paused, eventually, on_stores};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{SHORT_LEASE, blocked_by, cut_off, mortal, names, steady};
use crate::faulty::Faulty;
use crate::support::{fails, open, put, reopen, text};

#[derive(Default)]
struct Graphs {
    open: Mutex<BTreeSet<String>>,
    is_disk_full: AtomicBool,
}

impl Reconciler for Graphs {
    async fn apply(&self, key: &str, _: &Entry) -> Result<(), BoxError> {
        // Slow enough that a settle which did not wait would be seen.
        sleep(Duration::from_millis(50)).await;
        if self.is_disk_full.load(SeqCst) {
            return Err("the disk is full".into());
        }
        self.open.lock().insert(key.to_owned());
        Ok(())
    }

    async fn remove(&self, key: &str) -> Result<(), BoxError> {
        self.open.lock().remove(key);
        Ok(())
    }
}

async fn add_dead_members(store: &Store, count: i64) -> Result<()> {
    let backend = &lab::backend(store);
    let join = async |id| {
        let report = r#"{"name": "dead"}"#.to_owned();
        backend.join(&MemberRecord { id, sequence: 1, lease: SHORT_LEASE, report }).await
    };
    Ok(stream::iter(1..=count).map(join).buffer_unordered(4).try_collect().await?)
}

on_stores! { all:
    async fn a_graph_made_on_one_server_is_open_on_another_once_settled(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let (a, b) = (steady(&store, "a").await?, steady(&reopen(&database, &store).await?, "b").await?);
        let graphs = Arc::new(Graphs::default());
        b.reconcile("graphs/", graphs.clone())?;
        for key in ["graphs/1", "graphs/2", "graphs/3"] {
            let version = a.commit(put(key, "{}")).await?;
            assert_eq!(a.settle(version).prefix("graphs/").await?, version);
            assert!(graphs.open.lock().contains(key) && b.snapshot()?.get(key).is_some());
        }
        Ok(())
    }

    async fn a_failing_reconciler_blocks_only_settles_of_its_key(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = steady(&store, "b").await?;
        let graphs = Arc::new(Graphs { is_disk_full: true.into(), ..Graphs::default() });
        node.reconcile("graphs/", graphs.clone())?;
        let version = store.commit(put("graphs/1", "{}")).await?;

        let (_, message) = blocked_by(|| store.settle(version), |b| matches!(b.reason, Reconciling { error: Some(_), .. })).await?;
        assert!(["failing on", "graphs/1", "the disk is full"].iter().all(|words| message.contains(words)), "{message}");
        assert_eq!(store.members().await?[0].failing[0].key, "graphs/1");
        store.settle(version).prefix("graphs/2").await?;
        graphs.is_disk_full.store(false, SeqCst);
        store.settle(version).await?;
        assert!(graphs.open.lock().contains("graphs/1"));
        Ok(())
    }

    async fn an_older_pin_blocks_settles_that_overlap_it_and_its_holder_is_told(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = steady(&store, "a").await?;
        let older = node.pin("graphs/1/")?;
        let version = node.commit(put("graphs/1/label", "person")).await?;
        let _newer = node.pin("graphs/1/")?;

        for prefix in ["", "graphs/1/", "graphs/1/label"] {
            let (blocker, _) = blocked_by(|| store.settle(version).prefix(prefix), |b| b.reason != Behind).await?;
            assert!(!blocker.is_caller && blocker.name == "a");
            assert!(matches!(blocker.reason, Pin { revision, .. } if revision == older.version().revision()));
        }
        let (_, message) = blocked_by(|| node.settle(version), |blocker| blocker.is_caller).await?;
        assert!(message.contains("blocks itself"), "{message}");
        store.settle(version).prefix("graphs/2/").await?;

        let fence = older.fence();
        drop(older);
        blocked_by(|| store.settle(version), |b| b.reason != Behind).await?;
        drop(fence);
        store.settle(version).await?;
        Ok(())
    }

    async fn two_members_with_one_name_are_both_waited_for(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (link, linked) = Faulty::wrap(&store);
        let (_current, lagging) = (steady(&store, "twin").await?, steady(&linked, "twin").await?);
        link.refuses_pulls.store(true, SeqCst);
        eventually("pulls to fail", async || lagging.status().error.is_some()).await?;
        let version = store.commit(put("a", "1")).await?;

        let (blocker, message) = blocked_by(|| store.settle(version), |b| b.reason == Behind).await?;
        assert!(message.contains("twin") && message.contains("is behind"), "{message}");
        let members = store.members().await?;
        let lags: BTreeSet<_> = members.iter().map(|member| (member.lag, member.id == blocker.id)).collect();
        assert_eq!(lags, [(0, false), (1, true)].into());
        link.refuses_pulls.store(false, SeqCst);
        store.settle(version).await?;
        assert_eq!(lagging.snapshot()?.version(), version);
        Ok(())
    }

    async fn a_killed_pin_holder_and_2000_dead_members_are_cleared_away(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        add_dead_members(&store, 2000).await?;
        let (link, node) = mortal(&store, "b").await?;
        let pin = eventually("a pin", async || node.pin("").ok()).await?;
        cut_off(&link);

        store.settle(store.commit(put("a", "1")).await?).await?;
        assert!(!pin.is_valid());
        fails(node.snapshot(), Stale, "stale");
        assert_eq!(names(&store).await?, [""; 0]);
        Ok(())
    }

    async fn a_node_that_joins_during_a_settle_is_waited_for(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let holder = steady(&store, "holder").await?;
        let pin = holder.pin("")?;
        // The joiner has read the old state, and has yet to serve it.
        let (link, linked) = Faulty::wrap(&store);
        link.after_scanning.close();
        let joining = tokio::spawn(async move { steady(&linked, "joiner").await });
        eventually("the joiner's load", async || link.after_scanning.holds_a_call()).await?;

        let version = store.commit(put("a", "1")).await?;
        let settling = tokio::spawn(store.settle(version).into_future());
        let latecomer = steady(&store, "latecomer").await?;
        drop(pin);
        blocked_by(|| store.settle(version), |b| b.name == "joiner" && b.reason == Behind).await?;
        assert!(!settling.is_finished());
        link.after_scanning.open();
        let joiner = joining.await??;
        settling.await??;
        for node in [holder, joiner, latecomer] {
            assert_eq!(text(node.snapshot()?.get("a")), Some("1"));
        }
        Ok(())
    }

    async fn a_named_follower_is_waited_for_until_it_asks_again(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = steady(&store, "a").await?;
        let ask = |since| node.changes("tables/").follower("python").since(since);
        let held = ask(None).await?.version;
        let version = store.commit(put("tables/1", "1")).await?;
        let is_follower = |b: &evenkeel::Blocker| matches!(&b.reason, Pin { follower: Some(name), .. } if name == "python");

        blocked_by(|| store.settle(version), is_follower).await?;
        assert_eq!(ask(Some(held)).await?.version, version);
        // The answer may have been lost, so only the next request shows that it was applied.
        blocked_by(|| store.settle(version), is_follower).await?;
        store.settle(version).prefix("graphs/").await?;
        ask(Some(version)).await?;
        store.settle(version).await?;
        Ok(())
    }

    async fn a_bad_version_or_prefix_is_refused_though_members_block(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = steady(&store, "a").await?;
        let _pin = node.pin("")?;
        let foreign = Store::open("memory:").await?.commit(put("a", "1")).await?;
        fails(store.settle(foreign).await, UnknownVersion, &foreign.to_string());
        fails(store.settle(None).prefix("a\n").await, Invalid, "prefix");
        Ok(())
    }
}

on_stores! { real:
    async fn a_restore_during_a_settle_fails_it_as_unknown_version(kind: Kind) -> Result<()> {
        let database = Database::private(kind).await?;
        let store = Store::open(&database.url()).await?;
        let node = steady(&store, "a").await?;
        let pin = node.pin("")?;
        let backup = database.backup().await?;
        let discarded = node.commit(put("a", "discarded")).await?;
        let settling = tokio::spawn(store.settle(discarded).timeout(Duration::from_secs(120)).into_future());
        blocked_by(|| store.settle(discarded), |b| b.reason != Behind).await?;

        database.restore(&backup).await?;
        // The same revision is used again, so only the commit's id tells them apart.
        eventually("a commit", async || store.commit(put("a", "kept")).await.ok()).await?;
        fails(settling.await?, UnknownVersion, &discarded.to_string());
        fails(store.settle(discarded).await, UnknownVersion, &discarded.to_string());
        eventually("the pin to be void", async || !pin.is_valid()).await
    }
}

on_stores! { sql:
    async fn settling_no_version_takes_in_the_inbox_first(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let before = store.head().await?;
        let insert = "INSERT INTO evenkeel_inbox (namespace, touched, is_prefix) VALUES ('default', 'tables/7', false)";
        database.sql().await?.execute(insert).await?;
        assert_eq!(store.settle(None).await?.revision(), before.revision() + 1);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn the_dead_delay_a_settle_by_one_lease_at_most() -> Result<()> {
    let paused = Paused::new(1);
    let store = paused.store();
    add_dead_members(&store, 2000).await?;
    let (link, linked) = Faulty::wrap_on(&store, Some(paused.host.clone()));
    let node = Node::builder(linked).start().await?;
    let pin = node.pin("")?;
    cut_off(&link);

    let killed = Instant::now();
    store.settle(store.commit(put("a", "1")).await?).await?;
    assert!(!pin.is_valid() && killed.elapsed() <= Duration::from_millis(15_200), "{:?}", killed.elapsed());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_report_from_a_discarded_history_does_not_count() -> Result<()> {
    let paused = Paused::new(1);
    let store = paused.store();
    let (link, linked) = Faulty::wrap_on(&store, Some(paused.host.clone()));
    let node = Node::builder(linked).start().await?;
    let backup = paused.memory.backup();
    node.commit(put("a", "discarded")).await?;
    link.refuses_pulls.store(true, SeqCst);
    paused.memory.restore(&backup);
    // By now a renewal has reported the very revision that the next commit gets.
    sleep(Duration::from_secs(6)).await;

    let version = store.commit(put("a", "kept")).await?;
    assert_eq!(store.members().await?[0].lag, 0);
    blocked_by(|| store.settle(version), |b| b.reason == Behind).await?;
    link.refuses_pulls.store(false, SeqCst);
    store.settle(version).await?;
    assert_eq!(text(node.snapshot()?.get("a")), Some("kept"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_silent_follower_is_waited_for_as_long_as_it_was_promised() -> Result<()> {
    let store = Paused::new(1).store();
    let node = Node::builder(store.clone()).start().await?;
    let asked = Instant::now();
    let promised = node.changes("").follower("python").await?.valid_for;
    store.settle(store.commit(put("a", "1")).await?).await?;
    assert!((promised..Duration::from_millis(15_200)).contains(&asked.elapsed()), "{:?}", asked.elapsed());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn pins_too_many_to_list_still_block() -> Result<()> {
    let store = Paused::new(1).store();
    let node = Node::builder(store.clone()).start().await?;
    let mut pins = (100..300).map(|n| node.pin(&format!("{n}/"))).collect::<Result<Vec<_>, _>>()?;
    let version = store.commit(put("a", "1")).await?;
    blocked_by(|| store.settle(version).prefix("299/"), |b| b.reason != Behind).await?;
    pins.truncate(100);
    store.settle(version).prefix("299/").await?;
    Ok(())
}
