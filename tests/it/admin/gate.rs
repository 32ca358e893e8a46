//! An approval lets one exact write through, once.

use super::*;

fn waiting() -> World {
    let mut setup = gated();
    setup.config["approvals"]["wait"] = json!("60s");
    setup.start()
}

#[test]
fn a_write_approved_within_the_wait_goes_on() {
    let world = waiting();
    let id = std::thread::scope(|scope| {
        let call = scope.spawn(|| world.write());
        let id = first_pending(&world);
        world.upstream.assert_untouched();
        approve(&world, &id);
        assert_eq!(call.join().unwrap().ok().json(), json!({"ok": true}));
        id
    });
    let sent = world.upstream.last();
    assert_eq!((writes(&world), sent.text()), (1, r#"{"title":"Broken link"}"#));
    assert_eq!(sent.header("authorization"), Some(&*format!("Bearer {SECRET}")));

    let record = &world.records(1)[0];
    assert_eq!(
        json!([record["approval"], record["decided_by"], record["resource"], record["outcome"]]),
        json!([id, "user_17", {"project": "web"}, "ok"])
    );
    let approval = get(&world, &format!("approvals/{id}"));
    assert_eq!(json!([approval["state"], approval["result"]["call"]]), json!(["executed", record["id"]]));
}

#[test]
fn an_approved_write_goes_through_once_when_it_is_sent_again() {
    let world = gated().start();
    let id = pending(world.write());
    assert_eq!(pending(world.write()), id);
    approve(&world, &id);
    world.upstream.assert_untouched();
    world.write().ok();
    assert_ne!(pending(world.write()), id);
    assert_eq!(writes(&world), 1);
}

#[test]
fn reads_and_mock_writes_ask_nobody() {
    let world = gated().start();
    world.ping().ok();
    file_ticket(&world, &World::token(json!({"mode": "mock"})), "x").ok();
    file_ticket(&world, &World::token(json!({"mode": "read_only"})), "x").refused(403, "read_only");
    world.call("create_ticket", json!({"project": "web"})).refused(422, "invalid_args");
    assert_eq!((listed(&world, "approvals", "id").len(), writes(&world)), (0, 0));
}

#[test]
fn an_approval_is_bound_to_its_workspace_and_session() {
    let mut setup = gated();
    setup.config["workspaces"]["twin"] = setup.config["workspaces"]["acme"].clone();
    let world = setup.start();
    let send = |claims| file_ticket(&world, &World::token(claims), "x");
    let id = pending(send(json!({"session": "one"})));
    approve(&world, &id);
    for other in [json!({"session": "two"}), json!({}), json!({"ws": "twin", "session": "one"})] {
        assert_ne!(pending(send(other)), id);
    }
    world.upstream.assert_untouched();
    send(json!({"session": "one", "cmd": "cmd_later"})).ok();
    assert_eq!(writes(&world), 1);
}

#[test]
fn changed_arguments_need_a_new_approval() {
    let world = gated().start();
    let id = pending(file_ticket(&world, &world.token, "Pay 10"));
    approve(&world, &id);
    assert_ne!(pending(file_ticket(&world, &world.token, "Pay 100")), id);
    assert_ne!(pending(world.call("create_ticket", json!({"project": "bank", "title": "Pay 10"}))), id);
    world.upstream.assert_untouched();
}

#[test]
fn run_sends_the_held_request_for_a_guest_that_has_gone() {
    let world = gated().start();
    let expires = now() + 3;
    let id = pending(file_ticket(&world, &World::token(json!({"exp": expires})), "Broken link"));
    eventually("the token to expire", || (now() > expires).then_some(()));
    let approval = decide(&world, &id, "approve", json!({"by": "user_17", "run": true})).ok().json();
    assert_eq!(
        json!([approval["state"], approval["result"]["outcome"], approval["result"]["status"]]),
        json!(["executed", "ok", 200])
    );
    assert_eq!(world.upstream.last().text(), r#"{"title":"Broken link"}"#);
    let record = &world.records(2)[1];
    assert_eq!(json!([record["command"], record["approval"], record["decided_by"]]), json!(["cmd_1", id, "user_17"]));

    assert_contains(&world.write().refused(403, "approval_denied"), "already sent it (outcome: ok)");
    decide(&world, &id, "approve", json!({"run": true})).refused(409, "conflict");
    assert_eq!(writes(&world), 1);
}

#[test]
fn run_leaves_the_write_to_a_guest_that_still_waits() {
    let world = waiting();
    for _ in 0..6 {
        std::thread::scope(|scope| {
            let call = scope.spawn(|| world.write());
            decide(&world, &first_pending(&world), "approve", json!({"run": true})).ok();
            call.join().unwrap().ok();
        });
    }
    assert_eq!(writes(&world), 6);
    assert!(world.records(6).iter().all(|record| record["outcome"] == "ok"));
}

#[test]
fn racing_approvers_give_one_decision_and_one_write() {
    let world = gated().start();
    let id = pending(world.write());
    let responses =
        race(8, |number| decide(&world, &id, "approve", json!({"by": format!("user_{number}"), "run": true})));
    let mut statuses: Vec<u16> = responses.iter().map(|response| response.status).collect();
    let winner = statuses.iter().position(|status| *status == 200).unwrap();
    statuses.remove(winner);
    assert_eq!((statuses, writes(&world)), (vec![409; 7], 1));
    assert_eq!(get(&world, &format!("approvals/{id}"))["decided_by"], format!("user_{winner}"));
}

#[test]
fn racing_retries_give_one_write() {
    let world = gated().start();
    for round in 1..=4 {
        let title = format!("Round {round}");
        let id = pending(file_ticket(&world, &world.token, &title));
        approve(&world, &id);
        // In every other round the gateway's own sending joins the race.
        let responses = race(8, |number| match (number, round % 2) {
            (0, 0) => decide(&world, &id, "approve", json!({"run": true})),
            _ => file_ticket(&world, &world.token, &title),
        });
        assert_eq!(writes(&world), round);
        for lost in responses[1..].iter().filter(|response| response.status != 200) {
            assert!(lost.body.contains("already sent") || lost.body.contains("approval_pending"), "{lost:?}");
        }
    }
}

#[test]
fn a_denial_carries_its_reason_and_stands_for_that_command() {
    let world = waiting();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| world.write());
        decide(&world, &first_pending(&world), "deny", json!({"by": "user_17", "reason": "Wrong project"})).ok();
        assert_contains(&call.join().unwrap().refused(403, "approval_denied"), "Wrong project");
    });
    assert_contains(&world.write().refused(403, "approval_denied"), "Wrong project");
    let ids = listed(&world, "approvals", "id");
    assert_eq!(ids.len(), 1);
    decide(&world, ids[0].as_str().unwrap(), "approve", json!({"run": true})).refused(409, "conflict");
    assert_eq!(world.records(2)[0]["decided_by"], "user_17");
    world.upstream.assert_untouched();
}

