//! Checking a deployment, as an operator would by hand.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::StreamExt;

use super::{Member, Store};
use crate::backend::{Hints, Pull, Signal};
use crate::model::{Commit, ErrorKind, Result, quoted};

const SLOW: Duration = Duration::from_millis(250);
const PROBE_WAIT: Duration = Duration::from_secs(2);

/// What one of [`Store::doctor`]'s checks found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// `connection`, `rights`, `pooler`, `hints`, `tracking`, `members` or `history`.
    pub check: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What was found, and unless all is well, what to do about it.
    pub text: String,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// All is well.
    Ok,
    /// The guarantees hold, but something is slower or less safe than it could be.
    Warning,
    /// Something does not work.
    Fault,
}

type Found = Vec<(Severity, String)>;

impl Store {
    /// Checks the connection, this account's rights, any pooler, hints, tracking, the members and the history. It alters no
    /// entry. Like [`tracked`](Self::tracked), it may touch.
    pub async fn doctor(&self) -> Vec<Finding> {
        let mut checks = vec![("connection", self.check_connection().await)];
        if checks[0].1.is_ok() {
            checks.extend([
                ("rights", self.check_rights().await),
                ("pooler", self.check_pooler().await),
                ("hints", self.check_hints().await),
                ("tracking", self.check_tracked().await),
                ("members", self.members().await.map(|members| judge_members(&members))),
                ("history", self.check_history().await),
            ]);
        }
        let findings = checks.into_iter().flat_map(|(check, found)| {
            let found = found.unwrap_or_else(|error| vec![(Severity::Fault, error.to_string())]);
            found.into_iter().map(move |(severity, text)| Finding { check, severity, text })
        });
        findings.collect()
    }

    async fn check_connection(&self) -> Result<Found> {
        let (pull, mut fastest) = (Pull::about(Vec::new()), Duration::MAX);
        for _ in 0..3 {
            let started = self.env.now();
            self.pull(&pull).await?;
            fastest = fastest.min(self.env.now().since(started));
        }
        let fact = format!("{} answers in {fastest:.1?}", self.scheme);
        Ok(vec![match fastest < SLOW {
            true => (Severity::Ok, fact),
            false => {
                (Severity::Warning, format!("{fact}, and each commit takes as long; look at its load and the network"))
            }
        }])
    }

    async fn check_rights(&self) -> Result<Found> {
        let mut found = Found::new();
        // It goes as far as any commit does before its conditions refuse it.
        let key = "evenkeel/doctor";
        match self.commit(Commit::new().if_absent(key).if_present(key).touch(key)).await {
            Err(error) if error.kind() != ErrorKind::Conflict => found.push((Severity::Fault, error.to_string())),
            _ => {}
        }
        if let Ok(dialect) = self.dialect() {
            if let Err(error) = self.request(|| crate::backend::sql::try_rights(dialect)).await {
                found.push((Severity::Fault, error.to_string()));
            }
            found.dedup();
            found.extend(
                self.request(|| dialect.cautions()).await?.into_iter().map(|caution| (Severity::Warning, caution)),
            );
        }
        Ok(or_ok(found, "this account can commit, and use the tables that a node does"))
    }

    async fn check_pooler(&self) -> Result<Found> {
        let Ok(dialect) = self.dialect() else { return Ok(Found::new()) };
        Ok(Found::from_iter(self.request(|| dialect.is_direct()).await?.map(|is_direct| {
            match is_direct {
            true => (Severity::Ok, "nothing stands between this process and the server".to_owned()),
            false => (
                Severity::Warning,
                "a pooler, a proxy or a socket file may stand in between, so statements are planned each time; that is \
                 safe, and for the fastest commits connect to the server's own port"
                    .to_owned(),
            ),
        }
        })))
    }

