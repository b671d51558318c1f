//! The status page, in a real Chromium. With `EVENKEEL_SCREENSHOTS=DIRECTORY`, it keeps pictures there.

mod driver;

use anyhow::Result;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use evenkeel::{Commit, Node, Store};
use evenkeel_lab::{Kind, Proxy, eventually};
use evenkeel_server::Api;
use serde_json::json;

use self::driver::Browser;
use crate::access::{READ, token_files};
use crate::support::{Site, lone_server, put, send};

const HOSTILE_KEY: &str = "<script>document.title='run'</script>";
const HOSTILE_VALUE: &str = "<img src=x onerror=\"document.title='run'\">";
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

#[tokio::test(flavor = "multi_thread")]
async fn the_page_shows_a_frozen_member_fall_behind_and_recover_and_keeps_text_as_text() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let (_files, [full, read]) = token_files()?;
    let shown = site.serve(&["--name=api-1", &full, &read]).await?;
    let writer = site.serve(&["--name=api-2"]).await?;
    let frozen = site.serve(&["--name=api-3", "--lease=5m"]).await?;
    let browser = Browser::start().await?;
    browser.call("/url", json!({ "url": shown.url("/") })).await?;

    browser.shows("#sign-in", "needs a token").await?;
    browser.press(&format!("wrong{ENTER}")).await?;
    browser.shows("#token-error", "did not accept").await?;
    browser.press(&format!("{READ}{ENTER}")).await?;
    browser.shows("#verdict", "All 3 members agree").await?;
    browser.shows("#facts", "working").await?;

    let mut written = 0;
    let mut write_until = async |what: &str, selector: &str, is_shown: fn(&str) -> bool| {
        let write = async || {
            written += 1;
            let label = format!("/v1/entries/graphs/social/labels/{}?author=loader", written % 7);
            send(writer.put(&label).body(r#"{"properties": ["name"]}"#)).await?.version()?;
            anyhow::Ok(is_shown(&browser.text(selector).await?))
        };
        eventually(what, write).await
    };
    write_until("a change to be listed", "#changes", |text| text.contains("graphs/social/labels/")).await?;
    write_until("the plot to fill", "#commits-plot", |caption| seconds_plotted(caption) >= Some(5)).await?;
    frozen.freeze().await?;
    write_until("the frozen member to fall behind", "#members tr:last-child", |text| text.contains("behind")).await?;
    site.ok(&["put", "limits/acme", "rate: 100\nburst: 20", "--author=deploy", "-m", "Acme's new plan"]).await?;
    site.ok(&["put", "limits/acme", "rate: 10\nburst: 20", "--author=on-call", "-m", "Slow Acme down"]).await?;
    send(writer.post("/v1/sessions").json(&json!({ "name": "billing-worker" }))).await?.json()?;
    browser.shows("#verdict", "1 of 3 members not in step").await?;
    browser.shows("#members tr:nth-child(3)", "billing-worker").await?;
    browser.shows("#changes details", "Slow Acme down").await?;
    browser.click("#changes summary").await?;
    browser.shows("#changes .diff", "- rate: 100\n+ rate: 10\n  burst: 20").await?;
    browser.shows("#keys", "limits/acme").await?;
    browser.keep_picture("status-page").await?;

    frozen.thaw()?;
    browser.shows("#members tr:last-child", "in step").await?;
    browser.shows("#verdict", "All 3 members agree").await?;

    site.ok(&["put", HOSTILE_KEY, HOSTILE_VALUE]).await?;
    browser.shows("#changes", HOSTILE_KEY).await?;
    browser.click("#changes summary").await?;
    browser.shows("#changes .diff", HOSTILE_VALUE).await?;
    // From the search box, past its button, to the first key.
    browser.run("document.querySelector('#prefix').focus()").await?;
    browser.press(&format!("<scr{ENTER}")).await?;
    eventually("the search", async || anyhow::Ok(!browser.text("#keys").await?.contains("limits/"))).await?;
    browser.press(&format!("{TAB}{TAB}{ENTER}")).await?;
    browser.shows("#keys", HOSTILE_VALUE).await?;
    let made =
        browser.run("return [document.title, document.querySelectorAll('main script, main img').length]").await?;
    assert_eq!(made, json!(["Evenkeel", 0]));
    let outside = "return performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.href))";
    assert_eq!(browser.run(outside).await?, json!([]));

    browser.resize(340, 900).await?;
    let widths = browser.run("return [innerWidth, document.documentElement.scrollWidth <= innerWidth]").await?;
    assert_eq!(widths, json!([340, true]));
    browser.keep_picture("status-page-narrow").await
}

#[tokio::test]
async fn the_page_works_where_another_service_mounts_it() -> Result<()> {
    let node = Node::builder(Store::open("memory:").await?).mirror("in/").start().await?;
    node.commit(Commit::new().put("in/a", "1")).await?;
    let service = axum::Router::new().nest("/admin/evenkeel", Api::new(node).read_token(READ).router()?);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/admin/evenkeel", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, service).into_future());
    let browser = Browser::start().await?;
    browser.call("/url", json!({ "url": url })).await?;

    browser.shows("#sign-in", "needs a token").await?;
    browser.press(&format!("{READ}{ENTER}")).await?;
    browser.shows("#verdict", "The only member is in step").await?;
    browser.shows("#keys-note", "does not mirror").await?;
    browser.run("document.querySelector('#prefix').focus()").await?;
    browser.press(&format!("in/{ENTER}")).await?;
    browser.shows("#keys", "in/a").await
}

#[tokio::test]
async fn the_page_names_a_table_whose_triggers_are_lost() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let mut sql = site.database.sql().await?;
    sql.execute("CREATE TABLE plans (id INT)").await?;
    site.ok(&["track", "plans", "--key", "{id}"]).await?;
    let (server, browser) = (site.serve(&["--lease=3s"]).await?, Browser::start().await?);
    browser.call("/url", json!({ "url": server.url("/") })).await?;
    browser.shows("#tracked", "tracked").await?;
    sql.execute("ALTER TABLE plans DISABLE TRIGGER USER").await?;
    browser.shows("#tracked", "a trigger is disabled").await?;
    browser.shows("#trouble", "plans is not tracked").await
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_are_listed_live_and_alone_and_each_value_can_be_seen_whole_with_its_history() -> Result<()> {
    let (server, browser) = (lone_server().await?, Browser::start().await?);
    let earlier = put(&server, "binary", "text\0with NUL").await?;
    put(&server, "long", &format!("{}the end", "x".repeat(30_000))).await?;
    browser.call("/url", json!({ "url": server.url("/") })).await?;

    // The timeline is the store's, from before the page was opened.
    browser.shows("#changes details:last-child", "put binary").await?;
    let time = send(server.get(&format!("/v1/commits/{earlier}"))).await?.json()?["time"].take();
    assert_eq!(browser.run("return document.querySelector('#changes details:last-child time').dateTime").await?, time);

    put(&server, "new", "1").await?;
    browser.shows("#keys", "new").await?;
    let fetched = "return performance.getEntriesByType('resource').filter(r => r.name.includes('/v1/entr')).length";
    assert_eq!(browser.run(fetched).await?, 0);

    browser.click("[data-id=binary] summary").await?;
    browser.shows("[data-id=binary]", "Binary, shown in hexadecimal\n74 65 78 74 00").await?;
    let downloads = tempfile::tempdir()?;
    let allow = json!({ "behavior": "allow", "downloadPath": downloads.path() });
    browser.call("/goog/cdp/execute", json!({ "cmd": "Browser.setDownloadBehavior", "params": allow })).await?;
    browser.click("[data-id=binary] button").await?;
    eventually("the download", async || {
        std::fs::read(downloads.path().join("binary")).is_ok_and(|it| it == b"text\0with NUL")
    })
    .await?;

    browser.click("[data-id=long] summary").await?;
    browser.shows("[data-id=long]", "Show all 30,007 characters").await?;
    browser.click("[data-id=long] button").await?;
    browser.shows("[data-id=long] pre", "xthe end").await?;

    browser.click("[data-id=new] summary").await?;
    put(&server, "new", "second").await?;
    browser.shows("[data-id=new] pre", "second").await?;
    browser.click("[data-id=new] button:last-of-type").await?;
    browser.shows("[data-id=new] .past", "- 1\n+ second").await?;

    browser.run("document.querySelector('#prefix').value = 'x'.repeat(2000); document.querySelector('#search').requestSubmit()").await?;
    browser.shows("#keys-note", "limit of 1,024").await?;
    assert_eq!(browser.text("#keys").await?, "");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_member_that_freezes_turns_the_headline_and_stays_listed_and_a_selection_lasts() -> Result<()> {
    let (site, browser) = (Site::new(Kind::Postgres).await?, Browser::start().await?);
    let (shown, frozen) =
        (site.serve(&["--name=api-1", "--lease=2m"]).await?, site.serve(&["--name=api-2", "--lease=12s"]).await?);
    browser.call("/url", json!({ "url": shown.url("/") })).await?;
    browser.shows("#verdict", "All 2 members agree").await?;
    browser.run("getSelection().selectAllChildren(document.querySelector('#members td'))").await?;

    frozen.freeze().await?;
    browser.shows("#members tr:last-child", "silent").await?;
    browser.shows("#verdict", "1 of 2 members not in step").await?;
    browser.shows("#members tr:last-child", "lost").await?;
    browser.shows("#verdict", "and 1 member lost").await?;
    assert_eq!(browser.run("return getSelection().toString()").await?, "api-1");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_a_failing_proxy_old_facts_are_greyed_with_their_age_and_a_token_can_be_entered() -> Result<()> {
    let node = Node::builder(Store::open("memory:").await?).start().await?;
    let (answer, answers) = tokio::sync::watch::channel(None);
    let proxy = axum::middleware::from_fn(move |request, next: axum::middleware::Next| {
        let own = answers.borrow().map(|status: StatusCode| (status, "<html>Gateway</html>").into_response());
        async move { if let Some(own) = own { own } else { next.run(request).await } }
    });
    let service: axum::Router = Api::new(node).read_token(READ).router()?.layer(proxy);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (link, browser) = (Proxy::start(listener.local_addr()?).await?, Browser::start().await?);
    tokio::spawn(axum::serve(listener, service).into_future());
    browser.call("/url", json!({ "url": format!("http://{}/", link.address()) })).await?;
    browser.shows("#sign-in", "needs a token").await?;

    answer.send_replace(Some(StatusCode::BAD_GATEWAY));
    browser.shows("#verdict", "A proxy answers 502").await?;
    browser.press(&format!("{READ}{ENTER}")).await?;
    answer.send_replace(None);
    browser.shows("#verdict", "in step").await?;
    let opacity = "return getComputedStyle(document.querySelector('main')).opacity";
    assert_eq!(browser.run(opacity).await?, "1");

    answer.send_replace(Some(StatusCode::OK));
    browser.shows("#verdict", "is not this server's").await?;
    link.refuse();
    browser.shows("#verdict", "This server does not answer").await?;
    browser.shows("#age", " s old").await?;
    browser.shows("#sign-in", "meanwhile").await?;
    assert_ne!(browser.run(opacity).await?, "1");
    Ok(())
}

fn seconds_plotted(caption: &str) -> Option<u32> {
    caption.split_once("in the last ")?.1.split_once(" s")?.0.parse().ok()
}
