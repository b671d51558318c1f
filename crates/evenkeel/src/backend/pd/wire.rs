//! The few messages of PD's gRPC API that Evenkeel uses, with only the fields that it needs.

use std::collections::BTreeMap;

use prost::Message;

/// The request of `put`, and without a value that of `scanPrefix` and `deletePrefix`.
#[derive(Message)]
pub(super) struct Pair {
    #[prost(string, tag = 2)]
    pub(super) key: String,
    #[prost(string, tag = 3)]
    pub(super) value: String,
}

#[derive(Message)]
pub(super) struct Reply {
    #[prost(message, required, tag = 1)]
    pub(super) header: Header,
    #[prost(btree_map = "string, string", tag = 2)]
    pub(super) pairs: BTreeMap<String, String>,
}

#[derive(Message)]
pub(super) struct Header {
    #[prost(message, required, tag = 2)]
    pub(super) error: Failure,
}

#[derive(Message)]
pub(super) struct Failure {
    /// Zero for success.
    #[prost(int32, tag = 1)]
    pub(super) code: i32,
    #[prost(string, tag = 2)]
    pub(super) message: String,
}

#[derive(Message)]
pub(super) struct WatchRequest {
    #[prost(string, tag = 3)]
    pub(super) key: String,
}

#[derive(Message)]
pub(super) struct WatchReply {
    #[prost(message, repeated, tag = 2)]
    pub(super) events: Vec<Event>,
    #[prost(int32, tag = 4)]
    pub(super) state: i32,
}

pub(super) const LEADER_CHANGED: i32 = 2;

#[derive(Message)]
pub(super) struct Event {
    #[prost(message, required, tag = 1)]
    pub(super) current: Watched,
}

#[derive(Message)]
pub(super) struct Watched {
    #[prost(string, tag = 2)]
    pub(super) value: String,
}

#[derive(Message)]
pub(super) struct Members {
    #[prost(message, required, tag = 3)]
    pub(super) leader: Member,
}

#[derive(Message)]
pub(super) struct Member {
    #[prost(string, tag = 4)]
    pub(super) grpc_address: String,
}
