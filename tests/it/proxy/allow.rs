use super::*;

#[test]
fn an_allowed_host_is_tunnelled_untouched_and_has_one_record() {
    let world = allowing(json!(["other.test"])).start();
    let upstreams_own = world.dir.path("ca.pem");
    curl(
        &world,
        &["--cacert", upstreams_own.to_str().unwrap(), "-H", "Cookie: a=b", "--data", "x", "https://other.test/a"],
    )
    .ok();
    let seen = world.upstream.last();
    assert_eq!((seen.header("cookie"), seen.header("authorization"), seen.text()), (Some("a=b"), None, "x"));
    let record = &world.records(1)[0];
    assert_eq!([&record["method"], &record["host"], &record["outcome"]], ["CONNECT", "other.test", "ok"]);
}

#[test]
fn a_tunnel_needs_the_server_name_of_its_target() {
    let world = allowing(json!(["other.test"])).start();
    let mut nameless = client(&world.ca.pem());
    nameless.enable_sni = false;
    for (config, name) in [(client(&world.ca.pem()), "files.test"), (nameless, "other.test")] {
        let mut stream = tls(connect(&world, "other.test:443").0, config, name);
        assert!(stream.conn.complete_io(&mut stream.sock).is_err());
    }
    exchange(&mut connect(&world, "other.test:443").0, "HELO client\n\n").refused(400, "bad_request");
    world.upstream.assert_untouched();
    assert_eq!(world.records(3)[0]["outcome"], "misdirected");
}

#[test]
fn another_protocol_is_refused_on_an_allowed_port() {
    let mut setup = allowing(json!(["other.test:22"]));
    setup.config["egress"]["connect_to"]["other.test:22"] = setup.upstream.address.to_string().into();
    let world = setup.start();
    let answer_to = |start: &[u8]| {
        let (mut socket, mut answer) = (connect(&world, "other.test:22").0, Vec::new());
        socket.write_all(start).unwrap();
        socket.read_to_end(&mut answer).unwrap();
        String::from_utf8_lossy(&answer).into_owned()
    };
    assert_contains(&answer_to(b"SSH-2.0-client\r\n"), "only HTTP and TLS pass");
    // PostgreSQL's request for TLS.
    assert_eq!(answer_to(&[0, 0, 0, 8, 4, 210, 22, 47]), "");
    world.upstream.assert_untouched();
    assert!(world.records(2).iter().all(|record| record["outcome"] == "bad_request"));
}

#[test]
fn an_entry_means_443_and_80_unless_it_names_a_port() {
    let mut setup = allowing(json!(["other.test", "files.test:8443"]));
    let plain = Upstream::start(&setup.ca, Protocol::Plain);
    setup.config["egress"]["connect_to"]["other.test:80"] = plain.address.to_string().into();
    setup.config["egress"]["connect_to"]["files.test:8443"] = setup.upstream.address.to_string().into();
    let world = setup.start();
    for target in ["other.test:22", "files.test:443"] {
        connect(&world, target).1.refused(403, "host_not_allowed");
    }
    world.upstream.assert_untouched();
    curl(&world, &["https://files.test:8443/"]).ok();
    curl(&world, &["http://other.test/a?b"]).ok();
    curl(&world, &["--proxytunnel", "http://other.test/c"]).ok();
    curl(&world, &["--proxytunnel", "-H", "Host: files.test", "http://other.test/"]).refused(421, "misdirected");
    let seen = plain.requests();
    assert_eq!(seen.iter().map(|seen| &seen.target).collect::<Vec<_>>(), ["/a?b", "/c"]);
    assert_eq!(seen[0].header("proxy-authorization"), None);
}

