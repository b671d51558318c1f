//! Reading a transaction's answers in order, and going on from them at the same etcd revision.

use std::ops::Range;
use std::time::Duration;

use super::connection::Session;
use super::wire::{Answer, Found, Key, Pair, Read, Txn, TxnReply};
use crate::backend::faults::lost;
use crate::model::Result;

/// So few that the largest values still fit in a reply.
pub(super) const FIRST_PAGE: i64 = 32;
const LARGEST_PAGE: i64 = 8192;
/// What a reply should hold. etcd limits a page only by its count of keys.
pub(super) const PAGE_BYTES: usize = 4 << 20;

pub(super) struct Reply {
    pub(super) succeeded: bool,
    /// etcd's own revision, which counts every write to the cluster.
    pub(super) snapshot: i64,
    answers: std::vec::IntoIter<Answer>,
}

impl From<TxnReply> for Reply {
    fn from(reply: TxnReply) -> Self {
        let snapshot = reply.header.map_or(0, |header| header.revision);
        Self { succeeded: reply.succeeded, snapshot, answers: reply.answers.into_iter() }
    }
}

impl Reply {
    pub(super) fn found(&mut self) -> Result<Found> {
        self.answers.next().and_then(|answer| answer.found).ok_or_else(|| lost("etcd's reply lacks an answer"))
    }

    pub(super) fn value(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(self.found()?.pairs.pop().map(|pair| pair.value))
    }

    /// Whether each transaction held, in a [tree](super::wire::Step::tree) of `count` that only compare.
    pub(super) fn verdicts(&mut self, count: usize) -> Result<Vec<bool>> {
        fn leaves(reply: TxnReply) -> Vec<bool> {
            let verdict =
                |inner: TxnReply| if inner.answers.is_empty() { vec![inner.succeeded] } else { leaves(inner) };
            reply.answers.into_iter().filter_map(|answer| answer.nested).flat_map(verdict).collect()
        }
        let verdicts = self.answers.next().and_then(|answer| answer.nested).map(leaves);
        verdicts.filter(|verdicts| verdicts.len() == count).ok_or_else(|| lost("etcd's reply lacks a verdict"))
    }
}

/// A range of keys as it was at one etcd revision, in pages that are sized by the page before.
pub(super) struct Pages<'a> {
    session: &'a Session,
    timeout: Duration,
    snapshot: i64,
    rest: Option<Range<Key>>,
    at_hand: Option<Found>,
    size: i64,
}

impl<'a> Pages<'a> {
    /// `first` is the first page, if it came with the reply that set the snapshot.
    pub(super) fn new(
        session: &'a Session,
        timeout: Duration,
        snapshot: i64,
        keys: Range<Key>,
        first: Option<Found>,
    ) -> Self {
        Self { session, timeout, snapshot, rest: Some(keys), at_hand: first, size: FIRST_PAGE }
    }

    /// The next page. One that has to be fetched has no more than `wanted` keys.
    pub(super) async fn next(&mut self, wanted: i64) -> Result<Option<Vec<Pair>>> {
        let Some(keys) = self.rest.take().filter(|keys| wanted > 0 && !keys.is_empty()) else { return Ok(None) };
        let Found { pairs, has_more, .. } = match self.at_hand.take() {
            Some(page) => page,
            None => self.fetch(&keys, wanted).await?,
        };
        let bytes: usize = pairs.iter().map(|pair| pair.key.len() + pair.value.len()).sum();
        let fitting = (pairs.len() * PAGE_BYTES / bytes.max(1)) as i64;
        self.size = fitting.min(self.size * 8).clamp(2, LARGEST_PAGE);
        self.rest = pairs.last().filter(|_| has_more).map(|last| [&last.key[..], &[0]].concat()..keys.end);
        Ok(Some(pairs))
    }

    async fn fetch(&mut self, keys: &Range<Key>, wanted: i64) -> Result<Found> {
        loop {
            let read = Read::first(self.size.min(wanted), keys.clone()).at(self.snapshot);
            match self.session.txn(self.timeout, Txn::of(vec![read.into()])).await {
                // Large values followed small ones.
                Err(error) if error.is_too_large() && self.size > FIRST_PAGE => self.size = FIRST_PAGE,
                reply => return reply?.found(),
            }
        }
    }
}
