//! Stored credentials: saving, using and removing them.

use std::io::Write;

use super::*;

const STORED: &str = "stored/Secret+value_9876543210";

#[test]
fn a_stored_credential_is_verified_used_replaced_and_removed() {
    let world = Setup::new().start();
    let token = team(&world, &format!("{STORED}\r\n"));
    let check = world.upstream.last();
    assert_eq!((&*check.target, check.header("authorization")), ("/me", Some(&*format!("Bearer {STORED}"))));
    world.ping_with(&token).ok();

    let saved = put(&world, "credentials/stored", credential("the-next-secret"));
    assert_eq!(
        json!([saved["verify"], saved["source"], saved["fields"]]),
        json!([{"result": "ok"}, "stored", ["token"]])
    );
    world.ping_with(&token).ok();
    assert_eq!(delete(&world, "credentials/stored").status, 204);
    assert_eq!(world.ping_with(&token).status, 424);
    assert_eq!(get(&world, "workspaces/team")["readiness"], "error");
    delete(&world, "credentials/stored").refused(404, "not_found");
    assert_eq!(pinged_with(&world), [STORED, "the-next-secret"]);
}

#[test]
fn a_refused_secret_is_not_stored_and_the_old_one_stays() {
    let world = Setup::new().start();
    let token = team(&world, STORED);
    world.upstream.respond(|seen| {
        Reply::new(if seen.header("authorization") == Some("Bearer wrong-secret") { 401 } else { 200 }, "")
    });
    for reference in ["stored", "fresh"] {
        let response = world.gateway.api(&format!("PUT /api/credentials/{reference}"), credential("wrong-secret"));
        assert_contains(&response.refused(422, "credential_refused"), "answered 401");
    }
    assert_eq!(listed(&world, "credentials", "ref"), ["key", "stored"]);
    assert_eq!(get(&world, "credentials/stored")["readiness"], "connected");
    world.ping_with(&token).ok();
    assert_eq!(pinged_with(&world), [STORED]);
}

#[test]
fn throttled_and_could_not_check_are_told_from_refused() {
    let world = Setup::new().start();
    type Handler = fn() -> Reply;
    let cases: [(Handler, &str); 4] = [
        (|| Reply::new(429, ""), "throttled"),
        (|| Reply::new(403, "").header("x-ratelimit-remaining", "0"), "throttled"),
        (|| Reply::new(500, ""), "could_not_check"),
        (Reply::hang_up, "could_not_check"),
    ];
    for (reply, result) in cases {
        world.upstream.respond(move |_| reply());
        let saved = put(&world, "credentials/stored", credential(STORED));
        assert_eq!(json!([saved["verify"]["result"], saved["readiness"]]), json!([result, "could_not_check"]));
    }
    for (status, result, readiness) in [(200, "ok", "connected"), (401, "refused", "error")] {
        world.upstream.respond(move |_| Reply::new(status, ""));
        let checked = world.gateway.api("POST /api/credentials/stored/verify", Value::Null).ok().json();
        assert_eq!(json!([checked["verify"]["result"], checked["readiness"]]), json!([result, readiness]));
    }
}

#[test]
fn verify_takes_the_guarded_way_out() {
    let mut setup = Setup::new();
    setup.config["egress"]["allow_private"] = json!([]);
    let world = setup.start();
    let verify = put(&world, "credentials/stored", credential(STORED))["verify"].take();
    assert_eq!(verify["result"], "could_not_check");
    assert_contains(verify["reason"].as_str().unwrap(), "private_address");
    world.upstream.assert_untouched();
}

#[test]
fn a_body_cannot_name_the_gateways_own_variables_or_files() {
    let world = Setup::new().start();
    for value in [json!({"env": "API_KEY"}), json!({"file": "ca.pem"}), json!({"vault": "a/b#c"})] {
        let body = json!({"connector": "api", "fields": {"token": value}});
        world.gateway.api("PUT /api/credentials/stored", body).refused(422, "declaration");
    }
    world.upstream.assert_untouched();
}

#[test]
fn a_credential_that_passes_to_another_actor_leaves_the_first_ones_workspaces() {
    let world = Setup::new().start();
    let token = team(&world, STORED);
    put(
        &world,
        "credentials/stored",
        json!({"connector": "api", "actor": "user_18", "fields": {"token": "their-secret"}}),
    );
    assert_eq!(world.ping_with(&token).status, 424);
    assert_eq!(pinged_with(&world), [""; 0]);
}

