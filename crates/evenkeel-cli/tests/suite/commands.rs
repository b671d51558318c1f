//! The commands that read, write and serve, as a shell sees them.

use std::fs;
use std::net::TcpListener;

use anyhow::Result;
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::process::Port;
use evenkeel_lab::{Kind, Server, on_stores};
use serde_json::{Value, json};

use crate::support::{BINARY, Site, command, run, shows, status};

const MIB: usize = 1 << 20;

on_stores! { real:
    async fn entries_are_written_read_listed_and_deleted(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let first = site.ok(&["put", "a/1", "-5"]).await?;
        let second = site.json(&["put", "a/2", ""]).await?["version"].take();
        let head = site.ok(&["put", "b", "other"]).await?;

        assert_eq!(site.run(&["get", "a/1"]).await?.stdout, b"-5");
        assert_eq!(site.ok(&["get", "a/2"]).await?, "", "empty is a value");
        assert_eq!(site.ok(&["list"]).await?, "a/1\t-5\na/2\t\nb\tother");
        let entries = json!([
            {"key": "a/1", "value": "-5", "version": first},
            {"key": "a/2", "value": "", "version": second},
        ]);
        assert_eq!(site.json(&["get", "a/1"]).await?, entries[0]);
        assert_eq!(site.json(&["list", "a/"]).await?, json!({"version": head, "entries": entries, "next": null}));
        assert_eq!(site.ok(&["list", "--namespace", "other"]).await?, "");

        site.ok(&["delete", "b"]).await?;
        site.run(&["get", "b"]).await?.fails(1, "no entry");
        site.ok(&["delete", "a/"]).await?;
        assert_eq!(site.ok(&["list"]).await?.lines().count(), 2, "without --prefix, only that key goes");
        site.ok(&["delete", "a/", "--prefix"]).await?;
        assert_eq!(site.ok(&["list"]).await?, "");
        Ok(())
    }

    async fn init_and_prune_keep_the_entries(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        assert_eq!(site.json(&["init"]).await?["namespace"], "default");
        site.ok(&["put", "a", "1"]).await?;
        let head = site.ok(&["put", "a", "2"]).await?;
        assert_eq!(site.json(&["init"]).await?["version"], head);
        assert_eq!(site.json(&["prune"]).await?, json!({"pruned": 0}));
        assert!(site.json(&["prune", "--older-than", "0s"]).await?["pruned"].as_u64() > Some(0));
        assert_eq!(site.ok(&["get", "a"]).await?, "2");
        Ok(())
    }
}

// MySQL's script is for its own client, which the tests of that store run it with.
on_stores! { [sqlite, postgres]:
    async fn the_printed_sql_sets_a_database_up(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let script = site.ok(&["init", "--print-sql"]).await?;
        let mut sql = site.database.sql().await?;
        assert!(sql.query("SELECT 1 FROM evenkeel_inbox").await.is_err(), "printing creates nothing");
        sql.execute(&script).await?;
        assert_eq!(sql.number("SELECT count(*) FROM evenkeel_inbox").await?, 0);
        site.ok(&["put", "a", "1"]).await.map(drop)
    }
}

#[tokio::test]
async fn a_write_whose_condition_fails_changes_nothing() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let old = site.ok(&["put", "a/1", "1", "--if-absent"]).await?;
    let new = site.ok(&["put", "a/1", "2", "--if-version", &old]).await?;
    for refused in [
        &["put", "a/1", "3", "--if-absent"][..],
        &["put", "a/1", "3", "--if-version", &old],
        &["delete", "a/1", "--if-version", &old],
        &["delete", "a/", "--prefix", "--if-version", &old],
    ] {
        let ran = site.run(&[refused, &["--json"]].concat()).await?;
        ran.fails(1, "a/");
        assert_eq!(serde_json::from_str::<Value>(&ran.stderr)?["kind"], "conflict");
    }
    assert_eq!(site.json(&["list"]).await?["version"], new);
    site.ok(&["delete", "a/", "--prefix", "--if-version", &new]).await.map(drop)
}

#[tokio::test]
async fn standard_input_is_stored_byte_for_byte_up_to_the_limit() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let value: Vec<u8> = (0..=255).cycle().take(MIB).collect();
    run(&mut site.command(&["put", "a"]), &value).await?.text()?;
    run(&mut site.command(&["put", "a"]), &vec![0; MIB + 1]).await?.fails(2, "1 MiB");
    assert!(site.run(&["get", "a"]).await?.stdout == value);
    Ok(())
}

#[tokio::test]
async fn a_listing_cannot_steer_the_terminal() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    run(&mut site.command(&["put", "a\u{202e}"]), b"\x1b[2J\n\\n\xff").await?.text()?;
    assert_eq!(site.ok(&["list"]).await?, "a\\u202e\t\\u001b[2J\\n\\\\n\\xff");
    assert_eq!(site.json(&["list"]).await?["entries"][0]["value_base64"], "G1sySgpcbv8=");
    Ok(())
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_creates_nothing() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (long_key, long_namespace) = ("k".repeat(1025), "n".repeat(49));
    for (arguments, words) in [
        (&[][..], "Usage"),
        (&["putt"], "putt"),
        (&["put", "", "1"], "key"),
        (&["put", &long_key, "1"], "1,024"),
        (&["get", "a\u{1b}b"], "control"),
        (&["list", "a\nb"], "control"),
        (&["put", "a", "1", "--if-version", "7"], "version"),
        (&["delete", "a", "--prefix", "--if-absent"], "--if-absent"),
        (&["get", "a", "--namespace", "Capital"], "namespace"),
        (&["get", "a", "--namespace", &long_namespace], "48"),
        (&["get", "a", "--store", "nosuch:thing"], "sqlite:"),
        (&["prune", "--older-than", "5"], "15s"),
        (&["serve", "--listen", "7420"], "127.0.0.1:7420"),
        (&["serve", "--listen", "127.0.0.1:0", "--lease", "1s"], "lease"),
        (&["serve", "--listen", "127.0.0.1:0", "--lease", "3s", "--poll", "2s"], "third"),
    ] {
        let ran = run(command(arguments).current_dir(&directory), b"").await?;
        ran.fails(2, words);
        assert!(ran.stdout.is_empty() && !ran.stderr.contains('\u{1b}'), "{ran:?}");
        assert_eq!(fs::read_dir(&directory)?.count(), 0, "{arguments:?} left a file");
    }
    Ok(())
}

