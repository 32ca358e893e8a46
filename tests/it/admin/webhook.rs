//! The signed webhook that tells the host about each approval.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

pub(super) const HOOK_SECRET: &str = "whsec_YS13ZWJob29rLXNlY3JldC1vZi0zMi1ieXRlcyEhISE=";

fn with_webhook() -> (Setup, Upstream) {
    let mut setup = gated();
    let host = Upstream::start(&setup.ca, Protocol::Plain);
    setup.dir.env.insert("HOOK_SECRET".into(), HOOK_SECRET.into());
    setup.config["approvals"]["webhook"] =
        json!({"url": format!("http://{}/hook", host.address), "secret": {"env": "HOOK_SECRET"}});
    (setup, host)
}

pub(super) fn heard(host: &Upstream, count: usize) -> Vec<ReceivedRequest> {
    eventually("the events", || Some(host.requests()).filter(|seen| seen.len() >= count))
}

/// The event, if the reference library accepts its signature.
pub(super) fn verify(dir: &TestDir, secret: &str, message: &ReceivedRequest) -> Output {
    let script = "import json, sys, standardwebhooks as s
print(json.dumps(s.Webhook(sys.argv[1]).verify(sys.stdin.read(), json.loads(sys.argv[2]))))";
    let headers: Value = message.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    let args = ["-c", script, secret, &headers.to_string()];
    Output::of(&mut dir.command(tool("venv/bin/python"), &args), message.text())
}

#[test]
#[ignore = "needs Python"]
fn each_step_of_an_approval_is_a_signed_event() {
    let (setup, host) = with_webhook();
    let mut world = setup.start();
    let id = pending(world.write());
    let first = verify(&world.dir, HOOK_SECRET, &heard(&host, 1)[0]).ok().json();
    let data = &first["data"];
    assert_eq!(json!([data["id"], data["workspace"], data["actor"]]), json!([id, "acme", "user_17"]));
    assert_contains(&verify(&world.dir, "whsec_b3RoZXI=", &host.last()).stderr, "WebhookVerificationError");

    decide(&world, &id, "approve", json!({"run": true})).ok();
    decide(&world, &pending(file_ticket(&world, &world.token, "Another")), "deny", Value::Null).ok();
    world.config["approvals"]["ttl"] = json!("1ms");
    world.reload();
    file_ticket(&world, &world.token, "Too late");
    let messages = heard(&host, 7);
    let types: Vec<Value> =
        messages.iter().map(|message| message.text().parse::<Value>().unwrap()["type"].take()).collect();
    let states = ["pending", "approved", "executed", "pending", "denied", "pending", "expired"];
    assert_eq!(types, states.map(|state| format!("approval.{state}")));
    assert!(messages.iter().all(|message| !message.text().contains("Broken link")));
    assert_eq!(writes(&world), 1);
    world.assert_never_kept(HOOK_SECRET);
}

#[test]
#[ignore = "needs Python"]
fn an_event_is_sent_again_until_it_is_heard_even_after_a_restart() {
    let (setup, host) = with_webhook();
    let is_up = std::sync::Arc::new(AtomicBool::new(false));
    let answering = is_up.clone();
    host.respond(move |_| Reply::new(if answering.load(Ordering::SeqCst) { 200 } else { 503 }, ""));
    let mut world = setup.start();
    pending(world.write());
    heard(&host, 1);
    world.gateway.kill();
    let unheard = host.requests().len();
    is_up.store(true, Ordering::SeqCst);
    world.restart();

    let messages = heard(&host, unheard + 1);
    assert_eq!(messages[0].header("webhook-id"), messages[unheard].header("webhook-id"));
    assert_eq!(verify(&world.dir, HOOK_SECRET, &messages[unheard]).ok().json()["type"], "approval.pending");
    let queued = || database(&world).query_row("SELECT count(*) FROM chores", [], |row| row.get::<_, u32>(0)).unwrap();
    eventually("an empty queue", || (queued() == 0).then_some(()));
}