    async fn check_hints(&self) -> Result<Found> {
        let Some(signals) = self.backend.signals() else {
            return Ok(or_ok(Found::new(), "this store has none, so nodes poll four times a second"));
        };
        let probe = async {
            let id = self.env.new_id();
            let mut heard = signals.subscribe(id).await?;
            if signals.hints() == Hints::Sent {
                signals.send(Signal::Probe(id)).await?;
            }
            while heard.next().await.transpose()?.is_some_and(|signal| signal != Signal::Probe(id)) {}
            Result::<()>::Ok(())
        };
        let cause = match self.env.within(PROBE_WAIT, probe).await {
            Some(Ok(())) => return Ok(or_ok(Found::new(), "a probe came back")),
            Some(Err(error)) => error.to_string(),
            None => "a probe did not come back, as behind a transaction pooler".to_owned(),
        };
        Ok(vec![(
            Severity::Warning,
            format!("{cause}; nodes poll instead and lose no guarantee, but for quicker news connect directly"),
        )])
    }

    async fn check_tracked(&self) -> Result<Found> {
        if self.dialect().is_err() {
            return Ok(Found::new());
        }
        let tracked = match self.tracked().await {
            Err(error) if !self.can_declare().await? => return Ok(vec![(Severity::Warning, error.to_string())]),
            tracked => tracked?,
        };
        let faults = tracked
            .iter()
            .filter_map(|it| Some(format!("{} is not tracked: {}", quoted(&it.table), it.fault.as_ref()?)));
        Ok(or_ok(
            faults.map(|fault| (Severity::Fault, fault)).collect(),
            &format!("tables with working triggers: {}", tracked.len()),
        ))
    }

    async fn check_history(&self) -> Result<Found> {
        let log = match self.log("", None, 100).await {
            Err(error) if error.kind() == ErrorKind::Incompatible => {
                return Ok(vec![(Severity::Warning, error.to_string())]);
            }
            log => log?,
        };
        // A gap that reaches back to the start is what has been pruned.
        let gap = log.gaps.iter().find(|gap| *gap.start() > 1).map(|gap| {
            let text = format!(
                "revision {} is not on record, so it cannot be shown or reverted; upgrade the writers that run release \
                 0.1.0, and turn history on in the rest",
                gap.end()
            );
            (Severity::Warning, text)
        });
        let is_blank = log.records.is_empty() && !log.gaps.is_empty();
        let blank = "no commit is on record, so none can be shown or reverted; unless all are older than the history's \
                     retention, upgrade the writers that run release 0.1.0, and turn history on in the rest";
        let found = gap.or_else(|| is_blank.then(|| (Severity::Warning, blank.to_owned())));
        Ok(or_ok(Found::from_iter(found), "recent commits are on record"))
    }
}

fn judge_members(members: &[Member]) -> Found {
    let mut found = Found::new();
    for member in members {
        let name = quoted(&member.name);
        found.extend(match member {
            _ if member.lease_remaining.is_zero() => Some((
                Severity::Warning,
                format!("{name} has expired; any running node removes it, unless an open transaction holds its fence"),
            )),
            _ if let Some(work) = member.failing.first() => Some((
                Severity::Fault,
                format!("{name} keeps failing on {}, which holds up settles: {}; mend that", quoted(&work.key), work.error),
            )),
            _ if member.is_silent() => Some((
                Severity::Fault,
                format!("{name} has stopped renewing its lease; it is frozen, dead or cut off, so look at its host and its log"),
            )),
            _ if member.lag > 0 => Some((
                Severity::Warning,
                format!("{name} is {} commits behind; if that lasts, read its log and its /v1/status", member.lag),
            )),
            _ => None,
        });
    }
    let releases: BTreeSet<_> = members.iter().map(|member| &member.release).collect();
    found.extend(
        (releases.len() > 1)
            .then(|| (Severity::Warning, format!("the releases {releases:?} run side by side; finish the upgrade"))),
    );
    or_ok(found, &format!("members in step: {}", members.len()))
}

fn or_ok(found: Found, otherwise: &str) -> Found {
    if found.is_empty() { vec![(Severity::Ok, otherwise.to_owned())] } else { found }
}
