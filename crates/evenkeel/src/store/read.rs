//! Reads that go to the database. Each covers every commit before it, and a version that one returns covers every
//! outside write before it too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinError;

use super::Store;
use crate::backend::{Head, Pull, Pulled, REQUEST_TIMEOUT, Scan, half_restored};
use crate::model::{Commit, Entry, Error, KeyRange, Page, Result, Version, check_key, check_prefix};

/// A database may sort a large scan before it sends the first row.
const LONG_SCAN_TIMEOUT: Duration = Duration::from_secs(30);

impl Store {
    /// The namespace's newest version.
    pub async fn head(&self) -> Result<Version> {
        Ok(self.latest_pull(&Pull::about(Vec::new())).await?.head.version)
    }

    /// One entry.
    pub async fn get(&self, key: &str) -> Result<Option<Entry>> {
        check_key(key)?;
        Ok(self.read_page(vec![KeyRange::only(key)], 1, false).await?.1.pop())
    }

    /// Up to `limit` entries under `prefix` whose keys follow `after`. Each page is read at its own version.
    pub async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Page> {
        let range = Page::range(prefix, after, limit)?;
        let (head, entries) =
            self.latest(|| self.read_page(vec![range.clone()], limit + 1, true), |(head, _)| *head).await?;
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
        let wants_more = |entry| {
            visited = visit(entry);
            visited.is_ok()
        };
        let head = self.scan_all(&[prefix.to_owned()], wants_more).await;
        visited?;
        Ok(head?.version)
    }

    /// The entries of these keys, which need not all be from one version.
    pub(super) async fn get_all(&self, keys: &BTreeSet<String>) -> Result<BTreeMap<String, Entry>> {
        // So few that the largest values still fit in a page.
        const AT_ONCE: usize = Page::MAX_BYTES / Commit::MAX_VALUE_BYTES;
        let mut all = BTreeMap::new();
        for keys in Vec::from_iter(keys).chunks(AT_ONCE) {
            let (_, entries) = self.read_page(keys.iter().map(|key| KeyRange::only(key)).collect(), 1, false).await?;
            all.extend(entries.into_iter().map(|entry| (entry.key().to_owned(), entry)));
        }
        Ok(all)
    }

    pub(crate) async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        let pulled = self.request(|| self.backend.pull(pull)).await?;
        whole(pulled.head).map(|_| pulled)
    }

    pub(crate) async fn latest_pull(&self, pull: &Pull) -> Result<Pulled> {
        let pull = &Pull { reads_inbox: true, ..pull.clone() };
        self.latest(|| self.pull(pull), |pulled| pulled.head).await
    }

    /// Gives every entry under these prefixes to `visit`, for as long as that asks for more.
    pub(crate) async fn scan_all(&self, prefixes: &[String], visit: impl FnMut(Entry) -> bool) -> Result<Head> {
        let ranges = prefixes.iter().map(|prefix| KeyRange::under(prefix)).collect();
        let scan = Scan { ranges, limit: i64::MAX, reads_inbox: false, timeout: LONG_SCAN_TIMEOUT };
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
        receive(batches, visit).await;
        if let Err(Ok(panic)) = task.await.map_err(JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
        let interrupted = |_| Error::unavailable("the runtime that ran this scan was shut down; read again");
        whole(head.await.map_err(interrupted)?.map_err(Error::harmless)?)
    }

    /// Stops as soon as it has more than a page's worth of bytes.
    async fn read_page(&self, ranges: Vec<KeyRange>, limit: usize, reads_inbox: bool) -> Result<(Head, Vec<Entry>)> {
        let scan = Scan { ranges, limit: limit as i64, reads_inbox, timeout: REQUEST_TIMEOUT };
        let collect = || async {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            let (sender, batches) = mpsc::channel(2);
            let gather = receive(batches, |entry| {
                bytes += entry.value().len();
                entries.push(entry);
                bytes <= Page::MAX_BYTES
            });
            let (head, ()) = futures_util::join!(self.backend.scan(&scan, sender), gather);
            Ok((whole(head?)?, entries))
        };
        self.request(collect).await
    }

    /// Reads; and if that shows rows in the inbox, has commits cover those and reads again.
    async fn latest<T, F: Future<Output = Result<T>>>(&self, read: impl Fn() -> F, head: fn(&T) -> Head) -> Result<T> {
        let first = read().await?;
        let Some(up_to) = head(&first).inbox else { return Ok(first) };
        drop(first);
        self.take_in_inbox(up_to).await?;
        read().await
    }
}

fn whole(head: Head) -> Result<Head> {
    if head.is_whole { Ok(head) } else { Err(half_restored()) }
}

/// Returning drops the receiver, which ends the scan.
async fn receive(mut batches: mpsc::Receiver<Vec<Entry>>, mut wants_more: impl FnMut(Entry) -> bool) {
    while batches.recv().await.is_some_and(|batch| batch.into_iter().all(&mut wants_more)) {}
}
