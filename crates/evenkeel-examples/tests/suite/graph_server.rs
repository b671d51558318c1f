//! The graph server, as three processes on one store.

use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel::Store;
use evenkeel_lab::{Database, Kind, Server, eventually, on_stores};
use futures_util::future::{join_all, try_join_all};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tempfile::TempDir;

struct GraphServer {
    http: Server,
    data: TempDir,
}

impl GraphServer {
    async fn start(database: &Database, flags: &[&str]) -> Result<Self> {
        let data = tempfile::tempdir()?;
        std::fs::create_dir(data.path().join("ssd"))?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_graph_server"));
        command.args(["--store", &database.url(), "--data"]).arg(data.path()).args(flags);
        Ok(Self { http: Server::spawn(&command).await?, data })
    }

    fn create(&self, graph: &str, volume: &str) -> RequestBuilder {
        self.http.put(&format!("/graphs/{graph}")).json(&json!({ "volume": volume }))
    }

    fn add(&self, graph: &str, definition: Value) -> RequestBuilder {
        self.http.post(&format!("/graphs/{graph}/schema")).json(&definition)
    }

    /// Each open graph, with its config and its schema.
    async fn everything(&self) -> Result<Value> {
        let mut graphs = json!({});
        for config in ok(self.http.get("/graphs")).await?.as_array().into_iter().flatten() {
            let name = config["name"].as_str().unwrap_or_default();
            graphs[name] = ok(self.http.get(&format!("/graphs/{name}"))).await?;
        }
        Ok(graphs)
    }
}

async fn three(database: &Database, flags: &[&str]) -> Result<(GraphServer, GraphServer, GraphServer)> {
    let start = || GraphServer::start(database, flags);
    tokio::try_join!(start(), start(), start())
}

async fn ok(request: RequestBuilder) -> Result<Value> {
    let response = request.send().await?;
    ensure!(response.status() == 200, "{}: {}", response.status(), response.text().await?);
    Ok(response.json().await?)
}

async fn refused(request: RequestBuilder, status: u16, words: &str) -> Result<()> {
    let response = request.send().await?;
    let (got, body) = (response.status(), response.text().await?);
    ensure!(got == status && body.contains(words), "wanted {status} with {words:?}, and got {got}: {body}");
    Ok(())
}

fn property(name: &str) -> Value {
    json!({ "kind": "property_key", "name": name, "data_type": "int" })
}

fn label(name: &str, property: &str) -> Value {
    json!({ "kind": "label", "name": name, "properties": [property] })
}

