//! The headers that answers and failures carry.

use axum::Json;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use evenkeel::Version;

use super::headers;
use crate::wire::Problem;

const NO_CACHE: HeaderValue = HeaderValue::from_static("no-cache");

/// Marks an answer as true of the namespace at `version`. A cache on the way must ask again before it reuses it.
pub fn at_version(version: Version, answer: impl IntoResponse) -> Response {
    let mut response = with_header(answer, headers::VERSION, version.to_string());
    response.headers_mut().insert(CACHE_CONTROL, NO_CACHE);
    response
}

/// Gives an answer the version of its entry as the entity tag.
pub fn tagged(version: Version, answer: impl IntoResponse) -> Response {
    with_header(answer, ETAG, format!("\"{version}\""))
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let headers = [(CONTENT_TYPE, HeaderValue::from_static("application/problem+json")), (CACHE_CONTROL, NO_CACHE)];
        (status, headers, Json(self)).into_response()
    }
}

fn with_header(answer: impl IntoResponse, name: HeaderName, value: String) -> Response {
    ([(name, value)], answer).into_response()
}
