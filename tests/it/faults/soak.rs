//! A steady mix of calls that end well and badly, with memory and open files watched.

use std::io::Write;

use rustix::process::Signal;

use super::faulty_upstream::FaultyUpstream;
use super::*;
use crate::proxy::{client, dial, exchange, gateway_ca, tls};

const SAMPLES: u32 = 40;

/// The traffic of one command: 14 calls, on five connections that end in different ways.
fn one_command(world: &World, ca: &str, number: usize) {
    let claims = |mode| json!({"ws": WORKSPACES[number % 2], "cmd": format!("cmd_{number}"), "mode": mode});
    let guest = Client::new(&world.gateway, claims("live"));
    let (token, name) = (&guest.token, |what: &str| format!("{what}-{number}"));
    (0..5).for_each(|_| drop(guest.read().unwrap().ok()));
    guest.write(&name("soak")).unwrap().ok();
    guest.call("nothing", json!({})).unwrap().refused(403, "not_granted");
    let fault = ["reset", "bad-hpack", "refused-stream"][number % 3];
    guest.call_marked(&name(fault), "faulty_write", json!({"title": fault})).unwrap().refused(502, "upstream_failed");
    guest.call_marked(&name("after"), "faulty_read", json!({})).unwrap().ok();
    Client::new(&world.gateway, claims("mock")).call("ping", json!({})).unwrap().ok();

    for (host, trusted) in [("api.test", ca), ("files.test", &world.ca.pem())] {
        let mut socket = dial(world);
        exchange(&mut socket, &format!("CONNECT {host}:443 HTTP/1.1\nProxy-Authorization: Bearer {token}\n\n")).ok();
        let mark = guest.mark(&name(host));
        let request = format!("GET /ping HTTP/1.1\nHost: {host}\n{MARK_HEADER}: {mark}\n\n");
        guest.check(Some(&mark), &exchange(&mut tls(socket, client(trusted), host), &request).ok());
    }

    let mut socket = dial(world);
    exchange(&mut socket, "GET /to/api/ping HTTP/1.1\nHost: x\n\n").refused(401, "token_invalid");
    // Nobody reads the answer to this one, and it must not go to a later call.
    let headers = format!("X-Api-Key: {token}\r\n{MARK_HEADER}: {}", guest.mark(&name("abandoned")));
    write!(socket, "GET /to/api/ping HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n").unwrap();
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[test]
fn a_soak_holds_memory_and_open_files_flat() {
    let (length, rest) = sized((Duration::from_secs(6), 0), (Duration::from_secs(20 * 60), 500));
    let mut setup = fixture();
    let faulty = FaultyUpstream::start(&mut setup, Protocol::Http2);
    for workspace in WORKSPACES {
        setup.config["workspaces"][workspace]["allow"] = json!(["files.test"]);
    }
    let mut world = setup.start();
    let (ca, began, mut commands, mut samples) = (gateway_ca(&world), Instant::now(), 0, Vec::new());
    for sample in 1..=SAMPLES {
        if sample % sized(10, 1) == 0 {
            world.gateway.process.signal(Signal::HUP);
        }
        loop {
            race(2, |side| one_command(&world, &ca, commands + side));
            commands += 2;
            pause(rest);
            if began.elapsed() >= length * sample / SAMPLES {
                break;
            }
        }
        samples.push(usage(&world.gateway));
    }
    for gauge in ["keyhatch_guest_connections", "keyhatch_calls_in_flight"] {
        eventually(gauge, || (metric(&world.gateway, gauge) == 0).then_some(()));
    }
    world.gateway.stop();
    let records = assert_writes_add_up(&world);
    assert_shared_and_kept_apart(&world.upstream.requests(), 2);
    assert_shared_and_kept_apart(&faulty.requests(), 1);

    let quarters = |of: fn(&Usage) -> f64| -> Vec<f64> {
        samples.chunks(samples.len() / 4).map(|quarter| median(quarter.iter().map(of)).round()).collect()
    };
    let (memory, files) = (quarters(|usage| usage.resident_mib), quarters(|usage| usage.files as f64));
    let figures = format!("by quarter, MiB {memory:?} and open files {files:?}");
    println!("a soak of {length:?}: {commands} commands, {} records; {figures}", records.len());
    // The first quarter fills caches. Six seconds do not fill them, so only a gross leak of memory shows in those.
    // Nor do they outlast the idle connections that each reload leaves behind.
    assert!(memory[3] <= memory[1] + sized(24., 6.) && files[3] <= files[1] + sized(20., 8.), "{figures}");
}
