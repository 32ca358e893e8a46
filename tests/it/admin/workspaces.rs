//! Stored workspaces and their grants.

use super::*;

#[test]
fn changes_hold_at_once_for_tokens_already_out() {
    let world = Setup::new().start();
    let (token, grant) = (World::token(json!({"ws": "team"})), "workspaces/team/grants/api");
    let granting = |tools: Value| put(&world, grant, json!({"connector": "api", "credential": "key", "tools": tools}));
    world.ping_with(&token).refused(403, "not_granted");
    put(&world, "workspaces/team", workspace("key", json!("*")));
    world.ping_with(&token).ok();
    granting(json!(["create_ticket"]));
    world.ping_with(&token).refused(403, "not_granted");
    pending(file_ticket(&world, &token, "No longer autonomous"));
    granting(json!(["ping"]));
    world.ping_with(&token).ok();
    assert_eq!(delete(&world, grant).status, 204);
    world.ping_with(&token).refused(403, "not_granted");
    delete(&world, grant).refused(404, "not_found");
    granting(json!(["ping"]));
    assert_eq!(delete(&world, "workspaces/team").status, 204);
    world.ping_with(&token).refused(403, "not_granted");
    world.gateway.api("GET /api/workspaces/team", Value::Null).refused(404, "not_found");
    assert_eq!(world.upstream.requests().len(), 2);
}

#[test]
fn what_is_stored_outlives_a_reload_and_a_restart() {
    let mut world = Setup::new().start();
    let token = team(&world, "stored-secret");
    world.reload();
    world.ping_with(&token).ok();
    world.gateway.kill();
    world.restart();
    world.ping_with(&token).ok();
    assert_eq!(pinged_with(&world), ["stored-secret"; 2]);
}

#[test]
fn what_was_read_can_be_sent_back() {
    let world = Setup::new().start();
    let grant = json!({
        "connector": "api", "id": "tickets", "credential": "key", "where": {"project": ["web", 7]}, "rate": "60/min",
        "max_calls": 9, "tools": ["get_ticket", {"name": "create_ticket", "autonomous": true, "where": {"project": "web"}}],
    });
    let open = json!({"connector": "http", "hosts": ["other.test"], "tools": "*"});
    let allow = json!(["files.test", {"host": "other.test", "methods": ["GET"]}]);
    let body = json!({"actor": "user_17", "goal": "Triage.", "allow": allow, "connectors": [grant, open]});
    let stored = put(&world, "workspaces/team", body);
    assert_eq!(json!([stored["readiness"], stored["read_only"], stored["allow"]]), json!(["connected", false, allow]));
    let authority = get(&world, "authority?workspace=team");
    assert_eq!(json!([authority["items"][0]["rate"], authority["items"][0]["max_calls"]]), json!(["60/min", 9]));

    put(&world, "workspaces/team", get(&world, "workspaces/team"));
    put(&world, "workspaces/team/grants/tickets", get(&world, "workspaces/team/grants/tickets"));
    assert_eq!(get(&world, "authority?workspace=team"), authority);
}

#[test]
fn if_match_keeps_two_editors_from_overwriting_each_other() {
    let world = Setup::new().start();
    let send = |line: &str, header, body| api_with(&world, line, header, body);
    send("PUT /api/workspaces/team", ("if-match", "*"), json!({})).refused(412, "precondition_failed");
    let created = send("PUT /api/workspaces/team", ("if-none-match", "*"), workspace("key", json!(["ping"]))).ok();
    send("PUT /api/workspaces/team", ("if-none-match", "*"), json!({})).refused(412, "precondition_failed");
    let stale = ("if-match", created.header("etag").unwrap());

    let edits = race(6, |number| {
        send(&format!("PUT /api/workspaces/team/grants/g{number}"), stale, json!({"connector": "api", "tools": "*"}))
            .status
    });
    assert_eq!(edits.iter().filter(|status| **status == 412).count(), 5, "{edits:?}");
    for line in ["PUT /api/workspaces/team", "DELETE /api/workspaces/team", "DELETE /api/workspaces/team/grants/api"] {
        send(line, stale, json!({})).refused(412, "precondition_failed");
    }
    let now = get(&world, "workspaces/team");
    assert_eq!(now["connectors"].as_array().unwrap().len(), 2);
    send("DELETE /api/workspaces/team", ("if-match", now["etag"].as_str().unwrap()), Value::Null).ok();
}

#[test]
fn grants_put_at_the_same_time_are_all_kept() {
    let world = Setup::new().start();
    put(&world, "workspaces/team", json!({}));
    race(6, |number| {
        put(&world, &format!("workspaces/team/grants/g{number}"), json!({"connector": "api", "tools": "*"}))
    });
    assert_eq!(get(&world, "workspaces/team")["connectors"].as_array().unwrap().len(), 6);
}