on_stores! { real:
    async fn the_request_after_a_create_or_a_drop_may_go_to_any_server(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let (a, b, c) = three(&database, &[]).await?;
        for (creator, other) in [(&a, &b), (&b, &c), (&c, &a)] {
            ok(creator.create("g", "ssd")).await?;
            assert_eq!(ok(other.http.get("/graphs/g")).await?["schema"], json!([]));
            ok(other.add("g", property("age"))).await?;
            ok(other.http.delete("/graphs/g")).await?;
            assert_eq!(creator.everything().await?, json!({}));
        }
        assert!(a.http.terminate().await?.success());
        Ok(())
    }

    async fn three_servers_end_alike_though_one_is_killed_and_one_frozen(kind: Kind) -> Result<()> {
        let (database, flags) = (Database::shared(kind).await?, ["--lease", "4s"]);
        let (a, killed, frozen) = three(&database, &flags).await?;
        for (server, graph) in [(&a, "kept"), (&killed, "dropped"), (&frozen, "remade")] {
            ok(server.create(graph, "ssd")).await?;
            ok(server.add(graph, property("age"))).await?;
        }
        let before = ok(frozen.http.get("/graphs/remade")).await?;

        killed.http.kill().await?;
        // A process that is frozen while it writes to SQLite keeps the file's lock, so choose a moment when it is not.
        eventually("a freeze that leaves the store writable", async || -> Result<()> {
            frozen.http.thaw()?;
            frozen.http.freeze().await?;
            Store::open(&database.url()).await?.commit(evenkeel::Commit::new().touch("probe")).await?;
            Ok(())
        })
        .await?;
        ok(a.add("kept", label("person", "age"))).await?;
        try_join_all(["/graphs/dropped", "/graphs/remade"].map(|path| ok(a.http.delete(path)))).await?;
        try_join_all(["remade", "new"].map(|graph| ok(a.create(graph, "ssd")))).await?;
        ok(a.add("remade", property("size"))).await?;
        frozen.http.thaw()?;
        refused(frozen.http.get("/graphs/dropped"), 404, "no graph")
            .await
            .or_else(|error| if error.to_string().contains("stale") { Ok(()) } else { Err(error) })?;
        let restarted = GraphServer::start(&database, &flags).await?;

        let expected = a.everything().await?;
        let sizes = expected.as_object().into_iter().flatten();
        let sizes: Vec<_> = sizes.map(|(name, graph)| (name.as_str(), graph["schema"].as_array().map(Vec::len))).collect();
        assert_eq!(sizes, [("kept", Some(2)), ("new", Some(0)), ("remade", Some(1))]);
        assert_ne!(expected["remade"]["config"], before["config"]);
        assert_eq!(restarted.everything().await?, expected);
        eventually("the woken server to agree", async || anyhow::Ok(frozen.everything().await? == expected)).await
    }

    async fn schema_changes_that_race_on_different_servers_keep_the_rules(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let (a, b, c) = three(&database, &[]).await?;
        ok(a.create("g", "ssd")).await?;
        for name in ["p1", "p2", "p3", "p4", "p5"] {
            let added = join_all([&a, &b, &c].map(|server| ok(server.add("g", property(name))))).await;
            let winners: Vec<_> = added.iter().flatten().collect();
            assert_eq!(winners.len(), 1, "{added:?}");
            let remove = b.http.delete(&format!("/graphs/g/schema/ids/{}", winners[0]["id"]));
            let (removed, used) = tokio::join!(ok(remove), ok(c.add("g", label(name, name))));
            assert_ne!(removed.is_ok(), used.is_ok(), "{removed:?} {used:?}");
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_failed_open_publishes_nothing() -> Result<()> {
    let database = Database::shared(Kind::Sqlite).await?;
    let (server, store) = (GraphServer::start(&database, &[]).await?, Store::open(&database.url()).await?);
    let before = store.head().await?;
    refused(server.create("g", "tape"), 400, "check the volume tape").await?;
    refused(server.create("g", "../ssd"), 422, "a name must be").await?;
    refused(server.create("a%2Fb", "ssd"), 400, "a name must be").await?;
    refused(server.http.delete("/graphs/g"), 404, "no graph g").await?;
    assert_eq!((store.head().await?, server.everything().await?), (before, json!({})));

    ok(server.create("g", "ssd")).await?;
    refused(server.create("g", "ssd"), 409, "exists").await?;
    assert_eq!(std::fs::read_dir(server.data.path().join("ssd"))?.count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_server_that_cannot_open_a_graph_is_named_and_opens_it_once_it_can() -> Result<()> {
    let database = Database::shared(Kind::Sqlite).await?;
    let a = GraphServer::start(&database, &["--settle-timeout", "2s"]).await?;
    let b = GraphServer::start(&database, &["--name", "lacks-tape"]).await?;
    std::fs::create_dir(a.data.path().join("tape"))?;
    refused(a.create("g", "tape"), 504, "lacks-tape").await?;
    eventually("the config to arrive", async || refused(b.http.get("/graphs/g"), 503, "not open").await).await?;

    std::fs::create_dir(b.data.path().join("tape"))?;
    eventually("the graph to open", async || ok(b.http.get("/graphs/g")).await.map(drop)).await
}

#[tokio::test]
async fn elements_are_validated_and_found_by_id_and_by_name_on_another_server() -> Result<()> {
    let database = Database::shared(Kind::Sqlite).await?;
    let (a, b) = (GraphServer::start(&database, &[]).await?, GraphServer::start(&database, &[]).await?);
    let index = |property| json!({ "kind": "index", "name": "i", "label": "person", "property": property });
    refused(a.add("g", property("age")), 404, "no graph g").await?;
    ok(a.create("g", "ssd")).await?;
    refused(a.add("g", label("person", "age")), 404, "no property_key age").await?;
    for mut element in [property("age"), property("size"), label("person", "age"), index("age")] {
        let added = ok(a.add("g", element.clone())).await?;
        element["id"] = added["id"].clone();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for path in [format!("ids/{}", added["id"]), format!("{}/{}", text(&element["kind"]), text(&element["name"]))] {
            let read = b.http.get(&format!("/graphs/g/schema/{path}"));
            assert_eq!(ok(read.header("Evenkeel-Min-Version", text(&added["version"]))).await?, element);
        }
    }
    refused(b.http.delete("/graphs/g/schema/ids/3"), 409, "the index i uses person").await?;
    ok(b.http.delete("/graphs/g/schema/ids/4")).await?;
    refused(b.http.get("/graphs/g/schema/index/i"), 404, "no index i").await?;
    refused(a.add("g", index("size")), 409, "lacks size").await?;
    assert_eq!(ok(a.add("g", index("age"))).await?["id"], 5);
    Ok(())
}
