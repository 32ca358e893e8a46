//! Responses that come while the request's body is still being sent.

use std::convert::Infallible;
use std::sync::mpsc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::runtime::Runtime;

use super::*;

const LARGE: usize = 24 << 20;

/// Responds before it has read the body: `/echo` with the body, `/accept` with a 202 and then reading it, and any
/// other path with that status and never reading it. The receiver gets the size of each body that `/accept` has read.
fn with_early_responder(protocol: Protocol) -> (World, Runtime, mpsc::Receiver<usize>) {
    let (mut setup, runtime, (report, accepted)) = (fixture(protocol), Runtime::new().unwrap(), mpsc::channel());
    let tls = setup.ca.server(&["api.test"], if protocol == Protocol::Http2 { "h2" } else { "http/1.1" });
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    setup.config["egress"]["connect_to"]["api.test:443"] = listener.local_addr().unwrap().to_string().into();
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let (path, body, report) = (request.uri().path().to_string(), request.into_body(), report.clone());
        let short = |status: u16| (status, Full::new(Bytes::from("early")).map_err(|never| match never {}).boxed());
        let (status, body) = match path.rsplit('/').nth(usize::from(path.ends_with("/tickets"))).unwrap() {
            "echo" => (200, body.boxed()),
            "accept" => {
                tokio::spawn(async move { report.send(body.collect().await.unwrap().to_bytes().len()) });
                short(202)
            }
            status => {
                tokio::spawn(async move { (std::future::pending::<()>().await, body) });
                short(status.parse().unwrap())
            }
        };
        std::future::ready(Ok::<_, Infallible>(http::Response::builder().status(status).body(body).unwrap()))
    });
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (tls, service) = (tokio_rustls::TlsAcceptor::from(tls.clone()), service.clone());
            tokio::spawn(async move {
                let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
                server.serve_connection(TokioIo::new(tls.accept(socket).await.unwrap()), service).await.ok();
            });
        }
    });
    (setup.start(), runtime, accepted)
}

/// Sends `LARGE` bytes from another thread, for as long as they are taken.
fn upload(world: &World, path: &str) -> TcpStream {
    let socket = dial(world);
    let (mut writer, head) = (socket.try_clone().unwrap(), head(&world.token, &format!("PUT {path}")));
    let head = format!("{head}Content-Length: {LARGE}\n\n").replace('\n', "\r\n");
    std::thread::spawn(move || writer.write_all(head.as_bytes()).and_then(|()| writer.write_all(&vec![b'x'; LARGE])));
    socket
}

#[test]
fn a_response_that_comes_during_an_upload_reaches_the_guest() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let (world, _server, _) = with_early_responder(protocol);
        for status in [413, 200] {
            let response = exchange(&mut upload(&world, &format!("/{status}")), "");
            assert_eq!((response.status, &*response.body), (status, "early"), "{protocol:?}");
        }
        let by_name = world.call("create_ticket", json!({"project": "413", "title": "x".repeat(15 << 20)}));
        assert_eq!((by_name.status, &*by_name.body), (413, "early"), "{protocol:?}");
    }
}

#[test]
fn an_upload_that_is_accepted_before_it_is_read_arrives_whole() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let (world, _server, accepted) = with_early_responder(protocol);
        assert_eq!(exchange(&mut upload(&world, "/accept"), "").status, 202);
        assert_eq!(accepted.recv_timeout(Duration::from_secs(60)), Ok(LARGE), "{protocol:?}");
    }
}

#[test]
fn an_echo_streams_in_both_directions_at_once() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let (world, _server, _) = with_early_responder(protocol);
        let mut socket = upload(&world, "/echo");
        let (mut echoed, mut piece) = (read_until(&mut socket, "\r\n\r\n").len(), vec![0; 1 << 20]);
        while echoed < LARGE {
            echoed += Some(socket.read(&mut piece).unwrap()).filter(|length| *length > 0).unwrap();
        }

        // Each line is sent only once the last has come back.
        let mut socket = dial(&world);
        let head = format!("{}Transfer-Encoding: chunked\n\n", head(&world.token, "POST /echo"));
        socket.write_all(head.replace('\n', "\r\n").as_bytes()).unwrap();
        for line in ["first\n", "second\n", "third\n"] {
            write!(socket, "{:x}\r\n{line}\r\n", line.len()).unwrap();
            read_until(&mut socket, line);
        }
        socket.write_all(b"0\r\n\r\n").unwrap();
        read_until(&mut socket, "0\r\n\r\n");
    }
}

#[test]
fn a_guest_may_wait_for_an_early_acceptance_before_it_sends_the_rest() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let (world, _server, accepted) = with_early_responder(protocol);
        let (mut socket, half) = (dial(&world), "x".repeat(100_000));
        let request = format!("{}Content-Length: 200000\n\n{half}", head(&world.token, "PUT /accept"));
        assert_eq!(exchange(&mut socket, &request).body, "early");
        socket.write_all(half.as_bytes()).unwrap();
        assert_eq!(accepted.recv_timeout(Duration::from_secs(60)), Ok(200_000), "{protocol:?}");
    }
}

#[test]
fn a_method_field_that_comes_after_a_pause_never_arrives_in_a_whole_body() {
    let world = fixture(Protocol::Http1).start();
    let head = format!("{}Content-Type: application/x-www-form-urlencoded\n", head(&world.token, "POST /things"));
    for (first, second) in [
        ("Content-Length: 18\n\na=1&_me", "thod=DELETE"),
        ("Transfer-Encoding: chunked\n\n7\na=1&_me\n", "b\nthod=DELETE\n0\n\n"),
    ] {
        let (mut socket, before) = (dial(&world), world.upstream.connections());
        socket.write_all(format!("{head}{first}").replace('\n', "\r\n").as_bytes()).unwrap();
        eventually("the request to start", || (world.upstream.connections() > before).then_some(()));
        assert_contains(&exchange(&mut socket, second).refused(422, "invalid_args"), "_method");
    }
    assert!(world.upstream.requests().is_empty());
}
