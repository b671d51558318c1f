//! Random commits, pulls and prunes, held against a plain map.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel::{Commit, Entry, ErrorKind, Freshness, Store, Version};
use evenkeel_lab::{Kind, eventually, on_stores};
use fastrand::Rng;

use crate::support::{entries, on_demand, open};

const KEYS: [&str; 8] = ["a", "a/", "a/1", "a/2", "a/2/x", "ab", "b/1", "b/2"];
const PREFIXES: [&str; 6] = ["", "a", "a/", "a/2", "b/", "c/"];
const MIRRORS: [&str; 3] = ["", "a/", "b"];
const STEPS: usize = 150;

on_stores! { always:
    async fn a_store_and_its_nodes_behave_as_a_plain_map(kind: Kind) -> Result<()> {
        for seed in 1..=3 {
            let (_database, store) = open(kind).await?;
            run(&store, Rng::with_seed(seed)).await.with_context(|| format!("with seed {seed}"))?;
        }
        Ok(())
    }
}

async fn run(store: &Store, mut random: Rng) -> Result<()> {
    let mut model = Model { history: vec![(store.head().await?, Vec::new())], ..Model::default() };
    let mut nodes = Vec::new();
    for prefix in MIRRORS {
        nodes.push((prefix, on_demand(store).mirror(prefix).start().await?));
    }
    let mut refusals = 0;
    for step in 0..STEPS {
        match random.usize(..40) {
            0 => {
                let head = model.history.len() - 1;
                ensure!(store.prune(Duration::ZERO).await? == (head - model.floor) as u64, "prune at step {step}");
                model.floor = head;
            }
            1..10 => {
                let (prefix, node) = &nodes[random.usize(..nodes.len())];
                let snapshot = eventually("a pull", async || node.read(Freshness::Latest).await.ok()).await?;
                ensure!(snapshot.version() == model.head(), "the version of {prefix:?} at step {step}");
                model.compare(prefix, snapshot.list("")).with_context(|| format!("{prefix:?} at step {step}"))?;
            }
            _ => {
                let (commit, holds) = model.conditions(&mut random);
                let ops = Op::several(&mut random);
                let commit = ops.iter().fold(commit, |commit, op| op.add_to(commit));
                match (store.commit(commit.clone()).await, holds) {
                    (Ok(version), true) => model.apply(version, ops),
                    (Err(error), false) if error.kind() == ErrorKind::Conflict => refusals += 1,
                    (outcome, _) => anyhow::bail!("step {step} gave {outcome:?} for {commit:?}"),
                }
                model.compare("", &entries(store, "").await?).with_context(|| format!("after {commit:?}"))?;
            }
        }
    }
    ensure!(refusals >= 10 && model.history.len() >= 30, "the run had too little of both outcomes to show anything");
    Ok(())
}

/// In the order in which a commit applies them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Op {
    DeletePrefix(&'static str),
    TouchPrefix(&'static str),
    Put(&'static str, u8),
    Delete(&'static str),
    Touch(&'static str),
}

impl Op {
    fn several(random: &mut Rng) -> Vec<Self> {
        let mut ops: Vec<Self> = Vec::new();
        for _ in 0..random.usize(1..=4) {
            let (key, prefix) = (pick(random, &KEYS), pick(random, &PREFIXES));
            let op = match random.usize(..12) {
                0 => Self::DeletePrefix(prefix),
                1 => Self::TouchPrefix(prefix),
                2 | 3 => Self::Delete(key),
                4 => Self::Touch(key),
                _ => Self::Put(key, random.u8(..)),
            };
            if ops.iter().all(|other| other.target() != op.target()) {
                ops.push(op);
            }
        }
        ops
    }

    /// The key, and whether it is a prefix.
    fn target(&self) -> (&str, bool) {
        match *self {
            Self::DeletePrefix(prefix) | Self::TouchPrefix(prefix) => (prefix, true),
            Self::Put(key, _) | Self::Delete(key) | Self::Touch(key) => (key, false),
        }
    }

    fn reaches_under(&self, prefix: &str) -> bool {
        let (key, is_prefix) = self.target();
        key.starts_with(prefix) || is_prefix && prefix.starts_with(key)
    }

    fn add_to(&self, commit: Commit) -> Commit {
        match *self {
            Self::DeletePrefix(prefix) => commit.delete_prefix(prefix),
            Self::TouchPrefix(prefix) => commit.touch_prefix(prefix),
            Self::Put(key, value) => commit.put(key, [value]),
            Self::Delete(key) => commit.delete(key),
            Self::Touch(key) => commit.touch(key),
        }
    }
}

#[derive(Debug, PartialEq)]
struct Row {
    value: Vec<u8>,
    version: Version,
    created: Version,
}

#[derive(Default)]
struct Model {
    rows: BTreeMap<&'static str, Row>,
    /// Indexed by revision.
    history: Vec<(Version, Vec<Op>)>,
    floor: usize,
}

impl Model {
    fn head(&self) -> Version {
        self.history[self.history.len() - 1].0
    }

    /// A commit with random conditions, and whether they all hold.
    fn conditions(&self, random: &mut Rng) -> (Commit, bool) {
        (0..random.usize(..=2)).fold((Commit::new(), true), |(commit, so_far), _| {
            let (key, prefix) = (pick(random, &KEYS), pick(random, &PREFIXES));
            let revision = self.history.len().saturating_sub(random.usize(1..=4));
            let (recent, row) = (self.history[revision].0, self.rows.get(key));
            let (commit, holds) = match random.usize(..5) {
                0 => (commit.if_absent(key), row.is_none()),
                1 => (commit.if_present(key), row.is_some()),
                2 => {
                    let version = row.filter(|_| random.bool()).map_or(recent, |row| row.version);
                    (commit.if_version(key, version), row.is_some_and(|row| row.version == version))
                }
                _ => {
                    let mut later = self.history[revision + 1..].iter().flat_map(|(_, ops)| ops);
                    let holds = revision >= self.floor && !later.any(|op| op.reaches_under(prefix));
                    (commit.if_unchanged(prefix, recent), holds)
                }
            };
            (commit, so_far && holds)
        })
    }

    fn apply(&mut self, version: Version, mut ops: Vec<Op>) {
        ops.sort();
        for op in &ops {
            match *op {
                Op::DeletePrefix(prefix) => self.rows.retain(|key, _| !key.starts_with(prefix)),
                Op::Delete(key) => drop(self.rows.remove(key)),
                Op::Put(key, value) => {
                    let created = self.rows.get(key).map_or(version, |row| row.created);
                    self.rows.insert(key, Row { value: vec![value], version, created });
                }
                Op::Touch(_) | Op::TouchPrefix(_) => {}
            }
        }
        self.history.push((version, ops));
    }

    fn compare<'a>(&self, prefix: &str, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        let row =
            |entry: &Entry| Row { value: entry.value().into(), version: entry.version(), created: entry.created() };
        let found: Vec<_> = entries.into_iter().map(|entry| (entry.key(), row(entry))).collect();
        let expected: Vec<_> = self.rows.iter().filter(|(key, _)| key.starts_with(prefix)).collect();
        let is_equal = found.iter().map(|(key, row)| (key, row)).eq(expected.iter().copied());
        ensure!(is_equal, "found {found:?}, and expected {expected:?}");
        Ok(())
    }
}

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}
