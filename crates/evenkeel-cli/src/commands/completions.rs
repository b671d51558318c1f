//! Shell completions.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::arguments::{Arguments, Global};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, global: &Global) -> Result<()> {
        // The generator panics if it cannot write, so it is not given the pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "evenkeel", &mut script);
        Ok(global.output().bytes(&script)?)
    }
}
