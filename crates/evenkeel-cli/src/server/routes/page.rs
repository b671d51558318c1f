//! The status page. Its files are inside the binary, and it gets its data from the API like any other client.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};

use crate::server::Result;
use crate::wire::Problem;

/// Nothing loads from outside, and no text can become a script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The status page.
#[utoipa::path(
    get, path = "/", tag = "node",
    responses((status = 200, description = "The page.", body = String, content_type = "text/html"))
)]
pub async fn page() -> Response {
    file("text/html; charset=utf-8", include_str!("../page/index.html"))
}

/// One of the status page's files. Their names may change in any release.
#[utoipa::path(
    get, path = "/assets/{name}", tag = "node",
    params(("name" = String, Path, description = "The file's name.")),
    responses((status = 200, description = "The file."))
)]
pub async fn asset(name: Result<Path<String>, axum::extract::rejection::PathRejection>) -> Result<Response> {
    Ok(match name.as_ref().map(|name| name.as_str()) {
        Ok("page.css") => file("text/css; charset=utf-8", include_str!("../page/page.css")),
        Ok("icon.svg") => file("image/svg+xml", include_str!("../page/icon.svg")),
        Ok("page.js") => file(SCRIPT, include_str!("../page/page.js")),
        Ok("common.js") => file(SCRIPT, include_str!("../page/common.js")),
        Ok("cluster.js") => file(SCRIPT, include_str!("../page/cluster.js")),
        Ok("plot.js") => file(SCRIPT, include_str!("../page/plot.js")),
        Ok("keys.js") => file(SCRIPT, include_str!("../page/keys.js")),
        _ => return Err(Problem::refused(StatusCode::NOT_FOUND, "the status page has no such file; load / again")),
    })
}

fn file(media_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
