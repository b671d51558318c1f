//! Following the change feed from a terminal or a script.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use evenkeel::{Node, Version};
use evenkeel_server::cli::wire;

use super::signals::stop_signal;
use crate::arguments::Global;
use crate::output::{Escaped, Output};

#[derive(clap::Args)]
pub struct Watch {
    /// What the keys begin with. Without it, every change is printed
    prefix: Option<String>,
    /// Begin with what has changed since this version, in place of a reset
    #[arg(long, value_name = "VERSION")]
    since: Option<Version>,
}

impl Watch {
    pub async fn run(self, global: &Global) -> Result<()> {
        let prefix = self.prefix.unwrap_or_default();
        wire::check_prefix(&prefix)?;
        let stop = stop_signal()?;
        let builder = Node::builder(global.store_to_follow().await?).name(format!("watch-{}", std::process::id()));
        // It does not know the cluster's retention, so it prunes nothing.
        let node = builder.no_mirror().retention(Duration::MAX).start().await?;
        let follow = async {
            let mut feed = node.changes(prefix).since(self.since).stream();
            let mut is_failing = false;
            while let Some(answer) = feed.next().await {
                match &answer {
                    Ok(answer) => print(answer, &mut global.output())?,
                    Err(_) if is_failing => {}
                    Err(error) => writeln!(io::stderr(), "waiting: {}", Escaped::message(&error.to_string()))?,
                }
                is_failing = answer.is_err();
            }
            Ok(())
        };
        let result = tokio::select! {
            result = follow => result,
            () = stop => Ok(()),
        };
        node.shutdown().await;
        result
    }
}

fn print(answer: &evenkeel::Changes, output: &mut Output) -> io::Result<()> {
    let reset = answer.is_reset.then(|| format!("reset\t{}", answer.version));
    let changes =
        answer.changes.iter().map(|c| format!("{}\t{}", c.kind().as_str(), Escaped::data(c.key().as_bytes())));
    output.line(reset.into_iter().chain(changes).collect::<Vec<_>>().join("\n"), &wire::Changes::from(answer))
}
