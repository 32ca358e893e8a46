//! Input just within each limit works, and input far past it is refused, under a cap on memory and processor time.

use std::io::Write;

use super::*;
use crate::proxy::{dial, exchange};

/// The kernel ends a program that passes either.
fn capped() -> Setup {
    let mut setup = fixture();
    set_ulimits(&mut setup.dir, &format!("-d {} -t 30", 512 << 10));
    setup
}

#[test]
fn a_head_past_its_limits_is_refused() {
    let world = capped().start();
    let send = |headers: String| {
        let request = format!("GET /to/api/ping HTTP/1.1\r\nHost: x\r\nX-Api-Key: {}\r\n{headers}\r\n", world.token);
        let mut socket = dial(&world);
        // The gateway does not wait for the rest.
        socket.write_all(request.as_bytes()).ok();
        exchange(&mut socket, "")
    };
    let long = |length| format!("Cookie: {}\r\n", "a".repeat(length));
    assert_contains(&send(long(129 << 10)).refused(413, "too_large"), "128 KiB");
    send(long(64 << 20)).refused(413, "too_large");
    send("Cookie: a\r\n".repeat(255)).refused(400, "bad_request");
    world.upstream.assert_untouched();
    send(long(127 << 10)).ok();
    send("Cookie: a\r\n".repeat(254)).ok();
}

#[test]
fn arguments_past_their_limits_are_refused() {
    let mut setup = capped();
    let input = json!({"properties": {"any": {}}});
    setup.add_tool(json!({"name": "take", "method": "POST", "url": "https://api.test/take", "input": input}));
    let world = setup.start();
    let send = |value: String| {
        let call = format!(r#"{{"verb":"call","connector":"api","tool":"take","args":{{"any":{value}}}}}"#);
        world.gateway.post(&world.token, call)
    };
    let text = |length| format!("\"{}\"", "x".repeat(length));
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let zeros = |count| format!("[{}0]", "0,".repeat(count));
    send(text(16 << 20)).refused(413, "too_large");
    for value in [nested(126), nested(4 << 20), zeros(500_000), zeros(7 << 20), "9".repeat(4097), "1e999999999".into()]
    {
        send(value).refused(400, "bad_request");
    }
    world.upstream.assert_untouched();
    for value in [text((16 << 20) - 100), nested(125), zeros(499_000), "9".repeat(4096)] {
        send(value.clone()).ok();
        assert!(world.upstream.last().text() == format!(r#"{{"any":{value}}}"#));
    }
}

#[test]
fn declarations_past_their_limits_are_refused() {
    let setup = capped();
    let check = |example: &str| {
        let tool = "- name: ping\n  method: GET\n  url: https://api.test/\n  example:";
        let text = format!("schema: 1\nid: big\nhosts: [api.test]\nauth: {{type: none}}\ntools:\n{tool} {example}\n");
        setup.dir.write("big.yaml", text);
        setup.dir.keyhatch(&["check", "big.yaml"])
    };
    let aliases = |count| format!("[&a x{}]", ", *a".repeat(count));
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let doubling: String = (1..40).map(|n| format!(", &a{n} [*a{0}, *a{0}]", n - 1)).collect();
    let one_long_text_many_times = format!("[&a {}{}]", "x".repeat(1 << 20), ", *a".repeat(40_000));
    for (example, cause) in [
        ("x".repeat(64 << 20), "64 MiB"),
        (aliases(50_001), "too complex"),
        (format!("[&a0 x{doubling}]"), "too complex"),
        (one_long_text_many_times, "too complex"),
        (nested(100), "too complex"),
        (nested(1 << 20), "limit"),
    ] {
        let output = check(&example);
        assert!(output.code == 1 && output.stderr.contains(cause), "{}: {output:?}", &example[..20]);
    }
    for example in ["x".repeat(sized(4 << 20, 60 << 20)), aliases(49_000), nested(55)] {
        check(&example).ok();
    }
}

#[test]
fn pending_approvals_stop_at_their_usual_limit() {
    let mut setup = capped();
    setup.grant()["autonomous"] = json!(false);
    let world = setup.start();
    let client = Client::new(&world.gateway, json!({}));
    for number in 0..sized(150, 2000) {
        let (status, code) = if number < 100 { (403, "approval_pending") } else { (429, "rate_limited") };
        client.write(&format!("held-{number}")).unwrap().refused(status, code);
    }
    world.upstream.assert_untouched();
}
