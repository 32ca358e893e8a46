use super::*;

fn gated(wait: &str) -> Setup {
    let mut setup = Setup::new();
    (setup.grant()["autonomous"], setup.config["approvals"]["wait"]) = (json!(false), json!(wait));
    setup
}

fn write(world: &World, headers: &[&str]) -> TestResponse {
    curl(world, &[headers, &["--json", r#"{"title": "a"}"#, TICKETS]].concat())
}

fn approve(world: &World, held: TestResponse, run: bool) -> Value {
    held.refused(403, "approval_pending");
    let id = held.json()["error"]["approval_id"].as_str().unwrap().to_string();
    world.gateway.api(&format!("POST /api/approvals/{id}/approve"), json!({"run": run})).ok().json()
}

#[test]
fn an_approval_is_for_the_headers_too_and_is_used_once() {
    let world = gated("0s").start();
    let held = write(&world, &["-H", "X-Notify: none", "-H", "X-Request-Id: 1"]);
    assert_contains(&world.dir.keyhatch(&["approval", "list"]).ok().stdout, "x-notify: none");
    approve(&world, held, false);
    write(&world, &["-H", "X-Notify: everyone", "-H", "X-Request-Id: 2"]).ok();
    write(&world, &["-H", "X-Notify: none"]).refused(403, "approval_pending");
    let seen = world.upstream.requests();
    assert_eq!((seen.len(), seen[0].header("x-notify"), seen[0].header("x-request-id")), (1, Some("none"), Some("1")));
}

#[test]
fn the_gateway_can_send_a_guests_own_request_in_its_place() {
    let world = gated("0s").start();
    assert_eq!(approve(&world, write(&world, &["-H", "X-Notify: none"]), true)["result"]["outcome"], "ok");
    let seen = world.upstream.requests();
    assert_eq!((seen.len(), seen[0].header("x-notify"), seen[0].text()), (1, Some("none"), r#"{"title": "a"}"#));
}

#[test]
fn a_body_too_large_to_be_held_or_checked_is_not_sent() {
    let mut setup = gated("0s");
    (setup.grant()["routes"], setup.config["limits"]) = (json!(["PUT /files/*"]), json!({"max_args_bytes": "100KiB"}));
    let world = setup.start();
    let file = world.dir.write("big.json", json!({"title": "a".repeat(300_000)}).to_string());
    for framing in ["X-Framing: length", "Transfer-Encoding: chunked"] {
        for (method, url) in [("PUT", "https://api.test/files/a"), ("POST", TICKETS)] {
            let args = ["--http1.1", "-X", method, "-H", framing, "--upload-file", file.to_str().unwrap(), url];
            curl(&world, &args).refused(413, "too_large");
        }
    }
    world.upstream.assert_untouched();
}
