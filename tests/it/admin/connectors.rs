//! Connectors that are stored through the admin API or `connector add`.

use super::*;
use crate::host_fields::{received, token_of};

const PATH: &str = "connectors/wiki";

pub fn wiki(host: &str) -> Value {
    let tool = json!({"name": "ping", "method": "GET", "url": format!("https://{host}/ping")});
    json!({"schema": 1, "id": "wiki", "hosts": [host], "auth": {"type": "bearer"}, "tools": [tool]})
}

/// Stores the credential `theirs` of `wiki`, and the workspace `team` that uses it.
fn connect(world: &World) {
    put(world, "credentials/theirs", json!({"connector": "wiki", "fields": {"token": "theirs"}}));
    put(world, "workspaces/team", json!({"connectors": [{"connector": "wiki", "credential": "theirs", "tools": "*"}]}));
}

fn call(world: &World, tool: &str) -> TestResponse {
    world.gateway.call(&token_of("team"), "wiki", tool, json!({}))
}

fn try_put(world: &World, id: &str, mut declared: Value) -> TestResponse {
    declared["id"] = id.into();
    world.gateway.api(&format!("PUT /api/connectors/{id}"), declared)
}

#[test]
fn a_connector_is_stored_changed_and_removed_while_the_gateway_runs() {
    let mut world = Setup::new().start();
    let saved = put(&world, PATH, wiki("api.test"));
    assert_eq!((&saved["source"], &saved["declaration"]), (&json!("stored"), &wiki("api.test")));
    assert!(listed(&world, "connectors", "id").contains(&json!("wiki")));
    connect(&world);
    call(&world, "ping").ok();

    let mut changed = wiki("api.test");
    changed["tools"][0] = json!({"name": "pong", "method": "GET", "url": "https://api.test/pong"});
    let if_unchanged = ("if-match", saved["etag"].as_str().unwrap());
    let replaced = api_with(&world, "PUT /api/connectors/wiki", if_unchanged, changed.clone()).ok().json();
    assert_eq!(replaced["disconnected"], json!([]));
    api_with(&world, "PUT /api/connectors/wiki", if_unchanged, changed).refused(412, "precondition_failed");
    call(&world, "ping").refused(403, "not_granted");
    call(&world, "pong").ok();
    world.gateway.stop();
    world.restart();
    call(&world, "pong").ok();

    delete(&world, PATH).ok();
    call(&world, "pong").refused(403, "not_granted");
    delete(&world, PATH).refused(404, "not_found");
    assert_eq!(received(&world.upstream), ["api.test/ping theirs", "api.test/pong theirs", "api.test/pong theirs"]);
    let actions = listed(&world, "changes", "action");
    assert!(["connector.put", "connector.delete"].iter().all(|action| actions.contains(&json!(action))));
}

#[test]
fn a_stored_connector_replaces_no_built_in_or_configured_one() {
    let mut world = Setup::new().start();
    for id in ["http", "api"] {
        try_put(&world, id, wiki("other.test")).refused(409, "read_only");
        delete(&world, &format!("connectors/{id}")).refused(409, "read_only");
    }
    assert_eq!(get(&world, "connectors/http")["source"], "built_in");
    for id in ["session", "connections"] {
        assert_eq!(try_put(&world, id, wiki("other.test")).status, 405);
        let added = world.dir.keyhatch(&["connector", "add", id, "--mcp", "https://other.test/"]);
        assert_contains(&added.stderr, "cannot be the id of a stored connector");
    }
    assert_contains(&world.gateway.api("PUT /api/connectors/w", wiki("a.test")).refused(422, "declaration"), "id");

    // A file that comes later wins, and does not get the stored connector's keys.
    put(&world, PATH, wiki("api.test"));
    connect(&world);
    world.dir.write("stubs/wiki.json", wiki("other.test").to_string());
    world.gateway.stop();
    world.restart();
    call(&world, "ping").refused(424, "not_connected");
    assert_eq!(get(&world, PATH)["connector"]["hosts"], json!(["other.test"]));
    delete(&world, PATH).ok();

    // Nor does a stored connector get the keys of a file that is gone.
    connect(&world);
    std::fs::remove_file(world.dir.path("stubs/wiki.json")).unwrap();
    world.gateway.stop();
    world.restart();
    put(&world, PATH, wiki("api.test"));
    call(&world, "ping").refused(424, "not_connected");
    world.upstream.assert_untouched();
}

#[test]
fn a_change_of_hosts_or_auth_disconnects_for_good() {
    let mut world = Setup::new().start();
    let mut other_auth = wiki("api.test");
    other_auth["auth"] = json!({"type": "query", "query": {"key": "{token}"}});
    put(&world, PATH, wiki("api.test"));
    for changed in [Some(wiki("other.test")), Some(other_auth), None] {
        connect(&world);
        match changed {
            Some(changed) => assert_eq!(put(&world, PATH, changed)["disconnected"], json!(["theirs"])),
            None => drop(delete(&world, PATH).ok()),
        }
        assert!(call(&world, "ping").header("keyhatch-error").is_some());
        put(&world, PATH, wiki("api.test"));
        call(&world, "ping").refused(424, "not_connected");
    }
    assert_contains(get(&world, "workspaces/team")["reason"].as_str().unwrap(), "other hosts or auth");

    // The row alone cannot be edited to move a key either.
    connect(&world);
    world.gateway.stop();
    let edit = "UPDATE definitions SET spec = replace(spec, 'api.test', 'other.test') WHERE kind = 'connector'";
    database(&world).execute(edit, []).unwrap();
    world.restart();
    call(&world, "ping").refused(424, "not_connected");
    world.upstream.assert_untouched();
}

