//! The signed webhook that tells the host when an account is connected or stops working.

use std::time::Duration;

use super::webhook::{HOOK_SECRET, heard, verify};
use super::*;
use crate::customers::places_with;

pub fn with_credential_webhook(setup: &mut Setup) -> Upstream {
    let host = Upstream::start(&setup.ca, Protocol::Plain);
    setup.dir.env.insert("HOOK_SECRET".into(), HOOK_SECRET.into());
    setup.config["credential_webhook"] =
        json!({"url": format!("http://{}/hook", host.address), "secret": {"env": "HOOK_SECRET"}});
    host
}

/// Waits for `count` events, and long enough to see that no more come.
#[track_caller]
pub fn credential_events(host: &Upstream, count: usize) -> Vec<Value> {
    heard(host, count);
    std::thread::sleep(Duration::from_millis(1500));
    let events: Vec<Value> = host.requests().iter().map(|seen| seen.text().parse().unwrap()).collect();
    assert_eq!(events.len(), count, "{events:#?}");
    events
}

fn start() -> (World, Upstream) {
    let mut setup = Setup::new();
    let host = with_credential_webhook(&mut setup);
    (setup.start(), host)
}

fn checks(world: &World) -> usize {
    world.upstream.requests().iter().filter(|seen| seen.target == "/me").count()
}

#[test]
#[ignore = "needs Python"]
fn a_key_that_is_stored_revoked_and_restored_gives_one_signed_event_each_time() {
    let (world, host) = start();
    let token = team(&world, SECRET);
    let connected = verify(&world.dir, HOOK_SECRET, &heard(&host, 1)[0]).ok().json();
    assert_eq!(json!([connected["type"], connected["data"]["credential"]]), json!(["credential.connected", "stored"]));

    world.upstream.respond(|_| Reply::new(401, format!("{SECRET} is revoked")));
    (0..3).for_each(|_| assert_eq!(world.ping_with(&token).status, 401));
    let failed = credential_events(&host, 2).remove(1);
    assert_eq!(failed["type"], "credential.failed");
    let data = json!({
        "credential": "stored", "connector": "api", "actor": "user_17",
        "grants": [{"workspace": "team", "grant": "api"}], "reason": "https://api.test answered 401 Unauthorized",
    });
    assert_eq!(failed["data"], data);
    assert_eq!(get(&world, "credentials/stored")["readiness"], "error");

    world.upstream.respond(|_| Reply::new(200, "{}"));
    (0..3).for_each(|_| drop(world.ping_with(&token).ok()));
    assert_eq!(credential_events(&host, 3)[2]["type"], "credential.connected");
    assert_eq!(checks(&world), 3);
    assert!(host.requests().iter().all(|seen| !seen.text().contains(SECRET)));
}

#[test]
fn a_guest_that_provokes_rejections_causes_one_check_and_no_event() {
    let (world, host) = start();
    world.upstream.respond(|seen| Reply::new(if seen.target == "/me" { 200 } else { 401 }, "{}"));
    (0..20).for_each(|_| assert_eq!(world.ping().status, 401));
    eventually("a check", || (checks(&world) > 0).then_some(()));
    credential_events(&host, 0);
    assert_eq!(checks(&world), 1);
}

#[test]
fn a_key_that_is_rejected_in_the_body_of_a_200_has_failed() {
    let mut setup = Setup::new();
    let host = with_credential_webhook(&mut setup);
    setup.connector["error_when"] = json!({"pointer": "/ok", "equals": false});
    setup.upstream.respond(|_| Reply::json(200, json!({"ok": false})));
    let world = setup.start();
    world.ping();
    assert_eq!(credential_events(&host, 1)[0]["type"], "credential.failed");
}

#[test]
fn neither_a_refused_replacement_nor_an_outage_is_a_failure() {
    let (world, host) = start();
    team(&world, SECRET);
    world.upstream.respond(|_| Reply::new(401, ""));
    world.gateway.api("PUT /api/credentials/stored", credential("a-typo")).refused(422, "credential_refused");
    world.upstream.respond(|_| Reply::new(503, ""));
    world.gateway.api("POST /api/credentials/stored/verify", Value::Null).ok();
    put(&world, "credentials/unchecked", credential("another-secret"));
    let events = credential_events(&host, 2);
    assert!(events.iter().all(|event| event["type"] == "credential.connected"));
    assert_eq!(events[0]["data"]["reason"], Value::Null);
    assert_contains(events[1]["data"]["reason"].as_str().unwrap(), "503");
}

#[test]
fn a_change_to_a_stored_connector_reports_the_credentials_that_it_disconnects() {
    let (world, host) = start();
    put(&world, "connectors/wiki", wiki("api.test"));
    put(&world, "credentials/theirs", json!({"connector": "wiki", "fields": {"token": SECRET}}));
    let grant = json!({"connector": "wiki", "credential": "theirs", "tools": "*"});
    put(&world, "workspaces/team", json!({"actor": "user_9", "connectors": [grant]}));
    ["other.test", "files.test"].iter().for_each(|host| drop(put(&world, "connectors/wiki", wiki(host))));
    let failed = credential_events(&host, 2).remove(1);
    assert_eq!(failed["type"], "credential.failed");
    assert_eq!(failed["data"]["grants"], json!([]), "erasing user_9 would not find this event");
}

#[test]
fn an_event_outlives_a_restart_and_is_erased_with_its_actor() {
    let (mut world, host) = start();
    host.respond(|_| Reply::new(503, ""));
    let stored = json!({"connector": "api", "actor": "alicemark", "fields": {"token": SECRET}});
    put(&world, "credentials/hers", stored);
    heard(&host, 1);
    world.gateway.kill();
    let unheard = host.requests().len();
    world.restart();
    let messages = heard(&host, unheard + 1);
    assert_eq!(messages[0].header("webhook-id"), messages[unheard].header("webhook-id"));

    assert_contains(&get(&world, "actors/alicemark/export")["other"].to_string(), "credential.connected");
    delete(&world, "actors/alicemark").ok();
    assert_eq!(places_with(&world.dir, None, &["alicemark"]), [""; 0]);
}
