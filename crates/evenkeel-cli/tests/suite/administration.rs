//! Commands against a store that ordinary administration has damaged, or that is not the one meant.

use anyhow::Result;
use evenkeel_lab::{Kind, Process, eventually, on_stores};

use crate::support::{Site, send, status};

on_stores! { real:
    async fn a_mistyped_namespace_is_named_and_not_created(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        site.ok(&["init"]).await?;
        for (command, code) in [("settle", 1), ("verify", 1), ("nodes", 0), ("list", 0), ("export", 0), ("settle", 1)] {
            let ran = site.run(&[command, "--namespace", "defualt"]).await?;
            assert!(ran.code == Some(code) && ran.stderr.contains("no namespace \"defualt\""), "{command}: {ran:?}");
        }
        let watch = Process::spawn(site.command(&["watch", "--namespace", "defualt"]).as_std())?;
        watch.wait_for_stderr(|line| line.contains("no namespace \"defualt\"")).await.map(drop)
    }
}

on_stores! { sql:
    async fn lost_triggers_show_in_the_check_verify_the_status_the_metrics_and_the_log(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let (mut sql, directory) = (site.database.sql().await?, tempfile::tempdir()?);
        sql.execute("CREATE TABLE t (id INT); CREATE TABLE u (id INT)").await?;
        let file = directory.path().join("tracking.toml").display().to_string();
        let text = "[[track]]\ntable = 't'\nkey = 't/{id}'\n[[track]]\ntable = 'u'\nkey = 'u/'\nprefix = true\non = ['delete']\n";
        std::fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n")))?;
        assert_eq!(site.ok(&["track", "--file", &file]).await?, "t is tracked\nu is tracked");
        let listed = site.json(&["track", "--check"]).await?;
        let second = &listed["tracked"][1];
        assert_eq!(format!("{} {} {} {}", second["key"], second["prefix"], second["on"], second["fault"]), r#""u/" true ["delete"] null"#);

        let server = site.serve(&["--lease", "3s"]).await?;
        sql.execute("DROP TABLE t; CREATE TABLE t (id INT)").await?;
        server.wait_for_stderr(|line| line.contains("a table is not tracked")).await?;
        eventually("the metric", async || {
            let metrics = send(server.get("/metrics")).await?.text()?;
            anyhow::Ok(metrics.contains("evenkeel_tracking_faults{namespace=\"default\"} 1"))
        })
        .await?;
        assert!(status(&server).await?["tracked"].to_string().contains("triggers are missing"));
        assert!(site.ok(&["track", "--list"]).await?.contains("triggers are missing"));
        site.run(&["track", "--check"]).await?.fails_after_output("t\" is not tracked");
        site.run(&["verify"]).await?.fails_after_output("t\" is not tracked");
        site.ok(&["track", "--file", &file]).await?;
        site.ok(&["track", "--check"]).await.map(drop)
    }

    async fn init_puts_back_what_holds_no_data_and_refuses_to_hide_the_loss_of_what_does(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        site.ok(&["put", "k", "v"]).await?;
        let mut sql = site.database.sql().await?;
        let routines = match kind {
            Kind::Sqlite => "DROP VIEW evenkeel_fence",
            Kind::Postgres => "DROP FUNCTION evenkeel_commit, evenkeel_pull, evenkeel_fence",
            _ => "DROP PROCEDURE evenkeel_proceed; DROP PROCEDURE evenkeel_remove; DROP PROCEDURE evenkeel_fence",
        };
        sql.execute(routines).await?;
        if kind != Kind::Sqlite {
            site.run(&["delete", "k"]).await?.fails(1, "evenkeel init");
        }
        sql.execute("DROP TABLE evenkeel_inbox").await?;
        site.ok(&["init"]).await?;
        assert_eq!(site.ok(&["get", "k"]).await?, "v");
        site.ok(&["put", "k", "w", "--settle"]).await?;

        sql.execute("DROP TABLE evenkeel_entries").await?;
        site.run(&["init"]).await?.fails(1, "lacks evenkeel_entries");
        Ok(())
    }

    async fn untrack_names_the_other_namespaces_that_track_the_table(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        site.database.sql().await?.execute("CREATE TABLE t (id INT)").await?;
        site.ok(&["track", "t", "--key", "{id}", "--namespace", "other"]).await?;
        let ran = site.run(&["untrack", "t"]).await?;
        assert!(ran.code == Some(0) && ran.stderr.contains("triggers of [\"other\"]"), "{ran:?}");
        Ok(())
    }
}

#[tokio::test]
async fn with_the_tables_dropped_and_the_functions_left_untrack_and_init_recover() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let mut sql = site.database.sql().await?;
    sql.execute("CREATE TABLE t (id INT)").await?;
    site.ok(&["track", "t", "--key", "{id}"]).await?;
    for command in [&["untrack", "t"][..], &["init"]] {
        let tables = sql.column("SELECT tablename FROM pg_tables WHERE tablename LIKE 'evenkeel%'").await?;
        sql.execute(&format!("DROP TABLE {}", tables.join(", "))).await?;
        site.ok(command).await?;
        sql.execute("INSERT INTO t VALUES (1)").await?;
        site.ok(&["put", "k", "v"]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn init_warns_of_a_role_that_gets_the_tables_by_default() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let role = format!("visitor_{}", site.database.name());
    site.database.admin().await?.execute(&format!("CREATE ROLE {role}")).await?;
    let mut sql = site.database.sql().await?;
    sql.execute(&format!("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {role}")).await?;
    let warned = site.run(&["init"]).await?;
    assert!(warned.code == Some(0) && warned.stderr.contains(&role) && warned.stderr.contains("REVOKE"), "{warned:?}");
    sql.execute(&format!("REVOKE ALL ON ALL TABLES IN SCHEMA public FROM {role}")).await?;
    assert_eq!(site.run(&["init"]).await?.stderr, "");
    Ok(())
}

#[tokio::test]
async fn a_faulty_tracking_file_is_named_with_its_line_and_nothing_is_applied() -> Result<()> {
    let (site, directory) = (Site::new(Kind::Sqlite).await?, tempfile::tempdir()?);
    let file = directory.path().join("tracking.toml").display().to_string();
    std::fs::write(&file, "[[track]]\ntable = 't'\nkey = '{id}'\nprefx = true\n")?;
    let ran = site.run(&["track", "--file", &file]).await?;
    assert!(ran.code == Some(1) && ran.stderr.contains("line 4") && ran.stderr.contains("prefx"), "{ran:?}");
    assert!(!site.database.file()?.exists());
    Ok(())
}

impl crate::support::Ran {
    #[track_caller]
    fn fails_after_output(&self, words: &str) {
        assert!(self.code == Some(1) && !self.stdout.is_empty() && self.stderr.contains(words), "{self:?}");
    }
}
