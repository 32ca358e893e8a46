//! What comes of an approved write, and what is kept of it.

use super::*;

const DAY_MS: i64 = 86_400_000;

fn approval(world: &World, id: &str) -> Value {
    api(world, &format!("GET /api/approvals/{id}"), Value::Null)
}

fn send(world: &World, id: &str) -> Value {
    api(world, &format!("POST /api/approvals/{id}/approve"), json!({"run": true}))
}

#[test]
#[ignore = "needs Chromium and Node"]
fn the_inbox_and_a_link_say_what_came_of_each_write() {
    let mut setup = Setup::new();
    setup.dir.env.insert("KEYHATCH_APPROVER_TOKEN".into(), APPROVER.into());
    setup.dir.write("filed.key", SECRET);
    setup.connector["id"] = json!("tracker");
    setup.config["credentials"] = json!({
        "key": {"connector": "tracker", "fields": {"token": {"env": "API_KEY"}}},
        "filed": {"connector": "tracker", "fields": {"token": {"file": "filed.key"}}},
    });
    setup.config["workspaces"] = json!({});
    setup.upstream.respond(|seen| match seen.target.split('/').nth(2) {
        Some("dropped") => Reply::hang_up(),
        Some("rejected") => {
            Reply::new(422, format!("<b>No such project</b> for {}", seen.header("authorization").unwrap()))
        }
        _ => Reply::json(201, json!({"ticket": "T-7"})),
    });
    let world = setup.start();
    for (id, credential) in [("many", "key"), ("desk", "key"), ("shop", "key"), ("filed", "filed")] {
        let grant = json!({"connector": "tracker", "credential": credential, "tools": "*"});
        api(&world, &format!("PUT /api/workspaces/{id}"), json!({"actor": id, "connectors": [grant]}));
    }

    browser::drive(&world, "outcomes.mjs", &world.upstream);

    let written = world.upstream.requests().into_iter().filter(|seen| seen.method == "POST");
    let mut projects = Vec::from_iter(written.map(|seen| seen.target.split('/').nth(2).unwrap().to_string()));
    projects.sort();
    assert_eq!(projects, ["dropped", "dropped", "followed", "rejected", "rejected", "taken", "taken", "tested"]);
}

#[test]
fn a_write_whose_connection_drops_is_unknown_and_one_that_never_left_has_failed() {
    let mut world = with_team(Setup::new(), json!("*"));
    world.upstream.respond(|_| Reply::hang_up());
    let id = held_write(&world, "Dropped");
    assert_eq!(send(&world, &id)["result"]["outcome"], "unknown");
    world.write().refused(502, "upstream_failed");
    world.ping().refused(502, "upstream_failed");
    let form =
        [("tool", "create_ticket"), ("arg.project", "a"), ("arg.title", "b"), ("mode", "live"), ("consent", "on")];
    let run = Client::admin(&world).post("/workspaces/acme/grants/api/test", &form).ok().words();
    assert!(run.contains("Sent, outcome unknown") && run.contains("may have happened"), "{run}");

    world.config["egress"]["connect_to"]["api.test:443"] = json!(format!("127.0.0.1:{}", free_port()));
    world.reload();
    world.write().refused(502, "upstream_failed");
    let outcomes = Value::from_iter(world.records(6).iter().map(|record| record["outcome"].clone()));
    assert_eq!(
        outcomes,
        json!(["approval_pending", "unknown", "unknown", "upstream_failed", "unknown", "upstream_failed"])
    );
    assert_eq!(world.upstream.requests().iter().filter(|seen| seen.method == "POST").count(), 3);
}

#[test]
fn a_kept_response_is_scrubbed_bounded_encrypted_and_erased_in_time() {
    const PRIVATE: &str = "The merger closes on Friday";
    let mut world = with_team(Setup::new(), json!("*"));
    let padding = "x".repeat(16 * 1024 - 10 - PRIVATE.len());
    let kept = format!("{PRIVATE}{padding}**********");
    world.upstream.respond(move |_| Reply::new(201, format!("{PRIVATE}{padding}{SECRET}{}", "y".repeat(1 << 20))));
    let id = held_write(&world, "Long");
    assert_eq!(send(&world, &id)["response"], json!({"body": kept, "is_truncated": true}));
    assert_eq!(api(&world, "GET /api/approvals", Value::Null)["items"][0]["response"], Value::Null);
    assert_eq!(api(&world, "GET /api/actors/user_17/export", Value::Null)["approvals"][0]["response"]["body"], kept);
    assert_contains(&world.dir.keyhatch(&["approval", "show", &id]).ok().stdout, PRIVATE);
    world.assert_never_kept(PRIVATE);

    let long_ago = now() * 1000 - DAY_MS - 1000;
    database(&world).execute("UPDATE approvals SET expires = ?1", [long_ago]).unwrap();
    world.restart();
    let count = || database(&world).query_row("SELECT count(sealed) FROM approvals", [], |row| row.get::<_, i64>(0));
    eventually("the receipt to be erased", || (count().unwrap() == 0).then_some(()));
}

