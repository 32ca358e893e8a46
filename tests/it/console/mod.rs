//! The console, in Chromium and over plain HTTP.

mod activity;
mod answers;
mod approval_link;
mod browser;
pub mod client;
mod connecting;
mod damaged;
mod escaping;
mod granting;
mod guards;
mod host_fields;
mod host_questions;
mod lives;
mod outcomes;
mod permissions;
mod readiness;
mod replacing;
mod sessions;
mod suggestions;
mod test_runs;

use serde_json::{Value, json};

use self::client::{Client, between};
use crate::support::*;

const APPROVER: &str = "an-approver-token-of-32-bytes-or-more";

#[track_caller]
fn api(world: &World, line: &str, body: Value) -> Value {
    let response = world.gateway.api(line, body).ok();
    if response.body.is_empty() { Value::Null } else { response.json() }
}

/// The default setup, with an approver's token, and with a stored workspace `team` that has `tools` of `api`.
fn with_team(mut setup: Setup, tools: Value) -> World {
    setup.dir.env.insert("KEYHATCH_APPROVER_TOKEN".into(), APPROVER.into());
    let world = setup.start();
    let grant = json!({"connector": "api", "credential": "key", "tools": tools});
    api(&world, "PUT /api/workspaces/team", json!({"actor": "user_17", "connectors": [grant]}));
    world
}

fn team_grant(world: &World) -> Value {
    api(world, "GET /api/workspaces/team/grants/api", Value::Null)
}

fn team_calls(world: &World, tool: &str, args: Value) -> TestResponse {
    world.gateway.call(&World::token(json!({"ws": "team"})), "api", tool, args)
}

/// Has a write of `team` held, and gives its approval's id.
fn held_write(world: &World, title: &str) -> String {
    let response = team_calls(world, "create_ticket", json!({"project": "web", "title": title}));
    response.refused(403, "approval_pending");
    response.json()["error"]["approval_id"].as_str().unwrap().into()
}

/// A connector called `big`, with a thousand tools.
fn big_connector() -> Value {
    let tool = |number: usize| {
        let (verb, method) = [("get", "GET"), ("list", "GET"), ("update", "PUT"), ("delete", "DELETE")][number % 4];
        json!({
            "name": format!("{verb}_widget_{number}"), "description": format!("Widget number {number}."), "method": method,
            "url": format!("https://api.test/widgets/{number}/{{id}}"),
            "input": {"properties": {"id": {"type": "string"}}, "required": ["id"]},
        })
    };
    let tools: Vec<_> = (0..1000).map(tool).collect();
    json!({"schema": 1, "id": "big", "name": "Widgets", "hosts": ["api.test"], "auth": {"type": "bearer"}, "tools": tools})
}

fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap()
}

/// Puts made-up records straight into the log. Each overrides fields of a plain successful read.
fn plant(world: &World, records: impl Iterator<Item = (i64, Value)>) {
    let mut database = database(world);
    let transaction = database.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate).unwrap();
    let sql = "INSERT INTO entries (chain, position, kind, id, time, workspace, command, body, mac) VALUES (99, 0, ?, ?, ?, ?, ?, ?, x'')";
    for (number, (seconds_ago, fields)) in records.enumerate() {
        let time = jiff::Timestamp::from_second(now() - seconds_ago).unwrap();
        let mut record = json!({
            "id": format!("call_{number}"), "time": time, "workspace": "acme", "command": "cmd_1", "door": "shim",
            "connector": "api", "tool": "ping", "mutating": false, "outcome": "ok", "duration_ms": 10.0, "count": 1,
        });
        record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let text = |key: &str| record[key].as_str();
        let row = (
            text("kind").unwrap_or("call"),
            text("id"),
            time.as_microsecond(),
            text("workspace"),
            text("command"),
            record.to_string(),
        );
        transaction.prepare_cached(sql).unwrap().execute(row).unwrap();
    }
    transaction.commit().unwrap();
}
