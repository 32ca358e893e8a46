//! One hostile guest beside another workspace, on a gateway with a low limit on open files.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use super::faulty_upstream::{self, END_HEADERS, END_STREAM, FaultyUpstream, frame};
use super::*;
use crate::proxy::{client, connect, dial, exchange, gateway_ca, has_ended, tls};

const FILES: usize = 1000;
const SHARE: usize = FILES / 5;

fn with_few_files() -> Setup {
    let own = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: own.maximum, ..own }).unwrap();
    let mut setup = fixture();
    set_ulimits(&mut setup.dir, &format!("-n {FILES}"));
    setup
}

fn shim_request(token: &str, length: usize, body: &str) -> String {
    format!("POST /connector HTTP/1.1\nHost: x\nAuthorization: Bearer {token}\nContent-Length: {length}\n\n{body}")
}

fn list_request(token: &str) -> String {
    shim_request(token, 15, r#"{"verb":"list"}"#)
}

/// The gateway may have closed the connection already.
fn begin(world: &World, request: &str) -> TcpStream {
    let mut socket = dial(world);
    socket.write_all(request.replace('\n', "\r\n").as_bytes()).ok();
    socket
}

fn assert_all_is_given_back(world: &World) {
    eventually("every connection to end", || (metric(&world.gateway, "keyhatch_guest_connections") == 0).then_some(()));
    assert_eq!(exchange(&mut dial(world), &list_request(&world.token)).status, 200);
    assert!(!world.dir.read("serve.log").contains("cannot accept"), "the gateway ran out of files");
    println!("  peak memory {:.0} MiB", usage(&world.gateway).peak_mib);
}

#[test]
fn idle_connections_and_slow_heads_make_way_for_others() {
    let (world, count) = (with_few_files().start(), sized(2000, 8000));
    let mut kept = dial(&world);
    exchange(&mut kept, &list_request(&World::token(json!({"ws": "neighbour"})))).ok();
    let starts = ["", "POST /connector HTTP/1.1\nX-Slow: ", "GET /nh HTTP/1.1\nHost: x\n\n"];
    let sockets = while_a_neighbour_works(&world, &format!("{count} idle or slow connections"), || {
        let mut sockets = Vec::new();
        for number in 0..count {
            sockets.push(begin(&world, starts[if number % 100 == 99 { 2 } else { number % 2 }]));
            // The limit on unauthenticated connections is a 20th of the default, so give a neighbour time to send.
            if number % 2 == 0 {
                pause(1);
            }
        }
        for _ in 0..3 {
            sockets.iter_mut().skip(1).step_by(2).for_each(|socket| drop(socket.write_all(b"a")));
            pause(100);
        }
        sockets
    });
    assert!(has_ended(&mut &sockets[0]));
    assert!(usage(&world.gateway).files < 2 * SHARE);
    exchange(&mut kept, &list_request(&World::token(json!({"ws": "neighbour"})))).ok();
    drop((sockets, kept));
    assert_all_is_given_back(&world);
}

#[test]
fn a_workspace_that_holds_its_connections_open_fills_only_its_own_share() {
    let (world, count) = (with_few_files().start(), sized(1200, 8000));
    let sockets = while_a_neighbour_works(&world, &format!("{count} connections with a token"), || {
        let mut sockets = Vec::new();
        for number in 0..count {
            let (mut socket, token) = (dial(&world), World::token(json!({"cmd": format!("cmd_{}", number % 7)})));
            let response = exchange(&mut socket, &list_request(&token));
            if number < SHARE {
                response.ok();
            } else {
                assert_contains(&response.refused(429, "rate_limited"), &format!("{SHARE} connections"));
            }
            if number % 2 == 0 {
                socket.write_all(shim_request(&token, 100, "{").replace('\n', "\r\n").as_bytes()).unwrap();
            }
            sockets.push(socket);
        }
        sockets
    });
    world.write().refused(429, "rate_limited");
    assert!(!writes_received(&world.upstream).contains_key("web"));
    drop(sockets);
    assert_all_is_given_back(&world);
}

#[test]
fn unfinished_bodies_take_only_their_workspace_s_share_of_memory() {
    let mut setup = with_few_files();
    setup.config["limits"]["max_buffered_bytes"] = json!("16MiB");
    let (world, mebibyte) = (setup.start(), vec![b' '; 1 << 20]);
    let large = json!({"project": "large", "title": "x".repeat(9 << 20)});
    let sockets = while_a_neighbour_works(&world, "100 unfinished bodies of 4 MiB", || {
        let unfinished = |_| {
            let mut socket = begin(&world, &shim_request(&world.token, 5 << 20, ""));
            (0..4).try_for_each(|_| socket.write_all(&mebibyte)).ok();
            socket
        };
        (0..100).map(unfinished).collect::<Vec<_>>()
    });
    assert!(usage(&world.gateway).peak_mib < 200., "{:?}", usage(&world.gateway));
    assert_contains(&world.call("create_ticket", large.clone()).refused(429, "rate_limited"), "large requests");
    world.ping().ok();
    assert!(!writes_received(&world.upstream).contains_key("large"));
    drop(sockets);
    assert_all_is_given_back(&world);
    let client = Client::new(&world.gateway, json!({"mode": "mock"}));
    (0..2).for_each(|_| drop(client.call("create_ticket", large.clone()).unwrap().ok()));
}

#[test]
fn rapid_http2_resets_start_no_more_calls_than_the_workspace_s_share() {
    let mut setup = with_few_files();
    let faulty = FaultyUpstream::start(&mut setup, Protocol::Http1);
    let (world, tunnels) = (setup.start(), sized(12, 200));
    let mut config = client(&gateway_ca(&world));
    config.alpn_protocols = vec![b"h2".into()];
    // `POST https://other.test/`, with a type.
    let head = [&[0x83, 0x87, 0x84, 0x01, 10][..], b"other.test", &[0x0f, 0x10, 16], b"application/json"].concat();
    let open = |stream| {
        let body = frame(faulty_upstream::DATA, END_STREAM, stream, br#"{"title":"stall"}"#);
        [frame(faulty_upstream::HEADERS, END_HEADERS, stream, &head), body].concat()
    };
    let reset = |stream| frame(faulty_upstream::RST_STREAM, 0, stream, &8u32.to_be_bytes());
    let what = format!("{tunnels} tunnels of up to 1,000 HTTP/2 resets");
    let sockets: Vec<_> = (0..tunnels).map(|_| connect(&world, "other.test:443").0).collect();
    while_a_neighbour_works(&world, &what, || {
        for (number, socket) in sockets.into_iter().enumerate() {
            let mut tunnel = tls(socket, config.clone(), "other.test");
            let mut flood = || {
                tunnel.write_all(&[faulty_upstream::PREFACE, &frame(faulty_upstream::SETTINGS, 0, 0, &[])].concat())?;
                for first in (1..2000).step_by(100) {
                    let streams = (first..first + 100).step_by(2);
                    // The HTTP/2 library handles an immediate reset. A later one arrives while its call is running.
                    if number % 2 == 0 {
                        tunnel.write_all(&streams.flat_map(|id| [open(id), reset(id)].concat()).collect::<Vec<_>>())?;
                    } else {
                        tunnel.write_all(&streams.clone().flat_map(open).collect::<Vec<_>>())?;
                        pause(20);
                        tunnel.write_all(&streams.flat_map(reset).collect::<Vec<_>>())?;
                    }
                }
                tunnel.sock.shutdown(std::net::Shutdown::Write)?;
                tunnel.read_to_end(&mut Vec::new())
            };
            flood().ok();
        }
        eventually("calls to pile up", || (faulty.received().len() >= SHARE / 4).then_some(()));
    });
    let started = faulty.received().len();
    assert!(started <= SHARE && metric(&world.gateway, "keyhatch_calls_in_flight") <= SHARE, "{started} calls");
    assert!(!world.dir.read("serve.log").contains("cannot accept"), "the gateway ran out of files");
    println!("  {started} calls reached the upstream; peak memory {:.0} MiB", usage(&world.gateway).peak_mib);
}

#[test]
fn floods_of_refused_mock_and_allowed_calls_leave_few_records() {
    const ALLOWANCE: usize = 100;
    let (mut setup, calls) = (with_few_files(), sized(3000, 100_000));
    let plain = Upstream::start(&setup.ca, Protocol::Plain);
    setup.config["limits"]["free_calls"] = format!("{ALLOWANCE}/day").into();
    setup.config["egress"]["connect_to"]["files.test:80"] = plain.address.to_string().into();
    setup.config["workspaces"]["acme"]["allow"] = json!(["files.test"]);
    let mut world = setup.start();
    let (token, long) = (&world.token, "a".repeat(2000));
    let call = r#"{"verb":"call","connector":"api","tool":"ping"}"#;
    let proxied =
        |host| format!("GET http://{host}/{long} HTTP/1.1\nHost: {host}\nProxy-Authorization: Bearer {token}\n\n");
    let requests = [
        shim_request("junk", call.len(), call),
        shim_request(&World::token(json!({"tools": ["api.get_ticket"]})), call.len(), call),
        proxied("nowhere.test"),
        shim_request(&World::token(json!({"mode": "mock"})), call.len(), call),
        proxied("files.test"),
    ];
    let (answered, began) = (AtomicUsize::new(0), Instant::now());
    while_a_neighbour_works(&world, &format!("a flood of {calls} calls on 50 connections"), || {
        std::thread::scope(|scope| {
            for request in requests.iter().cycle().take(50) {
                let (mut socket, answered) = (dial(&world), &answered);
                scope.spawn(move || {
                    let worked = (0..calls / 50).filter(|_| exchange(&mut socket, request).status == 200);
                    answered.fetch_add(worked.count(), Ordering::SeqCst);
                });
            }
        });
    });
    assert_eq!(answered.into_inner(), ALLOWANCE);
    assert!(plain.requests().len() <= ALLOWANCE);
    assert_contains(&connect(&world, "files.test:443").1.refused(429, "rate_limited"), "100/day");
    world.ping().ok();
    world.ping_with(&World::token(json!({"ws": "neighbour", "mode": "mock"}))).ok();
    world.gateway.stop();

    let (mut records, seconds) = (world.records_now(), began.elapsed().as_secs() as usize + 1);
    records.retain(|record| record["workspace"] != "neighbour");
    assert_eq!(records.iter().map(|record| record["count"].as_u64().unwrap() as usize).sum::<usize>(), calls + 2);
    let singly = 2 * 200 * (seconds / 60 + 1);
    assert!(records.len() <= ALLOWANCE + 1 + singly + requests.len() * (seconds + 1), "{} records", records.len());
    let stored = std::fs::metadata(world.dir.path("state/keyhatch.db")).unwrap().len();
    println!("  {} records in {seconds} s; the database, with the neighbour's, {} KiB", records.len(), stored >> 10);
}

#[test]
fn a_flood_of_writes_that_need_approval_queues_behind_itself_alone() {
    const FLOOD: usize = 150;
    let mut setup = with_few_files();
    setup.grant()["autonomous"] = json!(false);
    setup.config["workspaces"]["second"] = setup.config["workspaces"]["acme"].clone();
    let world = setup.start();
    let ask = |workspace: &str, number: usize| {
        let args = json!({"project": format!("held-{number}"), "title": "x".repeat(20_000)});
        let call = json!({"verb": "call", "connector": "api", "tool": "create_ticket", "args": args}).to_string();
        begin(&world, &shim_request(&World::token(json!({"ws": workspace})), call.len(), &call))
    };
    // Stop the gateway, so that it reads the whole flood at once, and the other workspace's write last.
    world.gateway.process.signal(Signal::STOP);
    let flood: Vec<_> = (0..FLOOD).map(|number| ask("acme", number)).collect();
    let mut last = ask("second", 0);
    world.gateway.process.signal(Signal::CONT);
    let id = while_a_neighbour_works(&world, &format!("{FLOOD} writes that need approval"), || {
        flood.into_iter().for_each(|mut socket| assert!([403, 429].contains(&exchange(&mut socket, "").status)));
        exchange(&mut last, "").json()["error"]["approval_id"].take()
    });
    let approvals = world.gateway.api("GET /api/approvals?limit=1000", Value::Null).ok().json()["items"].take();
    let created = |approval: &Value| approval["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let approvals = approvals.as_array().unwrap();
    let theirs = created(approvals.iter().find(|approval| approval["id"] == id).unwrap());
    let ahead = approvals.iter().filter(|approval| created(approval) < theirs).count();
    assert!(approvals.len() == 101 && ahead < 90, "{ahead} of {} approvals came first", approvals.len());
    assert!(writes_received(&world.upstream).keys().all(|name| name.starts_with("neighbour")));
}

#[test]
fn calls_that_never_leave_are_free_only_within_the_allowance() {
    let mut setup = fixture();
    setup.config["limits"] = json!({"free_calls": "3/day", "max_calls": 2});
    setup.config["egress"]["connect_to"]["api.test:443"] = json!("unknown.test:443");
    setup.dir.write(
        "open.json",
        json!({
            "schema": 1, "id": "open", "hosts": ["other.test"], "auth": {"type": "none"},
            "tools": [{"name": "ping", "method": "GET", "url": "https://other.test/"}],
        })
        .to_string(),
    );
    setup.config["connectors"] = json!(["api.json", "open.json"]);
    setup.config["workspaces"]["neighbour"]["connectors"] = json!([{"connector": "open", "tools": "*"}]);
    let world = setup.start();
    assert_eq!([(); 6].map(|()| world.write().status), [502, 502, 502, 502, 502, 403]);
    let token = World::token(json!({"ws": "neighbour"}));
    assert_eq!([(); 4].map(|()| world.gateway.call(&token, "open", "ping", json!({})).status), [200, 200, 200, 429]);
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
fn idle_connections_to_many_hosts_leave_files_for_others() {
    const HOSTS: usize = FILES + 100;
    let mut setup = with_few_files();
    let plain = Upstream::start(&setup.ca, Protocol::Plain);
    let port = plain.address.port();
    setup.dir.write("hosts", (0..HOSTS).map(|number| format!("127.0.0.1 h{number}.wild.test\n")).collect::<String>());
    setup.config["egress"]["hosts_file"] = json!("hosts");
    setup.config["egress"]["allow_private"] = json!(["api.test", "*.wild.test"]);
    setup.config["workspaces"]["acme"]["allow"] = json!([format!("*.wild.test:{port}")]);
    let world = setup.start();
    while_a_neighbour_works(&world, &format!("a call to each of {HOSTS} hosts"), || {
        let mut socket = dial(&world);
        for host in (0..HOSTS).map(|number| format!("h{number}.wild.test:{port}")) {
            let head = format!("Host: {host}\nProxy-Authorization: Bearer {}", world.token);
            exchange(&mut socket, &format!("GET http://{host}/ HTTP/1.1\n{head}\n\n")).ok();
        }
    });
    assert_eq!(plain.requests().len(), HOSTS);
    assert_all_is_given_back(&world);
}
