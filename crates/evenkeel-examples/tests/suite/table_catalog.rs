//! Two `table_catalog` processes and a plain SQL client, on one PostgreSQL database.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use evenkeel_lab::{Database, Kind, Server, Sql, eventually};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};

const CATALOG: &str = "/catalogs/c";
const SCHEMA: &str = "/catalogs/c/schemas/s";
const TABLE: &str = "/catalogs/c/schemas/s/tables/t";

struct Cluster {
    a: Server,
    b: Server,
    sql: Sql,
    database: Database,
}

/// Starts both servers at once, and returns when B has the table cached.
async fn start(arguments: &[&str]) -> Result<Cluster> {
    let database = Database::shared(Kind::Postgres).await?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_table_catalog"));
    command.args(["--store", &database.url()]).args(arguments);
    let (a, b) = tokio::try_join!(Server::spawn(&command), Server::spawn(&command))?;
    for path in [CATALOG, SCHEMA, TABLE] {
        let version = create(&a, path).await?;
        assert!(exists(&b, path, &version).await?);
    }
    Ok(Cluster { a, b, sql: database.sql().await?, database })
}

/// Returns the write's version.
async fn write(request: RequestBuilder) -> Result<String> {
    let answer: Value = request.send().await?.json().await?;
    Ok(answer["version"].as_str().with_context(|| format!("the write gave {answer}"))?.to_owned())
}

async fn create(server: &Server, path: &str) -> Result<String> {
    write(server.put(path).json(&json!({}))).await
}

async fn status(request: RequestBuilder) -> Result<u16> {
    Ok(request.send().await?.status().as_u16())
}

async fn exists(server: &Server, path: &str, version: &str) -> Result<bool> {
    let request = server.request(Method::HEAD, path).header("evenkeel-min-version", version);
    let answer = request.send().await?;
    Ok(answer.status() != StatusCode::NOT_FOUND && answer.error_for_status().map(|_| true)?)
}

async fn read(server: &Server, path: &str, version: &str) -> Result<Value> {
    Ok(server.get(path).header("evenkeel-min-version", version).send().await?.error_for_status()?.json().await?)
}

