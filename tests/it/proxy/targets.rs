//! A token's targets, at every door.

use super::*;

const OTHER_TICKET: &str = "https://api.test/projects/payroll/tickets/7";

/// `api` has projects as targets, and its grant is `autonomous: targets`. The token names `web`.
fn setup() -> Setup {
    let mut setup = Setup::new();
    setup.connector["targets"] = json!({
        "project": {"value": "{project}", "ignore_case": true, "pattern": "^\\w+$"},
        "reader": {"value": "{readers}", "pattern": "@"},
        "link": {"value": "{title}", "find": "https?://\\S+", "pattern": "^http"},
    });
    let (text, create) = (json!({"type": "string"}), &mut setup.connector["tools"][1]);
    create["routine"] = json!({"when": {"properties": {"urgent": {"const": false}}, "required": ["urgent"]}});
    create["input"]["properties"]["urgent"] = json!({"type": "boolean", "default": false});
    create["input"]["properties"]["readers"] = json!({"type": "array"});
    setup.connector["tools"][2]["targets"] = "none".into();
    setup.add_tool(json!({"name": "search", "method": "GET", "url": "https://api.test/search"}));
    let project = json!({"properties": {"project": text}});
    let url = "https://api.test/projects/{project}";
    setup.add_tool(json!({"name": "get_project", "method": "GET", "url": url, "input": project}));
    setup.add_tool(json!({"name": "delete_project", "method": "DELETE", "url": url, "input": project}));
    setup.add_tool(json!({
        "name": "put_page", "method": "PUT", "url": "https://api.test/projects/{project}/page",
        "input": {"properties": {"project": text, "branch": text}},
        "routine": {"checks": [{"tool": "get_project", "at": "/main", "is_not": "{branch}"}]},
    }));
    setup.grant()["autonomous"] = "targets".into();
    setup
}

fn start(setup: Setup) -> World {
    let mut world = setup.start();
    world.token = World::token(json!({"targets": ["api:web", "api:ada@api.test"]}));
    world
}

fn sent(world: &World) -> Vec<String> {
    world.upstream.requests().iter().map(|seen| format!("{} {}", seen.method, seen.target)).collect()
}

#[track_caller]
fn assert_waits(response: TestResponse) {
    assert_eq!(response.header("keyhatch-error"), Some("approval_pending"), "{response:?}");
}

fn base_url(world: &World, path: &str) -> TestResponse {
    let request = http().get(format!("http://{}/to/api{path}", world.gateway.guest));
    request.header("authorization", format!("Bearer {}", world.token)).call().unwrap().into()
}

#[test]
fn a_read_outside_the_targets_waits_at_every_door() {
    let mut setup = setup();
    setup.grant()["routes"] = json!(["GET /export/**"]);
    setup.grant()["autonomous"] = true.into();
    let world = start(setup);
    assert_waits(world.call("get_ticket", json!({"project": "payroll", "id": 7})));
    assert_waits(world.call("get_ticket", json!({"project": "web2", "id": 7})));
    assert_waits(world.call("create_ticket", json!({"project": "payroll", "title": "x"})));
    assert_waits(world.call("search", json!({})));
    assert_waits(curl(&world, &[OTHER_TICKET]));
    assert_waits(curl(&world, &["https://api.test/export/web"]));
    assert_waits(base_url(&world, "/projects/payroll/tickets/7"));
    assert_eq!(world.mcp_call("api__get_ticket", json!({"project": "payroll", "id": 7}))["isError"], true);
    world.upstream.assert_untouched();

    world.call("get_ticket", json!({"project": "WEB", "id": 7})).ok();
    curl(&world, &["--header", "X-Project: payroll", TICKET]).ok();
    assert_eq!(world.upstream.last().header("x-project"), None);
    base_url(&world, "/projects/web/tickets/7").ok();
    world.ping().ok();
    world.call("delete_project", json!({"project": "web"})).ok();
    assert_eq!(sent(&world).len(), 5);
}

