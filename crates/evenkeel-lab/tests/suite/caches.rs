//! Caches: what they keep, what drops it, and how fresh a read is.

mod loaders;
mod races;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use evenkeel::{Cache, CacheBuilder, Commit, Error, ErrorKind, Freshness, Node, Store};
use evenkeel_lab::{Database, Kind, Paused, Proxy, eventually, on_stores};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use crate::support::{fails, fill, on_demand, open, put, reopen, text};

type Texts = Cache<String, String>;

async fn stored(store: &Store, key: &str) -> evenkeel::Result<Option<String>> {
    Ok(text(store.get(key).await?.as_ref()).map(str::to_owned))
}

/// Reads entries through from the store.
fn entries_of(store: &Store, builder: CacheBuilder) -> Texts {
    let store = store.clone();
    builder.build(move |key: String, depends_on| {
        let store = store.clone();
        depends_on.key(&key);
        async move { stored(&store, &key).await }
    })
}

async fn read(cache: &Texts, key: &str, freshness: Freshness) -> Result<Option<String>> {
    Ok(cache.read(key, freshness).await?.as_deref().cloned())
}

async fn paused_node() -> Result<(Store, Node)> {
    let store = Paused::new(1).store();
    let node = on_demand(&store).no_mirror().start().await?;
    Ok((store, node))
}

on_stores! { all:
    async fn a_missing_key_is_loaded_once_and_found_once_it_is_created(kind: Kind) -> Result<()> {
        let (database, a) = open(kind).await?;
        let b = Node::builder(reopen(&database, &a).await?).no_mirror().start().await?;
        let cache = entries_of(b.store(), b.cache());
        for _ in 0..10_000 {
            assert_eq!(cache.get("late").await?, None);
        }
        assert_eq!((cache.stats().loads, cache.stats().hits), (1, 9_999));

        a.commit(put("late", "here")).await?;
        eventually("the value to arrive", async || anyhow::Ok(cache.get("late").await?.is_some())).await?;
        assert_eq!((b.status().entries, b.status().values_fetched), (0, 0));
        Ok(())
    }

    async fn what_one_server_drops_another_finds_gone_and_can_create(kind: Kind) -> Result<()> {
        const TABLE: &str = "catalogs/c/tables/t";
        let (database, a) = open(kind).await?;
        let b = on_demand(&reopen(&database, &a).await?).no_mirror().start().await?;
        let cache = entries_of(b.store(), b.cache());
        b.commit(put(TABLE, "first")).await?;
        for drop in [Commit::new().delete(TABLE), Commit::new().delete_prefix("catalogs/c/")] {
            assert!(cache.get(TABLE).await?.is_some());
            let dropped = a.commit(drop).await?;
            assert_eq!(read(&cache, TABLE, Freshness::AtLeast(dropped)).await?, None);
            b.commit(put(TABLE, "again").if_absent(TABLE)).await?;
        }
        Ok(())
    }

    async fn of_two_servers_that_read_enabled_and_write_one_is_told_that_it_lost(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        store.commit(put("policy", "enabled")).await?;
        let mut writes = Vec::new();
        for name in ["a", "b"] {
            let node = on_demand(&reopen(&database, &store).await?).start().await?;
            let source = node.store().clone();
            let cache = node.cache().build(move |key: String, depends_on| {
                let source = source.clone();
                depends_on.key(&key);
                async move { source.get(&key).await }
            });
            let seen = cache.get("policy").await?.expect("it was written");
            assert_eq!(seen.value(), b"enabled");
            writes.push(async move { (name, node.commit(put("policy", name).if_version("policy", seen.version())).await) });
        }
        let mut outcomes = futures_util::future::join_all(writes).await;
        outcomes.sort_by_key(|(_, outcome)| outcome.is_err());
        fails(outcomes[1].1.clone(), ErrorKind::Conflict, "policy");
        assert_eq!(stored(&store, "policy").await?.as_deref(), Some(outcomes[0].0));
        Ok(())
    }

    async fn a_table_is_rebuilt_when_an_index_that_it_embeds_changes(kind: Kind) -> Result<()> {
        let (database, a) = open(kind).await?;
        let b = on_demand(&reopen(&database, &a).await?).no_mirror().start().await?;
        let source = b.store().clone();
        let tables: Texts = b.cache().build(move |table: String, depends_on| {
            let (source, prefix) = (source.clone(), format!("indexes/{table}/"));
            depends_on.prefix(&prefix);
            async move {
                let indexes = crate::support::entries(&source, &prefix).await?;
                anyhow::Ok(Some(crate::support::keys(&indexes).join(",")))
            }
        });
        tables.read_many(["1".to_owned(), "10".to_owned()], Freshness::Default).await?;

        let added = Freshness::AtLeast(a.commit(put("indexes/1/by_name", "")).await?);
        assert_eq!(read(&tables, "1", added).await?.as_deref(), Some("indexes/1/by_name"));
        assert_eq!(read(&tables, "10", added).await?.as_deref(), Some(""));
        assert_eq!((tables.stats().loads, tables.stats().invalidations), (3, 1));
        Ok(())
    }
}

