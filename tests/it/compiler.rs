use serde_json::{Value, json};

use crate::support::*;

/// A world with the tool `t`: a POST to `/t`, with `changes` overriding its keys.
fn with_tool(changes: Value) -> World {
    let (mut setup, mut tool) = (Setup::new(), json!({"name": "t", "method": "POST", "url": "https://api.test/t"}));
    tool.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    setup.add_tool(tool);
    setup.start()
}

fn any(names: &[&str]) -> Value {
    json!({"properties": names.iter().map(|name| (name.to_string(), json!({}))).collect::<Value>()})
}

fn sent(world: &World, args: Value) -> ReceivedRequest {
    world.call("t", args).ok();
    world.upstream.last()
}

#[test]
fn by_convention_arguments_fill_the_path_then_the_query_or_a_json_body() {
    let world =
        with_tool(json!({"method": "get", "url": "https://API.test.:443/t/{id}.json?v=2", "input": any(&["id", "q"])}));
    let seen = sent(&world, json!({"id": 5, "q": "a&b=c é"}));
    assert_eq!(
        (seen.host.as_str(), seen.target.as_str(), seen.text()),
        ("api.test", "/t/5.json?v=2&q=a%26b%3Dc%20%C3%A9", "")
    );
    assert!(seen.header("user-agent").unwrap().starts_with("keyhatch/"));

    world.write().ok();
    let seen = world.upstream.last();
    assert_eq!((seen.method.as_str(), seen.target.as_str()), ("POST", "/projects/web/tickets"));
    assert_eq!((seen.header("content-type"), seen.text()), (Some("application/json"), r#"{"title":"Broken link"}"#));
}

#[test]
fn params_and_constants_place_values() {
    let world = with_tool(json!({
        "input": any(&["notify", "etag", "title", "key", "due"]),
        "params": {
            "notify": {"in": "query", "name": "send-mail"},
            "etag": {"in": "header", "name": "If-Match"},
            "title": {"at": "fields.summary"},
            "key": {"at": "fields.project.key"},
            "due": {"name": "due.date"},
        },
        "query": {"api-version": 2.10},
        "headers": {"User-Agent": "mine"},
        "body": {"fields": {"fields": {"type": "bug"}}},
    }));
    let seen = sent(&world, json!({"notify": true, "etag": "\"7\"", "title": "T", "key": "K", "due": null}));
    assert_eq!(seen.target, "/t?api-version=2.1&send-mail=true");
    assert_eq!((seen.header("if-match"), seen.header("user-agent")), (Some("\"7\""), Some("mine")));
    assert_eq!(seen.text(), r#"{"fields":{"type":"bug","summary":"T","project":{"key":"K"}},"due.date":null}"#);

    world.call("t", json!({"etag": "x\r\nX-Admin: 1"})).refused(422, "invalid_args");
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn query_styles_are_openapi_s() {
    let world = with_tool(json!({
        "method": "GET",
        "input": any(&["form", "comma", "space", "pipe", "deep"]),
        "params": {
            "comma": {"explode": false},
            "space": {"style": "spaceDelimited"},
            "pipe": {"style": "pipeDelimited"},
            "deep": {"style": "deepObject"},
        },
    }));
    let (list, object) = (json!(["blue", "black"]), json!({"R": 100, "G": 200}));
    let cases = [
        ("form", &list, "form=blue&form=black"),
        ("form", &object, "R=100&G=200"),
        ("comma", &list, "comma=blue,black"),
        ("comma", &object, "comma=R,100,G,200"),
        ("space", &list, "space=blue%20black"),
        ("pipe", &list, "pipe=blue%7Cblack"),
        ("deep", &object, "deep%5BR%5D=100&deep%5BG%5D=200"),
    ];
    for (name, value, query) in cases {
        assert_eq!(sent(&world, json!({name: value})).target, format!("/t?{query}"));
    }
    let smuggled = [
        json!({"comma": ["a,b"]}),
        json!({"form": {"comma": "x"}}),
        json!({"form": {"access_token": "x"}}),
        json!({"form": [[1]]}),
    ];
    for args in smuggled {
        world.call("t", args).refused(422, "invalid_args");
    }
    assert_eq!(world.upstream.requests().len(), cases.len());
}

#[test]
fn a_path_value_fills_one_segment_and_never_climbs() {
    let world = with_tool(
        json!({"url": "https://api.test/t/{one}/{many}", "input": any(&["one", "many"]), "params": {"many": {"segments": true}}}),
    );
    for bad in [".", "..", "", "a/../b", "%2e%2E", "..\\x", "..;x"] {
        for args in [json!({"one": bad, "many": "x"}), json!({"one": "x", "many": bad})] {
            world.call("t", args).refused(422, "invalid_args");
        }
    }
    for args in [json!({"one": "x", "many": "a//b"}), json!({"one": "x", "many": "/a"}), json!({"one": "x"})] {
        assert_contains(&world.call("t", args).refused(422, "invalid_args"), "`many`");
    }
    world.upstream.assert_untouched();
    assert_eq!(
        sent(&world, json!({"one": "a/b?c#d %41", "many": "src/.github/é x"})).target,
        "/t/a%2Fb%3Fc%23d%20%2541/src/.github/%C3%A9%20x"
    );
}

#[test]
fn a_path_value_cannot_make_the_url_of_another_tool() {
    let mut setup = Setup::new();
    setup.add_tool(json!({"name": "t", "method": "GET", "url": "https://api.test/t/{id}", "input": any(&["id"])}));
    setup.add_tool(json!({"name": "reset", "method": "GET", "kind": "write", "url": "https://api.test/t/reset"}));
    let world = setup.start();
    assert_contains(&world.call("t", json!({"id": "reset"})).refused(422, "invalid_args"), "`reset`");
    world.upstream.assert_untouched();
    assert_eq!(sent(&world, json!({"id": "resets"})).target, "/t/resets");
}

#[test]
fn numbers_keep_their_digits_and_defaults_apply() {
    let world = with_tool(json!({
        "url": "https://api.test/t/{id}",
        "input": {"properties": {
            "id": {"type": "integer", "minimum": 1},
            "price": {"type": "number"},
            "page": {"type": "integer", "default": 1},
            "options": {"type": "object", "properties": {"draft": {"default": true}}},
        }},
        "params": {"page": "query"},
    }));
    let args =
        r#"{"id": 123456789012345678901234567890123456789012, "price": 0.10000000000000000000010, "options": {}}"#;
    world.nh(&["call", "api", "t", args]).ok();
    let seen = world.upstream.last();
    assert_eq!(seen.target, "/t/123456789012345678901234567890123456789012?page=1");
    assert_eq!(seen.text(), r#"{"price":0.10000000000000000000010,"options":{"draft":true}}"#);
}

#[test]
fn form_bodies() {
    let world =
        with_tool(json!({"input": any(&["text", "tags", "meta"]), "body": {"type": "form", "fields": {"v": 1}}}));
    let seen = sent(&world, json!({"text": "a b&c", "tags": [1, 2], "meta": {"k": "x"}}));
    assert_eq!(seen.header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_eq!(seen.text(), "v=1&text=a%20b%26c&tags=1&tags=2&meta%5Bk%5D=x");
}

#[test]
#[ignore = "needs Python"]
fn multipart_bodies_are_read_back_by_an_independent_parser() {
    let world = with_tool(json!({
        "input": any(&["file", "name", "note", "meta"]),
        "params": {"file": {"filename": "{name}", "content_type": "image/png", "encoding": "base64"}},
        "body": "multipart",
    }));
    let seen =
        sent(&world, json!({"file": "AP8NCg==", "name": "a\"\r\nX: y.png", "note": "é\r\n--", "meta": {"a": 1}}));
    let head = format!("Content-Type: {}\r\n\r\n", seen.header("content-type").unwrap());
    world.dir.write("message", [head.as_bytes(), &seen.body].concat());
    let script = "import email, json
parts = email.message_from_bytes(open('message', 'rb').read()).get_payload()
print(json.dumps([[p.get_param('name', header='content-disposition'), p.get_filename(), p.get_content_type(), p.get_payload(decode=True).hex()] for p in parts]))";
    let parts = Output::of(&mut world.dir.command(tool("venv/bin/python"), &["-c", script]), "").ok().json();
    let expected = json!([
        ["file", "a%22%0D%0AX: y.png", "image/png", "00ff0d0a"],
        ["note", null, "text/plain", "c3a90d0a2d2d"],
        ["meta", null, "application/json", "7b2261223a317d"],
    ]);
    assert_eq!(parts, expected);
}

#[test]
fn raw_and_whole_argument_bodies() {
    let world =
        with_tool(json!({"input": any(&["bytes"]), "body": {"type": "raw", "from": "bytes", "encoding": "base64"}}));
    let seen = sent(&world, json!({"bytes": "AP8N\nCg==\n"}));
    assert_eq!((seen.header("content-type"), &seen.body[..]), (Some("application/octet-stream"), &b"\0\xff\r\n"[..]));

    let world = with_tool(
        json!({"input": any(&["patch"]), "body": {"from": "patch", "content_type": "application/json-patch+json"}}),
    );
    let seen = sent(&world, json!({"patch": [{"op": "remove"}]}));
    assert_eq!(
        (seen.header("content-type"), seen.text()),
        (Some("application/json-patch+json"), r#"[{"op":"remove"}]"#)
    );
}

#[test]
fn invalid_args_names_each_wrong_argument_and_what_was_expected() {
    let world = with_tool(json!({"input": {
        "properties": {
            "title": {"type": "string"},
            "count": {"type": "integer"},
            "state": {"enum": ["open", "closed"]},
            "size": {"type": "integer", "maximum": 100},
            "labels": {"type": "array", "items": {"type": "string"}},
            "tag": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "meta": {"anyOf": [{"type": "object", "properties": {"stage": {"enum": ["draft"]}}}, {"type": "null"}]},
        },
        "required": ["title"],
    }}));
    let said = world
        .call("t", json!({"titel": "x", "count": "3", "state": "done", "size": 101, "labels": ["a", 2], "tag": 3, "meta": {"stage": "x"}}))
        .refused(422, "invalid_args");
    for part in [
        "`titel`: unknown argument (Did you mean `title`?)",
        "`title`: missing; expected string",
        "`count`: expected integer",
        r#"`state`: expected one of ["open","closed"]"#,
        "`size`: it is greater than the maximum of 100",
        "`labels.1`: it is not of type \"string\"",
        "`tag`: expected string | null",
        r#"`meta.stage`: expected one of ["draft"]"#,
        "nh docs api t",
    ] {
        assert_contains(&said, part);
    }
    world.call("t", json!([1])).refused(422, "invalid_args");
    world.upstream.assert_untouched();
}

#[test]
fn oversized_or_overly_deep_requests_are_refused() {
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_args_bytes": "1MiB"});
    let world = setup.start();
    let large = json!({"verb": "call", "connector": "api", "tool": "create_ticket", "args": {"project": "p", "title": "x".repeat(4 << 20)}});
    world.gateway.post(&world.token, &large).refused(413, "too_large");
    let chunked = http().post(world.gateway.url()).header("authorization", format!("Bearer {}", world.token));
    let body = ureq::SendBody::from_owned_reader(std::io::Cursor::new(large.to_string()));
    TestResponse::from(chunked.send(body).unwrap()).refused(413, "too_large");
    world.gateway.post(&world.token, "[".repeat(100_000)).refused(400, "bad_request");
    world.call("get_ticket", json!({"project": "p".repeat(40_000), "id": 1})).refused(422, "invalid_args");
    world.upstream.assert_untouched();

    world.call("create_ticket", json!({"project": "p", "title": "x".repeat(1_000_000)})).ok();
    assert_eq!(world.upstream.last().body.len(), 1_000_012);
}
