//! Connectors whose hosts hold a credential's field.

mod customers;
mod declarations;
mod doors;
mod extends;

use serde_json::{Value, json};

use crate::support::*;

/// The default setup, with `api` at `{site}.wild.test`. The credential `key` is for the site `acme`.
pub fn with_sites() -> Setup {
    let mut setup = with_field("{site}.wild.test", json!({"key": "site", "type": "text", "env": "API_SITE"}));
    setup.config["credentials"]["key"]["fields"]["site"] = json!({"value": "Acme"});
    setup
}

/// The default setup, with `api` at `{host}`, which defaults to `api.test`.
pub fn with_whole_names() -> Setup {
    with_field("{host}", json!({"key": "host", "type": "text", "default": "api.test", "env": "API_HOST"}))
}

fn with_field(host: &str, field: Value) -> Setup {
    let mut setup = Setup::new();
    setup.move_to("https", host);
    setup.connector["auth"]["fields"] = json!([field, {"key": "token", "env": "API_KEY"}]);
    for site in ["acme", "beta", "theirs"] {
        setup.config["egress"]["connect_to"][format!("{site}.wild.test:443")] =
            setup.upstream.address.to_string().into();
    }
    setup.config["egress"]["allow_private"].as_array_mut().unwrap().push("*.wild.test".into());
    setup
}

/// Stores the credential `name`, with `body` over the usual keys, and a workspace `name` that uses it.
#[track_caller]
pub fn store(world: &World, name: &str, mut body: Value) -> Value {
    body["connector"] = "api".into();
    let saved = world.gateway.api(&format!("PUT /api/credentials/{name}"), body).ok().json();
    let grant = json!({"connector": "api", "credential": name, "autonomous": true, "tools": "*"});
    world.gateway.api(&format!("PUT /api/workspaces/{name}"), json!({"connectors": [grant]})).ok();
    saved
}

pub fn token_of(workspace: &str) -> String {
    World::token(json!({"ws": workspace}))
}

/// The host, target and bearer token of each request.
pub fn received(upstream: &Upstream) -> Vec<String> {
    let line = |seen: &ReceivedRequest| {
        let key = seen.header("authorization").unwrap_or("-").replace("Bearer ", "").replace(SECRET, "KEY");
        format!("{}{} {key}", seen.host, seen.target)
    };
    upstream.requests().iter().map(line).collect()
}
