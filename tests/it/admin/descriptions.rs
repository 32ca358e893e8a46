//! What a person is shown of a held call.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::*;

fn description(world: &World, id: &str) -> Value {
    get(world, &format!("approvals/{id}"))["description"].take()
}

fn list(world: &World) -> String {
    world.dir.keyhatch(&["approval", "list"]).ok().stdout
}

fn with_close_tool() -> Setup {
    let mut setup = with_targets();
    setup.add_tool(json!({
        "name": "close_ticket", "method": "POST", "url": "https://api.test/projects/{project}/tickets/{id}/close",
        "input": {"properties": {"project": {"type": "string"}, "id": {"type": "integer"}}},
        "summary": {"text": "Close {project}#{id}[, {/title}, of {/owner/name}]", "lookup": {"tool": "get_ticket"}},
    }));
    setup
}

#[test]
fn it_opens_with_a_line_in_words_and_says_why_it_waits() {
    let world = start_with_targets(with_close_tool());
    world.upstream.respond(|_| Reply::json(200, json!({"title": "Fix login", "owner": {"name": "ada"}})));
    let close = |id: u32| world.call("close_ticket", json!({"project": "web", "id": id}));
    let id = pending(close(7));
    assert!(!close(7).body.contains("Fix login"));
    assert_eq!(sent(&world), ["GET /projects/web/tickets/7"], "one lookup, also after a retry");
    let title = "Close web#7, “Fix login”, of ada";
    let why = "This write waits because it is not a routine write: every call of this tool needs approval, even within \
        the targets.";
    let shown = description(&world, &id);
    assert_eq!((&shown["title"], &shown["why"]), (&json!(title), &json!(why)));
    assert_eq!(list(&world).lines().next(), Some(title));
    assert_contains(&list(&world), why);
    assert!(!world.dir.read_all("state").contains("Fix login"));

    world.upstream.respond(|_| Reply::hang_up());
    assert_eq!(description(&world, &pending(close(8)))["title"], "Close web#8");
    let shown = description(&world, &pending(read_ticket(&world, &world.token, "payroll")));
    assert_eq!(shown["title"], "Get ticket on payroll");
    assert_eq!(shown["why"], "This read waits because payroll is not one of the command's targets.");
}

#[test]
fn a_summary_that_could_not_be_filled_is_an_error() {
    for (summary, error) in [
        (json!("File {titel}"), "has no argument"),
        (json!("File {/title}"), "needs a `lookup`"),
        (json!("File [a [b]]"), "square brackets"),
        (json!({"text": "File", "lookup": {"tool": "create_ticket"}}), "not a tool that reads"),
    ] {
        let mut setup = Setup::new();
        setup.connector["tools"][1]["summary"] = summary;
        let output = setup.save().keyhatch(&["check"]);
        assert_contains(&(output.stdout + &output.stderr), error);
    }
}

