//! The spec. Each handler describes its own route; what many routes have in common is added here.

mod rules;

use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::access::is_open;
use crate::wire::Problem;

pub const ENTRY_BY_PATH: &str = "/v1/entries/{*key}";
pub const ENTRY_BY_QUERY: &str = "/v1/entry";

#[derive(OpenApi)]
#[openapi(
    info(title = "Evenkeel", description = "Reads come from this node's memory, and writes go to the store."),
    servers((url = "/")),
    components(schemas(Problem)),
    tags(
        (name = "read", description = "Answered from memory, as fresh as the request's headers ask"),
        (name = "write", description = "One commit each"),
        (name = "cluster", description = "Changes, and the other members"),
        (name = "history", description = "Who changed what, and undoing it"),
        (name = "admin", description = "For a token that administers"),
        (name = "session", description = "For clients that keep a mirror and caches of their own"),
        (name = "node", description = "This server"),
    )
)]
pub struct Base;

pub fn complete(spec: &utoipa::openapi::OpenApi) -> Value {
    let mut spec = json!(spec);
    spec["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    rules::add_to_bodies(&mut spec["components"]["schemas"]);
    let Some(paths) = spec["paths"].as_object_mut() else { return spec };
    if let Some(by_path) = paths.remove(ENTRY_BY_PATH) {
        paths.insert(ENTRY_BY_QUERY.to_owned(), with_key_in_query(by_path.clone()));
        paths.insert(ENTRY_BY_PATH.replace('*', ""), by_path);
    }
    for (path, methods) in paths {
        operations(methods).for_each(|operation| add_what_is_common(path, operation));
    }
    spec
}

fn operations(methods: &mut Value) -> impl Iterator<Item = &mut Value> {
    methods.as_object_mut().into_iter().flat_map(|methods| methods.values_mut())
}

fn with_key_in_query(mut methods: Value) -> Value {
    for operation in operations(&mut methods) {
        operation["operationId"] = format!("{}_by_query", operation["operationId"].as_str().unwrap_or_default()).into();
        let parameters = operation["parameters"].as_array_mut().into_iter().flatten();
        parameters.filter(|parameter| parameter["in"] == "path").for_each(|key| key["in"] = "query".into());
    }
    methods
}

fn add_what_is_common(path: &str, operation: &mut Value) {
    let headers: &[_] = match operation["tags"][0].as_str() {
        tag if tag == Some("read") || matches!(operation["operationId"].as_str(), Some("changes" | "catch_up")) => &[
            ("Evenkeel-Min-Version", "A version that the answer must reflect."),
            ("Cache-Control", "`no-cache` for the latest, `max-age=N`, or `max-stale[=N]`."),
        ],
        Some("write") => {
            &[("Idempotency-Key", "A repeat with the same key writes nothing, and gets the first version.")]
        }
        _ => &[],
    };
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    parameters.extend(headers.iter().map(|(name, description)| {
        json!({ "name": name, "in": "header", "description": description, "schema": { "type": "string" } })
    }));
    let in_path = [
        ("session", "The session's id.", json!({ "type": "string", "pattern": "^[0-9a-f]{16}$" })),
        ("version", "The commit's version.", json!({ "type": "string" })),
        ("number", "The client's number for the hold.", json!({ "type": "integer", "format": "int64", "minimum": 1 })),
    ];
    let in_path = in_path.into_iter().filter(|(name, ..)| path.contains(&format!("{{{name}}}")));
    parameters.extend(in_path.map(|(name, description, schema)| {
        json!({ "name": name, "in": "path", "required": true, "description": description, "schema": schema })
    }));
    let is_write = operation["tags"][0] == "write";
    parameters.iter_mut().for_each(|parameter| rules::add_to_parameter(parameter, is_write));
    operation["parameters"] = parameters.into();
    if matches!(path, "/v1/settle" | "/v1/sessions") {
        operation["requestBody"]["required"] = false.into();
    }
    // The empty requirement is for a server that has no token.
    operation["security"] = if is_open(path) { json!([]) } else { json!([{ "token": [] }, {}]) };
    let problem = json!({ "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
    for (class, description) in [("4XX", "The request must change."), ("5XX", "The node or the store cannot answer.")] {
        operation["responses"][class] = json!({ "description": description, "content": problem });
    }
}
