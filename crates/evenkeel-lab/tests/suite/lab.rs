//! The test infrastructure does what other tests rely on.

use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use evenkeel_lab::proxy::AfterDrop;
use evenkeel_lab::{Database, Kind, Process, Proxy, Server, Sql, eventually, eventually_within, on_stores};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn write(database: &Database, note: &str) -> Result<()> {
    if database.kind() == Kind::Etcd {
        return database.etcdctl(&["put", &format!("/evenkeel/{note}"), note]).await.map(drop);
    }
    let batch = format!("CREATE TABLE IF NOT EXISTS notes (note VARCHAR(20)); INSERT INTO notes VALUES ('{note}')");
    database.sql().await?.execute(&batch).await
}

async fn notes(database: &Database) -> Result<Vec<String>> {
    if database.kind() == Kind::Etcd {
        let printed = database.etcdctl(&["get", "--prefix", "/evenkeel/", "--print-value-only"]).await?;
        return Ok(printed.lines().map(Into::into).collect());
    }
    database.sql().await?.column("SELECT note FROM notes ORDER BY note").await
}

on_stores! { [sqlite, postgres, mysql, etcd]:
    async fn a_restore_discards_what_came_after_the_backup(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        write(&database, "a").await?;
        let backup = database.backup().await?;
        write(&database, "b").await?;
        database.restore(&backup).await?;
        write(&database, "c").await?;
        assert_eq!(notes(&database).await?, ["a", "c"]);
        assert!(database.size().await? > 0);
        Ok(())
    }
}

on_stores! { [postgres, mysql, etcd]:
    async fn a_server_keeps_its_data_through_stops_and_kills(kind: Kind) -> Result<()> {
        let database = Database::private(kind).await?;
        write(&database, "a").await?;
        database.restart().await?;
        write(&database, "b").await?;
        database.kill().await?;
        assert!(notes(&database).await.is_err());
        database.restart().await?;
        assert_eq!(notes(&database).await?, ["a", "b"]);
        Ok(())
    }

    async fn connections_are_counted(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let client: Box<dyn Send> = match kind {
            Kind::Etcd => Box::new(TcpStream::connect(database.address()).await?),
            _ => Box::new(database.sql().await?),
        };
        eventually("one connection", async || anyhow::Ok(database.connections().await? == 1)).await?;
        drop(client);
        eventually("no connection", async || anyhow::Ok(database.connections().await? == 0)).await
    }
}

on_stores! { sql:
    async fn a_batch_reports_its_last_statement_failing(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let mut sql = database.sql().await?;
        assert!(sql.execute("CREATE TABLE t (n INT); INSERT INTO absent VALUES (1)").await.is_err());
        assert_eq!(sql.query("SELECT 1, NULL").await?, [[Some("1".to_owned()), None]]);
        Ok(())
    }
}

on_stores! { [postgres, mysql]:
    async fn a_wrong_password_is_refused(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        assert!(Sql::connect(&database.url_as(database.name(), "wrong")).await.is_err());
        Ok(())
    }

    async fn a_tls_server_refuses_a_plain_client(kind: Kind) -> Result<()> {
        let database = Database::builder(kind).client_certificates().start().await?;
        assert!(database.sql().await.is_err());
        let setting = if kind == Kind::Postgres { "SHOW ssl_cert_file" } else { "SELECT @@ssl_cert" };
        assert!(database.admin().await?.text(setting).await?.ends_with("server.pem"));
        Ok(())
    }
}

#[tokio::test]
async fn a_mysql_backup_holds_bytes_routines_and_triggers() -> Result<()> {
    let database = Database::shared(Kind::Mysql).await?;
    let schema = "CREATE TABLE t (b BLOB); CREATE TABLE log (n INT);
        CREATE TRIGGER logged AFTER INSERT ON t FOR EACH ROW INSERT INTO log VALUES (1);
        CREATE PROCEDURE fill() BEGIN INSERT INTO t VALUES (x'00275c'); INSERT INTO t VALUES (x'ff'); END;
        CALL fill()";
    database.sql().await?.execute(schema).await?;
    database.restore(&database.backup().await?).await?;
    let mut sql = database.sql().await?;
    assert_eq!(sql.column("SELECT HEX(b) FROM t").await?, ["00275C", "FF"]);
    sql.execute("CALL fill()").await?;
    assert_eq!(sql.number("SELECT COUNT(*) FROM log").await?, 4);
    Ok(())
}

