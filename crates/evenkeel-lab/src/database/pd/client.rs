//! A small client of PD, with nothing of Evenkeel's.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use prost::Message;
use tonic::Request;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

pub(crate) struct PdClient(Channel);

impl PdClient {
    pub(crate) async fn connect(address: SocketAddr) -> Result<Self> {
        Ok(Self(Endpoint::from_shared(format!("http://{address}"))?.connect().await?))
    }

    pub(crate) async fn put(&self, key: &str, value: &str) -> Result<()> {
        self.call::<Found>("/kv.KvService/put", key, value).await?.header.check()
    }

    /// Empty if there is none.
    pub(crate) async fn get(&self, key: &str) -> Result<String> {
        let found: Got = self.call("/kv.KvService/get", key, "").await?;
        found.header.check().map(|()| found.value)
    }

    pub(crate) async fn scan(&self, prefix: &str) -> Result<BTreeMap<String, String>> {
        let found: Found = self.call("/kv.KvService/scanPrefix", prefix, "").await?;
        found.header.check().map(|()| found.pairs)
    }

    /// The values that are put from now on.
    pub(crate) async fn watch(&self, key: &str) -> Result<BoxStream<'static, Result<String>>> {
        let (request, path) =
            (Request::new(Watch { key: key.into() }), PathAndQuery::from_static("/kv.KvService/watch"));
        let codec = ProstCodec::<Watch, Events>::default();
        let mut replies = self.ready().await?.server_streaming(request, path, codec).await?.into_inner();
        replies.message().await?.context("PD did not confirm the watch")?;
        let values = |reply: Events| stream::iter(reply.events).map(|event| Ok(event.current.value));
        Ok(replies.err_into::<anyhow::Error>().map_ok(values).try_flatten().boxed())
    }

    async fn call<R: Message + Default + 'static>(&self, path: &'static str, key: &str, value: &str) -> Result<R> {
        let (request, path) =
            (Request::new(Pair { key: key.into(), value: value.into() }), PathAndQuery::from_static(path));
        Ok(self.ready().await?.unary(request, path, ProstCodec::default()).await?.into_inner())
    }

    async fn ready(&self) -> Result<Grpc<Channel>> {
        let mut client = Grpc::new(self.0.clone()).max_decoding_message_size(usize::MAX);
        client.ready().await?;
        Ok(client)
    }
}

impl Header {
    fn check(&self) -> Result<()> {
        ensure!(self.error.code == 0, "PD failed the request: {}", self.error.message);
        Ok(())
    }
}

#[derive(Message)]
struct Pair {
    #[prost(string, tag = 2)]
    key: String,
    #[prost(string, tag = 3)]
    value: String,
}

#[derive(Message)]
struct Header {
    #[prost(message, required, tag = 2)]
    error: Failure,
}

#[derive(Message)]
struct Failure {
    #[prost(int32, tag = 1)]
    code: i32,
    #[prost(string, tag = 2)]
    message: String,
}

#[derive(Message)]
struct Found {
    #[prost(message, required, tag = 1)]
    header: Header,
    #[prost(btree_map = "string, string", tag = 2)]
    pairs: BTreeMap<String, String>,
}

#[derive(Message)]
struct Got {
    #[prost(message, required, tag = 1)]
    header: Header,
    #[prost(string, tag = 2)]
    value: String,
}

#[derive(Message)]
struct Watch {
    #[prost(string, tag = 3)]
    key: String,
}

#[derive(Message)]
struct Events {
    #[prost(message, repeated, tag = 2)]
    events: Vec<Event>,
}

#[derive(Message)]
struct Event {
    #[prost(message, required, tag = 1)]
    current: Watched,
}

#[derive(Message)]
struct Watched {
    #[prost(string, tag = 2)]
    value: String,
}
