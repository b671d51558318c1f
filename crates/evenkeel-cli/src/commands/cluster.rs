//! Commands about the members.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use evenkeel::Version;
use evenkeel_server::cli::wire::Member;
use evenkeel_server::cli::{duration, wire};

use super::track;
use crate::arguments::Global;
use crate::failure;
use crate::output::Escaped;

#[derive(clap::Args)]
pub struct Settle {
    /// The version. Without it, the head, once outside writers' touches have been taken in
    version: Option<Version>,
    /// Wait only for the pins and reconcilers under this prefix
    #[arg(long, default_value = "", hide_default_value = true)]
    prefix: String,
    /// How long to wait before naming the members that are in the way
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    timeout: Duration,
}

impl Settle {
    pub async fn run(self, global: &Global) -> Result<()> {
        wire::check_prefix(&self.prefix)?;
        // A missing namespace reads as empty, and so has no version that could be named.
        let target =
            if self.version.is_some() { global.target_to_read().await? } else { global.existing_target().await? };
        let version = target.settle(self.version, &self.prefix, self.timeout).await?;
        Ok(global.output().line(version, &wire::Committed { version })?)
    }
}

#[derive(clap::Args)]
pub struct Nodes {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Refuse the renewals of the members with a name. Each loses its pins and claims when its lease ends
    Evict {
        /// The name, as `evenkeel nodes` shows it
        name: String,
    },
}

impl Nodes {
    pub async fn run(self, global: &Global) -> Result<()> {
        let target = global.target_to_read().await?;
        if let Some(Action::Evict { name }) = self.action {
            let answer = target.evict(&name).await?;
            let evicted = answer.evicted;
            ensure!(evicted > 0, "no live member is called {name:?}; `evenkeel nodes` lists them");
            let text = format!("evicted {evicted} {}", if evicted == 1 { "member" } else { "members" });
            return Ok(global.output().line(text, &answer)?);
        }
        let members = target.nodes().await?;
        let heading = ["NAME", "RELEASE", "VERSION", "LAG", "LEASE", "PINS", "FAILING"].map(String::from);
        let text = table(&[heading].into_iter().chain(members.nodes.iter().map(row)).collect::<Vec<_>>());
        Ok(global.output().line(text, &members)?)
    }
}

#[derive(clap::Args)]
pub struct Verify {
    /// How long to wait for the members' digests
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    timeout: Duration,
}

impl Verify {
    pub async fn run(self, global: &Global) -> Result<()> {
        let target = global.existing_target().await?;
        let tracked = match target.tracked().await {
            // It has no SQL.
            Err(error) if failure::kind(&error) == "invalid" => Vec::new(),
            Err(error) if ["incompatible", "forbidden"].contains(&failure::kind(&error)) => {
                global.warn(&format!("the tracking was not checked: {error}")).map(|()| Vec::new())?
            }
            tracked => tracked?.tracked,
        };
        let verdicts = target.verify(self.timeout).await?;
        let rows: Vec<_> = verdicts.nodes.iter().map(|it| [it.name.clone(), it.verdict.clone()]).collect();
        let text = if rows.is_empty() { "there is no live member".to_owned() } else { table(&rows) };
        global.output().line(text, &verdicts)?;

        let named =
            |wanted| verdicts.nodes.iter().filter(|it| it.verdict == wanted).map(|it| &it.name).collect::<Vec<_>>();
        match (named("differs"), named("silent")) {
            (differ, _) if !differ.is_empty() => bail!("the mirrors of {differ:?} differ from the store; restart them"),
            (_, silent) if !silent.is_empty() => bail!("{silent:?} gave no digest in time; see `evenkeel nodes`"),
            _ => track::ensure_sound(&tracked),
        }
    }
}

fn row(member: &Member) -> [String; 7] {
    let list = |items: Vec<String>| if items.is_empty() { "-".to_owned() } else { items.join(", ") };
    let pins = member.pins.iter().map(|pin| match &pin.follower {
        Some(follower) => format!("{}*@{} for {follower}", pin.prefix, pin.revision),
        None => format!("{}*@{}", pin.prefix, pin.revision),
    });
    [
        member.name.clone(),
        member.release.clone(),
        member.version.map_or("loading".to_owned(), |version| version.to_string()),
        member.lag.to_string(),
        match member.lease_remaining_ms {
            0 => "expired".to_owned(),
            left => format!("{:.1}s{}", left as f64 / 1000.0, if member.evicted { " evicted" } else { "" }),
        },
        list(pins.collect()),
        list(member.failing.iter().map(|work| format!("{} ({})", work.key, work.error)).collect()),
    ]
}

pub(super) fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| Escaped::message(cell).to_string())).collect();
    let widths: [usize; N] = std::array::from_fn(|n| rows.iter().map(|row| row[n].chars().count()).max().unwrap_or(0));
    let pad = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
    let line = |row: &[String; N]| row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned();
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
