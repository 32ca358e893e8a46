//! Fields from a program's output.

use super::*;

const TOKEN: &str = "a-token-from-a-program";

fn with_program(script: &str) -> Setup {
    let mut setup = Setup::new();
    // A program may come from the home folder, but not from a project.
    setup.dir.env.insert("HOME".into(), setup.dir.path("").display().to_string());
    setup.dir.write_program("bin/print-key", script);
    setup.config["credentials"]["key"]["fields"]["token"] = json!({"command": ["bin/print-key", "$HOME; *", 7]});
    setup
}

#[test]
fn a_program_runs_once_with_no_shell_and_again_after_a_401() {
    let setup = with_program(r#"echo "$PWD|$1|$2" >>~/runs; cat ~/key; cat ~/key >&2"#);
    setup.dir.write("key", format!("\u{feff}{TOKEN}\r\nlogin: someone\r\n"));
    setup.save().keyhatch(&["check"]).ok();
    let mut world = setup.start();
    assert_eq!(world.dir.read("runs"), "");
    world.upstream.respond(|seen| Reply::new(200, seen.header("authorization").unwrap().to_string()));
    race(4, |_| assert!(world.ping().ok().body.ends_with("***")));
    assert_eq!(bearers(&world.upstream), [TOKEN; 4]);
    assert_eq!(world.dir.read("runs"), "/|$HOME; *|7\n");

    world.dir.write("key", "the-rotated-token");
    let is_old = |seen: &ReceivedRequest| seen.header("authorization").unwrap().ends_with(TOKEN);
    world.upstream.respond(move |seen| Reply::new(if is_old(seen) { 401 } else { 200 }, ""));
    world.ping().ok();
    world.upstream.respond(|_| Reply::new(401, ""));
    (0..3).for_each(|_| drop(world.ping()));
    assert_eq!(world.dir.read("runs").lines().count(), 2, "a guest's 401s must not run it at will");
    world.assert_never_kept(TOKEN);
}

#[test]
fn each_failure_of_a_program_is_named_and_nothing_is_sent() {
    for (script, cause) in [
        (format!("echo {TOKEN}; echo {TOKEN} >&2; exit 3"), "exit status: 3"),
        ("echo".into(), "printed nothing"),
        (format!("yes {TOKEN}"), "printed more than"),
        (r"printf '\377'".into(), "UTF-8"),
    ] {
        let setup = with_program(&script);
        let said = verify(&setup);
        assert!(said.starts_with("refused") && said.contains(cause) && !said.contains(TOKEN), "{script}: {said}");
        setup.upstream.assert_untouched();
    }
    let mut setup = Setup::new();
    for (command, code, said) in [
        (json!([]), 1, "names no program"),
        (json!("pass show linear"), 1, "expected a list"),
        (json!(["no-such-program"]), 0, "cannot find the program `no-such-program`"),
    ] {
        setup.config["credentials"]["key"]["fields"]["token"] = json!({"command": command});
        let output = setup.save().keyhatch(&["check"]);
        assert_eq!(output.code, code);
        assert_contains(&output.stderr, said);
    }
}

#[test]
fn a_program_that_hangs_is_killed_with_its_children_and_a_daemon_is_not_waited_for() {
    let mut setup = with_program("sleep 30 & echo $! >~/child; wait");
    setup.config["limits"] = json!({"credential_command_timeout": "2s"});
    assert_contains(&verify(&setup), "did not end within 2s");
    let status = format!("/proc/{}/stat", setup.dir.read("child").trim());
    eventually("its end", || std::fs::read_to_string(&status).map_or(Some(0), |text| text.find(") Z")));
    setup.upstream.assert_untouched();

    let setup = with_program(&format!("echo {TOKEN}; (while [ -e ~/bin ]; do sleep 0.1; done) &"));
    assert!(verify(&setup).starts_with("ok"));
}

#[test]
fn the_api_cannot_name_a_program() {
    let world = Setup::new().start();
    let fields = json!({"token": {"command": ["touch", world.dir.path("ran")]}});
    let response = world.gateway.api("PUT /api/credentials/new", json!({"connector": "api", "fields": fields}));
    assert!((400..500).contains(&response.status), "{response:?}");
    assert!(!world.dir.path("ran").exists());
    world.upstream.assert_untouched();
}

#[test]
fn serve_needs_trust_for_a_program_at_its_start_and_at_each_reload() {
    let mut setup = with_program(r#"echo "key-of-$1""#);
    setup.dir.names_config = false;
    let mut refused = setup.dir.spawn(&mut setup.save().keyhatch_command(&["serve"]), "refused.log");
    assert_eq!(eventually("the refusal", || refused.0.try_wait().unwrap()).code(), Some(1));
    assert_contains(&setup.dir.read("refused.log"), "keyhatch trust");

    setup.config["credentials"]["key"]["fields"]["token"]["command"][1] = json!("first");
    setup.save().keyhatch(&["trust"]).ok();
    let mut world = setup.start();
    world.config["credentials"]["key"]["fields"]["token"]["command"][1] = json!("second");
    world.reload();
    assert_contains(&world.dir.read("serve.log"), "has changed since you trusted it");
    world.ping().ok();
    world.dir.keyhatch(&["trust"]).ok();
    eventually("a reload", || world.dir.read("serve.log").find("\"reloaded\""));
    world.ping().ok();
    assert_eq!(bearers(&world.upstream), ["key-of-first", "key-of-second"]);
}