#[test]
fn a_single_dot_is_removed_from_a_read_before_it_is_decided() {
    let mut setup = allowing(json!([{"host": "other.test", "methods": ["GET", "PUT"]}, "api.test"]));
    setup.grant()["tools"] = json!(["get_ticket"]);
    let world = setup.start();
    curl(&world, &["https://api.test/./ping"]).refused(403, "not_granted");
    curl(&world, &["-X", "PUT", "https://other.test/./a"]).refused(400, "bad_request");
    for path in ["/./../a", "/%2e/a", "/.;/a"] {
        curl(&world, &[&format!("https://other.test{path}")]).refused(400, "bad_request");
    }
    world.upstream.assert_untouched();
    for (asked, sent) in [("/././Packages?a=/./", "/Packages?a=/./"), ("/.a/.", "/.a/"), ("/.", "/")] {
        curl(&world, &[&format!("https://other.test{asked}")]).ok();
        assert_eq!(world.upstream.last().target, sent);
    }
}

#[test]
fn an_allowed_name_at_a_private_address_is_not_dialled() {
    let mut setup = Setup::new();
    let target = format!("canary.test:{}", setup.upstream.address.port());
    setup.dns.set("canary.test", &["127.0.0.1"], 60);
    setup.config["workspaces"]["acme"]["allow"] = json!([target]);
    let world = setup.start();
    connect(&world, &target).1.refused(403, "private_address");
    curl(&world, &[&format!("http://{target}/")]).refused(403, "private_address");
    world.upstream.assert_untouched();
}

#[test]
fn methods_and_read_only_mode_limit_an_entry() {
    let mut world = allowing(json!([{"host": "other.test", "methods": ["get"]}, "files.test"])).start();
    let websocket = ["--http1.1", "-H", "Connection: Upgrade", "-H", "Upgrade: websocket"];
    curl(&world, &["--data", "x", "https://other.test/"]).refused(403, "host_not_allowed");
    curl(&world, &[&websocket[..], &["https://other.test/"]].concat()).refused(403, "host_not_allowed");
    for mode in ["read_only", "mock"] {
        world.token = World::token(json!({"mode": mode, "max_calls": 0}));
        curl(&world, &["--data", "x", "https://files.test/"]).refused(403, "read_only");
        curl(&world, &[&websocket[..], &["https://files.test/"]].concat()).refused(403, "read_only");
    }
    world.upstream.assert_untouched();

    // With no credential there is no ceiling, and nothing to scrub.
    world.upstream.respond(|_| Reply::new(200, "packed").header("content-encoding", "odd").header("set-cookie", "a=b"));
    for host in ["other.test", "files.test"] {
        let response =
            curl(&world, &["-H", "Range: bytes=1-", "-H", "Accept-Encoding: odd", &format!("https://{host}/")]).ok();
        assert_eq!((response.header("content-encoding"), response.header("set-cookie")), (Some("odd"), Some("a=b")));
        assert_eq!(
            ["range", "accept-encoding"].map(|name| world.upstream.last().headers[name].clone()),
            ["bytes=1-", "odd"]
        );
    }
    assert_eq!(curl(&world, &["--head", "https://other.test/"]).ok().header("content-length"), Some("6"));
}

#[test]
fn on_a_connectors_host_only_what_no_tool_describes_goes_without_a_credential() {
    let mut setup = allowing(json!(["api.test"]));
    setup.grant()["tools"] = json!(["get_ticket"]);
    let world = setup.start();
    curl(&world, &["https://api.test/ping"]).refused(403, "not_granted");
    world.upstream.assert_untouched();
    curl(&world, &["-H", "Authorization: Bearer stand-in", "https://api.test/public"]).ok();
    assert_eq!(world.upstream.last().header("authorization"), None);
    curl(&world, &[TICKET]).ok();
    assert_contains(world.upstream.last().header("authorization").unwrap(), SECRET);
}

#[test]
fn a_tunnel_ends_when_its_host_is_no_longer_allowed() {
    let mut world = allowing(json!(["other.test"])).start();
    let mut tunnel = tls(connect(&world, "other.test:443").0, client(&world.ca.pem()), "other.test");
    exchange(&mut tunnel, "GET / HTTP/1.1\nHost: other.test\n\n").ok();
    world.config["workspaces"]["acme"]["allow"] = json!([]);
    world.reload();
    assert!(has_ended(&mut tunnel));
}
