//! Durations as users write them, in a request or an option.

use std::time::Duration;

/// The error is the remedy.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    // The parser panics on a sum that just overflows its seconds, which takes longer numbers or more of them.
    let is_short = text.len() <= 32 && text.split(|c: char| !c.is_ascii_digit() && c != ' ').all(|n| n.len() <= 10);
    is_short
        .then(|| humantime::parse_duration(text).ok())
        .flatten()
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| "write a duration of under 100 years with its unit, such as 250ms, 15s or 2m".to_owned())
}
