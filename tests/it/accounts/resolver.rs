//! Fields from the host's own vault.

use super::*;

const HOOK_SECRET: &str = "whsec_YS1zaWduaW5nLWtleS1vZi0zMi1ieXRlcy1sb25nISE=";
const TOKEN: &str = "a-token-from-the-resolver";

fn with_resolver(response: Value) -> (Setup, Upstream) {
    let mut setup = Setup::new();
    let host = Upstream::start(&setup.ca, Protocol::Plain);
    host.respond(move |_| Reply::json(200, response.clone()));
    setup.dir.env.insert("HOOK_SECRET".into(), HOOK_SECRET.into());
    setup.config["credential_resolver"] =
        json!({"url": format!("http://{}/resolve", host.address), "secret": {"env": "HOOK_SECRET"}});
    setup.config["credentials"]["key"] = json!({"connector": "api", "actor": "user_17", "resolver": true});
    (setup, host)
}

#[test]
#[ignore = "needs Python"]
fn the_host_is_asked_once_in_a_signed_request_and_its_secret_is_scrubbed_and_never_kept() {
    let (setup, host) = with_resolver(json!({"fields": {"token": format!("{TOKEN}\n"), "unknown": "x"}}));
    let mut world = setup.start();
    host.assert_untouched();
    world.upstream.respond(|seen| Reply::new(200, seen.header("authorization").unwrap().to_string()));
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| assert!(world.ping().ok().body.ends_with("***")))))
    });
    assert_eq!(bearers(&world.upstream), [TOKEN; 8]);

    let [seen] = &host.requests()[..] else { panic!("{:?}", host.requests()) };
    assert_eq!((seen.method.as_str(), seen.target.as_str()), ("POST", "/resolve"));
    let headers: Value = seen.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    let verified =
        |body: &str| python("resolver_request.py", json!({"secret": HOOK_SECRET, "headers": headers, "body": body}));
    assert_eq!(verified(seen.text()), json!({"credential": "key", "connector": "api", "actor": "user_17"}));
    assert_eq!(verified(&seen.text().replace("17", "18")), Value::Null);
    world.assert_never_kept(TOKEN);
}

#[test]
fn the_host_says_how_long_its_answer_holds_and_a_401_asks_again() {
    for (ttl, asked) in [(json!(0), 2), (json!(-5), 2), (json!(3600), 1)] {
        let (setup, host) = with_resolver(json!({"fields": {"token": TOKEN}, "ttl": ttl}));
        let world = setup.start();
        (0..2).for_each(|_| drop(world.ping().ok()));
        assert_eq!(host.requests().len(), asked);

        host.respond(|_| Reply::json(200, json!({"fields": {"token": "the-rotated-token"}})));
        let is_old = |seen: &ReceivedRequest| seen.header("authorization").unwrap().ends_with(TOKEN);
        world.upstream.respond(move |seen| Reply::new(if is_old(seen) { 401 } else { 200 }, ""));
        world.ping().ok();
    }
}

#[test]
fn each_failure_is_named_and_nothing_is_sent() {
    let (setup, host) = with_resolver(json!({}));
    for (status, body, result, cause) in [
        (404, json!({}), "refused", "no longer resolves"),
        (200, json!({"fields": {"token": ""}}), "refused", "`token`"),
        (200, json!({"fields": TOKEN}), "could_not_check", "malformed response"),
        (429, json!({}), "throttled", "429"),
        (503, json!({"error": TOKEN}), "could_not_check", "503"),
    ] {
        host.respond(move |_| Reply::json(status, body.clone()));
        let said = verify(&setup);
        assert!(said.starts_with(result) && said.contains(cause) && !said.contains(TOKEN), "{status}: {said}");
    }
    host.respond(|_| Reply::redirect(307, "https://api.test/resolve"));
    assert!(!verify(&setup).starts_with("ok"));
    setup.upstream.assert_untouched();
}