/// Waits until a plain read shows this.
async fn shows(server: &Server, path: &str, field: &str, expected: Value) -> Result<()> {
    eventually("the server to show the change", async || -> Result<()> {
        let found: Value = server.get(path).send().await?.json().await?;
        ensure!(found[field] == expected, "it shows {found}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn what_one_server_drops_is_gone_on_the_other_and_can_be_created_there() -> Result<()> {
    let mut cluster = start(&[]).await?;
    let (Cluster { a, b, sql, .. }, paths) = (&mut cluster, [CATALOG, SCHEMA, TABLE]);
    for depth in 0..paths.len() {
        let version = write(a.delete(paths[depth])).await?;
        assert_eq!(sql.number("SELECT count(*) FROM tables WHERE deleted_at IS NULL").await?, 0);
        for (level, path) in paths.iter().enumerate() {
            assert_eq!(exists(b, path, &version).await?, level < depth, "{path}");
        }
        for path in &paths[depth..] {
            assert!(!exists(a, path, &version).await?);
            let version = create(b, path).await?;
            assert!(exists(a, path, &version).await? && exists(b, path, &version).await?);
        }
    }
    assert_eq!(sql.number("SELECT count(*) FROM tables").await?, 4, "dropped rows stay");
    Ok(())
}

#[tokio::test]
async fn a_rename_moves_all_that_is_beneath_it_on_every_server() -> Result<()> {
    let Cluster { a, b, .. } = &start(&[]).await?;
    let moved = "/catalogs/c/schemas/new/tables/t";
    assert_eq!(status(b.get(moved)).await?, 404);
    let version = write(a.request(Method::PATCH, SCHEMA).json(&json!({ "name": "new" }))).await?;
    assert!(exists(b, moved, &version).await? && !exists(b, TABLE, &version).await?);
    Ok(())
}

#[tokio::test]
async fn a_cached_table_is_rebuilt_when_its_index_changes() -> Result<()> {
    let Cluster { a, b, sql, .. } = &mut start(&[]).await?;
    let version = create(a, &format!("{TABLE}/indexes/by_name")).await?;
    assert_eq!(read(b, TABLE, &version).await?["indexes"], json!(["by_name"]));
    assert_eq!(read(a, TABLE, &version).await?["indexes"], json!(["by_name"]));
    sql.execute("UPDATE indexes SET name = 'by_age'").await?;
    shows(a, TABLE, "indexes", json!(["by_age"])).await?;
    shows(b, TABLE, "indexes", json!(["by_age"])).await?;
    sql.execute("TRUNCATE indexes").await?;
    shows(b, TABLE, "indexes", json!([])).await
}

#[tokio::test]
async fn both_changes_arrive_when_the_earlier_sql_transaction_commits_last() -> Result<()> {
    let Cluster { b, sql, database, .. } = &mut start(&[]).await?;
    let mut slow = database.sql().await?;
    slow.execute("BEGIN; UPDATE tables SET comment = 'slow'").await?;
    sql.execute("UPDATE catalogs SET comment = 'quick'").await?;
    shows(b, CATALOG, "comment", json!("quick")).await?;
    shows(b, TABLE, "comment", json!("")).await?;
    slow.execute("COMMIT").await?;
    shows(b, TABLE, "comment", json!("slow")).await
}

#[tokio::test]
async fn reads_come_from_memory_and_an_unrecorded_change_lasts_only_until_the_expiry() -> Result<()> {
    let Cluster { b, sql, database, .. } = &mut start(&[]).await?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_table_catalog"));
    let brief = Server::spawn(command.args(["--store", &database.url(), "--expiry", "1s"])).await?;
    shows(&brief, TABLE, "comment", json!("")).await?;
    sql.execute("ALTER TABLE tables DISABLE TRIGGER USER; UPDATE tables SET comment = 'unrecorded'").await?;
    shows(&brief, TABLE, "comment", json!("unrecorded")).await?;
    shows(b, TABLE, "comment", json!("")).await
}

#[tokio::test]
async fn of_two_servers_that_switch_a_policy_one_is_told_that_it_lost() -> Result<()> {
    let Cluster { a, b, .. } = &start(&[]).await?;
    let version = write(a.put("/policies/p")).await?;
    assert_eq!(read(b, "/policies/p", &version).await?["enabled"], false);
    for enabled in [true, false, true, false] {
        let path = if enabled { "/policies/p/enable" } else { "/policies/p/disable" };
        let outcomes = tokio::try_join!(status(a.post(path)), status(b.post(path)))?;
        assert!(matches!(outcomes, (200, 409) | (409, 200)), "{outcomes:?}");
        shows(a, "/policies/p", "enabled", json!(enabled)).await?;
        shows(b, "/policies/p", "enabled", json!(enabled)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_request_is_refused_and_writes_nothing() -> Result<()> {
    let Cluster { a, sql, .. } = &mut start(&[]).await?;
    for (path, body, expected) in [
        (SCHEMA, json!({}), 409),
        ("/catalogs/none/schemas/s", json!({}), 404),
        ("/catalogs/c/schemas/a%0Ab", json!({}), 400),
        ("/catalogs/c/schemas/x", json!({ "comment": "\0" }), 400),
        ("/catalogs/c/schemas/x", json!({ "coment": "" }), 422),
    ] {
        assert_eq!(status(a.put(path).json(&body)).await?, expected, "{path} {body}");
    }
    assert_eq!(status(a.delete("/catalogs/c/schemas/none")).await?, 404);
    assert_eq!(sql.number("SELECT count(*) FROM schemas").await?, 1);
    Ok(())
}