#[test]
fn other_peoples_text_cannot_pass_for_the_gateways_words() {
    let mut setup = with_close_tool();
    setup.connector["tools"][1]["input"]["additionalProperties"] = json!(true);
    let world = start_with_targets(setup);
    world
        .upstream
        .respond(|_| Reply::json(200, json!({"title": "Typo”, of \"FORGED\nFORGED", "owner": {"name": "ada"}})));
    let id = pending(world.call("close_ticket", json!({"project": "web", "id": 7})));
    assert_eq!(description(&world, &id)["title"], "Close web#7, “Typo', of 'FORGED FORGED”, of ada");
    decide(&world, &id, "deny", json!({})).ok();

    let args = json!({"project": "hr", "title": "a\nFORGED\r  FORGED", "b (FORGED): c\nFORGED": 1});
    pending(world.call("create_ticket", args));
    let shown = list(&world);
    assert_contains(&shown, r#"  │ "b (FORGED): c\nFORGED": 1"#);
    assert!(shown.lines().filter(|line| line.contains("FORGED")).all(|line| line.starts_with("  │ ")), "{shown}");
}

#[test]
fn declared_base64_is_decoded_and_nothing_is_left_out_silently() {
    let mut setup = gated();
    let file = json!({"properties": {"content": {"type": "string", "contentEncoding": "base64"}}});
    let input = json!({"properties": {"files": {"type": "array", "items": file}}});
    setup.add_tool(json!({"name": "put_files", "method": "PUT", "url": "https://api.test/files", "input": input}));
    let world = setup.start();
    let long = "line\n".repeat(300) + "the very end";
    let contents =
        [BASE64.encode("one\r\ntwo\r\n"), BASE64.encode([0xff, 0, 1]), "not base64!".into(), BASE64.encode(long)];
    let files = Vec::from_iter(contents.iter().map(|content| json!({"content": content})));
    let id = pending(world.call("put_files", json!({"files": files})));

    let shown = list(&world);
    for part in [
        "files[0].content (decoded from base64):\n  │   one\n  │   two\n",
        "files[1].content (3 bytes of binary data)",
        "files[2].content (not valid base64): not base64!",
        "Sent too, but not shown here",
        "files[1].content, which is not text",
        "the last 101 lines of files[3].content",
    ] {
        assert_contains(&shown, part);
    }
    let full = world.dir.keyhatch(&["approval", "show", &id]).ok().stdout;
    assert!(full.contains("the very end") && contents.iter().all(|content| full.contains(content)), "{full}");
}

#[test]
fn the_exact_body_of_a_guests_own_request_is_one_step_away() {
    let world = gated().start();
    let body = r#"{ "title" :  "x" }"#;
    let request = http().post(format!("http://{}/to/api/projects/web/tickets", world.gateway.guest));
    let request = request.header("authorization", format!("Bearer {}", world.token));
    let id = pending(request.header("content-type", "application/json").send(body).unwrap().into());
    assert_eq!(get(&world, &format!("approvals/{id}"))["body"], BASE64.encode(body));
    assert_contains(&world.dir.keyhatch(&["approval", "show", &id]).ok().stdout, body);
}

#[test]
fn only_smuggled_text_raises_the_alarm() {
    let world = gated().start();
    let warnings = |title| description(&world, &pending(file_ticket(&world, &world.token, title)))["warnings"].take();
    let ordinary = "Done ❤\u{fe0f} 👩🏽\u{200d}💻 🇸🇪 10\u{a0}km 1\u{2007}000\u{3000}円";
    assert_eq!([warnings(ordinary), warnings("a\r\nb")], [json!([]), json!([])]);
    assert_contains(&list(&world), ordinary);
    for smuggled in ["🙂\u{e0168}\u{e0169}", "🏴\u{e0068}\u{e0069}\u{e007f}", "a\u{200d}\u{200c}b", "a\rb"] {
        assert_contains(warnings(smuggled)[0].as_str().unwrap(), "hidden");
    }
}

#[test]
fn a_try_with_no_credential_that_read_nothing_is_not_an_earlier_read() {
    let mut setup = with_targets();
    setup.config["workspaces"]["acme"]["allow"] = json!(["api.test"]);
    let world = start_with_targets(setup);
    world.upstream.respond(|seen| Reply::new(if seen.target.contains("payroll") { 401 } else { 200 }, "{}"));
    read_ticket(&world, &world.token, "open").ok();
    let id = pending(read_ticket(&world, &world.token, "payroll"));
    assert_eq!(sent(&world).len(), 2);
    assert_eq!(description(&world, &id)["read_before"], json!([{"place": "api open", "tools": {"get_ticket": 1}}]));
}

#[test]
fn earlier_reads_are_summed_up_without_model_calls_and_lookups() {
    let mut setup = with_close_tool();
    let tool = json!({"name": "complete", "method": "POST", "kind": "read", "url": "https://other.test/complete"});
    let model = json!({"schema": 1, "id": "llm", "category": "models", "hosts": ["other.test"], "auth": {"type": "none"}, "tools": [tool]});
    setup.dir.write("llm.json", model.to_string());
    setup.config["connectors"].as_array_mut().unwrap().push("llm.json".into());
    setup.config["workspaces"]["acme"]["connectors"]
        .as_array_mut()
        .unwrap()
        .push(json!({"connector": "llm", "tools": "*"}));
    let world = start_with_targets(setup);
    for _ in 0..3 {
        read_ticket(&world, &world.token, "web").ok();
        world.gateway.call(&world.token, "llm", "complete", json!({})).ok();
    }
    let [_, id] = [7, 8].map(|id| pending(world.call("close_ticket", json!({"project": "web", "id": id}))));
    let approval = get(&world, &format!("approvals/{id}"));
    assert_eq!(approval["description"]["read_before"], json!([{"place": "api web", "tools": {"get_ticket": 3}}]));
    assert_eq!(approval["read_before_count"], 3);
    assert_contains(&list(&world), "read before: 3\n  │ api web: get_ticket ×3\n");
}
