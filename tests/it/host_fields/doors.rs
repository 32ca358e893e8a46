//! Each way in, and each view, has the host of the grant's own credential.

use super::*;
use crate::proxy::curl;

fn with_two_sites() -> World {
    let mut setup = with_sites();
    setup.dir.env.extend([("BETA_SITE".into(), "https://beta.wild.test/".into()), ("BETA_KEY".into(), "b3ta".into())]);
    setup.config["credentials"]["beta"] =
        json!({"connector": "api", "fields": {"site": {"env": "BETA_SITE"}, "token": {"env": "BETA_KEY"}}});
    setup.config["workspaces"]["beta"] =
        json!({"connectors": [{"connector": "api", "credential": "beta", "tools": "*"}]});
    setup.config["workspaces"]["new"] = json!({"connectors": [{"connector": "api", "credential": null, "tools": "*"}]});
    setup.start()
}

#[test]
fn every_door_sends_a_key_to_its_own_site() {
    let mut world = with_two_sites();
    for (workspace, site, key) in [("acme", "acme", "KEY"), ("beta", "beta", "b3ta")] {
        world.token = token_of(workspace);
        let before = world.upstream.requests().len();
        world.ping().ok();
        curl(&world, &[&format!("https://{site}.wild.test/ping")]).ok();
        let base_url = http().get(format!("http://{}/to/api/ping", world.gateway.guest));
        TestResponse::from(base_url.header("authorization", format!("Bearer {}", world.token)).call().unwrap()).ok();
        let tools = world.mcp("tools/list", json!({}))["tools"].take();
        let mut names = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
        world.mcp_call(names.find(|name| name.ends_with("ping")).unwrap(), json!({}));
        assert_eq!(received(&world.upstream)[before..], vec![format!("{site}.wild.test/ping {key}"); 4]);
    }
}

#[test]
fn neither_a_guest_nor_a_redirect_can_pick_another_site() {
    let mut setup = with_sites();
    setup.add_tool(json!({
        "name": "get_site", "method": "GET", "url": "https://{site}.wild.test/sites/{site}",
        "input": {"properties": {"site": {"type": "string"}}},
    }));
    let world = setup.start();
    world.call("ping", json!({"site": "beta"})).refused(422, "invalid_args");
    assert_eq!(curl(&world, &["https://beta.wild.test/ping"]).header("keyhatch-error"), Some("host_not_allowed"));
    world.upstream.assert_untouched();
    world.call("get_site", json!({"site": "beta"})).ok();

    world.upstream.respond(|seen| match seen.target.as_str() {
        "/ping" => Reply::redirect(302, "https://acme.wild.test/projects/web/tickets/7"),
        _ => Reply::redirect(302, "https://beta.wild.test/ping"),
    });
    world.ping().refused(403, "host_not_allowed");
    let sent = ["/sites/beta", "/ping", "/projects/web/tickets/7"];
    assert_eq!(received(&world.upstream), sent.map(|target| format!("acme.wild.test{target} KEY")));
}

#[test]
fn explain_verify_and_the_authority_view_show_the_site() {
    let world = with_two_sites();
    let keyhatch = |line: &str| world.dir.keyhatch(&Vec::from_iter(line.split(' '))).ok().stdout;
    assert_contains(&keyhatch("explain --workspace beta api ping"), "GET https://beta.wild.test/ping");
    assert_contains(&keyhatch("authority --workspace beta"), "on beta.wild.test");
    assert_contains(&world.nh(&["list"]).ok().stdout, "hosts: acme.wild.test");
    keyhatch("credential verify beta");
    assert_eq!(received(&world.upstream), ["beta.wild.test/me b3ta"]);

    // The history is read back from the store, where a grant with no account has a host with braces.
    let now = jiff::Timestamp::now();
    for (workspace, host) in [("acme", "acme.wild.test"), ("new", "{site}.wild.test")] {
        let rows = world.gateway.api(&format!("GET /api/authority?workspace={workspace}&at={now}"), Value::Null);
        assert_eq!(rows.ok().json()["items"][0]["hosts"], json!([host]));
    }
    world.ping_with(&token_of("new")).refused(424, "not_connected");
    assert_eq!(world.dns.asked(), [""; 0]);
}

#[test]
fn a_default_needs_no_value_and_an_unset_variable_does_not_fall_back_to_it() {
    let mut setup = with_whole_names();
    setup.config["credentials"]["own"] =
        json!({"connector": "api", "fields": {"host": {"env": "UNSET"}, "token": {"env": "API_KEY"}}});
    setup.config["workspaces"]["own"] =
        json!({"connectors": [{"connector": "api", "credential": "own", "tools": "*"}]});
    let world = setup.start();
    assert_eq!(world.ping_with(&token_of("own")).header("keyhatch-error"), Some("credential_failed"));
    world.ping().ok();
    let mut add = world.dir.keyhatch_command(&["credential", "add", "typed", "--connector", "api"]);
    Output::of(&mut add, "t0ken").ok();
    Output::of(&mut add, r#"{"host": "other.test", "token": "t0ken"}"#).ok();
    assert_eq!(received(&world.upstream), ["api.test/ping KEY", "api.test/me t0ken", "other.test/me t0ken"]);
}

#[test]
fn run_takes_the_host_from_its_variable_and_tells_the_guest() {
    let mut setup = with_whole_names();
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    setup.connector["targets"] = json!({"repository": {"value": "{project}"}});
    setup.add_tool(json!({
        "name": "git_fetch", "method": "POST", "git": "fetch", "url": "https://{host}/{project}.git",
        "input": {"properties": {"project": {"type": "string"}}},
    }));
    setup.connector["tools"][2]["targets"] = "none".into();
    setup.dir.env.remove("KEYHATCH_LOG");
    setup.dir.env.insert("API_HOST".into(), "https://other.test".into());
    let clone = "git init -q && git remote add origin git@other.test:web.git";
    Output::of(&mut setup.save().command("sh", &["-c", clone]), "").ok();
    let script = r#"echo "$API_HOST $API_KEY"; curl -fsS "https://$API_HOST/ping"; ! curl -fs https://api.test/ping"#;
    let output = setup.dir.keyhatch(&["run", "--with", "api", "--target", ".", "--", "bash", "-c", script]).ok();
    assert_contains(&output.stdout, "other.test keyhatch-stand-in");
    assert_contains(&output.stderr, "the target is api:web");
    assert_eq!(received(&setup.upstream), ["other.test/ping KEY"]);
}
