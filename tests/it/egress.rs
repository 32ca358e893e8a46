use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::*;

/// The connector at `name`, on the upstream's own port.
fn named(name: &str) -> Setup {
    let mut setup = Setup::new();
    setup.move_to("https", &format!("{name}:{}", setup.upstream.address.port()));
    setup
}

#[test]
fn connections_are_pooled_over_http1_and_http2() {
    for (protocol, version) in [(Protocol::Http1, http::Version::HTTP_11), (Protocol::Http2, http::Version::HTTP_2)] {
        let world = Setup::over(protocol).start();
        for _ in 0..3 {
            world.ping().ok();
            world.write().ok();
        }
        world.call("create_ticket", json!({"project": "p", "title": "x".repeat(300_000)})).ok();
        let seen = world.upstream.last();
        assert_eq!((seen.version, seen.host.as_str(), seen.body.len()), (version, "api.test", 300_012));
        // In HTTP/1.1, each request with a body is its connection's last.
        assert_eq!(world.upstream.connections(), if protocol == Protocol::Http1 { 4 } else { 1 }, "{protocol:?}");
    }
}

#[test]
fn a_private_address_is_not_dialled_however_it_is_reached() {
    for host in ["api.test", "listed.test", "localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        let mut setup = named(host);
        setup.dns.set("api.test", &["127.0.0.1"], 60);
        setup.dir.write("hosts", "127.0.0.1 listed.test localhost\n");
        setup.config["egress"]["hosts_file"] = json!("hosts");
        setup.config["egress"]["allow_private"] = json!(["other.test"]);
        let world = setup.start();
        world.ping().refused(403, "private_address");
        world.upstream.assert_untouched();
    }
    let mut diverted = Setup::new();
    diverted.config["egress"]["allow_private"] = json!([]);
    let world = diverted.start();
    world.ping().refused(403, "private_address");
    world.upstream.assert_untouched();
}

#[test]
fn allow_private_never_opens_the_gateway_s_own_ports() {
    let mut world = Setup::new().start();
    let metrics = world.gateway.metrics.clone();
    world.move_to("http", &metrics);
    world.add_tool(json!({"name": "peek", "method": "GET", "url": format!("http://{metrics}/metrics")}));
    world.config["egress"]["allow_private"] = json!(["127.0.0.1"]);
    world.reload();
    world.call("peek", json!({})).refused(403, "private_address");
}

#[test]
fn names_are_cached_for_their_ttl_and_then_resolved_again() {
    let setup = named("api.test");
    setup.dns.set("api.test", &["127.0.0.1"], 3600);
    let world = setup.start();
    (0..3).for_each(|_| drop(world.ping().ok()));
    assert_eq!(world.dns.asked(), ["api.test"]);

    let setup = named("api.test");
    setup.dns.set("api.test", &["127.0.0.1"], 1);
    let world = setup.start();
    world.ping().ok();
    world.dns.set("api.test", &["127.0.0.2"], 1);
    eventually("the new address, where nothing listens", || (world.ping().status == 502).then_some(()));
}

#[test]
fn the_hosts_file_comes_before_dns() {
    let mut setup = named("api.test");
    setup.dir.write("hosts", "\u{feff}127.0.0.1 API.test\r\n");
    setup.config["egress"]["hosts_file"] = json!("hosts");
    let world = setup.start();
    world.ping().ok();
    assert_eq!(world.dns.asked(), [""; 0]);
}

