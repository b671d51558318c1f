//! The server's certificate.

use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::Result;
use crate::wire::Problem;

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|cause| Problem::invalid(format!("cannot read {certificate:?}: {cause}; give a PEM certificate")))?;
    // The cause is left out, because it may quote a line of the key.
    let private_key = PrivateKeyDer::from_pem_file(key).map_err(|_| {
        Problem::invalid(format!("cannot read a private key from {key:?}; give an unencrypted PEM key"))
    })?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key))
        .map_err(|cause| {
            Problem::invalid(format!(
                "cannot use {certificate:?} with {key:?}: {cause}; give a certificate and its key"
            ))
        })?;
    Ok(Arc::new(config).into())
}
