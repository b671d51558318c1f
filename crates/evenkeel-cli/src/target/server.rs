//! Asking a server over HTTP.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel::{ErrorKind, Version};
use evenkeel_server::cli::wire::Problem;
use evenkeel_server::cli::wire::history::PastValue;
use reqwest::header::{CACHE_CONTROL, ETAG};
use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Found;

const CONNECT_WAIT: Duration = Duration::from_secs(5);
/// Beyond any wait that was asked for. It covers the longest commit, with its resends.
const ANSWER_WAIT: Duration = Duration::from_secs(90);
const VERSION: &str = "evenkeel-version";

pub struct Server {
    client: Client,
    /// It ends in a slash.
    base: Url,
    token: Option<String>,
}

/// A server's problem document, or a failure to get one.
#[derive(Debug, Deserialize)]
pub struct Refusal {
    pub kind: String,
    #[serde(default)]
    pub status: u16,
    detail: String,
    #[serde(default)]
    pub blockers: Vec<Value>,
}

#[derive(Deserialize)]
struct Line {
    key: String,
    value: Option<String>,
    value_base64: Option<String>,
    version: Version,
}

impl Server {
    pub fn new(url: &str, token: Option<String>) -> Result<Self> {
        // The text is not repeated, since it may hold a secret.
        let base = Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok();
        let is_plain =
            |url: &Url| url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
        let base = base.filter(is_plain).ok_or_else(|| {
            Problem::invalid("a server's URL is https://HOST:PORT and perhaps a path; give its token in EVENKEEL_TOKEN")
        })?;
        // This fails only where a provider is installed already.
        #[allow(deprecated, reason = "the other provider needs more than a C compiler to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would turn a write into a read.
        let client = Client::builder().connect_timeout(CONNECT_WAIT).redirect(redirect::Policy::none());
        // Plain HTTP must work on a machine that has no authorities' certificates.
        let client = if base.scheme() == "http" { client.tls_certs_only([]) } else { client };
        Ok(Self { client: client.build().context("cannot set TLS up; set SSL_CERT_FILE to a PEM file")?, base, token })
    }

    pub async fn namespace(&self) -> Result<String> {
        let status: Value = self.get("status", &json!({})).await?;
        Ok(status["namespace"].as_str().ok_or_else(not_evenkeel)?.to_owned())
    }

    pub(super) async fn head(&self) -> Result<Version> {
        version_in(&send(self.request(Method::GET, "../readyz")?).await?, VERSION)
    }

    pub(super) async fn entry(&self, key: &str) -> Result<Option<(Vec<u8>, Version)>> {
        let answer = match send(self.request(Method::GET, "entry")?.query(&[("key", key)])).await {
            Err(refusal) if refusal.kind == "not_found" => return Ok(None),
            answer => answer?,
        };
        let version = version_in(&answer, ETAG.as_str())?;
        Ok(Some((answer.bytes().await.map_err(unreachable)?.into(), version)))
    }

    pub(super) async fn entry_at(&self, key: &str, version: Version) -> Result<Option<Vec<u8>>> {
        let PastValue { value, value_base64, .. } =
            self.get(&format!("commits/{version}/entry"), &[("key", key)]).await?;
        decode(value, value_base64)
    }

