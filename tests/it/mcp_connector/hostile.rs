//! An MCP server that sends oversized responses, or requests of its own.

use super::fake_server::{events, result};
use super::*;

fn with_input(name: &str, argument: Value, definitions: Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object", "properties": {"a": argument}, "$defs": definitions}})
}

#[test]
fn a_repeated_cursor_ends_the_listing() {
    let (setup, server) = fixture();
    server.quirk("tools/list", |_, request| {
        let (name, next) = if request["params"]["cursor"] == "a" { ("second", "b") } else { ("first", "a") };
        Some(Reply::json(200, result(request, json!({"tools": [tool(name)], "nextCursor": next}))))
    });
    assert_eq!(listed(&setup.start()), ["first", "second"]);
    assert_eq!(server.heard("tools/list").len(), 3);
}

#[test]
fn a_listing_past_a_limit_is_refused_and_changes_nothing() {
    let (world, server) = start();
    search(&world).ok();
    let fails_with = |page: fn(&Value) -> Value, error: &str| {
        server.quirk("tools/list", move |_, request| Some(Reply::json(200, result(request, page(request)))));
        assert_contains(review(&world)["error"].as_str().unwrap(), error);
    };
    fails_with(|request| json!({"tools": [], "nextCursor": request["id"].to_string()}), "more than 200 pages");
    fails_with(
        |_| json!({"tools": Vec::from_iter((0..1001).map(|n| json!({"name": format!("t{n}")})))}),
        "more than 1000 tools",
    );
    fails_with(|_| json!({"tools": [{"name": "a", "description": "x".repeat(4 << 20)}]}), "longer than 4 MiB");
    assert_eq!(listed(&world), ["search", "pages.create"]);
}

#[test]
fn an_answer_past_the_limit_is_refused() {
    let (mut setup, server) = fixture();
    // With no secret to look for, an unoptimised build reads this much quickly.
    setup.connector["auth"] = json!({"type": "none"});
    setup.config["credentials"] = json!({});
    *setup.grant() = json!({"connector": "api", "tools": "*"});
    let world = setup.start();
    for media_type in ["application/json", "text/event-stream"] {
        server.quirk("tools/call", move |_, _| {
            Some(Reply::new(200, vec![b':'; 17 << 20]).header("content-type", media_type))
        });
        assert_contains(&search(&world).refused(502, "upstream_failed"), "longer than 16 MiB");
    }
}

#[test]
fn a_tool_that_is_unsafe_to_check_or_show_is_left_out_and_the_rest_work() {
    let (setup, server) = fixture();
    let nested = (0..12).fold(json!({"type": "string"}), |inner, _| json!({"anyOf": [inner, {"type": "null"}]}));
    let mut doubling = json!({"d15": {"type": "string"}});
    for level in 0..15 {
        let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
        doubling[format!("d{level}")] = json!({"properties": {"left": next, "right": next}});
    }
    server.state().tools.extend([
        with_input("nested", nested, json!({})),
        with_input("doubling", json!({"$ref": "#/$defs/d0"}), doubling),
        with_input("fetching", json!({"$ref": "https://other.test/schema.json"}), json!({})),
        with_input("hiding", json!({"properties": {"b\x1b[2J": {}}}), json!({})),
        with_input("vast", r#"{"multipleOf": 1e-4000}"#.parse().unwrap(), json!({})),
        with_input("wrong", json!({"type": 7}), json!({})),
        json!({"name": "many", "inputSchema": {"required": Vec::from_iter((0..501).map(|n| n.to_string()))}}),
        tool("two words\n"),
    ]);
    let world = setup.start();
    assert_eq!(listed(&world), ["search", "pages.create"]);
    let left_out = review(&world)["left_out"].take();
    for (name, why) in [
        ("nested", "nested too deeply"),
        ("doubling", "more than 5000 parts"),
        ("fetching", "not in it"),
        ("hiding", "hidden character"),
        ("vast", "out of range"),
        ("wrong", "invalid JSON Schema"),
        ("many", "more than 500 arguments"),
        ("two words\n", "its name"),
    ] {
        assert_contains(left_out[name].as_str().unwrap(), why);
    }
    assert!(world.upstream.requests().iter().all(|seen| seen.target == "/mcp"));
}

#[test]
fn what_cannot_be_checked_cheaply_is_left_to_the_server() {
    let (setup, server) = fixture();
    // Checked as it stands, this takes twice as long for each level of the argument.
    let branch = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}, "required": ["next"]});
    let definitions = json!({"node": {"oneOf": [branch, branch]}, "id": {"type": "string", "pattern": "^[a-z]+$"}});
    server.state().tools = vec![
        with_input("tree", json!({"$ref": "#/$defs/node"}), definitions.clone()),
        with_input("word", json!({"$ref": "#/$defs/id"}), definitions),
        with_input("boundary", json!({"pattern": "^(a*\\B)*b$"}), json!({})),
        with_input("backtrack", json!({"pattern": "^(a*)*\\1(?=b)$"}), json!({})),
    ];
    let world = setup.start();
    world.call("tree", json!({"a": (0..60).fold(json!(1), |inner, _| json!({"next": inner}))})).ok();
    world.call("boundary", json!({"a": "a".repeat(100)})).ok();
    world.call("backtrack", json!({"a": "a".repeat(100)})).ok();
    world.call("tree", json!({"a": 1})).refused(422, "invalid_args");
    world.call("word", json!({"a": "A1"})).refused(422, "invalid_args");
    assert_eq!(server.state().ran.len(), 3);
}

