use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::json;

use crate::support::*;

fn echo(seen: &ReceivedRequest) -> Reply {
    Reply::new(200, format!("{} {}", seen.target, seen.header("authorization").or(seen.header("x-key")).unwrap_or("-")))
}

#[test]
fn each_scheme_puts_the_secret_in_its_slot_and_an_echo_is_scrubbed() {
    let stars = |text: &str| "*".repeat(text.len());
    let (basic, encoded) = (BASE64.encode(format!("{SECRET}:x")), "s3cr3t%2FKey%2Bwith%3Dodd~chars_0123456789");
    let cases = [
        (json!({"type": "bearer"}), "/ping Bearer ", SECRET, ""),
        (json!({"type": "header", "headers": {"X-Key": "v1 {token}"}}), "/ping v1 ", SECRET, ""),
        (json!({"type": "basic", "username": "{token}", "password": "x"}), "/ping Basic ", &basic, ""),
        (json!({"type": "query", "query": {"key": "{token}"}}), "/ping?key=", encoded, " -"),
    ];
    for (auth, before, secret, after) in cases {
        let mut setup = Setup::new();
        setup.connector["auth"] = auth;
        setup.upstream.respond(echo);
        let mut world = setup.start();
        assert_eq!(world.ping().ok().body, format!("{before}{}{after}", stars(secret)));
        assert_contains(&format!("{:?}", world.upstream.last()), secret);
        world.assert_never_kept(secret);
    }
}

#[test]
fn basic_takes_a_plain_user_name_which_is_not_scrubbed() {
    let mut setup = Setup::new();
    setup.connector["auth"] = json!({"type": "basic"});
    setup.config["credentials"]["key"]["fields"] =
        json!({"username": {"value": "octocat"}, "password": {"env": "API_KEY"}});
    setup.upstream.respond(|_| Reply::new(200, "hello octocat"));
    let world = setup.start();
    assert_eq!(world.ping().body, "hello octocat");
    assert_eq!(
        world.upstream.last().header("authorization").unwrap(),
        format!("Basic {}", BASE64.encode(format!("octocat:{SECRET}")))
    );
}

#[test]
fn a_connector_with_no_auth_needs_no_credential() {
    let mut setup = Setup::new();
    setup.connector["auth"] = json!({"type": "none"});
    setup.config["credentials"] = json!({});
    setup.grant()["credential"] = json!(null);
    let world = setup.start();
    world.ping_with(&World::token(json!({"max_calls": 0}))).ok();
    assert_eq!(world.upstream.last().header("authorization"), None);
}

#[test]
fn a_secret_file_may_have_a_bom_and_a_newline_and_is_read_again_when_it_changes() {
    let mut setup = Setup::new();
    setup.config["credentials"]["key"]["fields"]["token"] = json!({"file": "secrets/key"});
    let world = setup.start();
    let said = world.ping().refused(424, "credential_failed");
    assert!(!said.contains("secrets/key"), "the guest learns nothing of the host's files");
    assert_contains(&world.dir.read("serve.log"), "secrets/key");
    world.upstream.assert_untouched();

    for (saved, sent) in
        [("\u{feff}first-secret\r\n", "Bearer first-secret"), ("second-secret\n", "Bearer second-secret")]
    {
        world.dir.write("secrets/key", saved);
        eventually("the new secret", || {
            (world.ping().status == 200 && world.upstream.last().header("authorization") == Some(sent)).then_some(())
        });
    }
}

#[test]
fn verify_tells_ok_from_refused_throttled_and_could_not_check() {
    let mut setup = Setup::new();
    setup.connector["error_when"] = json!({"pointer": "/ok", "equals": false});
    let cases: [(fn() -> Reply, _); 6] = [
        (|| Reply::json(200, json!({"ok": true})), "ok"),
        (|| Reply::new(401, SECRET), "refused"),
        (|| Reply::json(200, json!({"ok": false})), "refused"),
        (|| Reply::new(403, "").header("x-ratelimit-remaining", "0"), "throttled"),
        (|| Reply::new(500, ""), "could_not_check"),
        (|| Reply::redirect(302, "https://other.test/"), "could_not_check"),
    ];
    for (count, (reply, result)) in cases.into_iter().enumerate() {
        setup.upstream.respond(move |_| reply());
        let output = setup.save().keyhatch(&["credential", "verify", "key", "--json"]);
        assert_eq!((output.json()[0]["result"].as_str(), output.code), (Some(result), i32::from(result != "ok")));
        assert!(!format!("{output:?}").contains(SECRET));
        let seen = setup.upstream.requests();
        assert_eq!((seen.len(), seen[count].target.as_str()), (count + 1, "/me"));
    }
}

#[test]
fn verify_goes_through_the_address_guard() {
    let mut setup = Setup::new();
    setup.config["egress"]["allow_private"] = json!([]);
    assert_contains(&setup.save().keyhatch(&["credential", "verify"]).stdout, "key: could not check: private_address");
    setup.upstream.assert_untouched();
}
