//! A host starts a command, reads what it did, and revokes it.

use super::*;

fn start(world: &World, body: Value) -> (String, String) {
    let response = world.gateway.api("POST /api/commands", body);
    assert_eq!((response.status, response.header("cache-control")), (201, Some("no-store")), "{response:?}");
    let text = |key: &str| response.json()[key].as_str().unwrap().to_string();
    (text("id"), text("token"))
}

#[test]
fn a_command_gets_a_token_with_the_limits_asked_for() {
    let world = Setup::new().start();
    let started = world.gateway.api("POST /api/commands", json!({"workspace": "acme"})).ok().json();
    assert_eq!(started["env"]["NH_CALL_TOKEN"], started["token"]);
    assert_contains(started["prompt"].as_str().unwrap(), "nh list");

    let (_, token) = start(&world, json!({"workspace": "acme", "mode": "read_only"}));
    file_ticket(&world, &token, "x").refused(403, "read_only");
    let (_, token) = start(&world, json!({"workspace": "acme", "tools": ["api.ping"], "max_calls": 1, "ttl": "5m"}));
    file_ticket(&world, &token, "x").refused(403, "not_granted");
    world.ping_with(&token).ok();
    world.ping_with(&token).refused(403, "call_ceiling");
    assert_eq!(world.upstream.requests().len(), 1);

    let refused = |body| world.gateway.api("POST /api/commands", body);
    refused(json!({"workspace": "nobody"})).refused(404, "not_found");
    refused(json!({"workspace": "acme", "ttl": "48h"})).refused(422, "invalid_args");
    assert_contains(
        &refused(json!({"workspace": "acme", "tools": ["api.pign"]})).refused(422, "invalid_args"),
        "api.ping",
    );
    put(&world, "workspaces/idle", json!({"connectors": [{"connector": "api", "tools": "*"}]}));
    assert_eq!(refused(json!({"workspace": "idle"})).status, 204);
}

#[test]
fn mutated_tells_whether_a_write_may_have_left() {
    let world = gated().start();
    let (id, token) = start(&world, json!({"workspace": "acme"}));
    let report = || {
        let command = get(&world, &format!("commands/{id}"));
        (command["calls"].as_array().unwrap().len(), command["mutated"].as_bool().unwrap())
    };
    assert_eq!(report(), (0, false));
    world.ping_with(&token).ok();
    approve(&world, &pending(file_ticket(&world, &token, "x")));
    assert_eq!(report(), (2, false));
    world.upstream.respond(|_| Reply::hang_up());
    file_ticket(&world, &token, "x").refused(502, "upstream_failed");
    assert_eq!(report(), (3, true));
}

#[test]
fn a_revoked_command_stays_revoked_and_stops_no_other() {
    let mut world = Setup::new().start();
    let (id, token) = start(&world, json!({"workspace": "acme"}));
    assert_eq!(delete(&world, &format!("commands/{id}")).status, 204);
    world.ping_with(&token).refused(401, "token_revoked");
    world.ping_with(&World::token(json!({"cmd": id}))).refused(401, "token_revoked");
    world.gateway.api("POST /api/commands", json!({"workspace": "acme", "id": id})).refused(409, "conflict");
    world.gateway.kill();
    world.restart();
    world.ping_with(&token).refused(401, "token_revoked");
    assert_eq!(get(&world, &format!("commands/{id}"))["revoked"], true);
    world.upstream.assert_untouched();
    world.ping().ok();
}

#[test]
fn a_command_that_the_host_minted_is_known_by_its_workspace() {
    let world = Setup::new().start();
    let twin = team(&world, "stored-secret");
    assert_contains(&delete(&world, "commands/cmd_1").refused(404, "not_found"), "`workspace`");
    delete(&world, "commands/cmd_1?workspace=acmee").refused(404, "not_found");
    world.dir.keyhatch(&["token", "revoke", "cmd_1", "--workspace", "acme"]).ok();
    eventually("the refusal", || (world.ping().header("keyhatch-error") == Some("token_revoked")).then_some(()));
    world.ping_with(&twin).ok();
    eventually("both", || (world.gateway.api("GET /api/commands/cmd_1", Value::Null).status == 409).then_some(()));
    assert_eq!(get(&world, "commands/cmd_1?workspace=team")["revoked"], false);
}

fn example_host(runner: &str, file: &str) {
    let mut setup = Setup::new();
    let port = free_port();
    setup.config["listen"]["guest"] = json!(format!("127.0.0.1:{port}"));
    setup.config["workspaces"]["idle"] = json!({});
    let world = setup.start();
    let host = |workspace: &str, script: &str| {
        let mut command =
            world.dir.command(tool(runner), &[repository().join("examples/hosts").join(file).to_str().unwrap()]);
        command.args([workspace, "sh", "-c", script, env!("CARGO_BIN_EXE_nh")]);
        Output::of(command.env("KEYHATCH_ADMIN_URL", format!("http://{}", world.gateway.admin)), "")
    };

    let ran = host(
        "acme",
        r#"env >seen; "$0" call api ping; "$0" call api create_ticket '{"project":"web","title":"x"}'; exit 7"#,
    );
    assert_eq!((ran.code, ran.stderr.as_str()), (7, "api.ping: ok\napi.create_ticket: ok\nit wrote\n"));
    assert_eq!((ran.stdout.as_str(), world.upstream.requests().len()), (r#"{"ok":true}{"ok":true}"#, 2));
    let seen = world.dir.read("seen");
    assert!(!seen.contains(ADMIN_TOKEN) && !seen.contains(SIGNING_KEY), "{seen}");
    world
        .ping_with(seen.lines().find_map(|line| line.strip_prefix("NH_CALL_TOKEN=")).unwrap())
        .refused(401, "token_revoked");

    assert_eq!(host("idle", r#"echo "${NH_CALL_TOKEN:-none}""#).ok().stdout, "none\n");
    let unknown = host("nobody", "echo ran");
    assert_eq!(
        (unknown.code, &*unknown.stdout, &*unknown.stderr),
        (1, "", "not_found: there is no workspace `nobody`\n")
    );
}

#[test]
#[ignore = "needs Python"]
fn the_python_host_runs() {
    example_host("venv/bin/python", "host.py");
}

#[test]
#[ignore = "needs Node"]
fn the_typescript_host_runs() {
    example_host("node/node_modules/.bin/tsx", "host.ts");
}
