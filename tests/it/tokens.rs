use serde_json::json;

use crate::support::*;

fn pyjwt(dir: &TestDir, algorithm: &str) -> String {
    let script = "import jwt, sys, time
key = None if sys.argv[2] == 'none' else sys.argv[1]
print(jwt.encode({'ws': 'acme', 'cmd': 'py', 'exp': time.time() + 60, 'iat': time.time()}, key, algorithm=sys.argv[2]))";
    Output::of(&mut dir.command(tool("venv/bin/python"), &["-c", script, SIGNING_KEY, algorithm]), "")
        .ok()
        .stdout
        .trim()
        .into()
}

#[test]
#[ignore = "needs Python"]
fn a_token_from_pyjwt_works_with_hs256_and_no_other_algorithm() {
    let world = Setup::new().start();
    for algorithm in ["none", "HS384", "HS512"] {
        world.ping_with(&pyjwt(&world.dir, algorithm)).refused(401, "token_invalid");
    }
    // These have a valid HS256 signature, so only the header is wrong.
    for header in [json!({"alg": "RS256"}), json!({"alg": "none"}), json!({}), json!({"alg": "HS256", "crit": ["b64"]})]
    {
        world.ping_with(&World::sign(header, json!({}), SIGNING_KEY)).refused(401, "token_invalid");
    }
    world.upstream.assert_untouched();
    world.ping_with(&pyjwt(&world.dir, "HS256")).ok();
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
#[ignore = "needs Python"]
fn pyjwt_reads_a_minted_token() {
    let setup = Setup::new();
    let flags = ["--command", "c9", "--ttl", "2m", "--mode", "discard", "--max-calls", "3", "--tools", "api.ping"];
    let token = setup.save().keyhatch(&[&["token", "mint", "--workspace", "acme"], &flags[..]].concat()).ok().stdout;
    let script = "import jwt, json, sys; print(json.dumps(jwt.decode(sys.argv[1], sys.argv[2], algorithms=['HS256'])))";
    let mut claims =
        Output::of(&mut setup.dir.command(tool("venv/bin/python"), &["-c", script, token.trim(), SIGNING_KEY]), "")
            .ok()
            .json();
    assert!((60..=121).contains(&(claims["exp"].take().as_i64().unwrap() - now())));
    assert!((0..=60).contains(&(now() - claims.as_object_mut().unwrap().remove("iat").unwrap().as_i64().unwrap())));
    assert_eq!(
        claims,
        json!({"ws": "acme", "cmd": "c9", "exp": null, "mode": "read_only", "max_calls": 3, "tools": ["api.ping"]})
    );
}

#[test]
fn a_bad_token_reaches_nothing() {
    let world = Setup::new().start();
    let forged = World::sign(json!({"alg": "HS256"}), json!({}), "another-key-of-32-bytes-or-more!!");
    let claims = [
        json!({"ws": null}),
        json!({"cmd": null}),
        json!({"cmd": ""}),
        json!({"exp": null}),
        json!({"exp": now() + 25 * 3600}),
        json!({"nbf": now() + 600}),
        json!({"mode": "readonly"}),
        json!({"max_calls": -1}),
    ];
    for token in claims.map(World::token).into_iter().chain([forged, "".into(), "a.b.c".into()]) {
        world.ping_with(&token).refused(401, "token_invalid");
    }
    world.ping_with(&World::token(json!({"exp": now() - 1}))).refused(401, "token_expired");
    world.ping_with(&World::token(json!({"ws": "nobody"}))).refused(403, "not_granted");
    world.upstream.assert_untouched();
}

#[test]
fn in_rotation_the_first_key_signs_and_all_verify() {
    let (mut setup, new_key) = (Setup::new(), "the-new-signing-key-0123456789abcdef");
    setup.dir.env.insert("NH_TOKEN_SECRET".into(), format!("{new_key}, {SIGNING_KEY}\n"));
    let mut world = setup.start();
    let minted = world.dir.keyhatch(&["token", "mint", "--workspace", "acme"]).ok().stdout;
    world.ping().ok();
    world.gateway.stop();

    world.dir.env.insert("NH_TOKEN_SECRET".into(), new_key.into());
    world.restart();
    world.ping().refused(401, "token_invalid");
    world.ping_with(minted.trim()).ok();
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
fn a_short_signing_key_is_refused() {
    let mut setup = Setup::new();
    setup.dir.env.insert("NH_TOKEN_SECRET".into(), format!("{SIGNING_KEY},short"));
    for args in [&["serve"][..], &["token", "mint", "--workspace", "acme"]] {
        let output = setup.save().keyhatch(args);
        assert_eq!((output.code, output.stdout.as_str()), (1, ""));
        assert_contains(&output.stderr, "32 bytes or more");
    }
}

#[test]
fn keys_are_generated_for_their_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let mut setup = Setup::new();
    setup.dir.env.remove("NH_TOKEN_SECRET");
    let world = setup.start();
    world.ping_with(world.dir.keyhatch(&["token", "mint", "--workspace", "acme"]).ok().stdout.trim()).ok();
    world.ping_with(&World::sign(json!({"alg": "HS256"}), json!({}), world.dir.read("state/token-secret").trim())).ok();
    for file in ["token-secret", "master-key", "keyhatch.db", "keyhatch.db-wal"] {
        assert_eq!(
            world.dir.path("state").join(file).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{file}"
        );
    }
}

#[test]
fn the_call_token_never_travels_upstream() {
    let world = Setup::new().start();
    let args = json!({"project": "web", "title": format!("env: NH_CALL_TOKEN={}", world.token)});
    assert_contains(&world.call("create_ticket", args).refused(422, "invalid_args"), "call token");
    world.upstream.assert_untouched();

    let request = http().post(world.gateway.url()).header("authorization", format!("bearer {}", world.token));
    let body = json!({"verb": "call", "connector": "api", "tool": "ping"}).to_string();
    TestResponse::from(request.header("cookie", "guest=1").header("range", "bytes=0-3").send(body).unwrap()).ok();
    let seen = world.upstream.last();
    let names: std::collections::BTreeSet<_> = seen.headers.keys().map(|name| name.as_str()).collect();
    assert_eq!(Vec::from_iter(names), ["accept-encoding", "authorization", "host", "user-agent"]);
    assert_eq!(seen.header("authorization").unwrap(), format!("Bearer {SECRET}"));
}

#[test]
fn a_token_that_was_accepted_vouches_for_no_other_signature_or_claims() {
    let world = Setup::new().start();
    world.ping().ok();
    let other = World::token(json!({"cmd": "other"}));
    let [(signed, signature), (other_signed, other_signature)] =
        [&world.token, &other].map(|token| token.rsplit_once('.').unwrap());
    for token in [format!("{signed}.{other_signature}"), format!("{signed}."), format!("{other_signed}.{signature}")] {
        world.ping_with(&token).refused(401, "token_invalid");
    }
    assert_eq!(world.upstream.requests().len(), 1);
}
