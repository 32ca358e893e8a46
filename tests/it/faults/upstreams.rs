//! Upstreams that fail after they have read a write.

use super::faulty_upstream::FaultyUpstream;
use super::*;
use crate::proxy::exchange;

fn write(world: &World, title: &str) -> TestResponse {
    call_faulty(&Client::new(&world.gateway, json!({})), "faulty_write", json!({"title": title}))
}

fn call_faulty(client: &Client, tool: &str, args: Value) -> TestResponse {
    client.call_marked(&rand::random::<u64>().to_string(), tool, args).unwrap()
}

/// The other workspace reads and writes at the same upstream during `event`. No fault of this one's may touch it.
fn beside_a_neighbour(world: &World, faulty: &FaultyUpstream, event: impl FnOnce()) {
    let neighbour = Client::new(&world.gateway, json!({"ws": "neighbour"}));
    let work = |_| {
        call_faulty(&neighbour, "faulty_write", json!({"title": "healthy"})).ok();
        call_faulty(&neighbour, "faulty_read", json!({})).ok();
        pause(30);
    };
    under_load(&[&work], event);
    assert_shared_and_kept_apart(&faulty.requests(), 1);
}

/// Each fault occurs on a pooled connection, and the write after it must work.
fn assert_each_is_survived(protocol: Protocol, faults: &[&str], (status, code): (u16, &str)) {
    let mut setup = fixture();
    setup.config["egress"]["timeouts"] = json!({"answer": if status == 504 { "1500ms" } else { "60s" }});
    let faulty = FaultyUpstream::start(&mut setup, protocol);
    let (world, mut sent) = (setup.start(), vec!["healthy"]);
    beside_a_neighbour(&world, &faulty, || {
        write(&world, "healthy").ok();
        for fault in faults.iter().cycle().take(faults.len() * sized(1, 5)) {
            assert_contains(&write(&world, fault).refused(status, code), "may have happened");
            write(&world, "healthy").ok();
            sent.extend([fault, "healthy"]);
        }
    });
    assert_eq!(faulty.received(), sent);
    let records = world.records(faulty.requests().len());
    for (record, title) in records.iter().filter(|record| record["workspace"] == "acme").zip(sent) {
        assert_eq!(record["outcome"], if title == "healthy" { "ok" } else { "unknown" });
    }
}

#[test]
fn a_reset_or_a_broken_answer_to_a_write_is_an_error_and_the_write_is_not_sent_again() {
    assert_each_is_survived(Protocol::Http1, &["reset", "garbage"], (502, "upstream_failed"));
    let faults = ["reset", "garbage", "data-on-stream-0", "bad-hpack", "oversized-frame", "goaway-after"];
    assert_each_is_survived(Protocol::Http2, &faults, (502, "upstream_failed"));
}

#[test]
fn a_write_that_the_server_did_not_process_is_sent_again_a_few_times() {
    for fault in ["refused-stream", "goaway"] {
        let mut setup = fixture();
        let faulty = FaultyUpstream::start(&mut setup, Protocol::Http2);
        let world = setup.start();
        let once = format!("{fault} once");
        beside_a_neighbour(&world, &faulty, || {
            write(&world, &once).ok();
            assert_contains(&write(&world, fault).refused(502, "upstream_failed"), "did not process");
        });
        assert_eq!(faulty.received(), [&[&*once; 2][..], &[fault; 11]].concat());
    }
}

#[test]
fn a_head_that_stalls_or_trickles_times_out_and_its_connection_is_not_used_again() {
    std::thread::scope(|scope| {
        for protocol in [Protocol::Http1, Protocol::Http2] {
            scope.spawn(move || assert_each_is_survived(protocol, &["stall", "trickle"], (504, "upstream_timeout")));
        }
    });
}

#[test]
fn a_body_that_trickles_arrives_whole_however_long_it_takes() {
    let mut setup = fixture();
    setup.config["egress"]["timeouts"] = json!({"answer": "1500ms", "idle": "1500ms"});
    let world = setup.start();
    let rest = world.upstream.respond_stream(&[]);
    std::thread::spawn(move || {
        for byte in SECRET.bytes() {
            rest.send(vec![byte]);
            pause(60);
        }
    });
    assert_eq!(world.write().ok().body, "*".repeat(SECRET.len()));
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn a_pooled_connection_closed_just_before_use_fails_no_read_and_repeats_no_write() {
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let mut setup = fixture();
        let faulty = FaultyUpstream::start(&mut setup, protocol);
        let world = setup.start();
        for round in 0..3 {
            write(&world, &format!("close earlier {round}")).ok();
            pause(100);
        }
        // With no pause, the close races the next call.
        let (rounds, mut confirmed) = (sized(20, 500), Vec::new());
        beside_a_neighbour(&world, &faulty, || {
            for round in 0..rounds {
                for title in [format!("close first {round}"), format!("close second {round}")] {
                    match write(&world, &title) {
                        response if response.status == 200 => confirmed.push(title),
                        response => assert_contains(&response.refused(502, "upstream_failed"), "may have happened"),
                    }
                }
                call_faulty(&Client::new(&world.gateway, json!({})), "faulty_read", json!({})).ok();
            }
        });
        let mut writes = faulty.received();
        writes.retain(|title| title != "read");
        assert_eq!(std::collections::HashSet::<_>::from_iter(&writes).len(), writes.len());
        assert!(confirmed.iter().all(|title| writes.contains(title)));
        println!("{protocol:?}: {} of {} writes lost the race with a close", 2 * rounds - confirmed.len(), 2 * rounds);
    }
}

#[test]
fn a_bomb_in_answer_to_a_write_is_never_held_whole() {
    let mut setup = fixture();
    setup.connector["error_when"] = json!({"pointer": "/error"});
    setup.add_tool(json!({"name": "pick", "method": "POST", "url": "https://api.test/pick", "select": ".id"}));
    let world = setup.start();
    let respond_with = |encoding: &'static str, bytes: Vec<u8>| {
        world.upstream.respond(move |_| {
            let reply = Reply::new(200, bytes.clone());
            reply.header("content-encoding", encoding).header("content-type", "application/json")
        });
    };
    // 16 GiB.
    respond_with("zstd", zstd::encode_all(&vec![b' '; 16 << 20][..], 1).unwrap().repeat(1024));
    world.call("pick", json!({})).refused(502, "upstream_failed");
    let mut unread = crate::proxy::dial(&world);
    let request = format!("POST /to/api/projects/p/tickets HTTP/1.1\nHost: x\nX-Api-Key: {}\n", world.token);
    let request = request + "Content-Type: application/json\nContent-Length: 13\n\n{\"title\":\"t\"}";
    assert_eq!(exchange(&mut unread, &request).status, 200);
    pause(300);
    drop(unread);

    // Well-formed streams that ask their reader for a window of 1 GiB.
    for (encoding, bytes) in [("zstd", &[0x28, 0xb5, 0x2f, 0xfd, 0, 0xa0, 9, 0, 0, b'1'][..]), ("br", &[0x11, 0xde])] {
        respond_with(encoding, bytes.into());
        world.write().refused(502, "upstream_failed");
    }
    world.records(4);
    assert_eq!(world.upstream.requests().len(), 4);
    assert!(usage(&world.gateway).peak_mib < 160., "{:?}", usage(&world.gateway));
}
