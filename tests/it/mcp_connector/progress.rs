//! An MCP server's progress, relayed at the gateway's own MCP door.

use std::io::{BufRead, BufReader};
use std::sync::mpsc;

use super::fake_server::{events, result};
use super::*;

const ACCEPT: (&str, &str) = ("accept", "application/json, text/event-stream");

fn request(token: Value) -> Value {
    let params = json!({"name": "api__search", "arguments": {"space": "eng"}, "_meta": {"progressToken": token}});
    json!({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": params})
}

fn progress(request: &Value, mut params: Value) -> Value {
    params["progressToken"] = request["params"]["_meta"]["progressToken"].clone();
    json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
}

fn done(request: &Value) -> Value {
    result(request, json!({"content": [{"type": "text", "text": "Done."}]}))
}

fn report(server: &Server, updates: Vec<Value>) {
    server.quirk("tools/call", move |_, request| {
        let updates = updates.iter().map(|params| progress(request, params.clone()));
        Some(events(&Vec::from_iter(updates.chain([done(request)]))))
    });
}

fn message_in(line: &str) -> Option<Value> {
    line.strip_prefix("data: ").map(|data| data.parse().unwrap())
}

/// The `params` of each notification that comes before the result.
fn relayed(world: &World) -> Vec<Value> {
    let response = world.post_mcp(&[ACCEPT], request("mine".into())).ok();
    assert_eq!(response.header("content-type"), Some("text/event-stream"));
    let mut messages: Vec<_> = response.body.lines().filter_map(message_in).collect();
    let last = messages.pop().unwrap();
    assert_eq!(json!([last["id"], last["result"]["content"][0]["text"]]), json!([9, "Done."]));
    messages.iter().map(|message| message["params"].clone()).collect()
}

#[test]
fn progress_is_scrubbed_and_reduced_to_its_numbers_and_a_short_message() {
    let (world, server) = start();
    let updates = vec![
        json!({"progress": 1, "total": 4, "message": format!("Using\n{SECRET}"), "_meta": {"other": 1}}),
        json!({"progress": 1, "message": "No further."}),
        json!({"progress": "2"}),
        json!({"progress": 2.5, "total": "all", "message": format!("{}{SECRET}{}", ".".repeat(500), ".".repeat(9000))}),
    ];
    report(&server, updates);
    let expected = [
        json!({"progressToken": "mine", "progress": 1, "total": 4, "message": format!("Using\n{}", "*".repeat(SECRET.len()))}),
        json!({"progressToken": "mine", "progress": 2.5, "message": format!("{}{}…", ".".repeat(500), "*".repeat(12))}),
    ];
    assert_eq!(relayed(&world), expected);
    assert!(!server.heard("tools/call")[0].text().contains("mine"), "the guest's token was never checked");
}

#[test]
fn a_flood_of_progress_is_cut_off_and_the_result_still_arrives() {
    let (world, server) = start();
    report(&server, (0..5000).map(|step| json!({"progress": step})).collect());
    assert!((1..=1000).contains(&relayed(&world).len()));
}

#[test]
fn the_response_is_json_unless_progress_is_both_wanted_and_reported() {
    let (world, server) = start();
    let is_json = |headers: &[(&str, &str)], body: Value| {
        let response = world.post_mcp(headers, body).ok();
        assert_eq!(response.header("content-type"), Some("application/json"));
        assert_contains(&response.body, "Done.");
    };
    is_json(&[ACCEPT], request(1.into()));
    report(&server, vec![json!({"progress": 1})]);
    is_json(&[("accept", "application/json")], request(1.into()));
    is_json(&[ACCEPT], json!([request(1.into())]));
    for token in [Value::Null, json!({}), "a".repeat(300).into()] {
        is_json(&[ACCEPT], request(token));
    }
}

#[test]
fn progress_arrives_while_the_call_runs_and_stops_when_its_command_is_revoked() {
    let (mut world, server) = start();
    let command = world.gateway.api("POST /api/commands", json!({"workspace": "acme", "id": "slow"})).ok().json();
    world.token = command["token"].as_str().unwrap().into();
    let (started, call) = mpsc::channel();
    server.quirk("tools/call", move |_, request| {
        let (reply, rest) = Reply::stream();
        rest.send(format!("data: {}\n\n", progress(request, json!({"progress": 1}))));
        started.send((request.clone(), rest)).unwrap();
        Some(reply.header("content-type", "text/event-stream"))
    });
    let post = http().post(world.mcp_url()).header("authorization", format!("Bearer {}", world.token));
    let response = post.header(ACCEPT.0, ACCEPT.1).send(request(7.into()).to_string()).unwrap();
    let lines = BufReader::new(response.into_body().into_reader()).lines();
    let mut messages = lines.filter_map(|line| message_in(&line.unwrap()));
    assert_eq!(messages.next().unwrap()["params"], json!({"progressToken": 7, "progress": 1}));

    world.gateway.api("DELETE /api/commands/slow", Value::Null).ok();
    let (asked, rest) = call.recv().unwrap();
    rest.send(format!("data: {}\n\ndata: {}\n\n", progress(&asked, json!({"progress": 2})), done(&asked)));
    assert_eq!(Vec::from_iter(messages.map(|message| message["id"].clone())), [9]);
}
