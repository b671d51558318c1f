//! A whole ledger in its stored form, which is Protocol Buffers. Never reuse a tag.

use std::time::Duration;

use prost::Message;

use super::members::Member;
use super::{CommitRecord, Ledger};
use crate::backend::MemberRecord;
use crate::backend::faults::damaged;
use crate::backend::journal::Row;
use crate::model::{ChangeKind, Entry, Id, Result, Revision, Version};

/// About what a commit's record, or an entry without its key and value, adds to an image.
const ROW_BYTES: usize = 48;

#[derive(Message)]
pub(in crate::backend) struct Image {
    #[prost(int64, tag = 1)]
    namespace: Id,
    #[prost(int64, tag = 2)]
    floor: Revision,
    #[prost(int64, tag = 3)]
    report_request: Revision,
    #[prost(message, repeated, tag = 4)]
    entries: Vec<StoredEntry>,
    #[prost(message, repeated, tag = 5)]
    tombstones: Vec<Tombstone>,
    /// The last is the head.
    #[prost(message, repeated, tag = 6)]
    commits: Vec<StoredCommit>,
    #[prost(message, repeated, tag = 7)]
    members: Vec<StoredMember>,
    #[prost(message, repeated, tag = 8)]
    journal: Vec<StoredRow>,
}

#[derive(Message)]
struct StoredEntry {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(bytes, tag = 2)]
    value: Vec<u8>,
    #[prost(int64, tag = 3)]
    revision: Revision,
    #[prost(int64, tag = 4)]
    commit: Id,
    #[prost(int64, tag = 5)]
    created_revision: Revision,
    #[prost(int64, tag = 6)]
    created_commit: Id,
}

#[derive(Message)]
struct Tombstone {
    #[prost(int64, tag = 1)]
    revision: Revision,
    #[prost(string, tag = 2)]
    kind: String,
    #[prost(string, tag = 3)]
    key: String,
}

#[derive(Message)]
struct StoredCommit {
    #[prost(int64, tag = 1)]
    revision: Revision,
    #[prost(int64, tag = 2)]
    commit: Id,
    #[prost(bytes, tag = 3)]
    request: Vec<u8>,
    #[prost(int64, tag = 4)]
    fingerprint: Id,
    /// Milliseconds since 1970.
    #[prost(uint64, tag = 5)]
    at: u64,
}

#[derive(Message)]
pub(in crate::backend) struct StoredMember {
    #[prost(int64, tag = 1)]
    id: Id,
    #[prost(int64, tag = 2)]
    sequence: i64,
    #[prost(uint64, tag = 3)]
    lease_nanos: u64,
    #[prost(string, tag = 4)]
    report: String,
    #[prost(bool, tag = 5)]
    is_expired: bool,
    #[prost(bool, tag = 6)]
    is_evicted: bool,
}

#[derive(Message)]
pub(in crate::backend) struct StoredRow {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(bytes, tag = 2)]
    value: Vec<u8>,
    #[prost(int64, tag = 3)]
    commit: Id,
    #[prost(int64, tag = 4)]
    first: i64,
    #[prost(int64, tag = 5)]
    second: i64,
}

impl Ledger {
    pub(in crate::backend) fn image(&self) -> Image {
        let entries = self.entries.values().map(|entry| StoredEntry {
            key: entry.key().to_owned(),
            value: entry.value().to_vec(),
            revision: entry.version().revision,
            commit: entry.version().commit,
            created_revision: entry.created().revision,
            created_commit: entry.created().commit,
        });
        let tombstones = self.history.iter().filter(|(_, kind, _)| *kind != ChangeKind::Put);
        let tombstones = tombstones.map(|(revision, kind, key)| Tombstone {
            revision: *revision,
            kind: kind.as_str().into(),
            key: key.clone(),
        });
        let commits = self.commits.values().map(|record| StoredCommit {
            revision: record.version.revision,
            commit: record.version.commit,
            request: record.request.into(),
            fingerprint: record.fingerprint,
            at: record.at.as_millis() as u64,
        });
        let members = self.members.0.values().map(|member| StoredMember {
            is_expired: member.is_expired,
            is_evicted: member.is_evicted,
            ..(&member.record).into()
        });
        Image {
            namespace: self.head.namespace,
            floor: self.floor,
            report_request: self.report_request,
            entries: entries.collect(),
            tombstones: tombstones.collect(),
            commits: commits.collect(),
            members: members.collect(),
            journal: self.journal.all().cloned().map(Into::into).collect(),
        }
    }

    pub(in crate::backend) fn from_image(image: Image) -> Result<Self> {
        let version = |revision, commit| Version { namespace: image.namespace, revision, commit };
        let head = image.commits.last().ok_or_else(|| damaged("a checkpoint with no commit"))?;
        let mut ledger = Self::new(version(head.revision, head.commit), Duration::ZERO);
        (ledger.floor, ledger.report_request) = (image.floor, image.report_request);
        ledger.commits.clear();
        for StoredCommit { revision, commit, request, fingerprint, at } in image.commits {
            let (request, at) = (request_id(request)?, Duration::from_millis(at));
            ledger.remember(CommitRecord { version: version(revision, commit), request, fingerprint, at });
        }
        for StoredEntry { key, value, revision, commit, created_revision, created_commit } in image.entries {
            ledger.put(Entry::new(&key, &value, version(revision, commit), (created_revision, created_commit)));
            if revision > ledger.floor {
                ledger.record(revision, ChangeKind::Put, &key);
            }
        }
        for Tombstone { revision, kind, key } in image.tombstones {
            ledger.record(revision, change_kind(&kind)?, &key);
        }
        for stored in image.members {
            let StoredMember { id, is_expired, is_evicted, .. } = stored;
            ledger.members.0.insert(id, Member { record: stored.into(), is_expired, is_evicted });
        }
        image.journal.into_iter().for_each(|row| ledger.journal.put(row.into()));
        Ok(ledger)
    }

    /// Roughly, without making one.
    pub(in crate::backend) fn image_bytes(&self) -> usize {
        self.bytes + self.journal.bytes + (self.entries.len() + self.history.len() + self.commits.len()) * ROW_BYTES
    }
}

impl From<&MemberRecord> for StoredMember {
    fn from(record: &MemberRecord) -> Self {
        let MemberRecord { id, sequence, lease, report } = record.clone();
        Self { id, sequence, lease_nanos: lease.as_nanos() as u64, report, is_expired: false, is_evicted: false }
    }
}

impl From<StoredMember> for MemberRecord {
    fn from(StoredMember { id, sequence, lease_nanos, report, .. }: StoredMember) -> Self {
        Self { id, sequence, lease: Duration::from_nanos(lease_nanos), report }
    }
}

impl From<Row> for StoredRow {
    fn from(Row { key, value, commit, numbers: [first, second] }: Row) -> Self {
        Self { key, value, commit, first, second }
    }
}

impl From<StoredRow> for Row {
    fn from(StoredRow { key, value, commit, first, second }: StoredRow) -> Self {
        Self { key, value, commit, numbers: [first, second] }
    }
}

pub(in crate::backend) fn request_id(bytes: Vec<u8>) -> Result<[u8; 16]> {
    bytes.try_into().map_err(|_| damaged("a request's id of the wrong length"))
}

pub(in crate::backend) fn change_kind(name: &str) -> Result<ChangeKind> {
    ChangeKind::parse(name).ok_or_else(|| damaged("an unknown kind of change"))
}
