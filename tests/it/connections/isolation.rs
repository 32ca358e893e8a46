//! Nothing passes from one request to another on an upstream's connection.

use super::*;

const SMUGGLED: &str = "DELETE /things/2 HTTP/1.1\nX: ";

/// Python's `http.server` at `api.test:8080`, where the workspace `reader` may GET and POST with no credential.
fn with_python_server() -> (World, Process) {
    let mut setup = fixture(Protocol::Plain);
    let script = repository().join("tests/it/scripts/careless_server.py");
    let server = setup.dir.spawn(setup.dir.command(tool("venv/bin/python"), &[]).arg(script), "server.log");
    let port = eventually("the server", || setup.dir.read("server.log").split_once('\n')?.0.parse::<u16>().ok());
    let input = json!({"properties": {"text": {"type": "string"}}});
    let (url, body) = ("https://api.test/search", json!({"type": "raw", "from": "text"}));
    setup.add_tool(json!({"name": "search", "method": "GET", "url": url, "input": input, "body": body}));
    setup.move_to("http", "api.test:8080");
    setup.config["egress"]["connect_to"]["api.test:8080"] = json!(format!("127.0.0.1:{port}"));
    setup.config["workspaces"]["reader"] = json!({"allow": [{"host": "api.test:8080", "methods": ["GET", "POST"]}]});
    (setup.start(), server)
}

/// Each as its method, its path, and whether it had a credential.
fn acted_on(world: &World) -> Vec<String> {
    let line = |line: &str| {
        let (method, path, credential): (String, String, Value) = serde_json::from_str(line).unwrap();
        format!("{method} {path} {}", credential.is_string())
    };
    world.dir.read("server.log").lines().skip(1).map(line).collect()
}

fn with_body(world: &World, head: String, body: &str) -> TestResponse {
    exchange(&mut dial(world), &format!("{head}Content-Length: {}\n\n{body}", body.replace('\n', "\r\n").len()))
}

fn as_reader(line: &str) -> String {
    let (line, token) = (line.replace(" /", " http://api.test:8080/"), World::token(json!({"ws": "reader"})));
    format!("{line} HTTP/1.1\nHost: api.test:8080\nProxy-Authorization: Bearer {token}\n")
}

#[test]
#[ignore = "needs Python"]
fn a_get_or_head_has_no_body_unless_its_tool_declares_one() {
    let (world, _server) = with_python_server();
    for method in ["GET", "HEAD"] {
        assert_eq!(head_status(&world, as_reader(&format!("{method} /things"))), 400);
        for path in ["/ping", "/by/route"] {
            assert_eq!(head_status(&world, head(&world.token, &format!("{method} {path}"))), 422, "{method} {path}");
        }
    }
    let chunked = format!("{}Transfer-Encoding: chunked\n\n", as_reader("GET /things"));
    exchange(&mut dial(&world), &format!("{chunked}1\na\n0\n\n")).refused(400, "bad_request");
    assert_eq!(acted_on(&world), [""; 0]);

    exchange(&mut dial(&world), &format!("{chunked}0\n\n")).ok();
    with_body(&world, head(&world.token, "GET /ping"), "{}").ok();
    assert_eq!(world.ping().ok().body, "true");
    assert_eq!(acted_on(&world), ["GET /things false", "GET /ping true", "GET /ping true"]);
}

/// For a request that carries [`SMUGGLED`]. The response's body is left unread, since a HEAD's has none.
fn head_status(world: &World, head: String) -> u16 {
    let (mut socket, body) = (dial(world), SMUGGLED.replace('\n', "\r\n"));
    write!(socket, "{}Content-Length: {}\r\n\r\n{body}", head.replace('\n', "\r\n"), body.len()).unwrap();
    read_until(&mut socket, "\r\n\r\n")[9..12].parse().unwrap()
}

#[test]
#[ignore = "needs Python"]
fn a_body_that_the_upstream_leaves_unread_never_becomes_a_request() {
    let (world, _server) = with_python_server();
    let mut expected = Vec::new();
    for body in [SMUGGLED, "DELETE /things/2 HTTP/1.1\nHost: api.test\n\n", r#"{"title":"x"}"#] {
        with_body(&world, as_reader("POST /things"), body).ok();
        assert_eq!(world.ping_with(&neighbour()).ok().body, "true");
        expected.extend(["POST /things false".to_string(), "GET /ping true".into()]);
        for method in ["POST", "OPTIONS"] {
            with_body(&world, head(&world.token, &format!("{method} /things")), body).ok();
            assert_eq!(world.ping().ok().body, "true");
            expected.extend([format!("{method} /things true"), "GET /ping true".into()]);
        }
        world.call("search", json!({"text": body.replace('\n', "\r\n")})).ok();
        assert_eq!(world.ping().ok().body, "true");
        expected.extend(["GET /search true".to_string(), "GET /ping true".into()]);
    }
    assert_eq!(acted_on(&world), expected);
}

#[test]
#[ignore = "needs Python"]
fn a_body_that_comes_where_there_can_be_none_is_never_the_next_response() {
    let (world, _server) = with_python_server();
    for (method, status) in [("GET", 204), ("GET", 304), ("HEAD", 200)] {
        let mut socket = dial(&world);
        write!(socket, "{}\r\n", head(&world.token, &format!("{method} /late/{status}")).replace('\n', "\r\n"))
            .unwrap();
        assert_contains(&read_until(&mut socket, "\r\n\r\n"), &status.to_string());
        assert_eq!(world.ping().ok().body, "true", "{method} {status}");
    }
}

#[test]
fn a_connection_is_shared_neither_between_workspaces_nor_between_credentials() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let mut setup = fixture(protocol);
        setup.config["credentials"]["second"] = setup.config["credentials"]["key"].clone();
        let second = json!({"id": "second", "connector": "api", "credential": "second", "tools": "*"});
        setup.config["workspaces"]["acme"]["connectors"].as_array_mut().unwrap().push(second);
        let world = setup.start();
        for _ in 0..3 {
            world.ping().ok();
            world.ping_with(&World::token(json!({"cmd": "another"}))).ok();
            world.ping_with(&neighbour()).ok();
            world.gateway.call(&world.token, "second", "ping", json!({})).ok();
        }
        assert_eq!((world.upstream.connections(), world.upstream.requests().len()), (3, 12), "{protocol:?}");
    }
}

#[test]
fn a_name_with_an_underscore_is_verified_as_it_is() {
    for (certified, status) in [("a_b.wild.test", 200), ("a-b.wild.test", 502)] {
        let mut setup = Setup::new();
        setup.move_to("https", "a_b.wild.test");
        setup.upstream = Upstream::start_as(&setup.ca, Protocol::Http1, &[certified]);
        setup.config["egress"]["connect_to"] = json!({"a_b.wild.test": setup.upstream.address.to_string()});
        setup.config["egress"]["allow_private"] = json!(["a_b.wild.test"]);
        let world = setup.start();
        assert_eq!([world.ping().status, world.ping().status], [status; 2]);
        assert_eq!(world.upstream.requests().len(), if status == 200 { 2 } else { 0 });
    }
}
