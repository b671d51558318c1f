//! The server takes what its spec allows.

use anyhow::{Context, Result, anyhow};
use evenkeel_lab::Server;
use proptest::strategy::{Strategy, ValueTree};
use proptest::string::string_regex;
use proptest::test_runner::TestRunner;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{lone_server, send};

const SAMPLES: usize = 10;

#[tokio::test]
async fn every_parameter_has_a_rule_and_what_meets_it_is_taken() -> Result<()> {
    let (server, mut runner) = (lone_server().await?, TestRunner::deterministic());
    let spec = spec(&server).await?;
    for path in ["/v1/entry", "/v1/entries", "/v1/changes", "/readyz"] {
        for (method, operation) in spec["paths"][path].as_object().context("a path has no methods")? {
            let method: Method = method.to_uppercase().parse()?;
            for _ in 0..SAMPLES {
                let mut request = server.request(method.clone(), path);
                for parameter in operation["parameters"].as_array().context("there are no parameters")? {
                    let name = parameter["name"].as_str().unwrap_or_default();
                    let value =
                        sample(&parameter["schema"], &mut runner).with_context(|| format!("{name} of {path}"))?;
                    request = match parameter["in"].as_str() {
                        // A version from elsewhere ends the request before the rest of it is judged.
                        _ if name == "Evenkeel-Min-Version" && path != "/readyz" => request,
                        Some("header") => request.header(name, value),
                        _ => request.query(&[(name, value)]),
                    };
                }
                let answer = send(request).await?;
                assert!(matches!(answer.status, 200 | 304 | 404 | 409 | 412), "{method} {path}: {answer:?}");
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_shape_of_a_condition_and_an_operation_in_the_spec_is_taken() -> Result<()> {
    let (server, mut runner) = (lone_server().await?, TestRunner::deterministic());
    let spec = spec(&server).await?;
    for (name, shapes) in [("Condition", 3), ("Operation", 4)] {
        let schema = &spec["components"]["schemas"][name];
        let listed = schema["oneOf"].as_array().context("the spec allows any mix of fields")?;
        assert_eq!(listed.len(), shapes);
        for shape in listed.iter().cycle().take(shapes * SAMPLES) {
            let mut item = json!({});
            for field in shape["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                item[field] = match field {
                    "exists" | "value" => json!({"exists": true, "value": "any"})[field].take(),
                    _ => sample(&schema["properties"][field], &mut runner)?.into(),
                };
            }
            let body = if name == "Condition" {
                json!({"if": [item], "ops": [{"op": "touch", "key": "k"}]})
            } else {
                (item["op"], item["key"]) = (shape["properties"]["op"]["enum"][0].clone(), json!("k"));
                json!({"ops": [item]})
            };
            let answer = send(server.post("/v1/commit").json(&body)).await?;
            assert!(matches!(answer.status, 200 | 409 | 412), "{body}: {answer:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_settle_needs_no_body_in_the_spec_or_on_the_server() -> Result<()> {
    let server = lone_server().await?;
    assert_eq!(spec(&server).await?["paths"]["/v1/settle"]["post"]["requestBody"]["required"], false);
    send(server.post("/v1/settle")).await?.version().map(drop)
}

async fn spec(server: &Server) -> Result<Value> {
    send(server.get("/openapi.json")).await?.json()
}

/// A text that meets the schema's pattern, or one end of its range.
fn sample(schema: &Value, runner: &mut TestRunner) -> Result<String> {
    let pattern = match (schema["pattern"].as_str(), &schema["minimum"], &schema["maximum"]) {
        (Some(pattern), ..) => pattern.trim_start_matches('^').trim_end_matches('$').to_owned(),
        (None, Value::Number(least), Value::Number(most)) => format!("{least}|{most}"),
        _ => return Err(anyhow!("{schema} allows anything")),
    };
    Ok(string_regex(&pattern)?.new_tree(runner).map_err(|reason| anyhow!("{reason}"))?.current())
}
