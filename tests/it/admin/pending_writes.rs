//! Writes that wait for approval: their expiry, size limits and encryption.

use super::*;

fn held_requests(world: &World) -> u32 {
    database(world).query_row("SELECT count(*) FROM held", [], |row| row.get(0)).unwrap()
}

fn with_settings(settings: Value) -> World {
    let mut setup = gated();
    setup.config["approvals"] = settings;
    setup.config["workspaces"]["twin"] = setup.config["workspaces"]["acme"].clone();
    setup.start()
}

#[test]
fn approvals_expire_whether_or_not_they_were_given() {
    let world = with_settings(json!({"wait": "0s", "ttl": "4s"}));
    let given = pending(world.write());
    approve(&world, &given);
    let ignored = pending(file_ticket(&world, &world.token, "Another"));
    eventually("their erasing", || (held_requests(&world) == 0).then_some(()));
    assert_eq!(listed(&world, "approvals", "state"), ["expired", "expired"]);
    assert_contains(&decide(&world, &ignored, "approve", json!({"run": true})).refused(409, "conflict"), "expired");
    assert_ne!(pending(world.write()), given);
    world.upstream.assert_untouched();
}

#[test]
fn an_approval_expires_even_with_no_gateway_running() {
    let mut world = with_settings(json!({"wait": "0s", "ttl": "2s"}));
    let id = pending(world.write());
    world.gateway.stop();
    let list = |state| world.dir.keyhatch(&["approval", "list", "--json", "--state", state]).ok().json();
    eventually("the expiry", || (list("pending") == json!([])).then_some(()));
    assert_eq!(list("expired")[0]["state"], "expired");
    assert_contains(&world.dir.keyhatch(&["approval", "approve", &id]).stderr, "expired already");
}

#[test]
fn approvals_survive_a_restart() {
    let mut world = gated().start();
    let (given, waiting) = (pending(world.write()), pending(file_ticket(&world, &world.token, "Another")));
    approve(&world, &given);
    world.gateway.kill();
    world.restart();
    world.write().ok();
    decide(&world, &waiting, "approve", json!({"run": true})).ok();
    let bodies: Vec<Value> = world.upstream.requests().iter().map(|seen| seen.text().parse().unwrap()).collect();
    assert_eq!(bodies, [json!({"title": "Broken link"}), json!({"title": "Another"})]);
}

