//! `log`, `history`, `show`, `get --at` and `revert`, and what a crash leaves of the history.

use anyhow::{Context, Result};
use evenkeel::{PastValue, Store};
use evenkeel_lab::{Kind, eventually, on_stores};
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::support::{Site, entry, send};

#[tokio::test]
async fn an_operator_finds_who_changed_what_and_puts_it_back() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let good = site.ok(&["put", "limits/acme", "rate: 100\nburst: 5\n"]).await?;
    let bad =
        site.ok(&["put", "limits/acme", "rate: 1\nburst: 5\n", "--author=on-call", "-m", "Slow\x1b[2J down"]).await?;
    site.ok(&["touch", "plans/7"]).await?;

    let log = site.run(&["log", "limits/", "--limit=1"]).await?;
    assert_eq!(log.stderr, "for older commits, add --before 2\n");
    let log = log.text()?;
    assert!(log.starts_with(&bad) && log.ends_with("Z  on-call\n    Slow\\u001b[2J down\nput limits/acme"), "{log}");
    let diff = "changed limits/acme\n@@ -1,2 +1,2 @@\n-rate: 100\n+rate: 1\n burst: 5";
    assert!(site.ok(&["show", &bad]).await?.ends_with(diff));
    let history = site.ok(&["history", "limits/acme"]).await?;
    assert!(history.contains(diff) && history.contains("created limits/acme"), "{history}");
    assert_eq!(site.ok(&["get", "limits/acme", "--at", &good]).await?, "rate: 100\nburst: 5");
    site.run(&["get", "other", "--at", &good]).await?.fails(1, "has no entry");

    let undone = site.ok(&["revert", &bad, "--settle", "--author=lead"]).await?;
    assert_eq!(site.ok(&["get", "limits/acme"]).await?, "rate: 100\nburst: 5");
    assert_eq!(site.json(&["show", &undone]).await?["author"], "lead");
    site.run(&["revert", &bad]).await?.fails(1, "\"limits/acme\" changed since");

    assert_eq!(site.ok(&["purge", "limits/acme"]).await?, "purged 2 past values");
    assert!(site.ok(&["show", &bad]).await?.ends_with("-(purged)\n+(purged)"));
    assert_eq!(site.ok(&["retention"]).await?, "history is kept for 30days, and up to 64.0 MiB");
    site.ok(&["retention", "--max-size=1B"]).await?;
    assert!(site.ok(&["log"]).await?.starts_with("revisions 1 to 4 are not on record"));
    Ok(())
}

on_stores! { real:
    async fn a_killed_server_leaves_no_record_missing_or_invented(kind: Kind) -> Result<()> {
        let (site, answered) = (Site::new(kind).await?, Mutex::new(Vec::new()));
        for round in 1..=3 {
            let server = site.serve(&[]).await?;
            let write = async |writer: usize| {
                for number in 0.. {
                    let mark = format!("{round}.{writer}.{number}");
                    let request = server.put(&entry("k")).query(&[("message", &mark)]).body(mark.clone());
                    let Ok(version) = send(request).await.and_then(|answer| answer.version()) else { break };
                    answered.lock().push((version, mark));
                }
            };
            let kill = async {
                eventually("some writes", async || answered.lock().len() >= 15 * round).await?;
                server.kill().await
            };
            tokio::join!(join_all((0..3).map(write)), kill).1?;
        }

        let store = Store::open(&site.database.url()).await?;
        let history = store.history("k", None, 1000).await?;
        assert_eq!((history.records.len() as u64, &history.gaps[..]), (history.version.revision(), &[][..]));
        let mut held = PastValue::Absent;
        for record in history.records.iter().rev() {
            let written = PastValue::Value(record.message.clone().into());
            assert_eq!((&record.diffs[0].before, &record.diffs[0].after), (&held, &written));
            held = written;
        }
        for (version, mark) in answered.into_inner() {
            let record = history.records.iter().find(|it| it.version.to_string() == version).context("a record is missing")?;
            assert_eq!((&record.message, &*record.author), (&mark, "(an unnamed client)"));
        }
        Ok(())
    }
}
