//! The part of etcd's v3 gRPC API that is used, declared by hand so that building needs no `protoc`.

use std::ops::Range;

use prost::{Message, Oneof};

pub(super) type Key = Vec<u8>;

/// etcd limits the sum of a transaction's widths from the outermost to the innermost, so a narrow tree holds most.
const FAN_OUT: usize = 8;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Txn {
    #[prost(message, repeated, tag = "1")]
    pub(super) when: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub(super) then: Vec<Step>,
    #[prost(message, repeated, tag = "3")]
    pub(super) otherwise: Vec<Step>,
}

impl Txn {
    pub(super) fn new(when: Vec<Compare>, then: Vec<Step>) -> Self {
        Self { when, then, otherwise: Vec::new() }
    }

    /// etcd treats this as a read only if no step is nested.
    pub(super) fn of(steps: Vec<Step>) -> Self {
        Self::new(Vec::new(), steps)
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Compare {
    #[prost(int32, tag = "1")]
    relation: i32,
    #[prost(int32, tag = "2")]
    target: i32,
    #[prost(bytes = "vec", tag = "3")]
    key: Key,
    #[prost(int64, optional, tag = "4")]
    version: Option<i64>,
    #[prost(bytes = "vec", optional, tag = "7")]
    value: Option<Vec<u8>>,
}

/// A comparison of values fails if the key is missing.
impl Compare {
    const EQUAL: i32 = 0;
    const GREATER: i32 = 1;
    const LESS: i32 = 2;
    const OF_VERSION: i32 = 0;
    const OF_VALUE: i32 = 3;

    pub(super) fn absent(key: Key) -> Self {
        Self { relation: Self::EQUAL, target: Self::OF_VERSION, key, version: Some(0), value: None }
    }

    pub(super) fn present(key: Key) -> Self {
        Self { relation: Self::GREATER, ..Self::absent(key) }
    }

    pub(super) fn equal(key: Key, value: Vec<u8>) -> Self {
        Self { relation: Self::EQUAL, target: Self::OF_VALUE, key, version: None, value: Some(value) }
    }

    pub(super) fn less(key: Key, value: Vec<u8>) -> Self {
        Self { relation: Self::LESS, ..Self::equal(key, value) }
    }

    /// Both hold if the value is `start` and then at least one more byte, the first of which is below 0xFF.
    pub(super) fn begins(key: Key, start: Vec<u8>) -> Vec<Self> {
        let below = Self::less(key.clone(), [&start[..], &[0xFF]].concat());
        vec![Self { relation: Self::GREATER, ..Self::equal(key, start) }, below]
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Step {
    #[prost(oneof = "Action", tags = "1, 2, 3, 4")]
    action: Option<Action>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Action {
    #[prost(message, tag = "1")]
    Read(Read),
    #[prost(message, tag = "2")]
    Put(Put),
    #[prost(message, tag = "3")]
    Delete(Delete),
    #[prost(message, tag = "4")]
    Nested(Txn),
}

impl Step {
    pub(super) fn get(key: Key) -> Self {
        Read::one(key).into()
    }

    pub(super) fn count(keys: Range<Key>) -> Self {
        Read { count_only: true, ..Read::all(keys) }.into()
    }

    pub(super) fn put(key: Key, value: Vec<u8>) -> Self {
        Self::put_leased(key, value, 0)
    }

    pub(super) fn put_leased(key: Key, value: Vec<u8>, lease: i64) -> Self {
        Self { action: Some(Action::Put(Put { key, value, lease })) }
    }

    pub(super) fn delete(key: Key) -> Self {
        Self::delete_all(key..Key::new())
    }

    pub(super) fn delete_all(keys: Range<Key>) -> Self {
        Self { action: Some(Action::Delete(Delete { key: keys.start, end: keys.end })) }
    }

    pub(super) fn nested(txn: Txn) -> Self {
        Self { action: Some(Action::Nested(txn)) }
    }

    /// Any number of steps as one, in the same order.
    pub(super) fn tree(mut steps: Vec<Self>) -> Self {
        while steps.len() > FAN_OUT {
            let mut rest = steps.into_iter().peekable();
            steps = Vec::new();
            while rest.peek().is_some() {
                steps.push(Self::nested(Txn::of(rest.by_ref().take(FAN_OUT).collect())));
            }
        }
        Self::nested(Txn::of(steps))
    }
}

impl From<Read> for Step {
    fn from(read: Read) -> Self {
        Self { action: Some(Action::Read(read)) }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Read {
    #[prost(bytes = "vec", tag = "1")]
    key: Key,
    #[prost(bytes = "vec", tag = "2")]
    end: Key,
    #[prost(int64, tag = "3")]
    limit: i64,
    #[prost(int64, tag = "4")]
    revision: i64,
    #[prost(bool, tag = "7")]
    serializable: bool,
    #[prost(bool, tag = "9")]
    count_only: bool,
}

impl Read {
    pub(super) fn one(key: Key) -> Self {
        Self { key, ..Self::default() }
    }

    pub(super) fn all(keys: Range<Key>) -> Self {
        Self { key: keys.start, end: keys.end, ..Self::default() }
    }

    pub(super) fn first(limit: i64, keys: Range<Key>) -> Self {
        Self { limit, ..Self::all(keys) }
    }

    /// The member has answered at this revision already, so it need not ask the leader again.
    pub(super) fn at(self, revision: i64) -> Self {
        Self { revision, serializable: true, ..self }
    }
}

#[derive(Clone, PartialEq, Message)]
struct Put {
    #[prost(bytes = "vec", tag = "1")]
    key: Key,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
    #[prost(int64, tag = "3")]
    lease: i64,
}

#[derive(Clone, PartialEq, Message)]
struct Delete {
    #[prost(bytes = "vec", tag = "1")]
    key: Key,
    #[prost(bytes = "vec", tag = "2")]
    end: Key,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TxnReply {
    #[prost(message, optional, tag = "1")]
    pub(super) header: Option<Header>,
    #[prost(bool, tag = "2")]
    pub(super) succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    pub(super) answers: Vec<Answer>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Header {
    #[prost(int64, tag = "3")]
    pub(super) revision: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Answer {
    #[prost(message, optional, tag = "1")]
    pub(super) found: Option<Found>,
    #[prost(message, optional, tag = "4")]
    pub(super) nested: Option<TxnReply>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Found {
    #[prost(message, repeated, tag = "2")]
    pub(super) pairs: Vec<Pair>,
    #[prost(bool, tag = "3")]
    pub(super) has_more: bool,
    #[prost(int64, tag = "4")]
    pub(super) count: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Pair {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) key: Key,
    #[prost(bytes = "vec", tag = "5")]
    pub(super) value: Vec<u8>,
    #[prost(int64, tag = "6")]
    pub(super) lease: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    pub(super) create: Option<Watch>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Watch {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) key: Key,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct WatchReply {
    #[prost(bool, tag = "4")]
    pub(super) is_cancelled: bool,
    #[prost(string, tag = "6")]
    pub(super) reason: String,
    #[prost(message, repeated, tag = "11")]
    pub(super) events: Vec<Event>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Event {
    #[prost(message, optional, tag = "2")]
    pub(super) pair: Option<Pair>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Grant {
    #[prost(int64, tag = "1")]
    pub(super) seconds: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct KeepAlive {
    #[prost(int64, tag = "1")]
    pub(super) lease: i64,
}

/// The reply to a grant, and to a keep-alive.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Lease {
    #[prost(int64, tag = "2")]
    pub(super) id: i64,
    #[prost(int64, tag = "3")]
    pub(super) seconds: i64,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct Credentials {
    #[prost(string, tag = "1")]
    pub(super) user: String,
    #[prost(string, tag = "2")]
    pub(super) password: String,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct Token {
    #[prost(string, tag = "2")]
    pub(super) text: String,
}
