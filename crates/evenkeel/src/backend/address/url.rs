//! Taking a URL apart: `//user:password@host:port,host:port/database?option=value`.
//!
//! URL libraries know neither lists of hosts nor an account with no host, and the drivers' own parsers refuse every
//! option that they do not use.

use percent_encoding::percent_decode_str;

use super::{Options, Vocabulary, malformed, two_passwords};
use crate::model::{Error, Result};

/// How the client for which a URL was written reads its options.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::backend) enum Syntax {
    Uri,
    /// As a web form, where a `+` is a space. SQLAlchemy and most JDBC drivers do this.
    Form,
    /// With no escapes, as MariaDB's JDBC driver does.
    Literal,
}

impl Syntax {
    /// For a scheme that is not JDBC's. Only SQLAlchemy's name a driver, after a `+`.
    pub(in crate::backend) fn of_scheme(scheme: &str) -> Self {
        if scheme.contains('+') { Self::Form } else { Self::Uri }
    }

    fn decode(self, text: &str) -> Result<String> {
        match self {
            Self::Uri => decode(text),
            Self::Form => decode(&text.replace('+', " ")),
            Self::Literal => Ok(text.to_owned()),
        }
    }
}

impl Options {
    /// Parses what follows the scheme's colon. The URL's other parts become options too, under libpq's names.
    pub(in crate::backend) fn from_url(rest: &str, syntax: Syntax, vocabularies: &[&Vocabulary]) -> Result<Self> {
        let rest = rest.strip_prefix("//").ok_or_else(|| malformed("its scheme is not followed by ://"))?;
        let (front, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = front.split_once('/').unwrap_or((front, ""));
        if path.contains('@') || front.contains('#') || (syntax == Syntax::Uri && query.contains('#')) {
            return Err(malformed("it has a stray @, /, ? or #; percent-encode these, as %40, %2F, %3F and %23"));
        }
        let (account, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = account.split_once(':').map_or((account, None), |(user, word)| (user, Some(word)));
        if hosts.contains('(') {
            return Err(malformed("it describes a host in parentheses; write host:port"));
        }
        if path.contains(['&', '=']) || hosts.contains(['&', '=']) {
            return Err(malformed("it has an option before its ?; put a ? before the first option"));
        }
        let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(split_port).collect::<Result<_>>()?;

        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((name.to_owned(), syntax.decode(value)?))
        });
        let mut options = Self::read(pairs.collect::<Result<_>>()?, vocabularies)?;
        if let Some(password) = password {
            if options.get("password").is_some() {
                return Err(two_passwords());
            }
            options.set("password", decode(password)?);
        }
        if !user.is_empty() {
            options.set("user", decode(user)?);
        }
        let ports = if ports.concat().is_empty() { String::new() } else { ports.join(",") };
        for (name, value) in [("host", decode(&hosts.join(","))?), ("port", ports), ("dbname", decode(path)?)] {
            if !value.is_empty() {
                options.set_default(name, value);
            }
        }
        Ok(options)
    }
}

/// A host without its brackets, and its port, which is empty if there is none.
pub(super) fn split_port(text: &str) -> Result<(&str, &str)> {
    let (host, port) = match text.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']').ok_or_else(|| malformed("an IPv6 address lacks its ]"))?,
        None => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    match port.strip_prefix(':') {
        None if port.is_empty() => Ok((host, "")),
        Some(port) if port.parse::<u16>().is_ok() => Ok((host, port)),
        _ => Err(bad_port()),
    }
}

pub(super) fn bad_port() -> Error {
    malformed("a port is not a number from 1 to 65535")
}

fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(malformed("a percent-encoded part is not text")),
    }
}