#[test]
fn an_approved_read_is_sent_once() {
    let world = start(setup());
    assert_waits(curl(&world, &[OTHER_TICKET]));
    let id = world.dir.keyhatch(&["approval", "list", "--json"]).ok().json()[0]["id"].take();
    world.gateway.api(&format!("POST /api/approvals/{}/approve", id.as_str().unwrap()), json!({})).ok();
    curl(&world, &[OTHER_TICKET]).ok();
    assert_waits(curl(&world, &["https://api.test/projects/payroll/tickets/8"]));
    assert_eq!(sent(&world), ["GET /projects/payroll/tickets/7"]);
}

#[test]
fn only_a_routine_write_whose_targets_are_all_named_goes_unseen() {
    let mut world = start(setup());
    let create = |world: &World, more: Value| {
        let mut args = json!({"project": "web", "title": "Broken"});
        args.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        world.call("create_ticket", args)
    };
    for more in [
        json!({"project": "payroll"}),
        json!({"urgent": true}),
        json!({"readers": ["ada@api.test", "eve@api.test"]}),
        json!({"readers": ["Ada@api.test"]}),
        json!({"readers": [{"address": "eve@api.test"}]}),
        json!({"title": "See https://other.test/x"}),
    ] {
        assert_waits(create(&world, more));
    }
    assert_waits(world.call("delete_project", json!({"project": "web"})));
    // The upstream would apply a default of its own.
    assert_waits(post(&world, TICKETS, json!({"title": "Broken"})));
    world.upstream.assert_untouched();

    create(&world, json!({"readers": ["ada@api.test"]})).ok();
    post(&world, TICKETS, json!({"title": "Broken", "urgent": false})).ok();
    assert_eq!(sent(&world).len(), 2);

    world.token = World::token(json!({"targets": ["slack:C01"]}));
    assert_waits(create(&world, json!({})));
    world.call("search", json!({})).ok();
    assert_eq!(sent(&world)[2..], ["GET /search"]);
}

#[test]
fn targets_widen_neither_a_grant_nor_its_where() {
    let mut setup = setup();
    (setup.grant()["autonomous"], setup.grant()["where"]) = (false.into(), json!({"project": "Web"}));
    let mut world = start(setup);
    world.token = World::token(json!({"targets": ["api:web", "api:payroll"]}));
    assert_waits(world.write());
    world.call("get_ticket", json!({"project": "payroll", "id": 7})).refused(403, "constraint");
    world.call("search", json!({})).refused(403, "constraint");
    world.upstream.assert_untouched();

    world.call("get_ticket", json!({"project": "wEB", "id": 7})).ok();
    world.ping().ok();
}

#[test]
fn a_check_asks_the_upstream_and_only_its_answer_makes_the_write_routine() {
    let world = start(setup());
    let put = |branch: &str| world.call("put_page", json!({"project": "web", "branch": branch}));
    for (status, body) in [(500, json!({"main": "trunk"})), (200, json!({})), (200, json!({"main": "Work"}))] {
        world.upstream.respond(move |_| Reply::json(status, body.clone()));
        assert_waits(put("work"));
    }
    assert_waits(world.call("put_page", json!({"project": "web"})));
    assert_eq!(sent(&world), ["GET /projects/web"; 3]);

    world.upstream.respond(|_| Reply::json(200, json!({"main": "trunk"})));
    put("work").ok();
    assert_eq!(sent(&world)[3..], ["GET /projects/web", "PUT /projects/web/page"]);
    let records = world.records(9);
    let of_tool = |tool: &str| records.iter().rfind(|record| record["tool"] == tool).unwrap();
    assert_eq!(of_tool("get_project")["resource"]["lookup_for"], of_tool("put_page")["id"]);
}

#[test]
fn only_a_404_meets_a_check_that_something_is_not_found() {
    let mut setup = setup();
    setup.connector["tools"][6]["routine"] = json!({
        "parts": {"branch": "drafts/{name}"},
        "checks": [{"tool": "get_project", "args": {"project": "{name}"}, "not_found": true}],
    });
    let world = start(setup);
    let put = |branch: &str| world.call("put_page", json!({"project": "web", "branch": branch}));
    for status in [200, 500, 403] {
        world.upstream.respond(move |_| Reply::json(status, json!({})));
        assert_waits(put("drafts/a"));
    }
    world.upstream.respond(|seen| Reply::json(if seen.method == "GET" { 404 } else { 200 }, json!({})));
    assert_waits(put("b"));
    put("drafts/b").ok();
    assert_eq!(sent(&world)[3..], ["GET /projects/b", "PUT /projects/web/page"]);
}

