//! Where a network store is, and who connects to it.
//!
//! No message here repeats a part of the URL that a misplaced character could have taken from a password.

#[cfg_attr(not(all(feature = "postgres", feature = "mysql")), allow(dead_code, reason = "each store needs a part"))]
mod options;
#[cfg_attr(not(all(feature = "postgres", feature = "mysql")), allow(dead_code, reason = "each store needs a part"))]
mod url;

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub(super) use self::options::{Options, Vocabulary};
pub(super) use self::url::Syntax;
use crate::model::{Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Address {
    pub(super) user: Option<String>,
    pub(super) database: Option<String>,
    pub(super) hosts: Vec<Endpoint>,
    password: Option<Password>,
    pub(super) connect_timeout: Duration,
    /// The host that worked last, which is tried first.
    preferred: AtomicUsize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Endpoint {
    /// A name, an IP address, or the path of a Unix socket.
    pub(super) host: String,
    pub(super) port: u16,
    /// Where to connect, if the name is only for checking the certificate.
    pub(super) ip: Option<IpAddr>,
}

enum Password {
    Given(String),
    File(PathBuf),
    Variable(String),
}

impl Address {
    pub(super) fn new(options: &Options, default_port: u16) -> Result<Self> {
        let mut passwords = [
            options.get("password").map(|password| Password::Given(password.into())),
            options.get("password_file").map(|path| Password::File(path.into())),
            options.get("password_env").map(|name| Password::Variable(name.into())),
        ]
        .into_iter()
        .flatten();
        let password = passwords.next();
        if passwords.next().is_some() {
            return Err(two_passwords());
        }
        let connect_timeout = match options.get("connect_timeout").map(str::parse) {
            // Other clients write 0 for their default.
            None | Some(Ok(0)) => CONNECT_TIMEOUT,
            Some(Ok(seconds @ 1..=3600)) => Duration::from_secs(seconds),
            Some(_) => return Err(malformed("connect_timeout is not a whole number of seconds up to 3600")),
        };
        Ok(Self {
            user: options.get("user").map(str::to_owned),
            database: options.get("dbname").map(str::to_owned),
            hosts: Endpoint::list(options, default_port)?,
            password,
            connect_timeout,
            preferred: AtomicUsize::new(0),
        })
    }

    #[cfg(any(feature = "etcd", feature = "zookeeper", feature = "pd"))]
    pub(super) fn has_password(&self) -> bool {
        self.password.is_some()
    }

    /// Read anew for each connection, so that a rotated password needs no restart. `usual_variable` is the one that
    /// the store's own clients read, if they have one.
    #[cfg_attr(feature = "pd", allow(dead_code, reason = "PD has no accounts"))]
    pub(super) fn password(&self, usual_variable: impl Into<Option<&'static str>>) -> Result<Option<String>> {
        match &self.password {
            None => Ok(usual_variable.into().and_then(|name| std::env::var(name).ok())),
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
    pub(super) fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    /// From lists with commas, as libpq has them. One port serves for all hosts.
    fn list(options: &Options, default_port: u16) -> Result<Vec<Self>> {
        let list = |text: Option<&str>| text.unwrap_or_default().split(',').map(str::to_owned).collect::<Vec<_>>();
        let hosts = list(options.get("host").or(options.get("hostaddr")));
        let (ports, ips) = (list(options.get("port")), options.get("hostaddr").map(|ips| list(Some(ips))));
        if ![1, hosts.len()].contains(&ports.len()) || ips.as_ref().is_some_and(|ips| ips.len() != hosts.len()) {
            return Err(malformed("it does not give one port, or one hostaddr, for each host"));
        }
        let endpoint = |(index, text): (usize, &String)| {
            let is_bare = text.starts_with('/') || text.parse::<IpAddr>().is_ok() || text.contains('%');
            let (host, own_port) = if is_bare { (&text[..], "") } else { url::split_port(text)? };
            let port = match if own_port.is_empty() { &ports[index % ports.len()] } else { own_port } {
                "" => default_port,
                port => port.parse().ok().filter(|port| *port > 0).ok_or_else(url::bad_port)?,
            };
            let has_space = !host.starts_with('/') && host.contains(char::is_whitespace);
            if host.is_empty() || has_space || host.contains(char::is_control) {
                return Err(malformed("a host is missing, or has a space in it"));
            }
            let ip = ips.as_ref().map(|ips| ips[index].parse()).transpose();
            Ok(Self { host: host.to_owned(), port, ip: ip.map_err(|_| malformed("hostaddr is not an IP address"))? })
        };
        hosts.iter().enumerate().map(endpoint).collect()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { host, .. } if self.is_socket() => f.write_str(host),
            Self { host, port, .. } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self { host, port, .. } => write!(f, "{host}:{port}"),
        }
    }
}

fn two_passwords() -> Error {
    malformed("it gives the password in two ways; keep one")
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

    fn parse(rest: &str) -> Result<Address> {
        Address::new(&Options::from_url(rest, Syntax::Uri, &[])?, 7)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn encoded_parts_come_back_whole(user in "\\PC+", password in "\\PC*", database in "\\PC+", port in 1u16..) {
            let [u, p, d] = [&user, &password, &database].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
            let address = parse(&format!("//{u}:{p}@a,[::1]:{port}/{d}")).unwrap();
            prop_assert_eq!(address.password("UNSET").unwrap(), Some(password));
            prop_assert_eq!((address.user, address.database), (Some(user), Some(database)));
            let hosts: Vec<_> = address.hosts.iter().map(Endpoint::to_string).collect();
            prop_assert_eq!(hosts, ["a:7".to_owned(), format!("[::1]:{port}")]);
        }

        #[test]
        fn no_part_of_an_unescaped_password_is_shown(noise in "[/?@#&=:,%\\[\\]0-9]{0,4}") {
            let mistyped = ["//db/app?password:SECRET", "//db?password%3DSECRET", "//db/app&password=SECRET", "//db?user=me;password=SECRET"];
            let unescaped = [format!("//me:SECRET{noise}SECRET@db/app"), format!("//db/app?password=SECRET{noise}SECRET")];
            for url in mistyped.map(str::to_owned).into_iter().chain(unescaped) {
                let shown = match parse(&url) {
                    Ok(address) => format!("{:?} {:?} {:?}", address.hosts, address.user, address.database),
                    Err(error) => error.to_string(),
                };
                prop_assert!(!shown.contains("SECRET"), "{url}: {shown}");
            }
        }

        #[test]
        fn any_text_is_an_address_or_invalid(text in "(//)?[a-z0-9/?@#&=:,%\\[\\] é]{0,24}") {
            match parse(&text) {
                Ok(address) => prop_assert!(address.hosts.iter().all(|host| !host.host.is_empty() && host.port > 0)),
                Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Invalid),
            }
        }
    }
}