    pub(super) async fn scan(&self, prefix: &str, mut visit: impl FnMut(Found) -> Result<()>) -> Result<Version> {
        // Whoever reads the output sets the pace, so only each silence has a limit.
        let request =
            self.request(Method::GET, "export")?.query(&[("prefix", prefix)]).timeout(Duration::from_secs(1 << 30));
        let silent = |_| Refusal::new(ErrorKind::Unavailable, "the server fell silent; try again".to_owned());
        let mut answer = tokio::time::timeout(ANSWER_WAIT, send(request)).await.map_err(silent)??;
        let (version, mut unread) = (version_in(&answer, VERSION)?, Vec::new());
        let promised = answer.headers().get("evenkeel-entries").and_then(|count| count.to_str().ok()?.parse().ok());
        let (promised, mut count): (usize, _) = (promised.ok_or_else(not_evenkeel)?, 0);
        while let Some(chunk) =
            tokio::time::timeout(ANSWER_WAIT, answer.chunk()).await.map_err(silent)?.map_err(unreachable)?
        {
            let whole = chunk.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| unread.len() + end + 1);
            unread.extend_from_slice(&chunk);
            for line in serde_json::Deserializer::from_slice(&unread[..whole]).into_iter() {
                let Line { key, value, value_base64, version } = line.map_err(|_| not_evenkeel())?;
                visit((&key, &decode(value, value_base64)?.ok_or_else(not_evenkeel)?, version))?;
                count += 1;
            }
            unread.drain(..whole);
        }
        // A proxy that speaks HTTP/1.0 to the server cannot tell a cut from the end.
        if count != promised {
            let message = format!("the answer ended after {count} of {promised} entries; try again");
            return Err(Refusal::new(ErrorKind::Unavailable, message).into());
        }
        Ok(version)
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str, query: &impl Serialize) -> Result<T> {
        Ok(json(self.request(Method::GET, route)?.query(query)).await?)
    }

    /// For a request that is safe to repeat.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
        wait: Duration,
    ) -> Result<T> {
        Ok(json(self.request(Method::POST, route)?.json(body).timeout(ANSWER_WAIT + wait)).await?)
    }

    pub(super) async fn put<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        Ok(json(self.request(Method::PUT, route)?.json(body)).await?)
    }

    /// For a request that commits.
    pub(super) async fn write<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        Ok(json(self.request(Method::POST, route)?.json(body)).await.map_err(|refusal| match refusal.status {
            BROKEN_OFF => {
                let detail =
                    format!("the commit may or may not have been applied, which `evenkeel log` shows: {refusal}");
                Refusal::new(ErrorKind::Indeterminate, detail)
            }
            _ => refusal,
        })?)
    }

    /// Every read is the latest, as one from the database is.
    fn request(&self, method: Method, route: &str) -> Result<RequestBuilder> {
        let request = self.client.request(method, self.base.join(&format!("v1/{route}"))?).timeout(ANSWER_WAIT);
        let request = if route == "changes" { request } else { request.header(CACHE_CONTROL, "no-cache") };
        Ok(self.token.iter().fold(request, RequestBuilder::bearer_auth))
    }
}

/// In place of a status, for a request that may have arrived and got no answer of Evenkeel's.
const BROKEN_OFF: u16 = 599;

async fn send(request: RequestBuilder) -> Result<Response, Refusal> {
    let answer = request.send().await.map_err(unreachable)?;
    let status = answer.status();
    if status.is_success() {
        return Ok(answer);
    }
    Err(match answer.json::<Refusal>().await {
        Ok(refusal) if refusal.kind == "unauthorized" => Refusal {
            detail:
                "the server has not been given a token that it accepts; set EVENKEEL_TOKEN, or give --store-token-file"
                    .to_owned(),
            ..refusal
        },
        Ok(refusal) => refusal,
        Err(_) => Refusal {
            status: if status.is_server_error() { BROKEN_OFF } else { status.as_u16() },
            ..Refusal::new(
                ErrorKind::Unavailable,
                format!("something other than Evenkeel answered {status}; check the URL, and any proxy"),
            )
        },
    })
}

async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Refusal> {
    serde_json::from_slice(&send(request).await?.bytes().await.map_err(unreachable)?).map_err(|_| not_evenkeel())
}

fn decode(text: Option<String>, base64: Option<String>) -> Result<Option<Vec<u8>>> {
    Ok(text.map(Vec::from).or(base64.map(|encoded| BASE64_STANDARD.decode(encoded)).transpose()?))
}

fn version_in(answer: &Response, header: &str) -> Result<Version> {
    let text = answer.headers().get(header).and_then(|value| value.to_str().ok()).unwrap_or_default();
    Ok(text.trim_start_matches("W/").trim_matches('"').parse().map_err(|_| not_evenkeel())?)
}

fn not_evenkeel() -> Refusal {
    Refusal::new(ErrorKind::Incompatible, "the answer is not Evenkeel's; check the URL, and any proxy".to_owned())
}

fn unreachable(cause: reqwest::Error) -> Refusal {
    let status = if cause.is_connect() { 0 } else { BROKEN_OFF };
    let cause = anyhow::Error::from(cause.without_url());
    let detail =
        format!("the server did not answer ({cause:#}); check the URL, and for a private authority set SSL_CERT_FILE");
    Refusal { status, ..Refusal::new(ErrorKind::Unavailable, detail) }
}

impl Refusal {
    fn new(kind: ErrorKind, detail: String) -> Self {
        Self { kind: kind.as_str().to_owned(), status: 0, detail, blockers: Vec::new() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Refusal {}