#[test]
fn a_servers_words_stay_text_and_put_nothing_in_the_record() {
    let (setup, server) = fixture();
    server.state().tools[0]["description"] = "Find\x1b[2J\u{e0041} pages.".into();
    server.state().tools[0]["inputSchema"]["properties"]["space"] =
        json!({"type": "string", "description": "A\u{202e} space.", "audit": true});
    let world = setup.start();
    let docs = world.nh(&["docs", "api", "search"]).ok().stdout;
    assert_contains(&docs, r"Find\u{1b}[2J\u{e0041} pages.");
    assert_contains(&docs, r"A\u{202e} space.");
    search(&world).ok();
    assert!(world.records(1)[0]["resource"].get("space").is_none());
}

#[test]
fn a_servers_own_requests_are_declined_and_few() {
    let (world, server) = start();
    let ask = |method: &str| json!({"jsonrpc": "2.0", "id": method, "method": method, "params": {}});
    let methods = ["sampling/createMessage", "elicitation/create", "roots/list"];
    server.quirk("tools/call", move |_, request| {
        Some(events(&[&methods.map(ask)[..], &[ask("ping"), result(request, json!({"content": []}))]].concat()))
    });
    search(&world).ok();
    let responses = || {
        let messages = world.upstream.requests().into_iter().map(|seen| seen.text().parse::<Value>().unwrap());
        messages.filter(|message| message.get("method").is_none()).collect::<Vec<_>>()
    };
    for (response, method) in responses().iter().zip(methods) {
        assert_eq!((&response["id"], &response["error"]["code"]), (&json!(method), &json!(-32601)));
    }
    assert_eq!(responses()[3]["result"], json!({}));
    assert_contains(server.heard("initialize")[0].text(), r#""capabilities":{}"#);

    server.quirk("tools/call", move |_, _| Some(events(&vec![ask("ping"); 100])));
    search(&world).refused(502, "upstream_failed");
    assert_eq!(responses().len(), 4 + 16);
}

#[test]
fn a_check_that_would_try_many_branches_on_many_values_is_refused() {
    let (setup, server) = fixture();
    let branches = Vec::from_iter((1..2000).map(|n| json!({"const": n})));
    let list = json!({"type": "array", "items": {"$ref": "#/$defs/choice"}});
    let mut filled = list.clone();
    filled["default"] = vec![1999; 20_000].into();
    let definitions = json!({"choice": {"anyOf": branches}});
    server.state().tools =
        vec![with_input("wide", list, definitions.clone()), with_input("filled", filled, definitions)];
    let world = setup.start();

    let error = |tool, args| world.call(tool, args).refused(422, "invalid_args");
    assert_contains(&error("wide", json!({"a": vec![1999; 20_000]})), "too much to check");
    assert_contains(&error("filled", json!({})), "too much to check");
    assert_contains(&error("wide", json!({"a": vec![0; 50]})), "a.0");
    assert_contains(&error("wide", json!({"a": [1, 0]})), "a.1");
    assert_eq!(server.heard("tools/call").len(), 0);
    world.call("wide", json!({"a": vec![1999; 50]})).ok();
}

#[test]
fn a_server_s_answer_and_the_copies_of_a_call_count_against_the_workspace_s_memory() {
    let (mut setup, server) = fixture();
    setup.config["limits"] = json!({"max_args_bytes": "64KiB", "max_buffered_bytes": "1MiB"});
    server.state().tools.push(with_input("any", json!({}), json!({})));
    let world = setup.start();
    world.call("any", json!({"a": vec![0; 4000]})).refused(429, "rate_limited");
    assert_eq!(server.heard("tools/call").len(), 0);
    for (zeros, status) in [(20_000, 429), (1000, 200)] {
        let respond = move |request: &Value| result(request, json!({"content": [], "zeros": vec![0; zeros]}));
        server.quirk("tools/call", move |_, request| Some(Reply::json(200, respond(request))));
        assert_eq!(search(&world).status, status);
        server.quirk("tools/call", move |_, request| Some(events(&[respond(request)])));
        assert_eq!(search(&world).status, status);
    }
}

#[test]
fn arguments_that_only_a_branch_names_are_known_and_checked() {
    let (setup, server) = fixture();
    let by = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
    server.state().tools[0]["inputSchema"] = json!({"type": "object", "oneOf": [by("id"), by("title")]});
    let world = setup.start();
    world.call("search", json!({"title": "Home"})).ok();
    for args in [json!({"title": 7}), json!({"id": "7", "title": "Home"}), json!({"id": "7", "other": 1})] {
        world.call("search", args).refused(422, "invalid_args");
    }
    assert_eq!(server.state().ran.len(), 1);
}
