//! What etcd's failures mean. Its status codes are too coarse, and its own client also goes by the words.

use tonic::{Code, Status};

use crate::backend::faults::{busy, lost};
use crate::backend::grpc::transport;
use crate::backend::tls::refused_handshake;
use crate::model::Error;

const FULL: &str = "etcd's storage quota is full, so nothing can be committed or reported and no node can join; compact \
    and defragment it or raise --quota-backend-bytes, and then run `etcdctl alarm disarm`";

pub(super) fn error(status: Status) -> Error {
    if let Some(cause) = std::error::Error::source(&status) {
        return transport(cause);
    }
    let words = status.message().replace(char::is_control, " ");
    let says = |phrase| words.contains(phrase);
    if says("request is too large") || says("received message larger than max") {
        Error::too_large("the request is larger than etcd's --max-request-bytes; split the commit, or raise that limit")
    } else if says("too many operations") {
        Error::too_large("the request has more parts than etcd's --max-txn-ops; split the commit, or raise that limit")
    } else if says("message length too large") || says("trying to send message larger than max") {
        Error::too_large("etcd's reply is too large; ask for less at once")
    } else if says("database space exceeded") {
        Error::incompatible(FULL)
    } else if says("authentication failed") {
        Error::incompatible("etcd refused the user or the password; check both")
    } else if says("user name is empty") {
        Error::incompatible("etcd demands authentication; add a user and a password to the URL")
    } else if status.code() == Code::PermissionDenied {
        Error::incompatible("etcd denied permission; grant the user's role readwrite on the prefix /evenkeel/")
    } else if says("has been compacted") {
        busy("etcd compacted its history during a long read; try again, or have it keep more")
    } else if says("no leader") || says("too many requests") || says("for learner") || is_token_stale(&status) {
        busy(format!("etcd turned the request away ({words}); check the health of its members"))
    } else if matches!(status.code(), Code::Unimplemented | Code::DataLoss) {
        Error::incompatible(format!("the server cannot be used ({words}); check that it is a sound etcd 3.4 or later"))
    } else {
        refused_handshake(&words).unwrap_or_else(|| lost(words))
    }
}

pub(super) fn is_full(error: &Error) -> bool {
    error.to_string() == FULL
}

/// Whether logging in again may help: the token expired, or accounts have changed since the last login.
pub(super) fn is_token_stale(status: &Status) -> bool {
    ["invalid auth token", "revision of auth store is old", "revision in header is old", "user name is empty"]
        .iter()
        .any(|phrase| status.message().contains(phrase))
}
