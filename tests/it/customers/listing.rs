//! Finding commands and calls.

use super::*;

on_both_engines!(commands_are_listed_and_calls_are_found_by_id_tool_and_session_in_either_order);

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// One key of each item, read one item to a page.
fn paged(product: &Product, path: &str, key: &str) -> Value {
    let (mut found, mut after) = (Vec::new(), String::new());
    loop {
        let page = product.get(&format!("{path}&limit=1&after={after}"));
        found.extend(page["items"].as_array().unwrap().iter().map(|item| item[key].clone()));
        match page["next"].as_str() {
            Some(next) => after = next.into(),
            None => return found.into(),
        }
    }
}

fn commands_are_listed_and_calls_are_found_by_id_tool_and_session_in_either_order(database: Option<Postgres>) {
    let product = Product::start(database);
    product.sign_up(ALICE, "desk");
    let token = product.start_command(ALICE, "desk", "busy");
    product.start_command(ALICE, "desk", "idle");
    let read = product.read(&token, ALICE).ok();
    let write = product.file(&token, "alicemark-web").ok();
    product.read(&World::token(json!({"ws": "desk", "cmd": "by the host", "session": "other"})), ALICE).ok();
    product.api("DELETE /api/commands/alicemark-idle", Value::Null);

    let all = json!(["by the host", "alicemark-busy", "alicemark-idle"]);
    assert_eq!(
        [paged(&product, "commands?", "id"), paged(&product, "commands?workspace=desk", "id")],
        [all.clone(), all]
    );
    let commands = product.get("commands")["items"].take();
    let counts = ["calls", "writes", "revoked"].map(|key| column(&commands, key));
    assert_eq!(json!(counts), json!([[1, 2, 0], [0, 1, 0], [false, false, true]]));
    assert_eq!(product.items("commands?workspace=other").len(), 0);
    product.world.gateway.api("GET /api/commands?after=x", Value::Null).refused(400, "bad_request");

    let calls = product.items("calls");
    for (response, record) in [read, write].iter().zip(&calls) {
        assert_eq!(product.get(&format!("calls/{}", response.header("keyhatch-call-id").unwrap())), *record);
    }
    for unknown in ["call_0", "nonsense", "call_ffffffffffffffffffffffffffffffff"] {
        product.world.gateway.api(&format!("GET /api/calls/{unknown}"), Value::Null).refused(404, "not_found");
    }
    let ids = |numbers: &[usize]| numbers.iter().map(|number| calls[*number]["id"].clone()).collect::<Value>();
    assert_eq!(paged(&product, "calls?order=newest", "id"), ids(&[2, 1, 0]));
    assert_eq!(paged(&product, &format!("calls?actor={}&mutating=true", actor(ALICE)), "id"), ids(&[1]));
    assert_eq!(paged(&product, "calls?order=newest&tool=get_ticket", "id"), ids(&[2, 0]));
    let grant = calls[0]["grant"].as_str().unwrap();
    assert_eq!(paged(&product, &format!("calls?tool={grant}.get_ticket"), "id"), ids(&[0, 2]));
    assert_eq!(paged(&product, "calls?tool=other.get_ticket", "id"), ids(&[]));
    assert_eq!(paged(&product, "calls?order=oldest&session=alicemark-session", "id"), ids(&[0, 1]));
    let listed = product.world.dir.keyhatch(&["audit", "list", "--json", "--tool", "get_ticket", "--session", "other"]);
    assert_eq!(listed.ok().json_lines(), calls[2..]);

    // The next owner's list has none of these, even when an old token is tried.
    product.sign_up(BOB, "desk");
    product.start_command(BOB, "desk", "command");
    product.read(&token, ALICE).refused(401, "token_revoked");
    assert_eq!(paged(&product, "commands?workspace=desk", "id"), json!(["bobmark-command"]));
}

#[test]
fn an_outcome_that_no_call_can_have_is_refused_with_the_known_ones() {
    let response = Setup::new().start().gateway.api("GET /api/calls?outcome=refused", Value::Null);
    assert_eq!(response.status, 400);
    assert_contains(&response.body, "not_granted");
}

#[test]
fn a_command_that_is_started_as_discard_cannot_write() {
    let world = Setup::new().start();
    let start = |mode: &str| world.gateway.api("POST /api/commands", json!({"workspace": "acme", "mode": mode}));
    start("other").refused(422, "declaration");
    let token = start("discard").ok().json()["token"].as_str().unwrap().to_string();
    let write = world.gateway.call(&token, "api", "create_ticket", json!({"project": "web", "title": "No"}));
    write.refused(403, "read_only");
    world.upstream.assert_untouched();
    world.ping_with(&token).ok();
}

#[test]
fn a_valid_traceparent_is_kept_by_every_door() {
    let world = Setup::new().start();
    let ping = |trace: &str, token: &str| {
        let request = http().get(format!("http://{}/to/api/ping", world.gateway.guest)).header("traceparent", trace);
        request.header("authorization", format!("Bearer {token}")).call().unwrap().status().as_u16()
    };
    assert_eq!(ping(TRACE, &world.token), 200);
    assert_eq!(ping(TRACE, &World::token(json!({"exp": 1}))), 401);
    Output::of(world.nh_command(&["call", "api", "ping", "{}"]).env("TRACEPARENT", TRACE), "").ok();
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "api__ping"}});
    world.post_mcp(&[("traceparent", TRACE)], call).ok();
    let request = format!(
        "GET https://api.test/ping HTTP/1.1\nHost: api.test\nProxy-Authorization: Bearer {}\ntraceparent: {TRACE}\n\n",
        world.token
    );
    exchange(&mut TcpStream::connect(&world.gateway.guest).unwrap(), &request).ok();
    let zeros = TRACE.replace("b7ad6b7169203331", "0000000000000000");
    for invalid in [&TRACE.to_uppercase(), &format!("{TRACE}-more"), &TRACE.replace("0af7", "text"), &zeros] {
        assert_eq!(ping(invalid, &world.token), 200);
    }
    let kept = column(&json!(world.records(9)), "traceparent");
    assert_eq!(kept, json!([TRACE, TRACE, TRACE, TRACE, TRACE, null, null, null, null]));
}
