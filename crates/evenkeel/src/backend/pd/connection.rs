//! One connection to one PD, and the keys under one root.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures_util::stream::{self, StreamExt};
use tonic::{Code, Request, Status, Streaming};

use super::wire::{LEADER_CHANGED, Members, Pair, Reply, WatchReply, WatchRequest};
use crate::backend::address::Endpoint;
use crate::backend::faults::{damaged, lost};
use crate::backend::grpc::{self, Call, Channel, Wire};
use crate::backend::pool::answered;
use crate::backend::slots::paxos::Disk;
use crate::backend::{REQUEST_TIMEOUT, Signal};
use crate::model::{Error, Result};

/// Signals are writes to this key, which every subscriber watches.
pub(super) const HINT: &str = "hint";
pub(super) const NOT_LEADER: &str = "it is not the leader";

pub(super) struct Connection {
    channel: Channel,
    root: String,
}

pub(super) struct Watch(Streaming<WatchReply>);

impl Connection {
    pub(super) async fn open(endpoint: &Endpoint, root: &str) -> Result<Self> {
        let channel = Channel::over(grpc::dial(endpoint).await?, "http", endpoint).await?;
        Ok(Self { channel, root: root.to_owned() })
    }

    /// `None` if this PD does not lead. It says so with a bare status, and no words.
    pub(super) async fn watch(&self, key: &str) -> Result<Option<Watch>> {
        let start = async {
            let request = one(WatchRequest { key: format!("{}{key}", self.root) });
            let mut replies = self.channel.start::<_, WatchReply>("/kv.KvService/watch", request).await?;
            replies.message().await.map(|first| first.map(|_| Watch(replies)))
        };
        let refused = |status: Status| match status.code() {
            Code::Unknown if std::error::Error::source(&status).is_none() => Ok(None),
            _ => Err(error(status)),
        };
        answered(REQUEST_TIMEOUT, async { start.await.or_else(refused) }).await
    }

    /// The leader's address, as it gives it out.
    pub(super) async fn leader(&self) -> Result<Endpoint> {
        let members: Members = self.ask("/pdpb.PD/GetMembers", ()).await?;
        let address = members.leader.grpc_address.rsplit_once(':');
        let endpoint = address.and_then(|(host, port)| Some((host.trim_matches(['[', ']']), port.parse().ok()?)));
        let (host, port) = endpoint.ok_or_else(|| Error::unavailable("PD names no leader"))?;
        Ok(Endpoint { host: host.to_owned(), port, ip: None })
    }

    async fn call(&self, method: &'static str, key: &str, value: String) -> Result<Reply> {
        let reply: Reply = self.ask(method, Pair { key: format!("{}{key}", self.root), value }).await?;
        match &reply.header.error {
            failure if failure.code == 0 => Ok(reply),
            // A write that lost its leader may be in the next one's log.
            failure => Err(lost(format!("PD failed the request: {:?}", failure.message))),
        }
    }

    async fn ask<A: Wire>(&self, method: &'static str, request: impl Wire) -> Result<A> {
        answered(REQUEST_TIMEOUT, async { self.channel.exchange(method, one(request)).await.map_err(error) }).await
    }
}

/// PD's values are text.
#[async_trait]
impl Disk for Connection {
    fn is_open(&self) -> bool {
        self.channel.is_open()
    }

    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.call("/kv.KvService/put", key, BASE64.encode(value)).await.map(drop)
    }

    async fn scan(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let pairs = self.call("/kv.KvService/scanPrefix", prefix, String::new()).await?.pairs;
        let decode = |(key, value): (String, String)| {
            Some((key.strip_prefix(&self.root)?.strip_prefix(prefix)?.to_owned(), BASE64.decode(value).ok()?))
        };
        pairs.into_iter().map(|pair| decode(pair).ok_or_else(|| damaged("a value that is not Base64"))).collect()
    }

    async fn delete_prefix(&self, prefix: &str) -> Result<()> {
        self.call("/kv.KvService/deletePrefix", prefix, String::new()).await.map(drop)
    }

    async fn send(&self, signal: Signal) -> Result<()> {
        self.call("/kv.KvService/put", HINT, signal.encode()).await.map(drop)
    }
}

impl Watch {
    /// The values of the next message, which has none if it only keeps the watch alive.
    pub(super) async fn next(&mut self) -> Result<Vec<String>> {
        match self.0.message().await.map_err(error)? {
            Some(reply) if reply.state != LEADER_CHANGED => {
                Ok(reply.events.into_iter().map(|event| event.current.value).collect())
            }
            _ => Err(lost("PD ended the watch, as it does when its leader changes")),
        }
    }
}

fn one<Q: Wire>(request: Q) -> Call<Q> {
    Request::new(stream::iter([request]).boxed())
}

fn error(status: Status) -> Error {
    if let Some(cause) = std::error::Error::source(&status) {
        return grpc::transport(cause);
    }
    let words = format!("{:?}: {:?}", status.code(), status.message());
    match status.code() {
        Code::Unimplemented => Error::incompatible(format!("the server is not PD ({words}); give PD's grpc.port")),
        Code::Unauthenticated | Code::PermissionDenied => {
            Error::incompatible(format!("PD refused the request ({words}); Evenkeel has no account to give it"))
        }
        _ => lost(words),
    }
}
