use super::*;

const PING: &str = "GET /ping HTTP/1.1\nHost: api.test\n\n";

#[test]
fn a_request_gets_the_credential_and_loses_the_guests_own() {
    for (protocol, version) in [
        (Protocol::Http1, "--http1.1"),
        (Protocol::Http1, "--http2"),
        (Protocol::Http2, "--http2"),
        (Protocol::Http2, "--http1.0"),
    ] {
        let mut world = Setup::over(protocol).start();
        world.upstream.respond(|seen| {
            let reply = Reply::new(200, seen.header("authorization").unwrap().to_string());
            reply.header("set-cookie", "session=1").header("alt-svc", "h3=\":443\"").header("etag", "\"7\"")
        });
        let own = [
            "-H",
            "Authorization: Bearer mine",
            "-H",
            "Cookie: a=b",
            "-H",
            "X-Api-Key: mine",
            "-H",
            "Range: bytes=0-9",
        ];
        let url = format!("{TICKET}?access_token=mine");
        let response = curl(&world, &[&own[..], &[version, "-H", "X-Trace: kept", &url]].concat()).ok();
        assert_eq!(response.body, format!("Bearer {}", "*".repeat(SECRET.len())));
        assert_eq!(["set-cookie", "alt-svc", "etag"].map(|name| response.header(name)), [None, None, Some("\"7\"")]);

        let seen = world.upstream.last();
        assert_eq!((seen.host.as_str(), seen.target.as_str()), ("api.test", "/projects/web/tickets/7"));
        assert_eq!(
            [seen.header("authorization"), seen.header("x-trace")],
            [Some(&*format!("Bearer {SECRET}")), Some("kept")]
        );
        for name in ["cookie", "x-api-key", "range", "proxy-authorization", "proxy-connection"] {
            assert_eq!(seen.header(name), None, "{name}");
        }
        let record = &world.records(1)[0];
        assert_eq!([&record["door"], &record["tool"], &record["resource"]["project"]], ["proxy", "get_ticket", "web"]);
        world.assert_never_kept(SECRET);
    }
}

