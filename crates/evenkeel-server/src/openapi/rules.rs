//! What the server demands of a request beyond its types, so that whatever the spec allows is taken.

use serde_json::{Value, json};

const VERSION: &str = "[0-7][0-9a-f]{15}-(0|[1-9][0-9]{0,17})-[0-7][0-9a-f]{15}";
/// The usual ways to write up to ten minutes.
const WAIT: &str = "[0-5]?[0-9]{1,5}ms|[0-5]?[0-9]{1,2}s|600s|[0-9]m([0-5]?[0-9]s)?|10m";
const BASE64: &str = "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?";

pub fn add_to_parameter(parameter: &mut Value, is_write: bool) {
    let rule = match parameter["name"].as_str().unwrap_or_default() {
        "key" | "follower" | "author" => name(),
        "message" => with(pattern(r"[\s\S]*"), json!({ "maxLength": 4096 })),
        "prefix" | "after" => prefix(),
        "since" => pattern(&format!("({VERSION})?")),
        "wait" => pattern(&format!("({WAIT})?")),
        "Evenkeel-Min-Version" | "version" => pattern(VERSION),
        "Idempotency-Key" => with(pattern(r#"[!#-~][ -~]*|"[ -~]+""#), json!({ "maxLength": 1024 })),
        "If-Match" | "If-None-Match" if is_write => {
            let tag = format!(r#"(W/)?("[!#-~]*"|{VERSION})"#);
            pattern(&format!(r"\*|{tag}( *, *{tag})*"))
        }
        "If-Match" | "If-None-Match" | "Cache-Control" => pattern(r"[\t -~]*"),
        _ => return,
    };
    parameter["schema"] = with(parameter["schema"].take(), rule);
}

pub fn add_to_bodies(schemas: &mut Value) {
    let string = || json!({ "type": "string" });
    for (schema, field, rule) in [
        ("CommitRequest", "ops", json!({ "uniqueItems": true })),
        ("Condition", "key", with(name(), string())),
        ("Condition", "version", with(pattern(VERSION), string())),
        ("Condition", "exists", json!({ "type": "boolean" })),
        ("Condition", "prefix", with(prefix(), string())),
        ("Condition", "unchanged_since", with(pattern(VERSION), string())),
        ("Operation", "key", prefix()),
        ("Operation", "value_base64", pattern(BASE64)),
        ("SettleRequest", "version", pattern(VERSION)),
        ("SettleRequest", "prefix", prefix()),
        ("SettleRequest", "timeout", pattern(WAIT)),
        ("VerifyRequest", "timeout", pattern(WAIT)),
        ("RevertRequest", "version", pattern(VERSION)),
        ("RevertRequest", "author", name()),
        ("CommitRequest", "author", name()),
        ("PurgeRequest", "key", name()),
    ] {
        let field = &mut schemas[schema]["properties"][field];
        *field = with(field.take(), rule);
    }

    let pairs = [["key", "version"], ["key", "exists"], ["prefix", "unchanged_since"]];
    schemas["Condition"]["oneOf"] = pairs.map(|pair| json!({ "required": pair, "maxProperties": 2 })).into();

    let operation = |ops: &[&str], least_key: u8, value: Option<&str>| {
        let none = json!({ "type": "null" });
        let mut fields =
            json!({ "op": { "enum": ops }, "key": { "minLength": least_key }, "value": none, "value_base64": none });
        value.inspect(|value| fields[value] = string());
        json!({ "properties": fields, "required": value.as_slice() })
    };
    schemas["Operation"]["oneOf"] = json!([
        operation(&["put"], 1, Some("value")),
        operation(&["put"], 1, Some("value_base64")),
        operation(&["delete", "touch"], 1, None),
        operation(&["delete_prefix", "touch_prefix"], 0, None),
    ]);
}

/// A schema counts characters, so it cannot say that the limit is in bytes.
fn prefix() -> Value {
    with(pattern(r"[^\x00-\x1f\x7f-\x9f]*"), json!({ "maxLength": 1024 }))
}

fn name() -> Value {
    with(pattern(r"[^\x00-\x1f\x7f-\x9f]+"), json!({ "minLength": 1, "maxLength": 1024 }))
}

fn pattern(whole: &str) -> Value {
    json!({ "pattern": format!("^({whole})$") })
}

fn with(mut schema: Value, rule: Value) -> Value {
    if let (Some(schema), Value::Object(rule)) = (schema.as_object_mut(), rule) {
        schema.extend(rule);
    }
    schema
}
