//! One HTTP/2 connection to one member. It never reconnects, so that a read in pages cannot span a restore.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::stream::{self, StreamExt};
use hyper::client::conn::http2::{self, SendRequest};
use hyper::http::uri::{PathAndQuery, Uri};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use prost::Message;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::metadata::AsciiMetadataValue;
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::errors::{error, is_token_stale, transport};
use super::layout::format_key;
use super::reply::Reply;
use super::wire::{Credentials, Step, Token, Txn, TxnReply};
use crate::backend::REQUEST_TIMEOUT;
use crate::backend::address::{Address, Endpoint, Options, Syntax, Vocabulary, malformed};
use crate::backend::faults::lost;
use crate::backend::pool::{Connector, answered};
use crate::backend::tls::{Tls, TlsMode, refused_handshake};
use crate::model::{Error, ErrorKind, Result};
use crate::runtime::Env;

const DEFAULT_PORT: u16 = 2379;
const OPTIONS: Vocabulary = Vocabulary { read: &["tls", "cacert", "cert", "key"], harmless: "", unsupported: &[] };
const TXN: &str = "/etcdserverpb.KV/Txn";
const MAX_REPLY_BYTES: usize = 64 << 20;
const ALERT_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Cluster {
    address: Arc<Address>,
    tls: Tls,
}

pub(super) struct Session {
    sender: SendRequest<Body>,
    origin: Uri,
    address: Arc<Address>,
    token: Mutex<Option<AsciiMetadataValue>>,
    /// Ends the connection's tasks. Left alone they would wait for open streams, or for a silent peer.
    _tasks: DropGuard,
}

impl Cluster {
    pub(super) fn new(url: &str) -> Result<Self> {
        let options = Options::from_url(url.strip_prefix("etcd:").unwrap_or(url), Syntax::Uri, &[&OPTIONS])?;
        let address = Address::new(&options, DEFAULT_PORT)?;
        if address.hosts.iter().any(Endpoint::is_socket) {
            return Err(malformed("etcd is reached over TCP; name a host"));
        }
        if address.database.is_some() {
            return Err(malformed("etcd has no databases; remove the path, and use a namespace to keep data apart"));
        }
        if address.user.is_none() && address.has_password() {
            return Err(malformed("it gives a password but no user; add the user"));
        }
        let files = ["cacert", "cert", "key"].map(|name| options.get(name));
        let mode = match (options.get("tls"), files.iter().any(Option::is_some)) {
            (None | Some("false"), false) => TlsMode::Off,
            (None | Some("true"), _) => TlsMode::VerifyName,
            (Some("false"), true) => return Err(malformed("it names certificates, but turns TLS off; remove one")),
            (Some(_), _) => return Err(malformed("the option tls is neither true nor false")),
        };
        let tls = Tls::new(mode, files)?;
        Ok(Self { address: Arc::new(address), tls })
    }

    async fn session(&self, endpoint: Endpoint) -> Result<Session> {
        let scheme = if self.tls.mode == TlsMode::Off { "http" } else { "https" };
        let origin = format!("{scheme}://{endpoint}").parse().map_err(|_| malformed("a host is not a valid name"))?;
        let spawner = Spawner(CancellationToken::new());
        let tasks = spawner.0.clone().drop_guard();
        let stream = TokioIo::new(self.dial(&endpoint).await?);
        let (sender, driver) = http2::handshake(spawner.clone(), stream).await.map_err(|e| transport(&e))?;
        hyper::rt::Executor::execute(&spawner, driver.map(drop));
        let session = Session { sender, origin, address: self.address.clone(), token: Mutex::default(), _tasks: tasks };
        session.log_in().await?;
        // A linearizable read, which a member that is hung or has no leader does not answer.
        session.call::<_, TxnReply>(TXN, Txn::of(vec![Step::get(format_key())])).await?;
        Ok(session)
    }

    async fn dial(&self, endpoint: &Endpoint) -> Result<Box<dyn Socket>> {
        let tcp = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await;
        let tcp = tcp.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp));
        let tcp = tcp.map_err(|cause| Error::unavailable(cause.to_string()))?;
        if self.tls.mode == TlsMode::Off {
            return Ok(Box::new(tcp));
        }
        let mut config = self.tls.client_config(None)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        let name = ServerName::try_from(endpoint.host.clone()).map_err(|_| malformed("a host is not a valid name"))?;
        Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, tcp).await.map_err(|e| transport(&e))?))
    }

    /// Looks for the reason why a member hung up on a new connection.
    async fn explain(&self, endpoint: &Endpoint, error: Error) -> Error {
        if self.tls.mode == TlsMode::Off {
            return Error::unavailable(format!("{error} (if etcd demands TLS, add cacert=FILE or tls=true)"));
        }
        // TLS 1.3 refuses a client's certificate after the handshake, and a client that writes first may miss that.
        if let Ok(mut socket) = self.dial(endpoint).await
            && let Ok(Err(alert)) = tokio::time::timeout(ALERT_WAIT, socket.read_u8()).await
        {
            return refused_handshake(&alert.to_string()).unwrap_or(error);
        }
        error
    }
}

