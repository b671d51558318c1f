//! Whatever is at a limit works, and whatever is past one is refused whole.

use anyhow::Result;
use evenkeel::ErrorKind::{Conflict, Invalid};
use evenkeel::{Commit, Freshness, Node, Page};
use evenkeel_lab::{Kind, on_stores};

use crate::support::{converges, entries, fails, fill, keys, open, put};

const MIB: usize = 1 << 20;

/// Bytes that do not compress, with every value from 0 to 255.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

fn many(count: usize, add: impl Fn(Commit, String) -> Commit) -> Commit {
    (0..count).fold(Commit::new(), |commit, n| add(commit, format!("k/{n:06}")))
}

on_stores! { always:
    async fn the_longest_keys_and_the_largest_and_smallest_values_come_back_intact(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        let mut random = fastrand::Rng::with_seed(1);
        let stem: String = (0..1023).map(|_| random.alphanumeric()).collect();
        let cases = [
            (format!("{stem}a"), noise(MIB)),
            (format!("{stem}b"), Vec::new()),
            ("\u{1f600}".repeat(256), vec![0, 0xFF, b' ', 0]),
        ];
        for (key, value) in &cases {
            store.commit(put(key, value.clone()).if_absent(key).idempotency_key(key)).await?;
            assert!(store.get(key).await?.is_some_and(|entry| entry.value() == value));
            store.commit(Commit::new().if_present(key).touch(key).touch_prefix(key)).await?;
        }
        converges(&node, &store).await?;
        store.commit(Commit::new().delete_prefix(&cases[0].0).delete(&cases[2].0)).await?;
        assert_eq!(keys(&entries(&store, "").await?), [&cases[1].0]);
        converges(&node, &store).await
    }

    async fn a_commit_takes_a_thousand_operations_and_a_thousand_conditions(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        let version = store.commit(many(1000, |commit, key| commit.if_absent(&key).put(key, "v"))).await?;
        assert_eq!(node.read(Freshness::Latest).await?.list("").filter(|e| e.version() == version).count(), 1000);
        let last_fails = many(999, |commit, key| commit.if_version(&key, version).delete(key)).if_absent("k/000999");
        fails(store.commit(last_fails).await, Conflict, "\"k/000999\" already exists");
        store.commit(many(1000, Commit::touch)).await?;
        store.commit(many(1000, Commit::delete)).await?;
        fill(&store, "k/", 1000).await?;
        store.commit(many(1000, Commit::delete_prefix)).await?;
        assert_eq!(entries(&store, "").await?, []);
        converges(&node, &store).await
    }

    async fn what_is_past_a_limit_is_invalid_and_writes_nothing(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        for (commit, words) in [
            (Commit::new(), "no operation"),
            (put("", "v"), "empty"),
            (put("k".repeat(1025), "v"), "1,024"),
            (put("a\nb", "v"), "control character"),
            (put("a\0", "v"), "control character"),
            (put("a", "v").if_absent(""), "empty"),
            (put("a", "v").delete_prefix("k".repeat(1025)), "1,024"),
            (put("a", "v").delete("a"), "two operations"),
            (put("a", "v").idempotency_key(""), "idempotency key"),
            (put("a", vec![0; MIB + 1]), "1 MiB"),
            (many(1001, Commit::touch), "1,000"),
            (many(1001, Commit::if_absent).touch("a"), "1,000"),
            (many(16, |commit, key| commit.put(key, vec![0; MIB])), "16 MiB"),
        ] {
            assert_eq!(fails(store.commit(commit).await, Invalid, words).is_too_large(), words.contains("MiB"));
        }
        fails(store.get("").await, Invalid, "empty");
        fails(store.list("\t", None, 1).await, Invalid, "control character");
        assert_eq!(store.head().await?.revision(), 0);
        Ok(())
    }

    async fn the_largest_commit_is_applied_or_names_the_limit_of_the_store(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let value = noise(MIB - "k/000000".len());
        let outcome = store.commit(many(16, |commit, key| commit.put(key, value.clone()))).await;
        let applied = match (kind, outcome) {
            (Kind::Etcd, outcome) => !fails(outcome, Invalid, "max-request-bytes").is_too_large(),
            // MariaDB's packet is 16 MiB by default, and MySQL's is 64 MiB.
            (Kind::Mysql, outcome @ Err(_)) => !fails(outcome, Invalid, "max_allowed_packet").is_too_large(),
            (_, outcome) => outcome?.revision() == 1,
        };
        assert_eq!(entries(&store, "").await?.len(), if applied { 16 } else { 0 });
        assert_eq!(store.commit(put("after", "")).await?.revision(), 1 + u64::from(applied));
        Ok(())
    }

    async fn a_page_stops_at_its_size_limit_and_a_pull_has_none(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).hints(false).poll(std::time::Duration::from_secs(5)).start().await?;
        for n in 0..18 {
            store.commit(put(format!("big/{n:02}"), vec![n; MIB])).await?;
        }
        let first = store.list("", None, Page::MAX_ENTRIES).await?;
        let second = store.list("", first.next.as_deref(), Page::MAX_ENTRIES).await?;
        assert_eq!((first.entries.len(), second.entries.len(), second.next), (15, 3, None));
        converges(&node, &store).await
    }

    async fn a_prefix_delete_has_no_limit_and_costs_a_node_no_values(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        fill(&store, "big/", 5000).await?;
        store.commit(put("kept", "")).await?;
        let node = Node::builder(store.clone()).start().await?;
        node.commit(Commit::new().delete_prefix("big/")).await?;
        assert_eq!(keys(node.snapshot()?.list("")), ["kept"]);
        assert_eq!(keys(&store.list("", None, 10).await?.entries), ["kept"]);
        assert_eq!((node.status().values_fetched, node.status().resyncs), (5001, 0));
        Ok(())
    }
}
