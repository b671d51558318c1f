//! Keys are bytes, whatever the database would make of them as text.

use anyhow::Result;
use evenkeel::ErrorKind::{Conflict, Invalid};
use evenkeel::{Commit, Entry, Error, Freshness, Node};
use evenkeel_lab::{Kind, on_stores};

use crate::support::{entries, fails, fill, keys, open, put, text};

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    // A collation would merge or reorder these.
    "a", "A", "a ", "a  ", " a", " ", "B", "e", "\u{e9}", "e\u{301}", "ss", "\u{df}", "a-b", "ab", "a\u{200b}",
    "\u{ffff}", "\u{1f600}", "\u{1f601}", "\u{10ffff}", "\u{10ffff}\u{10ffff}", "1", "01", "1.0",
    // A pattern would match too much with these.
    "%", "_", "a%", "a%b", "a_", "a_b", "axb", "\\", "a\\", "a\\%", "*", "[a]",
    // A URL or a path would rewrite these.
    "/", "//", "a/", "a//b", "a/../b", ".", "..", "a?b=c", "a#b", "a%2Fb", "a+b",
    // These mean something in SQL, in an array literal or in JSON.
    "'", "\"", "a'b", "?", "$1", "NULL", "null", "{a,b}", "\\x61", "\\u0061",
];

fn sorted(wanted: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let mut keys: Vec<_> = AWKWARD.iter().copied().filter(|key| wanted(key)).collect();
    keys.sort_unstable();
    keys
}

fn put_awkward() -> Commit {
    AWKWARD.iter().fold(Commit::new(), |commit, &key| commit.put(key, key))
}

on_stores! { always:
    async fn keys_are_compared_and_ordered_as_bytes(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        for &key in AWKWARD {
            store.commit(put(key, key).if_absent(key)).await?;
        }
        let snapshot = node.read(Freshness::Latest).await?;
        assert_eq!(keys(&entries(&store, "").await?), sorted(|_| true));
        for &key in AWKWARD {
            assert_eq!(text(store.get(key).await?.as_ref()), Some(key));
            assert_eq!(text(snapshot.get(key)), Some(key));
            let under = sorted(|other| other.starts_with(key));
            assert_eq!(keys(&store.list(key, None, 100).await?.entries), under, "under {key:?}");
            assert_eq!(keys(snapshot.list(key)), under, "under {key:?}");
            let after = sorted(|other| other > key);
            assert_eq!(keys(&store.list("", Some(key), 100).await?.entries), after, "after {key:?}");
        }
        Ok(())
    }

    async fn a_prefix_is_never_a_pattern(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        for prefix in ["a%", "a_", "%", "_", "a\\", "a ", "A", "e", "*", "\u{1f600}", "\u{10ffff}"] {
            let node = Node::builder(store.clone()).mirror(prefix).start().await?;
            store.commit(put_awkward()).await?;
            assert_eq!(keys(node.read(Freshness::Latest).await?.list("")), sorted(|key| key.starts_with(prefix)));
            let since = store.commit(Commit::new().delete_prefix(prefix)).await?;
            let others = sorted(|key| !key.starts_with(prefix));
            assert_eq!(keys(&entries(&store, "").await?), others, "without {prefix:?}");

            store.commit(others.iter().fold(Commit::new(), |commit, &key| commit.touch(key))).await?;
            store.commit(put(prefix, "").if_unchanged(prefix, since)).await?;
            fails(store.commit(put(prefix, "").if_unchanged(prefix, since)).await, Conflict, "changed");
        }
        Ok(())
    }

    async fn pages_cover_a_prefix_once_and_in_order(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        fill(&store, "p/", 13).await?;
        let head = store.commit(put("p", "").put("p0", "").delete("p/000004")).await?;
        let snapshot = Node::builder(store.clone()).start().await?.snapshot()?;
        let all = entries(&store, "p/").await?;
        for (limit, pages) in [(1, 12), (4, 3), (5, 3), (12, 1), (10_000, 1)] {
            let (mut seen, mut after) = (Vec::new(), None::<String>);
            for left in (0..pages).rev() {
                let page = store.list("p/", after.as_deref(), limit).await?;
                let mirrored = snapshot.page("p/", after.as_deref(), limit)?;
                assert_eq!((&page.entries, &page.next), (&mirrored.entries, &mirrored.next));
                assert_eq!((page.version, page.next.is_some()), (head, left > 0));
                seen.extend(page.entries);
                after = page.next;
            }
            assert_eq!(seen, all);
        }
        for (after, count) in [("a", 12), ("p/000004", 8), ("p/000012", 0), ("z", 0)] {
            assert_eq!(store.list("p/", Some(after), 100).await?.entries.len(), count, "after {after}");
            assert_eq!(snapshot.page("p/", Some(after), 100)?.entries.len(), count, "after {after}");
        }
        for limit in [0, 10_001] {
            fails(store.list("", None, limit).await, Invalid, "10,000");
        }
        Ok(())
    }

    async fn a_scan_shows_one_version_and_stops_when_its_visitor_fails(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let head = fill(&store, "s/", 3500).await?;
        let mut seen: Vec<Entry> = Vec::new();
        let visit = |entry| {
            if seen.is_empty() {
                let change = store.commit(put("s/003499", "second").put("s/new", "").delete("s/003000"));
                // On a thread of its own: a nested `block_on` here would swallow a wake-up meant for the scan.
                let runtime = tokio::runtime::Handle::current();
                std::thread::scope(|scope| scope.spawn(|| runtime.block_on(change)).join().unwrap())?;
            }
            seen.push(entry);
            Ok::<_, Error>(())
        };
        assert_eq!(store.scan("s/", visit).await?, head);
        assert!(seen.iter().map(Entry::key).eq((0..3500).map(|n| format!("s/{n:06}"))));
        assert!(seen.iter().all(|entry| entry.value() == b"first"));

        let mut visits = 0;
        let stopped = store.scan("s/", |_| { visits += 1; Err(anyhow::anyhow!("enough")) }).await;
        assert_eq!((stopped.unwrap_err().to_string().as_str(), visits), ("enough", 1));
        assert_eq!(text(store.get("s/003499").await?.as_ref()), Some("second"));
        Ok(())
    }
}
