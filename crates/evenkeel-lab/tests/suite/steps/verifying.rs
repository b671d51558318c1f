//! Comparing members' mirrors with the store.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use evenkeel::Verdict::{self, Agrees, Differs, Silent};
use evenkeel::{Node, Store};
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Kind, Paused, on_stores};

use super::steady;
use crate::faulty::Faulty;
use crate::support::{fill, open, put};

async fn verdicts(store: &Store) -> Result<Vec<(String, Verdict)>> {
    Ok(store.verify(PATIENCE).await?.into_iter().map(|(member, verdict)| (member.name, verdict)).collect())
}

on_stores! { all:
    async fn members_agree_with_the_store_while_writes_go_on(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        fill(&store, "a/", 100).await?;
        let _whole = steady(&store, "whole").await?;
        let _partial = Node::builder(store.clone()).name("partial").mirror("b/").start().await?;
        let write = async {
            for n in 0.. {
                let commit = put(format!("b/{}/{n}", n % 3), "").put(format!("a/{:06}", n % 100), n.to_string());
                store.commit(commit.delete_prefix(format!("b/{}/", (n + 1) % 3))).await?;
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            Ok(())
        };
        let verify = async {
            for _ in 0..3 {
                assert_eq!(verdicts(&store).await?, [("partial".into(), Agrees), ("whole".into(), Agrees)]);
            }
            Ok(())
        };
        tokio::select! { result = write => result, result = verify => result }
    }
}

on_stores! { sql:
    async fn a_member_that_missed_a_write_to_the_tables_is_named(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        store.commit(put("a", "1")).await?;
        let _earlier = steady(&store, "earlier").await?;
        database.sql().await?.execute("UPDATE evenkeel_entries SET value = evenkeel_entries.key").await?;
        let _later = steady(&store, "later").await?;
        assert_eq!(verdicts(&store).await?, [("earlier".into(), Differs), ("later".into(), Agrees)]);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_that_cannot_pull_is_silent() -> Result<()> {
    let paused = Paused::new(1);
    let (link, linked) = Faulty::wrap_on(&paused.store(), Some(paused.host.clone()));
    let _node = steady(&linked, "a").await?;
    link.refuses_pulls.store(true, SeqCst);
    assert_eq!(verdicts(&paused.store()).await?, [("a".into(), Silent)]);
    Ok(())
}
