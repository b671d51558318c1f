//! A commit applies exactly once, or its caller is told that nobody knows.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};
use evenkeel::ErrorKind::{Conflict, Indeterminate, Unavailable};
use evenkeel::{Store, lab};
use evenkeel_lab::proxy::AfterDrop;
use evenkeel_lab::{Kind, Proxy, eventually, on_stores};

use crate::faulty::Faulty;
use crate::support::{fails, open, put};

const MARKED: &str = "the-value-whose-reply-is-dropped";

/// Values reach MySQL as Base64. On PD they are inside a Base64 slot, which is known by its key.
fn marked_on_the_wire(kind: Kind) -> &'static str {
    match kind {
        Kind::Mysql => "dGhlLXZhbHVlLXdob3NlLXJlcGx5LWlzLWRyb3BwZWQ=",
        Kind::Pd => "/accept",
        _ => MARKED,
    }
}

on_stores! { network:
    async fn a_commit_whose_reply_is_dropped_applies_once_though_it_falsifies_its_conditions(kind: Kind) -> Result<()> {
        let (database, direct) = open(kind).await?;
        let proxy = Proxy::start(database.address()).await?;
        let store = Store::open(&database.url_via(&[proxy.address()])).await?;
        for (then, drops) in [(AfterDrop::Cut, 1), (AfterDrop::HalfOpen, 2)] {
            let before = direct.commit(put("old", "").delete("new")).await?;
            let rename = put("new", MARKED).delete("old");
            proxy.drop_reply(marked_on_the_wire(kind), then);
            let version = store.commit(rename.if_absent("new").if_version("old", before).if_unchanged("", before)).await?;
            assert_eq!(proxy.traffic().dropped_replies, drops);
            assert_eq!((version.revision(), direct.head().await?), (before.revision() + 1, version));
            assert_eq!(direct.get("new").await?.map(|entry| entry.version()), Some(version));
        }
        Ok(())
    }

    async fn a_commit_is_indeterminate_only_if_it_was_sent_and_the_store_stays_away(kind: Kind) -> Result<()> {
        let (database, direct) = open(kind).await?;
        let proxy = Proxy::start(database.address()).await?;
        let store = Store::open(&database.url_via(&[proxy.address()])).await?;
        let commit = || put("a", MARKED).if_absent("a").idempotency_key("once");
        proxy.drop_reply(marked_on_the_wire(kind), AfterDrop::HalfOpen);
        let outage = async {
            let dropped = eventually("the reply", async || proxy.traffic().dropped_replies == 1).await;
            proxy.refuse();
            dropped
        };
        let (outcome, dropped) = tokio::join!(store.commit(commit()), outage);
        dropped?;
        fails(outcome, Indeterminate, "idempotency key");
        fails(store.commit(put("b", "never sent")).await, Unavailable, "cannot connect");

        proxy.pass();
        let version = store.commit(commit()).await?;
        assert_eq!((version.revision(), direct.head().await?), (1, version));
        Ok(())
    }
}

on_stores! { all:
    async fn an_attempt_that_arrives_after_its_commit_was_refused_writes_nothing(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        faults.delays_commit.store(true, SeqCst);
        fails(faulty.commit(put("a", "late").if_present("b")).await, Conflict, "nothing was written");
        let head = store.commit(put("b", "now the condition holds")).await?;
        let late = faults.delayed.lock().take().context("no attempt was delayed")?;
        lab::backend(&store).commit(&late).await?;
        assert_eq!((store.get("a").await?, store.head().await?), (None, head));
        Ok(())
    }
}
