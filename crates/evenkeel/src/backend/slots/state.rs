//! What a log adds up to at one position. Pure, and the same in every process.

use prost::Message;

use super::blob::Blob;
use super::command::{Command, Listed};
use super::{Position, Sizes, Slot, Slots};
use crate::backend::faults::{check_format, damaged};
use crate::backend::ledger::Ledger;
use crate::backend::ledger::image::Image;
use crate::backend::{FORMAT, Outcome, Renewal};
use crate::model::{Id, Result};

/// A large checkpoint is written less often: by one slot for this many of its bytes, up to eight times the least.
const CHECKPOINT_BYTES_PER_SLOT: u64 = 4096;
/// Commands in parts bring a checkpoint forward once they outweigh the last one, and this many parts.
const CHECKPOINT_PARTS: usize = 8;

#[derive(Clone)]
pub(super) struct State {
    pub(super) at: Position,
    pub(super) ledger: Ledger,
    /// The newest checkpoint. With none, it is empty and begun at 0.
    pub(super) checkpoint: Blob,
    /// Where the checkpoint before that was. The slots before it may go, so a process that keeps up never misses one.
    pub(super) trimmed: u64,
    /// The commands in parts that the remaining slots name, with those slots' numbers.
    named: Vec<(u64, Blob)>,
}

/// A slot's command, with the blob that it came in.
pub(super) type Fetched = (Command, Option<Blob>);

#[derive(Debug)]
pub(super) enum Answer {
    Commit(Outcome),
    Renewal(Renewal),
    /// How far the floor rose.
    Pruned(i64),
    /// The slots that a checkpoint set free. `None` if a newer one came first.
    Checkpoint(Option<std::ops::Range<u64>>),
    Done,
}

impl State {
    /// The state after a log's first slot.
    pub(super) fn begin(first: &Slot) -> Result<Self> {
        let [Listed::Inline(Command::Create(version, at))] = Listed::decode(&first.body)?[..] else {
            return Err(damaged("a log that does not begin with its namespace"));
        };
        let (ledger, at) = (Ledger::new(version, at), Position::default().after(first));
        Ok(Self { at, ledger, checkpoint: Blob::default(), trimmed: 0, named: Vec::new() })
    }

    pub(super) fn namespace(&self) -> Id {
        self.ledger.head().version.namespace
    }

