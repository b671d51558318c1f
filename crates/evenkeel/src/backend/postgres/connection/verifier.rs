//! Checking a server's certificate as libpq does.
//!
//! rustls judges first, by the web's rules. Those refuse what PostgreSQL's manual tells people to make: a certificate
//! that is its own authority, one of version 1, and one that has the host only as its common name. Such certificates
//! are accepted here, but only from authorities that the user has named.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::{ID_CE_BASIC_CONSTRAINTS, ID_CE_KEY_USAGE, ID_CE_NAME_CONSTRAINTS};
use x509_cert::der::{AnyRef, Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

use crate::backend::tls::{Tls, TlsMode, provider};

/// The most authorities between a certificate of version 1 and a named one.
const MOST_INTERMEDIATES: u8 = 4;

#[derive(Debug)]
pub(super) struct Verifier {
    mode: TlsMode,
    roots: RootCertStore,
    /// Empty if the roots are the system's.
    named: Vec<Certificate>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(tls: &Tls) -> crate::model::Result<Self> {
        let (authorities, mut roots) = (tls.authorities()?, RootCertStore::empty());
        let named = if tls.ca_file.is_some() { parse_all(&authorities) } else { Vec::new() };
        roots.add_parsable_certificates(authorities);
        Ok(Self { mode: tls.mode, roots, named, algorithms: provider().signature_verification_algorithms })
    }

    fn check_authority(&self, der: &CertificateDer, sent: &[CertificateDer], now: UnixTime) -> Result<(), Error> {
        let by_the_web = ParsedCertificate::try_from(der).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, sent, now, self.algorithms.all)
        });
        let (Err(refusal), Ok(certificate)) = (&by_the_web, parse(der)) else { return by_the_web };
        let is_named = self.named.contains(&certificate);
        if !is_named && certificate.tbs_certificate.version != Version::V1 {
            return Err(refusal.clone());
        }
        if !is_current(&certificate, now) {
            return Err(CertificateError::Expired.into());
        }
        let is_trusted = is_named || self.leads_to_named(&certificate, &parse_all(sent), now);
        if is_trusted { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }

    /// Follows one path, and gives up at any restriction that it would have to interpret.
    fn leads_to_named<'a>(&self, mut subject: &'a Certificate, sent: &'a [Certificate], now: UnixTime) -> bool {
        for below in 0..=MOST_INTERMEDIATES {
            let issued = |issuer: &Certificate| {
                is_current(issuer, now) && !limits_names(issuer) && self.has_signed(issuer, subject) == Some(true)
            };
            if self.named.iter().any(issued) {
                return true;
            }
            match sent.iter().find(|issuer| may_issue(issuer, below) && issued(issuer)) {
                Some(issuer) => subject = issuer,
                None => break,
            }
        }
        false
    }

    fn has_signed(&self, issuer: &Certificate, subject: &Certificate) -> Option<bool> {
        let (body, signature) = (subject.tbs_certificate.to_der().ok()?, subject.signature.as_bytes()?);
        let kind = &subject.tbs_certificate.signature;
        let mut algorithms = self.algorithms.all.iter().filter(|it| is_algorithm(kind, &it.signature_alg_id()));
        let is_issuer = issuer.tbs_certificate.subject == subject.tbs_certificate.issuer;
        Some(is_issuer && algorithms.any(|algorithm| is_signed_by(issuer, *algorithm, &body, signature)))
    }

    fn check_name(&self, der: &CertificateDer, sent: &[CertificateDer], name: &ServerName) -> Result<(), Error> {
        let by_the_web = ParsedCertificate::try_from(der).map(|parsed| verify_server_name(&parsed, name));
        let Err(refusal) = by_the_web.unwrap_or(Err(CertificateError::NotValidForName.into())) else { return Ok(()) };
        // rustls holds only alternative names to an authority's limits.
        let is_unlimited = !self.named.is_empty() && !self.named.iter().chain(&parse_all(sent)).any(limits_names);
        if is_unlimited && has_as_common_name(&parse(der)?, name) { Ok(()) } else { Err(refusal) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.mode >= TlsMode::VerifyCa {
            self.check_authority(certificate, intermediates, now)?;
        }
        if self.mode == TlsMode::VerifyName {
            self.check_name(certificate, intermediates, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return verify_tls12_signature(message, certificate, signed, &self.algorithms);
        }
        let (certificate, schemes) = (parse(certificate)?, self.algorithms.mapping.iter());
        let mut algorithms = schemes.filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, all)| *all);
        let is_valid = algorithms.any(|algorithm| is_signed_by(&certificate, *algorithm, message, signed.signature()));
        if is_valid { Ok(HandshakeSignatureValid::assertion()) } else { Err(CertificateError::BadSignature.into()) }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = match ParsedCertificate::try_from(certificate) {
            Ok(parsed) => parsed.subject_public_key_info(),
            Err(refusal) => {
                parse(certificate)?.tbs_certificate.subject_public_key_info.to_der().or(Err(refusal))?.into()
            }
        };
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &CertificateDer) -> Result<Certificate, CertificateError> {
    Certificate::from_der(der).or(Err(CertificateError::BadEncoding))
}

