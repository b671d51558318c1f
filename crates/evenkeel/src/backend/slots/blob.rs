//! Bytes that are too many for a slot. They are written first, in parts, and a slot then names them.

use futures_util::stream::{self, StreamExt, TryStreamExt};
use prost::Message;

use super::Slots;
use crate::model::{Id, Result};

const PARTS_AT_ONCE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub(super) struct Blob {
    /// Where the log was when the writing began. Once it is trimmed up to here, no new slot may name the blob, which
    /// is what makes it safe to collect the parts of a writer that seems to have died.
    #[prost(uint64, tag = 1)]
    pub(super) begun: u64,
    #[prost(int64, tag = 2)]
    pub(super) id: Id,
    #[prost(uint64, tag = 3)]
    pub(super) bytes: u64,
    #[prost(uint32, tag = 4)]
    parts: u32,
    /// If so, it holds the state at `begun`.
    #[prost(bool, tag = 5)]
    pub(super) is_checkpoint: bool,
}

impl Blob {
    /// Gives the bytes a name, and stores them under it.
    pub(super) async fn write(mut self, slots: &dyn Slots, bytes: &[u8], part_bytes: usize) -> Result<Self> {
        (self.bytes, self.parts) = (bytes.len() as u64, bytes.len().div_ceil(part_bytes) as u32);
        // One at a time, so that a renewal on the same connection waits for one part at most.
        for (name, part) in self.names().zip(bytes.chunks(part_bytes)) {
            slots.put_part(&name, part).await?;
        }
        Ok(self)
    }

    pub(super) fn new(begun: u64, id: Id, is_checkpoint: bool) -> Self {
        Self { begun, id, is_checkpoint, ..Self::default() }
    }

    /// `None` if a part is missing.
    pub(super) async fn read(self, slots: &dyn Slots) -> Result<Option<Vec<u8>>> {
        let parts = stream::iter(self.names()).map(|name| async move { slots.part(&name).await });
        let (mut parts, mut bytes) = (parts.buffered(PARTS_AT_ONCE), Vec::new());
        while let Some(part) = parts.try_next().await? {
            let Some(part) = part else { return Ok(None) };
            bytes.extend(part);
        }
        Ok(Some(bytes))
    }

    pub(super) async fn remove(self, slots: &dyn Slots) -> Result<()> {
        for name in self.names() {
            slots.remove_part(&name).await?;
        }
        Ok(())
    }

    /// The blob that a part's name describes.
    pub(super) fn of_part(name: &str) -> Option<Self> {
        let [kind, begun, id, bytes, parts, _] = name.split('-').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            begun: begun.parse().ok()?,
            id: Id::from_str_radix(id, 16).ok()?,
            bytes: bytes.parse().ok()?,
            parts: parts.parse().ok()?,
            is_checkpoint: kind == "checkpoint",
        })
    }

    /// No name begins with another, since some hosts can only go by prefixes.
    pub(super) fn names(self) -> impl Iterator<Item = String> {
        let Self { begun, id, bytes, parts, is_checkpoint } = self;
        let kind = if is_checkpoint { "checkpoint" } else { "command" };
        (0..parts).map(move |part| format!("{kind}-{begun:012}-{id:016x}-{bytes}-{parts}-{part:06}"))
    }
}
