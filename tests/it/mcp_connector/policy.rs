//! A discovered tool is decided, held, counted, scrubbed and recorded like a declared one.

use super::fake_server::{events, result};
use super::*;

#[test]
fn nh_lists_explains_and_calls_in_either_era_and_either_encoding() {
    for (is_modern, streams) in [(false, false), (false, true), (true, false), (true, true)] {
        let (setup, server) = fixture();
        server.state().is_modern = is_modern;
        server.state().streams = streams;
        server.state().tools.push(tool("third"));
        let world = setup.start();
        let list = world.nh(&["list"]).ok().stdout;
        for line in ["search(space, …) About search.", "pages.create(space, …) [write]", "third(space, …) [write]"]
        {
            assert_contains(&list, line);
        }
        assert_contains(&world.nh(&["docs", "api", "search"]).ok().stdout, "space: string (required)");
        let response = world.nh(&["call", "api", "pages.create", r#"{"space":"eng"}"#]).ok().json();
        assert_eq!(response["content"][0]["text"], "Done.");
        assert_eq!(server.state().ran, [json!({"name": "pages.create", "arguments": {"space": "eng"}})]);
        assert_eq!(server.heard("tools/list").len(), 3, "three pages, once");
        assert_eq!(server.heard("initialize").len(), usize::from(!is_modern));
        let bearer = format!("Bearer {SECRET}");
        assert!(world.upstream.requests().iter().all(|seen| seen.header("authorization") == Some(&bearer)));
    }
}

#[test]
fn the_schema_the_grant_the_mode_and_the_ceiling_hold() {
    let (mut setup, server) = fixture();
    server.state().tools.push(tool("purge"));
    setup.grant()["tools"] = json!(["search", "pages.create"]);
    setup.grant()["where"] = json!({"space": "eng"});
    let world = setup.start();
    assert_contains(&world.call("search", json!({"space": 7})).refused(422, "invalid_args"), "expected string");
    world.call("search", json!({"space": "eng", "other": 1})).refused(422, "invalid_args");
    world.call("search", json!({"space": "hr"})).refused(403, "constraint");
    world.call("purge", json!({"space": "eng"})).refused(403, "not_granted");
    let as_token = |claims| world.gateway.call(&World::token(claims), "api", "pages.create", json!({"space": "eng"}));
    as_token(json!({"mode": "read_only"})).refused(403, "read_only");
    as_token(json!({"tools": ["api.search"]})).refused(403, "not_granted");
    assert_eq!(as_token(json!({"mode": "mock"})).ok().json(), json!({"content": []}));
    assert_eq!(server.heard("tools/call").len(), 0);

    as_token(json!({"max_calls": 1})).ok();
    as_token(json!({"max_calls": 1})).refused(403, "call_ceiling");
    assert_eq!(server.heard("tools/call").len(), 1);
    let record = &world.records(9)[7];
    let fields = ["connector", "tool", "credential", "host", "path", "outcome"].map(|field| &record[field]);
    assert_eq!(fields, ["api", "pages.create", "key", "api.test", "/mcp", "ok"]);
    assert_eq!(record["mutating"], true);
}

#[test]
fn an_argument_that_the_schema_leaves_open_cannot_stand_in_for_a_limited_one() {
    let (mut setup, server) = fixture();
    server.state().tools[0]["inputSchema"]["additionalProperties"] = true.into();
    setup.grant()["where"] = json!({"space": "eng"});
    let world = setup.start();
    world.call("search", json!({"space": "eng", "SPACE": "hr"})).refused(422, "invalid_args");
    world.call("search", json!({"space": "eng", "sort": "new"})).ok();
    assert_eq!(server.state().ran, [json!({"name": "search", "arguments": {"space": "eng", "sort": "new"}})]);
}

#[test]
fn a_write_waits_for_a_person_and_is_then_sent_once() {
    let (mut setup, server) = fixture();
    setup.grant()["autonomous"] = false.into();
    let world = setup.start();
    search(&world).ok();
    let held = create(&world);
    held.refused(403, "approval_pending");
    assert_eq!(server.state().ran.len(), 1);
    let id = held.json()["error"]["approval_id"].as_str().unwrap().to_string();
    world.gateway.api(&format!("POST /api/approvals/{id}/approve"), Value::Null).ok();
    world.call("pages.create", json!({"space": "hr"})).refused(403, "approval_pending");
    create(&world).ok();
    assert_eq!(create(&world).status, 403);
    assert_eq!(server.state().ran.len(), 2);
}

#[test]
fn a_tool_writes_unless_the_declaration_says_otherwise() {
    for (is_trusted, expected) in
        [(false, ["write", "write", "write", "send"]), (true, ["read", "delete", "write", "send"])]
    {
        let (mut setup, server) = fixture();
        let hinted =
            |name, hint: &str| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {hint: true}});
        server.state().tools =
            vec![hinted("a", "readOnlyHint"), hinted("b", "destructiveHint"), tool("c"), hinted("d", "readOnlyHint")];
        setup.connector["trust_annotations"] = is_trusted.into();
        setup.connector["tool_kinds"] = json!({"d": "send"});
        let world = setup.start();
        let page = world.gateway.post(&world.token, json!({"verb": "list"})).ok().json();
        assert_eq!([0, 1, 2, 3].map(|index| &page["connectors"][0]["tools"][index]["kind"]), expected);
        let read_only = world.gateway.call(&World::token(json!({"mode": "read_only"})), "api", "a", json!({}));
        assert_eq!((read_only.status == 200, server.state().ran.len()), (is_trusted, usize::from(is_trusted)));
    }
}

