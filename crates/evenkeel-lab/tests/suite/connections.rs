//! Which server a connection may be used on, and what is left of it when it is given up.

use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::ErrorKind::Incompatible;
use evenkeel::{Node, Store};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::process::Port;
use evenkeel_lab::{Database, Kind, Proxy, eventually, eventually_within, on_stores};

use crate::support::{fails, open, put, reaches, subscribed};

on_stores! { [postgres, mysql]:
    async fn a_first_host_that_is_read_only_but_no_replica_is_passed_over(kind: Kind) -> Result<()> {
        let (fenced, primary) = tokio::try_join!(Database::private(kind), Database::shared(kind))?;
        let (name, mut admin) = (primary.name(), fenced.admin().await?);
        admin.execute(&format!("CREATE DATABASE {name}")).await?;
        admin.execute(&match kind {
            Kind::Postgres => format!(
                "CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}';
                 ALTER DATABASE {name} SET default_transaction_read_only = on"
            ),
            _ => format!(
                "CREATE USER {name} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {name}.* TO {name};
                 SET GLOBAL TRANSACTION READ ONLY"
            ),
        }).await?;
        let version = Store::open(&primary.url_via(&[fenced.address(), primary.address()])).await?.commit(put("a", "1")).await?;
        assert_eq!(Store::open(&primary.url()).await?.head().await?, version);
        Ok(())
    }

    async fn sessions_that_a_silent_link_strands_do_not_pile_up(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let sound = Proxy::start(database.address()).await?;
        let direct = Store::open(&database.url_via(&[sound.address()])).await?;
        let (proxy, mut bystander) = (Proxy::start(database.address()).await?, database.sql().await?);
        let node = Node::builder(Store::open(&database.url_via(&[proxy.address()])).await?).start().await?;
        for round in 0..2 {
            subscribed(&node).await?;
            proxy.swallow();
            proxy.pass();
            reaches(&node, direct.commit(put("a", round.to_string())).await?).await?;
        }
        let count = async || -> Result<()> {
            node.commit(put("b", "")).await?;
            let (held, open) = (database.connections().await?, proxy.open_connections() + sound.open_connections() + 1);
            // One that was given up after the newest connection was made stays until the next.
            ensure!(held <= open as u64 + 1, "the server has {held} sessions, and its clients have {open}");
            Ok(())
        };
        eventually_within(Duration::from_secs(30), "the stranded sessions to end", count).await?;
        assert_eq!(bystander.number("SELECT 1").await?, 1);
        Ok(())
    }

    async fn a_missing_routine_says_to_run_init(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let routine = if kind == Kind::Postgres { "FUNCTION evenkeel_commit" } else { "PROCEDURE evenkeel_proceed" };
        database.sql().await?.execute(&format!("DROP {routine}")).await?;
        let error = fails(store.commit(put("a", "1").put("b", "2")).await, Incompatible, "`evenkeel init`");
        assert!(!error.to_string().contains("gone"), "{error}");
        Ok(())
    }
}

#[tokio::test]
async fn a_poolers_sessions_are_never_ended() -> Result<()> {
    let database = Database::shared(Kind::Postgres).await?;
    let pooler = database.pgbouncer().await?;
    let (proxy, mut admin) = (Proxy::start(pooler.address()).await?, database.admin().await?);
    let store = Store::open(&format!("{}?pgbouncer=true&schema=public", database.url_via(&[proxy.address()]))).await?;
    // With a second session to hand, the pooler could be made to end the first.
    let mut other = evenkeel_lab::Sql::connect(&pooler.url()).await?;
    other.execute("BEGIN").await?;
    store.head().await?;
    other.execute("COMMIT").await?;
    let sessions = format!("SELECT pid FROM pg_stat_activity WHERE usename = '{}'", database.name());
    let before = admin.column(&sessions).await?;
    other.execute("BEGIN").await?;
    proxy.cut();
    eventually("a new connection", async || store.head().await.is_ok()).await?;
    other.execute("COMMIT").await?;
    let after = admin.column(&sessions).await?;
    assert!(before.iter().all(|session| after.contains(session)), "{before:?} became {after:?}");
    Ok(())
}

#[tokio::test]
async fn an_account_that_may_not_read_the_whole_store_is_told_why() -> Result<()> {
    let (database, store) = open(Kind::Postgres).await?;
    store.commit(put("a", "1")).await?;
    let (account, mut admin) = (format!("{}_app", database.name()), database.admin().await?);
    let url = database.url_as(&account, PASSWORD);
    let create = format!(
        "CREATE ROLE {account} LOGIN PASSWORD '{PASSWORD}'; GRANT ALL ON ALL TABLES IN SCHEMA public TO {account};
         ALTER TABLE evenkeel_entries ENABLE ROW LEVEL SECURITY"
    );
    admin.execute(&create).await?;
    fails(Store::open(&url).await, Incompatible, "row-level security");
    admin.execute(&format!("CREATE POLICY whole ON evenkeel_entries TO {account} USING (true)")).await?;
    assert!(Store::open(&url).await?.get("a").await?.is_some());

    admin.execute(&format!("REVOKE SELECT ON evenkeel_entries FROM {account}")).await?;
    fails(async { Store::open(&url).await?.get("a").await }.await, Incompatible, "denied for table evenkeel_entries");
    admin.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC").await?;
    fails(Store::open(&url).await, Incompatible, "USAGE");
    Ok(())
}

#[tokio::test]
async fn a_galera_node_that_is_behind_gives_no_old_answer() -> Result<()> {
    let ports = (0..6).map(|_| Port::reserve()).collect::<Result<Vec<_>>>()?;
    let member = |index: usize, peers: &str| {
        let (group, transfer) = (ports[index].address(), ports[index + 2].address());
        let options = format!("gmcast.listen_addr=tcp://{group};ist.recv_addr={transfer};gcache.size=4M");
        let arguments = [
            "--wsrep-on=ON",
            "--wsrep-provider=/usr/lib/galera/libgalera_smm.so",
            "--binlog-format=ROW",
            &format!("--wsrep-sst-receive-address={}", ports[index + 4].address()),
            &format!("--wsrep-node-address={group}"),
            &format!("--wsrep-cluster-address=gcomm://{peers}"),
            &format!("--wsrep-provider-options={options}"),
        ];
        arguments.into_iter().fold(Database::builder(Kind::Mysql), |builder, it| builder.server_argument(it)).start()
    };
    let first = member(0, "").await?;
    let second = member(1, &ports[0].address().to_string()).await?;
    let reader = Store::open(&second.url()).await?;
    let writer = Store::open(&second.url_via(&[first.address()])).await?;

    // As during a backup, this node applies nothing for now.
    let mut admin = second.admin().await?;
    admin.execute("FLUSH TABLES WITH READ LOCK").await?;
    let version = writer.commit(put("a", "1")).await?;
    let read = tokio::time::timeout(Duration::from_secs(1), reader.head()).await;
    assert!(!matches!(read, Ok(Ok(head)) if head != version), "{read:?} is older than {version}");
    admin.execute("UNLOCK TABLES").await?;
    assert_eq!(reader.head().await?, version);
    Ok(())
}
