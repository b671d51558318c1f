//! Seeded properties of what the binary parses: durations, URLs, headers and bodies.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel_lab::Server;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Answer, BINARY, MIN_VERSION, command, entry, lone_server, put, run, send, status};

const KEY: &str = "k[a-c/.%+ ?#&=;\\\\\"é😀0-9]{0,12}";

#[test]
fn a_duration_means_the_sum_of_its_parts() -> Result<()> {
    holds(6, (0..200u64, 2..200u64, 0..2000u64), async |_, (minutes, seconds, millis)| {
        let server = Server::start(BINARY, "memory:", &["--lease", &format!("{minutes}m{seconds}s{millis}ms")]).await?;
        ensure!(status(&server).await?["lease_ms"] == minutes * 60_000 + seconds * 1000 + millis);
        Ok(())
    })
}

#[tokio::test]
async fn a_duration_that_just_overflows_is_refused() -> Result<()> {
    for text in ["18446744073709551615s1000000000ns", "18446744073709551615s 1000ms"] {
        run(&mut command(&["prune", "--store", "memory:", "--older-than", text]), b"").await?.fails(2, "250ms");
    }
    Ok(())
}

#[test]
fn any_duration_is_taken_or_refused_with_an_example() -> Result<()> {
    holds(48, "(-?[0-9]{0,21}(\\.[0-9]{0,3})? ?(ns|ms|s|m|h|d|y|é|)){1,2}", async |_, text| {
        let ran = run(&mut command(&["prune", "--store", "memory:", &format!("--older-than={text}")]), b"").await?;
        let is_refused = ran.code == Some(2) && ran.stderr.contains("250ms");
        ensure!(is_refused || (ran.code == Some(0) && !text.contains(['-', 'é'])), "{ran:?}");
        Ok(())
    })
}

#[test]
fn a_key_is_the_same_in_a_path_a_query_and_json() -> Result<()> {
    holds(128, KEY, async |server, key| {
        let path = entry(&utf8_percent_encode(&key, NON_ALPHANUMERIC).to_string());
        let version = send(server.put(&path).body(key.clone())).await?.version()?;
        ensure!(send(server.get("/v1/entry").query(&[("key", &key)])).await?.text()? == key);
        let page = send(server.get("/v1/entries").query(&[("prefix", key.as_str()), ("limit", "1")])).await?.json()?;
        ensure!(page["entries"] == json!([{"key": key, "value": key, "version": version}]), "{page}");
        Ok(())
    })
}

#[test]
fn any_query_is_answered_or_refused_as_invalid() -> Result<()> {
    let query = "((key|prefix|after|limit|x|%6bey|)=?([0-9]{1,21}|[a/+=-]|%[0-9a-fA-Fg]{0,2}){0,3}&?){0,3}";
    holds(256, (select(&["/v1/entry", "/v1/entries", "/v1/entries/a"]), query), async |server, (path, query)| {
        is_one_of(&send(server.get(&format!("{path}?{query}"))).await?, &[200, 400, 404])
    })
}

#[test]
fn any_header_on_a_read_is_answered_or_refused_as_invalid() -> Result<()> {
    let name = select(&["cache-control", "if-match", "if-none-match", MIN_VERSION]);
    let value = "((max-age|max-stale|no-cache|W/|\\*|é|)=?\"?-?[0-9]{0,22}\"?,? ?){0,3}";
    holds(256, vec((name, value), 1..3), async |server, headers| {
        put(server, "a", "1").await?;
        let request = server.get(&entry("a"));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_bytes()));
        is_one_of(&send(request).await?, &[200, 304, 400, 412])
    })
}

#[test]
fn a_version_with_one_character_changed_meets_no_condition() -> Result<()> {
    holds(128, (any::<Index>(), "[0-9a-g\"*,-]"), async |server, (place, character)| {
        let version = put(server, "a", "1").await?;
        let (mut changed, place) = (version.clone(), place.index(version.len()));
        changed.replace_range(place..=place, &character);
        let answer = send(server.delete(&entry("a")).header("if-match", &changed)).await?;
        is_one_of(&answer, if changed == version { &[200] } else { &[400, 409, 412] })
    })
}

#[test]
fn committed_values_come_back_as_text_or_base64() -> Result<()> {
    let value = prop_oneof![vec(any::<u8>(), 0..20), "(?s).{0,10}".prop_map(String::into_bytes)];
    holds(128, btree_map(KEY, value, 0..5), async |server, values| {
        let mut ops = vec![json!({"op": "delete_prefix", "key": "k"})];
        let mut entries = Vec::new();
        for (key, value) in &values {
            let encoded = BASE64_STANDARD.encode(value);
            ops.push(json!({"op": "put", "key": key, "value_base64": encoded}));
            entries.push(match str::from_utf8(value) {
                Ok(text) => json!({"key": key, "value": text}),
                Err(_) => json!({"key": key, "value_base64": encoded}),
            });
        }
        let version = send(server.post("/v1/commit").json(&json!({"ops": ops}))).await?.version()?;
        entries.iter_mut().for_each(|entry| entry["version"] = json!(version));
        let page = send(server.get("/v1/entries")).await?.json()?;
        ensure!(page["entries"] == Value::Array(entries), "{page}");
        Ok(())
    })
}

#[test]
fn a_guarded_commit_with_a_slip_in_it_never_writes() -> Result<()> {
    // No slip of three bytes or fewer can make a key that exists, or remove the whole condition.
    const BODY: &[u8] = br#"{"if":[{"key":"missing","exists":true}],"ops":[{"op":"put","key":"a","value":"1"}]}"#;
    let byte = prop_oneof![any::<u8>(), select(&br#"{}[]",:\ "#[..])];
    holds(512, (0..BODY.len() - 2, 0..=3usize, vec(byte, 0..=3)), async |server, (place, removed, added)| {
        let mut body = BODY.to_vec();
        body.splice(place..place + removed, added);
        is_one_of(&send(server.post("/v1/commit").body(body)).await?, &[400, 412])
    })
}

/// Tries `cases` values against one server, and shrinks the first that fails.
fn holds<S: Strategy>(cases: u32, values: S, property: impl AsyncFn(&Server, S::Value) -> Result<()>) -> Result<()> {
    let runtime = Runtime::new()?;
    let server = runtime.block_on(lone_server())?;
    let config = Config { cases, rng_seed: RngSeed::Fixed(7420), failure_persistence: None, ..Config::default() };
    let check = |value| runtime.block_on(property(&server, value)).map_err(|e| TestCaseError::fail(format!("{e:#}")));
    TestRunner::new(config).run(&values, check).map_err(|failure| anyhow::anyhow!("{failure}"))
}

fn is_one_of(answer: &Answer, statuses: &[u16]) -> Result<()> {
    ensure!(statuses.contains(&answer.status), "{answer:?}");
    if answer.status == 400 {
        answer.fails(400, "invalid", "");
    }
    Ok(())
}
