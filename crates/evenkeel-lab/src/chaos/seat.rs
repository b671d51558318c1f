//! A place for one process at a time: a server, or a client in another language.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::history::NodeId;
use crate::process::Port;
use crate::{Proxy, Server, eventually};

pub(super) struct Seat {
    pub(super) role: Role,
    /// Between it and each member of the database.
    pub(super) proxies: Vec<Proxy>,
    life: Mutex<Option<Life>>,
}

pub(super) enum Role {
    /// It keeps its port, so that clients find it again.
    Server(Port),
    /// This program, with an engine as its child.
    Parent(PathBuf),
    /// This program, with a session on the shared servers.
    Guest(PathBuf),
}

#[derive(Clone)]
pub(super) struct Life {
    pub(super) id: NodeId,
    pub(super) server: Arc<Server>,
}

/// A client's child. A descriptor goes on naming it, where its id could pass to another process.
pub(super) struct Engine(OwnedFd);

impl Seat {
    pub(super) fn new(role: Role, proxies: Vec<Proxy>) -> Self {
        Self { role, proxies, life: Mutex::default() }
    }

    pub(super) fn is_server(&self) -> bool {
        matches!(self.role, Role::Server(_))
    }

    /// Where a server can be found, whether or not one is running.
    pub(super) fn url(&self) -> Option<String> {
        if let Role::Server(port) = &self.role { Some(format!("http://{}", port.address())) } else { None }
    }

    pub(super) fn life(&self) -> Result<Life> {
        self.life.lock().clone().context("the seat is empty")
    }

    pub(super) fn fill(&self, life: Life) {
        *self.life.lock() = Some(life);
    }

    pub(super) async fn kill(&self) -> Result<()> {
        let life = self.life.lock().take().context("the seat is empty")?;
        life.server.kill().await.map(drop)
    }

    /// It waits, since an engine that cannot reach the store exits, and is started again after a while.
    pub(super) async fn engine(&self) -> Result<Engine> {
        let client = self.life()?.server.id();
        eventually("the client to have an engine", async || -> Result<Option<Engine>> {
            let lists = fs::read_dir(format!("/proc/{client}/task"))?
                .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
            let children = lists.collect::<Vec<_>>().join(" ");
            let id = children.split_whitespace().next().context("it has no child")?.parse()?;
            Ok(Some(Engine(pidfd_open(Pid::from_raw(id).context("a child has no id")?, PidfdFlags::empty())?)))
        })
        .await
    }
}

impl Engine {
    /// Its client may have killed it meanwhile, which is no error.
    pub(super) fn signal(&self, signal: Signal) -> Result<()> {
        match pidfd_send_signal(&self.0, signal) {
            Ok(()) | Err(Errno::SRCH) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