#[test]
fn an_approver_sees_no_more_of_a_response_than_its_tool_selects() {
    let mut setup = Setup::new();
    setup.add_tool(json!({"name": "invite", "method": "POST", "url": "https://api.test/invites", "select": "{id}"}));
    setup.upstream.respond(|_| Reply::json(201, json!({"id": 7, "members": ["another customer"]})));
    let world = with_team(setup, json!("*"));
    for run in [false, true] {
        let id = team_calls(&world, "invite", json!({})).json()["error"]["approval_id"].take();
        let id = id.as_str().unwrap();
        api(&world, &format!("POST /api/approvals/{id}/approve"), json!({"run": run}));
        if !run {
            assert_eq!(team_calls(&world, "invite", json!({})).ok().json(), json!({"id": 7}));
        }
        let kept =
            eventually("its response", || Some(approval(&world, id)["response"].take()).filter(Value::is_object));
        assert_eq!(serde_json::from_str::<Value>(kept["body"].as_str().unwrap()).unwrap(), json!({"id": 7}));
        assert_eq!(kept["is_truncated"], false);
    }
    assert_eq!(world.upstream.requests().iter().filter(|seen| seen.method == "POST").count(), 2);
}

#[test]
fn an_approval_keeps_nothing_that_a_failure_quotes() {
    let world = with_team(Setup::new(), json!("*"));
    world.upstream.respond(|_| Reply::redirect(303, "https://pr1vate.test/"));
    let sent = send(&world, &held_write(&world, "Redirected"));
    assert_contains(sent["result"]["message"].as_str().unwrap_or_else(|| panic!("{sent}")), "redirected to `…`");
    assert!(!sent.to_string().contains("pr1vate"), "{sent}");
}

#[test]
fn a_response_that_streams_to_its_guest_is_not_held_up_for_the_approver() {
    let world = with_team(Setup::new(), json!("*"));
    let id = held_write(&world, "Streamed");
    api(&world, &format!("POST /api/approvals/{id}/approve"), json!({}));
    let rest = world.upstream.respond_stream(&[]);
    rest.send("first\n");
    std::thread::scope(|scope| {
        let guest = scope.spawn(|| team_calls(&world, "create_ticket", json!({"project": "web", "title": "Streamed"})));
        eventually("its outcome", || (approval(&world, &id)["result"]["outcome"] == "ok").then_some(()));
        rest.send("last\n");
        drop(rest);
        assert_eq!(guest.join().unwrap().ok().body, "first\nlast\n");
    });
    let response =
        eventually("its response", || Some(approval(&world, &id)["response"].take()).filter(Value::is_object));
    assert_eq!(response, json!({"body": "first\nlast\n", "is_truncated": false}));
}

#[test]
fn a_stale_form_approves_nothing_that_cannot_be_sent() {
    let mut setup = Setup::new();
    setup.dir.write("api.key", SECRET);
    setup.config["credentials"]["key"]["fields"]["token"] = json!({"file": "api.key"});
    let world = with_team(setup, json!("*"));
    let (client, id) = (Client::admin(&world), held_write(&world, "Waits"));
    // A 401 is no obstacle, and must not hide one.
    api(&world, "POST /api/credentials/key/verify", Value::Null);
    let rejected = database(&world).execute("UPDATE credential_health SET rejected_call = '401'", []);
    assert_eq!(rejected.unwrap(), 1);
    std::fs::remove_file(world.dir.path("api.key")).unwrap();
    for decision in ["approve", "send"] {
        client.post(&format!("/approvals/{id}"), &[("decision", decision)]).problem(409, "its account does not work");
    }
    assert_eq!(approval(&world, &id)["state"], "pending");

    // As a `run` leaves it when it is killed.
    let orphan = "UPDATE approvals SET workspace = 'run:1', body = json_set(body, '$.workspace', 'run:1')";
    database(&world).execute(orphan, []).unwrap();
    let inbox = client.page("/approvals");
    assert!(inbox.contains("the run that asked has ended") && !inbox.contains(r#"value="approve""#), "{inbox}");
    client.post(&format!("/approvals/{id}"), &[("decision", "deny")]).taken();
    assert!(world.upstream.requests().iter().all(|seen| seen.target == "/me"));
}

#[test]
fn a_link_learns_no_outcome_of_another_workspace() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    let world = with_team(setup, json!("*"));
    // Both are the same actor's.
    let (own, other) = (held_write(&world, "Own"), world.write().json()["error"]["approval_id"].take());
    let other = other.as_str().unwrap();
    for id in [own.as_str(), other] {
        send(&world, id);
    }
    let url = api(&world, "POST /api/workspaces/team/approval-link", json!({}))["url"].take();
    let link = url.as_str().unwrap().split_once('?').unwrap().1;
    let page = Client::stranger(&world).page(&format!("/approve?{link}&shown={own}&shown={other}"));
    assert!(page.contains(&format!("{own}-outcome")) && !page.contains(other), "{page}");
}
