//! A corrupt row affects no other, and is never approved.

use base64::Engine;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};

use super::*;

/// In each statement, `?1` is the approval's id.
const DAMAGE: [&str; 12] = [
    "UPDATE approvals SET body = '{\"id\":' WHERE id = ?1",
    "UPDATE approvals SET body = '[]' WHERE id = ?1",
    "UPDATE approvals SET body = CAST(x'7bff' AS TEXT) WHERE id = ?1",
    "UPDATE approvals SET body = json_set(body, '$.state', 'approved') WHERE id = ?1",
    "UPDATE approvals SET body = json_set(body, '$.id', 'apr_other') WHERE id = ?1",
    "UPDATE approvals SET state = 'approved', to_run = 1 WHERE id = ?1",
    "UPDATE approvals SET state = 'unheard of' WHERE id = ?1",
    "UPDATE approvals SET expires = 9000000000000000000 WHERE id = ?1",
    "UPDATE approvals SET workspace = CAST(x'ff' AS TEXT) WHERE id = ?1",
    "UPDATE approvals SET id = CAST(x'ff' AS TEXT) WHERE id = ?1",
    "UPDATE held SET sealed = x'00' WHERE id = ?1",
    "DELETE FROM held WHERE id = ?1",
];

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn with_open_tools() -> Setup {
    let mut setup = gated();
    setup.add_tool(
        json!({"name": "open", "method": "POST", "url": "https://api.test/graphql", "graphql": {"mutation": "open"}}),
    );
    setup.add_tool(json!({
        "name": "search", "method": "POST", "kind": "read", "url": "https://api.test/search",
        "input": {"properties": {"filter": {}}}, "params": {"filter": {"audit": true}},
    }));
    setup
}

