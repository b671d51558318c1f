//! What is particular to etcd: its accounts, TLS, limits, leases and elections.

use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::lab::{self, MemberRecord, Pull, Renewal, Signal};
use evenkeel::{Commit, Error, ErrorKind, Node, Store};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Database, Kind, Proxy, eventually};
use futures_util::StreamExt;
use tokio::time::{Instant, timeout};

#[tokio::test]
async fn tls_refuses_a_wrong_authority_and_a_wrong_name() -> Result<()> {
    let database = Database::builder(Kind::Etcd).tls().start().await?;
    // Loading the system's authorities is slow without optimisation.
    let (url, files) = (format!("{}?connect_timeout=30", database.url()), database.certificates()?);
    let good = format!("{url}&cacert={}", files.ca().display());
    Store::open(&good).await?.commit(Commit::new().put("a", "1")).await?;
    for bad in [
        format!("{url}&cacert={}", files.wrong_ca().display()),
        format!("{url}&tls=true"),
        good.replace("localhost", "127.0.0.1"),
    ] {
        assert_fails(Store::open(&bad).await, ErrorKind::Incompatible, "certificate");
    }
    assert_fails(Store::open(&url).await, ErrorKind::Unavailable, "cacert");
    Ok(())
}

#[tokio::test]
async fn a_demanded_client_certificate_must_be_given() -> Result<()> {
    let database = Database::builder(Kind::Etcd).client_certificates().start().await?;
    let files = database.certificates()?;
    let url = format!("{}?cacert={}", database.url(), files.ca().display());
    assert_fails(Store::open(&url).await, ErrorKind::Incompatible, "TLS");
    let url = format!("{url}&cert={}&key={}", files.client_cert().display(), files.client_key().display());
    Store::open(&url).await?.commit(Commit::new().put("a", "1")).await?;
    Ok(())
}

#[tokio::test]
async fn a_malformed_url_is_refused_before_connecting() -> Result<()> {
    let database = Database::private(Kind::Etcd).await?;
    for (tail, words) in [
        ("/app", "no databases"),
        ("?tls=yes", "true nor false"),
        ("?sslmode=require", "unknown"),
        ("?cert=client.pem", "together"),
        ("?password=word", "no user"),
    ] {
        assert_fails(Store::open(&format!("{}{tail}", database.url())).await, ErrorKind::Invalid, words);
    }
    Ok(())
}

#[tokio::test]
async fn a_wrong_or_missing_account_fails_at_start() -> Result<()> {
    let database = Database::builder(Kind::Etcd).auth().start().await?;
    let wrong = Store::open(&database.url_as(database.name(), "not-the-word")).await;
    assert!(!assert_fails(wrong, ErrorKind::Incompatible, "password").to_string().contains("not-the-word"));
    assert_fails(Store::open(&format!("etcd://{}", database.address())).await, ErrorKind::Incompatible, "add a user");
    database.etcdctl(&["user", "add", &format!("guest:{PASSWORD}")]).await?;
    assert_fails(Store::open(&database.url_as("guest", PASSWORD)).await, ErrorKind::Incompatible, "/evenkeel/");
    Ok(())
}

#[tokio::test]
async fn a_token_that_has_ended_is_replaced_unnoticed() -> Result<()> {
    let database = Database::builder(Kind::Etcd).auth().start().await?;
    let store = Store::open(&database.url()).await?;
    for value in ["1", "2"] {
        // Deleting a user ends its tokens at once, as their time limit would.
        database.etcdctl(&["user", "delete", database.name()]).await?;
        database.etcdctl(&["user", "add", &format!("{}:{PASSWORD}", database.name())]).await?;
        database.etcdctl(&["user", "grant-role", database.name(), "evenkeel"]).await?;
        // The backend itself, since the store would hide one failure by repeating the request.
        lab::backend(&store).pull(&Pull::about(Vec::new())).await?;
        let version = store.commit(Commit::new().delete_prefix("").put("a", value)).await?;
        assert_eq!(store.get("a").await?.map(|entry| entry.version()), Some(version));
    }
    Ok(())
}

#[tokio::test]
async fn a_commit_past_the_servers_limits_names_them() -> Result<()> {
    let limits = Database::builder(Kind::Etcd).server_argument("--max-request-bytes=300000");
    let database = limits.server_argument("--max-txn-ops=24").start().await?;
    let store = Store::open(&database.url()).await?;
    // etcd checks the first size itself, and gRPC stops the second sooner.
    for bytes in [400_000, 1 << 20] {
        let result = store.commit(Commit::new().put("a", vec![0; bytes])).await;
        assert!(assert_fails(result, ErrorKind::Invalid, "--max-request-bytes").is_too_large());
    }
    let wide = (0..1000).fold(Commit::new(), |commit, index| commit.put(index.to_string(), ""));
    assert!(assert_fails(store.commit(wide).await, ErrorKind::Invalid, "--max-txn-ops").is_too_large());
    assert_eq!(store.commit(Commit::new().put("a", "1")).await?.revision(), 1);
    Ok(())
}

