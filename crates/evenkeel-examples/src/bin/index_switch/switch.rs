//! The work between the states. Evenkeel runs it on one server, once all of them are in the same state.

use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::{BoxError, Commit, Fence, StagedWork, Step};

use crate::database::Edit;
use crate::index::{STATE, State};
use crate::{App, queue};

const BATCH: usize = 200;

impl StagedWork for App {
    async fn run(&self, step: &Step) -> Result<Commit, BoxError> {
        let next = step.next().map(State::parse).transpose()?;
        Ok(self.prepare(State::parse(step.state())?, next, &step.fence()).await?)
    }
}

impl App {
    /// Begins to move the index to `goal`. Any server may carry the change out.
    pub async fn switch_to(&self, goal: State) -> Result<()> {
        let store = self.node.store();
        let path = State::of(store.get(STATE).await?.as_ref())?.path_to(goal);
        if self.skips_settle {
            return self.switch_without_settling(&path).await;
        }
        if path.len() > 1 {
            store.stage(STATE, path.into_iter().map(State::value)).await?;
        }
        Ok(())
    }

    /// Each arm is safe to repeat. What it returns is committed with the next state.
    async fn prepare(&self, state: State, next: Option<State>, fence: &Fence) -> Result<Commit> {
        match (state, next) {
            (State::WriteOnly, Some(State::Sync)) => self.backfill(fence).await?,
            // The queue comes a state early, so its consumers are there before anyone writes to it.
            (State::Sync, Some(State::CatchingUp)) => return queue::create(self.node.store()).await,
            (State::CatchingUp, Some(State::Sync)) => self.wait_for_empty_queue().await?,
            (State::Absent, None) => {
                self.database.commit(vec![Edit::ClearIndex], fence.clone()).await?;
                return Ok(Commit::new().delete_prefix(queue::PARTITIONS));
            }
            _ => {}
        }
        Ok(Commit::new())
    }

    /// Every writer keeps the index by now, so one pass over the older rows makes it whole.
    async fn backfill(&self, fence: &Fence) -> Result<()> {
        // The index's own ids too: a server that did not keep it yet may have deleted a row that another had indexed.
        let batch = "(SELECT id FROM people WHERE id >= $1 ORDER BY id LIMIT $2)
                     UNION (SELECT id FROM people_by_city WHERE id >= $1 ORDER BY id LIMIT $2) ORDER BY id LIMIT $2";
        let mut from = Some(i64::MIN);
        while let Some(first) = from {
            let rows = self.database.query(batch, &[&first, &(BATCH as i64)]).await?;
            let ids: Vec<i64> = rows.iter().map(|row| row.get(0)).collect();
            // A short batch reached the end. Rows that come after it are their writers' to index.
            from = ids.get(BATCH - 1).and_then(|last| last.checked_add(1));
            self.database.commit(vec![Edit::Reindex(ids)], fence.clone()).await?;
        }
        Ok(())
    }

    /// No writer queues any more, so a queue that is once empty stays so.
    async fn wait_for_empty_queue(&self) -> Result<()> {
        while !self.database.query("SELECT FROM index_queue LIMIT 1", &[]).await?.is_empty() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// The mistake that staged changes exist to prevent: the same states and work, with no wait for the others.
    async fn switch_without_settling(&self, path: &[State]) -> Result<()> {
        let claim = self.node.claim(STATE).await?.context("another switch is under way")?;
        for (position, state) in path.iter().enumerate() {
            let next = path.get(position + 1).copied();
            let commit = self.prepare(*state, next, &claim.fence()).await?;
            let commit = match next.unwrap_or(*state) {
                State::Absent => commit.delete(STATE),
                next => commit.put(STATE, next.value()),
            };
            self.node.commit(commit).await?;
        }
        Ok(claim.release().await?)
    }
}
