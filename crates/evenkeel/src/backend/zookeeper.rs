//! ZooKeeper 3.6 and later, as the host of a log: reaching it, and hearing hints.

mod removal;
mod session;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream, StreamExt};
use zookeeper_client::{self as zk, AddWatchMode, Client, EventType, SaslOptions, TlsOptions};

use self::session::{HINTS, Session, error};
use super::address::{Address, Endpoint, Options, Syntax, Vocabulary, malformed};
use super::faults::lost;
use super::pool::answered;
use super::slots::{Log, SlotHost, Slots};
use super::tls::{Tls, TlsMode, provider, unreadable};
use super::{Namespace, REQUEST_TIMEOUT, Signal};
use crate::model::{Error, Id, Result};
use crate::runtime::Env;

const DEFAULT_PORT: u16 = 2181;
const OPTIONS: Vocabulary =
    Vocabulary { read: &["tls", "cacert", "cert", "key", "sasl"], harmless: "", unsupported: &[] };
/// Nothing depends on a session. This keeps the client's own time-out, two fifths of it, above a request's.
const SESSION_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct ZooKeeper {
    address: Address,
    tls: Tls,
    uses_sasl: bool,
    /// Evenkeel's znode, and the namespace's in it.
    home: String,
    root: String,
}

pub(super) async fn open(url: &str, namespace: &Namespace, env: &Env) -> Result<Log> {
    Log::open(ZooKeeper::new(url, &namespace.name)?, namespace, env).await
}

impl ZooKeeper {
    pub(super) fn new(url: &str, namespace: &str) -> Result<Self> {
        let options = Options::from_url(url.split_once(':').map_or(url, |(_, rest)| rest), Syntax::Uri, &[&OPTIONS])?;
        let address = Address::new(&options, DEFAULT_PORT)?;
        if address.hosts.iter().any(Endpoint::is_socket) {
            return Err(malformed("ZooKeeper is reached over TCP; name a host"));
        }
        let uses_sasl = match options.choice("sasl", &[("digest-md5", true), ("gssapi kerberos", false)])? {
            Some(false) => {
                return Err(Options::unsupported("sasl=gssapi", "use digest-md5, a password or a certificate"));
            }
            choice => choice.is_some(),
        };
        if address.user.is_some() != address.has_password() || uses_sasl && address.user.is_none() {
            return Err(malformed("an account needs both a user and a password; add what is missing"));
        }
        let chroot = address.database.as_deref().unwrap_or_default().split('/').filter(|name| !name.is_empty());
        let home: String = chroot.chain(["evenkeel"]).flat_map(|name| ["/", name]).collect();
        Ok(Self { address, tls: Tls::verified_or_off(&options)?, uses_sasl, root: format!("{home}/{namespace}"), home })
    }

    /// The client is given one host, so that the hosts are tried, and their faults told, as on every other store.
    async fn client(&self) -> Result<Client> {
        let attempt = |endpoint: Endpoint| async move {
            let mut connector = Client::connector().with_session_timeout(SESSION_TIMEOUT).with_fail_eagerly();
            if let (Some(user), Some(password)) = (&self.address.user, self.address.password(None)?) {
                connector = match self.uses_sasl {
                    true => connector.with_sasl(SaslOptions::digest_md5(user.clone(), password)),
                    false => connector.with_auth("digest", format!("{user}:{password}").as_bytes()),
                };
            }
            let connected = match self.tls.mode {
                TlsMode::Off => connector.connect(&endpoint.to_string()).await,
                _ => connector.with_tls(self.tls_options()?).secure_connect(&endpoint.to_string()).await,
            };
            connected.map_err(|cause| self.explain(cause))
        };
        self.address.connect(attempt).await
    }

    fn tls_options(&self) -> Result<TlsOptions> {
        // The client takes the process's provider, and panics if the build has two and none was chosen.
        let _ = provider().install_default();
        let read = |path: &str| std::fs::read_to_string(path).map_err(|cause| unreadable(path, cause));
        let Some(ca) = &self.tls.ca_file else {
            return Err(malformed("ZooKeeper's client cannot use the system's authorities; add cacert=FILE"));
        };
        let options = TlsOptions::new().with_pem_ca(&read(ca)?).map_err(|cause| unreadable(ca, cause))?;
        let Some((certificate, key)) = &self.tls.identity_files else { return Ok(options) };
        options.with_pem_identity(&read(certificate)?, &read(key)?).map_err(|cause| unreadable(key, cause))
    }

    /// The client keeps to itself why a host gave it no session.
    fn explain(&self, cause: zk::Error) -> Error {
        match (cause, self.tls.mode) {
            (zk::Error::NoHosts, TlsMode::Off) => {
                Error::unavailable("it gave no session, so it is down, has no quorum, or demands TLS (cacert=FILE)")
            }
            (zk::Error::NoHosts, _) => {
                Error::unavailable("it gave no session, so it is down, has no quorum, or a certificate was refused")
            }
            (cause, _) => error(cause),
        }
    }
}

#[async_trait]
impl SlotHost for ZooKeeper {
    async fn connect(&self) -> Result<Arc<dyn Slots>> {
        Ok(Arc::new(Session::new(self.client().await?, &self.root, self.address.user.is_some())))
    }

    /// A watch tells a znode's name and not its data, so a signal is the name of one that is made and deleted at once.
    async fn subscribe(&self, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>> {
        let (client, hints) = (self.client().await?, format!("{}/{HINTS}", self.root));
        let watch = async { client.watch(&hints, AddWatchMode::PersistentRecursive).await.map_err(error) };
        let watcher = answered(REQUEST_TIMEOUT, watch).await?;
        let signals = stream::try_unfold((client, watcher), move |(client, mut watcher)| async move {
            loop {
                let event = watcher.changed().await;
                let name = event.path.rsplit('/').next().unwrap_or_default();
                match event.event_type {
                    EventType::Session => return Err(lost("ZooKeeper's session was interrupted")),
                    EventType::NodeCreated if let Some(signal) = Signal::decode_for(subscriber, name) => {
                        return Ok(Some((signal, (client, watcher))));
                    }
                    _ => {}
                }
            }
        });
        Ok(signals.boxed())
    }
}
