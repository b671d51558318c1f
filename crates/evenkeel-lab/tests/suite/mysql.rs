//! What is particular to MySQL and MariaDB.

use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::lab::{self, MemberRecord, Renewal};
use evenkeel::{Commit, Error, ErrorKind, Store};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind, Proxy, eventually};
use futures_util::future::try_join_all;

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    assert!(!error.to_string().contains(PASSWORD), "{error:?}");
}

fn member(id: i64, sequence: i64) -> MemberRecord {
    MemberRecord { id, sequence, lease: Duration::from_secs(600), report: format!("'report\\ {sequence}") }
}

/// Uses every table and procedure.
async fn exercise(store: &Store) -> Result<()> {
    let first = store.commit(Commit::new().put("a/'é\\", [0, 0xFF, b'\'']).put("a/B", "").put("a/b", "1")).await?;
    let page = store.list("a/", None, 10).await?;
    let entries: Vec<_> = page.entries.iter().map(|entry| (entry.key(), entry.value())).collect();
    assert_eq!(entries, [("a/'é\\", &[0, 0xFF, b'\''][..]), ("a/B", b""), ("a/b", b"1")]);
    assert_eq!(page.version, first);
    assert_fails(store.commit(Commit::new().if_absent("a/b").put("c", "")).await, ErrorKind::Conflict, "a/b");
    store.commit(Commit::new().delete_prefix("a/").delete("b").touch("t")).await?;
    assert!(store.list("", None, 10).await?.entries.is_empty());
    assert_eq!(store.prune(Duration::from_secs(600)).await?, 0);
    assert_eq!(store.prune(Duration::ZERO).await?, 2);

    let backend = lab::backend(store);
    backend.join(&member(1, 0)).await?;
    assert_eq!(backend.renew(&member(1, 2)).await?, Renewal::Renewed);
    assert_eq!(backend.renew(&member(1, 1)).await?, Renewal::Lost);
    backend.evict(1).await?;
    assert_eq!(backend.renew(&member(1, 3)).await?, Renewal::Evicted);
    backend.remove(&[(1, 0)]).await?;
    let row = backend.members().await?.pop().context("removed under an old sequence")?;
    assert!(row.is_evicted && row.remaining > Some(Duration::from_secs(500)), "{row:?}");
    backend.remove(&[(1, row.sequence)]).await?;
    assert!(backend.members().await?.is_empty());
    backend.request_reports(2).await?;
    backend.request_reports(1).await?;
    assert_eq!(backend.pull(&lab::Pull::about(Vec::new())).await?.head.report_request, 2);
    Ok(())
}

#[tokio::test]
async fn tls_checks_the_authority_the_name_and_the_client() -> Result<()> {
    let database = Database::builder(Kind::Mysql).client_certificates().start().await?;
    let files = database.certificates()?;
    let identity = format!("ssl-cert={}&ssl-key={}", files.client_cert().display(), files.client_key().display());
    let (ca, wrong_ca) = (files.ca().display().to_string(), files.wrong_ca().display().to_string());
    let (named, misnamed) = (database.url(), database.url().replace("localhost", "127.0.0.1"));
    let open = async |url: &str, options: String| Store::open(&format!("{url}?{identity}&{options}")).await;

    exercise(&open(&named, format!("ssl-mode=VERIFY_IDENTITY&ssl-ca={ca}")).await?).await?;
    open(&misnamed, format!("ssl-mode=VERIFY_CA&ssl-ca={ca}")).await?;
    open(&misnamed, "ssl-mode=REQUIRED".to_owned()).await?;
    for (url, options) in [
        (&misnamed, format!("ssl-ca={ca}")),
        (&named, format!("ssl-ca={wrong_ca}")),
        (&misnamed, format!("ssl-mode=VERIFY_CA&ssl-ca={wrong_ca}")),
    ] {
        assert_fails(open(url, options).await, ErrorKind::Incompatible, "TLS failed");
    }
    for options in [format!("ssl-ca={ca}"), "ssl-mode=DISABLED".to_owned()] {
        assert_fails(Store::open(&format!("{named}?{options}")).await, ErrorKind::Incompatible, "demands TLS");
    }
    Ok(())
}

