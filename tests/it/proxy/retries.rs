//! How a client's retry finds its approval, and what is then sent.

use super::*;

const REFUNDS: &str = "https://api.test/v1/refunds";

fn payments(declares_key: bool) -> Setup {
    let mut setup = Setup::new();
    let text = json!({"type": "string"});
    let mut refund = json!({
        "name": "create_refund", "method": "POST", "url": REFUNDS, "body": "form",
        "input": {"properties": {"charge": text, "amount": {"type": "integer"}, "metadata": {"type": "object"}, "account": text}},
        "params": {"account": {"in": "header", "name": "Stripe-Account"}, "metadata": {"style": "deepObject"}},
    });
    if declares_key {
        refund["input"]["properties"]["key"] = text.clone();
        refund["params"]["key"] = json!({"in": "header", "name": "Idempotency-Key"});
    }
    let url = "https://api.test/v1/charges/{id}";
    setup.connector["tools"] =
        json!([refund, {"name": "get_charge", "method": "GET", "url": url, "input": {"properties": {"id": text}}}]);
    setup.grant()["autonomous"] = json!(false);
    setup
}

fn refund(world: &World, body: &str, headers: &[&str]) -> TestResponse {
    let headers = headers.iter().flat_map(|header| ["-H", *header]);
    curl(world, &Vec::from_iter(headers.chain(["-d", body, REFUNDS])))
}

#[track_caller]
fn held(response: TestResponse) -> String {
    response.refused(403, "approval_pending");
    response.json()["error"]["approval_id"].as_str().unwrap().into()
}

fn approve(world: &World, id: &str) {
    world.gateway.api(&format!("POST /api/approvals/{id}/approve"), json!({})).ok();
}

fn pending(world: &World) -> Vec<Value> {
    world.dir.keyhatch(&["approval", "list", "--json"]).ok().json().as_array().unwrap().clone()
}

fn writes(world: &World) -> Vec<ReceivedRequest> {
    world.upstream.requests().into_iter().filter(|seen| seen.method == "POST").collect()
}

#[test]
fn a_retry_with_other_headers_sends_only_the_stored_request() {
    for declares_key in [false, true] {
        let world = payments(declares_key).start();
        let id = held(refund(&world, "amount=5", &["Idempotency-Key: first", "X-Notify: none"]));
        let retry = ["Idempotency-Key: second", "X-Notify: everyone", "Sudo: root"];
        assert_eq!(held(refund(&world, "amount=5", &retry)), id);
        let shown = world.dir.keyhatch(&["approval", "show", &id]).ok().stdout;
        approve(&world, &id);
        assert_ne!(held(refund(&world, "amount=6", &retry)), id);
        assert_ne!(held(refund(&world, "amount=5", &["Stripe-Account: acct_2"])), id);
        world.upstream.assert_untouched();

        refund(&world, "amount=5", &retry).ok();
        let seen = world.upstream.last();
        let headers = ["idempotency-key", "x-notify", "sudo"].map(|name| seen.header(name));
        assert_eq!(headers, [Some("first"), Some("none"), None]);
        for name in ["idempotency-key", "x-notify", "user-agent", "accept", "content-type"] {
            assert_contains(&shown, &format!("{name}: {}", seen.header(name).unwrap()));
        }
        assert_ne!(held(refund(&world, "amount=5", &["Idempotency-Key: third"])), id);
        assert_eq!(writes(&world).len(), 1);
    }
}

#[test]
fn a_key_that_has_used_an_approval_asks_again_only_if_the_upstream_refused() {
    let world = payments(false).start();
    let attempt = |key: &str| refund(&world, "amount=5", &[&format!("Idempotency-Key: {key}")]);
    approve(&world, &held(attempt("a")));
    world.upstream.respond(|_| Reply::new(500, ""));
    assert_eq!(attempt("b").status, 500);
    // Nor does it take the approval of a later call.
    approve(&world, &held(attempt("c")));
    assert_contains(&attempt("b").refused(403, "approval_denied"), "already sent it");
    assert_eq!(writes(&world).len(), 1);

    world.upstream.respond(|_| Reply::new(429, ""));
    assert_eq!(attempt("c").status, 429);
    held(attempt("c"));
    assert_eq!(writes(&world).len(), 2);
}

