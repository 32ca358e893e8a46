//! Sessions, and servers that lose them or are not there.

use std::sync::{Mutex, mpsc};

use super::fake_server::{events, result};
use super::*;

#[test]
fn a_lost_session_is_started_again_and_the_write_runs_once() {
    let (world, server) = start();
    search(&world).ok();
    server.state().sessions.clear();
    create(&world).ok();
    assert_eq!((server.heard("initialize").len(), server.state().ran.len()), (2, 2));

    server.quirk("tools/call", |_, _| Some(Reply::new(404, "")));
    let before = server.heard("tools/call").len();
    assert_eq!(create(&world).status, 404);
    assert_eq!(server.heard("tools/call").len(), before + 2, "one more try, and no more");
}

#[test]
fn a_write_that_may_have_run_is_never_sent_again() {
    let (world, server) = start();
    let replies: [fn(&Value) -> Reply; 8] = [
        |_| Reply::hang_up(),
        |_| events(&[]),
        |_| Reply::new(400, ""),
        |_| Reply::new(401, ""),
        |_| Reply::new(503, ""),
        |_| Reply::redirect(303, "https://api.test/gone"),
        |_| Reply::redirect(307, "https://api.test/mcp"),
        |request| Reply::json(404, json!({"id": request["id"], "error": {"code": 1, "message": "No such page."}})),
    ];
    server.quirk("GET", |_, _| Some(Reply::new(404, "")));
    for (index, reply) in replies.into_iter().enumerate() {
        server.quirk("tools/call", move |_, request| Some(reply(request)));
        let response = create(&world);
        if index < 2 {
            assert_contains(&response.refused(502, "upstream_failed"), "may have happened");
        }
        assert!(response.status >= 300, "{response:?}");
        assert_eq!(server.heard("tools/call").len(), index + 1);
    }
}

#[test]
fn a_read_outlives_a_server_that_says_400_for_a_lost_session() {
    let (world, server) = start();
    search(&world).ok();
    server.quirk("tools/call", |seen, _| {
        (seen.header("mcp-session-id") == Some("session-1")).then(|| Reply::new(400, ""))
    });
    search(&world).ok();
    assert_eq!(server.heard("initialize").len(), 2);
}

#[test]
fn a_stream_that_ends_early_is_taken_up_again_without_the_call() {
    let (world, server) = start();
    let (asked, question) = mpsc::channel();
    let question = Mutex::new(question);
    server.quirk("tools/call", move |_, request| {
        asked.send(request.clone()).unwrap();
        Some(Reply::new(200, "id: e1\nretry: 1\ndata:\n\n").header("content-type", "text/event-stream"))
    });
    server.quirk("GET", move |_, _| {
        Some(events(&[result(&question.lock().unwrap().recv().unwrap(), json!({"content": []}))]))
    });
    assert_eq!(create(&world).ok().json(), json!({"content": []}));
    assert_eq!((world.upstream.last().header("last-event-id"), server.heard("tools/call").len()), (Some("e1"), 1));
}

#[test]
fn each_credential_has_its_own_session_and_its_own_tools() {
    let (mut setup, server) = fixture();
    setup.dir.env.insert("OTHER_KEY".into(), "another-key-0123456789".into());
    setup.config["credentials"]["other"] = json!({"connector": "api", "fields": {"token": {"env": "OTHER_KEY"}}});
    setup.config["workspaces"]["beta"] =
        json!({"connectors": [{"connector": "api", "credential": "other", "tools": "*"}]});
    server.quirk("tools/list", |seen, request| {
        let is_other = seen.header("authorization").unwrap().contains("another");
        is_other.then(|| Reply::json(200, result(request, json!({"tools": [tool("search"), tool("billing")]}))))
    });
    let (world, beta) = (setup.start(), World::token(json!({"ws": "beta"})));
    assert_eq!(listed_for(&world, &beta), ["search", "billing"]);
    assert_eq!(listed(&world), ["search", "pages.create"]);
    world.call("billing", json!({"space": "eng"})).refused(403, "not_granted");
    search(&world).ok();
    world.gateway.call(&beta, "api", "search", json!({"space": "eng"})).ok();
    let sessions = server.state().sessions.clone();
    assert_eq!((sessions.len(), server.state().ran.len()), (2, 2));
    for seen in world.upstream.requests() {
        assert!(seen.header("mcp-session-id").is_none_or(|id| seen.header("authorization") == Some(&sessions[id])));
    }
}

#[test]
fn workspaces_share_no_session_where_there_is_no_credential() {
    let (mut setup, server) = fixture();
    setup.connector["auth"] = json!({"type": "none"});
    setup.config["credentials"] = json!({});
    let workspace = json!({"connectors": [{"connector": "api", "tools": "*"}]});
    setup.config["workspaces"] = json!({"acme": workspace, "beta": workspace});
    let world = setup.start();
    search(&world).ok();
    world.gateway.call(&World::token(json!({"ws": "beta"})), "api", "search", json!({"space": "eng"})).ok();
    let calls = server.heard("tools/call");
    assert_ne!(calls[0].header("mcp-session-id"), calls[1].header("mcp-session-id"));
}

