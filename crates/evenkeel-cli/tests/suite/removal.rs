//! `namespaces`, `uninstall` and `doctor`.

use anyhow::Result;
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind, eventually, on_stores};

use crate::support::{Site, command, run};

/// Each lists all that the database has.
fn catalog(kind: Kind) -> &'static str {
    match kind {
        Kind::Sqlite => "SELECT name FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'",
        Kind::Postgres => {
            "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace
            UNION ALL SELECT proname::text FROM pg_proc WHERE pronamespace = 'public'::regnamespace
            UNION ALL SELECT tgname::text FROM pg_trigger WHERE NOT tgisinternal"
        }
        _ => {
            "SELECT CAST(table_name AS BINARY) FROM information_schema.tables WHERE table_schema = DATABASE()
            UNION ALL SELECT CAST(routine_name AS BINARY) FROM information_schema.routines WHERE routine_schema = DATABASE()
            UNION ALL SELECT CAST(trigger_name AS BINARY) FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
        }
    }
}

on_stores! { sql:
    async fn after_uninstall_nothing_is_left_and_the_tables_that_were_tracked_can_be_written(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let mut sql = site.database.sql().await?;
        sql.execute("CREATE TABLE plans (id INT); CREATE TABLE dropped (id INT)").await?;
        for (table, namespace) in [("plans", "default"), ("plans", "second"), ("plans", "third"), ("dropped", "default")] {
            site.ok(&["track", table, "--key", "{id}", "--namespace", namespace]).await?;
        }
        sql.execute("DROP TABLE dropped").await?;
        site.ok(&["namespaces", "drop", "third", "--yes"]).await?;
        sql.execute("INSERT INTO plans VALUES (1)").await?;
        assert_eq!(sql.column("SELECT DISTINCT namespace FROM evenkeel_inbox ORDER BY 1").await?, ["default", "second"]);
        if kind == Kind::Mysql {
            // There a table that is gone looks like one whose triggers are hidden.
            site.run(&["uninstall", "--yes"]).await?.fails(1, "run `evenkeel untrack` first");
            site.ok(&["untrack", "dropped"]).await?;
        }

        for _ in 0..2 {
            site.ok(&["uninstall", "--yes"]).await?;
        }
        assert_eq!(sql.column(catalog(kind)).await?, ["plans"]);
        sql.execute("INSERT INTO plans VALUES (2); UPDATE plans SET id = 3; DELETE FROM plans").await
    }
}

on_stores! { sql:
    async fn uninstall_removes_the_triggers_of_a_store_that_has_lost_its_inbox(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let mut sql = site.database.sql().await?;
        sql.execute("CREATE TABLE plans (id INT)").await?;
        site.ok(&["track", "plans", "--key", "{id}"]).await?;
        sql.execute("DROP TABLE evenkeel_inbox").await?;

        site.ok(&["uninstall", "--yes", "--force"]).await?;
        assert_eq!(sql.column(catalog(kind)).await?, ["plans"]);
        sql.execute("INSERT INTO plans VALUES (1)").await
    }
}

on_stores! { [zookeeper, slow_pd]:
    async fn uninstall_leaves_a_store_whose_path_lies_within_its_own(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let inner = format!("--store={}/evenkeel/default", site.database.url().trim_end_matches('/'));
        site.ok(&["put", "k", "outer"]).await?;
        run(&mut command(&["put", "k", "inner", &inner]), b"").await?.text()?;

        site.ok(&["uninstall", "--yes"]).await?;
        assert_eq!(site.ok(&["namespaces"]).await?, "");
        assert_eq!(run(&mut command(&["get", "k", &inner]), b"").await?.text()?, "inner");
        Ok(())
    }
}

