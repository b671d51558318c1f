//! Who may read, and who may write.

use std::net::IpAddr;
use std::path::Path;

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Result, target};
use crate::wire::Problem;

const LONGEST_TOKEN: u64 = 4096;

pub enum Access {
    /// With no `write` token, nobody may write.
    Tokens { write: Option<Token>, read: Option<Token> },
    /// Any program on this machine, but no web page from another site.
    Loopback,
    /// Any program that can connect, under any name. So a site that points its own name here gets in too.
    Anonymous,
}

/// Only a digest is kept, so that comparing takes the same time whatever the length, and nothing can print it.
#[derive(PartialEq)]
pub struct Token([u8; 32]);

impl Token {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Problem::invalid(format!("cannot use the token file {path:?}: {cause}; put one long random word in it"))
        };
        let limited = std::fs::File::open(path).map(|file| std::io::Read::take(file, LONGEST_TOKEN + 1));
        let text = limited.and_then(std::io::read_to_string).map_err(|cause| refuse(&cause))?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(refuse(&"it is empty")),
            _ if text.len() as u64 > LONGEST_TOKEN => Err(refuse(&"it is past the limit of 4,096 bytes")),
            token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self::of(token)),
            _ => Err(refuse(&"it has a space, a second line or a character that is not ASCII")),
        }
    }

    fn of(text: &str) -> Self {
        Self(Sha256::digest(text).into())
    }
}

impl Access {
    pub(super) fn check(&self, request: &Request) -> Result<()> {
        if is_open(request.uri().path()) { Ok(()) } else { self.check_caller(request) }
    }

    /// The same, as if no route were open.
    pub(super) fn check_caller(&self, request: &Request) -> Result<()> {
        match self {
            Self::Tokens { write, read } => {
                let given = bearer(request.headers()).map(Token::of);
                let is = |token: &Option<Token>| {
                    token.as_ref().zip(given.as_ref()).is_some_and(|(a, b)| a.0.ct_eq(&b.0).into())
                };
                match (is(write), is(read)) {
                    (true, _) => Ok(()),
                    (_, true) if !is_write(request) => Ok(()),
                    (_, true) => {
                        Err(forbidden("this token only reads; a write or a named follower needs the full token"))
                    }
                    _ => Err(Problem::new(
                        StatusCode::UNAUTHORIZED,
                        "unauthorized",
                        "the request has no valid token; send the header Authorization: Bearer TOKEN",
                    )),
                }
            }
            // A site can point its own name at this machine, and the browser then takes it for the same origin.
            Self::Loopback if !request.headers().get_all(HOST).iter().all(|host| is_local(host.as_bytes())) => {
                Err(forbidden("this server has no token, so it answers only as localhost; give it --token-file"))
            }
            _ if is_from_another_site(request.headers()) => {
                Err(forbidden("this server has no token, so it refuses pages from other sites; give it --token-file"))
            }
            _ => Ok(()),
        }
    }
}

/// Probes, and the status page's own files, which hold no data.
pub(super) fn is_open(path: &str) -> bool {
    matches!(path, "/livez" | "/readyz" | "/") || path.starts_with("/assets/")
}

/// A named follower can hold up a settle, so it counts as a write.
fn is_write(request: &Request) -> bool {
    !matches!(*request.method(), Method::GET | Method::HEAD) || target::has_parameter(request.uri(), "follower")
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// An image or a script tag sends no `Origin`, but browsers still say where it is from.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).map_or(&[][..], |host| host.as_bytes());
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