#[tokio::test]
async fn lasting_faults_are_named() -> Result<()> {
    let database = Database::shared(Kind::Mysql).await?;
    let (name, url) = (database.name(), database.url());
    assert_fails(Store::open(&database.url_as(name, "wrong")).await, ErrorKind::Incompatible, "password");
    assert_fails(Store::open(&format!("{url}_other")).await, ErrorKind::Incompatible, "database's name");
    assert_fails(Store::open(&format!("{url}?sslmode=require")).await, ErrorKind::Invalid, "ssl-mode");
    assert_fails(Store::open(&format!("{url}?ssl-mode=yes")).await, ErrorKind::Invalid, "VERIFY_CA");
    database.admin().await?.execute(&format!("DROP DATABASE {name}")).await?;
    assert_fails(Store::open(&url).await, ErrorKind::Incompatible, "create the database");
    Ok(())
}

#[tokio::test]
async fn the_printed_grants_are_enough() -> Result<()> {
    let database = Database::shared(Kind::Mysql).await?;
    let (user, mut admin) = (format!("{}_app", database.name()), database.admin().await?);
    let url = database.url_as(&user, PASSWORD);
    admin.execute(&format!("CREATE USER {user} IDENTIFIED BY '{PASSWORD}'")).await?;
    admin.execute(&format!("CREATE TABLE own (n INT); GRANT SELECT ON own TO {user}")).await?;
    assert_fails(Store::open(&url).await, ErrorKind::Incompatible, "--print-sql");

    let output = tokio::process::Command::new("mariadb")
        .args(["--no-defaults", "--protocol=tcp", "--host=127.0.0.1", "--user=lab_admin", database.name()])
        .arg(format!("--port={}", database.address().port()))
        .arg(format!("--execute={}", Store::builder(&url).schema_sql()?))
        .env("MYSQL_PWD", PASSWORD)
        .output()
        .await
        .context("cannot run the client: install mariadb-client")?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let store = Store::open(&url).await?;
    exercise(&store).await?;
    let before = store.head().await?;
    admin.execute("INSERT INTO evenkeel_inbox (touched) VALUES ('t')").await?;
    assert_ne!(store.head().await?, before);
    Ok(())
}

#[tokio::test]
async fn the_servers_settings_change_nothing_but_the_packet_limit() -> Result<()> {
    let settings = [
        "--log-bin=binlog",
        "--server-id=1",
        "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE",
        "--transaction-isolation=SERIALIZABLE",
        "--autocommit=0",
        "--character-set-server=latin1",
        "--default-time-zone=+09:00",
        "--default-storage-engine=MyISAM",
        "--max-allowed-packet=1M",
    ];
    let builder = settings.into_iter().fold(Database::builder(Kind::Mysql), |builder, s| builder.server_argument(s));
    let database = builder.start().await?;
    let store = Store::open(&database.url()).await?;
    exercise(&store).await?;

    let version = store.commit(Commit::new().put("k", vec![7; 700_000])).await?;
    let refused = store.commit(Commit::new().put("k", vec![8; 800_000])).await;
    assert!(refused.as_ref().is_err_and(Error::is_too_large));
    assert_fails(refused, ErrorKind::Invalid, "max_allowed_packet is 1048576");
    assert_eq!(store.head().await?, version);
    Ok(())
}

#[tokio::test]
async fn a_read_only_server_is_refused_and_the_next_host_is_tried() -> Result<()> {
    let (demoted, primary) = tokio::try_join!(Database::private(Kind::Mysql), Database::shared(Kind::Mysql))?;
    let store = Store::open(&demoted.url()).await?;
    let name = primary.name();
    let twin = format!("CREATE DATABASE {name}; CREATE USER {name} IDENTIFIED BY '{PASSWORD}'");
    demoted
        .admin()
        .await?
        .execute(&format!("{twin}; GRANT ALL ON {name}.* TO {name}; SET GLOBAL read_only = 1"))
        .await?;
    assert_fails(store.head().await, ErrorKind::Unavailable, "read-only replica");
    assert_fails(Store::open(&demoted.url()).await, ErrorKind::Unavailable, "read-only replica");
    exercise(&Store::open(&primary.url_via(&[demoted.address(), primary.address()])).await?).await
}

