//! From an error to a message on standard error and an exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use evenkeel::ErrorKind;
use evenkeel_server::cli::wire::{Blocker, Problem};
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::Escaped;
use crate::target::Refusal;

const WRONG_USAGE: u8 = 2;
/// How the library ends a quotation that it has shortened, and more characters than such a one can have.
const CUT_SHORT: &str = "\"…";
const LONGEST_QUOTE: usize = 1024;

/// What a command that failed prints on standard error under `--json`.
#[derive(Serialize)]
struct Failure<'a> {
    kind: &'a str,
    detail: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blockers: Vec<Value>,
}

pub fn report(error: &anyhow::Error, json: bool) -> ExitCode {
    // The reader has all that it wants, as with `evenkeel list | head`.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let blockers = match error.downcast_ref::<Refusal>() {
        Some(refusal) => refusal.blockers.clone(),
        None => error.downcast_ref().into_iter().flat_map(Blocker::all_of).map(|blocker| json!(blocker)).collect(),
    };
    fail(kind(error), format!("{error:#}"), blockers, json)
}

pub fn kind(error: &anyhow::Error) -> &str {
    let own = error.downcast_ref::<evenkeel::Error>().map(|error| error.kind().as_str());
    let servers = error.downcast_ref::<Refusal>().map(|refusal| &*refusal.kind);
    own.or(error.downcast_ref::<Problem>().map(|problem| problem.kind)).or(servers).unwrap_or("failed")
}

pub fn is_too_large(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(evenkeel::Error::is_too_large)
        || error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.status == 413)
}

/// Clap hands over `--help` and `--version` as errors too.
pub fn report_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    // The arguments did not parse, so the option is looked for by hand.
    if std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json") {
        let detail = error.to_string().trim_start_matches("error: ").trim_end().to_owned();
        return fail(ErrorKind::Invalid.as_str(), detail, Vec::new(), true);
    }
    complain(&without_secrets(error.to_string()));
    WRONG_USAGE.into()
}

fn fail(kind: &str, detail: String, blockers: Vec<Value>, json: bool) -> ExitCode {
    let detail = without_secrets(detail);
    match serde_json::to_string(&Failure { kind, detail: &detail, blockers }) {
        Ok(document) if json => complain(&document),
        _ => complain(&format!("error: {detail}")),
    }
    if kind == ErrorKind::Invalid.as_str() { WRONG_USAGE.into() } else { ExitCode::FAILURE }
}

fn complain(message: &str) {
    let mut stderr = io::stderr().lock();
    for line in message.lines() {
        let _ = writeln!(stderr, "{}", Escaped::message(line));
    }
}

/// A message about a misplaced argument repeats it, and that argument may be the store's URL.
pub fn without_secrets(mut message: String) -> String {
    for argument in std::env::args_os() {
        for (secret, mask) in secrets(&argument.to_string_lossy()) {
            let as_quoted = format!("{secret:?}");
            let as_quoted = &as_quoted[1..as_quoted.len() - 1];
            message = message.replace(secret, mask).replace(as_quoted, mask);
            // The library cuts a long text short, perhaps inside the secret.
            if message.contains(CUT_SHORT) {
                for (end, _) in as_quoted.char_indices().skip(1).take(LONGEST_QUOTE) {
                    message = message.replace(&format!("{}{CUT_SHORT}", &as_quoted[..end]), &format!("{mask}\""));
                }
            }
        }
    }
    message
}

/// The parts of an argument that could hold a password, each with what to show in its place.
fn secrets(argument: &str) -> Vec<(&str, &'static str)> {
    let lower = argument.to_ascii_lowercase();
    let names = ["password", "passwd", "pwd"].into_iter().flat_map(|name| lower.match_indices(name));
    let is_set =
        |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c.is_whitespace()).starts_with('=');
    let option = names.filter(|(at, name)| is_set(&lower[at + name.len()..])).map(|(at, _)| at).min();
    let account = argument.find(':').zip(argument.rfind('@')).filter(|(from, to)| from < to);
    match (account, option) {
        (Some((from, to)), Some(at)) if at < to => vec![(&argument[from.min(at)..], "…")],
        _ => {
            let account = account.map(|(from, to)| (&argument[from..=to], ":…@"));
            account.into_iter().chain(option.map(|at| (&argument[at..], "password=…"))).collect()
        }
    }
}
