//! The protocol's official clients.

use super::*;

const PYTHON: &str = r#""$TOOLS/venv/bin/python" "$SCRIPTS/mcp_client.py""#;
const NODE: &str = r#"NODE_PATH="$TOOLS/node/node_modules" node "$SCRIPTS/mcp_client.cjs""#;

fn fixture() -> Setup {
    let mut setup = Setup::new().with_built_ins();
    setup.dir.env.insert("TOOLS".into(), built("tools").display().to_string());
    setup.dir.env.insert("SCRIPTS".into(), repository().join("tests/it/scripts").display().to_string());
    setup
}

fn drive(world: &World, client: &str, calls: Value) -> Value {
    let mut shell = world.dir.command("sh", &["-c", &format!(r#"{client} "$0""#), &calls.to_string()]);
    Output::of(shell.env("NH_MCP_URL", world.mcp_url()).env("NH_CALL_TOKEN", &world.token), "").ok().json()
}

fn lists_and_calls(client: &str, version: &str) {
    let mut setup = fixture();
    setup.connector["tools"][0]["input"]["properties"]["anything"] = json!(true);
    setup.add_tool(json!({"name": "logo", "method": "GET", "url": "https://api.test/logo"}));
    setup.add_tool(json!({"name": "archive", "method": "GET", "url": "https://api.test/archive"}));
    setup.grant()["autonomous"] = json!(false);
    setup.grant()["tools"] = json!(["get_ticket", "create_ticket", "logo", "archive"]);
    let world = setup.start();
    world.upstream.respond(|seen| match seen.target.as_str() {
        "/logo" => Reply::new(200, &b"\x89PNG"[..]).header("content-type", "image/png"),
        "/archive" => Reply::new(200, &b"\x1f\x8b"[..]),
        _ => Reply::json(200, json!({"title": "é", "echo": seen.header("authorization")})),
    });
    let calls = json!([
        ["api__get_ticket", ticket()],
        ["api__get_ticket", {"project": "web"}],
        ["api__ping", {}],
        ["api__create_ticket", {"project": "web", "title": "T"}],
        ["api__logo", {}],
        ["api__archive", {}],
    ]);
    let learnt = drive(&world, client, calls);
    assert_eq!(learnt["version"], version);
    assert_eq!(names(&learnt["tools"]), ["api__get_ticket", "api__create_ticket", "api__logo", "api__archive"]);
    assert_eq!(learnt["tools"][0]["annotations"]["readOnlyHint"], true);

    let results = &learnt["results"];
    assert_eq!(
        text(&results[0]),
        json!({"title": "é", "echo": format!("Bearer {}", "*".repeat(SECRET.len()))}).to_string()
    );
    assert_contains(&refused(&results[1], "invalid_args"), "`id`: missing");
    refused(&results[2], "not_granted");
    refused(&results[3], "approval_pending");
    assert_eq!(results[4]["content"][0]["data"], "iVBORw==");
    assert_eq!(results[5]["content"][0]["resource"]["blob"], "H4s=");

    let sent = world.upstream.requests();
    assert_eq!(
        sent.iter().map(|seen| &seen.target).collect::<Vec<_>>(),
        ["/projects/web/tickets/7", "/logo", "/archive"]
    );
    assert_eq!(sent[0].header("authorization"), Some(&*format!("Bearer {SECRET}")));
    assert!(world.records(6).iter().all(|record| record["door"] == "mcp"));
    let metrics = world.gateway.probe("/metrics").body;
    assert_contains(&metrics, r#"keyhatch_calls_total{connector="api",door="mcp",outcome="ok",tool="get_ticket"} 1"#);
}

#[test]
#[ignore = "needs Python"]
fn python_s_client_works_in_the_newer_era() {
    lists_and_calls(&format!("{PYTHON} auto"), "2026-07-28");
}

#[test]
#[ignore = "needs Python"]
fn python_s_client_works_in_the_older_era() {
    lists_and_calls(&format!("{PYTHON} legacy"), "2025-11-25");
}

#[test]
#[ignore = "needs Node"]
fn typescript_s_client_works() {
    lists_and_calls(NODE, "2025-11-25");
}

#[test]
#[ignore = "needs Node"]
fn a_client_inside_run_finds_the_door() {
    let setup = fixture();
    let script = format!(r#"{NODE} '[["api__ping", {{}}]]'"#);
    let learnt = setup.save().keyhatch(&["run", "--workspace", "acme", "--", "sh", "-c", &script]).ok().json();
    assert_eq!(text(&learnt["results"][0]), r#"{"ok":true}"#);
    assert_eq!(setup.upstream.last().target, "/ping");
}

#[test]
#[ignore = "needs Python"]
fn the_manual_s_client_runs_as_it_stands() {
    let mut setup = fixture();
    setup.config["workspaces"]["acme"]["connectors"] =
        json!([{"connector": "github", "credential": null, "tools": "*"}]);
    let manual = std::fs::read_to_string(repository().join("docs/guests/mcp-door.md")).unwrap();
    let code = manual.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    let python = tool("venv/bin/python");
    let run = ["run", "--workspace", "acme", "--mode", "mock", "--", python.to_str().unwrap(), "-c", code];
    assert_contains(&setup.save().keyhatch(&run).ok().stdout, "Login fails");
}
