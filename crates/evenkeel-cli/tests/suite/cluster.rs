//! `settle`, `nodes` and `verify`, as commands and as routes.

use anyhow::Result;
use evenkeel_lab::{Kind, Server, eventually, on_stores};
use serde_json::{Value, json};

use crate::support::{Answer, Site, changes, column, get, lone_server, put, send, shows};

on_stores! { real:
    async fn after_a_settle_every_server_has_the_write(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let servers = [site.serve(&["--no-hints", "--poll", "2s"]).await?, site.serve(&[]).await?];
        let all_show = async |value: &str| {
            for server in &servers {
                assert_eq!(get(server, "a").await?.text()?, value);
            }
            anyhow::Ok(())
        };
        site.ok(&["put", "a", "1", "--settle"]).await?;
        all_show("1").await?;

        let version = site.ok(&["put", "a", "2"]).await?;
        assert_eq!(site.ok(&["settle", &version]).await?, version);
        all_show("2").await?;

        let version = put(&servers[1], "a", "3").await?;
        assert_eq!(send(servers[1].post("/v1/settle")).await?.version()?, version);
        all_show("3").await
    }

    async fn a_named_follower_holds_up_a_settle_until_it_asks_again(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let (followed, other) = (site.serve(&["--name", "edge", "--lease", "1h"]).await?, site.serve(&[]).await?);
        let old = put(&followed, "a/1", "old").await?;
        changes(&followed, &format!("since={old}&prefix=a/&follower=reports")).await?;
        changes(&followed, &format!("since={old}&prefix=a/")).await?;
        let new = put(&other, "a/1", "new").await?;

        assert_eq!(settle(&other, json!({"version": new, "prefix": "b/"})).await?.version()?, new);
        let mut problem = settle(&other, json!({"timeout": "200ms"})).await?.fails(504, "timeout", "reports");
        problem["blockers"][0]["id"].take();
        let pin = json!({
            "id": null, "name": "edge", "reason": "pin", "prefix": "a/", "revision": 1, "follower": "reports",
        });
        assert_eq!(problem["blockers"], json!([pin]));
        assert!(site.ok(&["nodes"]).await?.contains("a/*@1 for reports"));

        // Being told of the change is not enough: it may not have acted on it yet.
        assert_eq!(changes(&followed, &format!("since={old}&prefix=a/&follower=reports")).await?["version"], new);
        let ran = site.run(&["settle", "--timeout", "200ms", "--json"]).await?;
        ran.fails(1, "timeout");
        assert_eq!(column(&serde_json::from_str::<Value>(&ran.stderr)?["blockers"], "follower"), ["reports"]);

        changes(&followed, &format!("since={new}&prefix=a/&follower=reports")).await?;
        assert_eq!(site.ok(&["settle"]).await?, new);
        Ok(())
    }

    async fn a_frozen_server_is_named_by_settle_and_by_verify(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let server = site.serve(&["--name", "frozen", "--lease", "1h"]).await?;
        site.database.freeze_client(&server).await?;
        site.ok(&["put", "a", "1"]).await?;
        site.run(&["settle", "--timeout", "200ms"]).await?.fails(1, r#""frozen" is behind"#);
        site.run(&["verify", "--timeout", "200ms"]).await?.fails(1, r#"["frozen"] gave no digest"#);
        assert!(site.json(&["nodes"]).await?["nodes"][0]["lag"].as_u64() >= Some(1));
        server.thaw()?;
        site.ok(&["settle"]).await?;
        assert_eq!(site.ok(&["verify"]).await?, "frozen  agrees");
        Ok(())
    }

    async fn nodes_lists_every_member_and_an_evicted_one_joins_again(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let brief = site.serve(&["--name", "brief", "--lease", "6s"]).await?;
        let twins = [site.serve(&["--name", "twin"]).await?, site.serve(&["--name", "twin"]).await?];
        let version = site.ok(&["put", "a", "1", "--settle"]).await?;
        let listed = site.json(&["nodes"]).await?["nodes"].take();
        assert_eq!(column(&listed, "name"), ["brief", "twin", "twin"]);
        assert_eq!(column(&listed, "version"), [&version; 3]);
        assert_eq!(column(&listed, "release"), [env!("CARGO_PKG_VERSION"); 3]);
        let members = async || anyhow::Ok(send(twins[0].get("/v1/nodes")).await?.json()?["nodes"].take());
        assert_eq!(column(&members().await?, "id"), column(&listed, "id"));

        site.run(&["nodes", "evict", "nobody"]).await?.fails(1, "no live member");
        assert_eq!(site.ok(&["nodes", "evict", "brief"]).await?, "evicted 1 member");
        let has_joined_again = async || {
            let members = members().await?;
            anyhow::Ok(members[0]["name"] == "brief" && members[0]["id"] != listed[0]["id"])
        };
        eventually("a new member", has_joined_again).await?;
        shows(&brief, "a", "1").await
    }
}

on_stores! { sql:
    async fn verify_names_the_member_that_missed_a_write_behind_its_back(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        site.ok(&["put", "a", "1"]).await?;
        let _early = site.serve(&["--name", "early"]).await?;
        let tamper = "UPDATE evenkeel_entries SET value = substr(value, 2)";
        site.database.sql().await?.execute(tamper).await?;
        let _late = site.serve(&["--name", "late"]).await?;

        let ran = site.run(&["verify", "--json"]).await?;
        ran.fails(1, "early");
        let nodes = &serde_json::from_slice::<Value>(&ran.stdout)?["nodes"];
        assert_eq!(column(nodes, "name"), ["early", "late"]);
        assert_eq!(column(nodes, "verdict"), ["differs", "agrees"]);
        Ok(())
    }

    async fn a_settle_with_no_version_covers_an_outside_write(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let before = site.ok(&["put", "a", "1"]).await?;
        let insert = "INSERT INTO evenkeel_inbox (namespace, touched, is_prefix) VALUES ('default', 'tables/7', false)";
        let mut sql = site.database.sql().await?;
        sql.execute(insert).await?;
        let listed = site.json(&["list"]).await?["version"].take();
        assert_ne!(listed, before, "a command's read covers the write too");

        let server = site.serve(&[]).await?;
        sql.execute(insert).await?;
        let settled = site.ok(&["settle"]).await?;
        let answer = changes(&server, &format!("since={}", listed.as_str().unwrap_or_default())).await?;
        assert_eq!(answer["version"], settled);
        assert_eq!(answer["changes"], json!([{"op": "touch", "key": "tables/7"}]));
        Ok(())
    }
}

#[tokio::test]
async fn a_follower_is_waited_for_after_its_server_has_stopped() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let server = site.serve(&["--lease", "1h"]).await?;
    changes(&server, "follower=reports").await?;
    assert!(server.terminate().await?.success());
    site.ok(&["put", "a", "1"]).await?;
    site.run(&["settle", "--timeout", "200ms"]).await?.fails(1, "did not settle");
    Ok(())
}

#[tokio::test]
async fn a_bad_request_to_settle_names_its_fault() -> Result<()> {
    let (server, site) = (lone_server().await?, Site::new(Kind::Sqlite).await?);
    let foreign = site.ok(&["put", "a", "1", "--namespace", "other"]).await?;
    site.run(&["settle", &foreign, "--timeout", "1h", "--json"]).await?.fails(1, "unknown_version");
    site.run(&["settle", "7"]).await?.fails(2, "version");
    settle(&server, json!({"version": foreign, "timeout": "10m"})).await?.fails(409, "unknown_version", &foreign);
    for (body, words) in [
        (json!({"verison": foreign}), "verison"),
        (json!({"version": "7"}), "version"),
        (json!({"timeout": "5"}), "15s"),
        (json!({"timeout": "11m"}), "10m"),
        (json!({"prefix": "\n"}), "control"),
    ] {
        settle(&server, body).await?.fails(400, "invalid", words);
    }
    Ok(())
}

async fn settle(server: &Server, body: Value) -> Result<Answer> {
    send(server.post("/v1/settle").json(&body)).await
}
