//! The gateway as an MCP server.

mod clients;
mod protocol;
mod results;
mod tools;

use serde_json::{Value, json};

use crate::support::*;

fn names(tools: &Value) -> Vec<&str> {
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

fn listed(world: &World) -> Value {
    world.mcp("tools/list", json!({}))["tools"].take()
}

/// The text blocks of a tool's result.
fn text(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap().iter();
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

/// Asserts that the result is a refusal with `code`, in words for a model that has no `nh`, and gives those.
#[track_caller]
fn refused(result: &Value, code: &str) -> String {
    let text = text(result);
    assert!(result["isError"] == true && text.starts_with(&format!("{code}: ")), "{result}");
    assert!(text.contains("\nhint: ") && !text.contains("`nh") && !text.contains("--wait"), "{text}");
    text
}

fn ticket() -> Value {
    json!({"project": "web", "id": 7})
}
