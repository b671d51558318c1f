//! Child processes that can be frozen, killed and listened to, and that never outlive the test.

mod binary;
mod launch;
mod port;
mod server;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::watch;
use tokio::time::timeout;

pub use self::binary::evenkeel_binary;
pub(crate) use self::launch::{Launch, find_program};
pub use self::port::Port;
pub use self::server::{Server, http_client};
use crate::wait::{Deadline, PATIENCE};

/// A running child with its output captured. It is killed on drop, and on Linux also if this process is killed.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    kill_signal: Signal,
    stdout: Lines,
    stderr: Lines,
}

impl Process {
    /// Starts the program, arguments, added or removed variables and directory of `command`, with empty input.
    pub fn spawn(command: &Command) -> Result<Self> {
        Self::launch(command, Launch::default(), Stdio::null())
    }

    /// Like [`spawn`](Self::spawn), with the input kept open for [`send_line`](Self::send_line).
    pub fn spawn_with_input(command: &Command) -> Result<Self> {
        Self::launch(command, Launch::default(), Stdio::piped())
    }

    /// The operating system's id for the process.
    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    /// Writes one short line to the input.
    pub fn send_line(&self, line: &str) -> Result<()> {
        let mut child = self.child.lock();
        let input = child.stdin.as_mut().context("the process has no input: start it with spawn_with_input")?;
        Ok(writeln!(input, "{line}")?)
    }

    /// Sends SIGSTOP, and waits until every thread has stopped.
    pub async fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP)?;
        let deadline = Deadline::new(PATIENCE, "the process to freeze");
        while !self.is_frozen()? {
            deadline.pause(&self.name).await?;
        }
        Ok(())
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    /// Sends SIGTERM, and waits for the exit.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.wait().await
    }

    /// Sends SIGKILL, and waits for the exit.
    pub async fn kill(&self) -> Result<ExitStatus> {
        self.signal(self.kill_signal)?;
        self.wait().await
    }

    /// Sends any signal. It is an error if the process has already ended.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        // While the lock is held nobody reaps the child, so its id cannot pass to another process.
        let mut child = self.child.lock();
        if let Some(status) = child.try_wait()? {
            bail!("it has already ended ({status}): {}", self.last_words());
        }
        Ok(kill_process(Pid::from_child(&child), signal)?)
    }

    /// How the process ended, if it has.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child.lock().try_wait()?)
    }

    /// Waits up to [`PATIENCE`] for the exit and the end of the output.
    pub async fn wait(&self) -> Result<ExitStatus> {
        self.wait_within(PATIENCE).await
    }

    /// [`wait`](Self::wait) with a limit of its own.
    pub async fn wait_within(&self, limit: Duration) -> Result<ExitStatus> {
        let deadline = Deadline::new(limit, "the process to end");
        loop {
            match self.exit_status()? {
                Some(status) if self.stdout.has_ended() && self.stderr.has_ended() => return Ok(status),
                _ => deadline.pause(self.last_words()).await?,
            }
        }
    }

    /// The lines of standard output so far.
    pub fn stdout(&self) -> Vec<String> {
        self.stdout.0.borrow().clone()
    }

    /// The lines of standard error so far.
    pub fn stderr(&self) -> Vec<String> {
        self.stderr.0.borrow().clone()
    }

    /// The first line of standard output, past or future, that `wanted` accepts. Fails as soon as the output ends.
    pub async fn wait_for_stdout(&self, wanted: impl Fn(&str) -> bool) -> Result<String> {
        self.wait_for_line(&self.stdout, wanted).await
    }

    /// The same for standard error.
    pub async fn wait_for_stderr(&self, wanted: impl Fn(&str) -> bool) -> Result<String> {
        self.wait_for_line(&self.stderr, wanted).await
    }

    /// Resident memory, in bytes.
    pub fn resident_bytes(&self) -> Result<u64> {
        Ok(self.status_number("VmRSS:")? * 1024)
    }

    /// The most that resident memory has been, in bytes.
    pub fn peak_resident_bytes(&self) -> Result<u64> {
        Ok(self.status_number("VmHWM:")? * 1024)
    }

    /// The number of threads.
    pub fn threads(&self) -> Result<u64> {
        self.status_number("Threads:")
    }

    pub(crate) fn launch(command: &Command, launch: Launch, input: Stdio) -> Result<Self> {
        let name = command.get_program().to_string_lossy().into_owned();
        let mut child = launch.spawn(command, input).with_context(|| format!("cannot start {name}"))?;
        let stdout = Lines::capture(child.stdout.take().context("standard output is not piped")?);
        let stderr = Lines::capture(child.stderr.take().context("standard error is not piped")?);
        Ok(Self { name, child: Mutex::new(child), kill_signal: launch.kill_signal(), stdout, stderr })
    }

    /// Runs a tool to its successful end, and returns its standard output.
    pub(crate) async fn run(command: &Command, launch: Launch) -> Result<String> {
        let process = Self::launch(command, launch, Stdio::null())?;
        let status = process.wait_within(5 * PATIENCE).await?;
        ensure!(status.success(), "it failed ({status}): {}", process.last_words());
        Ok(process.stdout().join("\n"))
    }

    /// The program's name and the end of its output, for an error.
    pub(crate) fn last_words(&self) -> String {
        format!("{} wrote:\n{}\n{}", self.name, self.stdout.tail(), self.stderr.tail())
    }

    async fn wait_for_line(&self, lines: &Lines, wanted: impl Fn(&str) -> bool) -> Result<String> {
        match timeout(PATIENCE, lines.find(wanted)).await {
            Ok(Some(line)) => Ok(line),
            Ok(None) => {
                let status = self.wait().await?;
                bail!("it ended ({status}) without the awaited line: {}", self.last_words())
            }
            Err(_) => bail!("the awaited line did not come in {PATIENCE:?}: {}", self.last_words()),
        }
    }

    fn is_frozen(&self) -> Result<bool> {
        let mut threads = fs::read_dir(format!("/proc/{}/task", self.id()))?.flatten();
        Ok(threads
            .all(|thread| fs::read_to_string(thread.path().join("status")).is_ok_and(|s| s.contains("State:\tT"))))
    }

    fn status_number(&self, field: &str) -> Result<u64> {
        ensure!(self.exit_status()?.is_none(), "it has ended: {}", self.last_words());
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let number = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(number.with_context(|| format!("/proc has no {field} for {}", self.name))?.parse()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.signal(self.kill_signal);
        let give_up = Instant::now() + Duration::from_secs(10);
        while matches!(self.exit_status(), Ok(None)) && Instant::now() < give_up {
            std::thread::sleep(Duration::from_millis(2));
        }
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// One output stream, read by a thread of its own so that the child never waits for a busy runtime.
#[derive(Debug)]
struct Lines(watch::Receiver<Vec<String>>);

impl Lines {
    fn capture(stream: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        std::thread::spawn(move || {
            for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
                sender.send_modify(|lines| lines.push(String::from_utf8_lossy(&line).into_owned()));
            }
        });
        Self(receiver)
    }

    async fn find(&self, wanted: impl Fn(&str) -> bool) -> Option<String> {
        let mut receiver = self.0.clone();
        let mut seen = 0;
        loop {
            let new = receiver.borrow_and_update()[seen..].to_vec();
            seen += new.len();
            if let Some(line) = new.into_iter().find(|line| wanted(line)) {
                return Some(line);
            }
            receiver.changed().await.ok()?;
        }
    }

    fn has_ended(&self) -> bool {
        self.0.has_changed().is_err()
    }

    fn tail(&self) -> String {
        let lines = self.0.borrow();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}
