//! What calls hold in memory counts against their workspace's share, whatever its size on the wire.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};

use super::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

/// Each tool takes any value as `any`, and its path begins with `/slow`.
fn with_tools() -> Setup {
    let mut setup = capped_at_a_gibibyte();
    let tool = |name: &str, more: Value| {
        let mut tool = json!({"name": name, "method": "POST", "url": format!("https://api.test/slow/{name}")});
        tool["input"] = json!({"properties": {"any": {}}});
        tool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        tool
    };
    setup.add_tool(tool("json", json!({})));
    setup.add_tool(tool("form", json!({"body": "form"})));
    setup.add_tool(tool("styled", json!({"body": "form", "params": {"any": {"style": "json"}}})));
    setup.add_tool(tool("parts", json!({"body": "multipart"})));
    setup.add_tool(tool("graphql", json!({"graphql": "query"})));
    setup.add_tool(tool("query", json!({"params": {"any": {"in": "query", "style": "deepObject"}}})));
    setup.add_tool(tool("shaped", json!({"shape": {"any": r#""x" * .any"#}})));
    setup
}

fn with_a_share_of_16_mib() -> Setup {
    let mut setup = with_tools();
    setup.config["limits"]["max_args_bytes"] = json!("1MiB");
    setup.config["limits"]["max_buffered_bytes"] = json!("16MiB");
    setup
}

fn zeros(count: usize) -> String {
    format!("[{}0]", "0,".repeat(count - 1))
}

fn by_name(world: &World, token: &str, tool: &str, any: &str) -> TestResponse {
    world.gateway.post(token, format!(r#"{{"verb":"call","connector":"api","tool":"{tool}","args":{{"any":{any}}}}}"#))
}

fn is_limited(response: &TestResponse) -> bool {
    response.status == 429 || response.body.contains(r#""keyhatch/outcome":"rate_limited""#)
}

/// Makes `count` calls, each once the last has been refused or has reached an upstream that does not answer. Runs
/// `meanwhile`, and gives how many had reached it.
fn stall(world: &World, count: usize, call: impl Fn(usize) -> TestResponse + Sync, meanwhile: impl FnOnce()) -> usize {
    let (gate, reached, refused) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)), &AtomicUsize::new(0));
    let (waiting, arrivals, call) = (gate.clone(), reached.clone(), &call);
    world.upstream.respond(move |seen| {
        if seen.target.starts_with("/slow") {
            arrivals.fetch_add(1, Ordering::SeqCst);
            drop(waiting.read());
        }
        marked_reply(seen)
    });
    std::thread::scope(|scope| {
        let _closed = gate.write();
        for index in 0..count {
            let guest = scope.spawn(move || match call(index) {
                response if is_limited(&response) => drop(refused.fetch_add(1, Ordering::SeqCst)),
                response => drop(response.ok()),
            });
            eventually("a call to arrive or be refused", || {
                let has_ended = guest.is_finished();
                let is_counted = reached.load(Ordering::SeqCst) + refused.load(Ordering::SeqCst) > index;
                assert!(is_counted || !has_ended, "call {index} failed");
                is_counted.then_some(())
            });
        }
        meanwhile();
    });
    reached.load(Ordering::SeqCst)
}

#[test]
fn twelve_bodies_of_zeros_stay_within_the_share_and_small_calls_go_on() {
    let (world, zeros) = (with_tools().start(), zeros(499_000));
    let idle = usage(&world.gateway).resident_mib;
    let meanwhile = || {
        assert!(usage(&world.gateway).peak_mib - idle < 256., "{:?}", usage(&world.gateway));
        world.write().ok();
        Client::new(&world.gateway, json!({"ws": "neighbour"})).write("theirs").unwrap().ok();
    };
    let reached = stall(&world, 12, |_| by_name(&world, &world.token, "json", &zeros), meanwhile);
    assert!((3..=5).contains(&reached), "{reached}");
    by_name(&world, &world.token, "json", &zeros).ok();
}

/// A guest's own requests whose bodies are `zeros`, in each form that is parsed.
fn own_requests(zeros: &str) -> [(&'static str, &'static str, String); 3] {
    [
        ("/slow/json", JSON, format!(r#"{{"any":{zeros}}}"#)),
        ("/slow/graphql", JSON, format!(r#"{{"query":"{{a}}","variables":{{"any":{zeros}}}}}"#)),
        ("/slow/styled", FORM, format!("any={}", zeros.replace(',', "%2C"))),
    ]
}

#[test]
fn a_guests_own_request_counts_as_it_is_parsed_and_then_only_as_its_bytes() {
    let world = with_a_share_of_16_mib().start();
    for ((path, kind, small), (_, _, large)) in
        own_requests(&zeros(15_000)).into_iter().zip(own_requests(&zeros(200_000)))
    {
        let own = |body: &String| post_own(&world, &world.token, path, kind, body.clone());
        assert_eq!(stall(&world, 14, |_| own(&small), || drop(own(&large).refused(429, "rate_limited"))), 14, "{path}");
    }
}

#[test]
fn small_calls_by_name_count_as_they_are_parsed_and_compiled() {
    let (world, zeros) = (with_a_share_of_16_mib().start(), zeros(15_000));
    let params = format!(r#"{{"name":"api__json","arguments":{{"any":{zeros}}}}}"#);
    let calls: [&(dyn Fn(usize) -> TestResponse + Sync); 3] = [
        &|_| by_name(&world, &world.token, "json", &zeros),
        &|_| world.post_mcp(&[], format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#)),
        // What is compiled counts too.
        &|_| by_name(&world, &world.token, "shaped", "1400000"),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        let reached = stall(&world, 14, call, || drop(world.ping().ok()));
        assert!((6..=11).contains(&reached), "{index}: {reached}");
    }
}

#[test]
fn calls_that_wait_for_approval_count() {
    let mut setup = with_a_share_of_16_mib();
    setup.grant()["autonomous"] = json!(false);
    setup.config["approvals"]["wait"] = json!("60s");
    let (mut world, zeros) = (setup.start(), zeros(30_000));
    let pending =
        || world.gateway.api("GET /api/approvals", Value::Null).ok().json()["items"].as_array().unwrap().len();
    std::thread::scope(|scope| {
        let refused = (0..6).find_map(|index| {
            let (world, zeros) = (&world, &zeros);
            let guest = scope.spawn(move || by_name(world, &world.token, "json", &format!("[{index},{zeros}]")));
            eventually("a hold or a refusal", || (guest.is_finished() || pending() > index).then_some(()));
            guest.is_finished().then(|| guest.join().unwrap())
        });
        world.gateway.process.signal(rustix::process::Signal::TERM);
        refused.expect("a refusal").refused(429, "rate_limited");
    });
    world.gateway.process.0.wait().unwrap();
    world.upstream.assert_untouched();
}

#[test]
fn workspaces_together_stay_within_the_total() {
    let mut setup = with_a_share_of_16_mib();
    setup.config["limits"]["max_total_buffered_bytes"] = json!("32MiB");
    for index in 0..10 {
        setup.config["workspaces"][format!("w{index}")] = setup.config["workspaces"]["neighbour"].clone();
    }
    let (world, zeros) = (setup.start(), zeros(60_000));
    let call = |index| by_name(&world, &World::token(json!({"ws": format!("w{index}")})), "json", &zeros);
    let reached = stall(&world, 10, call, || drop(world.write().ok()));
    assert!((2..=5).contains(&reached), "{reached}");
}

#[test]
fn names_that_are_repeated_for_each_value_cannot_multiply_a_request() {
    let world = with_tools().start();
    let under_a_long_name = format!(r#"{{"{}":{}}}"#, "!".repeat(230), zeros(400_000));
    for (tool, any) in [("form", &under_a_long_name), ("query", &under_a_long_name), ("parts", &zeros(400_000))] {
        by_name(&world, &world.token, tool, any).refused(422, "invalid_args");
    }
    world.upstream.assert_untouched();
    assert!(usage(&world.gateway).peak_mib < 250., "{:?}", usage(&world.gateway));
    for tool in ["form", "query", "parts"] {
        by_name(&world, &world.token, tool, &zeros(1000)).ok();
    }
}

#[test]
fn answers_that_are_read_whole_count() {
    let mut setup = fixture();
    setup.config["limits"] = json!({"max_args_bytes": "1KiB", "max_buffered_bytes": "1MiB"});
    setup.connector["tools"][2]["select"] = "length".into();
    setup.connector["error_when"] = json!({"pointer": "/failed"});
    let world = setup.start();
    let respond = |media_type: &'static str, body: String| {
        world.upstream.respond(move |_| Reply::new(200, body.clone()).header("content-type", media_type));
    };
    respond("text/plain", format!("\"{}\"", "x".repeat(2 << 20)));
    world.ping().refused(429, "rate_limited");
    respond(JSON, zeros(30_000));
    assert_contains(&world.write().refused(429, "rate_limited"), "may have happened");
    respond(JSON, zeros(1000));
    assert_eq!(world.ping().ok().body, "1000");
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
fn punctuation_in_a_string_counts_only_where_the_tool_reads_a_form() {
    let world = with_a_share_of_16_mib().start();
    let own = |path, body: String| post_own(&world, &world.token, path, JSON, body);
    let meanwhile = || {
        // This is JSON, and says so. But the tool reads a form, and finds a list in it.
        own("/slow/styled", format!(r#""&any={}&""#, zeros(100_000))).refused(429, "rate_limited");
    };
    let text = json!({"any": zeros(300_000)}).to_string();
    assert_eq!(stall(&world, 8, |_| own("/slow/json", text.clone()), meanwhile), 8);
}