fn call_with_text(world: &World, tool: &str, args: &str) -> TestResponse {
    world.gateway.post(&world.token, format!(r#"{{"verb":"call","connector":"api","tool":"{tool}","args":{args}}}"#))
}

fn deep_write(world: &World, levels: usize) -> TestResponse {
    call_with_text(
        world,
        "open",
        &format!(r#"{{"query":"mutation {{ open }}","variables":{{"a":{}}}}}"#, nested(levels)),
    )
}

#[track_caller]
fn assert_all_lists_hold(world: &World, id: &str) {
    for query in ["", "?state=pending", "?actor=user_17", "?command=cmd_1&workspace=acme"] {
        assert!(listed(world, &format!("approvals{query}"), "id").contains(&json!(id)), "{query}");
    }
    assert_contains(&world.dir.keyhatch(&["approval", "list", "--all"]).ok().stdout, id);
}

#[test]
fn a_write_too_deep_to_be_shown_is_refused_and_not_held() {
    let world = with_open_tools().start();
    for levels in [119, 124] {
        assert_contains(&deep_write(&world, levels).refused(422, "invalid_args"), "more than 120 levels");
    }
    let id = pending(deep_write(&world, 118));
    assert_eq!(listed(&world, "approvals", "id"), [json!(id)]);
    world.upstream.assert_untouched();
    decide(&world, &id, "approve", json!({"run": true})).ok();
    assert_contains(world.upstream.last().text(), &nested(118));
}

#[test]
fn a_deep_write_that_is_stored_already_can_only_be_denied() {
    let mut world = with_open_tools().start();
    let [waiting, given] = [1, 2].map(|levels| pending(deep_write(&world, levels)));
    approve(&world, &given);
    let good = pending(world.write());
    world.gateway.stop();
    let key = base64::engine::general_purpose::STANDARD.decode(world.dir.read("state/master-key").trim()).unwrap();
    let master = XChaCha20Poly1305::new_from_slice(&key).unwrap();
    for id in [&waiting, &given] {
        let held = format!(
            r#"{{"door":"proxy","claims":{{"ws":"acme","cmd":"cmd_1","exp":1}},"args":{{"variables":{{"a":{}}}}},"method":"POST","url":"https://api.test/graphql"}}"#,
            nested(125)
        );
        let (nonce, context) = ([7; 24], format!("held/{id}"));
        let sealed = master.encrypt(&XNonce::from(nonce), Payload { msg: held.as_bytes(), aad: context.as_bytes() });
        let sealed = [&nonce[..], &sealed.unwrap()].concat();
        database(&world).execute("UPDATE held SET sealed = ?2 WHERE id = ?1", (id, sealed)).unwrap();
    }
    world.restart();

    assert_all_lists_hold(&world, &good);
    assert_eq!(listed(&world, "approvals", "state"), ["pending", "denied", "pending"]);
    assert_eq!(listed(&world, "approvals", "unreadable"), [true, false, false]);
    assert_contains(&decide(&world, &waiting, "approve", json!({})).refused(409, "conflict"), "cannot be shown");
    assert_eq!(get(&world, &format!("approvals/{waiting}"))["state"], "pending");
    assert_eq!(decide(&world, &waiting, "deny", json!({})).ok().json()["state"], "denied");
    world.upstream.assert_untouched();
}

#[test]
fn damage_to_any_column_spoils_no_list_or_start_and_sends_nothing() {
    let mut world = gated().start();
    let write = |world: &World, number: usize| file_ticket(world, &world.token, &format!("Ticket {number}"));
    let ids: Vec<_> = (0..DAMAGE.len()).map(|number| pending(write(&world, number))).collect();
    let good = pending(world.write());
    for (damage, id) in DAMAGE.iter().zip(&ids) {
        assert_eq!(database(&world).execute(damage, [id]).unwrap(), 1);
    }
    for _ in ["before a restart", "after it"] {
        assert_all_lists_hold(&world, &good);
        for (damage, id) in DAMAGE.iter().zip(&ids) {
            let status = decide(&world, id, "approve", json!({"run": true})).status;
            assert!([404, 409].contains(&status), "{damage}: {status}");
        }
        world.gateway.kill();
        world.restart();
    }
    let first_page = get(&world, "approvals?limit=1&command=cmd_1&state=pending");
    assert_eq!(first_page["items"].as_array().unwrap().len(), 1);

    for (number, id) in ids.iter().enumerate() {
        let new_id = pending(write(&world, number));
        assert!(new_id != *id && get(&world, &format!("approvals/{new_id}"))["args"].is_object());
    }
    world.upstream.assert_untouched();
    assert_eq!(decide(&world, &good, "approve", json!({"run": true})).ok().json()["result"]["outcome"], "ok");
    world.gateway.api("DELETE /api/commands/cmd_1", Value::Null).ok();
    assert_eq!(writes(&world), 1);
}

#[test]
fn a_damaged_approval_holds_up_no_other_s_expiry_or_event() {
    let mut setup = gated();
    let host = Upstream::start(&setup.ca, Protocol::Plain);
    setup.dir.env.insert("HOOK_SECRET".into(), "whsec_YS13ZWJob29rLXNlY3JldC1vZi0zMi1ieXRlcyEhISE=".into());
    setup.config["approvals"]["webhook"] =
        json!({"url": format!("http://{}/hook", host.address), "secret": {"env": "HOOK_SECRET"}});
    let mut world = setup.start();
    pending(world.write());
    let damage = "UPDATE approvals SET body = '', expires = 0;
        INSERT INTO chores VALUES ('a', 'webhook', 0, 0, CAST(x'ff' AS TEXT)), ('b', 'webhook', 0, -1, '{\"torn')";
    database(&world).execute_batch(damage).unwrap();
    world.config["approvals"]["ttl"] = json!("1ms");
    world.reload();
    file_ticket(&world, &world.token, "Too late");
    let expired = || host.requests().iter().filter(|event| event.text().contains("approval.expired")).count();
    eventually("both expiries", || (expired() == 2).then_some(()));
    assert!(host.requests().iter().all(|event| event.text().parse::<Value>().is_ok()));
    world.upstream.assert_untouched();
}

#[test]
fn a_deep_or_damaged_record_spoils_no_list_of_approvals_or_calls() {
    let world = with_open_tools().start();
    world.ping().ok();
    world.records(1);
    let damage = "UPDATE entries SET body = CAST(x'7bff' AS TEXT) WHERE command = 'cmd_1'";
    database(&world).execute(damage, []).unwrap();
    call_with_text(&world, "search", &format!(r#"{{"filter":{}}}"#, nested(125))).ok();
    let id = pending(world.write());

    let reads = get(&world, &format!("approvals/{id}"))["read_before"].take();
    assert_eq!(json!([reads[0]["damaged"], reads[1]["resource"]["filter"]]), json!([true, nested(125)]));
    assert_eq!(listed(&world, "calls", "outcome"), ["unknown", "ok", "approval_pending"]);
    assert_eq!(world.dir.keyhatch(&["audit", "list"]).ok().stdout.lines().count(), 3);
    assert_eq!(world.records_now().len(), 3);
}

#[test]
fn a_damaged_record_of_authority_stops_no_start_or_change() {
    let mut world = gated().start();
    put(&world, "workspaces/team", workspace("key", json!("*")));
    database(&world).execute("UPDATE entries SET body = '{' WHERE kind IN ('authority', 'change')", []).unwrap();
    delete(&world, "workspaces/team").ok();
    world.gateway.kill();
    world.restart();
    assert_eq!(listed(&world, "changes", "action"), ["workspace.delete", "config.load"]);
    let page = get(&world, "changes?limit=1");
    assert_eq!((&page["items"][0]["action"], page["next"].is_string()), (&json!("workspace.delete"), true));
}

#[test]
fn a_guests_own_request_is_shown_whole_or_not_held() {
    let mut setup = gated();
    setup.grant()["routes"] = json!(["PUT /files/*"]);
    let world = setup.start();
    let upload = |name: &str, value: &[u8]| {
        let request = http().put(format!("http://{}/to/api/files/a", world.gateway.guest));
        let request = request.header("authorization", format!("Bearer {}", world.token));
        TestResponse::from(request.header(name, http::HeaderValue::from_bytes(value).unwrap()).send("packed").unwrap())
    };
    assert_contains(&upload("x-note", b"\xff").refused(422, "invalid_args"), "`x-note` is not UTF-8");
    let id = pending(upload("content-encoding", b"gzip"));
    assert_eq!(get(&world, &format!("approvals/{id}"))["encoded_body"], "cGFja2Vk");
    world.upstream.assert_untouched();
}