    /// Moves past the slot that holds these commands.
    pub(super) fn apply<'a>(&mut self, slot: &Slot, commands: impl IntoIterator<Item = &'a Fetched>) -> Vec<Answer> {
        let answers = commands.into_iter().map(|command| self.run(command)).collect();
        self.at = self.at.after(slot);
        answers
    }

    pub(super) fn run(&mut self, (command, blob): &Fetched) -> Answer {
        self.named.extend(blob.map(|blob| (self.at.next, blob)));
        let ledger = &mut self.ledger;
        match command {
            Command::Commit(write, at) => {
                let objection = ledger.objection(write);
                return Answer::Commit(objection.unwrap_or_else(|| Outcome::Applied(ledger.apply(write, *at, *at))));
            }
            Command::Renew(record) => return Answer::Renewal(ledger.members.renew(record)),
            Command::Prune(cut) => return Answer::Pruned(ledger.prune(*cut)),
            Command::Checkpoint(blob) => return Answer::Checkpoint(self.adopt(*blob)),
            Command::Join(record) => ledger.members.join(record),
            Command::Expire(members) => ledger.members.expire(members),
            Command::Remove(members) => ledger.members.remove(members),
            Command::Evict(member) => ledger.members.evict(*member),
            Command::RequestReports(revision) => ledger.request_reports(*revision),
            Command::PutRow(row) => ledger.journal.put(row.clone()),
            Command::ClearRows(keys) => ledger.journal.clear(keys.clone()),
            Command::Create(..) => {}
        }
        Answer::Done
    }

    /// Whether a new slot may still name this blob.
    pub(super) fn may_name(&self, blob: Blob) -> bool {
        blob.begun > self.trimmed
    }

    /// Whether nothing needs this blob, now or at any later position.
    pub(super) fn is_garbage(&self, blob: Blob) -> bool {
        !self.may_name(blob) && self.named.iter().all(|(_, named)| *named != blob)
    }

    /// How many checkpoints have fallen due since the last. Whoever writes the slot that raises this makes one, so
    /// there is no herd, and one that dies is replaced an interval later.
    pub(super) fn checkpoints_due(&self, sizes: Sizes) -> u64 {
        let Blob { begun, bytes, .. } = self.checkpoint;
        let slots = (bytes / CHECKPOINT_BYTES_PER_SLOT).clamp(sizes.checkpoint_slots, 8 * sizes.checkpoint_slots);
        let logged: u64 = self.named.iter().filter(|(slot, _)| *slot >= begun).map(|(_, blob)| blob.bytes).sum();
        ((self.at.next - begun) / slots).max(logged / bytes.max((CHECKPOINT_PARTS * sizes.part_bytes) as u64))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let (named_by, named) = self.named.iter().copied().unzip();
        let stored = Stored {
            format: FORMAT,
            next: self.at.next,
            last: self.at.last,
            ledger: self.ledger.image(),
            checkpoint: self.checkpoint,
            trimmed: self.trimmed,
            named,
            named_by,
        };
        stored.encode_to_vec()
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let undecodable = |_| damaged("a checkpoint that cannot be decoded");
        check_format(Format::decode(bytes).map_err(undecodable)?.format)?;
        let stored = Stored::decode(bytes).map_err(undecodable)?;
        Ok(Self {
            at: Position { next: stored.next, last: stored.last },
            ledger: Ledger::from_image(stored.ledger)?,
            checkpoint: stored.checkpoint,
            trimmed: stored.trimmed,
            named: stored.named_by.into_iter().zip(stored.named).collect(),
        })
    }

    fn adopt(&mut self, checkpoint: Blob) -> Option<std::ops::Range<u64>> {
        (checkpoint.begun > self.checkpoint.begun).then_some(())?;
        let freed = self.trimmed..self.checkpoint.begun;
        (self.checkpoint, self.trimmed) = (checkpoint, freed.end);
        self.named.retain(|(slot, _)| *slot >= freed.end);
        Some(freed)
    }
}

/// A slot's commands. `None` if one is in parts, and those have been collected.
pub(super) async fn fetch(slots: &dyn Slots, slot: &Slot) -> Result<Option<Vec<Fetched>>> {
    let mut commands = Vec::new();
    for listed in Listed::decode(&slot.body)? {
        commands.push(match listed {
            Listed::Inline(command) => (command, None),
            Listed::InParts(blob) => {
                let Some(body) = blob.read(slots).await? else { return Ok(None) };
                match Listed::decode(&body)?.pop() {
                    Some(Listed::Inline(command)) => (command, Some(blob)),
                    _ => return Err(damaged("parts that hold no command")),
                }
            }
        });
    }
    Ok(Some(commands))
}

#[derive(Message)]
struct Format {
    #[prost(int64, tag = 1)]
    format: i64,
}

/// A checkpoint. Never reuse a tag.
#[derive(Message)]
struct Stored {
    #[prost(int64, tag = 1)]
    format: i64,
    #[prost(uint64, tag = 2)]
    next: u64,
    #[prost(int64, tag = 3)]
    last: Id,
    #[prost(message, required, tag = 4)]
    ledger: Image,
    #[prost(message, required, tag = 5)]
    checkpoint: Blob,
    #[prost(uint64, tag = 6)]
    trimmed: u64,
    #[prost(message, repeated, tag = 7)]
    named: Vec<Blob>,
    #[prost(uint64, repeated, tag = 8)]
    named_by: Vec<u64>,
}
