//! The status page. Its files are compiled in, and it gets its data from the API like any other client.

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{OriginalUri, Path};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::Result;
use crate::wire::Problem;

/// Nothing loads from outside, and no text can become a script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
/// What must not stand in a URL inside an attribute's quotes.
const MARKUP: &AsciiSet = &CONTROLS.add(b'"').add(b'&').add(b'<').add(b'>').add(b'\\');

/// The status page.
#[utoipa::path(
    get, path = "/", tag = "node",
    responses((status = 200, description = "The page.", body = String, content_type = "text/html"))
)]
pub async fn page(OriginalUri(uri): OriginalUri) -> Response {
    let html = include_str!("../page/index.html");
    // Links are relative, so that they hold under a proxy's prefix. At `/evenkeel`, a browser resolves them from `/`.
    let html = match uri.path().rsplit('/').next().unwrap_or_default() {
        "" => Body::from(html),
        mount => html.replace("\"assets/", &format!("\"./{}/assets/", utf8_percent_encode(mount, MARKUP))).into(),
    };
    file("text/html; charset=utf-8", html)
}

/// One of the status page's files. Their names may change in any release.
#[utoipa::path(
    get, path = "/assets/{name}", tag = "node",
    params(("name" = String, Path, description = "The file's name.")),
    responses((status = 200, description = "The file."))
)]
pub async fn asset(captures: Result<Path<Vec<String>>, PathRejection>) -> Result<Response> {
    // The path that a host mounts the router at may have captures of its own, which come first.
    let name = captures.ok().and_then(|Path(mut captures)| captures.pop()).unwrap_or_default();
    Ok(match name.as_str() {
        "page.css" => file("text/css; charset=utf-8", include_str!("../page/page.css")),
        "icon.svg" => file("image/svg+xml", include_str!("../page/icon.svg")),
        "page.js" => file(SCRIPT, include_str!("../page/page.js")),
        "common.js" => file(SCRIPT, include_str!("../page/common.js")),
        "cluster.js" => file(SCRIPT, include_str!("../page/cluster.js")),
        "plot.js" => file(SCRIPT, include_str!("../page/plot.js")),
        "keys.js" => file(SCRIPT, include_str!("../page/keys.js")),
        "history.js" => file(SCRIPT, include_str!("../page/history.js")),
        "values.js" => file(SCRIPT, include_str!("../page/values.js")),
        _ => return Err(Problem::refused(StatusCode::NOT_FOUND, "the status page has no such file; load / again")),
    })
}

fn file(media_type: &'static str, text: impl Into<Body>) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, text.into()).into_response()
}
