//! Headers as text.

use axum::http::{HeaderMap, HeaderName, HeaderValue};

use crate::Result;
use crate::wire::Problem;

pub const VERSION: HeaderName = HeaderName::from_static("evenkeel-version");
pub const ENTRIES: HeaderName = HeaderName::from_static("evenkeel-entries");
pub const MIN_VERSION: HeaderName = HeaderName::from_static("evenkeel-min-version");
pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// A header that may be sent once. Choosing between two would ignore what the client asked for in the other.
pub fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<&'a str>> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (value, None) => value.map(|value| text(name, value)).transpose(),
        _ => Err(Problem::invalid(format!("the header {name} is repeated; send it once"))),
    }
}

/// The items of a header that is a list with commas, on however many lines it came.
pub fn items<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Vec<&'a str>> {
    let mut items = Vec::new();
    for value in headers.get_all(name) {
        let mut is_quoted = false;
        let is_separator = move |c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        };
        items.extend(text(name, value)?.split(is_separator).map(str::trim).filter(|item| !item.is_empty()));
    }
    Ok(items)
}

/// The text without the quotes around it, if it has them.
pub fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

fn text<'a>(name: &HeaderName, value: &'a HeaderValue) -> Result<&'a str> {
    value.to_str().map_err(|_| Problem::invalid(format!("the header {name} is not ASCII; send it as plain text")))
}
