//! Running loaders, reconcilers and staged work, so that one which fails, hangs or panics harms only its own key.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;

use super::Env;
use crate::model::{BoxError, Error, ErrorKind, Result};

/// An [`Error`] of ours passes through as it is. Any other becomes the source of one.
pub(crate) async fn run<T>(
    env: &Env,
    timeout: Duration,
    what: impl FnOnce() -> String,
    work: impl Future<Output = Result<T, BoxError>>,
) -> Result<T> {
    // Cancelling the work runs its destructors, which may panic too.
    match AssertUnwindSafe(env.within(timeout, work)).catch_unwind().await {
        Ok(Some(Ok(output))) => Ok(output),
        Ok(Some(Err(cause))) => Err(match cause.downcast::<Error>() {
            Ok(error) => *error,
            Err(cause) => Error::unavailable(format!("{} failed: {}", what(), one_line(&cause))).with_source(cause),
        }),
        Err(panic) => {
            let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
            Err(Error::unavailable(format!("{} panicked: {}", what(), one_line(text.unwrap_or("no message")))))
        }
        Ok(None) => Err(Error::new(ErrorKind::Timeout, format!("{} took over {timeout:?}, and was cancelled", what()))),
    }
}

/// The text reaches logs, terminals and members' reports.
fn one_line(text: impl std::fmt::Display) -> String {
    text.to_string().chars().take(500).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
