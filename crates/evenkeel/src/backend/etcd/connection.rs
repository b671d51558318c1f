//! A connection to one member of etcd, and logging in on it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::io::AsyncReadExt;
use tokio_rustls::TlsConnector;
use tonic::metadata::AsciiMetadataValue;
use tonic::{Request, Status, Streaming};

use super::errors::{error, is_token_stale};
use super::layout::format_key;
use super::reply::Reply;
use super::wire::{Credentials, Step, Token, Txn, TxnReply};
use crate::backend::REQUEST_TIMEOUT;
use crate::backend::address::{Address, Endpoint, Options, Syntax, Vocabulary, malformed};
use crate::backend::faults::lost;
use crate::backend::grpc::{self, Call, Channel, Socket, Wire, transport};
use crate::backend::pool::{Connector, answered};
use crate::backend::tls::{Tls, TlsMode, refused_handshake};
use crate::model::{Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 2379;
const OPTIONS: Vocabulary = Vocabulary { read: &["tls", "cacert", "cert", "key"], harmless: "", unsupported: &[] };
const TXN: &str = "/etcdserverpb.KV/Txn";
const ALERT_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Cluster {
    address: Arc<Address>,
    tls: Tls,
}

pub(super) struct Session {
    channel: Channel,
    address: Arc<Address>,
    token: Mutex<Option<AsciiMetadataValue>>,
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
        Ok(Self { address: Arc::new(address), tls: Tls::verified_or_off(&options)? })
    }

    async fn session(&self, endpoint: Endpoint) -> Result<Session> {
        let scheme = if self.tls.mode == TlsMode::Off { "http" } else { "https" };
        let channel = Channel::over(self.dial(&endpoint).await?, scheme, &endpoint).await?;
        let session = Session { channel, address: self.address.clone(), token: Mutex::default() };
        session.log_in().await?;
        // A linearizable read, which a member that is hung or has no leader does not answer.
        session.call::<_, TxnReply>(TXN, Txn::of(vec![Step::get(format_key())])).await?;
        Ok(session)
    }

    async fn dial(&self, endpoint: &Endpoint) -> Result<Box<dyn Socket>> {
        let tcp = grpc::dial(endpoint).await?;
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
        session.channel.is_open()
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
        let messages = stream::iter([first]).chain(stream::pending()).boxed();
        self.channel.start(method, self.with_headers(messages)).await.map_err(error)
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
        self.channel.exchange(method, self.with_headers(stream::iter([request]).boxed())).await
    }

    fn with_headers<Q>(&self, messages: BoxStream<'static, Q>) -> Call<Q> {
        let mut request = Request::new(messages);
        // A member that is cut off from the leader then fails requests and watches, where it would have hung.
        request.metadata_mut().insert("hasleader", AsciiMetadataValue::from_static("true"));
        if let Some(token) = self.token.lock().clone() {
            request.metadata_mut().insert("token", token);
        }
        request
    }
}
