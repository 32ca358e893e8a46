//! GitHub Enterprise Server, as the built-in `github` at another host.

use super::*;
use crate::proxy::curl;

#[test]
fn the_example_serves_github_s_tools_and_limits_at_a_credential_s_host() {
    let mut setup = Setup::new();
    setup.stand_in_for(&["git.test", "codeload.git.test"]);
    let example = repository().join("config/examples/github-enterprise.yaml");
    setup.config["connectors"].as_array_mut().unwrap().push(example.to_str().into());
    setup.config["credentials"]["key"] =
        json!({"connector": "ghes", "fields": {"host": {"value": "git.test"}, "token": {"env": "API_KEY"}}});
    *setup.grant() = json!({"connector": "ghes", "credential": "key", "tools": "*", "where": {"repo": "web"}});
    setup.upstream.respond(|seen| match seen.target.as_str() {
        "/api/v3/repos/acme/web/tarball/main" => Reply::redirect(302, "https://codeload.git.test/acme/web/tar.gz/main"),
        _ => Reply::json(200, json!({"data": {}})),
    });
    let world = setup.start();
    let call =
        |repo| world.gateway.call(&world.token, "ghes", "get_repository", json!({"owner": "acme", "repo": repo}));
    call("payroll").refused(403, "constraint");
    assert_eq!(curl(&world, &["https://api.github.com/user"]).header("keyhatch-error"), Some("host_not_allowed"));
    call("web").ok();
    let query = json!({"query": r#"{ repository(owner: "acme", name: "web") { name } }"#});
    curl(&world, &["--json", &query.to_string(), "https://git.test/api/graphql"]).ok();
    curl(&world, &["--location", "https://git.test/api/v3/repos/acme/web/tarball/main"]).ok();
    curl(&world, &["https://git.test/acme/web.git/info/refs?service=git-upload-pack"]).ok();
    let sent = received(&world.upstream);
    let expected = [
        "git.test/api/v3/repos/acme/web KEY",
        "git.test/api/graphql KEY",
        "git.test/api/v3/repos/acme/web/tarball/main KEY",
        "codeload.git.test/acme/web/tar.gz/main KEY",
    ];
    assert_eq!(sent[..4], expected);
    assert_contains(&sent[4], "git.test/acme/web.git/info/refs?service=git-upload-pack Basic ");
}

#[test]
fn an_extension_has_only_its_own_hosts_and_auth_and_the_tools_that_it_moves() {
    let dir = TestDir::new();
    let mut declared = json!({
        "schema": 1, "id": "files", "hosts": ["files.test"],
        "extends": {"connector": "github", "urls": {"https://raw.githubusercontent.com/": "https://files.test/raw"}},
        "tools": [{"name": "ping", "method": "GET", "url": "https://files.test/ping"}],
    });
    dir.write("files.json", declared.to_string());
    dir.keyhatch(&["connector", "add", "files.json"]).ok();
    let shown = dir.keyhatch(&["connector", "show", "files", "--json"]).ok().json();
    let urls = Vec::from_iter(shown["tools"].as_array().unwrap().iter().map(|tool| tool["url"].as_str().unwrap()));
    assert_eq!(urls, ["https://files.test/ping", "https://files.test/raw/{owner}/{repo}/{path}"]);
    assert_eq!((&shown["auth"]["type"], &shown["download_hosts"]), (&json!("none"), &json!([])));

    declared["extends"]["connector"] = "githb".into();
    dir.write("files.json", declared.to_string());
    assert_contains(&dir.keyhatch(&["check", "files.json"]).stderr, "Did you mean `github`?");
}