#[test]
fn a_later_command_may_ask_again_after_a_denial() {
    let world = gated().start();
    let id = pending(world.write());
    decide(&world, &id, "deny", Value::Null).ok();
    world.write().refused(403, "approval_denied");
    assert_ne!(pending(file_ticket(&world, &World::token(json!({"cmd": "cmd_2"})), "Broken link")), id);
    world.upstream.assert_untouched();
}

#[test]
fn a_grant_revoked_while_the_call_waits_stops_it() {
    let mut world = waiting();
    let (url, token) = (world.gateway.url(), world.token.clone());
    let call = std::thread::spawn(move || {
        let body = json!({"verb": "call", "connector": "api", "tool": "create_ticket", "args": {"project": "web", "title": "x"}});
        TestResponse::from(
            http().post(url).header("authorization", format!("Bearer {token}")).send(body.to_string()).unwrap(),
        )
    });
    let id = first_pending(&world);
    world.grant()["tools"] = json!(["ping"]);
    world.reload();
    call.join().unwrap().refused(403, "not_granted");
    assert_contains(&decide(&world, &id, "approve", json!({"run": true})).refused(409, "conflict"), "is not granted");
    world.upstream.assert_untouched();
}

#[test]
fn revoking_a_command_denies_the_writes_that_it_asked_for() {
    let (world, next) = (gated().start(), World::token(json!({"cmd": "cmd_2"})));
    let [waiting, given] = ["waiting", "given"].map(|title| pending(file_ticket(&world, &world.token, title)));
    let of_another = pending(file_ticket(&world, &next, "another's"));
    approve(&world, &given);
    world.gateway.api("DELETE /api/commands/cmd_1", Value::Null).ok();

    assert_eq!(decide(&world, &waiting, "approve", json!({"run": true})).status, 409);
    assert_contains(&file_ticket(&world, &next, "given").refused(403, "approval_denied"), "was revoked");
    assert_eq!(listed(&world, "approvals?state=pending", "id"), [of_another]);
    world.upstream.assert_untouched();
}

#[test]
fn an_approval_does_not_cover_a_changed_connector() {
    let mut world = gated().start();
    let id = pending(world.write());
    world.connector["tools"][1]["url"] = json!("https://api.test/projects/{project}/purge");
    world.reload();
    let approval = decide(&world, &id, "approve", json!({"run": true})).ok().json();
    assert_eq!(json!([approval["state"], approval["result"]["outcome"]]), json!(["denied", "approval_denied"]));
    assert_ne!(pending(world.write()), id);
    world.upstream.assert_untouched();
}

#[test]
fn an_approval_is_used_up_only_if_the_write_may_have_left() {
    let mut setup = gated();
    setup.config["egress"]["connect_to"]["api.test:443"] = json!(format!("127.0.0.1:{}", free_port()));
    let mut world = setup.start();
    let id = pending(world.write());
    approve(&world, &id);
    world.write().refused(502, "upstream_failed");

    world.config["egress"]["connect_to"]["api.test:443"] = json!(world.upstream.address.to_string());
    world.reload();
    world.upstream.respond(|_| Reply::hang_up());
    assert_contains(&world.write().refused(502, "upstream_failed"), "may have happened");
    assert_ne!(pending(world.write()), id);
    assert_eq!(writes(&world), 1);
}

#[test]
fn an_approval_does_not_lift_the_ceiling() {
    let world = gated().start();
    let token = World::token(json!({"max_calls": 1}));
    approve(&world, &pending(file_ticket(&world, &token, "x")));
    world.ping_with(&token).ok();
    file_ticket(&world, &token, "x").refused(403, "call_ceiling");
    assert_eq!(writes(&world), 0);
}
