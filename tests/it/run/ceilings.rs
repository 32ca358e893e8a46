//! How long a run's count is kept.

use super::*;

const PING: &str = "nh call api ping";

fn database(setup: &Setup) -> rusqlite::Connection {
    rusqlite::Connection::open(setup.dir.path("state/keyhatch.db")).unwrap()
}

/// Makes every stored count `seconds` older. With no gateway running, the file of counts is made anew from them.
fn age_counts(setup: &Setup, seconds: i64) {
    database(setup).execute("UPDATE ceilings SET last_used = last_used - ?1", [seconds]).unwrap();
    std::fs::remove_file(setup.dir.path("state/counts")).unwrap();
}

fn counted(setup: &Setup) -> String {
    let sql = "SELECT coalesce(group_concat(command ORDER BY command), '') FROM ceilings";
    database(setup).query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_runs_count_is_forgotten_max_ttl_after_the_run() {
    for (mut setup, grant) in [(Setup::new(), "--workspace acme"), (fixture(), "--with api")] {
        setup.config["limits"] = json!({"max_ttl": "1h"});
        let nightly = |setup: &Setup| run(setup, &format!("{grant} --command nightly --max-calls 1"), PING);
        nightly(&setup).ok();
        run(&setup, &format!("{grant} --command once"), PING).ok();
        age_counts(&setup, 3300);
        assert_contains(&nightly(&setup).stderr, "call_ceiling");
        age_counts(&setup, 3700);
        nightly(&setup).ok();
        assert_eq!((setup.upstream.requests().len(), &*counted(&setup)), (3, "nightly"), "{grant}");
    }
}

#[test]
fn a_count_is_kept_while_its_run_lives_and_from_its_end() {
    let setup = fixture();
    setup.save();
    let start = |command: &str| {
        let script = format!("{PING}; for i in $(seq 1200); do [ -e done ] && break; sleep 0.05; done");
        let mut run = run_command(&setup, &format!("--with api --command {command}"), &script);
        setup.dir.spawn(run.env("TMPDIR", setup.dir.path("")), format!("{command}.log"))
    };
    let [mut live, mut killed] = ["live", "killed"].map(start);
    eventually("both calls", || {
        (setup.upstream.requests().len() == 2 && counted(&setup) == "killed,live").then_some(())
    });
    eventually("their ends", || records(&setup).iter().all(|call| call["outcome"] == "ok").then_some(()));
    killed.0.kill().and_then(|()| killed.0.wait()).unwrap();
    let make_old = || database(&setup).execute("UPDATE ceilings SET last_used = 0", []).unwrap();
    make_old();
    run(&setup, "--with api", "true").ok();
    assert_eq!(counted(&setup), "live");

    make_old();
    setup.dir.write("done", "");
    assert!(live.0.wait().unwrap().success());
    run(&setup, "--with api", "true").ok();
    assert_eq!(counted(&setup), "live");
    let mut files = std::fs::read_dir(setup.dir.path("state")).unwrap().flatten();
    assert!(!files.any(|file| file.file_name().to_string_lossy().starts_with("running-")));
}

#[test]
fn an_open_approval_keeps_its_commands_count_but_not_for_as_long_as_a_runs_token() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    let script = format!(r#"{PING}; nh call api create_ticket '{{"project": "web", "title": "x"}}'"#);
    run(&setup, "--workspace acme --command job", &script);
    age_counts(&setup, 86_400 * 30);
    run(&setup, "--workspace acme", "true").ok();
    assert_eq!(counted(&setup), "job");

    let mut world = setup.start();
    world.dir.keyhatch(&["approval", "approve", next_approval(&world)["id"].as_str().unwrap(), "--run"]).ok();
    world.gateway.stop();
    age_counts(&world, 86_400 * 30);
    run(&world, "--workspace acme", "true").ok();
    assert_eq!((world.upstream.requests().len(), &*counted(&world)), (2, ""));
}