#[test]
fn a_client_is_asked_for_its_token_and_may_try_again_on_the_same_socket() {
    let world = Setup::new().start();
    for version in ["1.0", "1.1"] {
        let mut socket = dial(&world);
        let asked = exchange(&mut socket, &format!("CONNECT api.test:443 HTTP/{version}\n\n"));
        asked.refused(407, "token_invalid");
        assert_contains(asked.header("proxy-authenticate").unwrap(), "Basic");
        let wrong = format!("CONNECT api.test:443 HTTP/{version}\nProxy-Authorization: Bearer a.b.c\n\n");
        exchange(&mut socket, &wrong).refused(407, "token_invalid");
        exchange(&mut socket, &connect_request(&world, "api.test:443").replace("1.1", version)).ok();
        exchange(&mut tls(socket, client(&gateway_ca(&world)), "api.test"), PING).ok();
    }
    curl(&world, &["--proxy-anyauth", TICKET]).ok();
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
fn a_hello_that_comes_with_the_connect_is_not_lost() {
    let world = Setup::new().start();
    let mut stream = tls(dial(&world), client(&gateway_ca(&world)), "api.test");
    let mut both = connect_request(&world, "api.test:443").replace('\n', "\r\n").into_bytes();
    stream.conn.write_tls(&mut both).unwrap();
    stream.sock.write_all(&both).unwrap();
    exchange(&mut stream.sock, "").ok();
    exchange(&mut stream, PING).ok();
}

#[test]
fn any_other_host_is_refused_and_never_looked_up() {
    let world = Setup::new().start();
    for target in ["unknown.test:443", "api.test:8443", "api.test.unknown.test:443", "other.test:443"] {
        connect(&world, target).1.refused(403, "host_not_allowed");
    }
    curl(&world, &["http://unknown.test/"]).refused(403, "host_not_allowed");
    world.upstream.assert_untouched();
    assert_eq!(world.dns.asked(), [""; 0]);
    assert_eq!(world.records(5)[1]["host"], "api.test:8443");
}

#[test]
fn case_a_trailing_dot_and_the_default_port_change_nothing() {
    let world = Setup::new().start();
    let mut stream = tls(connect(&world, "API.Test.:443").0, client(&gateway_ca(&world)), "Api.test");
    for host in ["api.test", "API.TEST.", "api.test:443"] {
        exchange(&mut stream, &PING.replace("api.test", host)).ok();
    }
    let absolute = format!(
        "GET https://API.test.:443/ping HTTP/1.1\nHost: api.test\nProxy-Authorization: Bearer {}\n\n",
        world.token
    );
    exchange(&mut dial(&world), &absolute).ok();
    assert_eq!(world.upstream.requests().iter().filter(|seen| seen.host == "api.test").count(), 4);
}

#[test]
fn target_server_name_and_host_must_agree() {
    let world = allowing(json!(["other.test"])).start();
    for request in [
        "GET /ping HTTP/1.1\nHost: other.test\n\n",
        "GET /ping HTTP/1.1\nHost: api.test:8443\n\n",
        "GET https://other.test/ping HTTP/1.1\nHost: api.test\n\n",
    ] {
        exchange(&mut intercepted(&world), request).refused(421, "misdirected");
    }
    curl(&world, &["--http2", "-H", "Host: other.test", TICKET]).refused(421, "misdirected");
    let crossed = connect_request(&world, "api.test:443").replace("Host: api", "Host: other");
    exchange(&mut dial(&world), &crossed).refused(421, "misdirected");

    // A client that names one host to the proxy and another in its handshake, both ways round.
    for (target, name) in [("api.test", "other.test"), ("other.test", "api.test")] {
        let diverted = format!("{name}:443:{target}:443");
        let args = [
            "--insecure",
            "--connect-to",
            &diverted,
            "-H",
            &format!("Host: {target}"),
            &format!("https://{name}/ping"),
        ];
        curl(&world, &args).refused(421, "misdirected");
    }
    world.upstream.assert_untouched();
}

#[test]
fn an_expired_or_revoked_token_ends_its_tunnels() {
    let mut world = allowing(json!(["other.test"])).start();
    let open = |world: &World| {
        let mut tunnels =
            [intercepted(world), tls(connect(world, "other.test:443").0, client(&world.ca.pem()), "other.test")];
        tunnels.iter_mut().for_each(|tunnel| drop(exchange(tunnel, PING).ok()));
        tunnels
    };
    let tunnels = open(&world);
    world.gateway.api("DELETE /api/commands/cmd_1?workspace=acme", Value::Null).ok();
    assert!(tunnels.map(|mut tunnel| has_ended(&mut tunnel)) == [true; 2]);
    connect(&world, "api.test:443").1.refused(407, "token_revoked");

    world.token = World::token(json!({"cmd": "cmd_2", "exp": now() + 6}));
    assert!(open(&world).map(|mut tunnel| has_ended(&mut tunnel)) == [true; 2]);
    connect(&world, "api.test:443").1.refused(407, "token_expired");
    assert_eq!(world.upstream.requests().len(), 4);
}

#[test]
fn each_request_in_an_open_tunnel_is_decided_afresh() {
    let mut world = Setup::new().start();
    let mut tunnel = intercepted(&world);
    exchange(&mut tunnel, PING).ok();
    world.grant()["tools"] = json!(["get_ticket"]);
    world.reload();
    exchange(&mut tunnel, PING).refused(403, "not_granted");
    world.config["limits"] = json!({"max_ttl": "1m"});
    world.reload();
    exchange(&mut tunnel, &PING.replace("/ping", "/projects/web/tickets/7")).refused(407, "token_invalid");
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn a_request_that_could_be_read_in_two_ways_is_refused() {
    let mut setup = Setup::new();
    setup.grant()["routes"] = json!(["* /**"]);
    let world = setup.start();
    for rest in [
        "POST /x HTTP/1.1\nContent-Length: 4\nTransfer-Encoding: chunked\n\n0\n\n",
        "POST /x HTTP/1.1\nContent-Length: 1\nContent-Length: 2\n\nab",
        "POST /x HTTP/1.1\nContent-Length: +2\n\nab",
        "POST /x HTTP/1.1\nTransfer-Encoding: gzip, chunked\n\n0\n\n",
        "POST https://API.test/x HTTP/1.1\nTransfer-Encoding: identity\n\n",
        "POST /x HTTP/1.0\nTransfer-Encoding: chunked\n\n0\n\n",
        "GET /x HTTP/1.1\nHost: api.test\n\n",
        "GET /x/../ping HTTP/1.1\n\n",
        "GET /x/%2e%2E/ping HTTP/1.1\n\n",
        "GET /x/..%2fping HTTP/1.1\n\n",
        "GET /x HTTP/1.1\nX-HTTP-Method-Override: DELETE\n\n",
        "GET /x HTTP/1.1\nX_Original_URL: /admin\n\n",
        "GET /x?_method=DELETE HTTP/1.1\n\n",
        "TRACE /x HTTP/1.1\n\n",
        "get /ping HTTP/1.1\n\n",
    ] {
        let response = exchange(&mut intercepted(&world), &rest.replacen('\n', "\nHost: api.test\n", 1));
        assert_eq!((response.status, response.header("keyhatch-error")), (400, Some("bad_request")), "{rest}");
    }
    curl(&world, &["--data", "a=1&_method=DELETE", "https://api.test/x"]).refused(422, "invalid_args");
    for json in
        [r#"{"_method":"DELETE","a":1,"a":1}"#, r#"{"\u005fmethod":"DELETE","a":""#, r#"{"a":NaN,"_method":"PUT"}"#]
    {
        let post = ["--header", "Content-Type: application/json", "--data", json, "https://api.test/x"];
        curl(&world, &post).refused(422, "invalid_args");
    }
    world.upstream.assert_untouched();
}

#[test]
fn redirects_go_back_to_the_client_and_one_to_a_download_host_opens_just_that_url() {
    let mut setup = Setup::new();
    setup.connector["download_hosts"] = json!(["files.test"]);
    let world = setup.start();
    world.upstream.respond(|seen| match seen.host.as_str() {
        "api.test" => Reply::redirect(302, "https://files.test/log?sig=1"),
        _ => Reply::new(200, "the log"),
    });
    curl(&world, &["https://files.test/log?sig=1"]).refused(403, "host_not_allowed");
    assert_eq!((curl(&world, &[TICKET]).status, world.upstream.requests().len()), (302, 1));
    assert_eq!(curl(&world, &["--location", TICKET]).ok().body, "the log");
    assert_eq!(world.upstream.last().header("authorization"), None);
    curl(&world, &["https://files.test/log?sig=2"]).refused(403, "host_not_allowed");
    curl(&world, &["--data", "x", "https://files.test/log?sig=1"]).refused(403, "host_not_allowed");
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
fn the_call_token_never_travels_upstream_or_into_a_record() {
    let mut setup = allowing(json!([{"host": "other.test", "methods": ["GET"]}]));
    setup.grant()["routes"] = json!(["* /**"]);
    let mut world = setup.start();
    let token = world.token.clone();
    for args in [
        &[&*format!("https://api.test/x/{token}")][..],
        &[&format!("https://other.test/?t={token}")],
        &["-H", &format!("X-Note: {token}"), TICKET],
        &["--data", &token, "https://api.test/x"],
    ] {
        curl(&world, args).refused(422, "invalid_args");
    }
    world.upstream.assert_untouched();

    let upload = world.dir.write("upload", format!("{}{token}", " ".repeat(3 << 20)));
    curl(&world, &["--upload-file", upload.to_str().unwrap(), "https://api.test/x"]).refused(422, "invalid_args");
    assert!(world.upstream.requests().is_empty());
    world.assert_never_kept(token.rsplit('.').next().unwrap());
}

#[test]
fn one_command_cannot_hold_more_than_its_share_of_tunnels() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_tunnels": 3});
    let mut world = setup.start();
    let mut held: Vec<_> = (0..3).map(|_| connect(&world, "api.test:443")).collect();
    assert!(held.iter().all(|(_, response)| response.status == 200));
    assert_eq!(connect(&world, "api.test:443").1.header("keyhatch-error"), Some("rate_limited"));
    world.upstream.assert_untouched();
    held.pop();
    let _last = eventually("a free place", || {
        Some(connect(&world, "api.test:443")).filter(|(_, response)| response.status == 200)
    });
    world.token = World::token(json!({"cmd": "cmd_2"}));
    curl(&world, &[TICKET]).ok();
}
