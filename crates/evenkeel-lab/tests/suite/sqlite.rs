//! What can happen to an SQLite store because it is a file.

use std::fs;

use anyhow::Result;
use evenkeel::ErrorKind::Incompatible;
use evenkeel::{Node, Store};
use evenkeel_lab::{Database, Kind, on_stores};

use crate::support::{converges, entries, fails, fill, keys, open, put, reaches, reports, subscribed};

on_stores! { [sqlite]:
    async fn a_path_that_is_no_database_is_refused_untouched(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let (file, notes) = (database.file()?, "These are somebody's notes.\n".repeat(100));
        fs::write(&file, &notes)?;
        fails(Store::open(&database.url()).await, Incompatible, "not an SQLite database");
        assert_eq!(fs::read_to_string(&file)?, notes);
        fails(Store::open(&format!("{}.d/missing.db", database.url())).await, Incompatible, "directory exists");
        Ok(())
    }

    async fn a_removed_file_is_not_made_again(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        let version = node.commit(put("a", "1")).await?;
        let backup = database.backup().await?;
        fs::remove_file(database.file()?)?;
        reports(&node, Incompatible, "gone").await?;
        fails(store.commit(put("a", "2")).await, Incompatible, "gone");
        assert!(!database.file()?.exists());
        assert_eq!(node.status().version, version);

        database.restore(&backup).await?;
        reaches(&node, store.commit(put("a", "3")).await?).await
    }

    async fn a_file_moved_into_place_does_not_inherit_the_old_log(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        node.commit(put("kept", "")).await?;
        let copy = database.file()?.with_extension("copy");
        database.sql().await?.execute(&format!("VACUUM INTO '{}'", copy.display())).await?;
        reaches(&node, fill(&store, "lost/", 500).await?).await?;
        subscribed(&node).await?;

        fs::rename(copy, database.file()?)?;
        store.commit(put("new", "")).await?;
        converges(&node, &store).await?;
        assert_eq!(keys(&entries(&Store::open(&database.url()).await?, "").await?), ["kept", "new"]);
        assert_eq!(database.sql().await?.text("PRAGMA integrity_check").await?, "ok");
        subscribed(&node).await
    }

    async fn a_restore_into_the_same_file_is_followed(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).start().await?;
        let kept = node.commit(put("kept", "")).await?;
        let backup = database.backup().await?;
        node.commit(put("lost", "")).await?;
        database.restore_in_place(&backup).await?;
        reaches(&node, kept).await?;
        converges(&node, &store).await
    }
}
