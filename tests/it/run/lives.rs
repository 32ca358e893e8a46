//! A run whose workspace gets another owner.

use super::*;

const FLAGS: &str = "--workspace acme";

#[test]
fn a_run_closes_what_the_files_last_actor_left_waiting() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    setup.config["credentials"]["key"]["actor"] = Value::Null;
    run(&setup, FLAGS, r#"nh call api create_ticket '{"project": "web", "title": "x"}'"#);
    let approval = next_approval(&setup);
    setup.config["workspaces"]["acme"]["actor"] = json!("user_18");
    run(&setup, FLAGS, "nh call api ping").ok();
    assert_eq!(setup.dir.keyhatch(&["approval", "approve", approval["id"].as_str().unwrap()]).code, 1);
    assert_eq!(setup.upstream.requests().len(), 1);
}

#[test]
fn a_run_loses_its_workspace_when_that_changes_hands() {
    let setup = Setup::new();
    let import = |actor: &str| {
        let grant = json!({"connector": "api", "credential": "open", "tools": "*"});
        setup
            .dir
            .write("team.json", json!({"workspaces": {"team": {"actor": actor, "connectors": [grant]}}}).to_string());
        setup.dir.keyhatch(&["workspace", "import", "team.json", "--replace"]).ok();
    };
    Output::of(
        &mut setup.save().keyhatch_command(&["credential", "add", "open", "--connector", "api"]),
        "a-stored-key",
    )
    .ok();
    import("user_17");
    import("user_18");
    let script = "nh call api ping; until [ -e changed ]; do sleep 0.05; done; nh call api ping";
    let mut guest = setup.dir.spawn(&mut run_command(&setup, "--workspace team", script), "run.log");
    eventually("the first call", || (setup.upstream.requests().len() == 2).then_some(()));
    import("user_19");
    setup.dir.write("changed", "");
    assert!(!guest.0.wait().unwrap().success());
    assert_contains(&setup.dir.read("run.log"), "token_revoked");
    assert_eq!(setup.upstream.requests().len(), 2);
}

#[test]
fn a_runs_summary_counts_nothing_of_the_last_owner() {
    let mut setup = Setup::new();
    setup.config["credentials"]["key"]["actor"] = Value::Null;
    let flags = format!("{FLAGS} --command job");
    assert_contains(&run(&setup, &flags, "nh call api ping").ok().stderr, "1 call (1 ok)");
    setup.config["workspaces"]["acme"]["actor"] = json!("user_18");
    assert_contains(&run(&setup, &flags, "true").ok().stderr, "keyhatch: 0 calls");
}
