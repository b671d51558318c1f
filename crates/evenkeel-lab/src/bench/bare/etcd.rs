//! A bare range of etcd keys over gRPC, with a watched key for messages.

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use prost::Message;
use tonic::Request;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

use super::{Bare, Messages, Visit, end_of};

/// Sorts apart from every prefix that is scanned.
const MESSAGE_KEY: &str = "!messages";
/// etcd's default limit on the operations in a transaction.
const MOST_OPERATIONS: usize = 128;

pub struct Table {
    endpoint: Endpoint,
    channel: Channel,
    root: String,
}

impl Table {
    pub async fn connect(url: &str, name: &str) -> Result<Self> {
        let endpoint = Endpoint::from_shared(url.to_owned())?;
        Ok(Self { channel: endpoint.connect().await?, endpoint, root: format!("/{name}/") })
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }

    async fn call<R: Message + Default + 'static>(
        &self,
        path: &'static str,
        body: impl Message + 'static,
    ) -> Result<R> {
        let mut client = Grpc::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        client.ready().await?;
        Ok(client.unary(Request::new(body), PathAndQuery::from_static(path), ProstCodec::default()).await?.into_inner())
    }

    async fn range(&self, range: Range) -> Result<Vec<Pair>> {
        Ok(self.call::<Found>("/etcdserverpb.KV/Range", range).await?.pairs)
    }
}

#[async_trait]
impl Bare for Table {
    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.call("/etcdserverpb.KV/Put", Put { key: self.key(key), value: value.to_vec() }).await
    }

    async fn insert(&self, keys: &[String], value: &[u8]) -> Result<()> {
        let mut calls = Vec::new();
        for keys in keys.chunks(MOST_OPERATIONS) {
            let steps = keys.iter().map(|key| Step { put: Some(Put { key: self.key(key), value: value.to_vec() }) });
            calls.push(self.call::<()>("/etcdserverpb.KV/Txn", Txn { steps: steps.collect() }));
        }
        try_join_all(calls).await.map(drop)
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.range(Range { key: self.key(key), end: String::new() }).await?.pop().map(|pair| pair.value))
    }

    async fn scan(&self, prefix: &str, visit: Visit<'_>) -> Result<()> {
        for pair in self.range(Range { key: self.key(prefix), end: self.key(&end_of(prefix)) }).await? {
            visit(&pair.key[self.root.len()..], &pair.value);
        }
        Ok(())
    }

    async fn notify(&self, message: &str) -> Result<()> {
        self.put(MESSAGE_KEY, message.as_bytes()).await
    }

    async fn listen(&self) -> Result<Messages> {
        let mut client = Grpc::new(self.endpoint.connect().await?);
        client.ready().await?;
        let watch = Watch { create: Some(Range { key: self.key(MESSAGE_KEY), end: String::new() }) };
        let requests = Request::new(stream::iter([watch]).chain(stream::pending()));
        let path = PathAndQuery::from_static("/etcdserverpb.Watch/Watch");
        let mut replies = client.streaming(requests, path, ProstCodec::<Watch, Events>::default()).await?.into_inner();
        replies.message().await?.context("etcd did not confirm the watch")?;
        let text = |event: Event| anyhow::Ok(String::from_utf8(event.pair.unwrap_or_default().value)?);
        let batches = replies.err_into::<anyhow::Error>();
        Ok(batches.map_ok(move |reply| stream::iter(reply.events).map(text)).try_flatten().boxed())
    }
}

#[derive(Message)]
struct Put {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(bytes, tag = 2)]
    value: Vec<u8>,
}

#[derive(Message)]
struct Txn {
    #[prost(message, repeated, tag = 2)]
    steps: Vec<Step>,
}

#[derive(Message)]
struct Step {
    #[prost(message, optional, tag = 2)]
    put: Option<Put>,
}

#[derive(Message)]
struct Range {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(string, tag = 2)]
    end: String,
}

#[derive(Message)]
struct Found {
    #[prost(message, repeated, tag = 2)]
    pairs: Vec<Pair>,
}

#[derive(Message)]
struct Pair {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(bytes, tag = 5)]
    value: Vec<u8>,
}

#[derive(Message)]
struct Watch {
    #[prost(message, optional, tag = 1)]
    create: Option<Range>,
}

#[derive(Message)]
struct Events {
    #[prost(message, repeated, tag = 11)]
    events: Vec<Event>,
}

#[derive(Message)]
struct Event {
    #[prost(message, optional, tag = 2)]
    pair: Option<Pair>,
}