#[test]
fn no_answer_log_or_file_holds_a_secret() {
    let mut world = Setup::new().start();
    let echo =
        |status| move |seen: &ReceivedRequest| Reply::new(status, seen.header("authorization").unwrap().to_string());
    world.upstream.respond(echo(200));
    let mut said = world.ping_with(&team(&world, STORED)).ok().body;
    for status in [200, 401, 500] {
        world.upstream.respond(echo(status));
        said += &world.gateway.api("PUT /api/credentials/stored", credential(STORED)).body;
        said += &world.gateway.api("POST /api/credentials/stored/verify", Value::Null).body;
    }
    for misplaced in [
        json!(STORED),
        json!({"connector": "api", "fields": STORED}),
        json!({"connector": "api", "token": STORED}),
        json!({"connector": "api", "fields": {"tokne": STORED}}),
        json!({"connector": "api", "fields": {"token": [STORED]}}),
        credential(&format!("{STORED}\nsecond line")),
    ] {
        let response = world.gateway.api("PUT /api/credentials/faulty", misplaced);
        assert_eq!(response.status, 422, "{response:?}");
        said += &response.body;
    }
    for path in [
        "credentials",
        "credentials/stored",
        "credentials/key",
        "workspaces",
        "connectors/connections",
        "calls",
        "authority",
        "changes",
    ] {
        said += &get(&world, path).to_string();
    }
    for command in [["credential", "list"], ["workspace", "export"], ["authority", "--changes"]] {
        said += &world.dir.keyhatch(&[&command[..], &["--json"]].concat()).ok().stdout;
    }
    assert!(!said.contains(STORED) && !said.contains(SECRET), "{said}");
    world.assert_never_kept(STORED);
}

#[test]
fn the_commands_add_list_verify_and_remove() {
    let world = Setup::new().start();
    let command =
        |args: &[&str], stdin: &str| Output::of(world.dir.keyhatch_command(&["credential"]).args(args), stdin);
    let add = |stdin: &str| command(&["add", "stored", "--connector", "api", "--actor", "user_17"], stdin);
    assert_contains(&add("").stderr, "`token` is missing");
    assert_eq!(add(&format!("\u{feff}{STORED}\r\n")).ok().stdout, "stored: stored; ok\n");
    put(&world, "workspaces/team", workspace("stored", json!("*")));
    let token = World::token(json!({"ws": "team"}));
    world.ping_with(&token).ok();
    assert_eq!(pinged_with(&world), [STORED]);
    add(r#"{"token": "from-json"}"#).ok();
    assert_eq!(
        command(&["list"], "").ok().stdout.lines().nth(2),
        Some("stored  api        user_17  stored  connected")
    );
    assert_eq!(command(&["verify", "stored"], "").ok().stdout, "stored: ok\n");
    assert_eq!(world.upstream.last().header("authorization"), Some("Bearer from-json"));

    world.upstream.respond(|_| Reply::new(401, ""));
    assert_contains(&add("wrong-secret").stderr, "credential_refused");
    command(&["remove", "stored"], "").ok();
    eventually("the refusal", || (world.ping_with(&token).status == 424).then_some(()));
}

#[test]
#[ignore = "needs Python"]
fn a_secret_typed_at_the_prompt_is_not_shown() {
    let world = Setup::new().start();
    let (_terminal, mut keys) = on_terminal(&world, &["credential", "add", "stored", "--connector", "api"]);
    eventually("the prompt", || world.dir.read("screen").ends_with(": ").then_some(()));
    let settings = || Output::of(&mut world.dir.command("stty", &["-F", world.dir.read("tty").trim()]), "").stdout;
    eventually("echo to be off", || settings().split_whitespace().any(|flag| flag == "-echo").then_some(()));
    writeln!(keys, "{STORED}").unwrap();
    eventually("the end", || world.dir.read("screen").contains("stored; ok").then_some(()));
    assert_eq!(world.upstream.last().header("authorization"), Some(&*format!("Bearer {STORED}")));
    assert!(!world.dir.read("screen").contains(STORED));
}
