//! Tokens from Nango.

use std::sync::Mutex;
use std::time::Duration;

use super::*;

const TOKEN: &str = "first-token-from-nango";
const FRESH: &str = "fresh-token-from-nango";

/// The default setup, with `key` as a connection at Nango, whose id is given too.
fn with_nango(credentials: Value) -> (Setup, FakeNango, String) {
    let mut setup = Setup::new();
    let nango = FakeNango::start(&setup.ca, &["tickets", "other"]);
    nango.configure(&mut setup.dir);
    let id = nango.add_connection("tickets", credentials);
    setup.config["credentials"]["key"] = json!({"connector": "api", "nango": {"connection": id}});
    setup.config["nango"] = json!({"integrations": {"api": "tickets"}, "cache_ttl": "1h"});
    (setup, nango, id)
}

fn forced(nango: &FakeNango) -> usize {
    nango.upstream.requests().iter().filter(|seen| seen.target.contains("force_refresh=true")).count()
}

#[test]
#[ignore = "needs Node"]
fn the_official_client_works_with_the_stand_in() {
    let (mut setup, nango, _) = with_nango(json!({}));
    setup.dir.env.insert("NODE_PATH".into(), tool("node/node_modules").display().to_string());
    let script = repository().join("tests/it/scripts/nango_client.cjs");
    let client_with = |key: &str, method: &str, args: Value| {
        let args = [script.to_str().unwrap(), &nango.url(), key, method, &args.to_string()];
        Output::of(&mut setup.dir.command("node", &args), "").ok().json()
    };
    let client = |method, args| client_with(FakeNango::KEY, method, args);

    let session = client("createConnectSession", json!([{"tags": {"Mark": "7"}, "allowed_integrations": ["other"]}]));
    let id = nango.finish_session(session["data"]["token"].as_str().unwrap(), TOKEN, "read");
    let listed = client("listConnections", json!([{"tags": {"mark": "7"}, "integrationId": "other", "limit": 100}]));
    assert_eq!(
        (listed["connections"].as_array().unwrap().len(), &listed["connections"][0]["connection_id"]),
        (1, &json!(id))
    );
    nango.refresh_to(&id, FakeNango::oauth2(FRESH, "read"));
    assert_eq!(client("getToken", json!(["other", id])), TOKEN);
    assert_eq!(client("getToken", json!(["other", id, true])), FRESH);
    assert_eq!(client("getConnection", json!(["tickets", id])), json!([404, "not_found"]));
    assert_eq!(client_with("a-wrong-key", "getConnection", json!(["other", id]))[0], 401);
}

#[test]
fn many_calls_share_one_fetch_and_the_token_is_scrubbed_and_never_kept() {
    let (setup, nango, id) = with_nango(FakeNango::oauth2(TOKEN, "read"));
    let (mut world, respond) = (setup.start(), nango.handler());
    nango.upstream.respond(move |seen| {
        std::thread::sleep(Duration::from_millis(200));
        respond(seen)
    });
    world.upstream.respond(|seen| Reply::new(200, seen.header("authorization").unwrap().to_string()));
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| assert_eq!(world.ping().ok().body, format!("Bearer {}", "*".repeat(TOKEN.len()))));
        }
    });
    assert_eq!(bearers(&world.upstream), [TOKEN; 12]);
    assert_eq!(bearers(&nango.upstream), [FakeNango::KEY]);
    assert_eq!(nango.upstream.last().target, format!("/connections/{id}?provider_config_key=tickets"));
    world.assert_never_kept(TOKEN);
    assert!(!(world.dir.read("serve.log") + &world.dir.read_all("state")).contains(FakeNango::KEY));
}

#[test]
fn a_token_is_kept_no_longer_than_cache_ttl_or_its_own_life() {
    let (mut setup, nango, _) = with_nango(FakeNango::oauth2(TOKEN, "read"));
    setup.config["nango"]["cache_ttl"] = 0.into();
    let world = setup.start();
    (0..3).for_each(|_| drop(world.ping().ok()));
    assert_eq!(nango.upstream.requests().len(), 3);

    for (cache_ttl, life) in [("300ms", 3600), ("1h", 2)] {
        let (mut setup, nango, _) = with_nango(json!({}));
        setup.config["nango"]["cache_ttl"] = cache_ttl.into();
        nango.upstream.respond(move |_| {
            let expires_at = jiff::Timestamp::from_second(now() + life).unwrap().to_string().replace('Z', "+00:00");
            Reply::json(
                200,
                json!({"credentials": {"type": "OAUTH2", "access_token": TOKEN, "expires_at": expires_at}}),
            )
        });
        let world = setup.start();
        eventually("a second fetch", || {
            (world.ping().status == 200 && nango.upstream.requests().len() > 1).then_some(())
        });
    }
}