#[tokio::test]
async fn an_open_sqlite_connection_sees_a_restore_in_place() -> Result<()> {
    let database = Database::shared(Kind::Sqlite).await?;
    let mut sql = database.sql().await?;
    sql.query("PRAGMA journal_mode = WAL").await?;
    write(&database, "a").await?;
    let backup = database.backup().await?;
    write(&database, "b").await?;
    database.restore_in_place(&backup).await?;
    assert_eq!(sql.column("SELECT note FROM notes").await?, ["a"]);
    Ok(())
}

#[tokio::test]
async fn a_promoted_replica_lacks_the_commits_after_it_was_cut_off() -> Result<()> {
    let primary = Database::private(Kind::Postgres).await?;
    let replica = primary.replica().await?;
    write(&primary, "a").await?;
    replica.catch_up().await?;
    replica.cut_off();
    write(&primary, "b").await?;
    assert!(write(&replica, "c").await.is_err());
    replica.promote().await?;
    write(&replica, "d").await?;
    assert_eq!(notes(&replica).await?, ["a", "d"]);
    Ok(())
}

#[tokio::test]
async fn pgbouncer_lends_one_session_to_two_clients() -> Result<()> {
    let database = Database::shared(Kind::Postgres).await?;
    let pooler = database.pgbouncer().await?;
    let (mut first, mut second) = (Sql::connect(&pooler.url()).await?, Sql::connect(&pooler.url()).await?);
    let session = "SELECT pg_backend_pid()";
    assert_eq!(first.number(session).await?, second.number(session).await?);
    Ok(())
}

#[tokio::test]
async fn an_etcd_cluster_outlives_its_leader() -> Result<()> {
    let cluster = Database::builder(Kind::Etcd).cluster().start().await?;
    write(&cluster, "a").await?;
    let leader = cluster.leader().await?;
    cluster.kill_member(leader).await?;
    assert_ne!(cluster.leader().await?, leader);
    cluster.start_member(leader).await?;
    assert_eq!(notes(&cluster).await?, ["a"]);
    Ok(())
}

#[tokio::test]
async fn etcd_works_with_certificates_a_password_and_short_leases() -> Result<()> {
    let database = Database::builder(Kind::Etcd).client_certificates().auth().start().await?;
    assert!(database.etcdctl(&["lease", "grant", "2"]).await?.contains("TTL(2s)"));
    let user = format!("--user={}:{}", database.name(), evenkeel_lab::database::PASSWORD);
    database.etcdctl(&[&user, "put", "/evenkeel/a", "a"]).await?;
    assert!(database.etcdctl(&[&user, "put", "/other", "a"]).await.is_err());
    Ok(())
}

async fn echo_server() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                let (mut from, mut to) = stream.split();
                tokio::io::copy(&mut from, &mut to).await
            });
        }
    });
    Ok(address)
}

async fn echo(stream: &mut TcpStream, text: &str) -> Result<()> {
    stream.write_all(text.as_bytes()).await?;
    let mut reply = vec![0; text.len()];
    stream.read_exact(&mut reply).await?;
    assert_eq!(reply, text.as_bytes());
    Ok(())
}

async fn hangs(stream: &mut TcpStream, text: &str) -> bool {
    tokio::time::timeout(Duration::from_millis(500), echo(stream, text)).await.is_err()
}

async fn echoing(proxy: &Proxy) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(proxy.address()).await?;
    echo(&mut stream, "hello").await?;
    Ok(stream)
}

