//! What a URL can ask of TLS, in terms that all network stores share.

use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys, RootCertStore};

use super::address::malformed;
use crate::model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TlsMode {
    Off,
    /// Encrypt if the server can.
    Prefer,
    /// Encrypt, whoever the server is.
    Require,
    VerifyCa,
    VerifyName,
}

/// The files are read for each connection, so that renewed certificates need no restart.
pub(super) struct Tls {
    pub(super) mode: TlsMode,
    /// With none, the system's authorities are trusted.
    pub(super) ca_file: Option<String>,
    pub(super) identity_files: Option<(String, String)>,
    pub(super) needs_tls_1_3: bool,
}

impl Tls {
    pub(super) fn new(mode: TlsMode, [ca, certificate, key]: [Option<&str>; 3]) -> Result<Self> {
        let identity_files = match (certificate, key) {
            _ if mode == TlsMode::Off => None,
            (Some(certificate), Some(key)) => Some((certificate.to_owned(), key.to_owned())),
            (None, None) => None,
            _ => return Err(malformed("a client certificate and its key must be given together")),
        };
        let mode = match (mode, ca) {
            (TlsMode::Prefer, Some("system")) => {
                return Err(malformed("it names the system's authorities, but its mode does not demand TLS"));
            }
            // Anyone can get a certificate from a public authority, so only the name on it proves anything.
            (TlsMode::Require | TlsMode::VerifyCa, Some("system")) | (TlsMode::VerifyCa, None) => TlsMode::VerifyName,
            (TlsMode::Require, Some(_)) => TlsMode::VerifyCa,
            _ => mode,
        };
        let ca_file = ca.filter(|ca| *ca != "system" && mode >= TlsMode::VerifyCa).map(str::to_owned);
        Ok(Self { mode, ca_file, identity_files, needs_tls_1_3: false })
    }

    /// From the options `tls`, `cacert`, `cert` and `key`.
    #[cfg(any(feature = "etcd", feature = "zookeeper"))]
    pub(super) fn verified_or_off(options: &super::address::Options) -> Result<Self> {
        let files = ["cacert", "cert", "key"].map(|name| options.get(name));
        let mode = match (options.get("tls"), files.iter().any(Option::is_some)) {
            (None | Some("false"), false) => TlsMode::Off,
            (None | Some("true"), _) => TlsMode::VerifyName,
            (Some("false"), true) => return Err(malformed("it names certificates, but turns TLS off; remove one")),
            (Some(_), _) => return Err(malformed("the option tls is neither true nor false")),
        };
        Self::new(mode, files)
    }

    /// With no verifier, the server's authority and name are checked by the web's rules.
    pub(super) fn client_config(&self, verifier: Option<Arc<dyn ServerCertVerifier>>) -> Result<ClientConfig> {
        let versions = if self.needs_tls_1_3 { &[&rustls::version::TLS13][..] } else { rustls::DEFAULT_VERSIONS };
        let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_protocol_versions(versions)
            .map_err(|cause| Error::incompatible(format!("TLS cannot be set up: {cause}")))?;
        let builder = match verifier {
            Some(verifier) => builder.dangerous().with_custom_certificate_verifier(verifier),
            None => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(self.authorities()?);
                builder.with_root_certificates(roots)
            }
        };
        let Some((certificate, key)) = &self.identity_files else { return Ok(builder.with_no_client_auth()) };
        Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity(certificate, key)?))))
    }

    /// None in the modes that verify nothing.
    pub(super) fn authorities(&self) -> Result<Vec<CertificateDer<'static>>> {
        match &self.ca_file {
            Some(path) => certificates(path),
            None if self.mode < TlsMode::VerifyCa => Ok(Vec::new()),
            None => Ok(rustls_native_certs::load_native_certs().certs),
        }
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub(super) fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// A failed handshake lasts, unlike a failed connection. Drivers wrap it in many ways, but all keep rustls's words.
pub(super) fn refused_handshake(description: &str) -> Option<Error> {
    ["peer certificate", "fatal alert", "corrupt message"].iter().any(|words| description.contains(words)).then(|| {
        Error::incompatible(format!(
            "TLS failed ({description}); check the CA file, the host's name and the certificates"
        ))
    })
}

fn identity(certificate: &str, key: &str) -> Result<CertifiedKey> {
    let bytes = std::fs::read(key).map_err(|cause| unreadable(key, cause))?;
    // PostgreSQL's JDBC driver has its keys in DER.
    let der = PrivateKeyDer::from_pem_slice(&bytes).or_else(|cause| PrivateKeyDer::try_from(bytes).or(Err(cause)));
    let signer = provider().key_provider.load_private_key(der.map_err(|cause| unreadable(key, cause))?);
    let identity = CertifiedKey::new(certificates(certificate)?, signer.map_err(|cause| unreadable(key, cause))?);
    match identity.keys_match() {
        Err(cause @ rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(unreadable(key, cause)),
        // rustls cannot read a certificate of version 1, but that is for the server to judge.
        _ => Ok(identity),
    }
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable(path, "it holds no certificate")),
        found => found.map_err(|cause| unreadable(path, cause)),
    }
}

pub(super) fn unreadable(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("cannot use the TLS file {path:?}: {cause}; give the path of a PEM file with no passphrase"))
}
