//! Responses that are still streaming when their authority is taken away.

use super::*;

#[test]
fn a_stream_ends_with_its_grant_and_not_with_another_change() {
    for (line, revoke) in [("GET /ping", "tools"), ("GET /by/route", "routes")] {
        let mut world = scene(Wire::Http1).start();
        let (rest, mut socket) = (world.upstream.answer_stream(&[]), dial(&world));
        assert_eq!(exchange(&mut socket, &format!("{}\n", head(&world.token, line))).status, 200);
        world.grant()["max_calls"] = json!(50);
        world.reload();
        rest.send("still granted\n");
        read_until(&mut socket, "still granted\n\r\n");

        world.grant()[revoke] = if revoke == "tools" { json!(["get_ticket"]) } else { json!(["GET /other"]) };
        world.reload();
        assert!(crate::proxy::has_ended(&mut socket));
        assert_eq!(world.records(1)[0]["outcome"], "not_granted");
    }
}

#[test]
fn a_stream_ends_with_its_command() {
    let world = scene(Wire::Http1).start();
    let (_rest, mut socket) = (world.upstream.answer_stream(&[]), dial(&world));
    let body = json!({"verb": "call", "connector": "api", "tool": "ping"}).to_string();
    let head = format!("POST /connector HTTP/1.1\nHost: x\nAuthorization: Bearer {}\n", world.token);
    assert_eq!(exchange(&mut socket, &format!("{head}Content-Length: {}\n\n{body}", body.len())).status, 200);
    world.gateway.api("DELETE /api/commands/cmd_1?workspace=acme", Value::Null).ok();
    assert!(crate::proxy::has_ended(&mut socket));
    assert_eq!(world.records(1)[0]["outcome"], "token_revoked");
}
