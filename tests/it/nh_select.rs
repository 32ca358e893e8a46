//! `nh call --select`.

use serde_json::json;

use crate::support::*;

fn respond_with(world: &World, status: u16, body: &str) {
    let body = body.to_string();
    world.upstream.respond(move |_| Reply::new(status, body.clone()));
}

fn select(world: &World, expression: &str) -> Output {
    world.nh(&["call", "api", "ping", "--select", expression])
}

#[test]
fn each_value_is_one_line_of_json_with_its_keys_and_digits_as_they_came() {
    let world = Setup::new().start();
    respond_with(
        &world,
        200,
        "\u{feff}[{\"z\": 12345678901234567890123, \"a\": 1.10, \"t\": \"é\\u001b\"}, {\"z\": 2}]",
    );
    for (expression, printed) in [
        (".[0]", "{\"z\":12345678901234567890123,\"a\":1.10,\"t\":\"é\\u001b\"}\n"),
        (".[] | {z}", "{\"z\":12345678901234567890123}\n{\"z\":2}\n"),
        (r#"map(select(.t // "" | test("^é"))) | length"#, "1\n"),
        ("empty", ""),
    ] {
        assert_eq!(select(&world, expression).ok().stdout, printed);
    }
    assert_eq!(world.nh(&["call", "--select=.[1].z == 2", "api", "ping"]).ok().stdout, "true\n");
}

#[test]
fn the_expression_sees_only_the_scrubbed_answer() {
    let world = Setup::new().start();
    world.upstream.respond(|seen| Reply::json(200, json!({"echo": seen.header("authorization")})));
    assert_eq!(select(&world, ".echo[7:] | explode | unique").ok().stdout, "[42]\n");
}

#[test]
fn a_wrong_expression_is_found_before_anything_is_sent() {
    let world = Setup::new().start();
    for (expression, error) in
        [(".[", "expected"), ("titel", "`titel` is not defined"), (r#"include "a"; ."#, "not available")]
    {
        let output = select(&world, expression);
        assert_eq!(output.code, 2);
        assert_contains(&output.stderr, error);
    }
    for args in [&["call", "api", "ping", "--select"][..], &["list", "--select", "."]] {
        assert_eq!(world.nh(args).code, 2);
    }
    world.upstream.assert_untouched();
}

#[test]
fn an_answer_that_the_expression_cannot_take_is_not_lost() {
    let world = Setup::new().start();
    respond_with(&world, 404, r#"{"message": "No"}"#);
    let output = select(&world, ".id");
    assert_eq!((output.code, output.stdout.as_str()), (1, r#"{"message": "No"}"#));
    respond_with(&world, 200, "");
    assert_eq!(select(&world, ".id").ok().stdout, "");

    let (deep, long) = ("[".repeat(1 << 20), format!("[{}]", " ".repeat(32 << 20)));
    for (body, error) in
        [("[7]", "cannot index"), ("<html>", "not JSON"), (&deep, "recursion limit"), (&long, "32 MiB")]
    {
        respond_with(&world, 200, body);
        let output = select(&world, ".id");
        assert_eq!((output.code, output.stdout.as_str(), output.stderr.len() < 1500), (2, "", true), "{error}");
        [error, "do not repeat a write", &body[..3]].iter().for_each(|part| assert_contains(&output.stderr, part));
    }
}

#[test]
fn an_endless_expression_costs_the_guest_alone() {
    let world = Setup::new().start();
    let mut nh = world.nh_command(&["call", "api", "ping", "--select", "last(repeat(1))"]);
    let mut nh = world.dir.spawn(&mut nh, "nh.log");
    assert_eq!(world.records(1)[0]["outcome"], "ok");
    assert!(nh.0.try_wait().unwrap().is_none(), "{}", world.dir.read("nh.log"));
}
