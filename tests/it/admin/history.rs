//! The history of authority: what an agent could do at a past time, and who changed it.

use jiff::Timestamp;

use super::*;

#[test]
fn every_change_is_recorded_with_its_author() {
    let mut world = Setup::new().start();
    world.dir.env.insert("USER".into(), "operator".into());
    put(&world, "credentials/stored", credential("stored-secret"));
    api_with(&world, "PUT /api/workspaces/team", ("keyhatch-by", "user_17"), workspace("stored", json!("*"))).ok();
    put(&world, "workspaces/team/grants/two", json!({"connector": "api", "tools": ["ping"]}));
    world.gateway.api("PUT /api/workspaces/team", workspace("missing", json!("*"))).refused(422, "declaration");
    world.dir.keyhatch(&["workspace", "revoke", "team", "two"]).ok();
    world.reload();
    world.add_tool(json!({"name": "wipe", "method": "DELETE", "url": "https://api.test/all"}));
    world.reload();
    delete(&world, "commands/cmd_1?workspace=acme").ok();
    delete(&world, "credentials/stored").ok();
    delete(&world, "workspaces/team").ok();
    world.gateway.stop();
    world.config["workspaces"] = json!({});
    world.save();
    world.restart();

    let changes = world.dir.keyhatch(&["authority", "--changes", "--json"]).ok().json();
    assert_eq!(changes, get(&world, "changes")["items"]);
    let brief = |change: &Value| json!(["action", "by", "via", "workspaces"].map(|key| &change[key]));
    assert_eq!(
        changes.as_array().unwrap().iter().map(brief).collect::<Value>(),
        json!([
            ["config.load", "keyhatch.yaml", "file", ["acme"]],
            ["credential.put", "admin", "admin", []],
            ["workspace.put", "user_17", "admin", ["team"]],
            ["grant.put", "admin", "admin", ["team"]],
            ["grant.delete", "operator", "cli", ["team"]],
            ["config.load", "keyhatch.yaml", "file", ["acme", "team"]],
            ["command.revoke", "admin", "admin", ["acme"]],
            ["credential.delete", "admin", "admin", ["team"]],
            ["workspace.delete", "admin", "admin", ["team"]],
            ["config.load", "keyhatch.yaml", "file", ["acme"]],
        ])
    );
}

#[test]
fn authority_and_records_tell_what_an_agent_could_do_then_and_what_it_did() {
    let before = Timestamp::now().to_string();
    let mut world = Setup::new().start();
    let token = team(&world, "stored-secret");
    file_ticket(&world, &token, "x").ok();
    let at_first = Timestamp::now().to_string();
    world.grant()["tools"] = json!(["create_ticket"]);
    world.grant()["autonomous"] = json!(false);
    world.grant()["where"] = json!({"project": "web"});
    world.reload();
    delete(&world, "workspaces/team").ok();
    let later = Timestamp::now().to_string();
    world.config["workspaces"]["acme"] = json!({"allow": ["files.test"]});
    world.reload();
    file_ticket(&world, &token, "x").refused(403, "not_granted");
    assert_eq!(listed(&world, &format!("authority?at={at_first}&workspace=team"), "credential"), ["stored"; 3]);
    world.gateway.stop();

    let table = |args: &[&str]| -> Vec<String> {
        let shown = world.dir.keyhatch(&[&["authority"], args].concat()).ok().stdout;
        shown.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    };
    assert_eq!(table(&["--at", &before]), [""; 0]);
    assert_eq!(table(&["--at", &at_first]).len(), 6);
    assert_eq!(table(&["--at", &at_first, "--workspace", "team"])[1], "team user_17 api.create_ticket writes stored");
    assert_eq!(table(&["--at", &later]), ["acme user_17 api.create_ticket writes with approval key project = web"]);
    assert_eq!(table(&[]), [r#"acme - allow "files.test" no credential -"#]);
    let did = world.dir.keyhatch(&["audit", "list", "--json", "--workspace", "team", "--until", &later]).ok().json();
    assert_eq!(json!([did["tool"], did["outcome"]]), json!(["create_ticket", "ok"]));
}

#[test]
fn an_edit_to_the_history_of_authority_shows() {
    let mut world = Setup::new().start();
    api_with(&world, "PUT /api/workspaces/team", ("keyhatch-by", "user_17"), json!({})).ok();
    world.gateway.stop();
    world.dir.keyhatch(&["audit", "verify"]).ok();
    let database = database(&world);
    let triggers: Vec<String> = database
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'trigger'")
        .and_then(|mut select| select.query_map([], |row| row.get(0))?.collect())
        .unwrap();
    triggers.iter().for_each(|name| database.execute_batch(&format!("DROP TRIGGER {name}")).unwrap());
    database
        .execute("UPDATE entries SET body = replace(body, 'user_17', 'user_18') WHERE kind = 'change'", [])
        .unwrap();
    assert_eq!(world.dir.keyhatch(&["audit", "verify"]).code, 1);
}