#[test]
fn what_the_file_defines_is_read_only_and_says_so() {
    let world = Setup::new().start();
    for (path, body) in [
        ("workspaces/acme", json!({})),
        ("workspaces/acme/grants/api", json!({"connector": "api", "tools": []})),
        ("credentials/key", credential("another-secret")),
    ] {
        assert_eq!(get(&world, path)["read_only"], true);
        for response in [world.gateway.api(&format!("PUT /api/{path}"), body), delete(&world, path)] {
            assert_contains(&response.refused(409, "read_only"), "configuration file");
        }
    }
    assert_contains(&world.dir.keyhatch(&["workspace", "remove", "acme"]).stderr, "configuration file");
    world.ping().ok();
    assert_eq!((world.upstream.requests().len(), pinged_with(&world)), (1, vec![SECRET.into()]));
}

#[test]
fn the_file_wins_over_a_stored_workspace_of_the_same_id() {
    let mut world = Setup::new().start();
    let token = team(&world, "stored-secret");
    world.config["workspaces"]["team"] = workspace("key", json!(["get_ticket"]));
    world.reload();
    world.ping_with(&token).refused(403, "not_granted");
    assert_eq!(pinged_with(&world), [""; 0]);
}

#[test]
fn a_faulty_workspace_is_told_every_fault_and_changes_nothing() {
    let world = Setup::new().start();
    let before = put(&world, "workspaces/team", workspace("key", json!(["ping"])));
    let grants = json!([
        {"connector": "api", "credential": "key", "tools": ["pign"]},
        {"connector": "githib", "tools": "*"},
        {"connector": "api", "id": "two", "credential": "missing", "tools": "*"},
    ]);
    let response = world.gateway.api("PUT /api/workspaces/team", json!({"actor": "user_18", "connectors": grants}));
    response.refused(422, "declaration");
    for said in
        ["belongs to another actor", "Did you mean `ping`?", "Did you mean `github`?", "no credential `missing`"]
    {
        assert_contains(&response.body, said);
    }
    world.gateway.api("PUT /api/workspaces/a%2Fb", json!({})).refused(422, "declaration");
    let misspelt = json!({"connector": "api", "credential": "key", "tools": "*", "were": {"project": "web"}});
    assert_contains(
        &world.gateway.api("PUT /api/workspaces/team/grants/api", misspelt).refused(422, "declaration"),
        "`where`",
    );
    assert_eq!(get(&world, "workspaces")["items"][1], before);
}

#[test]
fn an_export_names_no_account_and_can_be_imported_elsewhere() {
    let (mut here, there) = (Setup::new(), Setup::new().start());
    here.config["workspaces"] =
        json!({"team": workspace("key", json!(["ping"])), "007": {"goal": "no", "allow": ["*.files.test"]}});
    here.config["workspaces"]["team"]["connectors"][0]["where"] = json!({"project": ["1.10", "true"]});
    let export = here.save().keyhatch(&["workspace", "export"]).ok().stdout;
    assert!(export.contains("credential: null") && !export.contains("key"), "{export}");

    there.dir.write("export.yaml", format!("\u{feff}{}", export.replace('\n', "\r\n")));
    there.dir.keyhatch(&["workspace", "import", "export.yaml"]).ok();
    let exported = |dir: &TestDir| dir.keyhatch(&["workspace", "export", "--json", "007", "team"]).ok().json();
    assert_eq!(exported(&there.dir), exported(&here.dir));
    let token = World::token(json!({"ws": "team"}));
    eventually("the gateway to notice", || (listed(&there, "workspaces", "id").len() == 3).then_some(()));
    assert_eq!(get(&there, "workspaces/team")["readiness"], "granted");
    assert_eq!(there.gateway.call(&token, "api", "ping", json!({})).status / 100, 4);
    there.upstream.assert_untouched();

    let import = |args: &[&str], text: &str| {
        Output::of(there.dir.keyhatch_command(&["workspace", "import", "-"]).args(args), text)
    };
    assert_contains(&import(&[], "workspaces: {fresh: {}, team: {}}").stderr, "`team` already exists");
    assert_contains(
        &import(&[], "workspaces: {fresh: {}, bad: {connectors: [{connector: nope, tools: '*'}]}}").stderr,
        "workspaces.bad.connectors",
    );
    assert_eq!(there.dir.keyhatch(&["workspace", "show", "fresh"]).code, 1);
    import(&["--replace"], &export).ok();
}

#[test]
fn the_commands_act_on_a_running_gateway() {
    let world = Setup::new().start();
    let token = team(&world, "stored-secret");
    let command = |args: &[&str]| world.dir.keyhatch(&[&["workspace"], args].concat()).ok().stdout;
    assert_eq!(command(&["list"]).lines().nth(2), Some("team  user_17  api     stored  connected"));
    assert_contains(&command(&["show", "team"]), "api (credential stored): connected");
    world.ping_with(&token).ok();
    command(&["revoke", "team", "api"]);
    eventually("the refusal", || {
        (world.ping_with(&token).header("keyhatch-error") == Some("not_granted")).then_some(())
    });
    command(&["remove", "team"]);
    assert!(!command(&["list"]).contains("team"));
    assert_eq!(get(&world, "credentials/stored")["readiness"], "connected");
}