#[test]
fn calls_that_are_not_sent_cannot_use_up_the_accounts_quota_by_lookups() {
    let mut setup = setup();
    let checks = &mut setup.connector["tools"][6]["routine"]["checks"];
    *checks = vec![checks[0].clone(); 50].into();
    let world = start(setup);
    world.upstream.respond(|_| Reply::json(200, json!({"main": "trunk"})));
    let put = |token: &str, branch: &str| {
        world.gateway.call(token, "api", "put_page", json!({"project": "web", "branch": branch}))
    };
    put(&world.token, "work").ok();
    (0..10).for_each(|_| assert_waits(put(&world.token, "trunk")));
    assert_contains(&put(&world.token, "trunk").refused(429, "rate_limited"), "lookups");
    // The allowance refills a little while the test runs.
    assert!((551..580).contains(&sent(&world).len()));
    put(&World::token(json!({"cmd": "other", "targets": ["api:web"]})), "work").ok();
}

#[test]
fn an_argument_that_the_tool_does_not_take_is_no_target() {
    let mut setup = setup();
    let input = json!({"properties": {"project": {"type": "string"}}, "additionalProperties": true});
    setup.add_tool(json!({"name": "find", "method": "GET", "url": "https://api.test/find", "input": input}));
    let world = start(setup);
    assert_waits(world.call("find", json!({"readers": "ada@api.test"})));
    world.upstream.assert_untouched();
    world.call("find", json!({"project": "web"})).ok();
}

#[test]
fn a_target_for_one_grant_holds_the_other_grants_of_its_connector_too() {
    let mut setup = setup();
    let mut second = setup.grant().clone();
    second["id"] = "second".into();
    setup.config["workspaces"]["acme"]["connectors"].as_array_mut().unwrap().push(second);
    let (world, token) = (setup.start(), World::token(json!({"targets": ["second:web"]})));
    let read = |grant, project: &str| world.gateway.call(&token, grant, "get_project", json!({"project": project}));
    assert_waits(read("api", "payroll"));
    assert_waits(read("api", "web"));
    world.upstream.assert_untouched();
    read("second", "web").ok();
}

#[test]
fn a_redirect_does_not_lead_out_of_the_targets() {
    let world = start(setup());
    for place in [OTHER_TICKET, "https://api.test/search", "https://api.test/undeclared"] {
        world.upstream.respond(move |_| Reply::redirect(302, place));
        world.call("get_ticket", json!({"project": "web", "id": 7})).refused(403, "not_granted");
    }
    assert_eq!(sent(&world), ["GET /projects/web/tickets/7"; 3]);
}

#[test]
fn a_read_outside_the_limits_of_an_allowed_host_goes_with_no_credential() {
    for (limits, code) in [(json!({}), "approval_pending"), (json!({"project": "web"}), "constraint")] {
        let mut setup = setup();
        setup.config["workspaces"]["acme"]["allow"] = json!(["api.test"]);
        setup.grant()["where"] = limits;
        let world = start(setup);
        world.upstream.respond(|seen| Reply::new(if seen.target.contains("payroll") { 404 } else { 200 }, "{}"));
        curl(&world, &["--header", "Authorization: Bearer stand-in", "https://api.test/projects/open/tickets/7"]).ok();
        world.call("get_ticket", json!({"project": "open", "id": 7})).ok();
        assert_eq!(curl(&world, &[OTHER_TICKET]).header("keyhatch-error"), Some(code));
        let write = post(&world, "https://api.test/projects/open/tickets", json!({"title": "x"}));
        assert_eq!(write.header("keyhatch-error"), Some(code));
        let seen = world.upstream.requests();
        assert_eq!(Vec::from_iter(seen.iter().map(|seen| seen.header("authorization"))), [None; 3]);
        let records = world.records(5);
        let unanswered = records.iter().find(|record| record["status"] == 404).unwrap();
        assert_eq!((&unanswered["credential"], &unanswered["tool"]), (&Value::Null, &json!("get_ticket")));

        curl(&world, &[TICKET]).ok();
        assert_contains(world.upstream.last().header("authorization").unwrap(), SECRET);
    }
}

