//! The servers that a whole test run shares.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::signal::unix::{SignalKind, signal};

use super::{Database, Kind, files};

/// Starts these servers, runs `command` so that [`Database::shared`] finds them, stops them, and returns the
/// command's exit code. SIGINT, SIGTERM and SIGHUP end the command first.
pub async fn with_databases(kinds: &[Kind], command: &[OsString]) -> Result<ExitCode> {
    let (program, arguments) = command.split_first().context("name a command to run")?;
    let mut interrupted = std::pin::pin!(interruption()?);

    // The command's temporary files go here, so that even a killed test leaves none. Unprivileged servers pass through.
    let scratch = tempfile::Builder::new().prefix("evenkeel-").tempdir()?;
    fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o711))?;
    let start = try_join_all(kinds.iter().copied().map(Database::private));
    let servers = tokio::select! {
        servers = start => servers?,
        () = &mut interrupted => bail!("interrupted while the databases were starting"),
    };

    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env("TMPDIR", scratch.path()).env(files::TEMPLATES_VARIABLE, scratch.path());
    for server in &servers {
        command.env(variable(server.kind()), server.address().to_string());
    }
    // A group lets one signal reach all that the command started. On a terminal it would lose the keyboard.
    let own_group = !std::io::stdin().is_terminal();
    if own_group {
        command.process_group(0);
    }
    let mut child = command.kill_on_drop(true).spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the command has no process id")?;
    let status = tokio::select! {
        status = child.wait() => status?,
        () = interrupted => {
            if own_group { kill_process_group(id, Signal::TERM)? } else { kill_process(id, Signal::TERM)? }
            let grace = std::time::Duration::from_secs(10);
            tokio::time::timeout(grace, child.wait()).await.context("the command ignored SIGTERM, and was killed")??
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// The shared server of this kind, if there is one.
pub(super) fn address(kind: Kind) -> Result<Option<SocketAddr>> {
    let name = variable(kind);
    let (Kind::Postgres | Kind::Mysql | Kind::Zookeeper | Kind::Pd, Ok(text)) = (kind, env::var(&name)) else {
        return Ok(None);
    };
    match text.parse::<SocketAddr>() {
        Ok(address) if address.ip().is_loopback() => Ok(Some(address)),
        _ => bail!("{name} is not a loopback address: unset it, and let scripts/test set it"),
    }
}

fn variable(kind: Kind) -> String {
    format!("EVENKEEL_TEST_{kind}").to_uppercase()
}

fn interruption() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
