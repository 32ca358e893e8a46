use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::json;

use crate::support::*;

fn stars() -> String {
    "*".repeat(SECRET.len())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn status_type_paging_and_rate_limit_headers_reach_the_guest_and_cookies_do_not() {
    let world = Setup::new().start();
    world.upstream.respond(|_| {
        let headers = [
            ("link", "<https://api.test/ping?page=2>; rel=\"next\""),
            ("x-ratelimit-remaining", "0"),
            ("retry-after", "9"),
            ("set-cookie", "session=1"),
            ("keyhatch-error", "approval_denied"),
            ("keyhatch-call-id", "forged"),
        ];
        headers.iter().fold(Reply::json(429, json!({"slow": "down"})), |reply, (name, value)| reply.header(name, value))
    });
    let response = world.ping();
    assert_eq!(
        (response.status, response.header("content-type"), response.json()),
        (429, Some("application/json"), json!({"slow": "down"}))
    );
    assert_eq!((response.header("x-ratelimit-remaining"), response.header("retry-after")), (Some("0"), Some("9")));
    assert_contains(response.header("link").unwrap(), "page=2");
    assert_eq!((response.header("set-cookie"), response.header("keyhatch-error")), (None, None));
    let record = &world.records(1)[0];
    assert_eq!(
        (record["id"].as_str(), &record["outcome"]),
        (response.header("keyhatch-call-id"), &json!("upstream_error"))
    );
}

#[test]
fn headers_body_and_trailers_are_scrubbed_across_pieces() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let mut setup = Setup::over(protocol);
        let secret = "PlainSecret0123";
        setup.dir.env.insert("API_KEY".into(), secret.into());
        let mut world = setup.start();
        let rest = world.upstream.respond_stream(&[
            ("x-echo", "a PlainSecret0123 b"),
            ("x-plainsecret0123", "1"),
            ("trailer", "x-late"),
        ]);
        format!("<{secret}>").bytes().for_each(|byte| rest.send(vec![byte]));
        rest.trailer("x-late", secret);

        let mut socket = std::net::TcpStream::connect(&world.gateway.guest).unwrap();
        let body = r#"{"verb":"call","connector":"api","tool":"ping"}"#;
        let head = format!(
            "Host: x\r\nConnection: close\r\nAuthorization: Bearer {}\r\nContent-Length: {}",
            world.token,
            body.len()
        );
        write!(socket, "POST /connector HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
        let everything = std::io::read_to_string(socket).unwrap();
        assert_contains(&everything, "x-echo: a *************** b\r\n");
        assert_contains(&everything, "<***************>\r\n0\r\n\r\n");
        assert!(!everything.to_lowercase().contains(&secret.to_lowercase()), "{everything}");
        world.assert_never_kept(secret);
    }
}

#[test]
fn compressed_answers_are_scrubbed_and_unreadable_ones_refused() {
    let world = Setup::new().start();
    let plain = format!("key={SECRET};");
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(plain.as_bytes()).unwrap();
    let mut brotli = Vec::new();
    brotli::CompressorReader::new(plain.as_bytes(), 4096, 5, 22).read_to_end(&mut brotli).unwrap();
    let respond_with = |encoding: &'static str, bytes: Vec<u8>| {
        world.upstream.respond(move |_| Reply::new(200, bytes.clone()).header("content-encoding", encoding));
        world.ping()
    };
    let cases = [
        ("GZIP", gzip(plain.as_bytes())),
        ("gzip", [gzip(&plain.as_bytes()[..9]), gzip(&plain.as_bytes()[9..])].concat()),
        ("deflate", zlib.finish().unwrap()),
        ("br", brotli),
        ("zstd", zstd::encode_all(plain.as_bytes(), 1).unwrap()),
    ];
    for (encoding, bytes) in cases {
        assert!(!respond_with(encoding, bytes[..bytes.len() - 3].into()).complete, "{encoding}, cut short");
        let response = respond_with(encoding, bytes).ok();
        assert_eq!(
            (response.header("content-encoding"), &response.body),
            (None, &format!("key={};", stars())),
            "{encoding}"
        );
    }
    respond_with("compress", plain.clone().into()).refused(502, "upstream_failed");
    respond_with("gzip, gzip", gzip(&gzip(plain.as_bytes()))).refused(502, "upstream_failed");

    let world = Setup::new().start();
    world.upstream.respond_raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n");
    world.ping().refused(502, "upstream_failed");
}

