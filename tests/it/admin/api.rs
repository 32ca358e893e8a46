//! What holds for every route: keys, paging, and errors.

use super::*;

const APPROVER: &str = "an-approver-token-of-32-bytes-or-more";
const SUGGESTER: &str = "a-suggest-token-of-32-bytes-or-more";

fn with_lesser_keys() -> World {
    let mut setup = gated();
    setup.dir.env.insert("KEYHATCH_APPROVER_TOKEN".into(), APPROVER.into());
    setup.dir.env.insert("KEYHATCH_SUGGEST_TOKEN".into(), SUGGESTER.into());
    setup.start()
}

fn with_key(world: &World, key: &str, line: &str, body: Value) -> TestResponse {
    world.gateway.api_with(line, &[("authorization", &format!("Bearer {key}"))], body)
}

/// The described routes on which `key` is authenticated. On all others it must be refused with `code`.
fn opened_by(world: &World, key: &str, (status, code): (u16, &str)) -> Vec<String> {
    let mut opened = Vec::new();
    for (path, methods) in get(world, "openapi.json")["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let response = with_key(world, key, &format!("{method} {}", path.replace(['{', '}'], "")), Value::Null);
            if (response.status, response.header("keyhatch-error")) != (status, Some(code)) {
                opened.push(format!("{method} {path}"));
            }
        }
    }
    opened.sort();
    opened
}

#[test]
fn each_key_opens_only_its_own_routes() {
    let world = with_lesser_keys();
    for worthless in ["", "wrong", &world.token, SIGNING_KEY, &ADMIN_TOKEN[1..]] {
        assert_eq!(opened_by(&world, worthless, (401, "token_invalid")), [""; 0]);
    }
    assert_eq!(
        opened_by(&world, APPROVER, (403, "forbidden")),
        [
            "GET /api/approvals",
            "GET /api/approvals/{id}",
            "POST /api/approvals/{id}/approve",
            "POST /api/approvals/{id}/deny"
        ]
    );
    assert_eq!(opened_by(&world, SUGGESTER, (403, "forbidden")), ["GET /api/connectors", "POST /api/suggestions"]);
    world.ping_with(ADMIN_TOKEN).refused(401, "token_invalid");
    world.upstream.assert_untouched();
}

#[test]
fn only_an_approver_can_let_a_write_through() {
    let world = with_lesser_keys();
    let line = format!("POST /api/approvals/{}/approve", pending(world.write()));
    with_key(&world, &world.token, &line, json!({"run": true})).refused(401, "token_invalid");
    with_key(&world, SUGGESTER, &line, json!({"run": true})).refused(403, "forbidden");
    world.upstream.assert_untouched();
    with_key(&world, APPROVER, &line, json!({"run": true, "by": "user_17"})).ok();
    assert_eq!(writes(&world), 1);
    let change = get(&world, "changes")["items"][1].take();
    assert_eq!(
        json!([change["action"], change["by"], change["via"]]),
        json!(["approval.approve", "user_17", "approver"])
    );
}

#[test]
fn a_lesser_key_that_is_unset_opens_nothing_and_one_that_is_the_admin_token_is_refused() {
    let mut setup = Setup::new();
    setup.dir.env.insert("KEYHATCH_APPROVER_TOKEN".into(), String::new());
    let mut world = setup.start();
    with_key(&world, "", "GET /api/approvals", Value::Null).refused(401, "token_invalid");
    world.gateway.stop();
    world.dir.env.insert("KEYHATCH_APPROVER_TOKEN".into(), ADMIN_TOKEN.into());
    assert_contains(&world.dir.keyhatch(&["serve"]).stderr, "must all differ");
}

#[test]
fn a_suggestion_is_inert_until_it_is_accepted() {
    let world = with_lesser_keys();
    put(&world, "workspaces/team", workspace("key", json!(["get_ticket"])));
    let token = World::token(json!({"ws": "team"}));
    let suggest = |tools| {
        let body = json!({"workspace": "team", "connector": "api", "tools": tools});
        with_key(&world, SUGGESTER, "POST /api/suggestions", body).ok().json()["id"].as_str().unwrap().to_string()
    };
    let (dismissed, accepted) = (suggest(json!(["ping"])), suggest(json!(["ping", "create_ticket"])));
    world.gateway.api(&format!("POST /api/suggestions/{dismissed}/dismiss"), Value::Null).ok();
    world.gateway.api(&format!("POST /api/suggestions/{dismissed}/accept"), Value::Null).refused(409, "conflict");
    assert_eq!(listed(&world, "suggestions?state=open&workspace=team", "id"), [&*accepted]);
    world.ping_with(&token).refused(403, "not_granted");
    world.upstream.assert_untouched();

    world.gateway.api(&format!("POST /api/suggestions/{accepted}/accept"), Value::Null).ok();
    world.ping_with(&token).ok();
    pending(file_ticket(&world, &token, "The grant is autonomous, and this tool is not"));
    assert_eq!(writes(&world), 0);
}

