//! The race of a load with a change, in every order of its steps. Gates decide the order, never time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel::{Cache, Commit, Dependencies, Freshness, Node, Store};
use evenkeel_lab::Paused;
use tokio::sync::{Mutex, mpsc};

use super::stored;
use crate::support::{fill, on_demand, put};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    ReadSource,
    NameDependency,
    Return,
    Commit,
    Pull,
    SecondReader,
    CancelFirstReader,
}

/// How the node learns of the change.
#[derive(Clone, Copy, Debug, PartialEq)]
enum News {
    OfTheKey,
    OfAPrefix,
    ResyncAfterPruning,
    ResyncAfterRestore,
}

#[tokio::test(start_paused = true)]
async fn a_load_that_a_change_overtook_is_neither_kept_nor_given_to_a_later_reader() -> Result<()> {
    every_order(false, [News::OfTheKey, News::OfAPrefix]).await
}

#[tokio::test(start_paused = true)]
async fn nor_is_a_batch_load() -> Result<()> {
    every_order(true, [News::OfTheKey, News::OfAPrefix]).await
}

#[tokio::test(start_paused = true)]
async fn nor_is_a_load_that_a_resync_overtook() -> Result<()> {
    every_order(false, [News::ResyncAfterPruning, News::ResyncAfterRestore]).await?;
    every_order(true, [News::ResyncAfterPruning, News::ResyncAfterRestore]).await
}

#[tokio::test(start_paused = true)]
async fn a_load_is_kept_through_unrelated_changes_unless_they_are_too_many_to_remember() -> Result<()> {
    for (unrelated, loads) in [(2000, 1), (101_000, 2)] {
        let store = Paused::new(1).store();
        let node = on_demand(&store).no_mirror().start().await?;
        let (cache, gate) = gated_cache(&node, false);
        let reader = spawn_reader(&cache);
        run_until_idle().await;
        for half in ["x/", "y/"] {
            fill(&store, half, unrelated / 2).await?;
            node.read(Freshness::Latest).await?;
        }
        [Step::NameDependency, Step::ReadSource, Step::Return].into_iter().try_for_each(|step| gate.send(step))?;
        reader.await??;
        cache.get("t/raced").await?;
        assert_eq!(cache.stats().loads, loads);
    }
    Ok(())
}

async fn every_order(is_batch: bool, kinds: [News; 2]) -> Result<()> {
    use Step::*;
    let mut steps = vec![ReadSource, NameDependency, Return, Commit, Pull, SecondReader];
    let mut all = orders(&steps);
    steps.push(CancelFirstReader);
    all.extend(orders(&steps));
    assert_eq!(all.len(), 120 + 840);
    for (order, news) in all.iter().flat_map(|order| kinds.map(|news| (order, news))) {
        race(order, is_batch, news).await.with_context(|| format!("{news:?} in the order {order:?}"))?;
    }
    Ok(())
}

/// Every order in which the loader returns last of its steps, and the pull follows the commit.
fn orders(left: &[Step]) -> Vec<Vec<Step>> {
    if left.is_empty() {
        return vec![Vec::new()];
    }
    let may_go = |step: &&Step| match step {
        Step::Return => !left.contains(&Step::ReadSource) && !left.contains(&Step::NameDependency),
        Step::Pull => !left.contains(&Step::Commit),
        _ => true,
    };
    let starting_with = |first: &Step| {
        let (first, rest): (_, Vec<_>) = (*first, left.iter().copied().filter(|step| step != first).collect());
        orders(&rest).into_iter().map(move |order| [vec![first], order].concat())
    };
    left.iter().filter(may_go).flat_map(starting_with).collect()
}

