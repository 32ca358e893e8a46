use super::*;

fn find_tool() -> Value {
    json!({
        "name": "find", "method": "POST", "kind": "read", "url": "https://api.test/search/{index}",
        "input": {
            "properties": {
                "project": {"type": "string", "audit": true},
                "words": {"type": "array", "items": {"type": "string"}},
                "after": {"type": "number"},
                "top": {"type": "integer", "default": 2},
            },
            "required": ["project", "words"],
        },
        "shape": {
            "index": r#""tickets-" + .project"#,
            "q": r#"if .words == [] then error("give a word") else .words | join(" AND ") end"#,
            "after": ".after",
        },
        "params": {"q": "query"},
        "select": "[.hits[:$args.top][].id]",
    })
}

fn with_select(select: &str) -> World {
    let mut setup = Setup::new();
    setup.connector["tools"][2]["select"] = select.into();
    setup.connector["error_when"] = json!({"pointer": "/failed"});
    setup.start()
}

#[test]
fn the_request_is_made_from_the_shaped_values_alone_and_the_answer_is_selected() {
    let mut setup = Setup::new();
    setup.add_tool(find_tool());
    let world = setup.start();
    let hits = r#"{"hits":[{"id":123456789012345678901234567890},{"id":0.10000000000000000000001},{"id":3}]}"#;
    world.upstream.respond(move |_| Reply::new(200, hits).header("etag", "\"1\""));

    let response = world.call("find", json!({"project": "a/b", "words": ["x", "y&z"]})).ok();
    assert_eq!(response.body, "[123456789012345678901234567890,0.10000000000000000000001]");
    assert_eq!((response.header("content-type"), response.header("etag")), (Some("application/json"), None));
    let seen = world.upstream.last();
    assert_eq!((seen.target.as_str(), seen.text()), ("/search/tickets-a%2Fb?q=x%20AND%20y%26z", "{}"));

    let args = r#"{"project":"a","words":["x"],"after":98765432109876543210987654321}"#;
    world.call("find", args.parse().unwrap()).ok();
    assert_eq!(world.upstream.last().text(), r#"{"after":98765432109876543210987654321}"#);
    assert_eq!(world.records(2)[0]["resource"], json!({"project": "a/b"}));
}

#[test]
fn the_schema_limits_and_manual_see_the_guests_own_arguments() {
    let mut setup = Setup::new();
    setup.add_tool(find_tool());
    setup.grant()["where"] = json!({"project": ["web", "x/../y"]});
    let world = setup.start();
    let find = |args| world.call("find", args);
    find(json!({"project": "billing", "words": ["x"]})).refused(403, "constraint");
    assert_contains(
        &find(json!({"project": "web", "words": ["x"], "index": "a"})).refused(422, "invalid_args"),
        "`index`",
    );
    assert_contains(&find(json!({"project": "web", "words": []})).refused(422, "invalid_args"), "give a word");
    assert_contains(&find(json!({"project": "x/../y", "words": ["x"]})).refused(422, "invalid_args"), "`..` segment");
    world.upstream.assert_untouched();

    let manual = world.nh(&["docs", "api", "find"]).ok().stdout;
    assert!(manual.contains("words") && !manual.contains("index"), "{manual}");
}

#[test]
fn an_answer_is_scrubbed_before_and_after_its_expression() {
    let (head, tail) = SECRET.split_at(9);
    let body = json!({"whole": SECRET, "head": head, "tail": tail});
    let stars = "*".repeat(SECRET.len());
    for select in [".whole | explode | reverse | implode", ".head + .tail"] {
        let (world, body) = (with_select(select), body.clone());
        world.upstream.respond(move |_| Reply::json(200, body.clone()));
        assert_eq!(world.ping().ok().json(), stars, "{select}");
    }
    let world = with_select("error(.head + .tail)");
    world.upstream.respond(move |_| Reply::json(200, body.clone()));
    assert_contains(&world.ping().refused(502, "upstream_failed"), &stars);
}

#[test]
fn only_a_success_is_selected_and_one_that_cannot_be_is_an_error() {
    let world = with_select(".items[0]");
    for (status, body) in [(404, json!({"error": "gone"})), (200, json!({"failed": true}))] {
        let sent = body.clone();
        world.upstream.respond(move |_| Reply::json(status, sent.clone()));
        let response = world.ping();
        assert_eq!((response.status, response.json()), (status, body));
    }
    let long = json!({"items": ["x".repeat(8 << 20)]}).to_string();
    for (body, part) in [("<html>".into(), "as JSON"), ("[".repeat(100_000), "as JSON"), (long, "8 MiB")] {
        world.upstream.respond(move |_| Reply::new(200, body.clone()));
        assert_contains(&world.ping().refused(502, "upstream_failed"), part);
    }
}

#[test]
fn a_wrong_expression_is_reported_at_its_line() {
    let dir = TestDir::new();
    for (lines, key, part) in [
        ("shape: {id: '.a |'}", "shape.id", "expected term"),
        ("shape: {id: env.HOME}", "shape.id", "`env` is not defined"),
        ("select: halt\n    shape: {id: .a}", "select", "`halt` is not defined"),
        ("params: {a: query}\n    shape: {id: .a}", "params.a", "not in `shape`"),
        ("params: {id: {audit: true}}\n    shape: {id: .a}", "params.id", "not shaped values"),
    ] {
        let head = "schema: 1\nid: api\nhosts: [api.test]\ntools:\n  - name: get\n    method: GET";
        let rest = "url: https://api.test/{id}\n    input: {properties: {a: {}}}";
        dir.write("api.yaml", format!("{head}\n    {rest}\n    {lines}\n"));
        let errors = &dir.keyhatch(&["check", "--json", "api.yaml"]).json()["errors"];
        assert_eq!(errors.as_array().unwrap().len(), 1, "{errors}");
        assert_eq!((&errors[0]["key"], &errors[0]["line"]), (&json!(format!("tools[0].{key}")), &json!(9)), "{errors}");
        assert_contains(errors[0]["message"].as_str().unwrap(), part);
    }
}
