//! A product's customer, from their first link to their erasure. `customer.mjs` is the host and the browser.

use super::real::start_provider;
use super::*;
use crate::admin::{credential_events, with_credential_webhook};
use crate::customers::places_with;

#[test]
#[ignore = "needs Chromium, Node and Python"]
fn a_customer_consents_approves_a_refund_that_is_sent_once_and_is_exported_and_erased() {
    let mut setup = with_provider(0);
    let (_provider, origin) = start_provider(&mut setup, "3600");
    let host = with_credential_webhook(&mut setup);

    // The built-in connector, with a sign-in at the provider. Its stand-in takes only that provider's tokens.
    let built_in = std::fs::read_to_string(repository().join("config/connectors/stripe.yaml")).unwrap();
    let auth = format!("\nauth:\n  consent: {}\n", setup.connector["auth"]["consent"]);
    setup.dir.write("stubs/stripe.yaml", built_in.replacen("\nauth:\n", &auth, 1));
    setup.config["oauth_clients"] = json!({"stripe": setup.config["oauth_clients"]["api"]});
    let stripe = Upstream::start_as(&setup.ca, Protocol::Http2, &["api.stripe.com"]);
    setup.config["egress"]["connect_to"]["api.stripe.com:443"] = stripe.address.to_string().into();
    setup.config["egress"]["allow_private"] = json!(["localhost", "api.stripe.com"]);
    let token_check = format!("{}/ping", origin.replace("localhost", "127.0.0.1"));
    stripe.respond(move |seen| {
        let checked = http().get(&token_check).header("authorization", seen.header("authorization").unwrap_or(""));
        let body = match seen.method.as_str() {
            "POST" => json!({"id": "re_1", "object": "refund"}),
            _ => json!({"id": "ch_1", "object": "charge", "amount": 5000, "currency": "usd"}),
        };
        let request_id = format!("req_{}", rand::random::<u32>());
        Reply::json(checked.call().unwrap().status().as_u16(), body).header("request-id", &request_id)
    });
    let world = setup.start();

    let scene = json!({
        "console": format!("http://{}", world.gateway.admin), "provider": origin, "connect": stripe.address,
        "guest": world.gateway.guest, "adminToken": ADMIN_TOKEN, "secrets": [CLIENT_SECRET, ADMIN_TOKEN],
        "agent": [tool("venv/bin/python"), repository().join("tests/it/scripts/stripe_refund.py")],
        "modules": tool("node/node_modules"), "screenshots": std::env::var("SCREENSHOTS").ok(),
    });
    let mut node = world.dir.command("node", &[]);
    node.arg(repository().join("tests/it/console/browser/customer.mjs"));
    let seen = Output::of(&mut node, &scene.to_string()).ok().json();

    let refunds: Vec<_> = stripe.requests().into_iter().filter(|seen| seen.method == "POST").collect();
    let bodies = Vec::from_iter(refunds.iter().map(ReceivedRequest::text));
    assert_eq!(bodies, ["charge=ch_1&amount=1200&metadata[team]=support"]);
    assert!(refunds[0].header("idempotency-key").is_some());
    let access_token = refunds[0].header("authorization").unwrap().strip_prefix("Bearer ").unwrap();
    let event = credential_events(&host, 1).remove(0);
    assert_eq!(event["data"]["grants"], json!([{"workspace": "alicemark-desk", "grant": "stripe"}]));
    for text in [seen.to_string(), event.to_string(), world.dir.read("serve.log")] {
        assert!(!text.contains(access_token) && !text.contains(CLIENT_SECRET));
    }

    let before = stripe.requests().len();
    let old_token = seen["command"]["token"].as_str().unwrap();
    world.gateway.call(old_token, "stripe", "get_charge", json!({"charge": "ch_1"})).refused(401, "token_revoked");
    assert_eq!(stripe.requests().len(), before);
    eventually("the spools to be cleared", || places_with(&world.dir, None, &["alicemark"]).is_empty().then_some(()));
    assert_contains(&world.dir.keyhatch(&["audit", "verify"]).ok().stdout, "which were erased");
}