async fn race(order: &[Step], is_batch: bool, news: News) -> Result<()> {
    let paused = Paused::new(1);
    let (store, empty) = (paused.store(), paused.memory.backup());
    store.commit(put("t/raced", "old")).await?;
    let node = on_demand(&store).no_mirror().start().await?;
    let (cache, gate) = gated_cache(&node, is_batch);
    let first = tokio::spawn({
        let (cache, keys) = (cache.clone(), ["t/raced", "bystander"].into_iter().take(1 + usize::from(is_batch)));
        async move { cache.read_many(keys.map(str::to_owned), Freshness::Default).await }
    });
    let mut second = None;
    for step in order {
        run_until_idle().await;
        match step {
            Step::ReadSource | Step::NameDependency | Step::Return => gate.send(*step)?,
            Step::Commit => {
                if news == News::ResyncAfterRestore {
                    paused.memory.restore(&empty);
                }
                let change =
                    if news == News::OfAPrefix { Commit::new().delete_prefix("t/") } else { put("t/raced", "new") };
                store.commit(change).await?;
                if news == News::ResyncAfterPruning {
                    store.prune(Duration::ZERO).await?;
                }
            }
            Step::Pull => drop(node.read(Freshness::Latest).await?),
            Step::SecondReader => second = Some(spawn_reader(&cache)),
            Step::CancelFirstReader => first.abort(),
        }
    }

    let is_before = |a, b| order.iter().position(|step| *step == a) < order.iter().position(|step| *step == b);
    let is_resync = matches!(news, News::ResyncAfterPruning | News::ResyncAfterRestore);
    let new = stored(&store, "t/raced").await?;
    let second = second.context("every order has a second reader")?.await??;
    if is_before(Step::Pull, Step::SecondReader) {
        ensure!(second == new, "a reader who came after the pull got {second:?}");
    } else {
        ensure!(cache.stats().loads == 1 + u64::from(is_batch), "the readers did not share: {:?}", cache.stats());
    }
    match first.await {
        Ok(values) => drop(values?),
        Err(error) => ensure!(error.is_cancelled()),
    }
    let last = spawn_reader(&cache).await??;
    ensure!(last == new, "the cache kept {last:?}");
    ensure!(node.status().resyncs == u64::from(is_resync));
    if is_batch {
        let before = cache.stats().loads;
        cache.get("bystander").await?;
        ensure!(cache.stats().loads - before == u64::from(is_resync), "only a resync drops the rest of the batch");
    }
    Ok(())
}

fn spawn_reader(cache: &Cache<String, String>) -> tokio::task::JoinHandle<Result<Option<String>>> {
    let cache = cache.clone();
    tokio::spawn(async move { Ok(cache.get("t/raced").await?.as_deref().cloned()) })
}

/// Paused time moves only when no task can run.
async fn run_until_idle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

/// The first load takes each step when it is sent. Later ones run freely.
fn gated_cache(node: &Node, is_batch: bool) -> (Cache<String, String>, mpsc::UnboundedSender<Step>) {
    let (gate, steps) = mpsc::unbounded_channel();
    let loader = Arc::new(GatedLoader { store: node.store().clone(), steps: steps.into(), has_begun: false.into() });
    let cache = match is_batch {
        true => node.cache().build_batch(move |batch| loader.clone().load(batch)),
        false => node.cache().build(move |key, depends_on| {
            let found = loader.clone().load(vec![(key, depends_on)]);
            async { anyhow::Ok(found.await?.pop().map(|(_, value)| value)) }
        }),
    };
    (cache, gate)
}

struct GatedLoader {
    store: Store,
    steps: Mutex<mpsc::UnboundedReceiver<Step>>,
    has_begun: AtomicBool,
}

impl GatedLoader {
    async fn load(self: Arc<Self>, batch: Vec<(String, Dependencies)>) -> Result<Vec<(String, String)>> {
        let is_gated = !self.has_begun.swap(true, Ordering::Relaxed);
        let mut found = Vec::new();
        for free_step in [Step::ReadSource, Step::NameDependency, Step::Return] {
            let step = if is_gated { self.steps.lock().await.recv().await.context("no gate")? } else { free_step };
            for (key, depends_on) in &batch {
                match step {
                    Step::ReadSource => found.extend(stored(&self.store, key).await?.map(|value| (key.clone(), value))),
                    Step::NameDependency => depends_on.key(key),
                    _ => {}
                }
            }
        }
        Ok(found)
    }
}
