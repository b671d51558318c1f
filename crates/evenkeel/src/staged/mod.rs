//! Taking an entry through a list of states, with no two servers ever more than one state apart.

mod progress;
mod runner;

pub use self::progress::Progress;
use self::progress::Record;
use crate::coordination::Fence;
use crate::model::{
    BoxError, Commit, Detail, Entry, Error, ErrorKind, Result, Version, check_key, check_prefix, quoted,
};
use crate::node::Node;
use crate::reconcile::Worker;
use crate::store::Store;

/// A change's progress is an ordinary entry under this prefix, for as long as it runs.
const PROGRESS_PREFIX: &str = "evenkeel/staged/";
const MOST_STATES: usize = 100;

/// The work between the states of a staged change, such as a backfill, or draining a queue.
///
/// ```
/// use evenkeel::{BoxError, Commit, Node, StagedWork, Step, Store};
///
/// struct BuildIndex;
///
/// impl StagedWork for BuildIndex {
///     async fn run(&self, step: &Step) -> Result<Commit, BoxError> {
///         if step.next() == Some("readable") {
///             // Every server now keeps the index up, so the older rows can be added to it.
///         }
///         Ok(Commit::new())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let node = Node::builder(Store::open("memory:").await?).start().await?;
/// node.run_staged("indexes/", BuildIndex)?;
///
/// node.store().stage("indexes/by_name", ["", "delete_only", "write_only", "readable"]).await?;
/// node.staged_finished("indexes/by_name").await?;
/// assert_eq!(node.snapshot()?.try_get("indexes/by_name")?.unwrap().value(), b"readable");
/// # Ok(()) }
/// ```
pub trait StagedWork: Send + Sync + 'static {
    /// Runs in each state, the first and the last too, once every server has that state and no older pin is left.
    ///
    /// What it returns is committed together with the move to the next state. If it fails or panics, it is tried
    /// again. It is cancelled if the change is turned back or the claim is lost. So it may run twice, and in part.
    fn run(&self, step: &Step) -> impl Future<Output = Result<Commit, BoxError>> + Send;
}

/// Where a staged change is, for its [`StagedWork`].
#[derive(Debug)]
pub struct Step {
    key: String,
    progress: Record,
    fence: Fence,
}

impl Step {
    /// The key of the entry that is being changed.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The state that every server is in.
    pub fn state(&self) -> &str {
        self.progress.state()
    }

    /// The state that follows this work, or `None` at the end.
    pub fn next(&self) -> Option<&str> {
        self.progress.next().map(|next| self.progress.states[next].as_str())
    }

    /// Whether the change is on its way back to its first state.
    pub fn is_turning_back(&self) -> bool {
        self.progress.is_turning_back
    }

    /// Whether this step has been begun before, here or on another server.
    pub fn is_repeat(&self) -> bool {
        self.progress.attempts > 1
    }

    /// The fence of the runner's claim, for writes that must not come from a runner that has been replaced.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }
}

impl Store {
    /// Begins to take the entry at `key` through `states`, which are its values. The empty state is no entry.
    ///
    /// The entry must be in the first state, with no other change under way. The work is done by the nodes that
    /// [run staged changes](Node::run_staged). Until it ends, nothing else may write the entry.
    pub async fn stage(&self, key: &str, states: impl IntoIterator<Item: Into<String>>) -> Result<Version> {
        let progress_key = progress_key(key)?;
        let states: Vec<String> = states.into_iter().map(Into::into).collect();
        if !(2..=MOST_STATES).contains(&states.len()) {
            return Err(Error::invalid("a staged change has 2 to 100 states; begin with the entry's present one"));
        }
        let progress = Record { states, ..Record::default() };
        let is_busy = || {
            let message = format!("a staged change to {} is under way; wait for it, or turn it back", quoted(key));
            Error::new(ErrorKind::Conflict, message)
        };
        // Asked first, since such a change has usually taken the entry out of the first state too.
        if self.read_progress(key).await?.is_some() {
            return Err(is_busy());
        }
        let commit = self.if_in_state(Commit::new().if_absent(&progress_key), key, progress.state()).await?;
        let staged = self.commit(commit.put_json(progress_key, &progress)?).await;
        staged.map_err(|error| if *error.detail() == Detail::Refused(0) { is_busy() } else { error })
    }

