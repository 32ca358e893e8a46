//! `records.retain`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// Two gateways in turn have each recorded a write, and the next would find both too old.
fn with_old_records() -> (World, String) {
    let mut world = Setup::new().start();
    world.write().ok();
    world.gateway.stop();
    world.restart();
    world.write().ok();
    world.gateway.stop();
    let log = world.dir.read("serve.log");
    let head = log.lines().find_map(|line| Some(line.parse::<Value>().unwrap()["head"].as_str()?.to_string())).unwrap();
    std::thread::sleep(Duration::from_millis(50));
    (world, head)
}

fn retain(world: &mut World, how_long: &str) {
    world.config["records"] = json!({"retain": how_long});
    world.save();
    world.restart();
}

fn tamper(world: &World, sql: &str) {
    rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn old_calls_go_and_the_rest_still_verifies() {
    let (mut world, head) = with_old_records();
    retain(&mut world, "10ms");
    eventually("the pruning", || world.records_now().is_empty().then_some(()));
    world.gateway.stop();
    retain(&mut world, "1h");
    world.write().ok();
    world.gateway.stop();
    world.restart();
    world.ping().ok();
    world.records(2);
    world.gateway.stop();

    assert_eq!(world.dir.keyhatch(&["audit", "verify", "--json", "--head", &head]).ok().json()["pruned"], 4);
    assert_contains(&world.dir.keyhatch(&["authority", "--at", "0s"]).ok().stdout, "create_ticket");

    // Only a gateway can move the start of a chain.
    tamper(&world, "INSERT INTO chain_starts SELECT * FROM chains WHERE id = 4; DELETE FROM entries WHERE chain = 4");
    assert_contains(&world.dir.keyhatch(&["audit", "verify"]).stdout, "chain 4: its first 2 entries were not pruned");
}

#[test]
fn what_an_approver_has_yet_to_see_is_kept() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    let mut world = setup.start();
    world.ping().ok();
    world.write().refused(403, "approval_pending");
    world.gateway.stop();
    retain(&mut world, "1ms");
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(world.gateway.api("GET /api/approvals", Value::Null).ok().json()["items"][0]["read_before_count"], 1);
}

#[test]
fn a_record_cannot_be_got_rid_of_by_making_it_look_old() {
    let (mut world, _) = with_old_records();
    tamper(&world, "UPDATE entries SET time = 1 WHERE chain = 1");
    retain(&mut world, "1h");
    eventually("the refusal", || world.dir.read("serve.log").contains("have been tampered with").then_some(()));
    world.records(2);
    assert_contains(&world.dir.keyhatch(&["audit", "verify"]).stdout, "entry 1 was changed");
}
