//! Starting a child so that it dies with this process.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};

use anyhow::{Result, ensure};
use rustix::process::{Signal, geteuid};

/// The user and group id of `nobody`.
const NOBODY: u32 = 65534;

/// How to run a child, beyond what a `Command` can be asked for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Launch {
    /// Gives up root, under which some servers refuse to run.
    pub(crate) unprivileged: bool,
    /// Kills with SIGQUIT, for a server that must take its own children with it.
    pub(crate) quit_to_kill: bool,
}

impl Launch {
    pub(crate) const UNPRIVILEGED: Self = Self { unprivileged: true, quit_to_kill: false };

    /// The id that the child runs under, if it is not ours.
    pub(crate) fn user(self) -> Option<u32> {
        (self.unprivileged && geteuid().is_root()).then_some(NOBODY)
    }

    pub(super) fn kill_signal(self) -> Signal {
        if self.quit_to_kill { Signal::QUIT } else { Signal::KILL }
    }

    pub(super) fn spawn(self, wanted: &Command, input: Stdio) -> Result<Child> {
        let program = wanted.get_program();
        // setpriv asks the kernel for a signal on the parent's death, then becomes the program, with the same id.
        let mut command = match find_program("setpriv") {
            Some(setpriv) => {
                let mut command = Command::new(setpriv);
                command.args(["--pdeathsig", if self.quit_to_kill { "QUIT" } else { "KILL" }, "--"]).arg(program);
                command
            }
            None => Command::new(program),
        };
        command.args(wanted.get_args()).stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        for (name, value) in wanted.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(directory) = wanted.get_current_dir() {
            ensure!(directory.is_dir(), "{} is not a directory", directory.display());
            command.current_dir(directory);
        }
        if let Some(user) = self.user() {
            command.uid(user).gid(user);
        }
        spawn_from_lasting_thread(command)
    }
}

/// Looks on `PATH`, and where Debian keeps servers.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(["/usr/sbin".into()]).map(|directory| directory.join(name)).find(|p| p.is_file())
}

/// The kernel's "parent" is the thread that forked, so that must be one that lives as long as the process.
fn spawn_from_lasting_thread(command: Command) -> Result<Child> {
    type Request = (Command, mpsc::Sender<std::io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<Request>();
        std::thread::spawn(move || {
            for (mut command, reply) in requests {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });
    let (reply, child) = mpsc::channel();
    SPAWNER.send((command, reply))?;
    Ok(child.recv()??)
}
