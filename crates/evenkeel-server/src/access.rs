//! Who may read, and who may write.

mod caller;
mod named;

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::watch;

pub(crate) use self::caller::Rights;
pub use self::caller::{Caller, Who};
pub use self::named::NamedToken;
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
    Tokens(Vec<Arc<Caller>>),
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

    /// As a file of named tokens has it.
    #[cfg(feature = "__cli")]
    pub fn sha256(&self) -> String {
        hex::encode(self.0)
    }

    fn of(text: &str) -> Self {
        Self(Sha256::digest(text).into())
    }
}

impl Access {
    /// `None` if two of them have the same token.
    pub fn tokens(write: Option<Token>, read: Option<Token>, named: Vec<Arc<Caller>>) -> Option<Self> {
        let all: Vec<_> = write.map(Caller::full).into_iter().chain(read.map(Caller::reader)).chain(named).collect();
        let distinct: BTreeSet<_> = all.iter().map(|caller| caller.token.as_ref().map(|token| token.0)).collect();
        (distinct.len() == all.len()).then_some(Self::Tokens(all))
    }
}

impl Gate {
    /// Inside another's server, which may listen anywhere.
    pub fn mounted(access: Access) -> Self {
        Self { access: watch::channel(access).1, trusts_listener: false, remedy: "give it one with `Api::token`" }
    }

    /// Admits a request, and puts its [`Caller`] in it unless the route is open.
    pub fn check(&self, request: &mut Request) -> Result<()> {
        if !is_open(request.uri().path()) {
            let caller = self.caller(request)?;
            request.extensions_mut().insert(caller);
        }
        Ok(())
    }

    /// Waits until the caller's token is taken away, or its rights change.
    pub async fn revoked(&self, caller: &Caller) {
        let is_revoked =
            |access: &Access| matches!(access, Access::Tokens(all) if all.iter().all(|it| **it != *caller));
        if self.access.clone().wait_for(is_revoked).await.is_err() {
            std::future::pending().await
        }
    }

    pub fn caller(&self, request: &Request) -> Result<Arc<Caller>> {
        match &*self.access.borrow() {
            Access::Tokens(callers) => {
                let given = bearer(request.headers()).map(Token::of);
                let is_given = |it: &&Arc<Caller>| {
                    it.token.as_ref().zip(given.as_ref()).is_some_and(|(a, b)| a.0.ct_eq(&b.0).into())
                };
                match callers.iter().find(is_given) {
                    Some(caller) if caller.only_reads() && is_write(request) => Err(Problem::forbidden(
                        "this token only reads; a write, a named follower or a session needs the full token, or one \
                         with that right",
                    )),
                    Some(caller) => Ok(caller.clone()),
                    None => Err(Problem::unauthorized(
                        "the request has no valid token; send the header Authorization: Bearer TOKEN",
                    )),
                }
            }
            // A site can point its own name at this machine, and the browser then takes it for the same origin.
            Access::Loopback if !hosts(request).all(is_local) => Err(self.needs_token("answers only as localhost")),
            _ if is_from_another_site(request) => Err(self.needs_token("refuses pages from other sites")),
            // A program can send any `Host`, so only its address shows where it is.
            Access::Loopback if !self.trusts_listener => match request.extensions().get::<ConnectInfo<SocketAddr>>() {
                Some(peer) if peer.ip().to_canonical().is_loopback() => Ok(Caller::anyone()),
                Some(_) => Err(self.needs_token("answers only programs on its own machine")),
                None => Err(self.needs_token(
                    "needs each caller's address, which `into_make_service_with_connect_info` would give it",
                )),
            },
            _ => Ok(Caller::anyone()),
        }
    }

    fn needs_token(&self, consequence: &str) -> Problem {
        Problem::forbidden(format!("this server has no token, so it {consequence}; {}", self.remedy))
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