on_stores! { [sqlite, postgres, mysql, etcd, zookeeper, slow_pd]:
    async fn a_namespace_goes_only_when_that_is_meant_and_takes_no_other_with_it(kind: Kind) -> Result<()> {
        let is_counted = kind.has_slots();
        let site = Site { database: if is_counted { Database::private(kind).await? } else { Database::shared(kind).await? } };
        let empty = if is_counted { site.database.footprint().await?.0 } else { 0 };
        for namespace in ["a", "a-b", "a"] {
            site.ok(&["put", "k", namespace, "--namespace", namespace]).await?;
        }
        assert_eq!(site.ok(&["namespaces"]).await?, "a\na-b");
        let server = site.serve(&["--namespace=a", "--name=api"]).await?;
        for removal in [&["namespaces", "drop", "a"][..], &["uninstall"]] {
            site.run(removal).await?.fails(2, "add --yes");
            site.run(&[removal, &["--yes"]].concat()).await?.fails(1, "\"api\" is still a member");
        }
        server.terminate().await?;
        site.ok(&["namespaces", "drop", "a", "--yes"]).await?;
        site.run(&["namespaces", "drop", "a", "--yes"]).await?.fails(1, "there is no namespace");
        assert_eq!(site.ok(&["namespaces"]).await?, "a-b");
        assert_eq!(site.ok(&["get", "k", "--namespace=a-b"]).await?, "a-b");
        site.run(&["get", "k", "--namespace=a"]).await?.fails(1, "has no namespace");

        site.ok(&["uninstall", "--yes"]).await?;
        assert_eq!(site.ok(&["namespaces"]).await?, "");
        match kind {
            Kind::Etcd => assert_eq!(site.database.etcdctl(&["get", "", "--prefix", "--keys-only"]).await?.trim(), ""),
            _ if is_counted => assert_eq!(site.database.footprint().await?.0, empty),
            _ => assert!(site.database.sql().await?.column(catalog(kind)).await?.is_empty()),
        }
        Ok(())
    }
}

on_stores! { real:
    async fn the_doctor_finds_nothing_wrong_with_a_sound_store_and_alters_nothing(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        site.run(&["doctor"]).await?.fails(1, "something does not work");
        let version = site.ok(&["put", "k", "v"]).await?;
        let report = site.ok(&["doctor"]).await?;
        // A busy machine can make the store slow to answer.
        assert!(report.lines().skip(1).all(|line| line.starts_with("ok ")) && report.contains("members"), "{report}");
        assert_eq!(site.ok(&["settle"]).await?, version);
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_doctor_says_what_to_do_about_each_finding() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let finds = async |url: &str, check: &str, words: &str| {
        eventually(words, async || {
            let report = String::from_utf8(run(&mut command(&["doctor", "--store", url]), b"").await?.stdout)?;
            let is_found = report.lines().any(|it| !it.starts_with("ok") && it.contains(check) && it.contains(words));
            anyhow::ensure!(is_found && !report.contains(PASSWORD), "{report}");
            Ok(())
        })
        .await
    };
    let (url, mut sql) = (site.database.url(), site.database.admin().await?);
    site.database.sql().await?.execute("CREATE TABLE plans (id INT)").await?;
    site.ok(&["track", "plans", "--key", "{id}"]).await?;
    finds(&url.replace(site.database.name(), "missing"), "connection", "missing").await?;

    let pooler = site.database.pgbouncer().await?;
    finds(&pooler.url(), "pooler", "connect to the server's own port").await?;
    finds(&pooler.url(), "hints", "connect directly").await?;

    sql.execute("ALTER TABLE plans DISABLE TRIGGER USER").await?;
    finds(&url, "tracking", "run `evenkeel track` on it again").await?;

    let frozen = site.serve(&["--name=api", "--lease=6s"]).await?;
    frozen.freeze().await?;
    finds(&url, "members", "\"api\" has").await?;

    let owner = site.database.sql().await?.text("SELECT current_user").await?;
    sql.execute(&format!("REVOKE UPDATE ON evenkeel_members FROM {owner}")).await?;
    finds(&url, "rights", "init --print-sql").await
}
