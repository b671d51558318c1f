//! Who changed what, what it was before, and undoing it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use evenkeel::ErrorKind::{Conflict, Invalid, UnknownVersion};
use evenkeel::{Commit, HistoryRetention, Node, PastValue, Store};
use evenkeel_lab::{Kind, on_stores};
use futures_util::future::try_join_all;

use crate::support::{SLOTS_TO_A_TRIM, entries, fails, fill, open, put, reopen, text};

const KEYS: [&str; 6] = ["a", "a/1", "a/2", "a/é", "b/1", "b/'\\"];

fn value(text: &str) -> PastValue {
    PastValue::Value(text.into())
}

fn random_commit(random: &mut fastrand::Rng, step: u8) -> Commit {
    let mut commit = Commit::new().touch("elsewhere").message(format!("step {step}"));
    for key in KEYS {
        commit = match random.u8(..8) {
            0 => commit.put(key, [step, 0, 0xFF]),
            1 => commit.put(key, ""),
            2 => commit.delete(key),
            _ => commit,
        };
    }
    ["a", "a/", ""].into_iter().filter(|_| random.u8(..10) == 0).fold(commit, Commit::delete_prefix)
}

on_stores! { always:
    async fn every_past_state_and_diff_is_as_it_was(kind: Kind) -> Result<()> {
        let ((_database, store), mut random) = (open(kind).await?, fastrand::Rng::with_seed(3));
        let mut states = vec![(store.head().await?, BTreeMap::new())];
        for step in 1..=20 {
            let version = store.commit(random_commit(&mut random, step)).await?;
            states.push((version, entries(&store, "").await?.into_iter().map(|it| (it.key().to_owned(), it)).collect()));
        }
        let past = |at: usize, key: &str| states[at].1.get(key).map_or(PastValue::Absent, |it| PastValue::Value(it.value().into()));
        let differs = |at: usize, key: &str| states[at].1.get(key) != states[at - 1].1.get(key);
        for (at, (version, state)) in states.iter().enumerate().skip(1) {
            let record = store.show(*version).await?;
            assert_eq!((record.message, record.has_values), (format!("step {at}"), true));
            let wanted = KEYS.iter().filter(|key| differs(at, key)).map(|key| (key.to_string(), past(at - 1, key), past(at, key)));
            let mut wanted: Vec<_> = wanted.collect();
            wanted.sort_by(|a, b| a.0.cmp(&b.0));
            assert_eq!(record.diffs.into_iter().map(|it| (it.key, it.before, it.after)).collect::<Vec<_>>(), wanted, "at {at}");
            let key = KEYS[at % KEYS.len()];
            assert_eq!(store.get_at(key, *version).await?.as_deref(), state.get(key).map(|it| it.value()), "{key} at {at}");
        }
        for key in KEYS {
            let (mut found, mut before) = (Vec::new(), Some(u64::MAX));
            while before.is_some() {
                let page = store.history(key, before, 3).await?;
                found.extend(page.records.into_iter().map(|it| (it.version, it.diffs[0].before.clone(), it.diffs[0].after.clone())));
                assert_eq!(page.gaps, []);
                before = page.next;
            }
            let wanted = (1..states.len()).rev().filter(|at| differs(*at, key)).map(|at| (states[at].0, past(at - 1, key), past(at, key)));
            assert_eq!(found, wanted.collect::<Vec<_>>(), "{key}");
        }
        Ok(())
    }

    async fn a_revert_is_one_commit_and_is_refused_over_a_later_change(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let peer = Node::builder(reopen(&database, &store).await?).start().await?;
        store.commit(put("a", "old").put("b", "old")).await?;
        let bad = store.commit(put("a", "bad").delete("b").put("c", "bad").author("Zoë").message("it's\n\"bad\"")).await?;
        let undone = store.settle(store.revert(bad).await?).await?;
        let held = peer.snapshot()?;
        assert_eq!(["a", "b", "c"].map(|key| text(held.get(key))), [Some("old"), Some("old"), None]);

        let [revert, reverted, _] = &store.log("", None, 10).await?.records[..] else { panic!("there are three commits") };
        assert_eq!((revert.version, &revert.message), (undone, &format!("Revert {bad}")));
        assert_eq!((&*reverted.author, &*reverted.message), ("Zoë", "it's\n\"bad\""));
        assert!(revert.author.contains('@'), "{revert:?}");
        let hour = Duration::from_secs(3600);
        assert!((SystemTime::now() - hour..SystemTime::now() + hour).contains(&revert.time), "{revert:?}");

        // The revert left c absent, and so it is again.
        store.commit(put("a", "later").put("c", "later")).await?;
        let head = store.commit(Commit::new().delete("c")).await?;
        fails(store.revert(undone).await, Conflict, r#""a", "c" changed since"#);
        let planned = store.plan_revert(head).await?;
        store.commit(put("c", "meanwhile")).await?;
        fails(store.commit(planned).await, Conflict, "\"c\"");
        fails(store.commit(put("k", "v").message("m".repeat(4097))).await, Invalid, "4,096");
        Ok(())
    }

    async fn writers_that_race_each_keep_what_they_really_replaced(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let write = async |writer: usize| {
            let own = reopen(&database, &store).await?;
            for round in 0..8 {
                let key = if round % 2 == 0 { "shared".to_owned() } else { format!("own/{writer}") };
                own.commit(put(key, format!("{writer}.{round}")).message(format!("{writer}.{round}"))).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..3).map(write)).await?;
        let mut held = PastValue::Absent;
        let records = store.history("shared", None, 100).await?.records;
        for record in records.iter().rev() {
            assert_eq!((&record.diffs[0].before, &record.diffs[0].after), (&held, &value(&record.message)));
            held = value(&record.message);
        }
        assert_eq!(records.len(), 12);
        Ok(())
    }

    async fn old_history_goes_by_size_and_by_age_and_a_value_can_be_purged(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let leaked = store.commit(put("secret", "hunter2").put("other", "1")).await?;
        let mended = store.commit(put("secret", "changed").put("other", "2")).await?;
        assert_eq!(store.purge("secret").await?, 1);
        fails(store.get_at("secret", leaked).await, UnknownVersion, "purged");
        fails(store.revert(mended).await, Conflict, "purged for \"secret\"");
        let before: Vec<_> = store.show(mended).await?.diffs.into_iter().map(|diff| diff.before).collect();
        assert_eq!(before, [value("1"), PastValue::Purged]);

        for fill in 0..6 {
            store.commit(put("large", vec![fill; 10_000])).await?;
        }
        let mut retention = HistoryRetention::default();
        retention.max_bytes = 35_000;
        store.set_history_retention(retention).await?;
        let other = reopen(&database, &store).await?;
        let log = other.log("", None, 100).await?;
        assert_eq!((log.records.len(), log.gaps, other.history_retention().await?), (3, vec![1..=5], retention));
        fails(store.show(mended).await, UnknownVersion, "no record");

        retention.max_age = Duration::ZERO;
        store.set_history_retention(retention).await?;
        assert_eq!((store.log("", None, 100).await?.gaps, entries(&store, "").await?.len()), (vec![1..=8], 3));
        Ok(())
    }
}

on_stores! { all:
    async fn what_cannot_be_kept_is_a_gap_and_never_a_failure(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        fill(&store, "many/", 10_001).await?;
        let wiped = store.commit(Commit::new().delete_prefix("many/")).await?;
        fails(store.revert(wiped).await, Conflict, "too many or too large to keep");
        assert!(entries(&store, "").await?.is_empty());

        let large = |fill| put("large", vec![fill; Commit::MAX_VALUE_BYTES]);
        store.commit(large(1)).await?;
        let replaced = store.show(store.commit(large(2).author("ops")).await?).await?;
        // The two values together are past etcd's limit on a request.
        assert_eq!((&*replaced.author, replaced.has_values), ("ops", kind != Kind::Etcd));
        Ok(())
    }
}

on_stores! { real:
    async fn a_writer_with_history_off_leaves_a_gap_and_nothing_is_guessed_across_it(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let first = store.commit(put("k", "1").put("still", "1")).await?;
        let hidden = Store::builder(&database.url()).history(false).open().await?.commit(put("k", "2")).await?;
        store.commit(put("k", "3")).await?;
        assert_eq!(store.log("", None, 10).await?.gaps, [2..=2]);
        fails(store.revert(hidden).await, UnknownVersion, "history off");
        fails(store.get_at("k", first).await, UnknownVersion, "gap");
        assert_eq!(store.get_at("k", hidden).await?, Some(b"2".into()));
        assert_eq!(store.get_at("still", first).await?, Some(b"1".into()));
        Ok(())
    }
}

on_stores! { [zookeeper, slow_pd]:
    async fn the_history_outlives_the_slots_that_it_was_written_in(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let first = store.commit(put("k", "first")).await?;
        for _ in 0..SLOTS_TO_A_TRIM {
            store.commit(put("k", "later")).await?;
        }
        assert_eq!(reopen(&database, &store).await?.get_at("k", first).await?, Some(b"first".into()));
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_node_keeps_the_history_within_its_retention() -> Result<()> {
    let (store, mut retention) = (Store::open("memory:").await?, HistoryRetention::default());
    retention.max_bytes = 1;
    store.set_history_retention(retention).await?;
    let node = Node::builder(store.clone()).start().await?;
    node.commit(put("k", "v")).await?;
    assert_eq!(store.log("", None, 10).await?.records.len(), 1);
    tokio::time::sleep(Duration::from_secs(600)).await;
    assert_eq!(store.log("", None, 10).await?.gaps, [1..=1]);
    Ok(())
}
