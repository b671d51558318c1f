//! What is particular to a log of slots: trimming, parts, restores that use the same numbers again, and its limit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::ErrorKind::{Conflict, Invalid, UnknownVersion};
use evenkeel::{Commit, Freshness, Node, Store};
use evenkeel_lab::proxy::AfterDrop;
use evenkeel_lab::{Database, Kind, Proxy, eventually, on_stores};
use futures_util::future::try_join_all;

use crate::support::{SLOTS_TO_A_TRIM, converges, entries, fails, keys, on_demand, open, put, reopen, text};

const MIB: usize = 1 << 20;

on_stores! { [zookeeper, pd]:
    async fn those_who_slept_through_a_trim_neither_stop_in_it_nor_write_into_it(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let sleepers = try_join_all((0..3).map(|_| reopen(&database, &store))).await?;
        let node = on_demand(&sleepers[0]).start().await?;
        store.commit(put("taken", "")).await?;
        count_past_a_trim(&database, &store).await?;

        let last = SLOTS_TO_A_TRIM.to_string();
        assert_eq!(text(node.read(Freshness::Latest).await?.get("count")), Some(&*last));
        fails(sleepers[1].commit(put("taken", "late").if_absent("taken")).await, Conflict, "already exists");
        let version = sleepers[2].commit(put("late", "")).await?;
        assert_eq!((version.revision(), store.head().await?), (SLOTS_TO_A_TRIM + 2, version));
        assert_eq!(node.status().resyncs, 0, "the history outlives the slots that made it");
        Ok(())
    }

    async fn the_parts_of_a_writer_that_died_are_collected_and_no_others(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        store.commit(put("kept", vec![1; 100_000])).await?;
        let proxy = Proxy::start(database.address()).await?;
        let doomed = Store::open(&database.url_via(&[proxy.address()])).await?;
        let (_, before) = database.footprint().await?;
        proxy.drop_reply("parts/command-", AfterDrop::HalfOpen);
        let is_stored = async || anyhow::Ok(database.footprint().await?.1 > before + 500_000);
        tokio::select! {
            outcome = doomed.commit(put("lost", vec![2; MIB])) => panic!("the commit ended: {outcome:?}"),
            stored = eventually("the first part", is_stored) => stored?,
        }
        proxy.refuse();

        count_past_a_trim(&database, &store).await?;
        eventually("the part to go", async || -> Result<()> {
            let (_, bytes) = database.footprint().await?;
            ensure!(bytes < 800_000, "the host holds {bytes} bytes");
            Ok(())
        })
        .await?;
        let stored = entries(&reopen(&database, &store).await?, "").await?;
        assert_eq!((keys(&stored), stored[1].value()), (vec!["count", "kept"], &[1; 100_000][..]));
        Ok(())
    }

    async fn looking_for_a_namespace_leaves_nothing_in_the_host(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        assert!(Store::builder(&database.url()).open_existing().await?.is_none());
        assert_eq!(database.footprint().await?, (0, 0));
        Store::open(&database.url()).await?;
        assert!(database.footprint().await?.0 > 0);
        Ok(())
    }
}

on_stores! { [zookeeper, slow_pd]:
    async fn a_restored_log_that_is_as_long_as_the_lost_one_is_not_taken_for_it(kind: Kind) -> Result<()> {
        let database = Database::private(kind).await?;
        let url = database.url();
        let (reader, writer) = tokio::try_join!(Store::open(&url), Store::open(&url))?;
        let backup = database.backup().await?;
        let lost = writer.commit(put("lost", "")).await?;
        assert_eq!(reader.head().await?, lost);
        database.restore(&backup).await?;
        let found = Store::open(&url).await?.commit(put("found", "")).await?;
        assert_eq!(found.revision(), lost.revision());

        assert_eq!(eventually("a read", async || reader.head().await.ok()).await?, found);
        let version = writer.commit(put("after", "").if_present("found").if_absent("lost")).await?;
        assert_eq!(version.revision(), 2);
        let node = Node::builder(reader).start().await?;
        fails(node.read(Freshness::AtLeast(lost)).await, UnknownVersion, "");
        Ok(())
    }

    async fn a_full_namespace_refuses_puts_and_takes_deletes_and_renewals(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).no_mirror().start().await?;
        let value = vec![0; MIB - "big/00".len()];
        for batch in 0..8 {
            let keys = (0..8).map(|n| format!("big/{batch}{n}"));
            store.commit(keys.fold(Commit::new(), |commit, key| commit.put(key, value.clone()))).await?;
        }
        assert!(fails(store.commit(put("a", "")).await, Invalid, "64 MiB").is_too_large());
        assert_eq!(store.head().await?.revision(), 8);

        // The node reports this version by a renewal.
        let version = store.commit(Commit::new().touch("outside")).await?;
        store.settle(version).await?;
        assert_eq!(store.members().await?.iter().map(|member| member.version).collect::<Vec<_>>(), [Some(version)]);
        node.commit(put("big/00", vec![1; value.len()])).await?;
        node.commit(Commit::new().delete("big/01")).await?;
        node.commit(put("a", "")).await?;
        store.commit(Commit::new().delete_prefix("big/")).await?;
        Ok(())
    }

    async fn writers_that_never_pause_all_get_their_turns(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        let writers = try_join_all((0..3).map(|_| reopen(&database, &store))).await?;
        let finished: [AtomicBool; 3] = Default::default();
        let write = async |(index, writer): (usize, &Store)| {
            let mut count = 0;
            while !finished.iter().all(|it| it.load(Relaxed)) {
                count += 1;
                writer.commit(put(format!("{index}/{count}"), "")).await?;
                finished[index].store(count >= 30, Relaxed);
            }
            anyhow::Ok(count)
        };
        let total: u64 = try_join_all(writers.iter().enumerate().map(write)).await?.iter().sum();
        assert_eq!((store.head().await?.revision(), entries(&store, "").await?.len() as u64), (total, total));
        converges(&node, &store).await
    }

    async fn a_distant_writer_gets_its_turn_beside_a_near_one_that_never_pauses(kind: Kind) -> Result<()> {
        let (database, near) = open(kind).await?;
        let proxy = Proxy::start(database.address()).await?;
        let distant = Store::open(&database.url_via(&[proxy.address()])).await?;
        proxy.delay(Duration::from_millis(4));
        let is_done = AtomicBool::new(false);
        let hog = async {
            while !is_done.load(Relaxed) {
                near.commit(put("near", "")).await?;
            }
            anyhow::Ok(())
        };
        let turns = async {
            for _ in 0..3 {
                distant.commit(put("distant", "")).await?;
            }
            is_done.store(true, Relaxed);
            Ok(())
        };
        tokio::try_join!(hog, turns)?;
        assert_eq!(keys(&entries(&near, "").await?), ["distant", "near"]);
        Ok(())
    }
}

/// Commits until the host has let the first slots go.
async fn count_past_a_trim(database: &Database, store: &Store) -> Result<()> {
    let keys_in_a_slot = if database.kind() == Kind::Pd { 3 } else { 1 };
    for count in 1..=SLOTS_TO_A_TRIM {
        store.commit(put("count", count.to_string())).await?;
    }
    eventually("the trim", async || -> Result<()> {
        let (keys, _) = database.footprint().await?;
        ensure!(keys < (SLOTS_TO_A_TRIM - 100) * keys_in_a_slot, "the host holds {keys} keys");
        Ok(())
    })
    .await
}
