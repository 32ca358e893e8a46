//! Remote MCP servers as connectors.

mod conformance;
mod door;
mod fake_server;
mod hostile;
mod pins;
mod policy;
mod progress;
mod real;
mod sessions;
mod stored;

use serde_json::{Value, json};

use self::fake_server::{Server, tool};
use crate::support::*;

/// The default setup, with `api` an MCP server of the older era that has the tools `search` and `pages.create`.
fn fixture() -> (Setup, Server) {
    let mut setup = Setup::new();
    setup.connector = json!({
        "schema": 1, "id": "api", "description": "The wiki.", "kind": "mcp", "hosts": ["api.test"],
        "server_url": "https://api.test/mcp",
        "auth": {"type": "bearer", "fields": [{"key": "token", "type": "secret", "required": true, "env": "API_KEY"}]},
        "tool_kinds": {"search": "read"},
    });
    let server = Server::on(&setup.upstream);
    server.state().tools = vec![tool("search"), tool("pages.create")];
    (setup, server)
}

fn start() -> (World, Server) {
    let (setup, server) = fixture();
    (setup.start(), server)
}

fn search(world: &World) -> TestResponse {
    world.call("search", json!({"space": "eng"}))
}

fn create(world: &World) -> TestResponse {
    world.call("pages.create", json!({"space": "eng"}))
}

/// The tools of `api` that `token` is shown.
fn listed_for(world: &World, token: &str) -> Vec<String> {
    let page = world.gateway.post(token, json!({"verb": "docs", "connector": "api"})).ok().json();
    let tools = page["connectors"][0]["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

fn listed(world: &World) -> Vec<String> {
    listed_for(world, &world.token)
}

/// Has the gateway ask the server afresh, and gives what the first credential sees.
fn review(world: &World) -> Value {
    world.gateway.api("POST /api/connectors/api/discover", Value::Null).ok().json()["listings"][0].take()
}

#[track_caller]
fn assert_upstream_error(response: &TestResponse) {
    assert_eq!(response.header("keyhatch-outcome"), Some("upstream_error"), "{response:?}");
}
