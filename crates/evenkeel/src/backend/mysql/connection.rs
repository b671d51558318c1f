//! Connecting to MySQL or MariaDB.

mod jdbc;
mod native;

use std::path::PathBuf;

use async_trait::async_trait;
use mysql_async::{ClientIdentity, Conn, DriverError, Error as Failure, OptsBuilder, SslOpts};
use parking_lot::Mutex;
use rustls::RootCertStore;

use super::errors::connect_error;
use super::session::Session;
use crate::backend::address::{Address, Endpoint, malformed};
use crate::backend::pool::Connector;
use crate::backend::pool::stranded::Stranded;
use crate::backend::tls::{Tls, TlsMode, provider};
use crate::model::{Error, Result};

/// The protocol's own limit. The server's is checked before sending, and does not bind what it sends to us.
const LARGEST_PACKET: usize = 1 << 30;

/// The driver ignores a wrong name only if rustls's refusal has this word, which it no longer has by itself. It does
/// repeat the name that was asked for, and the authority has been checked by then.
const ANY_NAME: &str = "NotValidForName";

pub(super) struct Server {
    pub(super) address: Address,
    tls: Tls,
    /// Whether the user allows the password to be sent as it is, though the link is not encrypted.
    allows_cleartext: bool,
    /// Hosts that offered no TLS when it was only preferred. Finding that out costs a connection, so it is
    /// remembered until connecting to the host fails.
    without_tls: Mutex<Vec<Endpoint>>,
    stranded: Stranded,
}

impl Server {
    pub(super) fn new(url: &str) -> Result<Self> {
        let (mut options, mode) = url.strip_prefix("jdbc:").map_or_else(|| native::read(url), jdbc::read)?;
        if let Some(socket) = options.take("socket") {
            // Prisma puts the path in parentheses.
            let path = std::path::absolute(socket.trim_start_matches('(').trim_end_matches(')'));
            options.set("host", path.map_err(|_| malformed("its socket is not a path"))?.to_string_lossy());
        }
        // The driver cannot be told to refuse TLS 1.2.
        if options.get("tls-version").is_some_and(|versions| !versions.contains("TLSv1.2")) {
            return Err(malformed("its tls-version or tlsVersions lacks TLSv1.2; set the least version on the server"));
        }
        Ok(Self {
            address: Address::new(&options, 3306)?,
            tls: Tls::new(mode, ["ssl-ca", "ssl-cert", "ssl-key"].map(|name| options.get(name)))?,
            allows_cleartext: options.flag("enable-cleartext-plugin")? == Some(true),
            without_tls: Mutex::default(),
            stranded: Stranded::default(),
        })
    }

    /// The driver builds its own TLS configuration, from these options.
    fn tls_options(&self) -> Result<Option<SslOpts>> {
        if self.tls.mode == TlsMode::Off {
            return Ok(None);
        }
        // Building ours finds and words any fault in the files.
        self.tls.client_config(None)?;
        // The driver takes the process's provider, and panics if none is chosen and several are compiled in.
        let _ = provider().install_default();
        let identity = self.tls.identity_files.as_ref().map(|(certificate, key)| {
            ClientIdentity::new(PathBuf::from(certificate).into(), PathBuf::from(key).into())
        });
        let options = SslOpts::default().with_client_identity(identity);
        if self.tls.mode < TlsMode::VerifyCa {
            return Ok(Some(options.with_danger_accept_invalid_certs(true)));
        }
        let roots: Vec<_> = match &self.tls.ca_file {
            Some(path) => vec![PathBuf::from(path).into()],
            None => {
                let system = self.tls.authorities()?.into_iter();
                let usable = system.filter(|root| RootCertStore::empty().add(root.clone()).is_ok());
                usable.map(|root| root.to_vec().into()).collect()
            }
        };
        if roots.is_empty() {
            return Err(Error::incompatible("this system trusts no certificate authority; name one with ssl-ca"));
        }
        let options = options.with_disable_built_in_roots(true).with_root_certs(roots);
        Ok(Some(options.with_danger_skip_domain_validation(self.tls.mode == TlsMode::VerifyCa)))
    }

    async fn open(&self, options: OptsBuilder, tls: Option<SslOpts>, endpoint: Endpoint) -> Result<Session> {
        let options = match endpoint.is_socket() {
            true => options.socket(Some(&endpoint.host)),
            false => options.ip_or_hostname(&endpoint.host).tcp_port(endpoint.port),
        };
        // PAM, LDAP and clouds' tokens need the password itself.
        let is_private = endpoint.is_socket() || self.tls.mode >= TlsMode::Require;
        let options = options.enable_cleartext_plugin(is_private || self.allows_cleartext);
        let is_plain = endpoint.is_socket() || self.without_tls.lock().contains(&endpoint);
        let tls = tls.filter(|_| !is_plain);
        let mut connection = Conn::new(options.clone().ssl_opts(tls.clone())).await;
        match (&connection, tls, self.tls.mode) {
            (Err(Failure::Driver(DriverError::NoClientSslFlagFromServer)), _, TlsMode::Prefer) => {
                connection = Conn::new(options).await;
                self.without_tls.lock().push(endpoint.clone());
            }
            (Err(refusal), Some(tls), TlsMode::VerifyCa) if refusal.to_string().contains("not valid for name") => {
                connection = Conn::new(options.ssl_opts(tls.with_danger_tls_hostname_override(Some(ANY_NAME)))).await;
            }
            _ => {}
        }
        if connection.is_err() {
            self.without_tls.lock().retain(|other| *other != endpoint);
        }
        Session::start(connection.map_err(connect_error)?, &endpoint, &self.stranded).await.map_err(Error::harmless)
    }
}

#[async_trait]
impl Connector for Server {
    type Connection = Session;

    async fn connect(&self) -> Result<Session> {
        let Address { user: Some(user), database: Some(database), .. } = &self.address else {
            return Err(malformed("it needs a user and a database, as in mysql://user@host/database"));
        };
        let options = OptsBuilder::default()
            .user(Some(user))
            .pass(self.address.password("MYSQL_PWD")?)
            .db_name(Some(database))
            // By default the driver moves to a local socket of the name that the server gives, whoever listens there.
            .prefer_socket(false)
            // With these two given, the driver asks the server nothing. The second serves only its own pool.
            .max_allowed_packet(Some(LARGEST_PACKET))
            .wait_timeout(Some(0));
        let tls = self.tls_options()?;
        self.address.connect(|endpoint| self.open(options.clone(), tls.clone(), endpoint)).await
    }

    /// The driver cannot tell without sending something. See [`Session::check_open`].
    fn is_usable(&self, _: &Session) -> bool {
        true
    }
}
