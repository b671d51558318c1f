//! Writing through a node.

use std::time::Duration;

use super::{Freshness, Node};
use crate::mirror::{Snapshot, check_mirrored};
use crate::model::{Commit, Condition, Detail, Error, ErrorKind, Result, Version, quoted};
use crate::runtime::Backoff;

const TRANSACT_WINDOW: Duration = Duration::from_secs(15);

impl Node {
    /// Applies a commit as [`Store::commit`](crate::Store::commit) does. Once it returns, this node's reads show it.
    pub async fn commit(&self, commit: Commit) -> Result<Version> {
        let shared = &self.shared;
        let version = shared.store.commit_unannounced(commit).await?;
        // The commit stands whatever becomes of these, so the caller gets its version.
        futures_util::join!(shared.store.announce(version), shared.catch_up_with(version));
        Ok(version)
    }

    /// Plans a commit from the latest snapshot, and applies it only if nothing under `prefix` has changed since.
    ///
    /// If something has, `plan` runs again on a newer snapshot, for up to 15 s. So `plan` can check rules that span
    /// many keys, as long as it reads only under `prefix`. An empty plan writes nothing.
    ///
    /// ```
    /// use evenkeel::{Commit, Error, Node, Store};
    ///
    /// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
    /// let node = Node::builder(Store::open("memory:").await?).start().await?;
    /// node.transact("labels/", |snapshot| {
    ///     let id = snapshot.try_list("labels/")?.count() + 1;
    ///     Ok::<_, Error>(Commit::new().put(format!("labels/{id}"), "person"))
    /// })
    /// .await?;
    /// assert!(node.snapshot()?.try_get("labels/1")?.is_some());
    /// # Ok(()) }
    /// ```
    pub async fn transact<E: From<Error>>(
        &self,
        prefix: &str,
        mut plan: impl FnMut(&Snapshot) -> Result<Commit, E>,
    ) -> Result<Version, E> {
        check_mirrored(&self.shared.settings.mirror, prefix)?;
        let env = &self.shared.env;
        let give_up = env.now() + TRANSACT_WINDOW;
        let mut backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(100));
        while env.now() < give_up {
            let snapshot = self.read(Freshness::Latest).await?;
            let (mut commit, since) = (plan(&snapshot)?, snapshot.version());
            drop(snapshot);
            if commit.ops.is_empty() {
                return Ok(since);
            }
            commit.conditions.insert(0, Condition::Unchanged(prefix.to_owned(), since));
            match self.commit(commit).await {
                Err(error) if *error.detail() == Detail::Refused(0) => env.back_off(&mut backoff).await,
                result => return Ok(result?),
            }
        }
        let message = format!("{} kept changing for 15s; try again, or use a narrower prefix", quoted(prefix));
        Err(Error::new(ErrorKind::Conflict, message).into())
    }
}
