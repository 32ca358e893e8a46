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
    assert_contains(&log, "other.test is not allowed, and waits for your answer");
    assert!(!log.contains("--allow files.test"), "{log}");
    assert_eq!(setup.dir.keyhatch(&["approval", "list"]).ok().stdout, "");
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
