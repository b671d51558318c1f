//! The routes for entries and commits.

use anyhow::Result;
use evenkeel_lab::{Kind, Server, on_stores};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Answer, MIN_VERSION, Site, column, entry, get, lone_server, put, send, status};

const MIB: usize = 1 << 20;

on_stores! { real:
    async fn a_reader_who_asks_for_freshness_sees_another_servers_write(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let writer = site.serve(&[]).await?;
        // Left to itself, it would not pull while the test runs.
        let reader = site.serve(&["--no-hints", "--lease", "1h", "--poll", "20m"]).await?;
        let read = async |header, value: &str| send(reader.get(&entry("a")).header(header, value)).await;

        let version = put(&writer, "a", "first").await?;
        assert_eq!(read(MIN_VERSION, &version).await?.text()?, "first");
        for demand in ["no-cache", "max-age=0", "max-stale, No-Cache"] {
            put(&writer, "a", demand).await?;
            assert_eq!(read("cache-control", demand).await?.text()?, demand);
        }
        let version = put(&writer, "a", "last").await?;
        let both = reader.get(&entry("a")).header("cache-control", "max-stale").header(MIN_VERSION, version);
        assert_eq!(send(both).await?.text()?, "last");

        let version = put(&writer, "a", "listed").await?;
        let changes = send(reader.get("/v1/changes").header(MIN_VERSION, &version)).await?;
        assert_eq!(changes.json()?["version"], version);

        let foreign = site.ok(&["put", "a", "1", "--namespace", "other"]).await?;
        read(MIN_VERSION, &foreign).await?.fails(409, "unknown_version", &foreign);
        send(reader.get("/readyz").header(MIN_VERSION, &foreign)).await?.fails(409, "unknown_version", &foreign);
        Ok(())
    }

    async fn a_write_sent_again_with_its_idempotency_key_applies_once(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let (one, other) = (site.serve(&[]).await?, site.serve(&[]).await?);
        let create = |server: &Server| {
            send(server.put(&entry("a")).header("if-none-match", "*").header("idempotency-key", "order-7").body("1"))
        };
        let version = create(&one).await?.version()?;
        put(&one, "a", "2").await?;
        assert_eq!(create(&other).await?.version()?, version);
        assert_eq!(site.ok(&["get", "a"]).await?, "2");
        Ok(())
    }
}

#[tokio::test]
async fn answers_about_an_entry_carry_its_version_and_the_servers() -> Result<()> {
    let server = lone_server().await?;
    let written = put(&server, "a/b", "<script>").await?;
    let head = put(&server, "other", "").await?;
    let tag = format!("\"{written}\"");

    let found = get(&server, "a/b").await?;
    assert_eq!((found.text()?.as_str(), found.header("etag")), ("<script>", tag.as_str()));
    assert_eq!(found.header("content-type"), "application/octet-stream");
    assert_eq!(found.header("x-content-type-options"), "nosniff");
    let held = send(server.get(&entry("a/b")).header("if-none-match", format!("\"x\", W/{tag}"))).await?;
    assert_eq!((held.status, held.body.len(), held.header("etag")), (304, 0, tag.as_str()));
    assert_eq!(send(server.get(&entry("a/b")).header("if-none-match", &head)).await?.status, 200);
    let missing = get(&server, "a").await?;
    missing.fails(404, "not_found", "no entry");
    for answer in [found, held, missing, send(server.get("/v1/entries")).await?] {
        assert_eq!((answer.header("evenkeel-version"), answer.header("cache-control")), (head.as_str(), "no-cache"));
    }
    Ok(())
}

#[tokio::test]
async fn writes_honour_their_preconditions() -> Result<()> {
    let server = lone_server().await?;
    let write = async |header, tag: &str| send(server.put(&entry("a")).header(header, tag).body("v")).await;
    let delete = async |tag: &str| send(server.delete(&entry("a")).header("if-match", tag)).await;

    write("if-match", "*").await?.fails(412, "conflict", "\"a\"");
    let created = write("if-none-match", "*").await?;
    write("if-none-match", "*").await?.fails(412, "conflict", "\"a\"");
    let updated = write("if-match", created.header("etag")).await?;
    write("if-match", created.header("etag")).await?.fails(412, "conflict", "\"a\"");
    delete(created.header("etag")).await?.fails(412, "conflict", "\"a\"");
    assert_eq!(get(&server, "a").await?.header("etag"), updated.header("etag"));
    delete(&updated.version()?).await?.version()?;
    assert_eq!(get(&server, "a").await?.status, 404);
    Ok(())
}

