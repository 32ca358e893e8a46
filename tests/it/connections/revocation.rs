//! Responses that are still streaming when their token or grant is revoked.

use super::*;

#[test]
fn a_stream_ends_with_its_grant_and_not_with_another_change() {
    for (line, revoke) in [("GET /ping", "tools"), ("GET /by/route", "routes")] {
        let mut world = fixture(Protocol::Http1).start();
        let (rest, mut socket) = (world.upstream.respond_stream(&[]), dial(&world));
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
    let world = fixture(Protocol::Http1).start();
    let (_rest, mut socket) = (world.upstream.respond_stream(&[]), dial(&world));
    let body = json!({"verb": "call", "connector": "api", "tool": "ping"}).to_string();
    let head = format!("POST /connector HTTP/1.1\nHost: x\nAuthorization: Bearer {}\n", world.token);
    assert_eq!(exchange(&mut socket, &format!("{head}Content-Length: {}\n\n{body}", body.len())).status, 200);
    world.gateway.api("DELETE /api/commands/cmd_1?workspace=acme", Value::Null).ok();
    assert!(crate::proxy::has_ended(&mut socket));
    assert_eq!(world.records(1)[0]["outcome"], "token_revoked");
}

#[test]
fn a_stream_outlives_a_wider_where_and_not_a_narrower_one() {
    let mut setup = Setup::new();
    setup.grant()["where"] = json!({"project": "web"});
    let mut world = setup.start();
    let (rest, mut socket) = (world.upstream.respond_stream(&[]), dial(&world));
    exchange(&mut socket, &format!("{}\n", head(&world.token, "GET /projects/web/tickets/1"))).ok();
    world.grant()["where"] = json!({"project": ["site", "web"]});
    world.reload();
    rest.send("still granted\n");
    read_until(&mut socket, "still granted\n\r\n");
    world.grant()["where"] = json!({"project": "site"});
    world.reload();
    assert!(crate::proxy::has_ended(&mut socket));
}

#[test]
fn a_write_that_waits_for_its_credential_is_not_sent_once_its_grant_is_gone() {
    let mut setup = Setup::new();
    let issuer = Upstream::start(&setup.ca, Protocol::Http1);
    setup.config["egress"]["connect_to"]["other.test:443"] = issuer.address.to_string().into();
    setup.connector["auth"] =
        json!({"type": "oauth2", "grant": "client_credentials", "token_url": "https://other.test/token"});
    setup.config["credentials"]["key"]["fields"] =
        json!({"client_id": {"env": "API_KEY"}, "client_secret": {"env": "API_KEY"}});
    let mut world = setup.start();
    let (rest, mut socket) = (issuer.respond_stream(&[("content-type", "application/json")]), dial(&world));
    let body = r#"{"title":"t"}"#;
    let head = head(&world.token, "POST /projects/web/tickets");
    let request = format!("{head}Content-Type: application/json\nContent-Length: {}\n\n{body}", body.len());
    socket.write_all(request.replace('\n', "\r\n").as_bytes()).unwrap();
    eventually("the request for a token", || issuer.requests().pop());
    world.grant()["tools"] = json!(["ping"]);
    world.reload();
    rest.send(r#"{"access_token": "a-token-for-the-test", "token_type": "bearer"}"#);
    drop(rest);
    exchange(&mut socket, "").refused(403, "not_granted");
    world.upstream.assert_untouched();
}
