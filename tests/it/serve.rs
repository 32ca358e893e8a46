use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::{Mutex, mpsc};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_revoked_grant_stops_tokens_already_handed_out() {
    let mut world = Setup::new().start();
    world.ping().ok();
    world.grant()["tools"] = json!(["get_ticket"]);
    world.reload();
    world.ping().refused(403, "not_granted");
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn a_bad_reload_keeps_the_old_configuration_until_the_file_is_mended() {
    let mut world = Setup::new().start();
    world.connector["tools"][2]["url"] = json!("https://other.test/ping");
    world.reload();
    world.ping().ok();
    assert_eq!(world.upstream.last().host, "api.test");
    assert_contains(&world.dir.read("serve.log"), "is outside `hosts`");
    eventually("the metric", || {
        world.gateway.probe("/metrics").body.contains(r#"reloads_total{result="failed"} 1"#).then_some(())
    });

    world.connector["hosts"] = json!(["api.test", "other.test"]);
    world.reload();
    world.ping().ok();
    assert_eq!(world.upstream.last().host, "other.test");
}

#[test]
fn sighup_reloads() {
    let world = Setup::new().start();
    world.gateway.process.signal(Signal::HUP);
    eventually("a reload", || world.dir.read("serve.log").contains("\"reloaded\"").then_some(()));
    world.ping().ok();
}

#[test]
fn a_graceful_stop_finishes_calls_under_way_and_takes_no_more() {
    let mut world = Setup::new().start();
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    world.upstream.respond(move |_| {
        released.lock().unwrap().recv().unwrap();
        Reply::new(201, "done")
    });
    let _idle = TcpStream::connect(&world.gateway.guest).unwrap();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| world.write());
        eventually("the write", || world.upstream.requests().pop());
        world.gateway.process.signal(Signal::TERM);
        eventually("not ready", || (world.gateway.probe("/readyz").status == 503).then_some(()));
        assert!(TcpStream::connect(&world.gateway.guest).is_err());
        release.send(()).unwrap();
        assert_eq!(call.join().unwrap().ok().body, "done");
    });
    assert!(world.gateway.process.0.wait().unwrap().success());
    assert_eq!(world.records_now()[0]["status"], 201);
    assert!(
        world
            .dir
            .read("serve.log")
            .lines()
            .all(|line| line.parse::<Value>().is_ok_and(|line| line["level"].is_string()))
    );
}

#[test]
fn a_call_that_outlives_the_grace_is_still_recorded() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"shutdown_grace": "100ms"});
    setup.config["threads"] = json!(1);
    let mut world = setup.start();
    let rest = world.upstream.respond_stream(&[]);
    rest.send("begun\n");
    let _nh = world.dir.spawn(&mut world.nh_command(&["call", "api", "ping"]), "nh.log");
    eventually("the answer to begin", || world.dir.read("nh.log").contains("begun").then_some(()));
    world.gateway.stop();
    assert_eq!(world.records(1)[0]["status"], 200);
}

#[test]
fn the_guest_port_serves_nothing_else() {
    let world = Setup::new().start();
    let upstream = world.upstream.address;
    let requests = [
        ("GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n".to_string(), "400"),
        (format!("CONNECT {upstream} HTTP/1.1\r\nHost: {upstream}\r\n\r\n"), "407"),
        (format!("GET http://{upstream}/ HTTP/1.1\r\nHost: {upstream}\r\n\r\n"), "407"),
        ("\u{1}\u{2} nonsense\r\n\r\n".into(), "400"),
        (format!("POST /connector HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n", world.token), "400"),
        ("POST /connector HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n".into(), "401"),
    ];
    for (request, status) in requests {
        let mut socket = TcpStream::connect(&world.gateway.guest).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        assert_contains(&BufReader::new(socket).lines().next().unwrap().unwrap(), status);
    }
    for body in ["", "[]", r#"{"verb":"lsit"}"#, r#"{"verb":"call"}"#, r#"{"verb":"list","arguments":{}}"#] {
        world.gateway.post(&world.token, body).refused(400, "bad_request");
    }
    world.upstream.assert_untouched();
}

#[test]
fn a_second_gateway_on_the_same_state_is_refused() {
    let world = Setup::new().start();
    assert_contains(&world.dir.keyhatch(&["serve"]).stderr, "a gateway is running on");
    world.ping().ok();
}