#[test]
fn a_mistyped_target_is_refused_rather_than_ignored() {
    let world = setup().start();
    for entry in ["apl:web", "API:web", "web", "api:"] {
        world.ping_with(&World::token(json!({"targets": [entry]}))).refused(401, "token_invalid");
    }
    world.upstream.assert_untouched();
    for (entry, why) in [("slack:C01", "names no granted connector"), ("api:a b", "a project as `{project}`")] {
        assert_contains(&world.dir.keyhatch(&["token", "mint", "--workspace", "acme", "--target", entry]).stderr, why);
        let response = world.gateway.api("POST /api/commands", json!({"workspace": "acme", "targets": [entry]}));
        assert_contains(&response.body, why);
    }

    let started = world.gateway.api("POST /api/commands", json!({"workspace": "acme", "targets": ["api:web"]}));
    let token = started.ok().json()["env"]["NH_CALL_TOKEN"].take();
    assert_waits(world.gateway.call(token.as_str().unwrap(), "api", "search", json!({})));
}

#[test]
fn explain_the_tool_list_and_the_authority_view_agree_with_the_gateway() {
    let world = start(setup());
    let explain = |tool: &str, args: Value| {
        let words = ["--json", "explain", "--workspace", "acme", "--target", "api:web", "api", tool, &args.to_string()];
        let explained = world.dir.keyhatch(&words).json();
        format!("{}: {}", explained["decision"].as_str().unwrap(), explained["reason"].as_str().unwrap())
    };
    assert_contains(&explain("create_ticket", json!({"project": "web", "title": "x"})), "allowed: it is a routine");
    assert_contains(&explain("get_project", json!({"project": "hr"})), "needs_approval: `hr` is not one of");
    assert_contains(&explain("delete_project", json!({"project": "web"})), "needs_approval: it is not a routine");
    assert_contains(&explain("put_page", json!({"project": "web", "branch": "a"})), "needs_lookup");
    assert_contains(&explain("put_page", json!({"project": "hr", "branch": "a"})), "needs_approval: `hr` is not");

    let list = world.nh(&["list"]).ok().stdout;
    for line in ["Targets: web, ada@api.test.", "search() [read, needs approval]", "[write, may need approval]"] {
        assert_contains(&list, line);
    }
    let rows = world.gateway.api("GET /api/authority", Value::Null).ok().json()["items"].take();
    let autonomy = |tool: &str| &rows.as_array().unwrap().iter().find(|row| row["tool"] == tool).unwrap()["autonomous"];
    assert_eq!((autonomy("create_ticket"), autonomy("delete_project")), (&json!("targets"), &json!(false)));
}

#[test]
fn a_declaration_that_could_not_hold_is_an_error() {
    for (pointer, value, error) in [
        ("/targets/project/value", json!("{projcet}"), "no tool has an argument"),
        ("/targets/link/find", json!("("), "not a valid regular expression"),
        ("/tools/1/method", json!("DELETE"), "cannot be routine"),
        ("/tools/6/routine/checks/0/tool", json!("create_ticket"), "not a tool that reads"),
        ("/tools/6/routine/checks/0/is_not", json!("{brnach}"), "has no argument"),
        ("/tools/1/routine/when/properties", json!({"urgnet": {"const": false}}), "Did you mean `urgent`?"),
        ("/tools/1/routine/when", json!({"not": {"required": ["urgnet"]}}), "Did you mean `urgent`?"),
        ("/tools/1/routine/when/properties/urgent", json!({"equals": false}), "`equals` is not a keyword"),
        ("/tools/1/routine/when", json!({"$defs": {"a": {"required": ["urgent"]}}}), "cannot name a property"),
        ("/tools/6/routine/checks/0/at", Value::Null, "or else `not_found`"),
        ("/tools/6/routine", json!({"parts": {"branch": "drafts/"}}), "one name in braces"),
        ("/tools/6/routine", json!({"parts": {"brnach": "drafts/{name}"}}), "has no argument"),
    ] {
        let mut setup = setup();
        *setup.connector.pointer_mut(pointer).unwrap() = value;
        let output = setup.save().keyhatch(&["check"]);
        assert_contains(&(output.stdout + &output.stderr), error);
    }
}
