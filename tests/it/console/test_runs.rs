//! Test runs, and deciding the writes that wait.

use super::*;

const TEST: &str = "/workspaces/team/grants/api/test";
const WRITE: [(&str, &str); 3] = [("tool", "create_ticket"), ("arg.project", "web"), ("arg.title", "7")];
const LIVE: [(&str, &str); 2] = [("mode", "live"), ("consent", "on")];

#[test]
fn a_run_is_a_mock_unless_it_is_asked_to_be_live_and_consented_to() {
    let world = with_team(Setup::new(), json!("*"));
    let client = Client::admin(&world);
    let mock = client.post(TEST, &[("tool", "ping"), ("consent", "on")]).ok();
    assert_contains(
        &mock.words(),
        "Result Mock Its record Compiled request GET https://api.test/ping authorization: Bearer ***",
    );
    client.post(TEST, &[("tool", "ping"), ("mode", "live")]).problem(422, "needs your consent");
    world.upstream.assert_untouched();

    world.upstream.respond(|seen| Reply::new(200, format!("you sent {}", seen.header("authorization").unwrap())));
    let live = client.post(TEST, &[&LIVE[..], &[("tool", "ping")]].concat()).ok();
    assert!(
        live.words().contains("Result Live")
            && live.words().contains("you sent Bearer ****")
            && !live.body.contains(SECRET)
    );
    let records = world.records(2);
    assert_eq!(
        json!([records[0]["outcome"], records[1]["outcome"], records[1]["door"]]),
        json!(["mock", "ok", "console"])
    );
}

#[test]
fn a_run_s_expressions_keep_to_their_limits() {
    let mut setup = Setup::new();
    let shape = json!({"depth": ".n | def depth: if . == 0 then 0 else 1 + (. - 1 | depth) end; depth"});
    let input = json!({"properties": {"n": {"type": "integer"}}});
    setup.add_tool(
        json!({"name": "deep", "method": "GET", "url": "https://api.test/deep", "input": input, "shape": shape}),
    );
    let world = with_team(setup, json!("*"));
    let run =
        |n| Client::admin(&world).post(TEST, &[&LIVE[..], &[("tool", "deep"), ("arg.n", n)]].concat()).ok().words();
    assert_contains(&run("-1"), "recurses too deeply");
    world.upstream.assert_untouched();
    assert_contains(&run("3"), "GET https://api.test/deep?depth=3");
    assert_eq!(world.upstream.last().target, "/deep?depth=3");
}

#[test]
fn a_live_run_needs_a_connection_and_a_grant() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let client = Client::admin(&world);
    assert_contains(&client.post(TEST, &[&WRITE[..], &LIVE].concat()).ok().words(), "not_granted");
    client.get(&format!("{TEST}?tool=create_ticket")).problem(409, "cannot be run here");
    client.change(&world, "/workspaces/team/grants/api/connect", &[]).taken();
    assert!(!client.page(TEST).contains("Run live"));
    client.post(TEST, &[&LIVE[..], &[("tool", "ping")]].concat()).problem(409, "not connected");
    world.upstream.assert_untouched();
}

#[test]
fn a_live_write_waits_at_the_gate_and_no_agent_can_use_its_approval() {
    let world = with_team(Setup::new(), json!("*"));
    let client = Client::admin(&world);
    let id = between(&client.post(TEST, &[&WRITE[..], &LIVE].concat()).ok().body, "href=\"/approvals/", "\"");
    let decide = |decision| client.post(&format!("/approvals/{id}"), &[("decision", decision)]);
    decide("approve").taken();
    assert_ne!(held_write(&world, "7"), id);
    world.upstream.assert_untouched();

    world.upstream.respond(|_| Reply::new(500, ""));
    assert_contains(&client.get(&decide("send").taken()).words(), "Sent, and failed");
    decide("send").problem(409, "executed already");
    assert_eq!(world.upstream.requests().iter().map(ReceivedRequest::text).collect::<Vec<_>>(), [r#"{"title":"7"}"#]);
}

#[test]
fn the_inbox_says_when_a_writes_connection_has_changed() {
    let world = with_team(Setup::new(), json!("*"));
    let (client, id) = (Client::admin(&world), held_write(&world, "7"));
    client.change(&world, "/workspaces/team/grants/api/connect", &[]).taken();
    let page = client.get(&format!("/approvals/{id}")).ok().words();
    assert!(page.contains("Withdrawn") && page.contains("credential has changed"), "{page}");
}

#[test]
fn each_field_is_read_by_its_type() {
    let mut setup = Setup::new();
    let kinds = json!({
        "text": {"type": "string"}, "number": {"type": "integer"}, "flag": {"type": "boolean"}, "pick": {"enum": ["1", 2]},
        "list": {"type": "array"}, "either": {"type": ["string", "number"]}, "unset": {"type": "string"},
    });
    setup.add_tool(json!({"name": "all", "method": "POST", "url": "https://api.test/all", "input": {"properties": kinds, "additionalProperties": true}}));
    let world = with_team(setup, json!([{"name": "all", "autonomous": true}]));
    let client = Client::admin(&world);
    let run = |form: &[(&str, &str)]| client.post(TEST, &[form, &LIVE, &[("tool", "all")]].concat());
    run(&[("arg.list", "[1,")]).problem(422, "list is not JSON");
    assert_contains(&run(&[("arg.number", "seven")]).ok().words(), "expected integer");
    world.upstream.assert_untouched();
    let form = [
        ("arg.text", "true\r\n007"),
        ("arg.number", " 7 "),
        ("arg.flag", "false"),
        ("arg.pick", "\"1\""),
        ("arg.list", "[1]"),
        ("arg.either", "1 apple"),
        ("arg.unset", ""),
        ("others", "{\"more\": null}"),
    ];
    run(&form).ok();
    let sent = json!({"text": "true\n007", "number": 7, "flag": false, "pick": "1", "list": [1], "either": "1 apple", "more": null});
    assert_eq!(world.upstream.last().text().parse::<Value>().unwrap(), sent);
}

#[test]
fn arguments_too_long_for_the_inbox_cannot_be_approved_there_unseen() {
    let world = with_team(Setup::new(), json!("*"));
    let title = format!("{}the very end", "padding ".repeat(5000));
    let (id, client) = (held_write(&world, &title), Client::admin(&world));
    let inbox = client.page("/approvals");
    assert!(inbox.contains("Open the request") && !inbox.contains("name=\"decision\""));
    let own = client.page(&format!("/approvals/{id}"));
    assert!(own.contains(&title) && own.contains("value=\"approve\""));
}

#[test]
fn the_headers_of_a_guests_own_request_are_shown_with_its_arguments() {
    let world = with_team(Setup::new(), json!("*"));
    let request = http().post(format!("http://{}/to/api/projects/web/tickets", world.gateway.guest));
    let request = request.header("authorization", format!("Bearer {}", World::token(json!({"ws": "team"}))));
    let request = request.header("content-type", "application/json").header("x-notify", "everyone");
    TestResponse::from(request.send(r#"{"title":"x"}"#).unwrap()).refused(403, "approval_pending");
    let inbox = Client::admin(&world).get("/approvals").ok().words();
    assert!(inbox.contains("title text x") && inbox.contains("x-notify header everyone"), "{inbox}");
}