#[async_trait]
impl Connector for Cluster {
    type Connection = Session;

    async fn connect(&self) -> Result<Session> {
        let attempt = |endpoint: Endpoint| async move {
            match self.session(endpoint.clone()).await {
                Err(error) if error.kind() == ErrorKind::Indeterminate => Err(self.explain(&endpoint, error).await),
                result => result,
            }
        };
        self.address.connect(attempt).await
    }

    fn is_usable(&self, session: &Session) -> bool {
        !session.sender.is_closed()
    }
}

impl Session {
    pub(super) async fn txn(&self, timeout: Duration, txn: Txn) -> Result<Reply> {
        answered(timeout, self.call::<_, TxnReply>(TXN, txn)).await.map(Reply::from)
    }

    /// Any other request that has one reply.
    pub(super) async fn ask<Q: Wire + Clone, A: Wire>(&self, method: &'static str, request: Q) -> Result<A> {
        answered(REQUEST_TIMEOUT, self.call(method, request)).await
    }

    /// Sends one message, and leaves the stream open for as long as the session lasts.
    pub(super) async fn open_stream<Q: Wire, A: Wire>(&self, method: &'static str, first: Q) -> Result<Streaming<A>> {
        self.start(method, stream::iter([first]).chain(stream::pending()).boxed()).await.map_err(error)
    }

    async fn call<Q: Wire + Clone, A: Wire>(&self, method: &'static str, request: Q) -> Result<A> {
        let spare = self.address.user.is_some().then(|| request.clone());
        match (self.exchange(method, request).await, spare) {
            // A request with an expired token had no effect.
            (Err(status), Some(request)) if is_token_stale(&status) => {
                self.log_in().await?;
                self.exchange(method, request).await.map_err(error)
            }
            (result, _) => result.map_err(error),
        }
    }

    async fn log_in(&self) -> Result<()> {
        let Some(user) = self.address.user.clone() else { return Ok(()) };
        let password = self.address.password("ETCDCTL_PASSWORD")?.unwrap_or_default();
        *self.token.lock() = None;
        match self.exchange("/etcdserverpb.Auth/Authenticate", Credentials { user, password }).await {
            Ok(Token { text }) => {
                let mut token: AsciiMetadataValue = text.parse().map_err(|_| lost("etcd's token is not text"))?;
                token.set_sensitive(true);
                *self.token.lock() = Some(token);
                Ok(())
            }
            // Clients get their passwords first, so that an operator can then turn authentication on.
            Err(status) if status.message().contains("authentication is not enabled") => Ok(()),
            Err(status) => Err(error(status)),
        }
    }

    async fn exchange<Q: Wire, A: Wire>(&self, method: &'static str, request: Q) -> Result<A, Status> {
        let mut replies = self.start(method, stream::iter([request]).boxed()).await?;
        let reply = replies.message().await?;
        // Reading to the end spares the server a cancellation.
        replies.trailers().await?;
        reply.ok_or_else(|| Status::unknown("etcd ended the request with no reply"))
    }

    async fn start<Q: Wire, A: Wire>(
        &self,
        method: &'static str,
        messages: stream::BoxStream<'static, Q>,
    ) -> Result<Streaming<A>, Status> {
        let mut request = Request::new(messages);
        // A member that is cut off from the leader then fails requests and watches, where it would have hung.
        request.metadata_mut().insert("hasleader", AsciiMetadataValue::from_static("true"));
        if let Some(token) = self.token.lock().clone() {
            request.metadata_mut().insert("token", token);
        }
        let sender = self.sender.clone();
        let service = tower::service_fn(move |request: hyper::Request<Body>| {
            let mut sender = sender.clone();
            async move { sender.send_request(request).await }.boxed()
        });
        let mut client = Grpc::with_origin(service, self.origin.clone()).max_decoding_message_size(MAX_REPLY_BYTES);
        Ok(client.streaming(request, PathAndQuery::from_static(method), ProstCodec::default()).await?.into_inner())
    }
}

pub(super) trait Wire: Message + Default + 'static {}
impl<T: Message + Default + 'static> Wire for T {}

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

#[derive(Clone)]
struct Spawner(CancellationToken);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        Env::new(None).spawn(self.0.clone().run_until_cancelled_owned(task).map(drop));
    }
}
