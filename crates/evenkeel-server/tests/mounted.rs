//! The router inside another service. Each test runs on one thread, as such a service may.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use axum::extract::{ConnectInfo, State};
use axum::routing::get;
use axum::{Extension, Router};
use evenkeel::{Commit, Node, Store};
use evenkeel_lab::eventually;
use evenkeel_lab::process::http_client;
use evenkeel_server::Api;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

#[tokio::test]
async fn a_nested_api_reads_writes_and_says_where_it_is() -> Result<()> {
    let host = Host::serve(Router::new().nest("/evenkeel", Api::new(node().await?).router()?)).await?;
    json_of(host.put("/evenkeel/v1/entries/a/b%20c").body("1"), 200).await?;
    assert_eq!(text_of(host.get("/evenkeel/v1/entry?key=a/b+c"), 200).await?, "1");
    assert_eq!(json_of(host.get("/evenkeel/v1/entries/a"), 404).await?["kind"], "not_found");
    assert_eq!(json_of(host.put("/evenkeel/v1/status"), 405).await?["kind"], "invalid");
    assert_eq!(json_of(host.get("/evenkeel/openapi.json"), 200).await?["servers"], json!([{"url": "/evenkeel"}]));
    Ok(())
}

#[tokio::test]
async fn the_page_links_to_its_files_wherever_it_is_mounted() -> Result<()> {
    let api = Api::new(node().await?).token("full").router()?;
    let nested = Router::new().nest("/a/plain", api.clone()).nest("/slash/", api.clone());
    let host = Host::serve(nested.nest("/tenants/{name}", api.clone()).nest_service("/either", api)).await?;
    for path in ["/a/plain", "/slash/", "/tenants/x:y&amp;z", "/either", "/either/"] {
        let page = text_of(host.get(path), 200).await?;
        let links: Vec<_> = page.split('"').filter(|text| text.contains("assets/")).collect();
        assert_eq!(links.len(), 4, "{page}");
        for link in links {
            assert!(!link.contains('&'), "{link} would be read as markup");
            let url = host.get(path).build()?.url().join(link)?;
            text_of(host.client.get(url), 200).await.with_context(|| format!("{link} on {path}"))?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_merged_api_guards_its_own_routes_and_leaves_the_rest_to_the_host() -> Result<()> {
    let node = node().await?;
    let api = || Api::new(node.clone()).token("full").router();
    let own = Router::new().route("/v1/users", get(async |State(name): State<&'static str>| name));
    let own = own.route("/metrics", get("the host's"));
    for (own, status) in [(own.clone(), 404), (own.fallback("the host's"), 200)] {
        let host = Host::serve(own.merge(api()?).with_state("ada")).await?;
        assert_eq!(text_of(host.get("/v1/users"), 200).await?, "ada");
        assert_eq!(text_of(host.get("/metrics"), 200).await?, "the host's");
        text_of(host.get("/elsewhere"), status).await?;
        json_of(host.get("/v1/status"), 401).await?;
        json_of(host.put("/v1/status"), 401).await?;
        json_of(host.get("/v1/status").bearer_auth("full"), 200).await?;
    }
    Ok(())
}

#[tokio::test]
async fn as_a_fallback_the_api_gives_way_to_the_hosts_routes() -> Result<()> {
    let api: Router = Api::new(node().await?).router()?;
    let host = Host::serve(Router::new().route("/", get("the host's")).fallback_service(api)).await?;
    assert_eq!(text_of(host.get("/"), 200).await?, "the host's");
    assert_eq!(json_of(host.get("/v1/status"), 200).await?["fresh"], true);
    Ok(())
}

#[tokio::test]
async fn heavy_json_is_read_and_written_on_a_runtime_with_one_thread() -> Result<()> {
    let host = Host::serve(Api::new(node().await?).router()?).await?;
    let value = "v".repeat(Commit::MAX_VALUE_BYTES);
    let ops = ["a", "b"].map(|key| json!({"op": "put", "key": key, "value": value}));
    json_of(host.request(Method::POST, "/v1/commit").json(&json!({"ops": ops})), 200).await?;
    assert!(json_of(host.get("/v1/entries"), 200).await?["entries"][1]["value"] == value);
    Ok(())
}

#[tokio::test]
async fn a_read_outside_the_mirror_is_refused_and_never_absent() -> Result<()> {
    let node = Node::builder(Store::open("memory:").await?).mirror("in/").start().await?;
    let host = Host::serve(Api::new(node).router()?).await?;
    let before = json_of(host.put("/v1/entries/in/a").body("1"), 200).await?;
    json_of(host.put("/v1/entries/out/a").body("2"), 200).await?;
    for path in ["/v1/entries/out/a", "/v1/entry?key=in", "/v1/entries?prefix=out/", "/v1/entries"] {
        let problem = json_of(host.get(path), 400).await?;
        assert!(problem["kind"] == "invalid" && problem.to_string().contains("does not mirror"), "{path}: {problem}");
    }
    assert_eq!(text_of(host.get("/v1/entries/in/a"), 200).await?, "1");
    assert_eq!(json_of(host.get("/v1/entries/in/b"), 404).await?["kind"], "not_found");
    let changes = json_of(host.get("/v1/changes").query(&[("since", &before["version"])]), 200).await?;
    assert_eq!(changes["changes"], json!([{"op": "put", "key": "out/a"}]));
    Ok(())
}

#[tokio::test]
async fn with_no_token_only_a_caller_known_to_be_on_this_machine_is_answered() -> Result<()> {
    let node = node().await?;
    let from =
        |peer: &str, api: Api| anyhow::Ok(api.router()?.layer(Extension(ConnectInfo(peer.parse::<SocketAddr>()?))));
    let api = || Api::new(node.clone());
    let routers = Router::new()
        .nest("/near", from("[::ffff:127.0.0.1]:1", api())?)
        .nest("/far", from("192.0.2.1:1", api())?)
        .nest("/open", from("192.0.2.1:1", api().allow_anonymous())?)
        .nest("/unknown", api().router()?);
    let (host, listener) = Host::listen().await?;
    tokio::spawn(axum::serve(listener, routers).into_future());

    json_of(host.get("/near/v1/status"), 200).await?;
    json_of(host.get("/near/v1/status").header("host", "rebound.example"), 403).await?;
    assert!(text_of(host.get("/far/v1/status"), 403).await?.contains("Api::token"));
    assert!(text_of(host.get("/unknown/v1/status"), 403).await?.contains("into_make_service_with_connect_info"));
    json_of(host.get("/far/readyz"), 200).await?;
    json_of(host.put("/open/v1/entries/a").header("host", "keel.example"), 200).await?;
    json_of(host.put("/open/v1/entries/a").header("origin", "https://elsewhere.example"), 403).await?;
    Ok(())
}

#[tokio::test]
async fn under_a_prefix_each_token_allows_what_it_should() -> Result<()> {
    let api = Api::new(node().await?).token("full").read_token("read").router()?;
    let host = Host::serve(Router::new().nest("/assets", api)).await?;
    json_of(host.get("/assets/livez"), 200).await?;
    json_of(host.get("/assets/v1/entries"), 401).await?;
    json_of(host.get("/assets/v1/entries").bearer_auth("read"), 200).await?;
    json_of(host.put("/assets/v1/entries/a").bearer_auth("read"), 403).await?;
    json_of(host.put("/assets/v1/entries/a").bearer_auth("full"), 200).await?;
    Ok(())
}

#[tokio::test]
async fn unsafe_settings_are_refused_without_repeating_a_token() -> Result<()> {
    let node = node().await?;
    let api = || Api::new(node.clone());
    for (api, words) in [
        (api().token(""), "the token: it is empty"),
        (api().read_token("secret\n"), "the read token: it has a space"),
        (api().token("secret".repeat(1000)), "4,096"),
        (api().token("secret").read_token("secret"), "the same"),
        (api().read_token("secret").allow_anonymous(), "allow_anonymous"),
    ] {
        let message = api.router::<()>().err().context(words)?.to_string();
        assert!(message.contains(words) && !message.contains("secret"), "{message}");
    }
    Ok(())
}

#[tokio::test]
async fn metrics_are_served_and_in_the_spec_only_with_a_renderer() -> Result<()> {
    let node = node().await?;
    let with = Api::new(node.clone()).metrics(|| "up 1\n".to_owned()).router()?;
    let host = Host::serve(Router::new().nest("/with", with).nest("/without", Api::new(node).router()?)).await?;
    assert_eq!(text_of(host.get("/with/metrics"), 200).await?, "up 1\n");
    text_of(host.get("/without/metrics"), 404).await?;
    for (spec, is_listed) in [("/with/openapi.json", true), ("/without/openapi.json", false)] {
        assert_eq!(json_of(host.get(spec), 200).await?["paths"].get("/metrics").is_some(), is_listed);
    }
    Ok(())
}

#[tokio::test]
async fn the_signal_ends_a_long_poll_and_reads_go_on() -> Result<()> {
    let (node, (stop, stopped), (waiting, mut is_waiting)) = (node().await?, oneshot::channel(), oneshot::channel());
    let since = node.snapshot()?.version();
    let signal = async move {
        let _ = waiting.send(());
        let _ = stopped.await;
    };
    let host = Host::serve(Api::new(node).end_waits_on(signal).router()?).await?;
    let poll = tokio::spawn(json_of(host.get(&format!("/v1/changes?since={since}&wait=10m")), 503));
    eventually("the poll to wait", async || is_waiting.try_recv().is_ok()).await?;
    assert!(!poll.is_finished() && stop.send(()).is_ok());
    assert_eq!(poll.await??["kind"], "unavailable");
    json_of(host.get("/v1/entries"), 200).await?;
    Ok(())
}

/// A service on loopback, which ends with the test's runtime.
struct Host {
    address: SocketAddr,
    client: Client,
}

impl Host {
    async fn listen() -> Result<(Self, TcpListener)> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok((Self { address: listener.local_addr()?, client: http_client().build()? }, listener))
    }

    async fn serve(router: Router) -> Result<Self> {
        let (host, listener) = Self::listen().await?;
        tokio::spawn(axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future());
        Ok(host)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.address))
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    fn put(&self, path: &str) -> RequestBuilder {
        self.request(Method::PUT, path)
    }
}

async fn node() -> Result<Node> {
    Ok(Node::builder(Store::open("memory:").await?).start().await?)
}

/// The body of an answer that must have this status.
async fn text_of(request: RequestBuilder, status: u16) -> Result<String> {
    let answer = request.send().await?;
    let (url, given, body) = (answer.url().clone(), answer.status(), answer.text().await?);
    anyhow::ensure!(given == status, "{url} gave {given}, not {status}: {body:.500}");
    Ok(body)
}

async fn json_of(request: RequestBuilder, status: u16) -> Result<Value> {
    Ok(serde_json::from_str(&text_of(request, status).await?)?)
}
