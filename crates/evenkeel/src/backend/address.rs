//! The URL of a network store: `//user:password@host:port,host:port/database?option=value`.
//!
//! No message here repeats a part of the URL that a misplaced character could have taken from a password.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::model::{Error, ErrorKind, Result, quoted};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const COMMON_OPTIONS: [&str; 5] = ["user", "password", "password_file", "password_env", "connect_timeout"];

pub(super) struct Address {
    pub(super) user: Option<String>,
    pub(super) database: Option<String>,
    pub(super) hosts: Vec<Endpoint>,
    password: Option<Password>,
    options: BTreeMap<String, String>,
    pub(super) connect_timeout: Duration,
    /// The host that worked last, which is tried first.
    preferred: AtomicUsize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Endpoint {
    pub(super) host: String,
    pub(super) port: u16,
}

enum Password {
    Given(String),
    File(PathBuf),
    Variable(String),
}

impl Address {
    /// Parses what follows the scheme's colon. An option that is neither common nor in `allowed` is refused.
    pub(super) fn parse(rest: &str, default_port: u16, allowed: &[&str]) -> Result<Self> {
        let rest = rest.strip_prefix("//").ok_or_else(|| malformed("its scheme is not followed by ://"))?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if tail.contains('@') || rest.contains('#') {
            return Err(malformed("it has a stray @, /, ? or #; percent-encode these, as %40, %2F, %3F and %23"));
        }
        let (account, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = account.split_once(':').map_or((account, None), |(user, word)| (user, Some(word)));
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        if path.contains(['&', '=']) || hosts.contains(['&', '=']) {
            return Err(malformed("it has an option before its ?; put a ? before the first option"));
        }
        let mut options = parse_options(query, allowed)?;

        let mut passwords = [
            password.map(decode).transpose()?.map(Password::Given),
            options.remove("password").map(Password::Given),
            options.remove("password_file").map(|path| Password::File(path.into())),
            options.remove("password_env").map(Password::Variable),
        ]
        .into_iter()
        .flatten();
        let password = passwords.next();
        if passwords.next().is_some() {
            return Err(malformed("it gives the password in two ways; keep one"));
        }
        let connect_timeout = match options.remove("connect_timeout").map(|seconds| seconds.parse()) {
            None => CONNECT_TIMEOUT,
            Some(Ok(seconds @ 1..=3600)) => Duration::from_secs(seconds),
            Some(_) => return Err(malformed("connect_timeout is not a whole number of seconds from 1 to 3600")),
        };
        let present = |text: String| Some(text).filter(|text| !text.is_empty());
        Ok(Self {
            user: present(decode(user)?).or(options.remove("user")),
            database: present(decode(path.strip_prefix('/').unwrap_or(path))?),
            hosts: hosts.split(',').map(|host| Endpoint::parse(host, default_port)).collect::<Result<_>>()?,
            password,
            options,
            connect_timeout,
            preferred: AtomicUsize::new(0),
        })
    }

    pub(super) fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    #[cfg(feature = "etcd")]
    pub(super) fn has_password(&self) -> bool {
        self.password.is_some()
    }

    /// Read anew for each connection, so that a rotated password needs no restart. `usual_variable` is the one that
    /// the store's own clients read.
    pub(super) fn password(&self, usual_variable: &str) -> Result<Option<String>> {
        match &self.password {
            None => Ok(std::env::var(usual_variable).ok()),
            Some(Password::Given(password)) => Ok(Some(password.clone())),
            Some(Password::File(path)) => match std::fs::read_to_string(path) {
                Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())),
                Err(cause) => Err(Error::invalid(format!("cannot read password_file {path:?}: {cause}; check it"))),
            },
            Some(Password::Variable(name)) => std::env::var(name)
                .map(Some)
                .map_err(|_| Error::invalid("the environment variable that password_env names is not set; set it")),
        }
    }

