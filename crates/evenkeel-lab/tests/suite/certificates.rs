//! Certificates as the databases' own manuals and tools make them, which the web's rules would refuse.

use anyhow::Result;
use evenkeel::ErrorKind::Incompatible;
use evenkeel::Store;
use evenkeel_lab::tls::Certificates;
use evenkeel_lab::{Database, Kind};

use crate::support::fails;

/// `issue NAME SUBJECT ISSUER [OPTIONS]` signs a certificate that has only a common name, and so is of version 1.
const TOOLS: &str = r#"
printf '[ca]\nbasicConstraints = critical, CA:true\n[leaf]\nbasicConstraints = critical, CA:false\n' >extensions
openssl req -new -x509 -days 2 -nodes -out ca.pem -keyout ca.key -subj /CN=root
issue() {
    name=$1 subject=$2 issuer=$3; shift 3
    openssl req -new -nodes -out $name.csr -keyout $name.key -subj /CN=$subject
    openssl x509 -req -in $name.csr -days 2 -CA $issuer.pem -CAkey $issuer.key -CAcreateserial -out $name.pem "$@"
}
"#;

fn made_by(script: &str) -> Result<Certificates> {
    Certificates::scripted(&format!("{TOOLS}{script}"))
}

fn verified(database: &Database) -> Result<String> {
    Ok(format!("{}?sslmode=verify-full&sslrootcert={}", database.url(), database.certificates()?.ca().display()))
}

/// `more` is added to each URL.
async fn is_trusted_for_its_own_name_and_authority_alone(database: &Database, more: &str) -> Result<()> {
    let url = format!("{}{more}", verified(database)?);
    Store::open(&url).await?;
    Store::open(&format!("{}?sslmode=require{more}", database.url())).await?;
    let misnamed = url.replace("localhost", "127.0.0.1");
    fails(Store::open(&misnamed).await, Incompatible, "TLS failed");
    Store::open(&misnamed.replace("verify-full", "verify-ca")).await?;

    // This authority has the right name and another key.
    let namesake = made_by("")?;
    let url = format!("{}?sslmode=verify-ca&sslrootcert={}{more}", database.url(), namesake.ca().display());
    fails(Store::open(&url).await, Incompatible, "TLS failed");
    Ok(())
}

#[tokio::test]
async fn postgres_with_a_self_signed_certificate_is_verified() -> Result<()> {
    let make = || {
        made_by(
            "openssl req -new -x509 -days 2 -nodes -text -out server.pem -keyout server.key -subj /CN=localhost
             cp server.pem ca.pem",
        )
    };
    let database = Database::builder(Kind::Postgres).certificates(make).start().await?;
    is_trusted_for_its_own_name_and_authority_alone(&database, "").await
}

#[tokio::test]
async fn postgres_with_certificates_of_version_1_is_verified_over_tls_1_2() -> Result<()> {
    let make = || {
        made_by(
            "issue server localhost ca; issue client app ca
             openssl pkcs8 -topk8 -nocrypt -in client.key -outform DER -out client.pk8; mv client.pk8 client.key",
        )
    };
    let builder = Database::builder(Kind::Postgres).certificates(make).client_certificates();
    let database = builder.server_argument("--ssl_max_protocol_version=TLSv1.2").start().await?;
    let files = database.certificates()?;
    let identity = format!("&sslcert={}&sslkey={}", files.client_cert().display(), files.client_key().display());
    is_trusted_for_its_own_name_and_authority_alone(&database, &identity).await?;
    let newest = format!("{}{identity}&ssl_min_protocol_version=TLSv1.3", verified(&database)?);
    fails(Store::open(&newest).await, Incompatible, "TLS failed");
    Ok(())
}

#[tokio::test]
async fn postgres_with_an_intermediate_authority_is_verified() -> Result<()> {
    let make = || {
        made_by(
            "issue middle middle ca -extfile extensions -extensions ca
             issue server localhost middle; cat middle.pem >>server.pem",
        )
    };
    let database = Database::builder(Kind::Postgres).certificates(make).start().await?;
    is_trusted_for_its_own_name_and_authority_alone(&database, "").await
}

#[tokio::test]
async fn a_certificate_that_has_expired_or_whose_issuer_is_no_authority_is_refused() -> Result<()> {
    let expired = || made_by("issue server localhost ca -days -1");
    let unauthorised = || {
        made_by(
            "issue middle middle ca -extfile extensions -extensions leaf
             issue server localhost middle; cat middle.pem >>server.pem",
        )
    };
    for (make, words) in [(expired as fn() -> _, "Expired"), (unauthorised, "UnknownIssuer")] {
        let database = Database::builder(Kind::Postgres).certificates(make).start().await?;
        fails(Store::open(&verified(&database)?).await, Incompatible, words);
    }
    Ok(())
}

/// MySQL makes such a certificate for itself.
#[tokio::test]
async fn mysql_with_a_certificate_that_names_no_host_is_verified_by_its_authority() -> Result<()> {
    let make = || made_by("issue server Auto_Generated ca -extfile extensions -extensions leaf");
    let database = Database::builder(Kind::Mysql).certificates(make).start().await?;
    let files = database.certificates()?;
    let url = |mode, ca: std::path::PathBuf| format!("{}?ssl-mode={mode}&ssl-ca={}", database.url(), ca.display());
    Store::open(&url("VERIFY_CA", files.ca())).await?;
    fails(Store::open(&url("VERIFY_CA", files.wrong_ca())).await, Incompatible, "UnknownIssuer");
    fails(Store::open(&url("VERIFY_IDENTITY", files.ca())).await, Incompatible, "not valid for name");
    Ok(())
}
