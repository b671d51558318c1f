//! Throw-away certificates.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tempfile::TempDir;

/// PEM files: an authority, a server and a client that it signed, and an authority that signed neither.
#[derive(Debug)]
pub struct Certificates {
    directory: TempDir,
}

impl Certificates {
    /// Makes new keys, in a directory that is deleted on drop.
    pub fn generate() -> Result<Self> {
        let files = Self { directory: tempfile::tempdir()? };
        let issuer = authority("Evenkeel lab CA")?;
        fs::write(files.ca(), issuer.pem())?;
        fs::write(files.wrong_ca(), authority("Unrelated CA")?.pem())?;
        for (name, purpose, certificate_file, key_file) in [
            ("localhost", ExtendedKeyUsagePurpose::ServerAuth, files.server_cert(), files.server_key()),
            ("evenkeel", ExtendedKeyUsagePurpose::ClientAuth, files.client_cert(), files.client_key()),
        ] {
            let mut params = CertificateParams::new([name.to_owned()])?;
            params.distinguished_name.push(DnType::CommonName, name);
            params.extended_key_usages = vec![purpose];
            params.use_authority_key_identifier_extension = true;
            let key = KeyPair::generate()?;
            fs::write(certificate_file, params.signed_by(&key, &issuer)?.pem())?;
            fs::write(key_file, key.serialize_pem())?;
        }
        Ok(files)
    }

    /// Makes the files with a shell script, which finds `openssl` on its path. It runs among generated files, and
    /// replaces those that it cares about: `ca.pem`, `server.pem`, `server.key`, `client.pem` and `client.key`.
    pub fn scripted(script: &str) -> Result<Self> {
        let files = Self::generate()?;
        let ran = Command::new("sh").args(["-ec", script]).current_dir(files.directory.path()).output()?;
        ensure!(ran.status.success(), "is Debian's openssl installed? {}", String::from_utf8_lossy(&ran.stderr));
        Ok(files)
    }

    /// The authority that signed the server and the client.
    pub fn ca(&self) -> PathBuf {
        self.directory.path().join("ca.pem")
    }

    /// An authority that signed nothing.
    pub fn wrong_ca(&self) -> PathBuf {
        self.directory.path().join("wrong-ca.pem")
    }

    /// The server's certificate. It names only `localhost`, so `127.0.0.1` is a wrong name.
    pub fn server_cert(&self) -> PathBuf {
        self.directory.path().join("server.pem")
    }

    /// The server's key, as PKCS #8.
    pub fn server_key(&self) -> PathBuf {
        self.directory.path().join("server.key")
    }

    /// The client's certificate.
    pub fn client_cert(&self) -> PathBuf {
        self.directory.path().join("client.pem")
    }

    /// The client's key, as PKCS #8.
    pub fn client_key(&self) -> PathBuf {
        self.directory.path().join("client.key")
    }
}

fn authority(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}
