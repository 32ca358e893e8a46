use std::process::Stdio;

use super::*;

fn with_routes(protocol: Protocol) -> Setup {
    let mut setup = Setup::over(protocol);
    setup.grant()["routes"] = json!(["* /files/**"]);
    setup
}

#[test]
fn uploads_arrive_whole_in_every_framing() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let world = with_routes(protocol).start();
        let bytes: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
        let file = world.dir.write("upload", &bytes);
        for how in [
            &["--http1.1"][..],
            &["--http1.1", "-H", "Transfer-Encoding: chunked"],
            &["--http2"],
            &["--http2", "-X", "POST"],
        ] {
            curl(&world, &[how, &["--upload-file", file.to_str().unwrap(), "https://api.test/files/a"]].concat()).ok();
            let seen = world.upstream.last();
            assert!(seen.body == bytes && seen.header("expect").is_none(), "{protocol:?} {how:?}");
        }
    }
}

#[test]
fn a_client_that_asks_first_sends_no_body_for_a_refusal() {
    let world = with_routes(Protocol::Http1).start();
    let ask =
        |path: &str| format!("PUT {path} HTTP/1.1\nHost: api.test\nContent-Length: 100000\nExpect: 100-continue\n\n");
    exchange(&mut intercepted(&world), &ask("/other")).refused(403, "not_granted");
    let mut tunnel = intercepted(&world);
    assert_eq!(exchange(&mut tunnel, &ask("/files/a")).status, 100);
    exchange(&mut tunnel, &"x".repeat(100_000)).ok();
    assert_eq!(world.upstream.requests().iter().map(|seen| seen.body.len()).collect::<Vec<_>>(), [100_000]);
}

#[test]
fn an_upload_that_is_cut_short_never_looks_whole() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let world = with_routes(protocol).start();
        let request = "PUT /files/a HTTP/1.1\nHost: api.test\nTransfer-Encoding: chunked\n\n4\nhalf\nzz\n";
        exchange(&mut intercepted(&world), request).refused(400, "bad_request");
        assert_eq!(world.records(1)[0]["outcome"], "bad_request");
        assert_eq!((world.upstream.connections(), world.upstream.requests().len()), (1, 0));
    }
}

/// The upstream here keeps nothing, and speaks no TLS, so that an unoptimised build gets through it quickly.
#[test]
fn a_gigabyte_goes_up_in_constant_memory() {
    const LENGTH: u64 = 1 << 30;
    let sink = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut setup = with_routes(Protocol::Http1);
    setup.move_to("http", "api.test:80");
    setup.config["egress"]["connect_to"]["api.test:80"] = sink.local_addr().unwrap().to_string().into();
    let world = setup.start();
    let counter = std::thread::spawn(move || {
        let mut socket = BufReader::with_capacity(1 << 20, sink.accept().unwrap().0);
        socket.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).for_each(drop);
        let length = std::io::copy(&mut socket.by_ref().take(LENGTH), &mut std::io::sink()).unwrap();
        socket.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        length
    });
    let peak_kib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", world.gateway.process.0.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    let (before, mut socket) = (peak_kib(), dial(&world));
    let head = format!("Content-Length: {LENGTH}\r\nProxy-Authorization: Bearer {}", world.token);
    write!(socket, "PUT http://api.test/files/a HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    let piece = vec![0; 1 << 20];
    (0..LENGTH >> 20).for_each(|_| socket.write_all(&piece).unwrap());
    assert_eq!((exchange(&mut socket, "").status, counter.join().unwrap()), (204, LENGTH));
    assert!(peak_kib() - before < 40_000, "{before} KiB became {}", peak_kib());
}

#[test]
fn an_event_arrives_at_once_and_a_stream_that_dies_is_an_error() {
    for version in ["--http1.1", "--http2"] {
        let world = Setup::new().start();
        let rest = world.upstream.respond_stream(&[("content-type", "text/event-stream")]);
        let mut curl = guest(&world, "curl", &[version, "--silent", "--no-buffer", TICKET])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        rest.send(format!("data: {SECRET}\n\n"));
        let mut lines = BufReader::new(curl.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), format!("data: {}", "*".repeat(SECRET.len())));
        rest.die();
        assert!(!curl.wait().unwrap().success());
    }
}

