//! What is particular to ZooKeeper: its URLs, accounts and TLS.

use anyhow::Result;
use evenkeel::ErrorKind::{Incompatible, Invalid, Unavailable};
use evenkeel::{Node, Store};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind};
use zookeeper_client::{Client, Error};

use crate::support::{fails, put, reaches, subscribed};

/// A commit through one handle reaches a node on another, and the node hears hints.
async fn works(url: &str) -> Result<()> {
    let node = Node::builder(Store::open(url).await?).start().await?;
    subscribed(&node).await?;
    reaches(&node, Store::open(url).await?.commit(put("a", vec![0; 20_000])).await?).await
}

#[tokio::test]
async fn a_chroot_is_made_and_holds_everything() -> Result<()> {
    let database = Database::shared(Kind::Zookeeper).await?;
    let chroot = format!("/{}/hbase", database.name());
    let url = format!("zookeeper://{}{chroot}", database.address());
    works(&url).await?;
    assert!(Store::open(&format!("{url}/")).await?.get("a").await?.is_some());
    assert!(Store::open(&format!("{url}-other")).await?.get("a").await?.is_none());
    let client = Client::connect(&database.address().to_string()).await?;
    assert_eq!(client.list_children(&chroot).await?, ["evenkeel"]);
    Ok(())
}

#[tokio::test]
async fn an_account_keeps_others_out_of_what_it_made() -> Result<()> {
    let database = Database::shared(Kind::Zookeeper).await?;
    let place = format!("{}/{}", database.address(), database.name());
    works(&format!("zookeeper://app:{PASSWORD}@{place}")).await?;
    for account in ["", "app:not-it@", &format!("other:{PASSWORD}@")] {
        fails(Store::open(&format!("zookeeper://{account}{place}")).await, Incompatible, "account and password");
    }
    let client = Client::connect(&database.address().to_string()).await?;
    let slot = format!("/{}/evenkeel/default/log/000000000000", database.name());
    assert_eq!(client.get_data(&slot).await.map(drop), Err(Error::NoAuth));
    Ok(())
}

#[tokio::test]
async fn a_server_that_demands_sasl_takes_the_right_password_alone() -> Result<()> {
    let logins = tempfile::NamedTempFile::new()?;
    let module = "org.apache.zookeeper.server.auth.DigestLoginModule";
    std::fs::write(&logins, format!(r#"Server {{ {module} required user_app="{PASSWORD}"; }};"#))?;
    let database = Database::builder(Kind::Zookeeper)
        .server_argument(format!("-Djava.security.auth.login.config={}", logins.path().display()))
        .server_argument("-Dzookeeper.authProvider.sasl=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
        .server_argument("-Dzookeeper.sessionRequireClientSASLAuth=true")
        .server_argument("-Dzookeeper.fips-mode=false")
        .start()
        .await?;
    let url = |password| format!("zookeeper://app:{password}@{}?sasl=digest-md5", database.address());
    works(&url(PASSWORD)).await?;
    fails(Store::open(&url("not-it")).await, Incompatible, "password");
    fails(Store::open(&database.url()).await, Incompatible, "sasl");
    Ok(())
}

#[tokio::test]
async fn tls_needs_the_right_authority_name_and_client_certificate() -> Result<()> {
    let database = Database::builder(Kind::Zookeeper).client_certificates().start().await?;
    let files = database.certificates()?;
    let identity = format!("cert={}&key={}", files.client_cert().display(), files.client_key().display());
    let trusting = |ca: &std::path::Path| format!("{}?connect_timeout=30&cacert={}", database.url(), ca.display());
    let good = format!("{}&{identity}", trusting(&files.ca()));
    works(&good).await?;
    let wrong_authority = format!("{}&{identity}", trusting(&files.wrong_ca()));
    for bad in [wrong_authority, good.replace("localhost", "127.0.0.1"), trusting(&files.ca())] {
        fails(Store::open(&bad).await, Unavailable, "certificate");
    }
    fails(Store::open(&database.url()).await, Unavailable, "cacert");
    Ok(())
}

#[tokio::test]
async fn a_url_that_cannot_work_is_refused_with_the_remedy() -> Result<()> {
    let host = Database::shared(Kind::Zookeeper).await?.address();
    for (rest, words) in [
        (format!("app@{host}"), "both a user and a password"),
        (format!("{host}?sasl=digest-md5"), "both a user and a password"),
        (format!("app:{PASSWORD}@{host}?sasl=gssapi"), "digest-md5"),
        (format!("{host}?tls=true"), "cacert"),
        (format!("{host}/a/../b"), "path"),
    ] {
        fails(Store::open(&format!("zookeeper://{rest}")).await, Invalid, words);
    }
    Ok(())
}
