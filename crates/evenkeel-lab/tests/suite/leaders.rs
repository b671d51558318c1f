//! A cluster of three loses its leader.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Result;
use evenkeel::{Commit, ErrorKind, Store};
use evenkeel_lab::{Database, Kind, eventually, on_stores};
use futures_util::future::try_join_all;

on_stores! { [etcd, slow_zookeeper, slow_pd]:
    async fn killing_the_leader_loses_no_acknowledged_commit(kind: Kind) -> Result<()> {
        let database = Database::builder(kind).cluster().start().await?;
        let (count, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
        let write = async |writer: usize| {
            // Each writer prefers another member.
            let mut members = database.addresses().to_vec();
            members.rotate_left(writer);
            let store = Store::open(&database.url_via(&members)).await?;
            let mut acknowledged = Vec::new();
            for key in (0..).map(|index| format!("{writer}/{index}")).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                match store.commit(Commit::new().if_absent(&key).put(&key, "")).await {
                    Ok(version) => acknowledged.push((key, version)),
                    Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Indeterminate) => continue,
                    Err(error) => return Err(error.into()),
                }
                count.fetch_add(1, Ordering::Relaxed);
            }
            anyhow::Ok(acknowledged)
        };
        let progress = async || {
            let goal = count.load(Ordering::Relaxed) + 100;
            eventually("100 more commits", async || count.load(Ordering::Relaxed) >= goal).await
        };
        let fault = async {
            progress().await?;
            database.kill_member(database.leader().await?).await?;
            progress().await?;
            is_done.store(true, Ordering::Relaxed);
            anyhow::Ok(())
        };
        let (acknowledged, ()) = tokio::try_join!(try_join_all((0..3).map(write)), fault)?;

        let mut stored = BTreeMap::new();
        let store = Store::open(&database.url()).await?;
        let head = store.scan("", |entry| {
            stored.insert(entry.key().to_owned(), entry.version());
            anyhow::Ok(())
        });
        assert_eq!(head.await?.revision(), stored.len() as u64, "each commit wrote one new key");
        for (key, version) in acknowledged.concat() {
            assert_eq!(stored.get(&key), Some(&version), "{key}");
        }
        Ok(())
    }
}