#[test]
fn head_tells_the_length_and_an_old_client_gets_no_chunks() {
    let world = Setup::new().start();
    world.upstream.respond(|_| Reply::new(200, "twelve bytes"));
    for version in ["--http1.1", "--http2"] {
        assert_eq!(curl(&world, &[version, "--head", TICKET]).ok().header("content-length"), Some("12"));
        assert_eq!(world.upstream.last().method, "HEAD");
    }
    world.upstream.respond_stream(&[]).send("streamed");
    let response = curl(&world, &["--http1.0", "--raw", TICKET]);
    assert_eq!((response.header("transfer-encoding"), response.body.as_str()), (None, "streamed"));
}

#[test]
fn trailers_are_passed_on_scrubbed() {
    let world = Setup::over(Protocol::Http2).start();
    let rest = world.upstream.respond_stream(&[]);
    rest.send("body");
    rest.trailer("grpc-message", &format!("bad key {SECRET}"));
    let response = curl(&world, &["--http2", "-H", "TE: trailers", TICKET]).ok();
    assert_eq!(response.header("grpc-message").unwrap(), format!("bad key {}", "*".repeat(SECRET.len())));
    assert_eq!(world.upstream.last().header("te"), Some("trailers"));
}

#[test]
#[ignore = "needs Python"]
fn a_websocket_needs_its_tool_is_a_write_and_is_scrubbed() {
    let (mut setup, port) = (Setup::new(), free_port().to_string());
    let (certificate, key) = setup.ca.issue(&["api.test"]);
    setup.dir.write("server.pem", certificate + &key);
    setup.config["egress"]["connect_to"]["api.test:443"] = format!("127.0.0.1:{port}").into();
    setup.add_tool(json!({"name": "chat", "method": "GET", "url": "https://api.test/chat", "websocket": true}));
    setup.grant()["routes"] = json!(["* /**"]);
    let mut world = setup.start();
    let _server = world.dir.spawn(&mut script(&world, "websocket.py", &["serve", &port]), "server.log");
    eventually("the server", || world.dir.read("server.log").contains("listening").then_some(()));
    let talk = |world: &World, path: &str| {
        Output::of(&mut script(world, "websocket.py", &["talk", &format!("wss://api.test{path}")]), "")
    };

    let stars = format!("Bearer {}", "*".repeat(SECRET.len()));
    assert_eq!(talk(&world, "/chat").ok().json(), json!({"greeting": stars, "in_fragments": stars, "echoed": true}));
    assert_eq!((&world.records(1)[0]["mutating"], &world.records(1)[0]["status"]), (&json!(true), &json!(101)));
    for path in ["/ping", "/routed"] {
        assert_contains(&talk(&world, path).stderr, "HTTP 403");
    }
    assert_contains(&world.call("chat", json!({})).refused(422, "invalid_args"), "a WebSocket client");
    world.token = World::token(json!({"mode": "read_only"}));
    assert_contains(&talk(&world, "/chat").stderr, "HTTP 403");
    assert_eq!(world.dir.read("server.log").matches("opened").count(), 1);

    // Each handshake has a nonce of its own, which the client checks.
    (world.token, world.grant()["autonomous"]) = (World::token(json!({})), json!(false));
    world.reload();
    assert_contains(&talk(&world, "/chat").stderr, "HTTP 403");
    let held = world.dir.keyhatch(&["approval", "list", "--json"]).ok().json();
    world.gateway.api(&format!("POST /api/approvals/{}/approve", held[0]["id"].as_str().unwrap()), json!({})).ok();
    assert_eq!(talk(&world, "/chat").ok().json()["echoed"], true);
    assert_eq!(world.dir.read("server.log").matches("opened").count(), 2);
}
