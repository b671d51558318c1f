//! Reads that go to the database. Each is a latest read: it covers every commit and outside write before it.

use std::future::Future;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinError;

use super::Store;
use crate::backend::{Head, PATIENCE, Pull, Pulled, Scan};
use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::key::{KeyRange, check_key, check_prefix};
use crate::version::Version;

/// A database may sort a large scan before it sends the first row.
const LONG_SCAN_PATIENCE: Duration = Duration::from_secs(30);

/// Entries in key order, as they were at one version.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// The head when the page was read.
    pub version: Version,
    /// The entries.
    pub entries: Vec<Entry>,
    /// If there are more entries, what to pass as `after` for the next page.
    pub next: Option<String>,
}

impl Page {
    /// The most entries in a page.
    pub const MAX_ENTRIES: usize = 10_000;
    /// A page stops early, sooner than hold more bytes of keys and values than this.
    pub const MAX_BYTES: usize = 16 << 20;

    /// Checks a request for a page, and returns the keys that it covers.
    pub(crate) fn range(prefix: &str, after: Option<&str>, limit: usize) -> Result<KeyRange> {
        check_prefix(prefix)?;
        after.map(check_prefix).transpose()?;
        if !(1..=Self::MAX_ENTRIES).contains(&limit) {
            return Err(Error::invalid(format!("a limit of {limit} is out of range; ask for 1 to 10,000 entries")));
        }
        Ok(after.into_iter().fold(KeyRange::under(prefix), KeyRange::after))
    }

    pub(crate) fn fill(version: Version, mut candidates: impl Iterator<Item = Entry>, limit: usize) -> Self {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let has_more = candidates.any(|entry| {
            bytes += entry.key_bytes().len() + entry.value().len();
            let is_full = entries.len() == limit || bytes > Self::MAX_BYTES;
            entries.extend((!is_full).then_some(entry));
            is_full
        });
        let next = entries.last().filter(|_| has_more).map(|entry| entry.key().to_owned());
        Self { version, entries, next }
    }
}

impl Store {
    /// The namespace's newest version.
    pub async fn head(&self) -> Result<Version> {
        Ok(self.latest_pull(&Pull::about(Vec::new())).await?.head.version)
    }

    /// One entry.
    pub async fn get(&self, key: &str) -> Result<Option<Entry>> {
        check_key(key)?;
        Ok(self.latest_scan(KeyRange::only(key), 1).await?.1.pop())
    }

    /// Up to `limit` entries under `prefix` whose keys follow `after`. Each page is read at its own version.
    pub async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Page> {
        let (head, entries) = self.latest_scan(Page::range(prefix, after, limit)?, limit + 1).await?;
        Ok(Page::fill(head.version, entries.into_iter(), limit))
    }

    /// Gives every entry under `prefix` to `visit`, in key order, and returns the one version that they are all from.
    ///
    /// It takes bounded memory. The database keeps a snapshot open until the last entry has been visited.
    pub async fn scan<E: From<Error>>(
        &self,
        prefix: &str,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<Version, E> {
        check_prefix(prefix)?;
        self.head().await?;
        let _turn = self.turn().await?;
        let mut visited = Ok(());
        let head = self.scan_all(vec![KeyRange::under(prefix)], |batch| {
            visited = batch.into_iter().try_for_each(&mut visit);
            visited.is_ok()
        });
        let head = head.await;
        visited?;
        Ok(head?.version)
    }

    pub(crate) async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        self.request(|| self.backend.pull(pull)).await
    }

    pub(crate) async fn latest_pull(&self, pull: &Pull) -> Result<Pulled> {
        self.latest(|| self.pull(pull), |pulled| pulled.head).await
    }

    /// Hands over batches for as long as `wants_more` says so.
    pub(crate) async fn scan_all(
        &self,
        ranges: Vec<KeyRange>,
        wants_more: impl FnMut(Vec<Entry>) -> bool,
    ) -> Result<Head> {
        let scan = Scan { ranges, limit: i64::MAX, patience: LONG_SCAN_PATIENCE };
        let ((sender, batches), (mut reply, head)) = (mpsc::channel(2), oneshot::channel());
        let backend = self.backend.clone();
        // A task shares a thread with the driver's. From `main`, every few rows would wake another thread.
        let task = self.env.spawn(async move {
            tokio::select! {
                biased;
                () = reply.closed() => {}
                head = backend.scan(&scan, sender) => drop(reply.send(head)),
            }
        });
        receive(batches, wants_more).await;
        if let Err(Ok(panic)) = task.await.map_err(JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
        let interrupted = |_| Error::unavailable("the runtime that ran this scan was shut down; read again");
        head.await.map_err(interrupted)?.map_err(super::harmless)
    }

    /// Stops as soon as it has more than a page's worth of bytes.
    async fn latest_scan(&self, range: KeyRange, limit: usize) -> Result<(Head, Vec<Entry>)> {
        let scan = Scan { ranges: vec![range], limit: limit as i64, patience: PATIENCE };
        let collect = || async {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            let (sender, batches) = mpsc::channel(2);
            let gather = receive(batches, |batch| {
                bytes += batch.iter().map(|entry| entry.value().len()).sum::<usize>();
                entries.extend(batch);
                bytes <= Page::MAX_BYTES
            });
            let (head, ()) = futures_util::join!(self.backend.scan(&scan, sender), gather);
            Ok((head?, entries))
        };
        self.latest(|| self.request(collect), |(head, _)| *head).await
    }

    /// Reads; and if that shows rows in the inbox, turns exactly those into commits and reads again.
    async fn latest<T, F: Future<Output = Result<T>>>(&self, read: impl Fn() -> F, head: fn(&T) -> Head) -> Result<T> {
        let first = read().await?;
        let Some(up_to) = head(&first).inbox else { return Ok(first) };
        drop(first);
        self.take_in_inbox(up_to).await?;
        read().await
    }
}

/// Returning drops the receiver, which ends the scan.
async fn receive(mut batches: mpsc::Receiver<Vec<Entry>>, mut wants_more: impl FnMut(Vec<Entry>) -> bool) {
    while batches.recv().await.is_some_and(&mut wants_more) {}
}
