//! Following the change feed from a terminal or a script.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use evenkeel::{Node, Store, Version};
use evenkeel_server::cli::wire;
use serde_json::json;

use super::signals::stop_signal;
use crate::arguments::Global;
use crate::failure;
use crate::output::Escaped;
use crate::target::{Server, Target};

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);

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
        let printer = Printer { global, is_failing: false };
        match global.target_to_follow().await? {
            Target::Store(store) => follow_store(store, prefix, self.since, printer, stop).await,
            Target::Server(server) => tokio::select! {
                result = follow_server(server, prefix, self.since, printer) => result,
                () = stop => Ok(()),
            },
        }
    }
}

async fn follow_store(
    store: Store,
    prefix: String,
    since: Option<Version>,
    mut printer: Printer<'_>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let builder = Node::builder(store).name(format!("watch-{}", std::process::id()));
    // It does not know the cluster's retention, so it prunes nothing.
    let node = builder.no_mirror().retention(Duration::MAX).start().await?;
    let follow = async {
        let mut feed = node.changes(prefix).since(since).stream();
        while let Some(answer) = feed.next().await {
            printer.print(answer.as_ref().map(wire::Changes::from))?;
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

async fn follow_server(
    server: Server,
    prefix: String,
    mut since: Option<Version>,
    mut printer: Printer<'_>,
) -> Result<()> {
    let mut has_answered = false;
    loop {
        let query =
            json!({ "prefix": prefix, "since": since.map_or(String::new(), |it| it.to_string()), "wait": "20s" });
        let answer = match server.get::<wire::Changes>("changes", &query).await {
            Ok(answer) => answer,
            Err(error)
                if !has_answered || ["invalid", "unauthorized", "forbidden"].contains(&failure::kind(&error)) =>
            {
                return Err(error);
            }
            Err(error) => {
                printer.print(Err(error))?;
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
        };
        (since, has_answered) = (Some(answer.version), true);
        printer.print(anyhow::Ok(answer))?;
    }
}

struct Printer<'a> {
    global: &'a Global,
    is_failing: bool,
}

impl Printer<'_> {
    /// Of failures in a row, only the first is printed.
    fn print(&mut self, answer: Result<wire::Changes, impl ToString>) -> io::Result<()> {
        let was_failing = std::mem::replace(&mut self.is_failing, answer.is_err());
        match answer {
            Ok(answer) if answer.reset || !answer.changes.is_empty() => {
                let reset = answer.reset.then(|| format!("reset\t{}", answer.version));
                let changes = answer
                    .changes
                    .iter()
                    .map(|it| format!("{}\t{}", Escaped::message(&it.op), Escaped::data(it.key.as_bytes())));
                self.global.output().line(reset.into_iter().chain(changes).collect::<Vec<_>>().join("\n"), &answer)
            }
            Err(error) if !was_failing => writeln!(io::stderr(), "waiting: {}", Escaped::message(&error.to_string())),
            _ => Ok(()),
        }
    }
}
