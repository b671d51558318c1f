//! What a URL can ask of TLS, in terms that all network stores share.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::address::malformed;
use crate::model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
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
}

impl Tls {
    /// Naming a file is a demand for TLS: a CA is never ignored, and with no mode it verifies the name too.
    pub(super) fn new(
        mode: Option<TlsMode>,
        default: TlsMode,
        [ca, certificate, key]: [Option<&str>; 3],
    ) -> Result<Self> {
        let identity_files = match (certificate, key) {
            (Some(certificate), Some(key)) => Some((certificate.to_owned(), key.to_owned())),
            (None, None) => None,
            _ => return Err(malformed("a client certificate and its key must be given together")),
        };
        let has_files = ca.is_some() || identity_files.is_some();
        let mode = match mode {
            None if has_files => TlsMode::VerifyName,
            None => default,
            Some(TlsMode::Off | TlsMode::Prefer) if has_files => {
                return Err(malformed("it names certificates, but its mode does not demand TLS; remove one or other"));
            }
            Some(TlsMode::Require) if ca.is_some() => TlsMode::VerifyCa,
            Some(mode) => mode,
        };
        Ok(Self { mode, ca_file: ca.filter(|ca| *ca != "system").map(str::to_owned), identity_files })
    }

    pub(super) fn client_config(&self) -> Result<ClientConfig> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
        let provider = Arc::new(ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::incompatible(format!("TLS cannot be set up: {cause}")))?;
        let builder = if self.mode == TlsMode::VerifyName {
            builder.with_root_certificates(self.roots()?)
        } else {
            let roots = (self.mode == TlsMode::VerifyCa).then(|| self.roots()).transpose()?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName { roots, algorithms }))
        };
        let Some((certificate, key)) = &self.identity_files else { return Ok(builder.with_no_client_auth()) };
        let private_key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unreadable(key, cause))?;
        builder.with_client_auth_cert(certificates(certificate)?, private_key).map_err(|cause| unreadable(key, cause))
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca_file {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        Ok(roots)
    }
}

/// A failed handshake lasts, unlike a failed connection. Drivers wrap it in many ways, but all keep rustls's words.
pub(super) fn refused_handshake(description: &str) -> Option<Error> {
    ["peer certificate", "fatal alert", "corrupt message"].iter().any(|words| description.contains(words)).then(|| {
        Error::incompatible(format!(
            "TLS failed ({description}); check the CA file, the host's name and the certificates"
        ))
    })
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable(path, "it holds no certificate")),
        found => found.map_err(|cause| unreadable(path, cause)),
    }
}

fn unreadable(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("cannot use the TLS file {path:?}: {cause}; give the path of a PEM file"))
}

/// The modes that do not check the server's name. With no roots, its certificate is not checked either.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
