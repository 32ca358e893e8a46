//! Many approvals, and many guests that wait for them.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;

#[test]
fn approvals_listed_together_each_show_what_was_read_before_them() {
    let world = gated().start();
    let other = World::token(json!({"cmd": "cmd_2"}));
    let mut read = 0;
    for (reads, title) in [(0, "First"), (3, "Second"), (101, "Third")] {
        for _ in 0..reads {
            read += 1;
            world.call("get_ticket", json!({"project": "web", "id": read})).ok();
        }
        world.call("get_ticket", json!({})).refused(422, "invalid_args");
        pending(file_ticket(&world, &world.token, title));
        world.ping_with(&other).ok();
        pending(file_ticket(&world, &other, &format!("{title} of another")));
    }
    assert_eq!(listed(&world, "approvals", "read_before_count"), [0, 1, 3, 2, 104, 3]);
    let last = listed(&world, "approvals", "read_before").remove(4);
    let paths: Vec<_> = last.as_array().unwrap().iter().map(|call| call["path"].as_str().unwrap()).collect();
    assert_eq!(paths, Vec::from_iter((5..=104).map(|id| format!("/projects/web/tickets/{id}"))));
}

#[test]
fn a_page_ends_early_when_its_arguments_have_many_values() {
    let mut setup = gated();
    setup.add_tool(json!({"name": "plot", "method": "POST", "url": "https://api.test/plot", "input": {"properties": {"points": {}}}}));
    let world = setup.start();
    let ids = [world.call("plot", json!({"points": vec![0; 270_000]})), world.write()].map(pending);
    let page = get(&world, "approvals");
    assert_eq!((page["items"].as_array().unwrap().len(), &page["next"]), (1, &json!(ids[0])));
    assert_eq!(listed(&world, &format!("approvals?after={}", ids[0]), "id"), [json!(ids[1])]);
}

#[test]
fn waiting_guests_take_no_threads() {
    const GUESTS: usize = 200;
    let mut setup = gated();
    setup.config["approvals"]["wait"] = json!("5m");
    setup.dir.env.insert("KEYHATCH_LOG".into(), "info".into());
    let world = setup.start();
    let wait_for = |title: &str| {
        let args = json!({"project": "web", "title": title});
        let body = json!({"verb": "call", "connector": "api", "tool": "create_ticket", "args": args}).to_string();
        let mut guest = TcpStream::connect(&world.gateway.guest).unwrap();
        let head = format!(
            "POST /connector HTTP/1.1\r\nhost: a\r\nconnection: close\r\nauthorization: Bearer {}",
            world.token
        );
        write!(guest, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        guest
    };
    let guests: Vec<_> = (0..GUESTS).map(|_| wait_for("Many")).collect();
    let all_in = format!("keyhatch_calls_in_flight {GUESTS}\n");
    eventually("the guests", || world.gateway.probe("/metrics").body.contains(&all_in).then_some(()));
    // A workspace's writes are stored in order, so once this one is pending, all the others are too.
    let _last = wait_for("Last");
    eventually("the last", || (listed(&world, "approvals", "id").len() == 2).then_some(()));

    decide(&world, &first_pending(&world), "deny", Value::Null).ok();
    for mut guest in guests {
        let mut response = String::new();
        guest.read_to_string(&mut response).unwrap();
        assert_contains(&response, "approval_denied");
    }
    // An idle thread of the blocking pool lives for ten seconds, so any that was used is still counted.
    let threads = std::fs::read_dir(format!("/proc/{}/task", world.gateway.process.0.id())).unwrap().count();
    assert!(threads < 25, "{threads} threads");
    world.upstream.assert_untouched();
}
