//! The admin API and its commands, stored credentials, and the write gate.

mod api;
mod approving;
mod commands;
mod connectors;
mod credentials;
mod damaged;
mod descriptions;
mod for_command;
mod fuzz;
mod gate;
mod held_reads;
mod history;
mod lives;
mod many_approvals;
mod minting;
mod pending_writes;
mod preconditions;
mod replacing;
mod sealing;
mod waiting_guests;
mod webhook;
mod withdrawn;
mod workspaces;

use std::process::{ChildStdin, Stdio};

use serde_json::{Value, json};

pub use self::connectors::wiki;
use crate::support::*;

/// The default setup, in which writes need approval.
fn gated() -> Setup {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup
}

/// Projects are targets, and a ticket is routine unless its title starts with `URGENT`.
pub fn with_targets() -> Setup {
    let mut setup = Setup::new();
    setup.connector["targets"] = json!({"project": {"value": "{project}", "ignore_case": true}});
    setup.connector["tools"][1]["routine"] =
        json!({"when": {"properties": {"title": {"not": {"pattern": "^URGENT"}}}}});
    setup.grant()["autonomous"] = "targets".into();
    setup
}

pub fn start_with_targets(setup: Setup) -> World {
    let mut world = setup.start();
    world.token = token_for("cmd_1");
    world
}

/// Its one target is the project `web`.
fn token_for(command: &str) -> String {
    World::token(json!({"cmd": command, "targets": ["api:web"]}))
}

pub fn read_ticket(world: &World, token: &str, project: &str) -> TestResponse {
    world.gateway.call(token, "api", "get_ticket", json!({"project": project, "id": 7}))
}

fn sent(world: &World) -> Vec<String> {
    world.upstream.requests().iter().map(|seen| format!("{} {}", seen.method, seen.target)).collect()
}

/// The approval that a held call was told to wait for.
#[track_caller]
fn pending(response: TestResponse) -> String {
    response.refused(403, "approval_pending");
    response.json()["error"]["approval_id"].as_str().unwrap().into()
}

#[track_caller]
fn get(world: &World, path: &str) -> Value {
    world.gateway.api(&format!("GET /api/{path}"), Value::Null).ok().json()
}

/// One key of each item of a list.
#[track_caller]
fn listed(world: &World, path: &str, key: &str) -> Vec<Value> {
    get(world, path)["items"].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[track_caller]
fn put(world: &World, path: &str, body: Value) -> Value {
    world.gateway.api(&format!("PUT /api/{path}"), body).ok().json()
}

fn delete(world: &World, path: &str) -> TestResponse {
    world.gateway.api(&format!("DELETE /api/{path}"), Value::Null)
}

/// A request with the admin token and one more header.
fn api_with(world: &World, line: &str, header: (&str, &str), body: Value) -> TestResponse {
    world.gateway.api_with(line, &[("authorization", &format!("Bearer {ADMIN_TOKEN}")), header], body)
}

/// A workspace of `user_17` that may use these tools of `api` without approval.
fn workspace(credential: &str, tools: Value) -> Value {
    json!({"actor": "user_17", "connectors": [{"connector": "api", "credential": credential, "autonomous": true, "tools": tools}]})
}

fn credential(secret: &str) -> Value {
    json!({"connector": "api", "actor": "user_17", "fields": {"token": secret}})
}

/// Stores the credential `stored` and the workspace `team` that uses it, and gives a token for that.
fn team(world: &World, secret: &str) -> String {
    put(world, "credentials/stored", credential(secret));
    put(world, "workspaces/team", workspace("stored", json!("*")));
    World::token(json!({"ws": "team"}))
}

/// The bearer tokens of the calls to `ping`.
fn pinged_with(world: &World) -> Vec<String> {
    let pings = world.upstream.requests().into_iter().filter(|seen| seen.target == "/ping");
    pings.map(|seen| seen.header("authorization").unwrap().replace("Bearer ", "")).collect()
}

fn decide(world: &World, id: &str, verb: &str, body: Value) -> TestResponse {
    world.gateway.api(&format!("POST /api/approvals/{id}/{verb}"), body)
}

#[track_caller]
fn approve(world: &World, id: &str) {
    decide(world, id, "approve", json!({"by": "user_17"})).ok();
}

fn first_pending(world: &World) -> String {
    eventually("an approval", || listed(world, "approvals?state=pending", "id").first()?.as_str().map(String::from))
}

fn file_ticket(world: &World, token: &str, title: &str) -> TestResponse {
    world.gateway.call(token, "api", "create_ticket", json!({"project": "web", "title": title}))
}

fn writes(world: &World) -> usize {
    world.upstream.requests().iter().filter(|seen| seen.method == "POST").count()
}

fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap()
}

/// Runs `keyhatch` on a terminal and gives its keyboard. Its screen is the file `screen`, and its name is in `tty`.
pub fn on_terminal(world: &World, args: &[&str]) -> (Process, ChildStdin) {
    let spawn = r#"import pty, sys; pty.spawn(["sh", "-c", 'tty >tty; exec "$@"', "sh", *sys.argv[1:]])"#;
    let script = ["-c", spawn, env!("CARGO_BIN_EXE_keyhatch")];
    let mut command = world.dir.command(tool("venv/bin/python"), &script);
    command.args(args).stdout(std::fs::File::create(world.dir.path("screen")).unwrap());
    let mut terminal = command.stdin(Stdio::piped()).spawn().map(Process).unwrap();
    let keyboard = terminal.0.stdin.take().unwrap();
    (terminal, keyboard)
}