#[tokio::test]
async fn wrong_usage_is_json_too_when_asked() -> Result<()> {
    for arguments in [&["--json", "get"][..], &["prune", "--older-than", "soon", "--json"], &["get", "", "--json"]] {
        let ran = run(&mut command(arguments), b"").await?;
        assert_eq!(ran.code, Some(2));
        assert_eq!(serde_json::from_str::<Value>(&ran.stderr)?["kind"], "invalid");
    }
    Ok(())
}

#[tokio::test]
async fn the_store_is_the_option_then_the_variable_then_a_file_here() -> Result<()> {
    let (site, directory) = (Site::new(Kind::Sqlite).await?, tempfile::tempdir()?);
    run(command(&["put", "a", "here"]).current_dir(&directory), b"").await?.text()?;
    site.ok(&["put", "a", "variable"]).await?;
    let here = format!("sqlite:{}", directory.path().join("evenkeel.db").display());
    assert_eq!(site.ok(&["get", "a", "--store", &here]).await?, "here");
    assert_eq!(site.ok(&["get", "a"]).await?, "variable");
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_no_database_is_left_alone() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let notes = "not a database\n".repeat(100);
    fs::write(site.database.file()?, &notes)?;
    site.run(&["put", "a", "1"]).await?.fails(1, "evenkeel.db");
    assert_eq!(fs::read_to_string(site.database.file()?)?, notes);
    Ok(())
}

#[tokio::test]
async fn no_password_is_printed() -> Result<()> {
    let closed = Port::reserve()?;
    let url = format!("postgres://user:{PASSWORD}@{}/app", closed.address());
    let in_option = format!("postgres://user@{}/app?password={PASSWORD}", closed.address());
    let (misspelt, unknown_scheme) = (format!("--stor={url}"), url.replace("postgres", "postgress"));
    let bad_port = format!("postgres://user:{PASSWORD}@127.0.0.1:port/app");
    for (arguments, code) in [
        (&["--help"][..], 0),
        (&["serve", "--help"], 0),
        (&["get", "a"], 1),
        (&["serve", "--listen", "127.0.0.1:0", "--json"], 1),
        (&["serve", &url], 2),
        (&["serve", &in_option], 2),
        (&["get", "a", &misspelt], 2),
        (&["get", "a", "--store", &unknown_scheme], 2),
        (&["get", "a", "--store", &bad_port], 2),
        (&["get", "a", "--namespace", &url], 2),
    ] {
        let ran = run(command(arguments).env("EVENKEEL_STORE", &url), b"").await?;
        let printed = format!("{}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
        assert!(ran.code == Some(code) && !printed.is_empty() && !printed.contains(PASSWORD), "{arguments:?}: {ran:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly_and_a_full_disk_does_not() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    // Larger than the output's buffer, so that the pipe breaks in the middle of a listing.
    site.ok(&["put", "a", &"v".repeat(100_000)]).await?;
    for arguments in [&["get", "a"][..], &["list"], &["list", "--json"], &["put", "b", "1"], &["--help"]] {
        let (_, writer) = std::io::pipe()?;
        let ran = run(site.command(arguments).stdout(writer), b"").await?;
        assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""), "{arguments:?}");
    }
    let full = fs::File::options().write(true).open("/dev/full")?;
    run(site.command(&["put", "c", "1"]).stdout(full), b"").await?.fails(1, "was written");
    Ok(())
}

#[tokio::test]
async fn a_server_takes_its_settings_and_stops_on_sigterm() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let server = site.serve(&["--name", "edge-1", "--lease", "1m", "--namespace", "blue", "--no-hints"]).await?;
    let version = site.ok(&["put", "a", "1", "--namespace", "blue"]).await?;
    shows(&server, "a", "1").await?;
    let status = status(&server).await?;
    let fields = ["name", "lease_ms", "namespace", "hints", "version", "entries", "fresh"].map(|field| &status[field]);
    assert_eq!(json!(fields), json!(["edge-1", 60_000, "blue", "off", version, 1, true]));

    assert!(server.terminate().await?.success());
    assert_eq!(server.stdout(), [format!("listening on {}", server.url(""))]);
    Ok(())
}

#[tokio::test]
async fn a_server_whose_port_is_taken_says_so_and_creates_nothing() -> Result<()> {
    let (site, taken) = (Site::new(Kind::Sqlite).await?, TcpListener::bind("127.0.0.1:0")?);
    site.run(&["serve", "--listen", &taken.local_addr()?.to_string()]).await?.fails(1, "--listen");
    assert!(!site.database.file()?.exists());
    Ok(())
}

#[tokio::test]
async fn a_server_prints_its_address_as_json_when_asked() -> Result<()> {
    let server = Server::start(BINARY, "memory:", &["--json"]).await?;
    assert_eq!(serde_json::from_str::<Value>(&server.stdout()[0])?, json!({"listening": server.url("")}));
    Ok(())
}
