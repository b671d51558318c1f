//! Keeping the history within its limits, and purging values from it.

use std::time::Duration;

use super::walk::Walk;
use super::writes;
use crate::backend::journal::{Replaced, Row, headers_up_to, values_up_to};
use crate::model::{HistoryRetention, Result, check_key};
use crate::store::Store;

/// Its numbers are the age in milliseconds, and the bytes.
const RETENTION: &str = "retention";
/// Its first number is the time of the last prune.
const PRUNED: &str = "pruned";
/// The most rows' worth of bytes that one request removes.
const BATCH_BYTES: usize = 1 << 20;

impl Store {
    /// How much history the namespace keeps.
    pub async fn history_retention(&self) -> Result<HistoryRetention> {
        Ok(self.numbers(RETENTION).await?.map_or_else(HistoryRetention::default, |[age, bytes]| HistoryRetention {
            max_age: Duration::from_millis(age.cast_unsigned()),
            max_bytes: bytes.cast_unsigned(),
        }))
    }

    /// Sets that for the whole cluster, and prunes to it.
    pub async fn set_history_retention(&self, retention: HistoryRetention) -> Result<()> {
        let signed = |number: u128| number.try_into().unwrap_or(i64::MAX);
        self.store_numbers(RETENTION, [signed(retention.max_age.as_millis()), signed(retention.max_bytes.into())])
            .await?;
        self.prune_history().await.map(drop)
    }

    /// Forgets the history that is past its retention, and returns how many commits that was. Running nodes do this
    /// every few minutes.
    pub async fn prune_history(&self) -> Result<u64> {
        let (retention, journal, now) =
            (self.history_retention().await?, self.backend.journal(), self.env.wall_clock());
        let mut walk = Walk::from_head(self).await?;
        let (mut kept_bytes, mut forgotten, mut cuts, mut batch_bytes) = (0, 0, Vec::new(), BATCH_BYTES);
        while let Some(header) = walk.next(0).await? {
            kept_bytes += header.bytes as u64;
            let age = now.saturating_sub(Duration::from_millis(header.time.max(0).cast_unsigned()));
            if forgotten > 0 || kept_bytes > retention.max_bytes || age >= retention.max_age {
                if batch_bytes >= BATCH_BYTES {
                    cuts.push(header.revision);
                    batch_bytes = 0;
                }
                (forgotten, batch_bytes) = (forgotten + 1, batch_bytes + header.bytes);
            }
        }
        for cut in cuts.into_iter().rev() {
            // In this order, so that no header is ever without its values.
            self.request(|| journal.clear_rows(headers_up_to(cut))).await?;
            self.request(|| journal.clear_rows(values_up_to(cut))).await?;
        }
        // A prune that was cut short between the two has left values below the oldest header.
        if let Some(gap) = walk.gaps.last().filter(|gap| *gap.start() == 1 && forgotten == 0) {
            self.request(|| journal.clear_rows(values_up_to(gap.end().cast_signed()))).await?;
        }
        Ok(forgotten)
    }

    /// Removes every past value of a key from the history, and returns how many there were. Who changed it, and when,
    /// stays on record.
    ///
    /// The entry itself is left alone, so overwrite or delete it first. Backups keep what they have.
    pub async fn purge(&self, key: &str) -> Result<u64> {
        check_key(key)?;
        let (journal, mut walk, mut purged) = (self.backend.journal(), Walk::from_head(self).await?, 0);
        while let Some(header) = walk.next(0).await? {
            if header.values.is_none_or(|count| count == 0)
                || !header.open()?.2.iter().any(|change| writes(change, key))
            {
                continue;
            }
            for row in self.value_rows(header.revision).await? {
                let old = Replaced::read(&row);
                if old.key == key && old.value.is_some() {
                    let blank = old.purged(row);
                    self.request(|| journal.put_row(blank.clone())).await?;
                    purged += 1;
                }
            }
        }
        Ok(purged)
    }

    /// Prunes, unless some node has within `spacing`. A prune reads every header, which one node can do for all.
    pub(crate) async fn prune_history_if_due(&self, spacing: Duration) -> Result<()> {
        let now = self.env.wall_clock().as_millis() as i64;
        if self.numbers(PRUNED).await?.is_some_and(|[last, _]| u128::from(now.abs_diff(last)) < spacing.as_millis()) {
            return Ok(());
        }
        self.store_numbers(PRUNED, [now, 0]).await?;
        self.prune_history().await.map(drop)
    }

    async fn numbers(&self, key: &str) -> Result<Option<[i64; 2]>> {
        let journal = self.backend.journal();
        Ok(self.request(|| journal.rows(key.to_owned()..format!("{key}."), 1)).await?.pop().map(|row| row.numbers))
    }

    async fn store_numbers(&self, key: &str, numbers: [i64; 2]) -> Result<()> {
        let journal = self.backend.journal();
        self.request(|| journal.put_row(Row { key: key.to_owned(), numbers, ..Row::default() })).await
    }
}
