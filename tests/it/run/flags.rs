use super::*;

const WRITE: &str = r#"nh call api create_ticket '{"project": "web", "title": "a"}'"#;

#[test]
fn github_needs_no_configuration_file() {
    let mut dir = TestDir::new();
    let words = |script| ["run", "--with", "github", "--mode", "mock", "--", "sh", "-c", script];
    assert_contains(&dir.keyhatch(&["run", "--with", "github", "--", "true"]).stderr, "set GITHUB_TOKEN");
    dir.env.insert("GITHUB_TOKEN".into(), SECRET.into());
    let output = dir
        .keyhatch(&words("nh call github get_user; echo \" $GITHUB_TOKEN $GH_TOKEN\"; ls -A ~/.local/state; true"))
        .ok();
    assert_eq!(output.stdout, "{\"login\":\"acme-bot\",\"id\":1} keyhatch-stand-in keyhatch-stand-in\n");
}

#[test]
fn the_last_line_gives_the_flags_that_would_allow_what_was_refused() {
    let setup = fixture();
    let script = format!(
        "curl -s https://api.test/projects/web/tickets/7; {WRITE}; curl -s https://other.test/
        curl -s 'https://api.test/projects/a%20b%1b/tickets/7'"
    );
    let output = run(&setup, "--with api --where project=web", &script);
    let line = output.stderr.lines().last().unwrap();
    assert_contains(line, "4 calls (1 ok, 1 approval_pending, 1 host_not_allowed, 1 constraint), 0 writes made");
    assert_contains(line, r"--autonomous api.create_ticket --allow other.test --where 'project=a b\u{1b}'");
    assert_eq!(setup.upstream.requests().len(), 1);
    assert_eq!(setup.dir.keyhatch(&["approval", "list", "--json"]).ok().json(), json!([]), "they end with the run");

    let flags = "--with api --where project=web project=a* --autonomous api.create_ticket --allow other.test";
    assert_contains(&run(&setup, flags, &script).stderr, "4 calls (4 ok), 1 write made");
    assert_eq!(setup.upstream.requests().len(), 5);
}

#[test]
fn a_mistyped_flag_starts_nothing() {
    let setup = fixture();
    for (flags, said) in [
        ("--with apj", "Did you mean `api`?"),
        ("--with api --where projcet=web", "limits no argument"),
        ("--with api --where web", "is not KEY=VALUE"),
        ("--with api --autonomous api.create_tikcet", "Did you mean `create_ticket`?"),
        ("--with api --autonomous github", "names no connector"),
        ("--with api --hide nothing-here", "cannot find"),
        ("--workspace acme", "there is no workspace"),
    ] {
        let output = run(&setup, flags, "echo started");
        assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{flags}");
        assert_contains(&output.stderr, said);
    }
}

#[test]
fn a_person_decides_from_outside_and_runs_work_side_by_side() {
    let mut setup = fixture();
    setup.config["approvals"]["wait"] = "60s".into();
    setup.save();
    let mut first = setup.dir.spawn(&mut run_command(&setup, "--with api", WRITE), "first.log");
    let approval = next_approval(&setup);
    let inside = format!(
        "echo 'state_dir: state' >own.yaml; {} approval list --json --config own.yaml",
        env!("CARGO_BIN_EXE_keyhatch")
    );
    assert_eq!(Output::of(&mut run_command(&setup, "--with api", &inside), "").ok().json(), json!([]));
    setup.upstream.assert_untouched();
    assert_contains(&setup.dir.keyhatch(&["credential", "rekey"]).stderr, "let each run end first");
    decide(&setup, "approve", &approval);
    assert!(first.0.wait().unwrap().success());

    let mut second = setup.dir.spawn(&mut run_command(&setup, "--with api", WRITE), "second.log");
    decide(&setup, "deny", &next_approval(&setup));
    assert_eq!(second.0.wait().unwrap().code(), Some(3));
    assert_eq!(setup.upstream.requests().len(), 1);
    setup.dir.keyhatch(&["audit", "verify"]).ok();
    let then = setup.dir.keyhatch(&["authority", "--at", approval["created_at"].as_str().unwrap()]).ok();
    assert_contains(&then.stdout, approval["workspace"].as_str().unwrap());
}

#[test]
fn a_stored_workspace_is_followed_and_the_token_is_worthless_elsewhere() {
    let world = Setup::new().start();
    let grant = json!({"connector": "api", "credential": "key", "tools": ["ping"]});
    world.gateway.api("PUT /api/workspaces/team", json!({"actor": "user_17", "connectors": [grant]})).ok();
    let script = "nh call api ping; echo $NH_CALL_TOKEN >next; mv next token; until [ -e go ]; do sleep 0.05; done
        while nh list | grep -q ping; do sleep 0.05; done; nh call api ping; [ $? = 3 ] && curl -sf https://other.test/";
    let mut running =
        world.dir.spawn(&mut run_command(&world, "--workspace team --allow other.test", script), "run.log");
    let token = eventually("the token", || Some(world.dir.read("token")).filter(|token| !token.is_empty()));
    world.ping_with(token.trim()).refused(401, "token_invalid");
    world.gateway.api("DELETE /api/workspaces/team/grants/api", Value::Null).ok();
    world.dir.write("go", "");
    assert!(running.0.wait().unwrap().success(), "{}", world.dir.read("run.log"));
    assert_eq!(world.upstream.requests().iter().map(|seen| &seen.host).collect::<Vec<_>>(), ["api.test", "other.test"]);
}

#[test]
fn a_host_that_the_workspace_has_already_stays_on_record_after_the_run() {
    let world = Setup::new().start();
    world.gateway.api("PUT /api/workspaces/team", json!({"allow": ["own.test"]})).ok();
    let mut command = run_command(&world, "--workspace team --allow own.test other.test", "true");
    Output::of(&mut command, "").ok();
    let now = world.dir.keyhatch(&["authority", "--at", "0s"]).ok().stdout;
    assert!(now.contains("own.test") && !now.contains("other.test"), "{now}");
}
