//! The answer that allows one tool on one target for the rest of a command.

use super::*;

fn file(world: &World, token: &str, project: &str, title: &str) -> TestResponse {
    world.gateway.call(token, "api", "create_ticket", json!({"project": project, "title": title}))
}

fn allow(world: &World, id: &str) -> TestResponse {
    decide(world, id, "approve", json!({"by": "ada", "for_command": true}))
}

#[test]
fn it_covers_only_that_tool_on_that_target_in_that_command() {
    let world = start_with_targets(with_targets());
    let id = pending(file(&world, &world.token, "hr", "One"));
    let sibling = pending(file(&world, &world.token, "hr", "Two"));
    let urgent = pending(file(&world, &world.token, "hr", "URGENT"));
    let offer = get(&world, &format!("approvals/{id}"))["description"]["for_command"].take();
    assert_eq!(offer, "routine calls of api.create_ticket on hr");
    world.dir.keyhatch(&["approval", "approve", &id, "--for-command", "--by", "ada"]).ok();
    assert_eq!(listed(&world, "approvals?state=pending", "id"), [urgent]);
    assert_ne!(pending(file(&world, &token_for("cmd_2"), "hr", "Two")), sibling);

    eventually("the rule", || (get(&world, "commands/cmd_1")["allowed"][0]["targets"] == json!(["hr"])).then_some(()));
    for title in ["One", "Three", "Three"] {
        file(&world, &world.token, "HR", title).ok();
    }
    pending(file(&world, &world.token, "hr", "URGENT too"));
    pending(file(&world, &world.token, "payroll", "Three"));
    pending(read_ticket(&world, &world.token, "hr"));
    pending(file(&world, &token_for("cmd_2"), "hr", "Three"));
    assert_eq!(writes(&world), 3);
    let records = world.records(11);
    let passed = records.iter().filter(|record| record["outcome"] == "ok");
    assert_eq!(
        Vec::from_iter(passed.map(|record| json!([record["approval"], record["decided_by"]]))),
        vec![json!([id, "ada"]); 3]
    );
}

#[test]
fn it_is_not_offered_for_a_write_that_is_not_routine_or_an_unknown_target() {
    let world = start_with_targets(with_targets());
    for id in [pending(file(&world, &world.token, "web", "URGENT")), pending(world.ping())] {
        allow(&world, &id).refused(409, "conflict");
        let approval = get(&world, &format!("approvals/{id}"));
        assert_eq!(json!([approval["state"], approval["description"]["for_command"]]), json!(["pending", null]));
    }
    pending(world.ping());
    world.upstream.assert_untouched();
}

#[test]
fn it_neither_repeats_a_write_that_the_gateway_sent_nor_overrides_a_denial() {
    let world = start_with_targets(with_targets());
    let [denied, id] = ["No", "Yes"].map(|title| pending(file(&world, &world.token, "hr", title)));
    decide(&world, &denied, "deny", json!({})).ok();
    decide(&world, &id, "approve", json!({"for_command": true, "run": true})).ok();
    assert_contains(&file(&world, &world.token, "hr", "Yes").refused(403, "approval_denied"), "already sent");
    file(&world, &world.token, "hr", "No").refused(403, "approval_denied");
    assert_eq!(writes(&world), 1);
}

#[test]
fn it_shows_as_authority_until_its_command_or_its_workspaces_life_ends() {
    let mut world = start_with_targets(with_targets());
    let rows =
        |world: &World| Vec::from_iter(listed(world, "authority", "command").into_iter().filter(Value::is_string));
    for command in ["cmd_1", "cmd_2"] {
        allow(&world, &pending(read_ticket(&world, &token_for(command), "hr"))).ok();
        (0..3).for_each(|_| drop(read_ticket(&world, &token_for(command), "hr").ok()));
    }
    assert_eq!(rows(&world), ["cmd_1", "cmd_2"]);
    assert_contains(&world.dir.keyhatch(&["authority"]).ok().stdout, "on hr, with no approval; only for command cmd_1");
    assert_contains(&world.nh(&["list"]).ok().stdout, "reads by api.get_ticket on a target that");

    world.gateway.api("DELETE /api/commands/cmd_1", Value::Null).ok();
    assert_eq!(rows(&world), ["cmd_2"]);
    world.config["workspaces"]["acme"]["actor"] = "user_18".into();
    world.config["credentials"]["key"]["actor"] = Value::Null;
    world.reload();
    assert!(rows(&world).is_empty());
    let started = json!({"workspace": "acme", "id": "cmd_2", "targets": ["api:web"]});
    let token = world.gateway.api("POST /api/commands", started).ok().json()["token"].take();
    pending(read_ticket(&world, token.as_str().unwrap(), "hr"));
    assert_eq!(sent(&world).len(), 6);
}

#[test]
fn a_call_that_it_approved_ends_with_the_token_that_asked() {
    let world = start_with_targets(with_targets());
    let expiry = now() + 100;
    let token = World::token(json!({"cmd": "cmd_1", "targets": ["api:web"], "exp": expiry}));
    let [id, sibling] = ["One", "Two"].map(|title| pending(file(&world, &token, "hr", title)));
    allow(&world, &id).ok();
    let sibling = get(&world, &format!("approvals/{sibling}"));
    let expires_at: jiff::Timestamp = sibling["expires_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(json!([sibling["state"], expires_at.as_second()]), json!(["approved", expiry]));
}

#[test]
fn given_after_a_run_has_ended_it_does_not_serve_the_next() {
    let world = with_targets().start();
    let run = |title: &str| {
        let args = json!({"project": "hr", "title": title}).to_string();
        let words = ["run", "--workspace", "acme", "--command", "same", "--target", "api:web", "--"];
        world.dir.keyhatch(&[&words[..], &["nh", "call", "api", "create_ticket", &args]].concat()).code
    };
    assert_eq!(["One", "Two"].map(run), [4, 4]);
    allow(&world, &first_pending(&world)).ok();
    assert_eq!(["Three", "Two"].map(run), [4, 4]);
    world.upstream.assert_untouched();
}

#[test]
fn it_ends_with_a_run_though_the_next_has_the_same_command_id() {
    let mut setup = with_targets();
    setup.config["approvals"]["wait"] = "60s".into();
    let world = setup.start();
    let read = r#"nh call api get_ticket '{"project": "hr", "id": 7}'"#;
    let start = |script: &str| {
        let words =
            ["run", "--workspace", "acme", "--command", "same", "--target", "api:web", "--", "bash", "-ec", script];
        world.dir.spawn(&mut world.dir.keyhatch_command(&words), "run.log")
    };
    let mut first = start(&format!("{read}; {read}"));
    allow(&world, &first_pending(&world)).ok();
    assert!(first.0.wait().unwrap().success(), "{}", world.dir.read("run.log"));
    let mut second = start(read);
    decide(&world, &first_pending(&world), "deny", json!({})).ok();
    assert!(!second.0.wait().unwrap().success());
    assert_eq!(sent(&world).len(), 2);
}
