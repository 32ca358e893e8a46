use serde_json::{Value, json};

use crate::support::*;

/// The grant names api.test and other.test; the credential names api.test and files.test.
fn setup() -> Setup {
    let mut setup = Setup::new();
    setup.config["credentials"]["key"]["connector"] = json!("http");
    setup.config["credentials"]["key"]["hosts"] = json!(["api.test", "files.test"]);
    setup.grant()["connector"] = json!("http");
    setup.grant()["hosts"] = json!(["api.test", "other.test"]);
    setup
}

fn call(world: &World, tool: &str, args: Value) -> TestResponse {
    world.gateway.call(&world.token, "http", tool, args)
}

#[test]
fn each_tool_sends_its_method_with_query_headers_and_body() {
    let world = setup().start();
    call(&world, "get", json!({"url": "https://API.test/v1/a%2Fb?x=1", "query": {"tag": ["a", "b"]}, "headers": {"Accept": "text/csv"}})).ok();
    let seen = world.upstream.last();
    assert_eq!((seen.target.as_str(), seen.header("accept")), ("/v1/a%2Fb?x=1&tag=a&tag=b", Some("text/csv")));
    assert_eq!(seen.header("authorization").unwrap(), format!("Bearer {SECRET}"));

    let form = "application/x-www-form-urlencoded";
    let cases = [
        ("post", json!({"body": {"a": 1}}), Some("application/json"), r#"{"a":1}"#),
        ("put", json!({"body": "a,b", "headers": {"content-type": "text/csv"}}), Some("text/csv"), "a,b"),
        ("patch", json!({"body": {"a": "x y"}, "headers": {"Content-Type": form}}), Some(form), "a=x%20y"),
        ("delete", json!({}), None, ""),
    ];
    for (tool, mut args, content_type, body) in cases {
        args["url"] = json!("https://api.test/x");
        call(&world, tool, args).ok();
        let seen = world.upstream.last();
        assert_eq!(
            (seen.method.to_lowercase().as_str(), seen.header("content-type"), seen.text()),
            (tool, content_type, body)
        );
    }
}

#[test]
fn a_host_must_be_named_by_both_the_grant_and_the_credential() {
    let world = setup().start();
    for url in [
        "https://other.test/",
        "https://files.test/",
        "https://elsewhere.test/",
        "https://api.test:8443/",
        "http://api.test/",
    ] {
        call(&world, "get", json!({"url": url})).refused(403, "host_not_allowed");
    }
    for url in [
        "https://api.test@other.test/",
        "https://api.test/a/../b",
        "https://api.test/%2e%2e/b",
        "https://api.test\\b",
        "/b",
        "ftp://api.test/",
    ] {
        call(&world, "get", json!({"url": url})).refused(422, "invalid_args");
    }
    world.upstream.assert_untouched();
    assert_eq!(world.dns.asked(), [""; 0], "a name that is not allowed is never looked up");

    world.upstream.respond(|_| Reply::redirect(302, "https://other.test/"));
    call(&world, "get", json!({"url": "https://api.test/"})).refused(403, "host_not_allowed");
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn the_guest_s_own_credentials_and_overrides_never_travel() {
    let world = setup().start();
    let post = |mut args: Value| {
        args.as_object_mut().unwrap().entry("url").or_insert("https://api.test/x".into());
        call(&world, "post", args)
    };
    let headers = [
        "Authorization",
        "Cookie",
        "X-Api-Key",
        "Proxy-Authorization",
        "Host",
        "Content-Length",
        "Transfer-Encoding",
        "X-HTTP-Method-Override",
        "x_http_method_override",
        "X-Original-URL",
        "X-Forwarded-Host",
        "Accept-Encoding",
    ];
    for name in headers {
        post(json!({"headers": {name: "x"}})).refused(422, "invalid_args");
    }
    for name in ["access_token", "API_KEY", "_method"] {
        post(json!({"query": {name: "x"}})).refused(422, "invalid_args");
        post(json!({"url": format!("https://api.test/x?a=1&{name}=x")})).refused(422, "invalid_args");
    }
    post(json!({"body": {"_method": "DELETE"}})).refused(422, "invalid_args");
    post(json!({"url": "https://api.test/x?a=1", "query": {"a": 2}})).refused(422, "invalid_args");
    world.upstream.assert_untouched();

    post(json!({"headers": {"Range": "bytes=0-3"}})).ok();
    assert_eq!(world.upstream.last().header("range"), None);
}

#[test]
fn a_credential_may_bring_its_own_scheme_whose_slots_are_closed_to_the_guest() {
    let mut setup = setup();
    setup.config["credentials"]["key"]["auth"] =
        json!({"type": "header", "headers": {"X-Secret": "{token}"}, "query": {"k": "{token}"}});
    let world = setup.start();
    call(&world, "get", json!({"url": "https://api.test/", "headers": {"x-secret": "mine"}}))
        .refused(422, "invalid_args");
    call(&world, "get", json!({"url": "https://api.test/?k=mine"})).refused(422, "invalid_args");
    world.upstream.assert_untouched();
    call(&world, "get", json!({"url": "https://api.test/"})).ok();
    let seen = world.upstream.last();
    assert_eq!((seen.header("x-secret"), seen.header("authorization")), (Some(SECRET), None));
}

#[test]
fn with_no_credential_named_it_calls_anonymously_and_with_null_it_is_not_connected() {
    let mut setup = setup();
    setup.grant()["credential"] = json!(null);
    let mut world = setup.start();
    call(&world, "get", json!({"url": "https://other.test/"})).refused(424, "not_connected");
    world.grant().as_object_mut().unwrap().remove("credential");
    world.reload();
    call(&world, "get", json!({"url": "https://files.test/"})).refused(403, "host_not_allowed");
    world.upstream.assert_untouched();
    call(&world, "get", json!({"url": "https://other.test/"})).ok();
    assert_eq!(world.upstream.last().header("authorization"), None);
}
