//! Misleading `where` patterns are refused, however the grant is defined.

use serde_json::{Value, json};

use crate::support::*;

const EXCLUSION: &str = "`!secret` does not exclude anything";

fn get_ticket(world: &World, workspace: &str, project: &str) -> TestResponse {
    let token = World::token(json!({"ws": workspace}));
    world.gateway.call(&token, "api", "get_ticket", json!({"project": project, "id": 1}))
}

#[test]
fn a_file_an_import_the_api_and_flags_all_refuse_it() {
    let mut world = Setup::new().with_built_ins().start();
    world.dir.env.insert("GITHUB_TOKEN".into(), SECRET.into());
    for (patterns, said) in [
        (&["*", "!secret"][..], [EXCLUSION, "list what is allowed"]),
        (&["acme/web"], ["`acme/web` can never match `repo`", "Write `web` alone"]),
        (&["acme/*"], ["can never match", "its own argument"]),
        (&["web,docs"], ["can never match", "in a list"]),
    ] {
        let grant = json!({"connector": "github", "tools": "*", "where": {"repo": patterns}});
        let own = json!({"connector": "github", "tools": [{"name": "get_issue", "where": {"repo": patterns}}]});
        world.dir.write("other.yaml", json!({"workspaces": {"team": {"connectors": [grant]}}}).to_string());
        let flags: Vec<_> = patterns.iter().map(|pattern| format!("repo={pattern}")).collect();
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        let run = [&["run", "--with", "github", "--where"], &flags[..], &["--", "true"]].concat();
        let commands = [&["check", "other.yaml"][..], &["workspace", "import", "other.yaml"], &run];
        let outputs = commands.map(|args| world.dir.keyhatch(args));
        assert!(outputs.iter().all(|output| output.code == 1), "{outputs:?}");
        let responses = [
            world.gateway.api("PUT /api/workspaces/team", json!({"connectors": [grant]})),
            world.gateway.api("PUT /api/workspaces/team", json!({"connectors": [own]})),
        ];
        assert!(responses.iter().all(|response| response.status == 422), "{responses:?}");
        for text in outputs.iter().map(|output| &output.stderr).chain(responses.iter().map(|response| &response.body)) {
            said.iter().for_each(|part| assert_contains(text, part));
        }
    }
    world.gateway.api("GET /api/workspaces/team", Value::Null).refused(404, "not_found");
}

#[test]
fn an_unquoted_exclusion_is_not_dropped_as_a_yaml_tag() {
    let dir = TestDir::new();
    let check = |value: &str| {
        let grant = format!("connector: github\n        tools: '*'\n        where:\n          repo: {value}");
        dir.write("keyhatch.yaml", format!("workspaces:\n  team:\n    connectors:\n      - {grant}\n"));
        dir.keyhatch(&["check"])
    };
    for value in ["! secret", "['*', ! secret]", "['*', !secret]", "!not [secret]", "!not\n            - secret"] {
        let output = check(value);
        assert!(output.code == 1 && output.stderr.contains("does not exclude"), "{value}: {output:?}");
    }
    for value in ["!!str 7", "# not !secret\n            - web"] {
        check(value).ok();
    }
}

#[test]
fn check_warns_of_a_pattern_that_is_taken_literally() {
    let mut setup = Setup::new();
    setup.grant()["where"] = json!({"project": ["{web,docs}", "api-*"]});
    let said = setup.save().keyhatch(&["check"]).ok().stderr;
    assert_contains(&said, "`{web,docs}` of `project` is taken literally");
    assert!(!said.contains("api-*"), "{said}");
}

#[test]
fn a_stored_exclusion_allows_nothing_and_stops_nobody_else() {
    let mut world = Setup::new().start();
    for (id, projects) in [("team", ["*", "EXCLUDED"]), ("typo", ["web", "DOTS"])] {
        let tools = json!(["get_ticket", {"name": "ping", "where": {}}]);
        let grant = json!({"connector": "api", "credential": "key", "tools": tools, "where": {"project": projects}});
        world
            .gateway
            .api(&format!("PUT /api/workspaces/{id}"), json!({"actor": "user_17", "connectors": [grant]}))
            .ok();
    }
    world.gateway.stop();
    let sql = "UPDATE definitions SET spec = replace(replace(spec, 'EXCLUDED', '!secret'), 'DOTS', '..')";
    rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap().execute(sql, []).unwrap();
    world.restart();

    for project in ["secret", "web"] {
        assert_contains(&get_ticket(&world, "team", project).refused(403, "constraint"), "correct the `where`");
    }
    world.upstream.assert_untouched();
    get_ticket(&world, "typo", "web").ok();
    get_ticket(&world, "acme", "secret").ok();
    world.ping_with(&World::token(json!({"ws": "team"}))).ok();

    let mut shown = world.gateway.api("GET /api/workspaces/team", Value::Null).ok().json();
    assert_eq!(shown["connectors"][0]["where"], json!({"project": ["*", "!secret"]}));
    assert_contains(shown["reason"].as_str().unwrap(), EXCLUSION);
    assert_contains(&world.dir.keyhatch(&["check"]).ok().stderr, EXCLUSION);
    for at in [&[][..], &["--at", "0s"]] {
        let listed = world.dir.keyhatch(&[&["authority", "--workspace", "team"], at].concat()).ok().stdout;
        assert!(listed.contains("api.ping") && !listed.contains("get_ticket"), "{listed}");
    }
    shown["connectors"][0]["where"]["project"] = json!(["web"]);
    world.gateway.api("PUT /api/workspaces/team", shown).ok();
    get_ticket(&world, "team", "web").ok();
}

#[test]
fn a_token_whose_tools_try_to_exclude_is_invalid() {
    let world = Setup::new().start();
    for entry in ["!api.ping", "api.!ping", "-api.ping"] {
        let said = world.ping_with(&World::token(json!({"tools": ["api.*", entry]}))).refused(401, "token_invalid");
        assert_contains(&said, "none can exclude");
    }
    world.upstream.assert_untouched();
}

#[test]
fn a_run_never_proposes_a_guests_wildcard_as_a_flag() {
    let mut setup = Setup::new();
    setup.dir.env.remove("KEYHATCH_LOG");
    let script = "for name in '*' '!web' docs; do curl -s \"https://api.test/projects/$name/tickets/7\"; done";
    let run = ["run", "--with", "api", "--where", "project=web", "--", "bash", "-c", script];
    let said = setup.save().keyhatch(&run).ok().stderr;
    assert!(said.contains("3 constraint") && said.ends_with("refused: --where project=docs\n"), "{said}");
    setup.upstream.assert_untouched();
}
