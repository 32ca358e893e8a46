use serde_json::json;

use crate::support::*;

#[test]
fn only_granted_tools_run_and_a_token_only_narrows() {
    let mut setup = Setup::new().with_built_ins();
    setup.grant()["tools"] = json!(["ping", "get_ticket"]);
    let world = setup.start();
    world.write().refused(403, "not_granted");
    world.gateway.call(&world.token, "github", "get_issue", json!({})).refused(403, "not_granted");

    let narrow = World::token(json!({"tools": ["api.get_ticket", "api.create_ticket"]}));
    world.ping_with(&narrow).refused(403, "not_granted");
    world
        .gateway
        .call(&narrow, "api", "create_ticket", json!({"project": "a", "title": "b"}))
        .refused(403, "not_granted");
    world.ping_with(&World::token(json!({"tools": []}))).refused(403, "not_granted");
    world.upstream.assert_untouched();
    world.gateway.call(&narrow, "api", "get_ticket", json!({"project": "web", "id": 1})).ok();
    assert_eq!(world.upstream.last().target, "/projects/web/tickets/1");
}

#[test]
fn where_limits_arguments_and_a_tool_s_own_replaces_the_grant_s() {
    let mut setup = Setup::new();
    setup.grant()["where"] = json!({"project": ["web", "docs-*"]});
    setup.grant()["tools"] = json!(["get_ticket", "ping", {"name": "create_ticket", "where": {"project": "inbox"}}]);
    let world = setup.start();
    for project in ["api", "web2", "WEB", "my-docs-x", "inbox"] {
        let said = world.call("get_ticket", json!({"project": project, "id": 1})).refused(403, "constraint");
        assert_contains(&said, "`project` to web | docs-*");
    }
    world.write().refused(403, "constraint");
    assert_contains(&world.ping().refused(403, "constraint"), "no such argument");
    world.upstream.assert_untouched();

    world.call("get_ticket", json!({"project": "docs-en", "id": 1})).ok();
    world.call("create_ticket", json!({"project": "inbox", "title": "x"})).ok();
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
fn where_holds_for_what_is_sent() {
    let mut setup = Setup::new();
    setup.add_tool(json!({
        "name": "post", "method": "POST", "url": "https://api.test/post",
        "input": {"properties": {"to": {}, "channel": {"type": "string", "default": "general"}}, "additionalProperties": true},
    }));
    setup.grant()["tools"] = json!([{"name": "post", "where": {"to": ["ann", 7], "channel": "general"}}]);
    let world = setup.start();
    for args in
        [json!({}), json!({"to": null}), json!({"to": []}), json!({"to": ["ann", "eve"]}), json!({"to": {"a": "ann"}})]
    {
        world.call("post", args).refused(403, "constraint");
    }
    // Go's JSON decoder, for one, would take these for the limited field.
    for shadow in ["To", "CHANNEL", "to[]"] {
        world.call("post", json!({"to": "ann", shadow: "eve"})).refused(422, "invalid_args");
    }
    let twice = r#"{"verb":"call","connector":"api","tool":"post","args":{"to":"eve","to":"ann"}}"#;
    assert_contains(&world.gateway.post(&world.token, twice).refused(400, "bad_request"), "twice");
    world.upstream.assert_untouched();

    world.call("post", json!({"to": ["ann", 7], "note": "hi"})).ok();
    assert_eq!(world.upstream.last().text(), r#"{"to":["ann",7],"note":"hi","channel":"general"}"#);
}

#[test]
fn a_write_on_a_grant_that_is_not_autonomous_is_not_sent() {
    let mut setup = Setup::new();
    setup.add_tool(json!({"name": "revoke", "method": "GET", "url": "https://api.test/revoke", "kind": "delete"}));
    setup.add_tool(json!({"name": "like", "method": "POST", "url": "https://api.test/like"}));
    setup.grant().as_object_mut().unwrap().remove("autonomous");
    setup.grant()["tools"] = json!(["*", {"name": "like", "autonomous": true}]);
    let world = setup.start();
    world.write().refused(403, "approval_pending");
    world.call("revoke", json!({})).refused(403, "approval_pending");
    world.upstream.assert_untouched();
    world.ping().ok();
    world.call("like", json!({})).ok();
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
fn read_only_mode_refuses_writes_by_meaning() {
    let mut setup = Setup::new();
    setup.add_tool(json!({"name": "search", "method": "POST", "url": "https://api.test/search", "kind": "list"}));
    let mut world = setup.start();
    for mode in ["read_only", "discard"] {
        world.token = World::token(json!({"mode": mode}));
        world.write().refused(403, "read_only");
    }
    world.upstream.assert_untouched();
    world.call("search", json!({})).ok();
    assert_eq!(world.upstream.last().method, "POST");
}

#[test]
fn mock_mode_checks_and_answers_from_the_example_without_an_account() {
    let mut setup = Setup::new();
    setup.grant()["credential"] = json!(null);
    let mut world = setup.start();
    world.ping().refused(424, "not_connected");
    world.token = World::token(json!({"mode": "mock"}));
    assert_eq!(world.call("get_ticket", json!({"project": "web", "id": 1})).ok().json(), json!({"id": 7}));
    assert_eq!(world.write().ok().header("keyhatch-outcome"), Some("mock"));
    world.call("get_ticket", json!({"project": "..", "id": 1})).refused(422, "invalid_args");
    world.upstream.assert_untouched();
    assert_eq!(world.records(4)[1]["outcome"], "mock");
}

#[test]
fn each_workspace_uses_its_own_actor_s_credential() {
    let mut setup = Setup::new();
    setup.dir.env.insert("OTHER_KEY".into(), "the-other-actor-s-key".into());
    setup.config["credentials"]["other"] =
        json!({"connector": "api", "actor": "user_18", "fields": {"token": {"env": "OTHER_KEY"}}});
    let grant = |credential| json!([{"connector": "api", "id": "work", "credential": credential, "tools": "*"}]);
    setup.config["workspaces"]["beta"] = json!({"actor": "user_18", "connectors": grant("other")});
    let mut world = setup.start();
    let call = |world: &World| world.gateway.call(&World::token(json!({"ws": "beta"})), "work", "ping", json!({})).ok();
    call(&world);
    world.ping().ok();

    world.config["workspaces"]["beta"]["connectors"] = grant("key");
    world.reload();
    assert_contains(&world.dir.read("serve.log"), "belongs to another actor");
    call(&world);
    let sent: Vec<_> =
        world.upstream.requests().iter().map(|seen| seen.header("authorization").unwrap().contains(SECRET)).collect();
    assert_eq!(sent, [false, true, false]);
}

#[test]
fn the_ceiling_is_never_passed_by_racing_calls() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_calls": 25});
    let world = setup.start();
    let responses: Vec<TestResponse> = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..16).map(|_| scope.spawn(|| Vec::from_iter((0..5).map(|_| world.ping())))).collect();
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    });
    responses
        .iter()
        .filter(|response| response.status != 200)
        .for_each(|response| drop(response.refused(403, "call_ceiling")));
    assert_eq!(world.upstream.requests().len(), 25);

    world.ping_with(&World::token(json!({"session": "another token, same command"}))).refused(403, "call_ceiling");
    world.ping_with(&World::token(json!({"max_calls": 26}))).ok();
    world.ping_with(&World::token(json!({"cmd": "cmd_2"}))).ok();
}

