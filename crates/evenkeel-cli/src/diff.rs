//! What happened to an entry, for people.

use std::fmt::{self, Display};
use std::time::Duration;

use evenkeel_server::cli::wire::history::{Diff, PastValue, State};
use similar::TextDiff;

use crate::output::Escaped;

const LINES_AROUND: usize = 3;
/// After this, a diff is still right, and no longer the shortest.
const SEARCH_TIME: Duration = Duration::from_millis(500);

pub struct Unified<'a>(pub &'a Diff);

impl Display for Unified<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Diff { key, before, after } = self.0;
        let (old, new) = (before.value.as_deref().unwrap_or_default(), after.value.as_deref().unwrap_or_default());
        let verb = match (before.state, after.state) {
            (_, State::Absent) => "deleted",
            (State::Absent, _) => "created",
            (State::Present, State::Present) if (old, &before.value_base64) == (new, &after.value_base64) => {
                "rewritten"
            }
            _ => "changed",
        };
        writeln!(f, "{verb} {}", Escaped::data(key.as_bytes()))?;
        remark(f, '-', before)?;
        let diff = TextDiff::configure().timeout(SEARCH_TIME).diff_lines(old, new);
        for hunk in diff.unified_diff().context_radius(LINES_AROUND).iter_hunks() {
            if old.lines().nth(1).or(new.lines().nth(1)).is_some() {
                writeln!(f, "{}", hunk.header())?;
            }
            for change in hunk.iter_changes() {
                let line = change.value().strip_suffix('\n').unwrap_or(change.value());
                writeln!(f, "{}{}", change.tag(), Escaped::message(line))?;
            }
        }
        if !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n') {
            writeln!(f, "\\ the {} value ends in a newline", if old.ends_with('\n') { "old" } else { "new" })?;
        }
        remark(f, '+', after)
    }
}

fn remark(f: &mut fmt::Formatter<'_>, sign: char, value: &PastValue) -> fmt::Result {
    match (value.state, &value.value_base64) {
        (State::Purged, _) => writeln!(f, "{sign}(purged)"),
        (State::Unknown, _) => writeln!(f, "{sign}(not on record)"),
        (_, Some(encoded)) => writeln!(f, "{sign}(binary, {} bytes)", encoded.trim_end_matches('=').len() * 3 / 4),
        _ => Ok(()),
    }
}
