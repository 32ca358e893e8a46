use super::*;

const URL: &str = "https://api.test/graphql";

fn with_graphql(tools: Value) -> Setup {
    let mut setup = Setup::new();
    for (name, operation) in
        [("query", json!("query")), ("open", json!({"mutation": "open"})), ("drop", json!({"mutation": "drop"}))]
    {
        setup.add_tool(json!({"name": name, "method": "POST", "url": URL, "graphql": operation}));
    }
    setup.grant()["tools"] = tools;
    setup
}

#[test]
fn each_mutation_is_a_tool_of_its_own_and_queries_only_read() {
    let mut setup = with_graphql(json!(["query", "open"]));
    setup.grant()["routes"] = json!(["* /**"]);
    let mut world = setup.start();
    let send = |world: &World, query: &str| post(world, URL, json!({"query": query, "variables": null}));
    for query in ["mutation { drop }", "mutation open { open: drop }", "mutation { undeclared }"] {
        send(&world, query).refused(403, "not_granted");
    }
    for query in ["mutation { open drop }", "query A { a } mutation B { drop }", "subscription { a }", "{"] {
        send(&world, query).refused(422, "invalid_args");
    }
    for body in
        [r#"[{"query":"{a}"}]"#, r#"{"query":"{a}","query":"mutation{drop}"}"#, r#"{"query":"{a}","extensions":{}}"#]
    {
        post(&world, URL, body).refused(422, "invalid_args");
    }
    post(&world, &format!("{URL}?query=mutation%7Bdrop%7D"), r#"{"query":"{a}"}"#).refused(422, "invalid_args");
    curl(&world, &[&format!("{URL}?query=mutation%7Bdrop%7D")]).refused(403, "not_granted");
    for tool in ["query", "open"] {
        world.call(tool, json!({"query": "mutation { drop }"})).refused(422, "invalid_args");
    }
    world.upstream.assert_untouched();

    send(&world, "mutation { open { id } }").ok();
    world.call("open", json!({"query": "mutation { open { id } }"})).ok();
    world.token = World::token(json!({"mode": "read_only"}));
    send(&world, "mutation { open { id } }").refused(403, "read_only");
    send(&world, "{ viewer { login } }").ok();
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
fn a_where_refuses_a_query_unless_its_tool_lifts_it() {
    let mut setup = with_graphql(json!("*"));
    setup.grant()["where"] = json!({"project": "web"});
    let mut world = setup.start();
    let said = post(&world, URL, r#"{"query":"{a}"}"#).refused(403, "constraint");
    assert_contains(&said, "`{name: query, where: {}}`, or use a credential that is narrowed");
    world.upstream.assert_untouched();
    world.grant()["tools"] = json!(["*", {"name": "query", "where": {}}]);
    world.reload();
    post(&world, URL, r#"{"query":"{a}"}"#).ok();
}

#[test]
fn a_declaration_cannot_call_a_write_a_read() {
    for key in
        [json!({"graphql": {"mutation": "drop"}}), json!({"git": "push"}), json!({"websocket": true, "method": "GET"})]
    {
        let (mut setup, mut tool) = (Setup::new(), json!({"name": "a", "method": "POST", "url": URL, "kind": "read"}));
        tool.as_object_mut().unwrap().extend(key.as_object().unwrap().clone());
        setup.add_tool(tool);
        assert_contains(&setup.save().keyhatch(&["check"]).stderr, "can write");
    }
}
