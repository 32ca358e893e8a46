//! What a model gets back from a call.

use super::*;

#[test]
fn a_held_write_is_an_error_until_it_is_approved_and_is_then_sent_once() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = json!(false);
    let world = setup.start();
    let write = |title: &str| world.mcp_call("api__create_ticket", json!({"project": "web", "title": title}));
    let decide = |verb: &str, held: Value| {
        let id = held["_meta"]["keyhatch/approval_id"].as_str().unwrap();
        assert_contains(&refused(&held, "approval_pending"), id);
        world.gateway.api(&format!("POST /api/approvals/{id}/{verb}"), json!({"reason": "Too vague."})).ok();
    };
    decide("deny", write("Hm"));
    assert_contains(&refused(&write("Hm"), "approval_denied"), "Too vague.");
    decide("approve", write("Broken link"));
    world.upstream.assert_untouched();

    assert_eq!(write("Broken link")["isError"], false);
    assert_eq!(write("Broken link")["isError"], true);
    assert_eq!(
        world.upstream.requests().iter().map(ReceivedRequest::text).collect::<Vec<_>>(),
        [r#"{"title":"Broken link"}"#]
    );
}

#[test]
fn the_upstream_s_errors_and_the_headers_that_matter_are_told() {
    let mut setup = Setup::new();
    setup.connector["error_when"] = json!({"pointer": "/ok", "equals": false});
    let mut world = setup.start();
    let outcome = |reply: fn() -> Reply| {
        world.upstream.respond(move |_| reply());
        let result = world.mcp_call("api__ping", json!({}));
        (result["isError"] == true, text(&result))
    };
    assert_eq!(outcome(|| Reply::new(200, "[]").header("link", "<next>")), (false, "[]\nlink: <next>".into()));
    assert_eq!(outcome(|| Reply::new(201, "")), (false, "The service answered 201 Created.".into()));
    assert_eq!(
        outcome(|| Reply::new(429, "Slow down").header("retry-after", "9")),
        (true, "Slow down\nThe service answered 429 Too Many Requests.\nretry-after: 9".into())
    );
    assert!(outcome(|| Reply::json(200, json!({"ok": false}))).0);
    // Only an MCP server's answer is taken for a result.
    let lookalike = || Reply::json(200, json!({"content": [], "isError": true}));
    assert_eq!(outcome(lookalike), (false, r#"{"content":[],"isError":true}"#.into()));

    world.token = World::token(json!({"mode": "mock"}));
    assert_contains(&text(&world.mcp_call("api__get_ticket", ticket())), "{\"id\":7}\nMock mode");
    assert_eq!(world.upstream.requests().iter().filter(|seen| seen.target != "/me").count(), 5);
}

#[test]
fn an_answer_that_never_ends_is_cut_and_one_that_breaks_off_is_an_error() {
    let world = Setup::new().start();
    let unended = |piece: Vec<u8>| {
        let rest = world.upstream.respond_stream(&[]);
        rest.send(piece);
        world.mcp_call("api__ping", json!({}))
    };
    let result = unended("€\n".repeat(5 << 18).into());
    assert_eq!((&result["isError"], result["content"][0]["text"].as_str().unwrap().len()), (&json!(false), 256 << 10));
    assert_contains(result["content"][1]["text"].as_str().unwrap(), "truncated after 256 KiB");
    assert!(text(&unended(vec![0xff; 5 << 20])).starts_with("The response is a file of more than 4 MiB"));

    let world = Setup::new().start();
    world.upstream.respond_raw("HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n[1,\n\r\n");
    let result = world.mcp_call("api__create_ticket", json!({"project": "web", "title": "T"}));
    assert_contains(&refused(&result, "upstream_failed"), "do not send it again");
    assert_eq!(world.records(1)[0]["outcome"], "unknown");
}

#[test]
fn an_answer_counts_against_its_workspace_s_memory_while_it_is_held() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_args_bytes": "1KiB", "max_buffered_bytes": "1MiB"});
    let world = setup.start();
    world.upstream.respond(|_| Reply::new(200, "a".repeat(2 << 20)));
    refused(&world.mcp_call("api__ping", json!({})), "rate_limited");
    world.upstream.respond(|_| Reply::new(200, "a".repeat(1 << 19)));
    assert_eq!(world.mcp_call("api__ping", json!({}))["isError"], false);
}