#[test]
fn an_approved_request_is_not_sent_without_one_of_its_headers() {
    let mut world = payments(false).start();
    approve(&world, &held(refund(&world, "amount=5", &["X-Dry-Run: true"])));
    world.grant()["where"] = json!({"amount": {"max": 10}});
    world.reload();
    refund(&world, "amount=5", &[]).refused(403, "approval_denied");
    world.upstream.assert_untouched();
}

#[test]
fn a_bound_that_is_lowered_ends_an_approval() {
    let mut setup = payments(false);
    setup.grant()["where"] = json!({"amount": {"max": 10}, "metadata.team": "support"});
    let mut world = setup.start();
    let [kept, ended] = ["amount=3&metadata[team]=support", "amount=5&metadata[team]=support"];
    [kept, ended].iter().for_each(|body| approve(&world, &held(refund(&world, body, &[]))));
    world.grant()["where"]["amount"]["max"] = json!(4);
    world.reload();
    refund(&world, ended, &[]).refused(403, "constraint");
    refund(&world, kept, &[]).ok();
    assert_eq!(Vec::from_iter(writes(&world).iter().map(ReceivedRequest::text)), [kept]);
}

/// Returns what the SDK printed, once its refund has been approved and answered with `status`.
fn refund_by_sdk(world: &World, status: u16) -> String {
    let count = std::sync::atomic::AtomicUsize::new(0);
    world.upstream.respond(move |seen| {
        let request_id = format!("req_{}", count.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        let reply = match (seen.method.as_str(), status) {
            ("GET", _) => Reply::json(200, json!({"id": "ch_1", "object": "charge"})),
            (_, 200) => Reply::json(200, json!({"id": "re_1", "object": "refund"})),
            _ => Reply::json(status, json!({"error": {"type": "api_error"}})),
        };
        reply.header("request-id", &request_id)
    });
    let mut sdk = world.dir.spawn(&mut script(world, "stripe_refund.py", &[]), "sdk.log");
    eventually("a second attempt", || (world.upstream.requests().len() >= 3).then_some(()));
    let waiting = pending(world);
    assert_eq!((waiting.len(), writes(world).len()), (1, 0));
    approve(world, waiting[0]["id"].as_str().unwrap());
    assert!(sdk.0.wait().unwrap().success(), "{}", world.dir.read("sdk.log"));

    let sent = writes(world);
    assert_eq!((sent.len(), pending(world).len()), (1, 0));
    assert_eq!(sent[0].text(), "charge=ch_1&amount=1200&metadata[team]=support");
    assert_eq!(sent[0].header("authorization"), Some(&*format!("Bearer {SECRET}")));
    assert_contains(&waiting[0].to_string(), sent[0].header("idempotency-key").unwrap());
    world.dir.read("sdk.log")
}

#[test]
#[ignore = "needs Python"]
fn stripe_s_sdk_has_an_approved_refund_sent_once() {
    assert_eq!(refund_by_sdk(&payments(false).start(), 200), "re_1\n");
    let mut limited = payments(true);
    let limits = json!({"amount": {"min": 1, "max": 5000}, "metadata.team": {"not": "internal-*"}});
    limited.grant()["tools"] = json!(["get_charge", {"name": "create_refund", "where": limits}]);
    assert_eq!(refund_by_sdk(&limited.start(), 200), "re_1\n");
}

#[test]
#[ignore = "needs Python"]
fn stripe_s_sdk_cannot_double_a_refund_by_its_own_retry() {
    assert_contains(&refund_by_sdk(&payments(false).start(), 500), "already sent it");
}
