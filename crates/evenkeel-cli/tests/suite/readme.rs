//! The README's shell lines, run as they stand but for the built binary and free ports.

use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel::Version;
use evenkeel_lab::process::Port;
use evenkeel_lab::{Process, Server, eventually};

use crate::support::{BINARY, command, run};

const README: &str = include_str!("../../../../README.md");
/// Printed after each line, with its exit status.
const END: &str = "end of line:";

#[tokio::test]
async fn the_shell_lines_print_what_the_readme_shows() -> Result<()> {
    let (directory, ports) = (tempfile::tempdir()?, [Port::reserve()?, Port::reserve()?]);
    let [first, second] = ports.each_ref().map(|port| port.address().to_string());
    // `scripts/check-install` names one that it has installed.
    let binary = std::env::var("EVENKEEL_TEST_BINARY").unwrap_or(BINARY.to_owned());
    let readme = README
        .replace("cargo run -q ", "cargo run ")
        .replace("cargo run --release --", &format!("'{binary}'"))
        .replace("127.0.0.1:7420", &first)
        .replace("127.0.0.1:7421", &second);
    let bash = || {
        let mut command = Command::new("bash");
        command.current_dir(&directory).env_remove("EVENKEEL_STORE").env("no_proxy", "*");
        command
    };

    let mut servers = Vec::new();
    // The one other line there is `scripts/test`, which is what runs this test.
    for line in blocks(&readme, "sh").filter(|line| !line.starts_with("scripts/test")) {
        let line = if line.contains("--listen") {
            line.to_owned()
        } else {
            line.replacen(" serve", &format!(" serve --listen {first}"), 1)
        };
        servers.push(Server::spawn(bash().args(["-c", &format!("exec {line}")])).await?);
    }
    assert_eq!(servers.len(), 2);
    assert!(directory.path().join("evenkeel.db").exists());

    let shell = Process::spawn_with_input(&bash())?;
    let session = format!("\n{}", blocks(&readme, "console").collect::<Vec<_>>().join("\n"));
    let steps: Vec<_> = session.split("\n$ ").skip(1).collect();
    assert!(steps.len() >= 4, "the README's session was not found");
    for step in steps {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let check = async || {
            let printed = enter(&shell, line).await?;
            ensure!(without_versions(&printed) == without_versions(shown), "{line} printed {printed:?}, not {shown:?}");
            Ok(())
        };
        // As the README says, only a plain read may trail.
        let is_plain_read = line.starts_with("curl") && !line.contains(" -X ") && !line.contains(" -H ");
        if is_plain_read { eventually(line, check).await? } else { check().await? }
    }
    Ok(())
}

#[tokio::test]
async fn the_default_address_is_the_one_in_the_readme() -> Result<()> {
    let help = run(&mut command(&["serve", "--help"]), b"").await?.text()?;
    assert!(help.contains("[default: 127.0.0.1:7420]") && README.contains("http://127.0.0.1:7420"), "{help}");
    Ok(())
}

/// The lines of every fenced block in one language.
fn blocks<'a>(markdown: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let blocks = markdown.split("```").skip(1).step_by(2);
    blocks.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n')).flat_map(str::lines)
}

/// Has the shell run one line, which must succeed, and returns what it printed.
async fn enter(shell: &Process, line: &str) -> Result<String> {
    let start = shell.stdout().len();
    let end = format!("{END}{start}:");
    shell.send_line(&format!("{line}\nprintf '\\n{end}%s\\n' $?"))?;
    let ended = shell.wait_for_stdout(|printed| printed.starts_with(&end)).await?;
    ensure!(ended == format!("{end}0"), "{line} failed ({ended}): {:?}", shell.stderr());
    let printed = shell.stdout();
    Ok(printed[start..printed.len() - 1].join("\n"))
}

/// Versions are drawn at random, so any one stands for any other.
fn without_versions(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
    let versions = words.filter(|word| word.parse::<Version>().is_ok());
    versions.fold(text.trim().to_owned(), |text, version| text.replace(version, "VERSION"))
}
