//! Conditions, operations and versions.

use std::time::Duration;

use anyhow::Result;
use evenkeel::ErrorKind::{Conflict, Invalid, UnknownVersion};
use evenkeel::{Commit, Freshness, Node, Store};
use evenkeel_lab::{Kind, on_stores};
use futures_util::future::{join_all, try_join_all};

use crate::support::{entries, fails, keys, open, put, reopen, text};

on_stores! { always:
    async fn each_commit_moves_the_head_by_one(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        assert_eq!(store.head().await?.revision(), 0);
        let new = Commit::new;
        let commits =
            [put("a", "1"), new().touch("a"), new().touch_prefix(""), new().delete("b"), new().delete_prefix("b")];
        for (commit, revision) in commits.into_iter().zip(1..) {
            let version = store.commit(commit).await?;
            assert_eq!((version.revision(), store.head().await?), (revision, version));
            assert_eq!(version.to_string().parse::<evenkeel::Version>()?, version);
        }
        let entry = store.get("a").await?;
        assert_eq!(text(entry.as_ref()), Some("1"));
        assert_eq!(entry.map(|entry| entry.version().revision()), Some(1), "a touch alters no entry");
        assert_eq!(store.get("b").await?, None);
        Ok(())
    }

    async fn conditions_on_a_key_follow_its_life(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let note = || put("note", "");
        fails(store.commit(note().if_present("a")).await, Conflict, "\"a\" does not exist");
        fails(store.commit(note().if_version("a", store.head().await?)).await, Conflict, "not at version");
        let first = store.commit(put("a", "1").if_absent("a")).await?;
        fails(store.commit(note().if_absent("a")).await, Conflict, "\"a\" already exists");
        let second = store.commit(put("a", "2").if_present("a").if_version("a", first)).await?;
        fails(store.commit(note().if_version("a", first)).await, Conflict, "not at version");
        store.commit(Commit::new().touch("a")).await?;
        let deleted = store.commit(Commit::new().delete("a").if_version("a", second)).await?;
        for gone in [note().if_present("a"), note().if_version("a", second), note().if_version("a", deleted)] {
            fails(store.commit(gone).await, Conflict, "\"a\"");
        }
        let third = store.commit(put("a", "3").if_absent("a")).await?;
        store.commit(Commit::new().delete_prefix("a")).await?;
        fails(store.commit(note().if_version("a", third)).await, Conflict, "not at version");
        store.commit(note().if_absent("a").if_absent("note")).await?;
        Ok(())
    }

    async fn a_prefix_is_unchanged_until_any_change_reaches_under_it(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        store.commit(put("g/1/a", "").put("g/1/b/c", "")).await?;
        let new = Commit::new;
        for (change, reaches) in [
            (put("g/1/new", ""), true),
            (put("g/1/", ""), true),
            (new().delete("g/1/a"), true),
            (new().touch("g/1/x"), true),
            (new().touch_prefix("g/1/x/"), true),
            (new().touch_prefix("g/"), true),
            (new().touch_prefix(""), true),
            (new().delete_prefix("g/1/b/"), true),
            (new().delete_prefix("g"), true),
            (put("g/1", "").put("g/10", "").put("G/1/a", ""), false),
            (new().delete("g/1").touch("g/"), false),
            (new().delete_prefix("g/2/").touch_prefix("g/10"), false),
        ] {
            let (since, shown) = (store.head().await?, format!("{change:?}"));
            store.commit(change).await?;
            let outcome = store.commit(put("note", "").if_unchanged("g/1/", since)).await;
            assert_eq!(outcome.err().map(|error| error.kind()), reaches.then_some(Conflict), "after {shown}");
        }
        Ok(())
    }

    async fn pruning_never_makes_a_changed_prefix_look_unchanged(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let since = store.commit(put("g/a", "")).await?;
        let head = store.commit(Commit::new().delete("g/a")).await?;
        assert_eq!(store.prune(Duration::from_secs(3600)).await?, 0);
        assert_eq!(store.prune(Duration::ZERO).await?, 2);
        assert_eq!(store.prune(Duration::ZERO).await?, 0);
        fails(store.commit(put("note", "").if_unchanged("g/", since)).await, Conflict, "pruned");
        store.commit(put("note", "").if_unchanged("g/", head)).await?;
        Ok(())
    }

    async fn a_refused_commit_writes_nothing_and_names_the_first_failed_condition(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let head = store.commit(put("a", "1").put("b", "1").put("c/1", "1")).await?;
        let before = entries(&store, "").await?;
        let commit = put("a", "2").put("new", "2").delete("b").delete_prefix("c/").touch("d");
        fails(store.commit(commit.if_present("a").if_absent("b").if_present("z")).await, Conflict, "\"b\" already");
        assert_eq!((store.head().await?, entries(&store, "").await?), (head, before));
        store.commit(put("note", "").if_unchanged("", head)).await?;
        Ok(())
    }

    async fn prefix_deletes_apply_before_puts(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        store.commit(put("g/a", "1").put("g/b", "1").put("g/c/d", "1").put("g", "1").put("g0", "1")).await?;
        let node = Node::builder(store.clone()).start().await?;
        let commit = put("g/a", "2").delete_prefix("g/").put("g/c/e", "2").delete_prefix("g/c/").put("g/", "2");
        let version = store.commit(commit.delete("g/b")).await?;
        let stored = entries(&store, "").await?;
        assert_eq!(keys(&stored), ["g", "g/", "g/a", "g/c/e", "g0"]);
        assert_eq!(stored[2].created(), version);
        assert!(node.read(Freshness::Latest).await?.list("").eq(&stored));
        store.commit(Commit::new().delete_prefix("")).await?;
        assert_eq!(entries(&store, "").await?, []);
        Ok(())
    }

    async fn an_entry_keeps_its_creation_version_until_it_is_deleted(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let versions = async || anyhow::Ok(store.get("a").await?.map(|entry| (entry.created(), entry.version())));
        let first = store.commit(put("a", "1")).await?;
        assert_eq!(versions().await?, Some((first, first)));
        let second = store.commit(put("a", "1")).await?;
        store.commit(put("b", "1")).await?;
        store.prune(Duration::ZERO).await?;
        assert_eq!(versions().await?, Some((first, second)));
        store.commit(Commit::new().delete("a").if_version("a", second)).await?;
        let third = store.commit(put("a", "1")).await?;
        assert_eq!(versions().await?, Some((third, third)));
        Ok(())
    }

    async fn an_idempotency_key_applies_a_commit_once(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let other = reopen(&database, &store).await?;
        let create = || put("a", "1").if_absent("a").idempotency_key("create");
        let versions = try_join_all([&store, &other, &store, &other].map(|store| store.commit(create()))).await?;
        assert_eq!(versions, [store.head().await?; 4]);
        let head = store.commit(put("a", "2")).await?;
        assert_eq!(other.commit(create()).await?, versions[0]);
        fails(store.commit(put("a", "3").idempotency_key("create")).await, Invalid, "different commit");
        assert_eq!((store.head().await?, head.revision()), (head, 2));

        let later = || put("c", "1").if_present("b").idempotency_key("later");
        fails(store.commit(later()).await, Conflict, "does not exist");
        store.commit(put("b", "1")).await?;
        assert_eq!(store.commit(later()).await?.revision(), 4, "a refusal does not use up the key");
        Ok(())
    }

    async fn one_of_many_rival_creators_wins(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let stores = [reopen(&database, &store).await?, store];
        for round in 0..5 {
            let key = format!("round/{round}");
            let attempts = (0..8).map(|rival| stores[rival % 2].commit(put(&key, [rival as u8]).if_absent(&key)));
            let (won, lost): (Vec<_>, Vec<_>) = join_all(attempts).await.into_iter().partition(Result::is_ok);
            assert_eq!((won.len(), stores[0].head().await?.revision()), (1, round + 1));
            lost.into_iter().for_each(|outcome| drop(fails(outcome, Conflict, "already exists")));
        }
        Ok(())
    }

    async fn a_version_that_the_store_never_made_is_unknown(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let own = store.commit(put("a", "1")).await?;
        let node = Node::builder(store.clone()).start().await?;
        let foreign = Store::open("memory:").await?.commit(put("a", "1")).await?;
        fails(store.commit(put("a", "2").if_version("a", foreign)).await, UnknownVersion, "another namespace");
        // What a restore leaves in a client's hands: this namespace, and a commit that the store does not have.
        let namespace = own.to_string()[..16].to_owned();
        let (reused, ahead) = (format!("{namespace}-1-{:016x}", 7).parse()?, format!("{namespace}-9-{:016x}", 7).parse()?);
        fails(store.commit(put("a", "2").if_version("a", reused)).await, Conflict, "not at version");
        for version in [foreign, reused, ahead] {
            fails(node.read(Freshness::AtLeast(version)).await, UnknownVersion, "history");
            fails(store.commit(put("a", "2").if_unchanged("a", version)).await, UnknownVersion, "history");
        }
        assert_eq!((store.head().await?, node.status().resyncs), (own, 0));
        Ok(())
    }
}

on_stores! { [sqlite, postgres, mysql, etcd, zookeeper, pd]:
    async fn namespaces_share_nothing(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let mut stores = vec![store];
        for name in ["a", "a-", "a_", "ab"] {
            stores.push(Store::builder(&database.url()).namespace(name).open().await?);
        }
        for store in &stores {
            let commit = put("key", store.namespace()).if_absent("key").idempotency_key("same");
            assert_eq!(store.commit(commit).await?.revision(), 1);
        }
        let emptied = stores.remove(1);
        let foreign = emptied.commit(Commit::new().delete_prefix("")).await?;
        emptied.prune(Duration::ZERO).await?;
        for store in &stores {
            let stored = entries(store, "").await?;
            assert_eq!((stored.len(), text(stored.first())), (1, Some(store.namespace())));
            store.commit(put("note", "").if_unchanged("", stored[0].version())).await?;
            fails(store.commit(put("note", "").if_unchanged("", foreign)).await, UnknownVersion, "namespace");
        }
        Ok(())
    }
}
