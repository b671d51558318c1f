//! What can happen to an SQLite store because it is a file.

use std::fs;
use std::path::Path;

use anyhow::Result;
use evenkeel::ErrorKind::Incompatible;
use evenkeel::{Node, Store};
use evenkeel_lab::{Database, Kind, on_stores};

use crate::support::{converges, entries, fails, fill, keys, open, put, reaches, reports, subscribed};

const SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

fn beside(file: &Path, suffix: &str) -> String {
    format!("{}{suffix}", file.display())
}

/// The documented way to put another file in a database's place.
fn replace(file: &Path, backup: &Path) -> Result<()> {
    SUFFIXES.iter().try_for_each(|suffix| fs::remove_file(beside(file, suffix)))?;
    Ok(fs::rename(backup, file)?)
}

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

    async fn a_restored_file_is_put_in_wal_mode_again(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let (file, kept) = (database.file()?, store.commit(put("kept", "")).await?);
        let copy = file.with_extension("copy");
        database.sql().await?.execute(&format!("VACUUM INTO '{}'", copy.display())).await?;
        store.commit(put("lost", "")).await?;
        replace(&file, &copy)?;
        assert_eq!(store.head().await?, kept);
        assert_eq!(database.sql().await?.text("PRAGMA journal_mode").await?, "wal");
        Ok(())
    }

    async fn both_documented_restores_are_safe_after_a_crash(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let kept = store.commit(put("kept", "")).await?;
        let backup = database.backup().await?;
        fill(&store, "lost/", 500).await?;
        for is_in_place in [true, false] {
            // A crash leaves the three files as they are between two writes, with nobody holding them.
            let crashed = Database::shared(kind).await?;
            for suffix in SUFFIXES {
                fs::copy(beside(&database.file()?, suffix), beside(&crashed.file()?, suffix))?;
            }
            assert!(fs::metadata(beside(&crashed.file()?, "-wal"))?.len() > 0);
            if is_in_place {
                crashed.restore_in_place(&backup).await?;
            } else {
                let copy = crashed.file()?.with_extension("copy");
                backup.save(&copy)?;
                replace(&crashed.file()?, &copy)?;
            }
            let restored = Store::open(&crashed.url()).await?;
            assert_eq!(restored.head().await?, kept);
            assert_eq!(keys(&entries(&restored, "").await?), ["kept"]);
            assert_eq!(crashed.sql().await?.text("PRAGMA integrity_check").await?, "ok");
        }
        Ok(())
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