#[test]
fn every_kind_of_failure_is_an_upstream_error() {
    let (world, server) = start();
    let fails_with = |reply: fn(&Value) -> Reply, text: &str| {
        server.quirk("tools/call", move |_, request| Some(reply(request)));
        let output = world.nh(&["call", "api", "search", r#"{"space":"eng"}"#]);
        assert_eq!(output.code, 1, "{output:?}");
        assert_contains(&output.stdout, text);
    };
    fails_with(
        |request| {
            events(&[result(request, json!({"isError": true, "content": [{"type": "text", "text": "Locked."}]}))])
        },
        "Locked.",
    );
    fails_with(
        |request| Reply::json(200, json!({"id": request["id"], "error": {"code": -32602, "message": "Unknown."}})),
        "-32602",
    );
    fails_with(|request| Reply::json(200, result(request, json!({"resultType": "input_required"}))), "does not give");
    fails_with(|_| Reply::new(429, "Slow down."), "Slow down.");
    assert!(world.records(4).iter().all(|record| record["outcome"] == "upstream_error"));
    assert_eq!(server.heard("tools/call").len(), 4);
}

#[test]
fn the_secret_is_scrubbed_from_listings_results_and_errors() {
    let (setup, server) = fixture();
    server.state().tools[0]["description"] = format!("Your key is {SECRET}.").into();
    let mut world = setup.start();
    let stars = "*".repeat(SECRET.len());
    assert_contains(&world.nh(&["docs", "api", "search"]).ok().stdout, &format!("Your key is {stars}."));
    server.quirk("tools/call", |_, request| Some(events(&[result(request, json!({"content": [], "key": SECRET}))])));
    assert_eq!(search(&world).ok().json()["key"], stars);
    let hex: String = SECRET.bytes().map(|byte| format!("\n{byte:02x}")).collect();
    server.quirk("tools/call", move |_, request| Some(events(&[result(request, json!({"content": [], "key": hex}))])));
    assert_eq!(search(&world).ok().json()["key"], format!("\n{}", "*".repeat(4 * SECRET.len() - 2)));
    server.quirk("tools/call", |_, _| Some(Reply::new(500, SECRET)));
    assert_eq!(search(&world).body, stars);
    world.assert_never_kept(SECRET);
}

#[test]
fn the_address_guard_applies() {
    let (mut setup, _) = fixture();
    setup.config["egress"]["allow_private"] = json!([]);
    let world = setup.start();
    search(&world).refused(403, "private_address");
    world.upstream.assert_untouched();
}

#[test]
fn a_guests_own_request_to_the_server_is_never_sent() {
    let (mut world, server) = start();
    let grant =
        json!({"connector": "api", "credential": "key", "autonomous": true, "tools": "*", "routes": ["POST /mcp"]});
    let refused = world.gateway.api("PUT /api/workspaces/other", json!({"actor": "user_17", "connectors": [grant]}));
    assert_contains(&refused.body, "would let every tool through");
    search(&world).ok();
    let before = world.upstream.requests().len();

    let ca = TestResponse::from(http().get(format!("http://{}/ca.pem", world.gateway.guest)).call().unwrap()).ok().body;
    world.dir.write("gateway.pem", ca);
    let proxy = format!("http://guest:{}@{}", world.token, world.gateway.guest);
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search", "arguments": {"space": "eng"}}});
    // The second looks like the tool's arguments, as a declared tool's request would.
    for body in [call.to_string(), json!({"space": "eng"}).to_string()] {
        let args = ["--silent", "--proxy", &proxy, "--cacert", "gateway.pem", "--json", &body, "https://api.test/mcp"];
        assert_contains(&Output::of(&mut world.dir.command("curl", &args), "").stdout, "not_granted");
        let direct = http().post(format!("http://{}/to/api/mcp", world.gateway.guest));
        let direct = direct.header("authorization", format!("Bearer {}", world.token)).content_type("application/json");
        TestResponse::from(direct.send(&body).unwrap()).refused(403, "not_granted");
    }
    world.gateway.stop();
    assert_eq!((world.upstream.requests().len(), server.state().ran.len()), (before, 1));
}

#[test]
fn the_operator_sees_the_tools_before_any_guest_asks() {
    let (mut world, server) = start();
    eventually("the tools", || {
        world.gateway.api("GET /api/authority", Value::Null).ok().body.contains("pages.create").then_some(())
    });
    assert_contains(&world.gateway.api("GET /api/connectors", Value::Null).ok().body, "About pages.create.");
    world.gateway.stop();
    assert_contains(&world.dir.keyhatch(&["connector", "show", "api"]).ok().stdout, "pages.create  write");
    assert_contains(&world.dir.keyhatch(&["authority"]).ok().stdout, "pages.create");
    let explained = world.dir.keyhatch(&["explain", "--workspace", "acme", "api", "search", r#"{"space":"eng"}"#]).ok();
    assert_contains(
        &explained.stdout,
        r#""method":"tools/call","params":{"name":"search","arguments":{"space":"eng"}}"#,
    );
    assert_contains(&explained.stdout, "authorization: Bearer ***");
    assert_eq!(server.heard("tools/call").len(), 0);
}

#[test]
fn run_discovers_by_itself_and_keeps_its_pins() {
    let (setup, server) = fixture();
    let run = |space: &str| {
        let script =
            format!(r#"echo "$NH_PROMPT"; {} call api search '{{"space":"{space}"}}'"#, env!("CARGO_BIN_EXE_nh"));
        setup.save().keyhatch(&[
            "run",
            "--no-isolation",
            "--with",
            "api",
            "--where",
            "space=eng",
            "--",
            "sh",
            "-c",
            &script,
        ])
    };
    let first = run("eng").ok().stdout;
    assert_contains(&first, "Connected: api");
    assert_contains(&first, "Done.");
    assert_contains(&run("hr").stderr, "constraint");
    server.state().tools[0]["description"] = "Something else.".into();
    assert_contains(&run("eng").stderr, "is withheld");
    assert_eq!(server.state().ran.len(), 1);
    assert_contains(&setup.dir.keyhatch(&["connector", "accept", "api", "--yes"]).ok().stdout, "api with env:api");
    run("eng").ok();
}

#[test]
fn the_keys_for_servers_are_refused_elsewhere() {
    let mut setup = Setup::new();
    setup.connector["trust_annotations"] = true.into();
    let output = setup.save().keyhatch(&["check"]);
    assert_eq!(output.code, 1);
    assert_contains(&(output.stdout + &output.stderr), "`trust_annotations` needs `kind: mcp`");
}

#[test]
fn a_tool_whose_routine_names_an_unknown_argument_is_left_out() {
    let (mut setup, server) = fixture();
    setup.connector["targets"] = json!({"space": {"value": "{space}"}});
    setup.connector["tool_routine"] = json!({"pages.create": {"when": {"properties": {"spcae": {"const": "drafts"}}}}});
    setup.grant()["autonomous"] = "targets".into();
    let mut world = setup.start();
    world.token = World::token(json!({"targets": ["api:eng"]}));
    create(&world).refused(403, "not_granted");
    assert_eq!(server.heard("tools/call").len(), 0);
    search(&world).ok();
}

#[test]
fn targets_hold_for_a_servers_tools() {
    let (mut setup, server) = fixture();
    server.state().tools.push(tool("purge"));
    setup.connector["targets"] = json!({"space": {"value": "{space}"}});
    setup.connector["tool_routine"] = json!({"pages.create": true});
    setup.grant()["autonomous"] = "targets".into();
    let mut world = setup.start();
    world.token = World::token(json!({"targets": ["api:eng"]}));
    for (tool, space) in [("search", "hr"), ("pages.create", "hr"), ("purge", "eng")] {
        assert_eq!(world.call(tool, json!({"space": space})).header("keyhatch-error"), Some("approval_pending"));
    }
    assert_eq!(server.heard("tools/call").len(), 0);
    search(&world).ok();
    create(&world).ok();
    assert_eq!(server.heard("tools/call").len(), 2);
}