#[test]
fn every_list_can_be_walked_a_page_at_a_time() {
    let world = gated().start();
    for name in ["team-b", "team", "team.c"] {
        put(&world, &format!("credentials/{name}"), credential("secret-value"));
        put(&world, &format!("workspaces/{name}"), workspace(name, json!("*")));
        pending(file_ticket(&world, &World::token(json!({"cmd": name})), name));
        world.gateway.api("POST /api/workspaces/acme/approval-link", json!({})).ok();
        world
            .gateway
            .api("POST /api/suggestions", json!({"workspace": name, "connector": "api", "tools": ["ping"]}))
            .ok();
    }
    let paths = get(&world, "openapi.json")["paths"].take();
    let lists = paths
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, methods)| methods["get"]["parameters"].to_string().contains("\"after\""));
    let lists: Vec<&str> = lists.map(|(path, _)| &path["/api/".len()..]).collect();
    assert!(lists.len() >= 9, "{lists:?}");
    for list in lists {
        let list = list.replace("{id}", "acme");
        let whole = get(&world, &list);
        assert!(whole["items"].as_array().unwrap().len() > 2 && whole["next"].is_null(), "{list}");
        let (mut walked, mut after) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = after {
            let page = get(&world, &format!("{list}?limit=2&after={cursor}"));
            assert!((1..=2).contains(&page["items"].as_array().unwrap().len()), "{list}");
            walked.extend(page["items"].as_array().unwrap().clone());
            after = page["next"].as_str().map(String::from);
        }
        assert_eq!(json!(walked), whole["items"], "{list}");
    }
}

#[test]
fn lists_are_filtered() {
    let mut setup = gated().with_built_ins();
    setup.connector["category"] = json!("tickets");
    let world = setup.start();
    put(&world, "credentials/theirs", json!({"connector": "api", "actor": "42", "fields": {"token": "secret-value"}}));
    put(
        &world,
        "workspaces/theirs",
        json!({"actor": "42", "connectors": [{"connector": "api", "credential": "theirs", "tools": ["create_ticket"]}]}),
    );
    put(&world, "workspaces/code", json!({"connectors": [{"connector": "github", "tools": ["get_issue"]}]}));
    world.ping().ok();
    let between = jiff::Timestamp::now();
    pending(file_ticket(&world, &World::token(json!({"ws": "theirs", "cmd": "7"})), "x"));
    approve(&world, &pending(world.write()));

    for (list, key, expected) in [
        ("connectors?category=tickets", "id", json!(["api"])),
        ("credentials?actor=42", "ref", json!(["theirs"])),
        ("credentials?connector=github", "ref", json!([])),
        ("workspaces?actor=42", "id", json!(["theirs"])),
        ("workspaces?connector=github", "id", json!(["code"])),
        ("connectors/connections?workspace=code", "readiness", json!(["granted"])),
        ("approvals?state=approved", "workspace", json!(["acme"])),
        ("approvals?actor=42", "workspace", json!(["theirs"])),
        ("approvals?command=7", "workspace", json!(["theirs"])),
        ("approvals?workspace=acme&state=pending", "id", json!([])),
        ("calls?workspace=acme", "tool", json!(["ping", "create_ticket"])),
        ("calls?actor=42", "command", json!(["7"])),
        ("calls?command=7", "actor", json!(["42"])),
        ("calls?mutating=false", "tool", json!(["ping"])),
        ("calls?outcome=approval_pending&connector=api", "workspace", json!(["theirs", "acme"])),
        (&format!("calls?until={between}"), "tool", json!(["ping"])),
        (&format!("calls?since={between}"), "workspace", json!(["theirs", "acme"])),
        ("authority?actor=42", "tool", json!(["create_ticket"])),
        ("authority?connector=github", "active", json!([false])),
        ("changes?workspace=code", "action", json!(["workspace.put"])),
    ] {
        assert_eq!(json!(listed(&world, list, key)), expected, "{list}");
    }
}

#[test]
fn a_faulty_request_is_told_what_is_wrong() {
    let world = Setup::new().start();
    for (line, status, code, said) in [
        ("GET /api/nothing", 404, "not_found", "openapi.json"),
        ("PUT /api/workspaces/acme/nothing", 404, "not_found", "openapi.json"),
        ("GET /api/workspaces/", 404, "not_found", "openapi.json"),
        ("PATCH /api/workspaces/acme", 405, "bad_request", "no such method"),
        ("GET /api/calls?worksapce=acme", 400, "bad_request", "Did you mean `workspace`?"),
        ("GET /api/calls?limit=0", 400, "bad_request", "from 1 to 1000"),
        ("GET /api/calls?after=x", 400, "bad_request", "`next`"),
        ("GET /api/authority?at=soon", 400, "bad_request", "not a time"),
        ("GET /api/approvals?state=open", 400, "bad_request", "pending"),
        ("GET /api/workspaces/%FF", 400, "bad_request", "UTF-8"),
        ("POST /api/commands", 422, "declaration", "workspace"),
    ] {
        assert_contains(&world.gateway.api(line, Value::Null).refused(status, code), said);
    }
    let send = |body: &str| {
        let request = http().put(format!("http://{}/api/workspaces/team", world.gateway.admin));
        TestResponse::from(request.header("authorization", format!("Bearer {ADMIN_TOKEN}")).send(body).unwrap())
    };
    for body in ["{", r#"{"actor": "a", "actor": "b"}"#, &"[".repeat(10_000)] {
        send(body).refused(400, "bad_request");
    }
    send(&" ".repeat((4 << 20) + 1)).refused(413, "too_large");
    assert_eq!(listed(&world, "workspaces", "id"), ["acme"]);
    assert_eq!(send("\u{feff}{\"actor\": \"a\"}\r\n").ok().json()["actor"], "a");
}
