//! Which handler answers which request.

mod admin;
mod cluster;
mod health;
mod history;
mod page;
mod read;
mod sessions;
mod write;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::openapi;
use crate::wire::Problem;

/// The routes, and the spec that is made from the same list.
pub fn all(has_metrics: bool) -> (Router<Arc<App>>, utoipa::openapi::OpenApi) {
    let entry = routes!(read::entry, write::put, write::delete);
    let mut router = OpenApiRouter::with_openapi(openapi::Base::openapi())
        .route(openapi::ENTRY_BY_QUERY, entry.2.clone())
        // The wildcard does not match an empty key, which deserves a better answer than "no such route".
        .route("/v1/entries/", entry.2.clone())
        .routes(entry)
        .routes(routes!(read::list))
        .routes(routes!(read::keys))
        .routes(routes!(read::export))
        .routes(routes!(write::commit))
        .routes(routes!(cluster::changes, cluster::leave))
        .routes(routes!(cluster::settle))
        .routes(routes!(cluster::nodes))
        .routes(routes!(history::log))
        .routes(routes!(history::history))
        .routes(routes!(history::show))
        .routes(routes!(history::get_at))
        .routes(routes!(history::revert))
        .routes(routes!(history::purge))
        .routes(routes!(history::retention, history::set_retention))
        .routes(routes!(admin::evict))
        .routes(routes!(admin::prune))
        .routes(routes!(admin::verify))
        .routes(routes!(admin::doctor))
        .routes(routes!(sessions::open))
        .routes(routes!(sessions::leave))
        .routes(routes!(sessions::sync))
        .routes(routes!(sessions::entries))
        .routes(routes!(sessions::catch_up))
        .routes(routes!(sessions::commit))
        .routes(routes!(sessions::take, sessions::release))
        .routes(routes!(sessions::track, admin::tracked))
        .routes(routes!(health::status))
        .routes(routes!(health::live))
        .routes(routes!(health::ready))
        .routes(routes!(health::spec))
        .routes(routes!(page::page))
        .routes(routes!(page::asset));
    if has_metrics {
        router = router.routes(routes!(health::metrics));
    }
    let (router, spec) = router.split_for_parts();
    (router.method_not_allowed_fallback(wrong_method), spec)
}

async fn wrong_method(method: Method) -> Problem {
    let detail = format!("this route does not take {method}; use a method from the Allow header");
    Problem::refused(StatusCode::METHOD_NOT_ALLOWED, detail)
}
