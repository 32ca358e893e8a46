//! Credentials from Nango, a resolver or Vault, and the connectors that use them.

mod command;
mod connect;
mod end_to_end;
mod manual;
mod nango;
mod reconnect;
mod resolver;
mod shaping;
pub mod sheets;
mod slack;
mod spreadsheet;
mod vault;

use serde_json::{Value, json};

use self::sheets::{FakeSheets, READ_SCOPE, SHEET_ID, WRITE_SCOPE};
use crate::support::*;

/// Runs one of `tests/it/scripts`, and gives the JSON that it prints.
fn python(script: &str, input: Value) -> Value {
    let dir = TestDir::new();
    let mut command = dir.command(tool("venv/bin/python"), &[]);
    Output::of(command.arg(repository().join("tests/it/scripts").join(script)), &input.to_string()).ok().json()
}

/// The token of each request that `upstream` has had.
fn bearers(upstream: &Upstream) -> Vec<String> {
    let bearer =
        |seen: &ReceivedRequest| seen.header("authorization").unwrap().strip_prefix("Bearer ").unwrap().to_string();
    upstream.requests().iter().map(bearer).collect()
}

/// What `keyhatch credential verify` says of `key`, as `result: reason`.
fn verify(setup: &Setup) -> String {
    let line = &setup.save().keyhatch(&["credential", "verify", "key", "--json"]).json()[0];
    format!("{}: {}", line["result"].as_str().unwrap(), line["reason"].as_str().unwrap_or_default())
}

/// Has the gateway reach a server of the test's own as `host`.
fn stand_in_for(host: &str, setup: &mut Setup) -> Upstream {
    let upstream = Upstream::start_as(&setup.ca, Protocol::Http2, &[host]);
    setup.config["egress"]["connect_to"][format!("{host}:443")] = upstream.address.to_string().into();
    setup.config["egress"]["allow_private"].as_array_mut().unwrap().push(host.into());
    upstream
}

/// A Nango with an integration for reading spreadsheets and one for writing them, and no workspace in the file.
pub fn with_sheets_at_nango() -> (Setup, FakeNango, FakeSheets) {
    let mut setup = Setup::new().with_built_ins();
    let nango = FakeNango::start(&setup.ca, &["sheets-read", "sheets-write", "drive"]);
    nango.configure(&mut setup.dir);
    let sheets = FakeSheets::start(&mut setup);
    setup.config["nango"] = json!({"integrations": {"spreadsheet": {"read": "sheets-read", "write": "sheets-write"}}});
    (setup.config["workspaces"], setup.config["credentials"]) = (json!({}), json!({}));
    (setup, nango, sheets)
}

/// Stores the workspace `acme`, with one grant of `spreadsheet` that has no account.
fn grant_sheets(world: &World, tools: Value) {
    let grant = json!({"connector": "spreadsheet", "credential": null, "tools": tools});
    world.gateway.api("PUT /api/workspaces/acme", json!({"actor": "user_17", "connectors": [grant]})).ok();
}

fn start_session(world: &World) -> TestResponse {
    world.gateway.api("POST /api/connectors/session", json!({"workspace": "acme", "connector": "spreadsheet"}))
}

fn sheets_grant(world: &World) -> Value {
    world.gateway.api("GET /api/workspaces/acme/grants/spreadsheet", Value::Null).ok().json()
}

/// Goes through Connect as a user does, and gives the connection's id once it is bound.
fn connect(world: &World, nango: &FakeNango, access_token: &str, scope: &str) -> String {
    let (before, session) = (sheets_grant(world)["credential"].take(), start_session(world).ok().json());
    let id = nango.finish_session(session["token"].as_str().unwrap(), access_token, scope);
    eventually("the connection to be bound", || (sheets_grant(world)["credential"] != before).then_some(id.clone()))
}