on_stores! { network:
    async fn a_cut_off_node_refuses_default_reads_and_keeps_its_values(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let proxy = Proxy::start(database.address()).await?;
        let store = Store::open(&database.url_via(&[proxy.address()])).await?;
        let node = Node::builder(store.clone()).no_mirror().lease(Duration::from_secs(2)).start().await?;
        let cache = entries_of(&store, node.cache());
        node.commit(put("k", "v")).await?;
        eventually("a first read", async || anyhow::Ok(cache.get("k").await?.is_some())).await?;

        proxy.swallow();
        eventually("the lease to end", async || !node.status().is_fresh).await?;
        fails(cache.get("k").await, ErrorKind::Stale, "stale");
        assert_eq!(read(&cache, "k", Freshness::Any).await?.as_deref(), Some("v"));
        assert_eq!(read(&cache, "k", Freshness::MaxAge(Duration::from_secs(3600))).await?.as_deref(), Some("v"));
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_drops_exactly_the_values_that_depend_on_it() -> Result<()> {
    const NAMES: [&str; 7] = ["a", "a/", "a/b", "a/b/", "a/b/é", "a/bc", "é"];
    let (_, node) = paused_node().await?;
    let cache = node.cache().build(async |(name, is_prefix): (&'static str, bool), depends_on| {
        if is_prefix {
            depends_on.prefix(name)
        } else {
            depends_on.key(name)
        }
        Ok::<_, Error>(Some(()))
    });
    let targets = || NAMES.into_iter().flat_map(|name| [(name, false), (name, true)]);
    cache.read_many(targets(), Freshness::Default).await?;
    for (changed, is_wide) in targets() {
        let new = Commit::new;
        let commits = match is_wide {
            true => vec![new().touch_prefix(changed), new().delete_prefix(changed)],
            false => vec![new().touch(changed), put(changed, ""), new().delete(changed)],
        };
        for commit in commits {
            node.commit(commit).await?;
            for (name, is_prefix) in targets() {
                let is_hit = name == changed
                    || (is_wide && name.starts_with(changed))
                    || (is_prefix && changed.starts_with(name));
                let before = cache.stats().loads;
                cache.get(&(name, is_prefix)).await?;
                assert_eq!(cache.stats().loads - before, u64::from(is_hit), "{changed} {is_wide}, {name} {is_prefix}");
            }
        }
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_thousand_readers_that_miss_together_share_one_load() -> Result<()> {
    let (_, node) = paused_node().await?;
    let cache = node.cache().build(async |key: u32, _| {
        sleep(Duration::from_secs(1)).await;
        Ok::<_, Error>(Some(key))
    });
    let values = try_join_all((0..1000).map(|_| cache.get(&7))).await?;
    assert_eq!((values, cache.stats().loads), (vec![Some(Arc::new(7)); 1000], 1));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_key_that_is_read_all_the_time_still_expires() -> Result<()> {
    let (_, node) = paused_node().await?;
    let cache = node.cache().expiry(Duration::from_secs(10)).build(async |(), _| Ok::<_, Error>(Some(Instant::now())));
    for second in 0..35 {
        let loaded = cache.get(&()).await?.expect("the loader always finds it");
        assert_eq!(loaded.elapsed(), Duration::from_secs(second % 10));
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_cache_never_holds_more_than_its_capacity_and_forgets_what_it_evicts() -> Result<()> {
    let (store, node) = paused_node().await?;
    for capacity in [0, 1, 7, 101, 1001] {
        let cache = entries_of(&store, node.cache().capacity(capacity));
        for number in 0..10 * capacity + 10 {
            cache.get(&format!("k/{number}")).await?;
            assert!(cache.stats().entries <= capacity, "{:?} with a capacity of {capacity}", cache.stats());
        }
        let held = cache.stats().entries;
        assert!(held >= capacity - capacity / 10, "{held} of {capacity}");
        node.commit(Commit::new().touch_prefix("k/")).await?;
        assert_eq!((cache.stats().entries, cache.stats().invalidations), (0, held as u64));
    }
    let unbounded = entries_of(&store, node.cache().capacity(usize::MAX));
    unbounded.get("k").await?;
    assert_eq!(unbounded.stats().entries, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn each_read_chooses_its_freshness() -> Result<()> {
    let (store, node) = paused_node().await?;
    let cache = entries_of(&store, node.cache());
    let seen = async |freshness| read(&cache, "k", freshness).await.map(Option::unwrap_or_default);
    let minute = Duration::from_secs(60);
    node.commit(put("k", "1")).await?;
    assert_eq!(seen(Freshness::Default).await?, "1");

    let second = store.commit(put("k", "2")).await?;
    let pulls = node.status().pulls;
    for freshness in [Freshness::Default, Freshness::Any, Freshness::MaxAge(minute)] {
        assert_eq!(seen(freshness).await?, "1");
    }
    assert_eq!(node.status().pulls, pulls);
    assert_eq!(seen(Freshness::AtLeast(second)).await?, "2");
    store.commit(put("k", "3")).await?;
    assert_eq!(seen(Freshness::Latest).await?, "3");
    store.commit(put("k", "4")).await?;
    sleep(minute).await;
    assert_eq!(seen(Freshness::MaxAge(minute)).await?, "4");

    let foreign = Paused::new(2).store().head().await?;
    fails(cache.read("k", Freshness::AtLeast(foreign)).await, ErrorKind::UnknownVersion, "");
    node.shutdown().await;
    fails(cache.get("k").await, ErrorKind::Stale, "shut down");
    assert_eq!(seen(Freshness::Any).await?, "4");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_resync_empties_the_cache() -> Result<()> {
    let paused = Paused::new(1);
    let store = paused.store();
    fill(&store, "k/", 1).await?;
    let (backup, node) = (paused.memory.backup(), on_demand(&store).no_mirror().start().await?);
    let cache = entries_of(&store, node.cache());
    node.commit(put("k/000000", "discarded")).await?;
    assert_eq!(read(&cache, "k/000000", Freshness::Default).await?.as_deref(), Some("discarded"));

    paused.memory.restore(&backup);
    assert_eq!(read(&cache, "k/000000", Freshness::Latest).await?.as_deref(), Some("first"));
    Ok(())
}
