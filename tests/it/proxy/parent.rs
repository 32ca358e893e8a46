use std::net::TcpListener;
use std::sync::mpsc;

use super::*;

/// A proxy that takes every `CONNECT` to the upstream, and tells what it was asked.
pub fn through_parent(setup: &mut Setup, settings: impl Fn(String) -> Value) -> mpsc::Receiver<String> {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), setup.upstream.address);
    setup.config["egress"]["parent_proxy"] =
        settings(format!("http://staff:p%40ss@{}", listener.local_addr().unwrap()));
    let (tell, asked) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten().take(8) {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            assert_contains(&head, "Proxy-Authorization: Basic c3RhZmY6cEBzcw==");
            tell.send(head.split(' ').nth(1).unwrap().to_string()).unwrap();
            if head.contains("files.test") {
                client.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").unwrap();
                continue;
            }
            client.write_all(b"HTTP/1.0 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(upstream).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    asked
}

#[test]
fn a_parent_proxy_is_asked_for_the_checked_address() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let mut setup = Setup::over(protocol);
        setup.config["workspaces"]["acme"]["allow"] = json!(["other.test", "canary.test"]);
        setup.dns.set("canary.test", &["127.0.0.1"], 60);
        let asked = through_parent(&mut setup, Value::from);
        let world = setup.start();
        connect(&world, "canary.test:443").1.refused(403, "private_address");
        world.ping().ok();
        curl(&world, &[TICKET]).ok();
        curl(&world, &["https://other.test/"]).ok();
        assert_eq!(
            asked.try_iter().collect::<Vec<_>>(),
            [world.upstream.address; 2].map(|address| address.to_string())
        );
    }
}

#[test]
fn the_operator_may_hand_it_the_resolving_and_leave_hosts_out() {
    let mut setup = allowing(json!(["other.test", {"host": "files.test", "methods": ["GET"]}]));
    setup.config["egress"]["connect_to"] = json!({"other.test:443": setup.upstream.address.to_string()});
    let asked = through_parent(&mut setup, |url| json!({"url": url, "resolves": true, "except": ["other.test"]}));
    let mut world = setup.start();
    world.ping().ok();
    curl(&world, &["https://other.test/"]).ok();
    assert_contains(
        &curl(&world, &["https://files.test/"]).refused(502, "upstream_failed"),
        "the parent proxy answered 403",
    );
    assert_eq!(asked.try_iter().collect::<Vec<_>>(), ["api.test:443", "files.test:443"]);
    assert_eq!(world.dns.asked(), [""; 0]);
    world.assert_never_kept("p%40ss");
}

/// A proxy that refuses every `CONNECT`, and answers other requests itself. It tells the head of each.
fn refusing_connect(setup: &mut Setup, resolves: bool) -> mpsc::Receiver<String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://staff:p%40ss@{}", listener.local_addr().unwrap());
    setup.config["egress"]["parent_proxy"] = json!({"url": url, "resolves": resolves});
    let (tell, heads) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten().take(8) {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (status, body) = match &head {
                head if head.starts_with("CONNECT") => (403, ""),
                head if head.contains("/missing") => (404, head.as_str()),
                head if head.contains("/login") => (407, ""),
                _ => (200, "hello"),
            };
            tell.send(head.clone()).unwrap();
            write!(client, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .ok();
        }
    });
    heads
}

#[test]
fn plain_http_is_forwarded_by_a_parent_that_refuses_connect() {
    for (resolves, target) in [(false, "127.0.0.1"), (true, "other.test")] {
        let mut setup = allowing(json!(["other.test"]));
        setup.dns.set("other.test", &["127.0.0.1"], 60);
        let heads = refusing_connect(&mut setup, resolves);
        let world = setup.start();
        assert_eq!(curl(&world, &["http://other.test/a?b"]).ok().body, "hello");
        assert_contains(&heads.recv().unwrap(), &format!("CONNECT {target}:80 "));
        let head = heads.recv().unwrap();
        assert_contains(&head, &format!("GET http://{target}/a?b HTTP/1.1\nHost: other.test\n"));
        assert_contains(&head, "Basic c3RhZmY6cEBzcw==");

        let page = curl(&world, &["http://other.test/missing"]);
        assert_eq!((page.status, page.body.as_str(), page.complete), (404, "", true), "the page quotes the password");
        curl(&world, &["http://other.test/login"]).refused(502, "upstream_failed");
        assert!(heads.try_iter().all(|head| head.starts_with("GET")));

        // What should go over TLS is never shown to the proxy.
        world.ping().refused(502, "upstream_failed");
        assert!(heads.try_iter().all(|head| head.starts_with("CONNECT")));
    }
}
