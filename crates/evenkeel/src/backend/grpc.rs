//! gRPC over one HTTP/2 connection. It never reconnects, so that no work in several requests can span a restore.

use futures_util::FutureExt;
use futures_util::stream::BoxStream;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::http::uri::{PathAndQuery, Uri};
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::address::{Endpoint, malformed};
use super::faults::{describe, lost};
use super::tls::refused_handshake;
use crate::model::{Error, Result};
use crate::runtime::Env;

const MAX_REPLY_BYTES: usize = 64 << 20;

pub(super) struct Channel {
    sender: SendRequest<Body>,
    origin: Uri,
    /// Ends the connection's tasks. Left alone they would wait for open streams, or for a silent peer.
    _tasks: DropGuard,
}

impl Channel {
    pub(super) async fn over(socket: impl Socket, scheme: &str, endpoint: &Endpoint) -> Result<Self> {
        let origin = format!("{scheme}://{endpoint}").parse().map_err(|_| malformed("a host is not a valid name"))?;
        let spawner = Spawner(CancellationToken::new());
        let tasks = spawner.0.clone().drop_guard();
        let handshake = http2::handshake(spawner.clone(), TokioIo::new(socket));
        let (sender, driver) = handshake.await.map_err(|cause| transport(&cause))?;
        hyper::rt::Executor::execute(&spawner, driver.map(drop));
        Ok(Self { sender, origin, _tasks: tasks })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    /// A call that has one reply.
    pub(super) async fn exchange<Q: Wire, A: Wire>(&self, method: &'static str, call: Call<Q>) -> Result<A, Status> {
        let mut replies = self.start(method, call).await?;
        let reply = replies.message().await?;
        // Reading to the end spares the server a cancellation.
        replies.trailers().await?;
        reply.ok_or_else(|| Status::unknown("the server ended the request with no reply"))
    }

    pub(super) async fn start<Q: Wire, A: Wire>(
        &self,
        method: &'static str,
        call: Call<Q>,
    ) -> Result<Streaming<A>, Status> {
        let sender = self.sender.clone();
        let service = tower::service_fn(move |request: hyper::Request<Body>| {
            let mut sender = sender.clone();
            async move { sender.send_request(request).await }.boxed()
        });
        let mut client = Grpc::with_origin(service, self.origin.clone()).max_decoding_message_size(MAX_REPLY_BYTES);
        Ok(client.streaming(call, PathAndQuery::from_static(method), ProstCodec::default()).await?.into_inner())
    }
}

pub(super) async fn dial(endpoint: &Endpoint) -> Result<TcpStream> {
    let tcp = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await;
    tcp.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp)).map_err(|cause| Error::unavailable(cause.to_string()))
}

pub(super) fn transport(cause: &(dyn std::error::Error + 'static)) -> Error {
    let words = describe(cause);
    refused_handshake(&words).unwrap_or_else(|| lost(words))
}

pub(super) type Call<Q> = Request<BoxStream<'static, Q>>;

pub(super) trait Wire: Message + Default + 'static {}
impl<T: Message + Default + 'static> Wire for T {}

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Socket for T {}

#[derive(Clone)]
struct Spawner(CancellationToken);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        Env::new(None).spawn(self.0.clone().run_until_cancelled_owned(task).map(drop));
    }
}
