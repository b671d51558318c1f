//! The path and the query string. Decoding is strict, since a lenient one would turn two keys into one.

use std::borrow::Cow;

use axum::http::Uri;
use percent_encoding::percent_decode_str;

use crate::Result;
use crate::wire::{self, Problem};

const BY_PATH: &str = "/v1/entries/";

/// The key in `/v1/entries/{key}` or in `/v1/entry?key=`.
pub fn key(uri: &Uri) -> Result<Cow<'_, str>> {
    if is_by_path(uri) {
        let [] = query(uri, [])?;
        return key_in_path(uri);
    }
    let [key] = query(uri, ["key"])?;
    required_key(key).map(Cow::from)
}

/// The same for a write, with its author and its message.
pub fn key_and_note(uri: &Uri) -> Result<(Cow<'_, str>, [Option<String>; 2])> {
    if is_by_path(uri) {
        return Ok((key_in_path(uri)?, query(uri, ["author", "message"])?));
    }
    let [key, note @ ..] = query(uri, ["key", "author", "message"])?;
    Ok((required_key(key)?.into(), note))
}

pub fn required_key(key: Option<String>) -> Result<String> {
    let key = key.ok_or_else(|| Problem::invalid("the query has no key; add ?key=KEY"))?;
    wire::check_key(&key)?;
    Ok(key)
}

fn is_by_path(uri: &Uri) -> bool {
    uri.path().starts_with(BY_PATH)
}

fn key_in_path(uri: &Uri) -> Result<Cow<'_, str>> {
    let key = decode(&uri.path()[BY_PATH.len()..])?;
    wire::check_key(&key)?;
    Ok(key)
}

/// The values of the parameters with these names. Any other parameter is refused, and so is one that is repeated.
pub fn query<const N: usize>(uri: &Uri, names: [&str; N]) -> Result<[Option<String>; N]> {
    let mut values = [const { None }; N];
    for pair in uri.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
        let pair = pair.replace('+', " ");
        let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
        let name = decode(name)?;
        let Some(index) = names.iter().position(|known| *known == name) else {
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(Problem::invalid(format!("the query parameter {name:?} is unknown; this route takes {known}")));
        };
        if values[index].replace(decode(value)?.into_owned()).is_some() {
            return Err(Problem::invalid(format!("the query parameter {name:?} is repeated; give it once")));
        }
    }
    Ok(values)
}

/// Whether [`query`] would find this parameter, however its name is spelt.
pub fn has_parameter(uri: &Uri, name: &str) -> bool {
    let mut names = uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split('=').next());
    names.any(|encoded| decode(encoded).is_ok_and(|decoded| decoded == name))
}

fn decode(encoded: &str) -> Result<Cow<'_, str>> {
    let is_escape = |rest: &str| rest.as_bytes().get(..2).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit));
    if !encoded.split('%').skip(1).all(is_escape) {
        return Err(Problem::invalid("the URL has a % that begins no escape; write a percent sign as %25"));
    }
    percent_decode_str(encoded)
        .decode_utf8()
        .map_err(|_| Problem::invalid("the URL's escapes are not UTF-8; encode the text as UTF-8 before escaping it"))
}
