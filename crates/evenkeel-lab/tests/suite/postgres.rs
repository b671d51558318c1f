//! PostgreSQL as operators run it: with TLS, restricted accounts, rotated passwords and replicas.

use anyhow::Result;
use evenkeel::ErrorKind::{Incompatible, Invalid, Unavailable, UnknownVersion};
use evenkeel::{Commit, Freshness, Node, Store, lab};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind, Proxy, on_stores};
use futures_util::future::try_join_all;

use crate::support::{converges, fails, keys, put, reaches, reports, subscribed};

/// Loads, subscribes, commits and pulls.
async fn works(url: &str) -> Result<()> {
    let node = Node::builder(Store::open(url).await?).start().await?;
    subscribed(&node).await?;
    reaches(&node, node.store().commit(put("a", "1")).await?).await
}

on_stores! { [postgres]:
    async fn tls_refuses_a_wrong_authority_and_a_wrong_name(kind: Kind) -> Result<()> {
        let database = Database::builder(kind).tls().start().await?;
        let (url, files) = (database.url(), database.certificates()?);
        let (ca, wrong_ca) = (files.ca().display().to_string(), files.wrong_ca().display().to_string());
        let wrong_name = url.replace("localhost", "127.0.0.1");
        works(&format!("{url}?sslmode=verify-full&sslrootcert={ca}")).await?;
        for url in [format!("{wrong_name}?sslmode=verify-ca&sslrootcert={ca}"), format!("{url}?sslmode=require"), url.clone()] {
            Store::open(&url).await?;
        }
        for (url, words) in [
            (format!("{url}?sslmode=verify-full&sslrootcert={wrong_ca}"), "UnknownIssuer"),
            (format!("{url}?sslmode=verify-ca&sslrootcert={wrong_ca}"), "UnknownIssuer"),
            (format!("{url}?sslmode=require&sslrootcert={wrong_ca}"), "UnknownIssuer"),
            (format!("{url}?sslmode=verify-full"), "UnknownIssuer"),
            (format!("{wrong_name}?sslmode=verify-full&sslrootcert={ca}"), "not valid for name"),
            (format!("{wrong_name}?sslrootcert={ca}"), "not valid for name"),
            (format!("{url}?sslmode=disable"), "sslmode"),
        ] {
            fails(Store::open(&url).await, Incompatible, words);
        }
        fails(Store::open(&format!("{url}?sslrootcert={ca}.missing")).await, Invalid, "PEM file");
        Ok(())
    }

    async fn a_client_certificate_is_presented_and_its_absence_is_named(kind: Kind) -> Result<()> {
        let database = Database::builder(kind).client_certificates().start().await?;
        let files = database.certificates()?;
        let url = format!("{}?sslrootcert={}", database.url(), files.ca().display());
        works(&format!("{url}&sslcert={}&sslkey={}", files.client_cert().display(), files.client_key().display())).await?;
        fails(Store::open(&url).await, Incompatible, "sslcert");
        Ok(())
    }

    async fn a_demand_for_tls_never_falls_back_to_plain_text(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        fails(Store::open(&format!("{}?sslmode=require", database.url())).await, Incompatible, "TLS");
        Ok(())
    }

    async fn a_password_comes_from_the_environment_or_a_file_that_may_be_rotated(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let (proxy, file) = (Proxy::start(database.address()).await?, tempfile::NamedTempFile::new()?);
        let url = database.url_via(&[proxy.address()]).replace(&format!(":{PASSWORD}"), "");
        std::fs::write(&file, format!("{PASSWORD}\n"))?;
        let store = Store::open(&format!("{url}?password_file={}", file.path().display())).await?;
        let node = Node::builder(store).start().await?;

        // A test cannot safely set a variable, so the new password is the value of one that is set already.
        let rotated = std::env::var("PATH")?;
        let rotate = format!("ALTER ROLE {} PASSWORD '{}'", database.name(), rotated.replace('\'', "''"));
        database.admin().await?.execute(&rotate).await?;
        let version = Store::open(&format!("{url}?password_env=PATH")).await?.commit(put("a", "1")).await?;
        proxy.cut();
        reports(&node, Incompatible, "password").await?;
        std::fs::write(&file, rotated)?;
        evenkeel_lab::eventually("the new password", async || node.status().error.is_none()).await?;
        reaches(&node, version).await?;

        fails(Store::open(&format!("{url}?password_env=EVENKEEL_TEST_UNSET")).await, Invalid, "not set");
        fails(Store::open(&format!("{url}?password_file={}.missing", file.path().display())).await, Invalid, "cannot read");
        Ok(())
    }

    async fn a_missing_database_is_named(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        fails(Store::open(&format!("{}_missing", database.url())).await, Incompatible, "create the database");
        Ok(())
    }

    async fn the_printed_grants_are_all_that_an_account_needs(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let (account, mut owner) = (format!("{}_app", database.name()), database.sql().await?);
        let create = format!("CREATE ROLE {account} LOGIN PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
        database.admin().await?.execute(&create).await?;
        let url = database.url_as(&account, PASSWORD);
        fails(Store::open(&url).await, Incompatible, "--print-sql");

        let sql = Store::builder(&url).schema_sql()?;
        assert!(!sql.contains(PASSWORD));
        owner.execute(&format!("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC; {sql}")).await?;
        works(&url).await?;
        let store = Store::open(&url).await?;
        for _ in 0..2 {
            let commit = put("b", "").delete("c").delete_prefix("d").touch("e").if_present("a");
            store.commit(commit.if_unchanged("", store.head().await?)).await?;
        }
        let before = store.head().await?;
        owner.execute("INSERT INTO evenkeel_inbox (touched) VALUES ('t/1')").await?;
        assert_eq!(store.head().await?.revision(), before.revision() + 1);
        assert!(store.prune(std::time::Duration::ZERO).await? > 0);

        let backend = lab::backend(&store);
        let member = |sequence| lab::MemberRecord { id: 7, sequence, lease: lab::REQUEST_TIMEOUT * 20, report: "{}".into() };
        backend.join(&member(1)).await?;
        assert_eq!(backend.renew(&member(2)).await?, lab::Renewal::Renewed);
        backend.evict(7).await?;
        backend.request_reports(1).await?;
        backend.remove(&[(7, 2)]).await?;
        assert!(backend.members().await?.iter().all(|member| member.id != 7));

        owner.execute(&format!("REVOKE INSERT ON evenkeel_entries FROM {account}")).await?;
        fails(store.commit(put("z", "")).await, Incompatible, "evenkeel_entries");
        Ok(())
    }

    async fn rivals_are_judged_rightly_whatever_the_default_isolation(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let strict = format!("ALTER DATABASE {} SET default_transaction_isolation = serializable", database.name());
        database.sql().await?.execute(&strict).await?;
        let url = database.url();
        let stores = try_join_all((0..4).map(|_| Store::open(&url))).await?;
        let create = |(n, store): (usize, &Store)| {
            let store = store.clone();
            async move { store.commit(Commit::new().if_absent(format!("k/{}", n / 4)).put(format!("k/{}", n / 4), "")).await }
        };
        let outcomes = futures_util::future::join_all(stores.iter().cycle().take(20).enumerate().map(create)).await;
        let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).map(|error| error.kind()).collect();
        assert_eq!(errors, [evenkeel::ErrorKind::Conflict; 15]);
        Ok(())
    }

    async fn a_standby_is_refused_until_it_is_promoted_and_then_every_node_follows_it(kind: Kind) -> Result<()> {
        let primary = Database::private(kind).await?;
        let kept = Store::open(&primary.url()).await?.commit(put("a", "kept")).await?;
        let replica = primary.replica().await?;
        replica.catch_up().await?;
        fails(Store::open(&replica.url()).await, Unavailable, "standby");

        let url = primary.url_via(&[replica.address(), primary.address()]);
        let start = async || anyhow::Ok(Node::builder(Store::open(&url).await?).start().await?);
        let nodes = [start().await?, start().await?];
        replica.cut_off();
        let lost = nodes[0].commit(put("a", "lost").put("lost", "")).await?;
        reaches(&nodes[1], lost).await?;
        primary.kill().await?;
        reports(&nodes[0], Unavailable, "standby").await?;
        replica.promote().await?;

        let promoted = Store::open(&replica.url()).await?;
        assert_eq!(promoted.commit(put("b", "new")).await?.revision(), lost.revision());
        for node in &nodes {
            converges(node, &promoted).await?;
            subscribed(node).await?;
            assert_eq!(keys(node.read(Freshness::AtLeast(kept)).await?.list("")), ["a", "b"]);
            fails(node.read(Freshness::AtLeast(lost)).await, UnknownVersion, "failover");
        }
        reaches(&nodes[1], nodes[0].commit(put("c", "new")).await?).await
    }
}

/// The functions keep their plans, so such a plan would read the whole namespace for each key once it had grown.
#[tokio::test]
async fn a_plan_made_on_an_empty_table_finds_a_key_by_its_own_index() -> Result<()> {
    let database = Database::shared(Kind::Postgres).await?;
    Store::open(&database.url()).await?;
    let mut sql = database.sql().await?;
    sql.execute("VACUUM ANALYZE evenkeel_entries").await?;
    sql.execute(
        "SET enable_seqscan = off; SET enable_bitmapscan = off;
         CREATE FUNCTION plan() RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN
             RETURN QUERY EXPLAIN SELECT value FROM evenkeel_entries WHERE namespace_id = 1 AND key = 'a';
         END $$",
    )
    .await?;
    assert_eq!(sql.number("SELECT count(*) FROM plan() line WHERE line LIKE '%evenkeel_entries_pkey%'").await?, 1);
    Ok(())
}