#[tokio::test]
async fn servers_that_start_together_finish_a_set_up_that_was_cut_short() -> Result<()> {
    let database = Database::shared(Kind::Mysql).await?;
    let url = database.url();
    let script = Store::builder(&url).schema_sql()?;
    let (first_half, _) = script.split_once("CREATE TABLE IF NOT EXISTS evenkeel_commits").context("no such table")?;
    database.sql().await?.execute(first_half).await?;
    let stores = try_join_all((0..10).map(|_| Store::open(&url))).await?;
    let heads = try_join_all(stores.iter().map(Store::head)).await?;
    assert!(heads.iter().all(|head| *head == heads[0]));
    exercise(&stores[0]).await
}

#[tokio::test]
async fn the_inbox_takes_any_value_and_passes_an_uncommitted_row() -> Result<()> {
    let database = Database::shared(Kind::Mysql).await?;
    let store = Store::open(&database.url()).await?;
    let (mut slow, mut quick) = (database.sql().await?, database.sql().await?);
    let insert = |value| {
        format!("INSERT INTO evenkeel_inbox (namespace, touched, is_prefix) VALUES ('default', {value}, false);")
    };
    quick.execute(&["NULL", "REPEAT('x', 100000)", "x'61ff00'"].map(insert).concat()).await?;
    slow.execute(&format!("BEGIN; {}", insert("'late'"))).await?;
    quick.execute(&insert("'tables/7'")).await?;

    let first = store.head().await?;
    assert_eq!(quick.number("SELECT COUNT(*) FROM evenkeel_marks WHERE kind <> 'seal'").await?, 4);
    slow.execute("COMMIT").await?;
    assert_ne!(store.head().await?, first);
    assert_eq!(quick.number("SELECT COUNT(*) FROM evenkeel_inbox").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_held_fence_stops_only_its_own_members_removal() -> Result<()> {
    let database = Database::shared(Kind::Mysql).await?;
    let backend = lab::backend(&Store::open(&database.url()).await?);
    for id in 1..=3 {
        backend.join(&member(id, 0)).await?;
    }
    let mut writer = database.sql().await?;
    writer.execute("BEGIN; CALL evenkeel_fence(2)").await?;
    assert_eq!(backend.renew(&member(2, 1)).await?, Renewal::Renewed);
    backend.remove(&[(1, 0), (2, 1), (3, 0)]).await?;
    assert_eq!(backend.members().await?.iter().map(|row| row.id).collect::<Vec<_>>(), [2]);
    writer.execute("COMMIT").await?;
    backend.remove(&[(2, 1)]).await?;

    backend.join(&MemberRecord { lease: Duration::ZERO, ..member(4, 0) }).await?;
    assert_eq!(backend.renew(&member(4, 1)).await?, Renewal::Lost);
    for removed_or_expired in [2, 4] {
        let refusal = writer.execute(&format!("CALL evenkeel_fence({removed_or_expired})")).await.unwrap_err();
        assert!(refusal.to_string().contains("EK001"), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn a_scan_that_is_abandoned_closes_its_connection() -> Result<()> {
    let database = Database::shared(Kind::Mysql).await?;
    let proxy = Proxy::start(database.address()).await?;
    let store = Store::open(&database.url_via(&[proxy.address()])).await?;
    for index in 0..24 {
        store.commit(Commit::new().put(format!("k{index}"), vec![0; 1 << 20])).await?;
    }
    let stop = |_| Err(anyhow::anyhow!("enough"));
    assert_eq!(store.scan("", stop).await.unwrap_err().to_string(), "enough");
    eventually("the connection to close", async || proxy.open_connections() == 0).await
}
