//! What RFC 9110 asks of `PUT` and of conditional requests.

use anyhow::Result;
use evenkeel_lab::{Kind, on_stores};
use serde_json::json;

use crate::support::{Site, entry, get, lone_server, put, send};

on_stores! { real:
    async fn a_write_takes_lists_of_tags_and_both_headers(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let (writer, server) = (site.serve(&[]).await?, site.serve(&["--no-hints", "--lease=1h", "--poll=20m"]).await?);
        let old = put(&writer, "a", "old").await?;
        for (matches, matches_none, holds) in [
            (&[r#""OLD", "NOW""#][..], &[][..], true),
            (&[r#""OLD""#, r#", "NOW","#], &[], true),
            (&[r#""OLD", "other""#], &[], false),
            (&[r#""x,NOW,y""#], &[], false),
            (&[], &[r#""OLD""#], true),
            (&[], &[r#""OLD", W/"NOW""#], false),
            (&["*"], &[r#""OLD""#], true),
            (&[r#""NOW""#], &["*"], false),
        ] {
            let now = put(&writer, "a", "before").await?;
            let mut request = server.put(&entry("a")).body("after");
            for (name, lines) in [("if-match", matches), ("if-none-match", matches_none)] {
                for line in lines {
                    request = request.header(name, line.replace("OLD", &old).replace("NOW", &now));
                }
            }
            let answer = send(request).await?;
            assert_eq!(answer.status, if holds { 200 } else { 412 }, "{matches:?} {matches_none:?}: {answer:?}");
            let stored = send(writer.get(&entry("a")).header("cache-control", "no-cache")).await?.text()?;
            assert_eq!(stored, if holds { "after" } else { "before" });
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_tag_that_a_proxy_weakened_still_names_its_version() -> Result<()> {
    let server = lone_server().await?;
    let weak = format!("W/\"{}\"", put(&server, "a", "1").await?);
    assert_eq!(send(server.get(&entry("a")).header("if-match", &weak)).await?.text()?, "1");
    let write = || send(server.put(&entry("a")).header("if-match", &weak).body("2"));
    write().await?.version()?;
    write().await?.fails(412, "conflict", "not at version");
    Ok(())
}

#[tokio::test]
async fn a_write_with_a_list_of_tags_is_replayed_under_its_idempotency_key() -> Result<()> {
    let server = lone_server().await?;
    let tags = format!("\"other\", \"{}\"", put(&server, "a", "1").await?);
    let delete = || send(server.delete(&entry("a")).header("if-match", &tags).header("idempotency-key", "once"));
    assert_eq!(delete().await?.version()?, delete().await?.version()?);
    Ok(())
}

#[tokio::test]
async fn a_part_of_a_value_is_not_stored_as_the_whole() -> Result<()> {
    let server = lone_server().await?;
    put(&server, "a", "whole").await?;
    let part = server.put(&entry("a")).header("content-range", "bytes 0-1/5").body("WH");
    send(part).await?.fails(400, "invalid", "Content-Range");
    assert_eq!(get(&server, "a").await?.text()?, "whole");
    Ok(())
}

#[tokio::test]
async fn a_route_with_no_tag_still_judges_conditions() -> Result<()> {
    let server = lone_server().await?;
    for (name, value, status) in [
        ("if-match", "\"x\"", 412),
        ("if-match", "*", 200),
        ("if-none-match", "*", 304),
        ("if-none-match", "\"x\"", 200),
    ] {
        assert_eq!(send(server.get("/v1/entries").header(name, value)).await?.status, status, "{name}: {value}");
    }
    assert_eq!(send(server.get(&entry("missing")).header("if-match", "\"x\"")).await?.status, 404);
    send(server.post("/v1/settle").header("if-match", "\"x\"")).await?.fails(400, "invalid", "If-Match");
    Ok(())
}

#[tokio::test]
async fn a_commit_past_a_limit_is_told_the_limit_and_its_own_count() -> Result<()> {
    let server = lone_server().await?;
    let touches = |count| (0..count).map(|key| json!({"op": "touch", "key": format!("{key}")})).collect::<Vec<_>>();
    let conditions = vec![json!({"key": "a", "exists": false}); 1500];
    for (body, what) in [
        (json!({"ops": touches(1001)}), "1001 operations"),
        (json!({"if": conditions, "ops": touches(1)}), "1500 conditions"),
    ] {
        let problem = send(server.post("/v1/commit").json(&body)).await?.fails(400, "invalid", "");
        assert_eq!(problem["detail"], format!("the commit has {what}; the limit is 1,000, so split it"));
    }
    send(server.post("/v1/commit").json(&json!({"ops": touches(1000)}))).await?.version().map(drop)
}
