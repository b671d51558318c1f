//! A network namespace, for servers that listen on every interface. It has only a loopback of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::geteuid;

use super::files;
use crate::process::Process;
use crate::wait::{Deadline, PATIENCE};

#[derive(Debug)]
pub(super) struct Network {
    relays: Vec<Process>,
    /// The namespace lasts as long as this does.
    holder: Process,
    home: PathBuf,
}

impl Network {
    pub(super) async fn start(home: &Path) -> Result<Self> {
        let mut command = files::command(&files::program(&["unshare"], "util-linux")?, home);
        if !geteuid().is_root() {
            command.args(["--user", "--map-root-user"]);
        }
        let script = r#""$0" link set lo up && echo up && exec sleep infinity"#;
        command.args(["--net", "sh", "-c", script]).arg(files::program(&["ip"], "iproute2")?);
        let holder = Process::spawn(&command)?;
        let is_up = holder.wait_for_stdout(|line| line == "up").await;
        is_up.context("cannot make a network namespace: run as root, or allow unprivileged user namespaces")?;
        Ok(Self { relays: Vec::new(), holder, home: home.to_owned() })
    }

    /// A command whose process is inside, under the same id.
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = files::command(&files::program(&["nsenter"], "util-linux")?, &self.home);
        if !geteuid().is_root() {
            command.args(["--user", "--preserve-credentials"]);
        }
        command.args(["--net", "--target", &self.holder.id().to_string(), "--"]).arg(program);
        Ok(command)
    }

    /// Leads this machine's loopback port to the same port inside, through a Unix socket.
    pub(super) async fn forward(&mut self, port: u16) -> Result<()> {
        let (socat, socket) = (files::program(&["socat"], "socat")?, format!("{port}.socket"));
        let (mut inside, mut outside) = (self.command(&socat)?, files::command(&socat, &self.home));
        inside.arg(format!("UNIX-LISTEN:{socket},fork,backlog=128")).arg(format!("TCP4:127.0.0.1:{port},nodelay"));
        outside.arg(format!("TCP4-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=128"));
        outside.arg(format!("UNIX-CONNECT:{socket}"));
        self.relays.extend([Process::spawn(&inside)?, Process::spawn(&outside)?]);
        let deadline = Deadline::new(PATIENCE, "the relay to listen");
        while !self.home.join(&socket).exists() {
            deadline.pause(self.relays.iter().map(Process::last_words).collect::<String>()).await?;
        }
        Ok(())
    }
}