#[test]
fn a_401_forces_one_refresh_and_only_a_read_is_sent_again() {
    for (reads, status, sent) in [(true, 200, vec![TOKEN, FRESH]), (false, 401, vec![TOKEN])] {
        let (mut setup, nango, id) = with_nango(FakeNango::oauth2(TOKEN, "read"));
        // The check that follows a 401 would be counted too.
        setup.connector["auth"] = json!({"type": "bearer"});
        nango.refresh_to(&id, FakeNango::oauth2(FRESH, "read"));
        let world = setup.start();
        let is_fresh = |seen: &ReceivedRequest| seen.header("authorization").unwrap().ends_with(FRESH);
        world.upstream.respond(move |seen| Reply::new(if is_fresh(seen) { 200 } else { 401 }, ""));
        assert_eq!(if reads { world.ping() } else { world.write() }.status, status);
        assert_eq!(bearers(&world.upstream), sent);
        world.write().ok();

        world.upstream.respond(|_| Reply::new(401, ""));
        (0..5).for_each(|_| assert_eq!(world.ping().status, 401));
        assert_eq!((forced(&nango), nango.upstream.requests().len()), (1, 2));
    }
}

#[test]
fn each_type_of_credential_reaches_its_slot() {
    for (credentials, auth, sent) in [
        (json!({"type": "OAUTH2", "access_token": "a", "expires_at": null}), "bearer", "Bearer a"),
        (json!({"type": "APP", "access_token": "b", "raw": {}}), "bearer", "Bearer b"),
        (json!({"type": "OAUTH2_CC", "token": "c", "client_secret": "other"}), "bearer", "Bearer c"),
        (json!({"type": "API_KEY", "apiKey": "d"}), "bearer", "Bearer d"),
        (json!({"type": "BASIC", "username": "ada", "password": "pw"}), "basic", "Basic YWRhOnB3"),
    ] {
        let (mut setup, _nango, _) = with_nango(credentials);
        setup.connector["auth"]["type"] = auth.into();
        assert_eq!(verify(&setup), "ok: ");
        assert_eq!(setup.upstream.last().header("authorization"), Some(sent));
    }
}

#[test]
fn each_failure_is_named_and_nothing_of_nangos_answer_is_repeated() {
    let (setup, nango, _) = with_nango(json!({}));
    let error = |code| json!({"error": {"code": code, "message": TOKEN, "payload": {"connection": TOKEN}}});
    let expired = json!({"type": "OAUTH2", "access_token": TOKEN, "expires_at": "2020-01-01T00:00:00.000Z"});
    for (status, body, result, cause) in [
        (200, json!({"credentials": {}}), "refused", "read_credentials"),
        (200, json!({"credentials": expired}), "refused", "connect again"),
        (200, json!({"credentials": {"type": "BASIC", "password": TOKEN}}), "refused", "takes neither"),
        (200, json!({"credentials": TOKEN}), "could_not_check", "malformed response"),
        (400, error("unknown_provider_config"), "refused", "no such integration"),
        (400, error("invalid_credentials"), "refused", "cannot refresh"),
        (424, error("invalid_credentials"), "refused", "cannot refresh"),
        (404, error("not_found"), "refused", "no such connection"),
        (401, error("unknown_account"), "refused", "NANGO_SECRET_KEY"),
        (403, error("forbidden"), "refused", "lacks a scope"),
        (429, error("too_many_request"), "throttled", "rate limit"),
        (500, error("server_error"), "could_not_check", "500"),
    ] {
        nango.upstream.respond(move |_| Reply::json(status, body.clone()));
        let said = verify(&setup);
        assert!(said.starts_with(result) && said.contains(cause) && !said.contains(TOKEN), "{status}: {said}");
    }
    setup.upstream.assert_untouched();
    assert!(!setup.dir.read_all("state").contains(TOKEN));
}

#[test]
fn after_a_failure_nango_is_left_alone_for_longer_each_time_and_then_calls_recover() {
    let (setup, nango, _) = with_nango(FakeNango::oauth2(TOKEN, "read"));
    let (world, respond) = (setup.start(), nango.handler());
    let asked_at = std::sync::Arc::new(Mutex::new(Vec::new()));
    let times = asked_at.clone();
    nango.upstream.respond(move |seen| {
        let mut times = times.lock().unwrap();
        times.push(std::time::Instant::now());
        match times.len() {
            1 => Reply::json(429, json!({"error": {"code": "too_many_request"}})).header("retry-after", "0"),
            2 => Reply::json(500, json!({"error": {"code": "server_error"}})),
            _ => respond(seen),
        }
    });
    assert!(!world.ping().refused(424, "credential_failed").contains("Nango"));
    eventually("a call to work", || (world.ping().status == 200).then_some(()));
    let times = asked_at.lock().unwrap();
    assert_eq!((times.len(), world.upstream.requests().len()), (3, 1));
    assert!((times[1] - times[0]).as_secs() >= 1 && (times[2] - times[1]).as_secs() >= 2, "{times:?}");
}