#[tokio::test]
async fn keys_that_a_url_would_confuse_stay_apart() -> Result<()> {
    let server = lone_server().await?;
    let longest = "é".repeat(512);
    let mut keys = ["a", "A", "a/", "/a", "a//b", "a/../b", "b", ".", "a b", "a+b", "a%20b", "a?b#c&d=e", &longest];
    for key in keys {
        send(server.put("/v1/entry").query(&[("key", key)]).body(key.to_owned())).await?.version()?;
    }
    keys.sort_unstable();
    let page = send(server.get("/v1/entries")).await?.json()?;
    assert_eq!((column(&page["entries"], "key"), column(&page["entries"], "value")), (keys.into(), keys.into()));
    for (path, key) in [
        ("a/", "a/"),
        ("/a", "/a"),
        ("a//b", "a//b"),
        ("a%2F..%2Fb", "a/../b"),
        ("a%20b", "a b"),
        ("a+b", "a+b"),
        ("a%2520b", "a%20b"),
    ] {
        assert_eq!(get(&server, path).await?.text()?, key);
    }
    Ok(())
}

#[tokio::test]
async fn a_listing_comes_in_pages_that_stop_at_the_limit_or_at_16_mib() -> Result<()> {
    let server = lone_server().await?;
    let list = async |query: &str| send(server.get(&format!("/v1/entries?{query}"))).await?.json();
    let large = "v".repeat(MIB);
    for number in 10..27 {
        put(&server, &format!("large/{number}"), &large).await?;
    }
    for key in ["a", "b/1", "b/2", "b/3", "c"] {
        put(&server, key, "").await?;
    }
    let first = list("prefix=b/&limit=2").await?;
    assert_eq!((column(&first["entries"], "key"), &first["next"]), (vec!["b/1", "b/2"], &json!("b/2")));
    let last = list("prefix=b/&limit=2&after=b/2").await?;
    assert_eq!((column(&last["entries"], "key"), &last["next"]), (vec!["b/3"], &Value::Null));

    let full = list("prefix=large/&limit=10000").await?;
    let keys = column(&full["entries"], "key");
    assert!((15..=16).contains(&keys.len()) && full["next"] == keys[keys.len() - 1], "{keys:?}");
    Ok(())
}

#[tokio::test]
async fn a_commit_applies_whole_or_not_at_all() -> Result<()> {
    let server = lone_server().await?;
    let early = put(&server, "gone", "").await?;
    let version = put(&server, "old/1", "").await?;
    let ops = json!([
        {"op": "put", "key": "bytes", "value_base64": "/wA="},
        {"op": "put", "key": "text", "value": "é"},
        {"op": "delete", "key": "gone"},
        {"op": "delete_prefix", "key": "old/"},
        {"op": "touch", "key": "row"},
        {"op": "touch_prefix", "key": "rows/"},
    ]);
    for unmet in [
        json!({"key": "old/1", "version": early}),
        json!({"key": "gone", "exists": false}),
        json!({"key": "text", "exists": true}),
        json!({"prefix": "old/", "unchanged_since": early}),
    ] {
        commit(&server, json!({"if": [unmet], "ops": ops})).await?.fails(412, "conflict", "");
    }
    assert_eq!(status(&server).await?["version"], version);

    let met = json!([
        {"key": "old/1", "version": version},
        {"key": "gone", "exists": true},
        {"key": "text", "exists": false},
        {"prefix": "old/", "unchanged_since": version},
    ]);
    let version = commit(&server, json!({"if": met, "ops": ops})).await?.version()?;
    let entries = json!([
        {"key": "bytes", "value_base64": "/wA=", "version": version},
        {"key": "text", "value": "é", "version": version},
    ]);
    let page = send(server.get("/v1/entries")).await?.json()?;
    assert_eq!(page, json!({"version": version, "entries": entries, "next": null}));
    Ok(())
}

