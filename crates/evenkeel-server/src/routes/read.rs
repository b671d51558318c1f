//! Reads, answered from the node's memory.

use axum::extract::{Request, State};
use axum::http::header::X_CONTENT_TYPE_OPTIONS;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::response::Response;
use bytes::Bytes;
use evenkeel::Entry;

use crate::app::AppState;
use crate::preconditions::Preconditions;
use crate::response::json_bytes;
use crate::wire::{Page, Problem};
use crate::{Result, freshness, response, target};

const DEFAULT_LIMIT: usize = 1000;

/// One value's bytes.
#[utoipa::path(
    get, path = "/v1/entries/{*key}", tag = "read", operation_id = "get_entry",
    params(
        ("key" = String, Path, description = "The key. It may hold `/`."),
        ("If-Match" = Option<String>, Header, nullable = false, description = "Versions, at one of which the entry must be."),
        ("If-None-Match" = Option<String>, Header, nullable = false, description = "A version that the caller holds."),
    ),
    responses(
        (status = 200, description = "The value.", content_type = "application/octet-stream", headers(
            ("ETag" = String, description = "The version that last wrote the entry."),
            ("Evenkeel-Version" = String, description = "The version that was read."),
        )),
        (status = 304, description = "The caller holds the present value."),
    )
)]
pub async fn entry(State(app): AppState, request: Request) -> Result<Response> {
    // The extractors for the URL and the headers would copy them.
    let (request, _) = request.into_parts();
    let key = target::key(&request.uri)?;
    let snapshot = freshness::snapshot(&app, &request.headers).await?;
    let answer = match snapshot.try_get(&key)? {
        Some(entry) => value(&request.headers, entry),
        None => Err(Problem::no_entry(&key)),
    };
    Ok(response::at_version(snapshot.version(), answer))
}

/// One page of the entries under a prefix.
#[utoipa::path(
    get, path = "/v1/entries", tag = "read", operation_id = "list_entries",
    params(
        ("prefix" = Option<String>, Query, description = "What the keys begin with."),
        ("after" = Option<String>, Query, description = "The last page's `next`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 10000, description = "From 1 to 10,000. The default is 1,000."),
    ),
    responses((status = 200, description = "A page, which stops early at 16 MiB.", body = Page))
)]
pub async fn list(State(app): AppState, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let [prefix, after, limit] = target::query(&uri, ["prefix", "after", "limit"])?;
    let limit = limit.map_or(Ok(DEFAULT_LIMIT), |limit| {
        limit.parse().map_err(|_| Problem::invalid(format!("{limit:?} is not a limit; ask for 1 to 10,000 entries")))
    })?;
    let page = freshness::snapshot(&app, &headers).await?.page(&prefix.unwrap_or_default(), after.as_deref(), limit)?;
    let items = page.entries.iter().map(|entry| json_bytes(entry.key().as_bytes()) + json_bytes(entry.value()));
    let (version, estimate) = (page.version, response::list_bytes(items));
    let list = response::list(&app, estimate, move || serde_json::to_vec(&Page::from(&page))).await?;
    Ok(response::at_version(version, list))
}

fn value(request: &HeaderMap, entry: &Entry) -> Result<Response> {
    if Preconditions::for_read(request)?.is_held(Some(entry.version()))? {
        return Ok(response::tagged(entry.version(), StatusCode::NOT_MODIFIED));
    }
    let mut response = response::tagged(entry.version(), Bytes::from_owner(Value(entry.clone())));
    // A value is anyone's bytes, and a browser must not run it as a page or a script.
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

/// Lends the mirror's own bytes to the response, so that no value is copied.
struct Value(Entry);

impl AsRef<[u8]> for Value {
    fn as_ref(&self) -> &[u8] {
        self.0.value()
    }
}