#[tokio::test]
async fn a_full_quota_says_so_and_reads_go_on() -> Result<()> {
    let database = Database::builder(Kind::Etcd).server_argument("--quota-backend-bytes=500000").start().await?;
    let store = Store::open(&database.url()).await?;
    store.commit(Commit::new().put("a", "1")).await?;
    let fill = async || store.commit(Commit::new().put("a", vec![0; 100_000])).await.err();
    assert_fails::<()>(Err(eventually("the quota to fill", fill).await?), ErrorKind::Incompatible, "quota");
    assert_eq!(store.list("", None, 10).await?.entries.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_full_quota_ends_no_lease_but_an_evicted_members() -> Result<()> {
    let database = Database::builder(Kind::Etcd).server_argument("--quota-backend-bytes=500000").start().await?;
    let store = Store::open(&database.url()).await?;
    let (backend, lease) = (lab::backend(&store), Duration::from_secs(4));
    for id in [1, 2] {
        backend.join(&member(id, 0, lease)).await?;
    }
    backend.evict(1).await?;
    fill_quota(&store).await?;
    // The member that is not evicted joined later, and must be seen to outlast the other by a whole lease.
    let mut ended = None;
    let outlasts = async || {
        for id in [1, 2] {
            assert_fails(backend.renew(&member(id, 1, lease)).await, ErrorKind::Incompatible, "quota");
        }
        let members = backend.members().await?;
        assert!(members[1].remaining.is_some());
        anyhow::Ok(members[0].remaining.is_none() && ended.get_or_insert_with(Instant::now).elapsed() > lease)
    };
    eventually("the evicted member's lease to end", outlasts).await
}

#[tokio::test]
async fn a_node_serves_through_a_full_quota_and_says_what_has_stopped() -> Result<()> {
    let database = Database::builder(Kind::Etcd).server_argument("--quota-backend-bytes=500000").start().await?;
    let (store, lease) = (Store::open(&database.url()).await?, Duration::from_secs(4));
    let node = Node::builder(store.clone()).lease(lease).start().await?;
    fill_quota(&store).await?;
    let filled = Instant::now();
    crate::support::reports(&node, ErrorKind::Incompatible, "quota").await?;
    eventually("a read, a lease later", async || filled.elapsed() > lease && node.snapshot().is_ok()).await?;
    assert!(node.snapshot()?.get("filler").is_some());
    Ok(())
}

async fn fill_quota(store: &Store) -> Result<()> {
    let fill = async || store.commit(Commit::new().put("filler", vec![0; 100_000])).await.is_err();
    eventually("the quota to fill", fill).await
}

/// etcd before 3.4.31 and 3.5.13 does this by itself, when a leader that was stuck has been replaced.
#[tokio::test]
async fn a_lease_that_etcd_revokes_early_still_holds_up_a_settle() -> Result<()> {
    let database = Database::private(Kind::Etcd).await?;
    let store = Store::open(&database.url()).await?;
    let proxy = Proxy::start(database.address()).await?;
    let cut_off = Store::open(&database.url_via(&[proxy.address()])).await?;
    let node = Node::builder(cut_off).lease(Duration::from_secs(6)).start().await?;
    proxy.refuse();
    for lease in database.etcdctl(&["lease", "list"]).await?.lines().skip(1) {
        database.etcdctl(&["lease", "revoke", lease]).await?;
    }
    store.settle(store.commit(Commit::new().put("a", "1")).await?).await?;
    assert_fails(node.snapshot(), ErrorKind::Stale, "stale");
    Ok(())
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() -> Result<()> {
    let database = Database::private(Kind::Etcd).await?;
    let store = Store::open(&database.url()).await?;
    database.etcdctl(&["put", "/evenkeel/format", "2"]).await?;
    let before = database.etcdctl(&["get", "--prefix", "/"]).await?;
    assert_fails(store.commit(Commit::new().put("a", "1")).await, ErrorKind::Incompatible, "format 2");
    assert_fails(store.head().await, ErrorKind::Incompatible, "format 2");
    assert_fails(store.get("a").await, ErrorKind::Incompatible, "format 2");
    assert_fails(Store::builder(&database.url()).namespace("new").open().await, ErrorKind::Incompatible, "format 2");
    assert_eq!(database.etcdctl(&["get", "--prefix", "/"]).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_scan_in_pages_stays_at_one_version() -> Result<()> {
    let database = Database::private(Kind::Etcd).await?;
    let store = Store::open(&database.url()).await?;
    for thousand in 0..10 {
        let keys = (0..1000).map(|index| format!("{thousand}/{index}"));
        store.commit(keys.fold(Commit::new(), |commit, key| commit.put(key, "old"))).await?;
    }
    let head = store.head().await?;
    let mut seen = 0;
    let version = store.scan("", |_| {
        if seen == 0 {
            // A runtime of its own, and so its own connection, because the scan's is blocked here.
            let url = database.url();
            let clear = async move { Store::open(&url).await?.commit(Commit::new().delete_prefix("")).await };
            std::thread::spawn(|| anyhow::Ok(tokio::runtime::Runtime::new()?.block_on(clear)?)).join().unwrap()?;
        }
        seen += 1;
        anyhow::Ok(())
    });
    assert_eq!(version.await?, head);
    assert_eq!(seen, 10_000);
    assert!(store.list("", None, 1).await?.entries.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_probe_reaches_only_its_subscriber() -> Result<()> {
    let database = Database::builder(Kind::Etcd).auth().start().await?;
    let backend = lab::backend(&Store::open(&database.url()).await?);
    let signals = backend.signals().context("etcd has no signals")?;
    let (first, second) = (signals.subscribe(1).await?, signals.subscribe(2).await?);
    signals.send(Signal::Probe(1)).await?;
    signals.send(Signal::ReportRequest).await?;
    for (signals, expected) in
        [(first, &[Signal::Probe(1), Signal::ReportRequest][..]), (second, &[Signal::ReportRequest])]
    {
        let heard: Vec<_> = timeout(PATIENCE, signals.take(expected.len()).map(Result::unwrap).collect()).await?;
        assert_eq!(heard, expected);
    }
    eventually("the watches to hang up", async || anyhow::Ok(database.connections().await? == 1)).await
}

#[tokio::test]
async fn a_member_lasts_its_whole_lease_and_is_never_revived() -> Result<()> {
    let database = Database::builder(Kind::Etcd).auth().start().await?;
    let backend = lab::backend(&Store::open(&database.url()).await?);
    let head = async || anyhow::Ok(backend.pull(&Pull::about(Vec::new())).await?.head);
    let (long, short) = (Duration::from_secs(600), Duration::from_millis(1900));
    backend.join(&member(1, 0, long)).await?;
    assert_eq!(backend.renew(&member(1, 2, long)).await?, Renewal::Renewed);
    for late in [1, 2] {
        assert_eq!(backend.renew(&member(1, late, long)).await?, Renewal::Lost);
    }
    let row = backend.members().await?.pop().context("no member")?;
    assert_eq!((row.id, row.sequence, row.report.as_str(), row.is_evicted), (1, 2, "report 2", false));
    assert!(row.remaining.is_some_and(|remaining| remaining > long / 2 && remaining <= long));
    eventually("the lease to run down", async || anyhow::Ok(backend.members().await?[0].remaining < row.remaining))
        .await?;
    assert!(!head().await?.has_expired_members);

    let renewed_at = Instant::now();
    assert_eq!(backend.renew(&member(1, 3, short)).await?, Renewal::Renewed);
    eventually("the lease to end", async || anyhow::Ok(head().await?.has_expired_members)).await?;
    assert!(renewed_at.elapsed() >= short);
    assert_eq!(backend.renew(&member(1, 4, long)).await?, Renewal::Lost);
    backend.remove(&[(1, 2)]).await?;
    assert_eq!(backend.members().await?.pop().map(|row| (row.sequence, row.remaining)), Some((3, None)));
    backend.remove(&[(1, 3)]).await?;
    assert!(backend.members().await?.is_empty() && !head().await?.has_expired_members);

    backend.request_reports(20).await?;
    backend.request_reports(3).await?;
    assert_eq!(head().await?.report_request, 20);
    Ok(())
}

#[tokio::test]
async fn members_are_evicted_singly_and_removed_by_the_thousand() -> Result<()> {
    let database = Database::private(Kind::Etcd).await?;
    let backend = lab::backend(&Store::open(&database.url()).await?);
    let lease = Duration::from_secs(600);
    let everyone: Vec<_> = (0..2000).map(|id| (id, 0)).collect();
    for (id, sequence) in &everyone {
        backend.join(&member(*id, *sequence, lease)).await?;
    }
    backend.evict(7).await?;
    backend.evict(9999).await?;
    assert_eq!(backend.renew(&member(7, 1, lease)).await?, Renewal::Evicted);
    let members = backend.members().await?;
    assert_eq!(members.iter().filter(|row| row.remaining.is_some()).count(), 2000);
    assert_eq!(members.iter().filter(|row| row.is_evicted).map(|row| row.id).collect::<Vec<_>>(), [7]);
    backend.remove(&everyone).await?;
    let keys = database.etcdctl(&["get", "--prefix", "--keys-only", "/evenkeel/"]).await?;
    assert!(!["/members/", "/alive/", "/evicted/"].iter().any(|table| keys.contains(table)), "{keys}");
    Ok(())
}

fn member(id: i64, sequence: i64, lease: Duration) -> MemberRecord {
    MemberRecord { id, sequence, lease, report: format!("report {sequence}") }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    error
}
