//! Where one message ends and the next begins, on the guest's connection and on the upstream's.

use std::net::TcpListener;
use std::sync::mpsc;

use super::*;

#[test]
fn requests_sent_without_waiting_are_each_decided_and_a_body_is_never_taken_for_one() {
    let mut setup = Setup::new();
    setup.grant()["tools"] = json!(["ping", "get_ticket"]);
    let world = setup.start();
    let get = |path: &str| format!("GET {path} HTTP/1.1\nHost: api.test\n\n");
    let hidden = get("/projects/hidden/tickets/1");
    let length = hidden.replace('\n', "\r\n").len();
    let requests = [
        get("/ping"),
        format!("PUT /x HTTP/1.1\nHost: api.test\nContent-Length: {length}\n\n{hidden}\n"),
        format!("PUT /x HTTP/1.1\nHost: api.test\nTransfer-Encoding: chunked\n\n{length:x};a=b\n{hidden}\n0\nA: b\n\n"),
        get("/projects/web/tickets/7"),
    ];
    let mut tunnel = intercepted(&world);
    let statuses = [&requests.concat(), "", "", ""].map(|sent| exchange(&mut tunnel, sent).status);
    assert_eq!(statuses, [200, 403, 403, 200]);
    let targets: Vec<_> = world.upstream.requests().into_iter().map(|seen| seen.target).collect();
    assert_eq!(targets, ["/ping", "/projects/web/tickets/7"]);
}

#[test]
fn malformed_chunks_end_the_connection_and_never_arrive_as_a_whole_body() {
    let mut setup = Setup::new();
    setup.grant()["routes"] = json!(["PUT /**"]);
    let world = setup.start();
    for chunks in ["1;\na\r\nb\r\n0\r\n\r\n", "1\r\nab\r\n0\r\n\r\n", "1\r\na\r\n\r\n\r\n", "1\na\n0\n\n"] {
        let mut tunnel = intercepted(&world);
        let head = "PUT /x HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n";
        tunnel.write_all(format!("{head}{chunks}GET /ping HTTP/1.1\r\nHost: api.test\r\n\r\n").as_bytes()).unwrap();
        exchange(&mut tunnel, "").refused(400, "bad_request");
        assert!(has_ended(&mut tunnel), "{chunks:?}");
    }
    assert!(world.upstream.requests().is_empty());
}

#[test]
fn what_an_upstream_sends_past_its_answer_is_never_the_next_callers_answer() {
    let response = |body: &str| format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut setup = Setup::new();
    setup.move_to("http", "api.test:8080");
    setup.config["egress"]["connect_to"]["api.test:8080"] = listener.local_addr().unwrap().to_string().into();
    let world = setup.start();
    let (keep, answered) = mpsc::channel();
    std::thread::spawn(move || {
        for text in [response("first") + &response("forged"), response("second"), response("third")] {
            let mut socket = listener.accept().unwrap().0;
            BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
            socket.write_all(text.as_bytes()).unwrap();
            keep.send(socket).unwrap();
        }
    });
    assert_eq!([world.ping().ok().body, world.ping().ok().body], ["first", "second"]);
    let [_first, mut second] = [(); 2].map(|()| answered.recv().unwrap());
    second.write_all(response("forged").as_bytes()).unwrap();
    std::thread::sleep(Duration::from_millis(200));
    assert_eq!(world.ping().ok().body, "third");
}

#[test]
fn an_http2_connection_is_shared_until_it_is_full() {
    const CALLS: usize = 70;
    let world = Setup::over(Protocol::Http2).start();
    world.ping().ok();
    let all_there = std::sync::Barrier::new(CALLS);
    world.upstream.respond(move |_| Reply::new(200, all_there.wait().is_leader().to_string()));
    std::thread::scope(|scope| {
        for number in 1..=CALLS {
            scope.spawn(|| world.ping().ok());
            eventually("the call", || (world.upstream.requests().len() > number).then_some(()));
        }
    });
    assert_eq!(world.upstream.connections(), 2);
}
