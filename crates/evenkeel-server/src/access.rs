//! Who may read, and who may write.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, Request};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use crate::wire::Problem;
use crate::{Result, target};

/// An access policy, and what applying it needs to know of the server around it.
pub struct Gate {
    /// It may be replaced while the server runs.
    pub access: watch::Receiver<Access>,
    /// Whether [`Access::Loopback`] may take it that only this machine can connect.
    pub trusts_listener: bool,
    /// How an operator gives this server a token.
    pub remedy: &'static str,
}

#[allow(missing_docs, reason = "it is public only to the command line")]
pub enum Access {
    /// With no `write` token, nobody may write.
    Tokens { write: Option<Token>, read: Option<Token> },
    /// Any program on this machine, but no web page from another site.
    Loopback,
    /// Any program that can connect, under any name. So a site that points its own name here gets in too.
    Anonymous,
}

/// Only a digest is kept, so that comparing takes the same time whatever the length, and nothing can print it.
#[derive(Clone, PartialEq)]
pub struct Token([u8; 32]);

impl Token {
    pub(crate) const MOST_BYTES: usize = 4096;

    /// The error says what is wrong with the text, and does not repeat it.
    pub fn new(text: &str) -> Result<Self, &'static str> {
        match text {
            "" => Err("it is empty"),
            _ if text.len() > Self::MOST_BYTES => Err("it is past the limit of 4,096 bytes"),
            _ if text.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self::of(text)),
            _ => Err("it has a space, a second line or a character that is not ASCII"),
        }
    }

    fn of(text: &str) -> Self {
        Self(Sha256::digest(text).into())
    }
}

impl Gate {
    /// Inside another's server, which may listen anywhere.
    pub fn mounted(access: Access) -> Self {
        Self { access: watch::channel(access).1, trusts_listener: false, remedy: "give it one with `Api::token`" }
    }

    pub fn check(&self, request: &Request) -> Result<()> {
        if is_open(request.uri().path()) { Ok(()) } else { self.check_caller(request) }
    }

    /// The same, as if no route were open.
    pub fn check_caller(&self, request: &Request) -> Result<()> {
        match &*self.access.borrow() {
            Access::Tokens { write, read } => {
                let given = bearer(request.headers()).map(Token::of);
                let is = |token: &Option<Token>| {
                    token.as_ref().zip(given.as_ref()).is_some_and(|(a, b)| a.0.ct_eq(&b.0).into())
                };
                match (is(write), is(read)) {
                    (true, _) => Ok(()),
                    (_, true) if !is_write(request) => Ok(()),
                    (_, true) => Err(forbidden(
                        "this token only reads; a write, a named follower or a session needs the full token",
                    )),
                    _ => Err(Problem::new(
                        StatusCode::UNAUTHORIZED,
                        "unauthorized",
                        "the request has no valid token; send the header Authorization: Bearer TOKEN",
                    )),
                }
            }
            // A site can point its own name at this machine, and the browser then takes it for the same origin.
            Access::Loopback if !hosts(request).all(is_local) => Err(self.needs_token("answers only as localhost")),
            _ if is_from_another_site(request) => Err(self.needs_token("refuses pages from other sites")),
            // A program can send any `Host`, so only its address shows where it is.
            Access::Loopback if !self.trusts_listener => match request.extensions().get::<ConnectInfo<SocketAddr>>() {
                Some(peer) if peer.ip().to_canonical().is_loopback() => Ok(()),
                Some(_) => Err(self.needs_token("answers only programs on its own machine")),
                None => Err(self.needs_token(
                    "needs each caller's address, which `into_make_service_with_connect_info` would give it",
                )),
            },
            _ => Ok(()),
        }
    }

    fn needs_token(&self, consequence: &str) -> Problem {
        forbidden(&format!("this server has no token, so it {consequence}; {}", self.remedy))
    }
}

/// Probes, and the status page's own files, which hold no data.
pub fn is_open(path: &str) -> bool {
    matches!(path, "/livez" | "/readyz" | "/") || path.starts_with("/assets/")
}

/// A named follower or a session can hold up a settle, so it counts as a write.
fn is_write(request: &Request) -> bool {
    !matches!(*request.method(), Method::GET | Method::HEAD)
        || target::has_parameter(request.uri(), "follower")
        || request.uri().path().starts_with("/v1/sessions/")
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// HTTP/2 names the host in the target, and sends no header for it.
fn hosts(request: &Request) -> impl Iterator<Item = &[u8]> {
    let in_target = request.uri().authority().filter(|_| !request.headers().contains_key(HOST));
    let in_headers = request.headers().get_all(HOST).iter().map(|host| host.as_bytes());
    in_headers.chain(in_target.map(|host| host.as_str().as_bytes()))
}

fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// An image or a script tag sends no `Origin`, but browsers still say where it is from.
fn is_from_another_site(request: &Request) -> bool {
    let (headers, host) = (request.headers(), hosts(request).next().unwrap_or_default());
    let is_own = |origin: &[u8]| {
        origin
            .strip_prefix(b"http://")
            .or(origin.strip_prefix(b"https://"))
            .is_some_and(|o| o.eq_ignore_ascii_case(host))
    };
    !headers.get_all(ORIGIN).iter().all(|origin| is_own(origin.as_bytes()))
        || headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none")
}

fn forbidden(detail: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "forbidden", detail)
}

#[cfg(test)]
mod tests {
    use axum::body::Body;

    use super::*;

    #[test]
    fn with_no_host_header_the_name_in_the_target_is_judged() -> anyhow::Result<()> {
        let gate = Gate { trusts_listener: true, ..Gate::mounted(Access::Loopback) };
        let admits = |site: &str, origin: &str| {
            let request = Request::get(format!("{site}/v1/status")).header(ORIGIN, origin).body(Body::empty())?;
            anyhow::Ok(gate.check(&request).is_ok())
        };
        assert!(admits("https://localhost:1", "https://localhost:1")?);
        assert!(!admits("https://localhost:1", "https://elsewhere.example")?);
        assert!(!admits("https://rebound.example", "https://rebound.example")?);
        Ok(())
    }
}
