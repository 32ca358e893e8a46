//! A forgotten host is allowed with no restart.

use super::*;

#[test]
fn a_program_that_ignores_the_proxy_waits_for_the_answer_too() {
    let mut setup = fixture();
    setup.config["approvals"]["wait"] = "60s".into();
    let follower = Follower::start(setup.save(), &[]);
    let script = "curl -sf --noproxy '*' https://other.test/direct && curl -sf https://other.test/proxied &&
        ! curl -sf https://files.test/ && { curl -s --noproxy '*' https://files.test/; test $? = 6; } &&
        { curl -s https://late.wild.test/ & until [ -e done ]; do sleep 0.05; done; }";
    let mut running = setup.dir.spawn(&mut run_command(&setup, "--with api", script), "run.log");
    follower.question("other.test");
    setup.upstream.assert_untouched();
    follower.answer(&setup.dir, "approve", "other.test");
    follower.answer(&setup.dir, "deny", "files.test");
    follower.question("late.wild.test");
    setup.dir.write("done", "");
    assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));

    let targets = Vec::from_iter(setup.upstream.requests().into_iter().map(|seen| seen.target));
    assert_eq!(targets, ["/direct", "/proxied"]);
    let log = setup.dir.read("run.log");
    assert_contains(&log, "; to allow next time what you allowed: --allow other.test\n");
    assert!(!log.contains("--allow files.test"), "{log}");
    assert_eq!(setup.dir.keyhatch(&["approval", "list"]).ok().stdout, "");
}

#[test]
#[ignore = "needs Python"]
fn a_question_rings_the_runs_terminal_and_prints_nothing_there() {
    let setup = fixture();
    let _follower = Follower::start(setup.save(), &[]);
    let script = "printf '<'; curl -s https://other.test/ >/dev/null; read -s; echo '>'";
    let mut run = on_terminal(&setup, &[("\x07", "\n")], &["run", "--with", "api", "--", "bash", "-c", script]);
    assert_contains(
        &Output::of(&mut run, "").ok().stdout,
        "<\x1b]9;Keyhatch: other.test waits for your approval\x1b\\\x07>",
    );
}

#[test]
#[ignore = "needs Python"]
fn a_question_whose_run_has_ended_holds_up_no_other_and_takes_no_answer_to_the_next() {
    let mut setup = fixture();
    setup.config["approvals"]["wait"] = "60s".into();
    setup.save();
    let spawn = "import pty, sys; pty.spawn(sys.argv[1:])";
    let mut python =
        setup.dir.command("python3", &["-c", spawn, env!("CARGO_BIN_EXE_keyhatch"), "approval", "list", "--follow"]);
    python.stdout(std::fs::File::create(setup.dir.path("screen")).unwrap());
    let mut terminal = Process(python.stdin(std::process::Stdio::piped()).spawn().unwrap());
    let mut keyboard = terminal.0.stdin.take().unwrap();
    let mut press = |keys: &str| std::io::Write::write_all(&mut keyboard, keys.as_bytes()).unwrap();
    let see = |text: &str, times| {
        eventually(text, || (setup.dir.read("screen").matches(text).count() >= times).then_some(()))
    };
    Follower::wait_until_present(&setup.dir);

    let write = r#"nh call api create_ticket '{"project": "web", "title": "A"}'"#;
    for (number, call, prompt) in
        [(1, "curl -s https://files.test/", "Allow files.test"), (2, write, "Allow api.create")]
    {
        let script = format!("{call} & until [ -e done-{number} ]; do sleep 0.05; done");
        let mut running = setup.dir.spawn(&mut run_command(&setup, "--with api", &script), "run.log");
        see(prompt, 1);
        press("y");
        setup.dir.write(&format!("done-{number}"), "");
        assert!(running.0.wait().unwrap().success());
        see("no longer waits", number);
    }
    let mut running =
        setup.dir.spawn(&mut run_command(&setup, "--with api", "curl -sf https://other.test/"), "run.log");
    see("Allow other.test", 1);
    press("\n");
    see("Allow other.test", 2);
    setup.upstream.assert_untouched();
    press("y\n");
    assert!(running.0.wait().unwrap().success());
}

#[test]
fn an_answer_ends_with_its_run() {
    let mut setup = fixture();
    setup.config["approvals"]["wait"] = "60s".into();
    setup.config["workspaces"] = json!({"web": {"allow": ["api.test"]}});
    let follower = Follower::start(setup.save(), &[]);
    let flags = "--workspace web --command nightly";
    for host in ["other.test", "files.test"] {
        let mut command = run_command(&setup, flags, &format!("curl -sf https://{host}/"));
        let mut running = setup.dir.spawn(&mut command, "run.log");
        follower.answer(&setup.dir, "approve", host);
        assert!(running.0.wait().unwrap().success(), "{}", setup.dir.read("run.log"));
    }
    setup.config["approvals"]["wait"] = "0s".into();
    assert!(!setup.dir.keyhatch(&["authority"]).ok().stdout.contains("nightly"));
    run(&setup, flags, "! curl -sf https://other.test/").ok();
    assert_eq!(setup.upstream.requests().len(), 2);

    // The second answer has not deleted the row from which a slow gateway learns that the first has ended.
    let store = rusqlite::Connection::open(setup.dir.path("state/keyhatch.db")).unwrap();
    let sql = "SELECT count(*) FROM definitions WHERE kind = 'command_rule'";
    assert_eq!(store.query_row(sql, [], |row| row.get(0)), Ok(2));
}
