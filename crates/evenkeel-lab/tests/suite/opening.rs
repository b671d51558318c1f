//! Opening a store and starting a node: together, and with bad input.

use std::time::Duration;

use anyhow::Result;
use evenkeel::ErrorKind::{Incompatible, Invalid};
use evenkeel::{Node, Store, Version};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind, on_stores};
use futures_util::future::try_join_all;

use crate::support::{fails, open, put, reaches, reports};

on_stores! { real:
    async fn rivals_that_open_an_empty_database_agree_on_one_namespace(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let url = database.url();
        let stores = try_join_all((0..10).map(|_| Store::open(&url))).await?;
        let version = stores[0].commit(put("a", "1")).await?;
        assert_eq!(try_join_all(stores.iter().map(Store::head)).await?, [version; 10]);
        Ok(())
    }
}

on_stores! { sql:
    async fn a_newer_format_is_refused_untouched(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        let stopped = Node::builder(store.clone()).lease(Duration::from_secs(600)).start().await?;
        store.commit(put("a", "1")).await?;
        let version = store.commit(put("a", "2")).await?;
        let mut sql = database.sql().await?;
        sql.execute("UPDATE evenkeel_format SET format = 2").await?;

        fails(Store::builder(&database.url()).namespace("new").open().await, Incompatible, "format 2");
        fails(store.commit(put("a", "3")).await, Incompatible, "format 2");
        fails(store.get("a").await, Incompatible, "format 2");
        fails(store.prune(Duration::ZERO).await, Incompatible, "format 2");
        reports(&node, Incompatible, "upgrade").await?;
        reports(&stopped, Incompatible, "upgrade").await?;
        stopped.shutdown().await;
        assert_eq!(sql.number("SELECT count(*) FROM evenkeel_members").await?, 2);
        assert_eq!(sql.number("SELECT format FROM evenkeel_format").await?, 2);
        assert_eq!(sql.number("SELECT count(*) FROM evenkeel_namespaces WHERE id >= 0").await?, 1);

        sql.execute("UPDATE evenkeel_format SET format = 1").await?;
        reaches(&node, version).await?;
        assert_eq!(store.prune(Duration::ZERO).await?, 2);
        Ok(())
    }
}

on_stores! { network:
    async fn a_malformed_url_is_refused_without_showing_the_password(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let host = database.address();
        let path = if kind.has_sql() { "/app" } else { "" };
        for (rest, words) in [
            (format!("app:{PASSWORD}@{host}{path}"), "://"),
            // To PostgreSQL's clients, no host at all means the local socket.
            (format!("//app:{PASSWORD}@{}{path}", if kind == Kind::Postgres { "," } else { "" }), "host is missing"),
            (format!("//app:{PASSWORD}"), "port"),
            (format!("//app:{PASSWORD}@127.0.0.1:65536{path}"), "port"),
            (format!("//app:{PASSWORD}@[::1{path}"), "IPv6"),
            (format!("//app:x/{PASSWORD}@{host}{path}"), "percent-encode"),
            (format!("//app:x#{PASSWORD}@{host}{path}"), "percent-encode"),
            (format!("//app:{PASSWORD}%ff@{host}{path}"), "not text"),
            (format!("//app:{PASSWORD}@{host}{path}?sslmdoe=require"), "\"sslmdoe\" is unknown"),
            (format!("//app@{host}{path}?password=x&{PASSWORD}"), "unknown"),
            (format!("//app:{PASSWORD}@{host}{path}?password_env=X"), "two ways"),
            (format!("//app:{PASSWORD}@{host}{path}?connect_timeout=soon"), "connect_timeout"),
        ] {
            let builder = Store::builder(&format!("{kind}:{rest}"));
            assert!(!format!("{builder:?}").contains(PASSWORD));
            fails(builder.open().await, Invalid, words);
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_url_that_names_no_store_is_refused() {
    for (url, words) in [
        ("", "scheme"),
        ("evenkeel.db", "sqlite:PATH"),
        (&format!("postgre://app:{PASSWORD}@127.0.0.1/app"), "scheme"),
        ("memory:named", "scheme"),
        ("sqlite:", "needs a file"),
        ("sqlite::memory:", "memory:"),
        ("sqlite:a.db?mode=ro", "no options"),
    ] {
        fails(Store::open(url).await, Invalid, words);
    }
}

#[tokio::test]
async fn bad_names_versions_and_settings_are_refused() -> Result<()> {
    for name in ["", "Upper", "a/b", "a b", &"n".repeat(49)] {
        fails(Store::builder("memory:").namespace(name).open().await, Invalid, "1 to 48");
    }
    let store = Store::builder("memory:").namespace("n".repeat(48)).open().await?;
    let head = store.head().await?;
    for text in [String::new(), "7".to_owned(), format!("{head}-0"), format!(" {head}"), format!("+{head}")] {
        fails(text.parse::<Version>(), Invalid, "not a version");
    }

    let (node, seconds) = (|| Node::builder(store.clone()), Duration::from_secs);
    for (builder, words) in [
        (node().lease(Duration::from_millis(1999)), "2s"),
        (node().lease(Duration::MAX), "24h"),
        (node().poll(seconds(6)), "third of the lease"),
        (node().poll(Duration::ZERO), "10ms"),
        (node().name(""), "empty"),
        (node().name("a\nb"), "control character"),
        (node().mirror("\0"), "control character"),
        (node().mirror("").mirror("\0"), "control character"),
        ((0..101).fold(node(), |builder, n| builder.mirror(format!("{n}/"))), "100 prefixes"),
    ] {
        fails(builder.start().await, Invalid, words);
    }
    node().lease(seconds(3)).poll(seconds(1)).retention(Duration::MAX).start().await?;
    Ok(())
}
