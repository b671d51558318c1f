//! Moving outside writers' touches from the inbox into commits.

use std::collections::BTreeSet;

use super::Store;
use crate::backend::{InboxRow, Outcome};
use crate::model::{ChangeKind, Commit, Error, MAX_KEY_BYTES, Result};

/// Past this many batches in one go, each becomes one touch of the prefix that its keys share. A pull waits for the
/// inbox, and a bulk update recorded key by key could outlast the lease.
const EXACT_BATCHES: usize = 10;

impl Store {
    /// Takes in every visible row up to an id. There is no cursor, so a row that commits late is taken next time.
    pub(super) async fn take_in_inbox(&self, up_to: i64) -> Result<()> {
        let Some(tracking) = self.backend.tracking() else { return Ok(()) };
        let mut batches = 0;
        loop {
            let rows = self.request(|| tracking.inbox(up_to, Commit::MAX_OPERATIONS)).await?;
            let mut touches: BTreeSet<_> = rows.iter().map(touch).collect();
            let Some(shared) = touches.iter().map(|(_, key)| key.as_str()).reduce(common_prefix) else { return Ok(()) };
            batches += 1;
            if batches > EXACT_BATCHES && touches.len() > 1 {
                touches = BTreeSet::from([(ChangeKind::TouchPrefix, shared.to_owned())]);
            }
            let commit =
                touches.into_iter().fold(Commit::new(), |commit, (kind, key)| commit.op(kind, key, Vec::new()));
            let mut write = self.prepare(commit);
            write.inbox = rows.iter().map(|row| row.id).collect();
            if let Outcome::Applied(version) = self.deliver(&mut write).await.map_err(Error::harmless)? {
                self.announce(version).await;
            }
            if rows.len() < Commit::MAX_OPERATIONS {
                return Ok(());
            }
        }
    }
}

/// What is not a valid key widens to the longest prefix of it that is valid: too wide a touch costs only a reload.
fn touch(row: &InboxRow) -> (ChangeKind, String) {
    let bytes = row.touched.as_deref().unwrap_or_default();
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let text = text.split(char::is_control).next().unwrap_or_default();
    let valid = &text[..text.floor_char_boundary(MAX_KEY_BYTES)];
    let is_key = !row.is_prefix && !valid.is_empty() && valid.len() == bytes.len();
    (if is_key { ChangeKind::Touch } else { ChangeKind::TouchPrefix }, valid.to_owned())
}

fn common_prefix<'a>(a: &'a str, b: &'a str) -> &'a str {
    &a[..a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_a_key_widens_to_the_prefix_that_can() {
        let read = |bytes: &[u8]| touch(&InboxRow { id: 1, touched: Some(bytes.into()), is_prefix: false });
        assert_eq!(read(b"a/1"), (ChangeKind::Touch, "a/1".to_owned()));
        for (bytes, prefix) in [(&b"a/\n1"[..], "a/"), (b"a/\xff1", "a/"), (b"", "")] {
            assert_eq!(read(bytes), (ChangeKind::TouchPrefix, prefix.to_owned()));
        }
    }
}
