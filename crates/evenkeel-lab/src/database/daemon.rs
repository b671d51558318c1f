//! A server program that can be started again and again on one port.

use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::time::timeout;

use crate::process::{Launch, Port, Process};
use crate::wait::{Deadline, PATIENCE};

#[derive(Debug)]
pub(super) struct Daemon {
    process: Mutex<Option<Arc<Process>>>,
    command: Command,
    launch: Launch,
    stop_signal: Signal,
    /// The clients' port, then any others.
    ports: Vec<Port>,
}

impl Daemon {
    pub(super) fn new(command: Command, launch: Launch, stop_signal: Signal, ports: Vec<Port>) -> Self {
        Self { process: Mutex::new(None), command, launch, stop_signal, ports }
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.ports[0].address()
    }

    pub(super) fn ports(&self) -> &[Port] {
        &self.ports
    }

    pub(super) fn is_started(&self) -> bool {
        self.process.lock().is_some()
    }

    pub(super) fn process(&self) -> Result<Arc<Process>> {
        self.process.lock().clone().context("the server is stopped")
    }

    pub(super) fn start(&self) -> Result<()> {
        let mut process = self.process.lock();
        if process.is_none() {
            *process = Some(Arc::new(Process::launch(&self.command, self.launch, Stdio::null())?));
        }
        Ok(())
    }

    /// Repeats `probe` until it succeeds, and fails with the server's log as soon as the server exits.
    pub(super) async fn wait_until<T, F: Future<Output = Result<T>>>(&self, probe: impl Fn() -> F) -> Result<()> {
        let process = self.process()?;
        let deadline = Deadline::new(2 * PATIENCE, "the server to answer");
        loop {
            let error = match timeout(PATIENCE, probe()).await {
                Ok(Ok(_)) => return Ok(()),
                Ok(Err(error)) => error,
                Err(elapsed) => elapsed.into(),
            };
            if process.exit_status()?.is_some() {
                let status = process.wait().await?;
                return Err(anyhow!("the server ended ({status}): {}", process.last_words()));
            }
            deadline.pause(format!("{error:#}; {}", process.last_words())).await?;
        }
    }

    pub(super) async fn stop(&self) -> Result<()> {
        let Some(process) = self.process.lock().take() else { return Ok(()) };
        process.signal(self.stop_signal)?;
        process.wait().await.map(drop)
    }

    pub(super) async fn kill(&self) -> Result<()> {
        let Some(process) = self.process.lock().take() else { return Ok(()) };
        process.kill().await.map(drop)
    }
}