    /// The progress of the staged change to `key`, or `None` if none is under way.
    pub async fn staged(&self, key: &str) -> Result<Option<Progress>> {
        Ok(self.read_progress(key).await?.map(|(progress, _)| Progress(progress)))
    }

    /// Sends the staged change to `key` back to its first state, through each that it has passed.
    ///
    /// It is a [`Conflict`](ErrorKind::Conflict) if none is under way.
    pub async fn turn_back(&self, key: &str) -> Result<Version> {
        loop {
            let Some((progress, version)) = self.read_progress(key).await? else {
                let message = format!("no staged change to {} is under way; stage the states in reverse", quoted(key));
                return Err(Error::new(ErrorKind::Conflict, message));
            };
            if progress.is_turning_back {
                return Ok(version);
            }
            let turned = Record { is_turning_back: true, attempts: 0, error: None, ..progress };
            match self.write_progress(Commit::new(), key, version, Some(&turned)).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                result => return result,
            }
        }
    }

    async fn read_progress(&self, key: &str) -> Result<Option<(Record, Version)>> {
        let decode = |entry: Entry| match entry.json::<Record>() {
            Ok(progress) => Ok((progress.clone(), entry.version())),
            Err(_) => Err(Error::invalid(format!(
                "the entry {} is not the progress of a staged change; delete it, and keep your own entries out of \
                 \"evenkeel/\"",
                quoted(entry.key())
            ))),
        };
        self.get(&progress_key(key)?).await?.map(decode).transpose()
    }

    async fn write_progress(&self, with: Commit, key: &str, from: Version, to: Option<&Record>) -> Result<Version> {
        let key = progress_key(key)?;
        let commit = with.if_version(&key, from);
        self.commit(match to {
            Some(progress) => commit.put_json(key, progress)?,
            None => commit.delete(key),
        })
        .await
    }

    /// Adds the condition that the entry stays in `state`, which it must be in now.
    async fn if_in_state(&self, commit: Commit, key: &str, state: &str) -> Result<Commit> {
        match self.get(key).await? {
            None if state.is_empty() => Ok(commit.if_absent(key)),
            Some(entry) if entry.value() == state.as_bytes() => Ok(commit.if_version(key, entry.version())),
            _ => {
                let (key, state) = (quoted(key), quoted(state));
                Err(Error::new(
                    ErrorKind::Conflict,
                    format!("{key} is not in the state {state}; read it, and decide again"),
                ))
            }
        }
    }
}

impl Node {
    /// Offers this node to run the staged changes to keys under `prefix`, until it stops.
    ///
    /// Call it on every server. A claim keeps each change to one runner, and another takes over if that one dies.
    /// The offer keeps the node running until [`shutdown`](Self::shutdown).
    pub fn run_staged(&self, prefix: &str, work: impl StagedWork) -> Result<()> {
        self.start_staged(prefix, work).map(drop)
    }

    /// Like [`run_staged`](Self::run_staged), for an offer that you may [withdraw](Worker::stop).
    pub fn start_staged(&self, prefix: &str, work: impl StagedWork) -> Result<Worker> {
        let prefix = format!("{PROGRESS_PREFIX}{prefix}");
        check_prefix(&prefix)?;
        let ((worker, stop), node) = (Worker::new(), self.clone());
        self.shared().supervise("staged changes", async move { stop.or(runner::run(node, prefix, work)).await });
        Ok(worker)
    }

    /// Waits until no staged change to `key` is under way. The entry is then in its last state, or its first.
    pub async fn staged_finished(&self, key: &str) -> Result<()> {
        let mut feed = self.changes(progress_key(key)?).stream();
        while let Some(changes) = feed.next().await {
            if changes.is_ok() && self.store().staged(key).await?.is_none() {
                return self.shared().next_pull(None).await.map(drop);
            }
        }
        Err(self.shared().stale())
    }
}

fn progress_key(key: &str) -> Result<String> {
    let progress_key = format!("{PROGRESS_PREFIX}{key}");
    check_key(key).and(check_key(&progress_key)).map(|()| progress_key)
}
