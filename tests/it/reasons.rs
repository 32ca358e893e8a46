//! What a record says of why a call was refused, and of calls that poll for an approval.

use serde_json::{Value, json};

use crate::support::*;

/// Stands for anything that only the guest or the upstream wrote.
const PRIVATE: &str = "pr1vate";

#[test]
fn a_record_keeps_the_reason_and_nothing_that_it_quotes_from_a_guest() {
    let mut setup = Setup::new();
    setup.add_tool(json!({
        "name": "label", "method": "POST", "url": "https://api.test/labels",
        "input": {"properties": {"label": {"type": "object", "properties": {"name": {}}, "additionalProperties": false}}},
    }));
    setup.add_tool(json!({
        "name": "shaped", "method": "POST", "url": "https://api.test/shaped",
        "input": {"properties": {"text": {"type": "string"}}}, "shape": {"text": "error(.text)"},
    }));
    setup.grant()["tools"] = json!(["*", {"name": "create_ticket", "where": {"title": "Bug: *"}}]);
    let mut world = setup.start();
    let (narrow, forged) = (World::token(json!({"tools": ["api.label"]})), format!("x` {PRIVATE} `y"));
    let post = |body: Value| {
        let request = http().post(world.gateway.url()).header("authorization", format!("Bearer {}", world.token));
        TestResponse::from(request.send(body.to_string()).unwrap())
    };
    let ticket = json!({"project": "web", "title": PRIVATE});
    let cases = [
        (world.call("create_ticket", ticket), "this grant limits `title` to "),
        (world.gateway.call(&narrow, "api", "ping", json!({})), "its token's `tools` leave it out"),
        (world.call(PRIVATE, json!({})), "`api` has no tool of the name that was called"),
        (world.gateway.call(&world.token, PRIVATE, "ping", json!({})), "no connector of the name"),
        (world.call("get_ticket", json!({"id": PRIVATE})), "`id`: expected integer"),
        (world.call("ping", json!({PRIVATE: 1})), "an argument that the tool does not declare"),
        (world.call("label", json!({"label": {PRIVATE: 1}})), "`label`: not valid"),
        (world.call("label", json!({format!("label`: expected {PRIVATE}"): 1})), "`label`: not valid"),
        (world.call("shaped", json!({"text": format!("expected {PRIVATE}")})), "`shape` rejected the arguments"),
        (post(json!({forged: 1})), "the request has an unknown key `…`"),
        (world.ping_with(PRIVATE), "the call token is not valid: it is not a JWT"),
    ];
    let records = world.records(cases.len());
    for (response, reason) in &cases {
        let record = records.iter().find(|record| record["id"].as_str() == response.header("keyhatch-call-id"));
        assert_contains(record.unwrap()["reason"].as_str().unwrap(), reason);
    }
    assert_eq!(records[0]["reason"], cases[0].0.json()["error"]["message"]);
    assert!(cases[5..10].iter().all(|(response, _)| response.body.contains(PRIVATE)), "the guest is told in full");
    assert_contains(&world.dir.keyhatch(&["audit", "list"]).ok().stdout, "this grant limits `title` to ");
    world.upstream.assert_untouched();
    world.gateway.stop();
    assert!(!world.dir.read_all("state").contains(PRIVATE));
}

#[test]
fn polls_count_once_and_leave_room_for_refusals() {
    let mut setup = Setup::new();
    setup.grant()["autonomous"] = false.into();
    let mut world = setup.start();
    let (other, ticket) = (World::token(json!({"cmd": "cmd_2"})), json!({"project": "web", "title": "x"}));
    for token in [&world.token; 230].into_iter().chain([&other; 3]) {
        world.gateway.call(token, "api", "create_ticket", ticket.clone()).refused(403, "approval_pending");
    }
    world.call("get_ticket", json!({})).refused(422, "invalid_args");
    world.gateway.stop();
    let records = world.records_now();
    let count = |record: &Value| record["count"].as_u64().unwrap();
    assert_eq!(records.iter().map(count).sum::<u64>(), 234);
    assert_eq!(records.iter().filter(|record| record["poll"] == true).map(count).sum::<u64>(), 231);
    let refusal = records.iter().find(|record| record["outcome"] == "invalid_args").unwrap();
    assert_contains(refusal["reason"].as_str().unwrap(), "`id`: missing");

    world.restart();
    world.call("create_ticket", ticket).refused(403, "approval_pending");
    let commands = world.gateway.api("GET /api/commands", Value::Null).ok().json();
    let calls =
        |id: &str| commands["items"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap()["calls"].clone();
    assert_eq!([calls("cmd_1"), calls("cmd_2")], [2, 1]);
    world.upstream.assert_untouched();
}
