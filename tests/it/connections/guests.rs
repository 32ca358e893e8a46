//! A guest's connection: trailers, half-closes and forms of request target.

use std::net::Shutdown;

use super::*;

#[test]
fn trailers_and_chunk_extensions_are_limited_in_sum() {
    let world = fixture(Protocol::Http1).start();
    let extensions = format!("1;{}\r\nx\r\n", "e".repeat(4000)).repeat(50) + "0\r\n\r\n";
    let trailers = format!("1\r\nx\r\n0\r\n{}\r\n", format!("A: {}\r\n", "t".repeat(4000)).repeat(50));
    for body in [&extensions, &trailers] {
        let shim = format!("POST /connector HTTP/1.1\nHost: gateway\nAuthorization: Bearer {}\n", world.token);
        for head in [head(&world.token, "PUT /x"), shim] {
            let mut socket = dial(&world);
            let head = format!("{head}Transfer-Encoding: chunked\n\n").replace('\n', "\r\n");
            socket.write_all(format!("{head}{body}").as_bytes()).ok();
            exchange(&mut socket, "").refused(413, "too_large");
        }
    }
    assert!(world.upstream.requests().is_empty());
    assert_contains(&world.dir.read("serve.log"), "a guest's connection broke");

    for body in [extensions, trailers] {
        world.upstream.respond_raw(format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{body}"));
        assert!(!world.ping().complete);
    }
    world.upstream.respond_raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked,\r\n\r\n1\r\nx\r\n0\r\n\r\n");
    world.ping().refused(502, "upstream_failed");
}

#[test]
fn a_guest_that_closes_its_half_gets_the_whole_response() {
    let world = fixture(Protocol::Http1).start();
    let post = |path: &str, body: Value| {
        let (token, length) = (&world.token, body.to_string().len());
        format!("POST {path} HTTP/1.1\nHost: x\nAuthorization: Bearer {token}\nContent-Length: {length}\n\n{body}")
    };
    let requests = [
        format!("{}\n", head(&world.token, "GET /ping")),
        post("/connector", json!({"verb": "call", "connector": "api", "tool": "ping"})),
        post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "api__ping"}})),
    ];
    for (number, request) in requests.iter().enumerate() {
        let (rest, mut socket) = (world.upstream.respond_stream(&[("content-type", "text/plain")]), dial(&world));
        socket.write_all(request.replace('\n', "\r\n").as_bytes()).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        rest.send("first\n");
        eventually("the call", || (world.upstream.requests().len() > number).then_some(()));
        std::thread::sleep(Duration::from_millis(300));
        rest.send("the end\n");
        drop(rest);
        read_until(&mut socket, "the end");
    }
    assert!(world.records(3).iter().all(|record| record["outcome"] == "ok"));
}

#[test]
fn a_silent_stream_goes_on_after_a_half_close_and_ends_after_a_close() {
    let world = fixture(Protocol::Http1).start();
    let open = || {
        let (rest, mut socket) = (world.upstream.respond_stream(&[]), dial(&world));
        exchange(&mut socket, &format!("{}\n", head(&world.token, "GET /ping"))).ok();
        (rest, socket)
    };
    let (_silent, socket) = open();
    drop(socket);
    world.records(1);

    let (rest, mut socket) = open();
    socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_until(&mut socket, "00"), "00");
    rest.send("late\n");
    drop(rest);
    assert_eq!(read_until(&mut socket, "0\r\n\r\n"), "5\r\nlate\n\r\n0\r\n\r\n");
}

#[test]
fn a_target_is_taken_as_clients_spell_it() {
    let world = fixture(Protocol::Http1).start();
    exchange(&mut dial(&world), &format!("{}\n", head(&world.token, "GET /find?q=\"a\"+stars:>1"))).ok();
    assert_eq!(world.upstream.last().target, "/find?q=%22a%22+stars:%3E1");
    let proxied = "GET https://API.test.:443/ping HTTP/1.1\nHost: api.test\nProxy-Authorization: Bearer";
    exchange(&mut dial(&world), &format!("{proxied} {}\n\n", world.token)).ok();
    exchange(&mut dial(&world), &format!("{}\n", head(&world.token, "GET /ping#part"))).refused(400, "bad_request");
    assert_eq!(world.upstream.requests().len(), 2);
}