#[tokio::test]
async fn a_bad_request_names_its_fault_and_writes_nothing() -> Result<()> {
    let server = lone_server().await?;
    let version = put(&server, "a", "1").await?;
    let a = entry("a");
    let delete = json!({"op": "delete", "key": "a"});
    let post = |body: Value| server.post("/v1/commit").json(&body);
    let touches: Vec<_> = (0..1001).map(|key| json!({"op": "touch", "key": key.to_string()})).collect();
    let large = (0..17).map(|key| json!({"op": "put", "key": key.to_string(), "value": "v".repeat(MIB)}));
    for (request, status, words) in [
        (server.put(&entry("")), 400, "key"),
        (server.put(&entry("a%0Ab")), 400, "control"),
        (server.put(&entry("a%FF")), 400, "UTF-8"),
        (server.put(&entry("100%")), 400, "%25"),
        (server.put("/v1/entry"), 400, "?key="),
        (server.put("/v1/entry?key=a&key=b"), 400, "repeated"),
        (server.delete(&entry("a?prefix=true")), 400, "unknown"),
        (server.put(&a).header("if-match", "7"), 400, "If-Match"),
        (server.put(&a).header("if-match", ""), 400, "If-Match"),
        (server.put(&a).header("if-none-match", "7"), 400, "If-None-Match"),
        (server.put(&a).header("if-match", "*").header("if-match", &version), 400, "repeated"),
        (server.put(&a).header("idempotency-key", ""), 400, "idempotency"),
        (server.put(&a).body(vec![0; MIB + 1]), 413, "1 MiB"),
        (server.get(&a).header(MIN_VERSION, "7"), 400, "version"),
        (server.get(&a).header("cache-control", "max-age=-1"), 400, "max-age"),
        (server.get("/v1/entries?limit=0"), 400, "10,000"),
        (server.get("/v1/entries?limit=10001"), 400, "10,000"),
        (server.get("/v1/entries?limit=many"), 400, "10,000"),
        (server.get("/v2/entries"), 404, "no route"),
        (server.post(&a), 405, "POST"),
        (server.post("/v1/commit").body("{"), 400, "JSON"),
        (post(json!({"iff": [], "ops": [delete]})), 400, "iff"),
        (post(json!({"if": [{"key": "a"}], "ops": [delete]})), 400, "if[0]"),
        (post(json!({"if": [{"key": "a", "exists": true, "version": null}], "ops": [delete]})), 400, "null"),
        (post(json!({"ops": [delete]})).header("if-match", &version), 400, "If-Match"),
        (post(json!({"ops": [delete, delete]})), 400, "\"a\""),
        (post(json!({"ops": [delete, {"op": "put", "key": "b"}]})), 400, "ops[1]"),
        (post(json!({"ops": [{"op": "put", "key": "b", "value_base64": "?"}]})), 400, "base64"),
        (post(json!({"ops": [{"op": "remove", "key": "a"}]})), 400, "delete_prefix"),
        (post(json!({"ops": touches})), 400, "1,000"),
        (post(json!({"ops": large.collect::<Vec<_>>()})), 413, "16 MiB"),
    ] {
        send(request).await?.fails(status, "invalid", words);
    }
    assert_eq!(send(server.get("/v1/entries").header("cache-control", "no-cache")).await?.version()?, version);
    Ok(())
}

#[tokio::test]
async fn half_a_body_is_not_written_and_does_not_hold_up_a_stop() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let server = site.serve(&[]).await?;
    let begin = async || {
        let mut stream = TcpStream::connect(server.address()).await?;
        stream.write_all(b"PUT /v1/entries/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8\r\n\r\nhalf").await?;
        anyhow::Ok(stream)
    };
    let (_stalled, mut broken) = (begin().await?, begin().await?);
    broken.shutdown().await?;
    let mut answer = String::new();
    broken.read_to_string(&mut answer).await?;
    assert!(answer.contains("broke off"), "{answer}");
    assert!(server.terminate().await?.success());
    site.run(&["get", "a"]).await?.fails(1, "no entry");
    Ok(())
}

async fn commit(server: &Server, body: Value) -> Result<Answer> {
    send(server.post("/v1/commit").json(&body)).await
}
