use super::*;

fn with_tools(tools: Value) -> Setup {
    let mut setup = Setup::new();
    tools.as_array().unwrap().iter().for_each(|tool| setup.add_tool(tool.clone()));
    setup
}

fn search() -> Value {
    json!({
        "name": "search", "method": "GET", "url": "https://api.test/search", "query": {"safe": "on"},
        "input": {"properties": {
            "project": {"type": "string", "default": "web"}, "page": {"type": "integer"},
            "labels": {"type": "array", "items": {"type": "string"}}, "filter": {"type": "object"},
        }},
        "params": {"project": {"name": "p"}, "labels": {"explode": false}, "filter": {"style": "deepObject"}},
    })
}

#[test]
fn a_request_goes_on_as_it_was_spelled() {
    let world = with_tools(json!([search()])).start();
    for target in ["/projects/a%2Fb/tickets/7", "/search?page=2&safe=on&p=a+b%20c&labels=x,y&filter[state]=open"] {
        curl(&world, &[&format!("https://api.test{target}")]).ok();
        assert_eq!(world.upstream.last().target, target);
    }
    curl(&world, &["https://api.test/projects/payroll;-docs/tickets/7"]).ok();
    assert_eq!(world.upstream.last().target, "/projects/payroll%3B-docs/tickets/7");
    let body = r#"{ "title" : "\u00e9" }"#;
    curl(&world, &["--data", body, TICKETS]).ok();
    let seen = world.upstream.last();
    assert_eq!((seen.text(), seen.header("content-type")), (body, Some("application/json")));
    assert_eq!(world.records(4)[0]["resource"]["project"], "a/b");
}

