//! The change feed, over HTTP and from `watch`.

use anyhow::Result;
use evenkeel_lab::{Kind, Process, on_stores};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Site, changes, lone_server, put, run, send};

on_stores! { real:
    async fn a_long_poll_ends_with_the_first_change_under_its_prefix(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let server = site.serve(&[]).await?;
        let since = put(&server, "a/before", "").await?;
        let query = format!("since={since}&prefix=a/&wait=10m");
        let write = async {
            site.ok(&["put", "elsewhere", ""]).await?;
            site.ok(&["touch", "a/1"]).await
        };
        let (answer, version) = tokio::try_join!(changes(&server, &query), write)?;
        assert_eq!(answer["changes"], json!([{"op": "touch", "key": "a/1"}]));
        assert!(answer["version"] == version && answer["reset"] == false, "{answer}");
        assert!(answer["valid_for_ms"].as_u64().is_some_and(|millis| millis <= 15_000), "{answer}");
        Ok(())
    }

    async fn a_missing_pruned_or_unknown_version_gives_a_reset(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let pruned = site.ok(&["put", "a", "1"]).await?;
        site.ok(&["delete", "a"]).await?;
        let head = site.ok(&["put", "b", "1"]).await?;
        site.ok(&["prune", "--older-than", "0s"]).await?;
        let foreign = site.ok(&["put", "a", "1", "--namespace", "other"]).await?;
        let server = site.serve(&[]).await?;
        for since in ["", "since=", &format!("since={pruned}"), &format!("since={foreign}")] {
            let answer = changes(&server, &format!("wait=10m&{since}")).await?;
            assert_eq!(json!([answer["reset"], answer["changes"], answer["version"]]), json!([true, [], head]));
        }
        let quiet = changes(&server, &format!("wait=50ms&since={head}")).await?;
        assert_eq!(json!([quiet["reset"], quiet["changes"], quiet["version"]]), json!([false, [], head]));
        Ok(())
    }

    async fn watch_prints_a_reset_and_then_each_change_until_it_is_stopped(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let head = site.ok(&["put", "a/0", ""]).await?;
        let watch = Process::spawn(site.command(&["watch", "a/"]).as_std())?;
        watch.wait_for_stdout(|line| line.starts_with("reset")).await?;
        site.ok(&["put", "a/1", ""]).await?;
        site.ok(&["put", "b", ""]).await?;
        site.ok(&["touch", "a/", "--prefix"]).await?;
        watch.wait_for_stdout(|line| line.starts_with("touch_prefix")).await?;
        assert!(watch.terminate().await?.success());
        assert_eq!(watch.stdout(), [format!("reset\t{head}").as_str(), "put\ta/1", "touch_prefix\ta/"]);
        assert_eq!(site.json(&["nodes"]).await?, json!({"nodes": []}));

        let resumed = Process::spawn(site.command(&["watch", "b", "--since", &head, "--json"]).as_std())?;
        let answer: Value = serde_json::from_str(&resumed.wait_for_stdout(|_| true).await?)?;
        assert_eq!(answer["changes"], json!([{"op": "put", "key": "b"}]));
        Ok(())
    }
}

#[tokio::test]
async fn the_feed_holds_the_prefix_operations_that_enclose_its_prefix() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let since = site.ok(&["put", "a/b/kept", "1"]).await?;
    site.ok(&["touch", "a/b/kept"]).await?;
    assert_eq!(site.json(&["get", "a/b/kept"]).await?["version"], since, "a touch alters no entry");
    site.ok(&["touch", "a/c/", "--prefix"]).await?;
    site.ok(&["touch", "", "--prefix"]).await?;
    site.ok(&["delete", "a/", "--prefix"]).await?;

    let answer = changes(&site.serve(&[]).await?, &format!("since={since}&prefix=a/b/")).await?;
    let expected = json!([
        {"op": "touch", "key": "a/b/kept"},
        {"op": "touch_prefix", "key": ""},
        {"op": "delete_prefix", "key": "a/"},
    ]);
    assert_eq!(answer["changes"], expected);
    Ok(())
}

#[tokio::test]
async fn a_stop_answers_a_long_poll() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let server = site.serve(&[]).await?;
    let since = put(&server, "a", "1").await?;
    // The answer to the first request shows that the server has read the second, which came in the same packet.
    let mut stream = TcpStream::connect(server.address()).await?;
    let request = |path: &str| format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let requests = request("/livez") + &request(&format!("/v1/changes?since={since}&prefix=a&wait=10m"));
    stream.write_all(requests.as_bytes()).await?;
    stream.read_u8().await?;
    put(&server, "b", "1").await?;

    assert!(server.terminate().await?.success());
    let mut answers = String::new();
    stream.read_to_string(&mut answers).await?;
    assert!(answers.contains("503 Service Unavailable") && answers.contains("is stopping"), "{answers}");
    Ok(())
}

#[tokio::test]
async fn watch_ends_quietly_when_its_reader_has_gone() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    site.ok(&["init"]).await?;
    let (_, writer) = std::io::pipe()?;
    let ran = run(site.command(&["watch"]).stdout(writer), b"").await?;
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""));
    Ok(())
}

#[tokio::test]
async fn a_bad_request_for_changes_names_its_fault() -> Result<()> {
    let server = lone_server().await?;
    for (query, words) in [
        ("since=7", "version"),
        ("wait=5", "15s"),
        ("wait=11m", "10m"),
        ("prefix=%00", "control"),
        ("follower=", "name"),
        ("follower=a%0Ab", "name"),
        ("folower=a", "unknown"),
    ] {
        send(server.get(&format!("/v1/changes?{query}"))).await?.fails(400, "invalid", words);
    }
    Ok(())
}
