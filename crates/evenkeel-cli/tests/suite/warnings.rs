//! Commands that do what they were told, and say what the user may not have meant.

use std::process::Stdio;

use anyhow::Result;
use evenkeel::Version;
use evenkeel_lab::{Kind, on_stores};
use tokio::process::Command;

use crate::support::{BINARY, Ran, Site, run};

on_stores! { real:
    async fn a_prefix_delete_says_how_many_entries_went(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let entries = ["a/1", "a/2", "b", "c"].map(|key| format!(r#"{{"key": "{key}", "value": ""}}"#)).concat();
        run(&mut site.command(&["import", "-"]), entries.as_bytes()).await?.text()?;
        let json = site.run(&["delete", "--prefix", "c", "--json"]).await?;
        assert_eq!(json.stderr, "{\"deleted\":1}\n");
        for (prefix, said) in [("a/", "deleted 2 entries\n"), ("", "deleted 1 entry\n"), ("", "deleted 0 entries\n")] {
            let ran = site.run(&["delete", "--prefix", prefix]).await?;
            assert_eq!(ran.stderr, said);
            ran.text()?.parse::<Version>()?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn on_a_terminal_deleting_everything_asks_first() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    for (arguments, typed, code, is_asked) in [
        (&[""][..], "\n", 1, true),
        (&[""], "no\n", 1, true),
        (&[""], "y\n", 0, true),
        (&["", "--yes"], "no\n", 0, false),
        (&["a"], "no\n", 0, false),
    ] {
        site.ok(&["put", "a", "1"]).await?;
        let ran = delete_on_a_terminal(&site, arguments, typed).await?;
        let shown = String::from_utf8_lossy(&ran.stdout);
        assert_eq!((ran.code, shown.contains("(1 entry)? [y/N]")), (Some(code), is_asked), "{arguments:?}: {shown}");
        assert_eq!(site.ok(&["list"]).await?, if code == 0 { "" } else { "a\t1" });
    }
    Ok(())
}

#[tokio::test]
async fn a_null_value_in_an_import_is_warned_of_by_its_line() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let meant = "{\"key\": \"a\", \"value\": \"null\"}\n{\"key\": \"b\", \"value\": null, \"value_base64\": \"\"}\n";
    let import = async |file: &str| run(&mut site.command(&["import", "-"]), file.as_bytes()).await;
    assert_eq!(import(meant).await?.stderr, "");
    let nulls = "{\"key\": \"c\", \"value\": null}\n{\"key\": \"d\", \"value\": null}\n";
    import(&format!("{meant}{nulls}")).await?.fails(0, "warning: line 3 and 1 more: ");
    Ok(())
}

#[tokio::test]
async fn a_put_among_evenkeels_own_entries_is_warned_of() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    site.run(&["put", "evenkeel/mine", "1"]).await?.fails(0, "Evenkeel keeps its own entries");
    assert_eq!(site.run(&["put", "evenkeel-mine", "1"]).await?.stderr, "");
    assert_eq!(site.ok(&["get", "evenkeel/mine"]).await?, "1");
    Ok(())
}

/// All that the terminal shows is in `stdout`.
async fn delete_on_a_terminal(site: &Site, arguments: &[&str], typed: &str) -> Result<Ran> {
    const TERMINAL: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let mut command = Command::new("python3");
    command.args(["-c", TERMINAL, BINARY, "delete", "--store", &site.database.url(), "--prefix"]).args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    run(&mut command, typed.as_bytes()).await
}
