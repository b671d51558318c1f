//! Members in processes of their own, to freeze or to give another wall clock. The process is this test binary.

use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use evenkeel::{BlockerReason, Node, Store};
use evenkeel_lab::{Database, Kind, Process, eventually, on_stores};

use super::{SHORT_LEASE, blocked_by, names};
use crate::support::{open, put};

const STORE_VARIABLE: &str = "STEPS_TEST_STORE";

/// Takes a pin, and then makes a fenced write for each line of input.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "the other tests here run it as a child"]
async fn child() -> Result<()> {
    let Ok(url) = std::env::var(STORE_VARIABLE) else { return Ok(()) };
    let node = Node::builder(Store::open(&url).await?).name("child").lease(SHORT_LEASE * 2).start().await?;
    let pin = node.pin("")?;
    println!("\npinned at {}", seconds_now());
    for key in std::io::stdin().lines() {
        let key = key?;
        let result = node.store().commit(put(&key, "").if_fence(pin.fence())).await;
        println!("{key}: {:?}", result.map(drop).map_err(|error| error.kind()));
    }
    Ok(())
}

fn seconds_now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970").as_secs().cast_signed()
}

/// Starts the child, and gives how many seconds its wall clock is ahead.
async fn spawn(database: &Database, clock: Option<&str>) -> Result<(Process, i64)> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["steps::processes::child", "--exact", "--ignored", "--nocapture"])
        .env(STORE_VARIABLE, database.url());
    if let Some(offset) = clock {
        // The wrapper forks, so signals would miss the child. It is asked only where its library is.
        let library = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
        let library = String::from_utf8(library.context("install faketime, or run scripts/test")?.stdout)?;
        command.env("LD_PRELOAD", library.trim()).env("FAKETIME", offset).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    }
    let child = Process::spawn_with_input(&command)?;
    let line = child.wait_for_stdout(|line| line.starts_with("pinned at ")).await?;
    Ok((child, line["pinned at ".len()..].parse::<i64>()? - seconds_now()))
}

async fn outcome(child: &Process, key: &str) -> Result<String> {
    Ok(child.wait_for_stdout(|line| line.starts_with(key)).await?[key.len() + 2..].to_owned())
}

/// The pin holds while the child runs, lapses while it is frozen, and fences what it writes on waking.
async fn freeze_past_the_lease(store: &Store, child: Process) -> Result<()> {
    let version = store.commit(put("a", "1")).await?;
    blocked_by(|| store.settle(version), |b| matches!(b.reason, BlockerReason::Pin { .. })).await?;
    assert!((Duration::from_nanos(1)..=SHORT_LEASE * 3).contains(&store.members().await?[0].lease_remaining));
    child.send_line("early")?;
    assert_eq!(outcome(&child, "early").await?, "Ok(())");

    child.freeze().await?;
    store.settle(version).await?;
    child.send_line("late")?;
    child.thaw()?;
    assert_eq!(outcome(&child, "late").await?, "Err(Conflict)");
    assert!(store.get("late").await?.is_none());
    eventually("the child to join again", async || names(store).await.map(|names| names == ["child"])).await
}

// On SQLite a freeze may land inside a renewal, which stops every writer; and the store's clock is the member's own.
on_stores! { network:
    async fn a_frozen_pin_holder_that_wakes_and_writes_is_refused(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        freeze_past_the_lease(&store, spawn(&database, None).await?.0).await
    }

    async fn a_wall_clock_that_is_an_hour_off_changes_nothing(kind: Kind) -> Result<()> {
        let run = async |offset, seconds: i64| {
            let (database, store) = open(kind).await?;
            let (child, ahead) = spawn(&database, Some(offset)).await?;
            assert!((ahead - seconds).abs() < 120, "the child's clock is {ahead} s ahead");
            freeze_past_the_lease(&store, child).await
        };
        tokio::try_join!(run("+1h", 3600), run("-1h", -3600)).map(drop)
    }
}
