//! The protocol itself: authentication, versions, and malformed messages.

use super::*;

const VERSION: &str = "mcp-protocol-version";
const MODERN: &str = "2026-07-28";

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": "one", "method": method, "params": params})
}

fn ping() -> Value {
    request("tools/call", json!({"name": "api__ping"}))
}

fn modern(mut request: Value, version: &str) -> Value {
    request["params"]["_meta"] =
        json!({"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}});
    request
}

#[track_caller]
fn assert_fault(response: TestResponse, status: u16, code: i32) {
    assert_eq!((response.status, &response.json()["error"]["code"]), (status, &json!(code)), "{}", response.body);
}

#[test]
fn a_stranger_a_web_page_and_too_large_a_body_get_no_further() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_args_bytes": "1KiB"});
    let mut world = setup.start();
    world.post_mcp(&[("origin", "https://page.example")], ping()).refused(403, "host_not_allowed");
    world.post_mcp(&[], format!("{}{}", ping(), " ".repeat(1024))).refused(413, "too_large");
    for (token, code) in [("none".into(), "token_invalid"), (World::token(json!({"exp": now() - 1})), "token_expired")]
    {
        world.token = token;
        let response = world.post_mcp(&[], ping());
        response.refused(401, code);
        assert_eq!(response.header("www-authenticate"), Some("Bearer"));
    }
    world.upstream.assert_untouched();
    assert!(world.records(4).iter().all(|record| record["door"] == "mcp"));
}

#[test]
fn there_is_no_session_and_no_stream() {
    let mut world = Setup::new().start();
    for (wanted, agreed) in [("2025-03-26", "2025-03-26"), ("2025-06-18", "2025-06-18"), ("1999-01-01", "2025-11-25")] {
        let response = world.post_mcp(&[], request("initialize", json!({"protocolVersion": wanted}))).ok();
        assert_eq!(
            (&response.json()["result"]["protocolVersion"], response.header("mcp-session-id")),
            (&json!(agreed), None)
        );
    }
    let told = world.post_mcp(&[], json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "api__ping"}}));
    assert_eq!((told.status, told.body.as_str()), (202, ""));
    for request in [http().get(world.mcp_url()), http().delete(world.mcp_url())] {
        assert_eq!(request.header("authorization", format!("Bearer {}", world.token)).call().unwrap().status(), 405);
    }
    world.upstream.assert_untouched();

    world.gateway.stop();
    world.restart();
    let response =
        world.post_mcp(&[("mcp-session-id", "of-another-server"), (VERSION, "2025-06-18")], ping()).ok().json();
    assert_eq!((&response["id"], &response["result"]["isError"]), (&json!("one"), &json!(false)));
}

#[test]
fn malformed_messages_are_errors_of_the_protocol() {
    let world = Setup::new().start();
    let twice = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","name":"api__ping"}}"#;
    let mut without_id = ping();
    without_id["id"] = Value::Null;
    for (body, code) in [
        ("{".to_string(), -32700),
        (twice.into(), -32700),
        ("7".into(), -32600),
        ("[]".into(), -32600),
        (without_id.to_string(), -32600),
        (ping().to_string().replace("2.0", "1.0"), -32600),
        (request("tools/call", json!(["api__ping"])).to_string(), -32602),
        (request("tools/call", json!({"name": 7})).to_string(), -32602),
    ] {
        assert_fault(world.post_mcp(&[], body), 400, code);
    }
    assert_fault(world.post_mcp(&[(VERSION, "1999-01-01")], ping()), 400, -32022);
    assert_fault(world.post_mcp(&[], request("resources/list", json!({}))), 200, -32601);
    world.upstream.assert_untouched();
    assert!(world.records(9).iter().all(|record| record["outcome"] == "bad_request"));
}

#[test]
fn in_the_newer_era_headers_must_mirror_the_body() {
    let world = Setup::new().start();
    let (version, method, name) = ((VERSION, MODERN), ("mcp-method", "tools/call"), ("mcp-name", "api__ping"));
    for headers in [
        &[method, name][..],
        &[version, name],
        &[version, method],
        &[(VERSION, "2025-11-25"), method, name],
        &[version, ("mcp-method", "tools/list"), name],
        &[version, method, ("mcp-name", "api__get_ticket")],
        &[version, method, name, ("mcp-name", "api__get_ticket")],
    ] {
        assert_fault(world.post_mcp(headers, modern(ping(), MODERN)), 400, -32020);
    }
    assert_fault(world.post_mcp(&[version, method, name], ping()), 400, -32602);
    let later = world.post_mcp(&[(VERSION, "2099-01-01"), method, name], modern(ping(), "2099-01-01"));
    assert_eq!(later.json()["error"]["data"]["supported"][0], MODERN);
    assert_fault(later, 400, -32022);
    let ask = |method| world.post_mcp(&[version, ("mcp-method", method)], modern(request(method, json!({})), MODERN));
    assert_fault(ask("ping"), 404, -32601);
    assert_eq!(ask("tools/list").ok().json()["result"]["cacheScope"], "private");
    world.upstream.assert_untouched();

    let response = world.post_mcp(&[version, method, ("mcp-name", "=?base64?YXBpX19waW5n?=")], modern(ping(), MODERN));
    assert_eq!(response.ok().json()["result"]["resultType"], "complete");
    assert_eq!(world.upstream.last().target, "/ping");
}

#[test]
fn a_batch_is_short_belongs_to_one_version_and_counts_each_call() {
    let mut world = Setup::new().start();
    world.token = World::token(json!({"max_calls": 1}));
    let batch = json!([ping(), {"jsonrpc": "2.0", "method": "notifications/initialized"}, ping()]);
    assert_fault(world.post_mcp(&[(VERSION, "2025-06-18")], &batch), 400, -32600);
    assert_fault(world.post_mcp(&[], json!(vec![ping(); 17])), 400, -32600);
    world.upstream.assert_untouched();

    let responses = world.post_mcp(&[], &batch).ok().json();
    assert_eq!((responses.as_array().unwrap().len(), text(&responses[0]["result"])), (2, r#"{"ok":true}"#.into()));
    refused(&responses[1]["result"], "call_ceiling");
    assert_eq!(world.upstream.requests().len(), 1);
}