#[test]
fn the_ceiling_survives_a_restart_and_a_crash() {
    let mut world = Setup::new().start();
    world.token = World::token(json!({"max_calls": 2}));
    world.ping().ok();
    world.gateway.stop();
    world.restart();
    world.write().ok();
    world.gateway.kill();
    world.restart();
    world.ping().refused(403, "call_ceiling");
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
fn only_calls_that_went_out_use_up_the_ceiling() {
    let mut setup = Setup::new();
    setup.connector["hosts"] = json!(["api.test", "nowhere.test"]);
    setup.add_tool(json!({"name": "lost", "method": "POST", "url": "https://nowhere.test/"}));
    let mut world = setup.start();
    world.token = World::token(json!({"max_calls": 1}));
    world.call("get_ticket", json!({})).refused(422, "invalid_args");
    world.call("lost", json!({})).refused(502, "upstream_failed");
    world.call("lost", json!({})).refused(502, "upstream_failed");
    world.gateway.stop();
    world.restart();
    world.ping().ok();
    world.ping().refused(403, "call_ceiling");
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn a_grant_s_own_ceiling_is_counted_apart() {
    let mut setup = Setup::new();
    let second = json!({"connector": "api", "id": "model", "credential": "key", "tools": "*", "max_calls": 2});
    setup.config["workspaces"]["acme"]["connectors"].as_array_mut().unwrap().push(second);
    let world = setup.start();
    let token = World::token(json!({"max_calls": 1}));
    let statuses = ["model", "model", "model", "api", "api"]
        .map(|grant| world.gateway.call(&token, grant, "ping", json!({})).status);
    assert_eq!(statuses, [200, 200, 403, 200, 403]);
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
fn a_rate_holds_across_commands() {
    let mut setup = Setup::new();
    setup.grant()["rate"] = json!("2/hour");
    let world = setup.start();
    world.ping().ok();
    world.ping().ok();
    let response = world.ping_with(&World::token(json!({"cmd": "cmd_2"})));
    response.refused(429, "rate_limited");
    assert!((3500..=3600).contains(&response.header("retry-after").unwrap().parse::<u32>().unwrap()));
    assert_eq!(world.upstream.requests().len(), 2);
}