#[test]
fn a_dead_address_falls_back_to_the_next() {
    let setup = named("api.test");
    setup.dns.set("api.test", &["127.0.0.2", "127.0.0.3", "127.0.0.1"], 60);
    let world = setup.start();
    world.write().ok();
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn the_secret_goes_only_over_verified_tls() {
    let mut setup = Setup::new();
    let impostors =
        [Upstream::start(&Ca::new(), Protocol::Http1), Upstream::start_as(&setup.ca, Protocol::Http1, &["other.test"])];
    for impostor in &impostors {
        setup.config["egress"]["connect_to"]["api.test:443"] = impostor.address.to_string().into();
        let gateway = Gateway::start(setup.save());
        assert_contains(
            &gateway.call(&World::token(json!({})), "api", "ping", json!({})).refused(502, "upstream_failed"),
            "TLS",
        );
        assert_eq!((impostor.connections(), impostor.requests().len()), (1, 0));
    }
}

#[test]
fn a_connection_is_not_shared_between_server_names() {
    let mut setup = Setup::new();
    let only_api = Upstream::start_as(&setup.ca, Protocol::Http2, &["api.test"]);
    setup.config["egress"]["connect_to"] =
        json!({"api.test": only_api.address.to_string(), "other.test": only_api.address.to_string()});
    setup.connector["hosts"] = json!(["api.test", "other.test"]);
    setup.add_tool(json!({"name": "other", "method": "GET", "url": "https://other.test/"}));
    let world = setup.start();
    world.ping().ok();
    world.call("other", json!({})).refused(502, "upstream_failed");
    assert_eq!(only_api.requests().len(), 1);
}

#[test]
fn the_system_s_roots_are_trusted() {
    let mut setup = Setup::new();
    setup.config["egress"]["extra_roots"] = json!([]);
    setup.dir.env.insert("SSL_CERT_FILE".into(), "ca.pem".into());
    setup.start().ping().ok();
}

#[test]
fn plain_http_is_only_for_a_host_in_allow_private() {
    let mut setup = Setup::over(Protocol::Plain);
    setup.move_to("http", &setup.upstream.address.to_string());
    assert_contains(&setup.save().keyhatch(&["check"]).stderr, "without TLS");
    setup.config["egress"]["allow_private"] = json!(["127.0.0.1"]);
    setup.start().ping().ok();

    let mut setup = Setup::new();
    setup.connector["hosts"] = json!(["api.test", "plain.test:80"]);
    setup.upstream.respond(|_| Reply::redirect(302, "http://plain.test/"));
    let world = setup.start();
    assert_contains(&world.ping().refused(403, "host_not_allowed"), "without TLS");
    assert_eq!(world.dns.asked(), [""; 0]);
}

#[test]
fn the_operator_s_timeout_holds_for_a_slow_connector() {
    let mut setup = Setup::new();
    setup.config["egress"]["timeouts"] = json!({"answer": "50ms"});
    setup.connector["timeout"] = "10m".into();
    setup.upstream.respond(|_| {
        std::thread::sleep(Duration::from_secs(2));
        Reply::new(200, "")
    });
    assert_eq!(setup.start().ping().status, 504);
}

#[test]
fn each_stage_times_out() {
    let start = |mut setup: Setup, stage: &str| {
        setup.config["egress"]["timeouts"] = json!({stage: "300ms"});
        setup.start()
    };
    assert_contains(&start(named("silent.test"), "dns").ping().refused(504, "upstream_timeout"), "looking up");

    let (mut setup, mute) = (Setup::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    setup.config["egress"]["connect_to"]["api.test:443"] = mute.local_addr().unwrap().to_string().into();
    assert_contains(&start(setup, "connect").ping().refused(504, "upstream_timeout"), "connecting");

    let (mut setup, authority) = (Setup::new(), mute.local_addr().unwrap().to_string());
    setup.move_to("http", &authority);
    setup.config["egress"]["allow_private"] = json!(["127.0.0.1"]);
    let unread = json!({"project": "p", "title": "x".repeat(15 << 20)});
    start(setup, "send").call("create_ticket", unread).refused(504, "upstream_timeout");

    let world = start(Setup::new(), "answer");
    world.upstream.respond(|_| {
        std::thread::sleep(Duration::from_secs(20));
        Reply::new(200, "late")
    });
    assert_contains(&world.write().refused(504, "upstream_timeout"), "may have happened");

    let world = start(Setup::new(), "idle");
    let rest = world.upstream.respond_stream(&[]);
    rest.send("first\n");
    assert!(!world.ping().complete);
    assert_eq!(world.records(1)[0]["outcome"], "upstream_timeout");
}

#[test]
fn a_read_is_sent_again_on_a_stale_connection_and_a_write_never_is() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let mut setup = Setup::over(protocol);
        setup.add_tool(json!({"name": "revoke", "method": "GET", "url": "https://api.test/revoke", "kind": "write"}));
        let world = setup.start();
        let hang_up_once = || {
            world.ping().ok();
            let count = AtomicUsize::new(0);
            world.upstream.respond(move |_| {
                if count.fetch_add(1, Ordering::SeqCst) == 0 { Reply::hang_up() } else { Reply::new(200, "") }
            });
        };
        hang_up_once();
        world.call("get_ticket", json!({"project": "web", "id": 1})).ok();
        hang_up_once();
        world.write().refused(502, "upstream_failed");
        hang_up_once();
        world.call("revoke", json!({})).refused(502, "upstream_failed");
        let targets: Vec<_> =
            world.upstream.requests().into_iter().map(|seen| seen.target).filter(|target| target != "/ping").collect();
        assert_eq!(targets, ["/projects/web/tickets/1", "/projects/web/tickets/1", "/projects/web/tickets", "/revoke"]);
    }
}
