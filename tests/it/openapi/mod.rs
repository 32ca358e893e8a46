//! `connector import-openapi`.

mod bodies;
mod command;
mod dialects;
mod odd_input;
mod parameters;
mod prism;
mod real;
mod schemas;
mod security;
mod servers;

use serde_json::{Value, json};

use crate::support::*;

const IMPORT: [&str; 5] = ["connector", "import-openapi", "description", "--id", "api"];

fn openapi(paths: Value) -> Value {
    json!({"openapi": "3.0.3", "info": {"title": "T", "version": "1"}, "servers": [{"url": "https://api.test"}], "paths": paths})
}

fn swagger(paths: Value) -> Value {
    json!({"swagger": "2.0", "info": {"title": "T", "version": "1"}, "host": "api.test", "paths": paths})
}

/// The one operation `t`: a POST to `/t` that takes `content`.
fn posting(content: Value) -> Value {
    openapi(json!({"/t": {"post": {"operationId": "t", "requestBody": {"required": true, "content": content}}}}))
}

fn posting_json(schema: Value, schemas: Value) -> Value {
    let mut description = posting(json!({"application/json": {"schema": schema}}));
    description["components"] = json!({"schemas": schemas});
    description
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn import(dir: &TestDir, description: impl ToString, flags: &[&str]) -> Output {
    dir.write("description", description.to_string());
    dir.keyhatch(&[&IMPORT, flags].concat())
}

fn declaration(description: impl ToString, flags: &[&str]) -> Value {
    import(&TestDir::new(), description, &[flags, &["--json"]].concat()).ok().json()
}

/// The error of an import that fails.
#[track_caller]
fn failure(description: impl ToString, flags: &[&str]) -> String {
    let output = import(&TestDir::new(), description, flags);
    assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{}", output.stderr);
    output.stderr
}

/// A gateway whose connector `api` is the importer's YAML, and what the importer said.
fn start(mut setup: Setup, description: impl ToString, flags: &[&str]) -> (World, String) {
    let output = import(&setup.dir, description, flags).ok();
    setup.dir.write("imported.yaml", output.stdout);
    setup.config["connectors"][0] = "imported.yaml".into();
    (setup.start(), output.stderr)
}

fn serving(description: impl ToString) -> World {
    start(Setup::new(), description, &[]).0
}

#[track_caller]
fn sent(world: &World, tool: &str, args: Value) -> ReceivedRequest {
    world.call(tool, args).ok();
    world.upstream.last()
}

/// Asserts that `args` go to `t` as its JSON body, just as they are.
#[track_caller]
fn assert_passes(world: &World, args: Value) {
    assert_eq!(sent(world, "t", args.clone()).text(), args.to_string());
}

#[track_caller]
fn assert_refused(world: &World, tool: &str, args: Value) {
    let before = world.upstream.requests().len();
    world.call(tool, args).refused(422, "invalid_args");
    assert_eq!(world.upstream.requests().len(), before);
}

fn tool_names(declaration: &Value) -> Vec<&str> {
    declaration["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}