#[test]
fn a_long_retry_after_is_obeyed() {
    let (setup, nango, _) = with_nango(json!({}));
    nango.upstream.respond(|_| Reply::new(429, "").header("retry-after", "59"));
    let world = setup.start();
    world.ping().refused(424, "credential_failed");
    std::thread::sleep(Duration::from_millis(1200));
    world.ping().refused(424, "credential_failed");
    assert_eq!(nango.upstream.requests().len(), 1);
}

#[test]
fn settings_are_needed_only_by_the_grant_that_uses_them() {
    let (mut setup, nango, _) = with_nango(json!({}));
    setup.dir.env.remove("NANGO_SECRET_KEY");
    setup.config["credentials"]["plain"] = json!({"connector": "api", "fields": {"token": {"env": "API_KEY"}}});
    let other = json!({"connector": "api", "id": "plain", "credential": "plain", "tools": "*"});
    setup.config["workspaces"]["acme"]["connectors"].as_array_mut().unwrap().push(other);
    assert_contains(&setup.save().keyhatch(&["check"]).ok().stderr, "NANGO_SECRET_KEY");

    let world = setup.start();
    world.ping().refused(424, "credential_failed");
    world.gateway.call(&world.token, "plain", "ping", json!({})).ok();
    nango.upstream.assert_untouched();
}

#[test]
fn a_connection_whose_integration_cannot_be_told_is_reported_before_any_call() {
    let (mut setup, nango, id) = with_nango(FakeNango::oauth2(TOKEN, "read"));
    setup.config["nango"]["integrations"]["api"] = json!({"read": "tickets", "write": "other"});
    assert_eq!(setup.save().keyhatch(&["check", "--json"]).json()["errors"][0]["key"], "credentials.key.nango");

    setup.config["nango"] = json!({});
    assert_contains(&setup.save().keyhatch(&["check"]).ok().stderr, "no `integration`");
    let add = ["credential", "add", "second", "--connector", "api", "--nango", &id];
    let refused = setup.dir.keyhatch(&add);
    assert!(refused.code != 0 && refused.stderr.contains("no `integration`"), "{refused:?}");
    nango.upstream.assert_untouched();

    setup.dir.env.insert("NANGO_PROVIDER_CONFIG_KEY".into(), "tickets".into());
    assert_contains(&setup.dir.keyhatch(&add).ok().stdout, "stored; ok");
}

#[test]
fn a_token_does_not_outlive_a_change_of_its_integration() {
    let (setup, _nango, _) = with_nango(FakeNango::oauth2(TOKEN, "read"));
    let mut world = setup.start();
    world.ping().ok();
    world.config["nango"]["integrations"]["api"] = "other".into();
    world.reload();
    world.ping().refused(424, "credential_failed");
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn a_github_app_with_oauth_acts_as_its_installation_and_never_as_its_user() {
    let app = |expires_at: &str| json!({"type": "APP", "access_token": TOKEN, "expires_at": expires_at, "raw": {}});
    let both = |app: Value| json!({"type": "CUSTOM", "app": app, "user": FakeNango::oauth2(FRESH, ""), "raw": {}});
    let (valid, expired) = (app("2999-01-01T00:00:00.000Z"), app("2020-01-01T00:00:00.000Z"));
    for credentials in [valid.clone(), both(valid)] {
        let (setup, _nango, _) = with_nango(credentials);
        let world = setup.start();
        world.ping().ok();
        assert_eq!(bearers(&world.upstream), [TOKEN]);
    }
    for (credentials, reason) in [(both(expired), "has expired"), (both(Value::Null), "cannot send")] {
        let (setup, _nango, _) = with_nango(credentials);
        assert_contains(&verify(&setup), reason);
        setup.upstream.assert_untouched();
    }

    // Until an owner approves the installation, Nango holds only the token of the user who asked for it.
    let (setup, nango, _) = with_nango(json!({}));
    let pending = json!({"credentials": FakeNango::oauth2(FRESH, ""), "connection_config": {"pending": true}});
    nango.upstream.respond(move |_| Reply::json(200, pending.clone()));
    assert_contains(&verify(&setup), "waits for an owner's approval");
    setup.upstream.assert_untouched();
}
