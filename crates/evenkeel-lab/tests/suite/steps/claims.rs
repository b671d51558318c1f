//! One holder at a time.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use evenkeel::ErrorKind::Conflict;
use evenkeel::Node;
use evenkeel_lab::{Kind, Paused, eventually, on_stores};
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::{cut_off, mortal, steady};
use crate::support::{fails, open, put, reopen};

on_stores! { all:
    async fn rivals_never_hold_a_claim_together_and_each_gets_it(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let mut nodes = Vec::new();
        for name in ["a", "b", "c", "d"] {
            nodes.push(steady(&reopen(&database, &store).await?, name).await?);
        }
        let holders = AtomicUsize::new(0);
        let take_a_turn = async |node: &Node| -> Result<()> {
            let claim = eventually("the claim", async || node.claim("job").await.ok().flatten()).await?;
            assert_eq!(holders.fetch_add(1, SeqCst), 0, "two hold the claim");
            node.commit(put("done by", node.status().name).if_fence(claim.fence())).await?;
            holders.fetch_sub(1, SeqCst);
            Ok(claim.release().await?)
        };
        // Each round begins with all of them bidding at once.
        for _ in 0..3 {
            try_join_all(nodes.iter().map(&take_a_turn)).await?;
        }
        Ok(())
    }

    async fn a_claim_passes_on_only_after_its_cut_off_holder_knows_it_is_lost(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let ((link, holder), heir) = (mortal(&store, "holder").await?, steady(&store, "heir").await?);
        let claim = holder.claim("job").await?.expect("it is free");
        assert!(holder.claim("job").await?.is_none() && heir.claim("job").await?.is_none());
        assert!(heir.claim("another job").await?.is_some());

        cut_off(&link);
        let inherited = eventually("the claim", async || heir.claim("job").await.ok().flatten()).await?;
        assert!(!claim.is_valid());
        claim.lost().await;
        fails(store.commit(put("a", "old").if_fence(claim.fence())).await, Conflict, "fence");
        store.commit(put("a", "new").if_fence(inherited.fence())).await?;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_a_restore_gave_out_twice_soon_has_one_holder() -> Result<()> {
    let paused = Paused::new(1);
    let (a, b) = (Node::builder(paused.store()).start().await?, Node::builder(paused.store()).start().await?);
    let backup = paused.memory.backup();
    let first = a.claim("job").await?.expect("it is free");
    sleep(Duration::from_millis(100)).await;
    paused.memory.restore(&backup);
    let second = b.claim("job").await?.expect("the store has forgotten the first");
    sleep(Duration::from_secs(15)).await;
    assert_ne!(first.is_valid(), second.is_valid());
    Ok(())
}
