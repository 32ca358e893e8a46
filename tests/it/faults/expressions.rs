//! jq expressions that never end, or that need too much memory or stack.

use std::io::Write;
use std::net::TcpStream;

use super::*;
use crate::proxy::{dial, exchange};

/// Each is harmless where `n` is 1.
const RUNAWAYS: [(&str, &str); 6] = [
    ("until(. == 1; .)", "took more than 3 s"),
    ("def depth: if . == 1 then 1 else 1 + (. - 1 | depth) end; depth", "recurses too deeply"),
    (r#""x" * . | length"#, "256 MiB"),
    ("[range([., 100000] | min) | [range(.) | [.]]] | length", "the expression"),
    (r#"reduce range(.) as $_ ("x"; . + .) | length"#, "256 MiB"),
    (r#"([., 50000] | min) as $n | "a" * $n | [scan("a{1,900}b|a")] | length"#, "took more than 3 s"),
];
const LOOP: &str = RUNAWAYS[0].0;
const HUGE: u64 = 10_000_000_000;

/// The tools `shape0`, `select0` and so on run each of `expressions` on their argument `n`.
fn with_expressions(expressions: &[&str]) -> World {
    let mut setup = capped_at_a_gibibyte();
    let input = json!({"properties": {"n": {"type": "integer"}}});
    for (index, code) in expressions.iter().enumerate() {
        let tool = |kind| {
            let url = format!("https://api.test/{kind}");
            json!({"name": format!("{kind}{index}"), "method": "GET", "url": url, "input": input})
        };
        let (mut shaping, mut selecting) = (tool("shape"), tool("select"));
        shaping["shape"] = json!({"value": format!(".n | {code}")});
        selecting["select"] = format!("$args.n | {code}").into();
        [shaping, selecting].into_iter().for_each(|tool| setup.add_tool(tool));
    }
    setup.start()
}

/// The folders in `/proc` of the gateway's living children.
fn workers(world: &World) -> Vec<String> {
    let parent = format!("PPid:\t{}\n", world.gateway.process.0.id());
    let folders = std::fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let is_worker = |folder: &String| {
        let status = std::fs::read_to_string(format!("{folder}/status")).unwrap_or_default();
        status.contains(&parent) && !status.contains("State:\tZ")
    };
    folders.filter(is_worker).collect()
}

fn begin_looping(world: &World, tool: &str) -> TcpStream {
    let body = json!({"verb": "call", "connector": "api", "tool": tool, "args": {"n": 2}}).to_string();
    let (token, length, mut socket) = (&world.token, body.len(), dial(world));
    let head =
        format!("POST /connector HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}");
    socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    socket
}

/// Gives the refusal and the number of calls made. On a busy machine the wall-clock timeout can end a worker before it
/// reaches its limit on processor time. That proves nothing about the limit, so the call is repeated.
fn call_runaway(world: &World, tool: &str) -> (TestResponse, usize) {
    let mut calls = (1..=4).map(|count| (world.call(tool, json!({"n": HUGE})), count));
    calls.find(|(response, _)| !response.body.contains("did not end within")).expect("no limit stopped the worker")
}

fn shaped_requests(world: &World) -> Vec<String> {
    world
        .upstream
        .requests()
        .into_iter()
        .map(|seen| seen.target)
        .filter(|target| target.starts_with("/shape"))
        .collect()
}

#[test]
fn a_shape_that_runs_away_fails_alone_and_sends_nothing() {
    let world = with_expressions(&RUNAWAYS.map(|(code, _)| code));
    while_a_neighbour_works(&world, "runaway expressions", || {
        for (index, (_, cause)) in RUNAWAYS.into_iter().enumerate() {
            let tool = format!("shape{index}");
            assert_contains(&call_runaway(&world, &tool).0.refused(422, "invalid_args"), cause);
            world.call(&tool, json!({"n": 1})).ok();
        }
    });
    assert_eq!(shaped_requests(&world).len(), RUNAWAYS.len());
    world.gateway.probe("/healthz").ok();
}

#[test]
fn a_select_that_runs_away_fails_alone() {
    let world = with_expressions(&RUNAWAYS.map(|(code, _)| code));
    let mut sent = 0;
    for (index, (_, cause)) in RUNAWAYS.into_iter().enumerate().take(3) {
        let tool = format!("select{index}");
        let (response, calls) = call_runaway(&world, &tool);
        assert_contains(&response.refused(502, "upstream_failed"), cause);
        assert_eq!(world.call(&tool, json!({"n": 1})).ok().body, "1");
        sent += calls + 1;
    }
    assert_eq!(world.upstream.requests().len(), sent);
}

#[test]
fn explain_keeps_to_the_same_limits() {
    let world = with_expressions(&[RUNAWAYS[1].0]);
    let explain =
        |n: u64| world.dir.keyhatch(&["explain", "--workspace", "acme", "api", "shape0", &json!({"n": n}).to_string()]);
    assert_contains(&explain(3).ok().stdout, "/shape?value=3");
    let refused = explain(HUGE);
    assert!(refused.code == 3 && refused.stdout.contains("recurses too deeply"), "{refused:?}");
}

#[test]
fn one_workspace_has_one_worker_and_its_expressions_end_when_their_guests_leave() {
    let world = with_expressions(&[LOOP]);
    let guests = Vec::from_iter((0..12).map(|index| begin_looping(&world, ["shape0", "select0"][index % 2])));
    eventually("a worker", || workers(&world).pop());
    assert_eq!(workers(&world).len(), 1);
    Client::new(&world.gateway, json!({"ws": "neighbour"})).call("shape0", json!({"n": 1})).unwrap().ok();
    drop(guests);
    // One that ran to its limit or waited for its turn would have another outcome.
    let stopped = world.records(13).into_iter().filter(|record| record["outcome"] == "unavailable").count();
    assert!(stopped >= 9, "{stopped}");
    let is_running = |folder: &String| {
        let threads = std::fs::read_dir(format!("{folder}/task")).into_iter().flatten().flatten();
        threads
            .filter_map(|thread| std::fs::read_to_string(thread.path().join("stat")).ok())
            .any(|stat| stat.contains(") R "))
    };
    eventually("the loops to end", || (!workers(&world).iter().any(is_running)).then_some(()));
    assert_eq!(shaped_requests(&world), ["/shape?value=1"]);
}

#[test]
fn a_loop_does_not_hold_up_a_stop() {
    let mut world = with_expressions(&[LOOP]);
    let mut guest = begin_looping(&world, "shape0");
    let worker = eventually("a worker", || workers(&world).pop());
    world.gateway.stop();
    assert_contains(&exchange(&mut guest, "").refused(503, "unavailable"), "stopping");
    let status = || std::fs::read_to_string(format!("{worker}/status"));
    eventually("the worker to end", || (!status().is_ok_and(|status| !status.contains("State:\tZ"))).then_some(()));
    world.upstream.assert_untouched();
}

#[test]
fn a_worker_has_no_environment_and_is_replaced_if_it_dies() {
    let world = with_expressions(&["."]);
    let worker = eventually("an idle worker", || {
        world.call("shape0", json!({"n": 1})).ok();
        workers(&world).pop()
    });
    // Only root may read this of a process that cannot be dumped.
    assert_eq!(std::fs::read(format!("{worker}/environ")).unwrap_or_default(), b"");
    let id = rustix::process::Pid::from_raw(worker["/proc/".len()..].parse().unwrap()).unwrap();
    rustix::process::kill_process(id, rustix::process::Signal::KILL).ok();
    eventually("it to die", || workers(&world).is_empty().then_some(()));
    eventually("a new worker", || (world.call("shape0", json!({"n": 2})).status == 200).then_some(()));
    assert_eq!(world.upstream.last().target, "/shape?value=2");
}

#[test]
fn deep_code_does_not_overflow_the_stack_at_load() {
    let mut setup = capped_at_a_gibibyte();
    let mut check = |code: String| {
        setup.connector["tools"][2]["select"] = code.into();
        setup.save().keyhatch(&["check"])
    };
    for code in ["[".repeat(8000) + &"]".repeat(8000), "-".repeat(16_000) + "1", ".|".repeat(8000) + "."] {
        check(code).ok();
    }
    for (code, cause) in [("(".repeat(16_000), "invalid jq"), ("(".repeat(1 << 20), "longer than 16 KiB")] {
        let output = check(code);
        assert!(output.code == 1 && output.stderr.contains(cause), "{}", output.code);
    }
}