    /// Tries each host in turn, each with its own time-out. The error says what was wrong with each.
    pub(super) async fn connect<T, F: Future<Output = Result<T>>>(&self, to: impl Fn(Endpoint) -> F) -> Result<T> {
        let first = self.preferred.load(Ordering::Relaxed);
        let (mut kind, mut faults) = (ErrorKind::Unavailable, Vec::new());
        for index in (first..self.hosts.len()).chain(0..first) {
            let endpoint = &self.hosts[index];
            match tokio::time::timeout(self.connect_timeout, to(endpoint.clone())).await {
                Ok(Ok(connection)) => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Ok(Err(error)) => {
                    if matches!(error.kind(), ErrorKind::Incompatible | ErrorKind::Invalid) {
                        kind = error.kind();
                    }
                    faults.push(format!("{endpoint}: {error}"));
                }
                Err(_) => faults.push(format!("{endpoint}: no answer within {:?}", self.connect_timeout)),
            }
        }
        let remedy = if kind == ErrorKind::Unavailable { "; check the address, and that the store is up" } else { "" };
        Err(Error::new(kind, format!("cannot connect to the store at {}{remedy}", faults.join("; nor at "))))
    }
}

impl Endpoint {
    fn parse(text: &str, default_port: u16) -> Result<Self> {
        let (host, port) = match text.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']').ok_or_else(|| malformed("an IPv6 address lacks its ]"))?,
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        let port = match port.strip_prefix(':').map(str::parse) {
            None if port.is_empty() => default_port,
            Some(Ok(port @ 1..)) => port,
            _ => return Err(malformed("a port is not a number from 1 to 65535")),
        };
        let host = decode(host)?;
        if host.is_empty() || host.contains(|c: char| c.is_control() || c.is_whitespace()) {
            return Err(malformed("a host is missing, or has a space in it"));
        }
        Ok(Self { host, port })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

fn parse_options(query: &str, allowed: &[&str]) -> Result<BTreeMap<String, String>> {
    let mut options = BTreeMap::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let known = || COMMON_OPTIONS.iter().chain(allowed).copied();
        if !known().any(|option| option == name) {
            // An unescaped & in a password would make its tail look like an option.
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
            let name =
                if is_plain && !options.contains_key("password") { quoted(name) } else { "(not shown)".to_owned() };
            let known = known().collect::<Vec<_>>().join(", ");
            return Err(malformed(&format!("the option {name} is unknown; the options are {known}")));
        }
        if value.is_empty() || options.insert(name.to_owned(), decode(value)?).is_some() {
            return Err(malformed(&format!("the option {name} needs exactly one value")));
        }
    }
    Ok(options)
}

fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(malformed("a percent-encoded part is not text")),
    }
}

pub(super) fn malformed(cause: &str) -> Error {
    Error::invalid(format!("the store's URL is malformed: {cause}"))
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn encoded_parts_come_back_whole(user in "\\PC+", password in "\\PC*", database in "\\PC+", port in 1u16..) {
            let [u, p, d] = [&user, &password, &database].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
            let address = Address::parse(&format!("//{u}:{p}@a,[::1]:{port}/{d}"), 7, &[]).unwrap();
            prop_assert_eq!(address.password("UNSET").unwrap(), Some(password));
            prop_assert_eq!((address.user, address.database), (Some(user), Some(database)));
            let hosts: Vec<_> = address.hosts.iter().map(Endpoint::to_string).collect();
            prop_assert_eq!(hosts, ["a:7".to_owned(), format!("[::1]:{port}")]);
        }

        #[test]
        fn no_part_of_an_unescaped_password_is_shown(noise in "[/?@#&=:,%\\[\\]0-9]{0,4}") {
            let mistyped = ["//db/app?password:SECRET", "//db?password%3DSECRET", "//db/app&password=SECRET"];
            let unescaped = [format!("//me:SECRET{noise}SECRET@db/app"), format!("//db/app?password=SECRET{noise}SECRET")];
            for url in mistyped.map(str::to_owned).into_iter().chain(unescaped) {
                let shown = match Address::parse(&url, 7, &[]) {
                    Ok(address) => format!("{:?} {:?} {:?}", address.hosts, address.user, address.database),
                    Err(error) => error.to_string(),
                };
                prop_assert!(!shown.contains("SECRET"), "{url}: {shown}");
            }
        }

        #[test]
        fn any_text_is_an_address_or_invalid(text in "(//)?[a-z0-9/?@#&=:,%\\[\\] é]{0,24}") {
            match Address::parse(&text, 7, &[]) {
                Ok(address) => prop_assert!(address.hosts.iter().all(|host| !host.host.is_empty() && host.port > 0)),
                Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Invalid),
            }
        }
    }
}
