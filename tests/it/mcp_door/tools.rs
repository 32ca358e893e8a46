//! Which tools are offered, and under what names.

use super::*;

fn plain(name: &str, kind: &str) -> Value {
    json!({"name": name, "method": "POST", "url": format!("https://api.test/{name}"), "kind": kind})
}

#[test]
fn hints_and_schemas_say_what_the_gateway_enforces() {
    let mut setup = Setup::new();
    for kind in ["list", "send", "delete"] {
        setup.add_tool(plain(kind, kind));
    }
    setup.add_tool(json!({"name": "live", "method": "GET", "url": "https://api.test/live", "websocket": true}));
    setup.connector["tools"][0]["input"] = json!({
        "properties": {"project": {"type": "string", "audit": true}, "id": {"type": "integer", "default": 1}},
        "required": ["id"],
    });
    let mut world = setup.start();
    let tools = listed(&world);
    let hint = |name: &str| -> Vec<Value> {
        tools.as_array().unwrap().iter().map(|tool| tool["annotations"][name].clone()).collect()
    };
    assert_eq!(
        names(&tools),
        ["api__get_ticket", "api__create_ticket", "api__ping", "api__list", "api__send", "api__delete"]
    );
    assert_eq!(hint("readOnlyHint"), [true, false, true, true, false, false]);
    assert_eq!(hint("destructiveHint"), [false, true, false, false, false, true]);
    let properties = json!({"project": {"type": "string"}, "id": {"type": "integer", "default": 1}});
    assert_eq!(
        tools[0]["inputSchema"],
        json!({"type": "object", "properties": properties, "required": ["project"], "additionalProperties": false})
    );

    (world.grant()["autonomous"], world.grant()["where"]) = (json!(false), json!({"project": "web"}));
    world.reload();
    let about = "File a ticket.\nOnly where project = web.\nEach call needs a person's approval.";
    assert_eq!(listed(&world)[1]["description"], about);
    for claims in [json!({"mode": "read_only"}), json!({"tools": ["api.get_ticket"]})] {
        world.token = World::token(claims);
        assert_eq!(names(&listed(&world)), ["api__get_ticket"]);
        assert!(!text(&world.mcp_call("search", json!({"query": "ticket"}))).contains("create"));
    }
    for name in ["", "get_ticket", "__", "other__get_ticket", "api__create_ticket"] {
        refused(&world.mcp_call(name, ticket()), "not_granted");
    }
    world.upstream.assert_untouched();
}

#[test]
fn search_docs_and_call_stand_in_for_too_many_tools() {
    let mut setup = Setup::new();
    (0..98).for_each(|index| setup.add_tool(plain(&format!("filler_{index}"), "read")));
    let mut world = setup.start();
    let tools = listed(&world);
    assert_eq!(names(&tools), ["search", "docs", "call"]);
    assert_eq!(tools[2]["annotations"], json!({"readOnlyHint": false, "destructiveHint": true}));

    assert_contains(&text(&world.mcp_call("search", json!({}))), "101 tools, of which 1 write");
    assert_eq!(
        text(&world.mcp_call("search", json!({"query": "read a ticket"}))),
        "api: Tickets.\n  get_ticket(project, id) Read a ticket.\nParameters and an example: `docs`\n"
    );
    for args in [json!([]), json!({"connector": "api"}), json!({"connector": "api", "tool": "ping", "arguments": {}})] {
        refused(&world.mcp_call("call", args), "invalid_args");
    }
    assert_contains(
        &refused(&world.mcp_call("call", json!({"connector": "api", "tool": "zzz"})), "not_granted"),
        "`search`",
    );
    world.upstream.assert_untouched();
    let docs = text(&world.mcp_call("docs", json!({"connector": "api", "tool": "get_ticket"})));
    assert_eq!(text(&world.mcp_call("call", docs.lines().last().unwrap().parse().unwrap())), r#"{"ok":true}"#);
    assert_contains(&world.upstream.last().target, "/tickets/");

    world.token = World::token(json!({"mode": "read_only"}));
    assert_eq!(names(&listed(&world)).len(), 100);
    world.connector["tools"][0]["description"] = "long ".repeat(30_000).into();
    world.reload();
    assert_eq!(listed(&world)[2]["annotations"], json!({"readOnlyHint": true, "destructiveHint": false}));
}

#[test]
fn a_name_that_two_tools_share_calls_neither() {
    let mut setup = Setup::new();
    setup.add_tool(plain("eu__ping", "write"));
    let second = json!({"connector": "api", "id": "api__eu", "credential": "key", "tools": ["ping", "get_ticket"]});
    setup.config["workspaces"]["acme"]["connectors"].as_array_mut().unwrap().push(second);
    let world = setup.start();
    assert_eq!(names(&listed(&world)), ["search", "docs", "call"]);
    assert_contains(&refused(&world.mcp_call("api__eu__ping", json!({})), "bad_request"), "could mean two tools");
    world.upstream.assert_untouched();

    assert_eq!(world.mcp_call("api__eu__get_ticket", ticket())["isError"], false);
    assert_eq!(world.records(2)[1]["grant"], "api__eu");
}