#[tokio::test]
async fn the_proxy_counts_and_delays_what_it_carries() -> Result<()> {
    let proxy = Proxy::start(echo_server().await?).await?;
    let split = proxy.count("lo wo");
    let mut stream = echoing(&proxy).await?;
    proxy.delay(Duration::from_millis(30));
    let start = Instant::now();
    echo(&mut stream, " world").await?;
    assert!(start.elapsed() >= Duration::from_millis(60));
    let traffic = proxy.traffic();
    assert_eq!((traffic.requests, traffic.bytes_to_server, traffic.bytes_to_client), (2, 11, 11));
    assert_eq!((split.to_server(), split.to_client()), (1, 1));
    assert_eq!((proxy.open_connections(), proxy.accepted().len()), (1, 1));
    drop(stream);
    eventually("the connection to close", async || proxy.open_connections() == 0).await
}

#[tokio::test]
async fn the_proxy_refuses_cuts_and_moves() -> Result<()> {
    let proxy = Proxy::start(echo_server().await?).await?;
    let mut old = echoing(&proxy).await?;
    proxy.refuse();
    assert!(echo(&mut old, "a").await.is_err());
    assert!(echoing(&proxy).await.is_err());
    proxy.pass();
    let mut new = echoing(&proxy).await?;
    proxy.cut();
    assert!(echo(&mut new, "a").await.is_err());

    let other = Proxy::start(echo_server().await?).await?;
    proxy.set_upstream(other.address())?;
    echoing(&proxy).await?;
    assert_eq!(other.traffic().requests, 1);
    Ok(())
}

#[tokio::test]
async fn swallowed_connections_stay_dead_after_healing() -> Result<()> {
    let proxy = Proxy::start(echo_server().await?).await?;
    let mut old = echoing(&proxy).await?;
    proxy.swallow();
    let mut during = TcpStream::connect(proxy.address()).await?;
    assert!(hangs(&mut during, "a").await);
    proxy.pass();
    assert_eq!(tokio::join!(hangs(&mut old, "a"), hangs(&mut during, "a")), (true, true));
    echoing(&proxy).await.map(drop)
}

#[tokio::test]
async fn a_dropped_reply_reaches_the_server_but_not_the_client() -> Result<()> {
    let proxy = Proxy::start(echo_server().await?).await?;
    proxy.drop_reply("commit", AfterDrop::Cut);
    assert!(echo(&mut echoing(&proxy).await?, "commit").await.is_err());
    echo(&mut echoing(&proxy).await?, "commit").await?;
    proxy.drop_reply("commit", AfterDrop::HalfOpen);
    assert!(hangs(&mut echoing(&proxy).await?, "commit").await);
    eventually("both replies to be dropped", async || proxy.traffic().dropped_replies == 2).await
}

#[tokio::test]
async fn a_process_freezes_thaws_and_dies_with_its_handle() -> Result<()> {
    let process = Process::spawn_with_input(&Command::new("cat"))?;
    process.freeze().await?;
    process.send_line("awake")?;
    assert!(process.wait_within(Duration::from_millis(100)).await.is_err());
    assert!(process.stdout().is_empty());
    process.thaw()?;
    process.wait_for_stdout(|line| line == "awake").await?;
    assert_eq!(process.threads()?, 1);
    assert!(process.resident_bytes()? > 0);
    let entry = format!("/proc/{}", process.id());
    drop(process);
    assert!(!std::fs::exists(entry)?);
    Ok(())
}

#[tokio::test]
async fn a_server_gives_its_address_or_its_last_words() -> Result<()> {
    let server = Server::spawn(Command::new("echo").arg("Listening on http://127.0.0.1:7.")).await?;
    assert_eq!(server.url("/livez"), "http://127.0.0.1:7/livez");
    let error = Server::spawn(Command::new("sh").args(["-c", "echo no store >&2; exit 1"])).await.unwrap_err();
    assert!(error.to_string().contains("no store"), "{error}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_wait_fails_on_a_false_or_hanging_check() {
    let error = eventually("the impossible", async || anyhow::Ok(false)).await.unwrap_err();
    assert!(error.to_string().contains("the impossible"), "{error}");
    assert!(eventually_within(Duration::from_secs(1), "a hang", std::future::pending::<bool>).await.is_err());
}
