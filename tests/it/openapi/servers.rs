use super::*;

fn address(world: &World, tool: &str) -> String {
    let seen = sent(world, tool, json!({}));
    seen.host + &seen.target
}

fn with_servers() -> Value {
    let mut description = openapi(json!({
        "/a": {"get": {"operationId": "a"}},
        "/b": {
            "servers": [{"url": "https://files.test/up/"}],
            "get": {"operationId": "b"},
            "put": {"operationId": "c", "servers": [{"url": "/v3"}]},
        },
    }));
    let variables = json!({"site": {"default": "api"}, "version": {"default": "v2", "enum": ["v1", "v2"]}});
    description["servers"] =
        json!([{"url": "http://api.test/plain"}, {"url": "https://{site}.test/{version}/", "variables": variables}]);
    description
}

#[test]
fn the_nearest_server_is_used_with_its_variables_at_their_defaults() {
    let (world, said) = start(Setup::new(), with_servers(), &[]);
    assert_eq!(
        ["a", "b", "c"].map(|tool| address(&world, tool)),
        ["api.test/v2/a", "files.test/up/b", "api.test/v3/b"]
    );
    assert_contains(&said, "the credential will go to api.test, files.test\n");
}

#[test]
fn a_given_server_is_the_only_one_that_gets_the_credential() {
    let (world, said) = start(Setup::new(), with_servers(), &["--server", "https://other.test/api/"]);
    assert_eq!(
        ["a", "b", "c"].map(|tool| address(&world, tool)),
        ["other.test/api/a", "other.test/api/b", "other.test/v3/b"]
    );
    assert_contains(&said, "left out: b: its own server: ");
    assert_contains(&said, "the credential will go to other.test\n");
}

#[test]
fn a_base_path_is_kept_unless_the_given_server_has_one() {
    let paths = json!({"/a": {"get": {}}});
    let url = |description: &Value, flags: &[&str]| declaration(description, flags)["tools"][0]["url"].take();
    let (mut old, mut new) = (swagger(paths.clone()), openapi(paths));
    (old["basePath"], old["schemes"], new["servers"]) =
        (json!("/v1/"), json!(["http", "https"]), json!([{"url": "/v1"}]));
    assert_eq!(address(&serving(&old), "get_a"), "api.test/v1/a");
    let mut whole = new.clone();
    whole["servers"] = json!([{"url": "https://api.test/v1"}]);
    for description in [&old, &new, &whole] {
        assert_eq!(url(description, &["--server", "https://other.test:8443/"]), "https://other.test:8443/v1/a");
        assert_eq!(url(description, &["--server", "https://other.test/v2"]), "https://other.test/v2/a");
    }
    assert_contains(&failure(&new, &[]), "Name the server, as in `--server https://api.example`.");
    assert_contains(&failure(&new, &["--server", "other.test"]), "is not an absolute URL");
}

#[test]
fn a_path_cannot_change_the_host_or_leave_the_base_path() {
    let get = json!({"get": {}});
    let description = openapi(json!({".other.test/a": get, "/b/../c": get, "/d#variant": get}));
    let (world, said) = start(Setup::new(), description, &[]);
    assert_contains(&said, "(GET .other.test/a): its path does not start with `/`");
    assert_contains(&said, "(GET /b/../c): the URL has a fragment or a dot segment");
    assert_contains(&said, "imported 1 of 3 operations; the credential will go to api.test\n");
    assert_eq!(address(&world, "get_d_variant"), "api.test/d");
}