#[test]
fn the_next_owner_of_a_workspace_gets_a_session_of_its_own() {
    let (mut setup, server) = fixture();
    setup.connector["auth"] = json!({"type": "none"});
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    let world = setup.start();
    for actor in ["user_17", "user_18"] {
        let workspace = json!({"actor": actor, "connectors": [{"connector": "api", "tools": "*"}]});
        world.gateway.api("PUT /api/workspaces/acme", workspace).ok();
        world.gateway.call(&World::token(json!({"iat": now()})), "api", "search", json!({"space": "eng"})).ok();
    }
    let calls = server.heard("tools/call");
    assert_ne!(calls[0].header("mcp-session-id"), calls[1].header("mcp-session-id"));
}

#[test]
fn a_server_that_is_silent_or_down_hides_no_other_connector_and_is_found_once_it_is_back() {
    let (mut setup, server) = fixture();
    let ping = json!({"name": "ping", "method": "GET", "url": "https://other.test/ping"});
    setup.dir.write(
        "plain.json",
        json!({"schema": 1, "id": "plain", "hosts": ["other.test"], "auth": {"type": "none"}, "tools": [ping]})
            .to_string(),
    );
    setup.config["connectors"] = json!(["api.json", "plain.json"]);
    let grants = setup.config["workspaces"]["acme"]["connectors"].as_array_mut().unwrap();
    grants.push(json!({"connector": "plain", "tools": "*"}));
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    server.quirk("tools/list", move |_, _| released.lock().unwrap().recv().err().map(|_| Reply::new(503, "")));
    let world = setup.start();

    world.gateway.call(&world.token, "plain", "ping", json!({})).ok();
    assert_contains(&world.nh(&["list"]).ok().stdout, "ping()");
    assert!(!world.dir.read("serve.log").contains("cannot list"), "the list waited for the server to time out");
    drop(release);
    for args in [&["docs", "api"][..], &["call", "api", "search", "{}"]] {
        let output = world.nh(args);
        assert_eq!(output.code, 5, "{output:?}");
        assert_contains(&output.stderr, "503");
    }
    assert_contains(&world.nh(&["list"]).ok().stdout, "ping()");
    server.quirk("tools/list", |_, _| None);
    eventually("the server", || (search(&world).status == 200).then_some(()));
}

#[test]
fn a_refused_credential_is_named_as_the_cause() {
    let (setup, server) = fixture();
    server.quirk("server/discover", |_, _| Some(Reply::new(401, "")));
    search(&setup.start()).refused(424, "credential_failed");
}

#[test]
fn an_argument_is_mirrored_in_a_header_where_the_schema_asks() {
    let (setup, server) = fixture();
    server.state().is_modern = true;
    server.state().tools[0]["inputSchema"]["properties"]["space"]["x-mcp-header"] = "Space".into();
    let world = setup.start();
    for (space, header) in [("eng", "eng"), ("a\r\nb", "=?base64?YQ0KYg==?=")] {
        world.call("search", json!({"space": space})).ok();
        assert_eq!(world.upstream.last().header("mcp-param-space"), Some(header));
    }
}

#[test]
fn a_token_that_names_no_tool_of_a_server_learns_nothing_of_it() {
    let (setup, server) = fixture();
    server.quirk("server/discover", |_, _| Some(Reply::new(401, "")));
    let (world, narrow) = (setup.start(), World::token(json!({"tools": ["plain.ping"]})));
    world.gateway.call(&narrow, "api", "search", json!({"space": "eng"})).refused(403, "not_granted");
    world.gateway.post(&narrow, json!({"verb": "docs", "connector": "api"})).refused(403, "not_granted");
}

#[test]
fn a_grant_with_no_account_says_so_and_asks_no_server() {
    let (mut setup, _) = fixture();
    setup.grant()["credential"] = Value::Null;
    let world = setup.start();
    search(&world).refused(424, "not_connected");
    world.gateway.post(&world.token, json!({"verb": "docs", "connector": "api"})).refused(424, "not_connected");
    world.upstream.assert_untouched();
}

#[test]
fn a_key_that_is_rotated_during_a_call_is_not_sent_again() {
    let (mut setup, server) = fixture();
    setup.config["credentials"]["key"]["fields"]["token"] = json!({"file": "key"});
    setup.dir.write("key", "the-key-before-rotation");
    let ((has_arrived, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    server.quirk("tools/call", move |_, request| {
        has_arrived.send(()).unwrap();
        released.lock().unwrap().recv().ok();
        let ping = json!({"jsonrpc": "2.0", "id": "ping", "method": "ping"});
        Some(events(&[ping, result(request, json!({"content": []}))]))
    });
    let world = setup.start();

    std::thread::scope(|scope| {
        scope.spawn(|| create(&world).ok());
        arrived.recv().unwrap();
        world.dir.write("key", "the-key-after-rotation");
        world.reload();
        drop(release);
    });
    assert_eq!(server.heard("tools/call")[0].header("authorization"), Some("Bearer the-key-before-rotation"));
    let reply_to_ping = world.upstream.last();
    assert_contains(reply_to_ping.text(), r#""id":"ping""#);
    assert_eq!(reply_to_ping.header("authorization"), Some("Bearer the-key-after-rotation"));
}