fn parse_all(all: &[CertificateDer]) -> Vec<Certificate> {
    all.iter().filter_map(|der| parse(der).ok()).collect()
}

fn extensions(certificate: &Certificate) -> impl Iterator<Item = &Extension> {
    certificate.tbs_certificate.extensions.iter().flatten()
}

fn is_current(certificate: &Certificate, now: UnixTime) -> bool {
    let validity = certificate.tbs_certificate.validity;
    let [from, to] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    (from..=to).contains(&now.as_secs())
}

fn limits_names(authority: &Certificate) -> bool {
    extensions(authority).any(|extension| extension.extn_id == ID_CE_NAME_CONSTRAINTS)
}

/// Whether this is an authority that may have `below` others under it.
fn may_issue(certificate: &Certificate, below: u8) -> bool {
    let body = &certificate.tbs_certificate;
    let Ok(Some((_, BasicConstraints { ca: true, path_len_constraint: most }))) = body.get() else { return false };
    most.is_none_or(|most| below <= most)
        && body.get::<KeyUsage>().is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
        && matches!(body.get::<ExtendedKeyUsage>(), Ok(None))
        && extensions(certificate)
            .all(|it| !it.critical || [ID_CE_BASIC_CONSTRAINTS, ID_CE_KEY_USAGE].contains(&it.extn_id))
}

fn is_signed_by(
    signer: &Certificate,
    by: &dyn SignatureVerificationAlgorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    is_algorithm(&key.algorithm, &by.public_key_alg_id())
        && key.subject_public_key.as_bytes().is_some_and(|key| by.verify_signature(key, message, signature).is_ok())
}

/// rustls has an identifier as the contents of its sequence.
fn is_algorithm(identifier: &AlgorithmIdentifierOwned, contents: &[u8]) -> bool {
    identifier.to_der().is_ok_and(|der| AnyRef::from_der(&der).is_ok_and(|sequence| sequence.value() == contents))
}

/// The common name counts only if no alternative name could have named this host.
fn has_as_common_name(certificate: &Certificate, name: &ServerName) -> bool {
    let (body, host, is_ip) = (&certificate.tbs_certificate, name.to_str(), matches!(name, ServerName::IpAddress(_)));
    let Ok(alternatives) = body.get::<SubjectAltName>() else { return false };
    let is_rival = |other: &GeneralName| match other {
        GeneralName::DnsName(_) => true,
        GeneralName::IpAddress(_) => is_ip,
        _ => false,
    };
    let common = body.subject.0.iter().flat_map(|part| part.0.iter()).find(|attribute| attribute.oid == COMMON_NAME);
    let wildcard = host.split_once('.').filter(|_| !is_ip).map(|(_, parent)| format!("*.{parent}"));
    let is_common =
        |form: &str| common.is_some_and(|common| common.value.value().eq_ignore_ascii_case(form.as_bytes()));
    !alternatives.is_some_and(|(_, names)| names.0.iter().any(is_rival))
        && (is_common(&host) || wildcard.is_some_and(|wildcard| is_common(&wildcard)))
}
