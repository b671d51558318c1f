//! Moving outside writers' touches from the inbox into commits.

use std::collections::BTreeSet;

use super::{Store, harmless};
use crate::backend::{InboxRow, Outcome};
use crate::change::ChangeKind;
use crate::commit::Commit;
use crate::error::Result;
use crate::key::MAX_KEY_BYTES;

impl Store {
    /// Takes in every visible row up to an id. There is no cursor, so a row that commits late is taken next time.
    pub(super) async fn take_in_inbox(&self, up_to: i64) -> Result<()> {
        loop {
            let rows = self.request(|| self.backend.inbox(up_to, Commit::MAX_OPERATIONS)).await?;
            if rows.is_empty() {
                return Ok(());
            }
            let touches: BTreeSet<_> = rows.iter().map(touch).collect();
            let commit =
                touches.into_iter().fold(Commit::new(), |commit, (kind, key)| commit.op(kind, key, Vec::new()));
            let mut write = self.prepare(commit);
            write.inbox = rows.iter().map(|row| row.id).collect();
            if let Outcome::Applied(version) = self.deliver(&mut write).await.map_err(harmless)? {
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
