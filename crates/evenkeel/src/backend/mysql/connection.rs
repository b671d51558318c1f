//! Connecting to MySQL or MariaDB.

use std::path::PathBuf;

use async_trait::async_trait;
use mysql_async::{ClientIdentity, Conn, DriverError, Error as Failure, OptsBuilder, SslOpts};
use parking_lot::Mutex;
use rustls::RootCertStore;

use super::errors::connect_error;
use super::session::Session;
use crate::backend::address::{Address, Endpoint, malformed};
use crate::backend::pool::Connector;
use crate::backend::tls::{Tls, TlsMode};
use crate::model::{Error, Result};

const OPTIONS: [&str; 4] = ["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"];

/// The protocol's own limit. The server's is checked before sending, and does not bind what it sends to us.
const LARGEST_PACKET: usize = 1 << 30;

pub(super) struct Server {
    pub(super) address: Address,
    tls: Tls,
    /// Hosts that offered no TLS when it was only preferred. Finding that out costs a connection, so it is
    /// remembered until connecting to the host fails.
    without_tls: Mutex<Vec<Endpoint>>,
}

impl Server {
    pub(super) fn new(rest: &str) -> Result<Self> {
        let address = Address::parse(rest, 3306, &OPTIONS)?;
        let mode = address.option("ssl-mode").map(|mode| match mode.to_ascii_uppercase().as_str() {
            "DISABLED" => Ok(TlsMode::Off),
            "PREFERRED" => Ok(TlsMode::Prefer),
            "REQUIRED" => Ok(TlsMode::Require),
            "VERIFY_CA" => Ok(TlsMode::VerifyCa),
            "VERIFY_IDENTITY" => Ok(TlsMode::VerifyName),
            _ => Err(malformed("ssl-mode is not one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY")),
        });
        let files = ["ssl-ca", "ssl-cert", "ssl-key"].map(|name| address.option(name));
        Ok(Self { tls: Tls::new(mode.transpose()?, TlsMode::Prefer, files)?, address, without_tls: Mutex::default() })
    }

    /// The driver builds its own TLS configuration, from these options.
    fn tls_options(&self) -> Result<Option<SslOpts>> {
        if self.tls.mode == TlsMode::Off {
            return Ok(None);
        }
        // Building ours finds and words any fault in the files.
        let provider = self.tls.client_config()?.crypto_provider().as_ref().clone();
        // The driver takes the process's provider, and panics if none is chosen and several are compiled in.
        let _ = provider.install_default();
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
                let system = rustls_native_certs::load_native_certs().certs.into_iter();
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
        let options = options.ip_or_hostname(&endpoint.host).tcp_port(endpoint.port);
        let is_plain = self.without_tls.lock().contains(&endpoint);
        let tls = tls.filter(|_| !is_plain);
        let mut connection = Conn::new(options.clone().ssl_opts(tls.clone())).await;
        match (&connection, tls, self.tls.mode) {
            (Err(Failure::Driver(DriverError::NoClientSslFlagFromServer)), _, TlsMode::Prefer) => {
                connection = Conn::new(options).await;
                self.without_tls.lock().push(endpoint.clone());
            }
            (Err(refusal), Some(tls), TlsMode::VerifyCa) => {
                if let Some(name) = presented_name(&refusal.to_string()) {
                    connection = Conn::new(options.ssl_opts(tls.with_danger_tls_hostname_override(Some(name)))).await;
                }
            }
            _ => {}
        }
        if connection.is_err() {
            self.without_tls.lock().retain(|other| *other != endpoint);
        }
        Session::start(connection.map_err(connect_error)?).await.map_err(Error::harmless)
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

/// A name that a certificate does have, from the words with which rustls refused it for another.
///
/// The driver's switch for ignoring the name does not recognise those words. Asking for one of the certificate's own
/// names has the same effect, and the authority is checked as before.
fn presented_name(refusal: &str) -> Option<String> {
    let (_, names) = refusal.split_once("only valid for ")?;
    let name = names.split_once("DnsName(").or_else(|| names.split_once("IpAddress("))?.1.split_once(')')?.0;
    Some(name.trim_matches('"').replace('*', "any"))
}
