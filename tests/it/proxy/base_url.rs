use super::*;

fn base(world: &World, rest: &str) -> String {
    format!("http://{}/to/{rest}", world.gateway.guest)
}

fn direct(world: &World, args: &[&str]) -> TestResponse {
    curl(world, &[&["--noproxy", "*"], args].concat())
}

/// The built-in connector `id`, on a local server.
fn with_models(id: &str) -> Setup {
    let (mut setup, host) = (Setup::new().with_built_ins(), format!("api.{id}.com"));
    setup.stand_in_for(&[&host]);
    setup.config["credentials"]["key"]["connector"] = id.into();
    *setup.grant() = json!({"connector": id, "credential": "key", "tools": "*"});
    setup
}

#[test]
fn the_token_is_taken_from_wherever_an_sdk_puts_its_key() {
    let world = Setup::new().start();
    let (url, token) = (base(&world, "api/ping"), &world.token);
    direct(&world, &[&url]).refused(401, "token_invalid");
    direct(&world, &["-H", &format!("X-Key: {token}"), &base(&world, "apj/ping")]).refused(403, "not_granted");
    direct(&world, &["-H", &format!("X-Key: {token}"), &base(&world, "api/../ping")]).refused(400, "bad_request");
    world.upstream.assert_untouched();
    for place in [
        format!("Authorization: Bearer {token}"),
        format!("Authorization: token {token}"),
        format!("X-Odd-Key: {token}"),
    ] {
        direct(&world, &["-H", &place, &url]).ok();
    }
    direct(&world, &["--user", &format!("{token}:"), &url]).ok();
    direct(&world, &[&format!("{url}?key={token}")]).ok();
    for seen in world.upstream.requests() {
        assert_eq!((&*seen.target, seen.header("authorization")), ("/ping", Some(&*format!("Bearer {SECRET}"))));
        assert_eq!((&*seen.host, seen.header("x-odd-key")), ("api.test", None));
    }
    assert_eq!(world.records(8)[7]["door"], "base_url");
}

#[test]
fn links_lead_back_through_the_door() {
    let world = Setup::new().start();
    world
        .upstream
        .respond(|_| Reply::redirect(302, "/pong").header("link", "<https://api.test/ping?page=2>; rel=next"));
    let response = direct(&world, &["--oauth2-bearer", &world.token, &base(&world, "api/ping")]);
    assert_eq!(response.header("location").unwrap(), base(&world, "api/pong"));
    assert_eq!(response.header("link").unwrap(), format!("<{}>; rel=next", base(&world, "api/ping?page=2")));
}

#[test]
#[ignore = "needs Python"]
fn the_official_sdks_stream_with_the_call_token_as_their_key() {
    let chunk = |text: &str| json!({"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": text}}]});
    let delta =
        |text: &str| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}});
    let streams = [
        ("openai", "authorization", ["Hel", "lo"].map(|text| format!("data: {}\n\n", chunk(text)))),
        (
            "anthropic",
            "x-api-key",
            ["Hel", "lo"].map(|text| format!("event: content_block_delta\ndata: {}\n\n", delta(text))),
        ),
    ];
    for (id, slot, [first, second]) in streams {
        let world = with_models(id).start();
        let rest = world.upstream.respond_stream(&[("content-type", "text/event-stream")]);
        let mut sdk = script(&world, "model_sdk.py", &[id, &base(&world, id), &world.token]);
        let mut sdk = world.dir.spawn(sdk.env_remove("http_proxy"), "sdk.log");
        rest.send(first);
        eventually("the first piece", || {
            assert!(sdk.0.try_wait().unwrap().is_none(), "{}", world.dir.read("sdk.log"));
            (world.dir.read("sdk.log") == "Hel\n").then_some(())
        });
        rest.send(second);
        drop(rest);
        assert!(sdk.0.wait().unwrap().success());
        assert_eq!(world.dir.read("sdk.log"), "Hel\nlo\n");
        assert_contains(world.upstream.last().header(slot).unwrap(), SECRET);
        assert_eq!(world.records(1)[0]["mutating"], false);
    }
}

#[test]
fn model_calls_have_a_ceiling_of_their_own_and_may_quote_the_token() {
    let mut world = with_models("openai").start();
    world.token = World::token(json!({"max_calls": 1, "mode": "read_only"}));
    let ask =
        |world: &World| post(world, "https://api.openai.com/v1/responses", json!({"model": "m", "input": world.token}));
    (0..3).for_each(|_| drop(ask(&world).ok()));
    let (quoted, signature) = world.token.rsplit_once('.').unwrap();
    assert_contains(world.upstream.last().text(), &format!("{quoted}.{}", "*".repeat(signature.len())));
    world.grant()["max_calls"] = json!(3);
    world.reload();
    ask(&world).refused(403, "call_ceiling");
    assert_eq!(world.upstream.requests().len(), 3);
}

#[test]
fn a_providers_own_ways_out_are_refused_unless_granted_by_name() {
    let said = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
    let from_url = json!({"type": "image", "source": {"type": "url", "url": "https://a.example/"}});
    let openai = [
        (None, json!({"tools": [{"type": "function", "name": "web_search"}]})),
        (None, said(json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}))),
        (Some("hosted_tools"), json!({"tools": [{"type": "function"}, {"type": "web_search"}]})),
        (Some("hosted_tools"), json!({"tools": [{"type": "mcp", "server_url": "https://a.example/"}]})),
        (Some("hosted_tools"), json!({"web_search_options": {}})),
        (Some("remote_urls"), said(json!({"type": "image_url", "image_url": {"url": "https://a.example/"}}))),
    ];
    let anthropic = [
        (None, json!({"tools": [{"name": "fetch", "input_schema": {}}, {"type": "bash_20250124", "name": "bash"}]})),
        (None, said(json!({"type": "tool_use", "input": {"source": {"url": "https://a.example/"}}}))),
        (Some("hosted_tools"), json!({"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]})),
        (Some("hosted_tools"), json!({"mcp_servers": [{"type": "url", "url": "https://a.example/"}]})),
        (Some("remote_urls"), said(json!({"type": "tool_result", "content": [from_url]}))),
    ];
    for (id, path, cases) in [("openai", "chat/completions", &openai[..]), ("anthropic", "messages", &anthropic)] {
        let mut world = with_models(id).start();
        let send = |world: &World, more: &Value| {
            let mut body = json!({"model": "m", "messages": [], "max_tokens": 9});
            body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            post(world, &format!("https://api.{id}.com/v1/{path}"), body)
        };
        for (needs, more) in cases {
            match needs {
                Some(name) => assert_contains(&send(&world, more).refused(403, "not_granted"), name),
                None => drop(send(&world, more).ok()),
            }
        }
        assert_eq!(world.upstream.requests().len(), 2);
        world.grant()["tools"] = json!(["*", "hosted_tools", "remote_urls"]);
        world.reload();
        cases.iter().for_each(|(_, more)| drop(send(&world, more).ok()));
    }
}