#[test]
fn a_stored_connector_reads_no_variable_or_file() {
    let mut world = Setup::new().start();
    let file = world.dir.write("schema.json", "{}");
    for (key, value) in [
        ("select", json!("env.API_KEY")),
        ("select", json!("$ENV.API_KEY")),
        ("select", json!(r#"import "schema" as $file {search: "."}; $file"#)),
        ("input", json!({"properties": {"a": {"$ref": format!("file://{}", file.display())}}})),
    ] {
        let mut declared = wiki("api.test");
        declared["tools"][0][key] = value;
        try_put(&world, "wiki", declared).refused(422, "declaration");
    }

    let aws = [("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE"), ("AWS_SECRET_ACCESS_KEY", SECRET), ("EDITOR", "vi")];
    world.dir.env.extend(aws.map(|(name, value)| (name.into(), value.into())));
    let run = |script| world.dir.keyhatch(&["run", "--with", "wiki", "--", "bash", "-c", script]);
    let by_name = json!({"type": "bearer", "fields": [{"key": "token", "env": "API_KEY", "also_env": ["EDITOR"]}]});
    for auth in [json!({"type": "aws_sigv4", "service": "s3", "region": "us-east-1"}), by_name] {
        let mut declared = wiki("api.test");
        declared["auth"] = auth;
        world.dir.write("wiki.json", declared.to_string());
        world.dir.keyhatch(&["connector", "add", "wiki.json"]).ok();
        assert_contains(&run("nh call wiki ping").stderr, "`wiki` needs a credential: use `keyhatch credential add`");
    }
    let other = world.dir.keyhatch(&["run", "--allow", "other.test", "--", "printenv", "EDITOR"]).ok();
    assert_eq!(other.stdout, "vi\n", "it withholds no variable from other runs");
    world.upstream.assert_untouched();

    connect(&world);
    assert_contains(&run("curl -fsS https://api.test/ping; echo $API_KEY $EDITOR").ok().stdout, "keyhatch-stand-in vi");
    assert_eq!(received(&world.upstream), ["api.test/ping theirs"]);

    // The configuration's keys are out of its reach too.
    world.config["credentials"]["key"]["connector"] = "wiki".into();
    assert_contains(&world.save().keyhatch(&["check"]).stderr, "The configuration cannot name a stored connector");
}

#[test]
fn a_damaged_connector_stops_nothing_else_and_can_be_replaced() {
    let mut world = Setup::new().start();
    for damage in [
        "spec = '{\"declaration\":'",
        "spec = '[]'",
        "spec = CAST(x'7bff' AS TEXT)",
        "spec = json_set(spec, '$.declaration.hosts', 7)",
        "spec = json_set(spec, '$.declaration.id', 'api')",
        "id = CAST(x'ff' AS TEXT)",
    ] {
        put(&world, PATH, wiki("other.test"));
        connect(&world);
        call(&world, "ping").ok();
        world.gateway.stop();
        database(&world).execute(&format!("UPDATE definitions SET {damage} WHERE kind = 'connector'"), []).unwrap();
        world.restart();
        call(&world, "ping").refused(403, "not_granted");
        world.ping().ok();
        assert_eq!(world.upstream.last().host, "api.test");
        assert_contains(&world.dir.keyhatch(&["check"]).ok().stderr, "is left out");
        if damage.starts_with("spec") {
            let shown = get(&world, PATH);
            assert!(shown["error"].is_string() && shown["connector"].is_null(), "{shown}");
        }
    }
}

#[test]
fn connector_add_reports_errors_by_line_and_names_what_it_disconnects() {
    let world = Setup::new().start();
    let add = |declared: &str| {
        world.dir.write("wiki.yaml", declared);
        world.dir.keyhatch(&["connector", "add", "wiki.yaml"])
    };
    let broken =
        add("schema: 1\nid: wiki\nhosts: [api.test]\ntools:\n  - { name: a, method: GET, url: \"https://b.test\" }");
    assert_contains(&broken.stderr, "wiki.yaml:5: declaration: tools[0].url");
    world.gateway.api("GET /api/connectors/wiki", Value::Null).refused(404, "not_found");
    add(&wiki("api.test").to_string()).ok();
    connect(&world);
    assert_contains(&add(&wiki("other.test").to_string()).stderr, "to disconnect theirs, add --replace");
    call(&world, "ping").ok();
    assert_contains(&world.dir.keyhatch(&["connector", "add", "https://api.test/mcp"]).stderr, "ID --mcp URL");
    let replaced = world.dir.keyhatch(&["connector", "add", "wiki.yaml", "--replace"]).ok();
    assert_contains(&replaced.stdout, "Connect these again: theirs");
    call(&world, "ping").refused(424, "not_connected");
}
