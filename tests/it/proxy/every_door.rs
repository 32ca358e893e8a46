use super::*;

#[test]
fn every_door_gives_the_same_decisions() {
    let mut setup = Setup::new();
    setup.add_tool(json!({
        "name": "close_ticket", "method": "DELETE", "url": "https://api.test/projects/{project}/tickets/{id}",
        "input": {"properties": {"project": {"type": "string"}, "id": {"type": "integer"}}},
    }));
    setup.grant()["where"] = json!({"project": "web"});
    setup.grant()["tools"] = json!(["get_ticket", "create_ticket", {"name": "close_ticket", "autonomous": false}]);
    let mut world = setup.start();

    let read = |project: &str, id: Value| {
        let path = format!("/projects/{project}/tickets/{}", id.to_string().trim_matches('"'));
        ("get_ticket", json!({"project": project, "id": id}), "GET", path, String::new())
    };
    let write = |title: Value| {
        let (args, body) = (json!({"project": "web", "title": title}), json!({"title": title}).to_string());
        ("create_ticket", args, "POST", "/projects/web/tickets".to_string(), body)
    };
    let close = ("close_ticket", json!({"project": "web", "id": 7}), "DELETE", read("web", json!(7)).3, String::new());
    let table = [
        (json!({}), read("web", json!(7)), "ok"),
        (json!({}), write(json!("Broken link")), "ok"),
        (json!({}), read("payroll", json!(7)), "constraint"),
        (json!({}), read("web", json!("seven")), "invalid_args"),
        (json!({}), write(json!(7)), "invalid_args"),
        (json!({}), ("ping", json!({}), "GET", "/ping".into(), String::new()), "not_granted"),
        (json!({}), close, "approval_pending"),
        (json!({"mode": "read_only"}), read("web", json!(7)), "ok"),
        (json!({"mode": "read_only"}), write(json!("a")), "read_only"),
        (json!({"mode": "mock"}), write(json!("a")), "mock"),
        (json!({"tools": ["api.get_ticket"]}), write(json!("a")), "not_granted"),
        (json!({"max_calls": 0}), read("web", json!(7)), "call_ceiling"),
        (json!({"exp": now() - 1}), read("web", json!(7)), "token_expired"),
    ];
    for (claims, (tool, args, method, path, body), expected) in table {
        world.token = World::token(claims);
        let before = world.upstream.requests().len();
        let request = ["-X", method, "--data", &body];
        let (bearer, base) =
            (format!("Authorization: Bearer {}", world.token), format!("http://{}/to/api{path}", world.gateway.guest));
        let result = world.post_mcp(
            &[],
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": format!("api__{tool}"), "arguments": args}}),
        );
        assert_eq!(
            result.header("keyhatch-error").or(result.json()["result"]["_meta"]["keyhatch/outcome"].as_str()),
            Some(expected)
        );
        let responses = [
            world.call(tool, args),
            curl(&world, &[&request[..], &[&format!("https://api.test{path}")]].concat()),
            curl(&world, &[&request[..], &["--noproxy", "*", "-H", &bearer, &base]].concat()),
        ];
        let decisions = responses
            .each_ref()
            .map(|response| response.header("keyhatch-error").or(response.header("keyhatch-outcome")));
        assert_eq!(decisions.map(|decision| decision.unwrap_or("ok")), [expected; 3], "{method} {path} {body}");
        let sent = world.upstream.requests().split_off(before);
        assert_eq!(sent.len(), if expected == "ok" { 4 } else { 0 });
        assert!(sent.iter().all(|seen| (&*seen.method, &seen.target, seen.text()) == (method, &path, &body)));
    }
}