#[test]
fn a_where_holds_for_the_arguments_as_they_are_sent() {
    let mut setup = with_tools(json!([search()]));
    setup.grant()["where"] = json!({"project": "web"});
    let world = setup.start();
    for (query, status, code) in [
        ("safe=on", 403, "constraint"),
        ("safe=on&p=payroll", 403, "constraint"),
        ("safe=on&p=web&p=payroll", 422, "invalid_args"),
        ("safe=on&p=web&p[]=payroll", 422, "invalid_args"),
        ("safe=on&p=web&P=payroll", 422, "invalid_args"),
        ("safe=on&project=web", 422, "invalid_args"),
        ("safe=on&p=web&page=1e0x", 422, "invalid_args"),
        ("safe=on&p=web&safe=off", 422, "invalid_args"),
        ("safe=off&p=web", 403, "not_granted"),
    ] {
        let response = curl(&world, &[&format!("https://api.test/search?{query}")]);
        assert_eq!((response.status, response.header("keyhatch-error")), (status, Some(code)), "{query}");
    }
    for body in [r#"{"title":"a","project":"web"}"#, r#"{"title":"a","title":"b"}"#, r#"{"title":7}"#, "[]"] {
        post(&world, TICKETS, body).refused(422, "invalid_args");
    }
    post(&world, "https://api.test/projects/payroll/tickets?project=web", r#"{"title":"a"}"#)
        .refused(422, "invalid_args");
    curl(&world, &["-H", "Content-Encoding: gzip", "--json", r#"{"title":"a"}"#, TICKETS]).refused(400, "bad_request");
    curl(&world, &["-X", "GET", "--json", r#"{"project":"payroll"}"#, TICKET]).refused(422, "invalid_args");
    world.upstream.assert_untouched();

    curl(
        &world,
        &["-H", "Sudo: admin", "-H", "If-None-Match: x", "https://api.test/search?safe=on&p=web&labels=a;p=payroll"],
    )
    .ok();
    let seen = world.upstream.last();
    assert_eq!((seen.header("sudo"), seen.header("if-none-match")), (None, Some("x")));
    assert_eq!(seen.target, "/search?safe=on&p=web&labels=a%3Bp=payroll");
}

#[test]
fn an_object_does_not_pass_for_the_number_that_a_where_allows() {
    let input = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    let tool =
        json!({"name": "find", "kind": "read", "method": "POST", "url": "https://api.test/find", "input": input});
    let mut setup = with_tools(json!([tool]));
    setup.grant()["where"] = json!({"id": 7});
    let world = setup.start();
    post(&world, "https://api.test/find", r#"{"id":{"$ne":0,"$serde_json::private::Number":"7"}}"#)
        .refused(422, "invalid_args");
    world.upstream.assert_untouched();
    post(&world, "https://api.test/find", r#"{"id":7}"#).ok();
}

#[test]
fn nested_form_and_multipart_bodies_are_read_back() {
    let input =
        json!({"properties": {"project": {"type": "string"}, "file": {"type": "string"}, "name": {"type": "string"}}});
    let tool = |name: &str, params: Value| json!({"name": name, "method": "POST", "url": format!("https://api.test/{name}"), "body": name, "input": input, "params": params});
    let mut setup = with_tools(json!([
        tool("json", json!({"project": {"at": "fields.project"}})),
        tool("form", json!({})),
        tool("multipart", json!({"file": {"filename": "{name}", "encoding": "base64"}})),
    ]));
    setup.grant()["where"] = json!({"project": "web"});
    let world = setup.start();
    let file = format!("file=@{}", world.dir.write("a.bin", b"\xff\0").display());
    let send = |project: &str| {
        let pair = format!("project={project}");
        [
            post(&world, "https://api.test/json", json!({"fields": {"project": project}})),
            curl(&world, &["--data", &pair, "https://api.test/form"]),
            curl(&world, &["--form", &pair, "--form", &file, "https://api.test/multipart"]),
        ]
    };
    send("payroll").iter().for_each(|response| drop(response.refused(403, "constraint")));
    post(&world, "https://api.test/json", json!({"fields": {"project": "web", "owner": "x"}}))
        .refused(422, "invalid_args");
    curl(&world, &["--form", "project=web", "--form", "project=payroll", "https://api.test/multipart"])
        .refused(422, "invalid_args");
    world.upstream.assert_untouched();
    send("web").into_iter().for_each(|response| drop(response.ok()));
    let part = b"filename=\"a.bin\"\r\nContent-Type: application/octet-stream\r\n\r\n\xff\0\r\n";
    assert!(world.upstream.last().body.windows(part.len()).any(|window| window == part));
}

#[test]
fn tools_that_share_a_url_are_told_apart_or_the_request_is_refused() {
    let rpc = |name: &str, target: &str| json!({"name": name, "method": "POST", "url": "https://api.test/", "headers": {"X-Target": target}});
    let twin = |name: &str| json!({"name": name, "method": "GET", "url": "https://api.test/twin"});
    let newest = json!({"name": "newest", "method": "GET", "url": "https://api.test/projects/web/tickets/0"});
    let mut setup = with_tools(json!([rpc("get", "Get"), rpc("drop", "Drop"), twin("one"), twin("two"), newest]));
    setup.grant()["tools"] = json!(["get", "one", "get_ticket"]);
    let world = setup.start();
    let rpc = |target: &str| curl(&world, &["-X", "POST", "-H", &format!("X-Target: {target}"), "https://api.test/"]);
    assert_contains(&rpc("Drop").refused(403, "not_granted"), "api.drop");
    rpc("Undeclared").refused(403, "not_granted");
    curl(&world, &["https://api.test/twin"]).refused(400, "bad_request");
    assert_contains(
        &curl(&world, &["https://api.test/projects/web/tickets/%30"]).refused(403, "not_granted"),
        "api.newest",
    );
    let near = curl(&world, &["https://api.test/projects/web/ticket/7"]).refused(403, "not_granted");
    assert_contains(&near, "The nearest is `api.get_ticket`");
    world.upstream.assert_untouched();
    rpc("Get").ok();
}

#[test]
fn routes_cover_what_no_tool_describes_and_never_a_declared_tool() {
    let mut setup = Setup::new();
    (setup.grant()["tools"], setup.grant()["autonomous"]) = (json!(["ping"]), json!(false));
    setup.grant()["routes"] = json!(["GET /projects/**", "post /projects/*/**"]);
    let mut world = setup.start();
    for path in
        ["web/tickets/7", "web/tickets/7/", "web//tickets/7", "web/Tickets/7", "web%2Ftickets/7", "web/tickets;a/7"]
    {
        curl(&world, &[&format!("https://api.test/projects/{path}")]).refused(403, "not_granted");
    }
    post(&world, &format!("{TICKETS}.json"), "{}").refused(403, "not_granted");
    curl(&world, &["-X", "DELETE", "https://api.test/projects/web"]).refused(403, "not_granted");
    curl(&world, &["https://api.test/users"]).refused(403, "not_granted");
    post(&world, "https://api.test/projects/web/notes", "{}").refused(403, "approval_pending");
    world.upstream.assert_untouched();

    curl(&world, &["https://api.test/projects/web/notes?page=2"]).ok();
    assert_contains(world.upstream.last().header("authorization").unwrap(), SECRET);
    world.token = World::token(json!({"mode": "read_only"}));
    post(&world, "https://api.test/projects/web/notes", "{}").refused(403, "read_only");
    world.token = World::token(json!({"tools": ["api.ping"]}));
    curl(&world, &["https://api.test/projects/web/notes"]).refused(403, "not_granted");
    assert_eq!(world.upstream.requests().len(), 1);

    world.grant()["where"] = json!({"project": "web"});
    assert_contains(&world.save().keyhatch(&["check"]).stderr, "a route has no arguments");
}

#[test]
fn a_request_that_two_accounts_could_serve_must_name_one() {
    let mut setup = Setup::new();
    setup.dir.env.insert("OTHER_KEY".into(), "the-other-key".into());
    setup.config["credentials"]["other"] = json!({"connector": "api", "fields": {"token": {"env": "OTHER_KEY"}}});
    let other = json!({"connector": "api", "id": "other", "credential": "other", "tools": "*", "where": {"project": ["web", "own"]}});
    setup.grant()["where"] = json!({"project": "web"});
    setup.config["workspaces"]["acme"]["connectors"].as_array_mut().unwrap().push(other);
    let world = setup.start();
    curl(&world, &[TICKET]).refused(400, "bad_request");
    world.upstream.assert_untouched();
    for args in [&["-H", "Keyhatch-Connector: other", TICKET][..], &[&TICKET.replace("web", "own")]] {
        curl(&world, args).ok();
        let seen = world.upstream.last();
        assert_eq!(
            (seen.header("authorization"), seen.header("keyhatch-connector")),
            (Some("Bearer the-other-key"), None)
        );
    }
}

#[test]
fn a_tool_that_reshapes_its_request_or_answer_is_not_matched() {
    let mut setup =
        with_tools(json!([{"name": "names", "method": "GET", "url": "https://api.test/people", "select": ".name"}]));
    setup.grant()["routes"] = json!(["GET /**"]);
    let world = setup.start();
    assert_contains(&curl(&world, &["https://api.test/people"]).refused(403, "not_granted"), "api.names");
    world.upstream.assert_untouched();
}

#[test]
fn explain_takes_a_request() {
    let mut setup = allowing(json!(["other.test"]));
    setup.grant()["autonomous"] = json!(false);
    let explain = |request: &str, more: &[&str]| {
        let output = setup.save().keyhatch(&[&["explain", "--workspace", "acme", "--request", request], more].concat());
        (output.code, output.stdout)
    };
    let (code, said) = explain(&format!("get {TICKET}"), &[]);
    assert_eq!(code, 0);
    assert_contains(&said, "tool: api.get_ticket");
    assert_contains(&said, "authorization: Bearer ***");
    assert_eq!(explain(&format!("POST {TICKETS}"), &["--body", r#"{"title":"a"}"#]).0, 4);
    assert_contains(&explain("PUT https://other.test", &[]).1, "with no credential");
    assert_eq!(
        ["GET https://files.test/", "GET https://api.test/a/../ping"].map(|request| explain(request, &[]).0),
        [3, 3]
    );
    setup.upstream.assert_untouched();
}