#[test]
fn a_large_answer_streams_in_bounded_memory() {
    const MEBIBYTES: usize = 256;
    let world = Setup::new().start();
    let bomb = gzip(&vec![b'a'; 1 << 20]).repeat(MEBIBYTES);
    world.upstream.respond(move |_| {
        Reply::new(200, [bomb.clone(), gzip(SECRET.as_bytes())].concat()).header("content-encoding", "gzip")
    });
    let mut nh = world.nh_command(&["call", "api", "ping"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut out = nh.stdout.take().unwrap();
    let length = (MEBIBYTES << 20) as u64;
    assert_eq!(std::io::copy(&mut out.by_ref().take(length), &mut std::io::sink()).unwrap(), length);
    assert_eq!(std::io::read_to_string(out).unwrap(), stars());
    assert!(nh.wait().unwrap().success());

    let status = std::fs::read_to_string(format!("/proc/{}/status", world.gateway.process.0.id())).unwrap();
    let peak: usize = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak < MEBIBYTES * 1024 / 2, "{peak} KiB");
}

#[test]
fn a_server_sent_event_arrives_before_the_next_is_sent() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let mut setup = Setup::over(protocol);
        setup.connector["error_when"] = json!({"pointer": "/error"});
        let world = setup.start();
        let rest = world.upstream.respond_stream(&[("content-type", "text/event-stream")]);
        let mut nh = Process(world.nh_command(&["call", "api", "ping"]).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines =
            BufReader::new(nh.0.stdout.take().unwrap()).lines().map(Result::unwrap).filter(|line| !line.is_empty());
        for (sent, received) in [("one", "one"), (SECRET, &stars())] {
            rest.send(format!("data: {sent}\n\n"));
            assert_eq!(lines.next().unwrap(), format!("data: {received}"));
        }
        drop(nh);
        assert_eq!(world.records(1)[0]["outcome"], "ok", "the guest's leaving ends the call");
    }
}

#[test]
fn an_upstream_that_dies_in_mid_body_is_never_a_short_success() {
    for (protocol, headers) in
        [(Protocol::Http1, &[][..]), (Protocol::Http1, &[("content-length", "9999999")]), (Protocol::Http2, &[])]
    {
        let world = Setup::over(protocol).start();
        let rest = world.upstream.respond_stream(headers);
        rest.send(format!("first line\n{}", &SECRET[..20]));
        let mut nh =
            world.nh_command(&["call", "api", "ping"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut out = BufReader::new(nh.stdout.take().unwrap());
        out.read_line(&mut String::new()).unwrap();
        rest.die();
        assert_eq!(std::io::read_to_string(out).unwrap(), "", "what was held back stays back");
        assert_eq!(nh.wait().unwrap().code(), Some(5));
        assert_eq!(world.records(1)[0]["outcome"], "upstream_failed");
    }
    let world = Setup::new().start();
    world.upstream.respond_raw("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort");
    world.ping().refused(502, "upstream_failed");
    world.upstream.respond_raw("HTTP/1.1 200 OK\r\n\r\nno length, and no TLS goodbye\n");
    assert!(!world.ping().complete);
}

#[test]
fn odd_but_valid_answers_pass_and_malformed_ones_leak_nothing() {
    let mut world = Setup::new().start();
    let interim = "HTTP/1.1 103 Early Hints\r\n\r\n";
    world
        .upstream
        .respond_raw(format!("{interim}HTTP/1.1 200 {SECRET}\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi"));
    assert_eq!(world.ping().ok().body, "hi");
    world.upstream.respond_raw("HTTP/1.1 204 No Content\r\nConnection: close\r\nContent-Encoding: gzip\r\n\r\n");
    assert_eq!(world.ping().ok().status, 204);
    for malformed in [
        format!("HTTP/1.1 200 OK\r\nbad header {SECRET}\r\n\r\n"),
        interim.repeat(100),
        "HTTP/1.1 101 Up\r\n\r\n".into(),
    ] {
        world.upstream.respond_raw(malformed);
        assert!(!world.ping().refused(502, "upstream_failed").contains(SECRET));
    }
    world.assert_never_kept(SECRET);
}

#[test]
fn a_connector_can_say_that_a_200_holds_an_error() {
    let mut setup = Setup::new();
    setup.connector["error_when"] = json!({"pointer": "/ok", "equals": false});
    let world = setup.start();
    world.nh(&["call", "api", "ping"]).ok();
    let rest = world.upstream.respond_stream(&[("content-type", "application/json; charset=utf-8")]);
    rest.send("{\"ok\":\n");
    rest.send("false}");
    drop(rest);
    let output = world.nh(&["call", "api", "ping"]);
    assert_eq!((output.code, output.stdout.as_str()), (1, "{\"ok\":\nfalse}"));
    let records = world.records(2);
    assert_eq!((&records[1]["outcome"], &records[1]["status"]), (&json!("upstream_error"), &json!(200)));
}