#[test]
fn a_write_that_a_crash_cut_off_is_not_sent_again() {
    let mut world = gated().start();
    let id = pending(world.write());
    let (_release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    world.upstream.respond(move |_| {
        released.lock().unwrap().recv().ok();
        Reply::hang_up()
    });
    let _approver = world.dir.spawn(&mut world.dir.keyhatch_command(&["approval", "approve", &id, "--run"]), "log");
    eventually("the write", || world.upstream.requests().pop());
    world.gateway.kill();
    world.restart();
    assert_eq!(
        (get(&world, &format!("approvals/{id}"))["state"].as_str(), held_requests(&world)),
        (Some("executed"), 0)
    );
    world.write().refused(403, "approval_denied");
    assert_eq!(writes(&world), 1);
}

#[test]
fn a_run_that_a_crash_cut_off_before_its_claim_is_taken_up_again() {
    let mut world = gated().start();
    approve(&world, &pending(world.write()));
    world.gateway.kill();
    database(&world).execute("UPDATE approvals SET body = json_set(body, '$.run', 'started')", []).unwrap();
    world.restart();
    eventually("the write", || (listed(&world, "approvals", "state") == ["executed"]).then_some(()));
    eventually("its end", || (held_requests(&world) == 0).then_some(()));
    assert_eq!(writes(&world), 1);
}

#[test]
fn open_approvals_are_capped_for_each_workspace() {
    let world = with_settings(json!({"wait": "0s", "max_pending": 2}));
    let responses = race(6, |number| file_ticket(&world, &world.token, &format!("Ticket {number}")));
    assert_eq!(
        responses.iter().filter(|response| response.header("keyhatch-error") == Some("rate_limited")).count(),
        4
    );
    pending(file_ticket(&world, &World::token(json!({"ws": "twin"})), "x"));
    decide(&world, listed(&world, "approvals?workspace=acme", "id")[0].as_str().unwrap(), "deny", Value::Null).ok();
    pending(world.write());
    world.upstream.assert_untouched();
}

#[test]
fn held_requests_are_under_a_quota() {
    let world = with_settings(json!({"wait": "0s", "max_bytes": "10KiB"}));
    file_ticket(&world, &world.token, &"a".repeat(11_000)).refused(413, "too_large");
    pending(file_ticket(&world, &world.token, &"b".repeat(6_000)));
    file_ticket(&world, &world.token, &"c".repeat(6_000)).refused(429, "rate_limited");
    assert_eq!(held_requests(&world), 1);
    world.upstream.assert_untouched();
}

#[test]
fn held_requests_are_encrypted_and_erased_once_settled() {
    const PRIVATE: &str = "The merger closes on Friday";
    let mut world = gated().start();
    let ids = ["1", "2"].map(|number| pending(file_ticket(&world, &world.token, &format!("{PRIVATE} {number}"))));
    assert_eq!(get(&world, &format!("approvals/{}", ids[0]))["args"]["title"], format!("{PRIVATE} 1"));
    assert!(!world.dir.read_all("state").contains(PRIVATE));
    let sealed: Vec<u8> = database(&world).query_row("SELECT sealed FROM held", [], |row| row.get(0)).unwrap();

    decide(&world, &ids[0], "approve", json!({"by": "user_17", "run": true})).ok();
    decide(&world, &ids[1], "deny", json!({"by": "user_17"})).ok();
    for approval in get(&world, "approvals")["items"].as_array().unwrap() {
        assert_eq!(
            json!([approval["args"], approval["url"], approval["resource"], approval["decided_by"]]),
            json!([null, null, {"project": "web"}, "user_17"])
        );
    }
    assert_eq!((held_requests(&world), writes(&world)), (0, 1));
    world.assert_never_kept(PRIVATE);
    database(&world).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let file = std::fs::read(world.dir.path("state/keyhatch.db")).unwrap();
    assert_eq!(memchr::memmem::find(&file, &sealed), None);
}

#[test]
fn a_held_request_moved_to_another_approval_is_not_sent() {
    let world = gated().start();
    let (harmless, harmful) = (pending(world.write()), pending(file_ticket(&world, &world.token, "Harmful")));
    approve(&world, &harmless);
    let swap = "UPDATE held SET sealed = (SELECT sealed FROM held WHERE id = ?2) WHERE id = ?1";
    database(&world).execute(swap, [&harmless, &harmful]).unwrap();
    assert_contains(
        &decide(&world, &harmless, "approve", json!({"run": true})).refused(409, "conflict"),
        "cannot be read",
    );
    world.upstream.assert_untouched();
}

#[test]
fn the_approver_sees_who_asks_for_what_and_what_was_read_before() {
    let world = gated().start();
    world.call("get_ticket", json!({"project": "public", "id": 7})).ok();
    world.ping_with(&World::token(json!({"cmd": "cmd_other"}))).ok();
    world.call("get_ticket", json!({"project": "public"})).refused(422, "invalid_args");
    let id = pending(world.write());
    world.ping().ok();
    world.records(5);

    let approval = get(&world, &format!("approvals/{id}"));
    let shown = ["actor", "workspace", "command", "connector", "tool", "credential", "method", "url", "args"];
    assert_eq!(
        json!(shown.map(|key| &approval[key])),
        json!([
            "user_17", "acme", "cmd_1", "api", "create_ticket", "key", "POST", "https://api.test/projects/web/tickets",
            {"project": "web", "title": "Broken link"},
        ])
    );
    let reads = approval["read_before"].as_array().unwrap();
    assert_eq!((reads.len(), &approval["read_before_count"]), (1, &json!(1)));
    assert_eq!(
        json!([reads[0]["path"], reads[0]["resource"]]),
        json!(["/projects/public/tickets/7", {"project": "public"}])
    );
}
