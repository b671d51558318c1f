//! Where Evenkeel's keys lie in a PD, and which namespaces they are of.

use async_trait::async_trait;

use super::any_host;
use super::connection::{Connection, HINT};
use crate::backend::Installation;
use crate::backend::address::{Address, Endpoint, Options, Syntax, Vocabulary, malformed};
use crate::backend::slots::paxos::Disk;
use crate::model::Result;

const DEFAULT_PORT: u16 = 8686;
const OPTIONS: Vocabulary = Vocabulary {
    read: &[],
    harmless: "",
    unsupported: &[("tls cacert cert key", "PD has no TLS, so keep it on a network that you trust")],
};
/// A scan returns every value under its prefix, so the names are listed apart. No namespace has a dot.
const NAMES: &str = ".names/";

pub(in crate::backend) struct Home {
    pub(super) address: Address,
    pub(super) root: String,
}

impl Home {
    pub(in crate::backend) fn new(url: &str) -> Result<Self> {
        let options = Options::from_url(url.strip_prefix("pd:").unwrap_or(url), Syntax::Uri, &[&OPTIONS])?;
        let address = Address::new(&options, DEFAULT_PORT)?;
        if address.hosts.iter().any(Endpoint::is_socket) {
            return Err(malformed("PD is reached over TCP; name a host"));
        }
        if address.user.is_some() || address.has_password() {
            return Err(malformed("PD's keys have no accounts; remove the user and the password"));
        }
        let path = address.database.as_deref().unwrap_or_default().trim_matches('/');
        // PD splits its watchers' keys at an @, and turns keys into bytes by its machine's locale.
        if !path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_-.".contains(&byte)) {
            return Err(malformed("its path has more than letters, digits, /, _, - and a dot; choose another"));
        }
        let root = format!("{path}/evenkeel/").trim_start_matches('/').to_owned();
        Ok(Self { address, root })
    }

    pub(super) async fn register(&self, namespace: &str) -> Result<()> {
        let (names, key) = (self.connect(NAMES).await?, format!("{namespace}/"));
        if names.scan(&key).await?.is_empty() { names.put(&key, b"1").await } else { Ok(()) }
    }

    async fn connect(&self, folder: &str) -> Result<Connection> {
        any_host(&self.address, &format!("{}{folder}", self.root)).await
    }
}

#[async_trait]
impl Installation for Home {
    async fn namespaces(&self) -> Result<Vec<String>> {
        let names = self.connect(NAMES).await?.scan("").await?;
        Ok(names.iter().map(|(key, _)| key.trim_end_matches('/').to_owned()).collect())
    }

    async fn remove_namespace(&self, name: &str) -> Result<()> {
        let namespace = self.connect(&format!("{name}/")).await?;
        // No more than these, since another store's path may begin the same.
        for prefix in ["log/", "parts/", "names/", HINT] {
            namespace.delete_prefix(prefix).await?;
        }
        self.connect(NAMES).await?.delete_prefix(&format!("{name}/")).await
    }

    async fn remove_all(&self) -> Result<()> {
        for name in self.namespaces().await? {
            self.remove_namespace(&name).await?;
        }
        Ok(())
    }
}
