//! From a URL to a backend.

use std::sync::Arc;

use super::{Backend, Installation, Memory};
use crate::model::{Error, Id, Result};
use crate::runtime::Env;

/// The namespace to open, and the ids that it gets if it has to be created.
#[derive(Clone)]
pub struct Namespace {
    #[cfg_attr(not(any(feature = "sqlite", feature = "__network")), allow(dead_code))]
    pub(crate) name: String,
    pub(crate) new_id: Id,
    pub(crate) first_commit: Id,
    #[cfg_attr(not(any(feature = "sqlite", feature = "__network", feature = "__slots")), allow(dead_code))]
    pub(crate) may_create: bool,
}

/// Opens the store, and creates what is missing.
pub(crate) async fn open(url: &str, namespace: &Namespace, env: &Env) -> Result<Arc<dyn Backend>> {
    Ok(match split(url)? {
        ("memory", "") => Arc::new(Memory::create(namespace, env.clone())),
        #[cfg(feature = "sqlite")]
        ("sqlite", path) => Arc::new(super::sqlite::Sqlite::open(path, namespace).await?),
        #[cfg(feature = "postgres")]
        ("postgres", rest) => Arc::new(super::postgres::Postgres::open(rest, namespace).await?),
        #[cfg(feature = "mysql")]
        ("mysql", rest) => Arc::new(super::mysql::Mysql::open(rest, namespace).await?),
        #[cfg(feature = "etcd")]
        ("etcd", rest) => Arc::new(super::etcd::Etcd::open(rest, namespace).await?),
        #[cfg(feature = "zookeeper")]
        ("zookeeper", rest) => Arc::new(super::zookeeper::open(rest, namespace, env).await?),
        #[cfg(feature = "pd")]
        ("pd", rest) => Arc::new(super::pd::open(rest, namespace, env).await?),
        (scheme, _) => return Err(unsupported(scheme)),
    })
}

/// It connects only when it is used, and creates nothing.
pub(crate) fn installation(url: &str) -> Result<Box<dyn Installation>> {
    match split(url)? {
        #[cfg(feature = "sqlite")]
        ("sqlite", path) => Ok(Box::new(super::sqlite::Sqlite::new(path, 0, "")?)),
        #[cfg(feature = "postgres")]
        ("postgres", rest) => Ok(Box::new(super::postgres::Postgres::unopened(rest, "")?)),
        #[cfg(feature = "mysql")]
        ("mysql", rest) => Ok(Box::new(super::mysql::Mysql::unopened(rest, "")?)),
        #[cfg(feature = "etcd")]
        ("etcd", rest) => Ok(Box::new(super::etcd::Keys::new(rest)?)),
        #[cfg(feature = "zookeeper")]
        ("zookeeper", rest) => Ok(Box::new(super::zookeeper::ZooKeeper::new(rest, "")?)),
        #[cfg(feature = "pd")]
        ("pd", rest) => Ok(Box::new(super::pd::Home::new(rest)?)),
        ("memory", _) => Err(Error::invalid("a store in memory is new each time that it is opened; name a database")),
        (scheme, _) => Err(unsupported(scheme)),
    }
}

/// The SQL that creates everything, and grants its use to the URL's account.
pub(crate) fn schema_sql(url: &str) -> Result<String> {
    match split(url)? {
        #[cfg(feature = "sqlite")]
        ("sqlite", _) => Ok(super::sqlite::schema_sql()),
        #[cfg(feature = "postgres")]
        ("postgres", rest) => super::postgres::schema_sql(rest),
        #[cfg(feature = "mysql")]
        ("mysql", rest) => super::mysql::schema_sql(rest),
        (scheme @ ("memory" | "etcd" | "zookeeper" | "pd"), _) => {
            Err(Error::invalid(format!("the {scheme} store has no SQL; it needs no set-up before its first use")))
        }
        (scheme, _) => Err(unsupported(scheme)),
    }
}

/// The store, under the name of its cargo feature, and the text for it to parse. That is the whole URL, because the
/// scheme tells which client the rest was written for.
pub(crate) fn split(url: &str) -> Result<(&'static str, &str)> {
    if url == "memory:" {
        return Ok(("memory", ""));
    }
    let keyword = url.split_once('=').map_or("", |(keyword, _)| keyword.trim());
    if !keyword.is_empty() && keyword.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
        return Ok(("postgres", url));
    }
    let scheme = |url: &'_ str| url.split_once(':').map_or(String::new(), |(scheme, _)| scheme.to_owned());
    let (is_jdbc, scheme) = url.strip_prefix("jdbc:").map_or((false, scheme(url)), |inner| (true, scheme(inner)));
    // SQLAlchemy names its driver after a +. In MySQL's own URLs that place says to look the hosts up in DNS.
    let product = scheme.split_once('+').filter(|(_, driver)| !is_jdbc && *driver != "srv").map_or(&*scheme, |it| it.0);
    match (is_jdbc, product) {
        (_, "sqlite") | (false, "file") => Ok(("sqlite", url)),
        (_, "postgresql") | (false, "postgres" | "postgis" | "pgsql") => Ok(("postgres", url)),
        (_, "mysql" | "mariadb") | (false, "mysql2" | "mysqlgis" | "mysql-connector") => Ok(("mysql", url)),
        (false, "etcd") if scheme == product => Ok(("etcd", url)),
        (false, "zookeeper") if scheme == product => Ok(("zookeeper", url)),
        (false, "pd") if scheme == product => Ok(("pd", url)),
        // The text is not repeated, because any part of a malformed URL may be a password.
        _ => Err(Error::invalid(
            "the store's URL has no known scheme; use sqlite:PATH, postgres://…, mysql://…, etcd://…, zookeeper://…, \
             pd://… or memory:",
        )),
    }
}

pub(super) fn unsupported(scheme: &str) -> Error {
    Error::invalid(format!("this build has no {scheme} store; turn on the cargo feature \"{scheme}\" of evenkeel"))
}
