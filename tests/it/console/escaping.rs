//! Other people's text stays text: in each place on each page, and in the CSV.

use super::*;

/// Would end an attribute, a text area or a title, start an element, and reverse the text direction.
fn hostile(place: &str) -> String {
    format!("\"'></textarea></title><x-{place}>\u{202e}")
}

#[track_caller]
fn assert_escaped(page: &str, places: &[&str]) {
    assert!(!page.contains("<x-") && !page.contains("\"'>"), "{page}");
    for place in places {
        assert_contains(page, &format!("&#60;x-{place}&#62;"));
    }
    // Only a field's own value keeps such a character, since it is sent back.
    let fields = page.split("<textarea").skip(1).map(|rest| rest.split(['>', '<']).nth(1).unwrap());
    let attributes = [" value=\"", " name=\""].into_iter().flat_map(|start| page.split(start).skip(1));
    let kept: String = fields.chain(attributes.map(|rest| rest.split('"').next().unwrap())).collect();
    assert_eq!(page.matches('\u{202e}').count(), kept.matches('\u{202e}').count(), "{page}");
}

#[test]
fn a_declarations_text_is_escaped_in_each_place() {
    let mut setup = Setup::new().with_built_ins();
    for key in ["name", "description", "category"] {
        setup.connector[key] = hostile(key).into();
    }
    setup.connector["auth"]["fields"] = json!([{"key": "token", "label": hostile("label")}]);
    setup.add_tool(json!({
        "name": "odd", "description": format!("`{}`", hostile("tool")), "method": "POST", "url": "https://api.test/odd",
        "scopes": [hostile("scope")], "example": hostile("example"),
        "input": {"properties": {
            hostile("argument"): {"type": "string", "description": hostile("about"), "examples": [hostile("sample")]},
            "pick": {"enum": [hostile("choice")]},
        }},
    }));
    let world = with_team(setup, json!(["odd"]));
    api(&world, "POST /api/suggestions", json!({"workspace": "team", "connector": "api", "tools": ["odd"]}));
    team_calls(&world, "odd", json!({})).refused(403, "approval_pending");
    let client = Client::admin(&world);
    for (path, places) in [
        ("/workspaces/team", &["name", "tool"][..]),
        ("/workspaces/team/catalogue", &["name", "description", "category"]),
        ("/workspaces/team/grants/api", &["name", "tool", "argument"]),
        ("/workspaces/team/grants/api/tools/odd", &["name", "tool", "argument", "scope"]),
        ("/workspaces/team/grants/api/connect", &["name", "label", "scope"]),
        ("/workspaces/team/grants/api/test", &["tool", "argument", "about", "sample", "choice"]),
        ("/connect?workspace=team", &["name", "label", "scope"]),
    ] {
        assert_escaped(&client.page(path), places);
    }
    assert_escaped(&client.post("/workspaces/team/grants/api/test", &[("tool", "odd")]).ok().body, &["example"]);
    assert_escaped(
        &client.page(&format!(
            "/approvals/{}",
            between(&client.page("/approvals"), "<article class=\"card approval\" id=\"", "\"")
        )),
        &["name"],
    );
}

#[test]
fn a_guests_text_is_escaped_in_each_place() {
    let mut setup = Setup::new().with_built_ins();
    setup.connector["tools"][1]["input"]["additionalProperties"] = json!(true);
    let world = with_team(setup, json!("*"));
    let token = World::token(json!({"ws": "team", "cmd": hostile("command"), "session": hostile("session")}));
    let call = |tool, args| world.gateway.call(&token, "api", tool, args);
    call("get_ticket", json!({"project": "\"'><x-read>\u{202e}", "id": 1})).ok();
    let args = json!({"project": "\"'><x-resource>\u{202e}", "title": hostile("value"), hostile("key"): [{"a": hostile("nested")}]});
    let approval =
        format!("/approvals/{}", call("create_ticket", args).json()["error"]["approval_id"].as_str().unwrap());
    world.ping_with(&World::token(json!({"ws": hostile("workspace")})));

    let client = Client::signed_in(&world, ADMIN_TOKEN, &hostile("person"));
    for path in ["/approvals", &approval] {
        let page = client.page(path);
        assert_escaped(&page, &["command", "read", "resource", "value", "key", "nested", "person"]);
        assert_eq!(page.matches("<mark>U+202E</mark>").count(), 4, "one in each argument, and one in a name");
    }
    client.post(&approval, &[("decision", "deny"), ("reason", &hostile("reason"))]).taken();
    assert_escaped(&client.page(&approval), &["reason", "resource"]);
    assert_escaped(
        &between(&client.page("/approvals"), "Decided lately", "</main>"),
        &["person", "reason", "resource"],
    );
    let activity = client.page("/activity");
    assert_escaped(&activity, &["command", "workspace"]);
    let command = between(&activity, "/activity/command?workspace=team&#38;id=", "&");
    assert_escaped(
        &client.page(&format!("/activity/command?workspace=team&id={command}")),
        &["command", "session", "read", "resource"],
    );
}

#[test]
fn an_upstreams_text_is_escaped_in_each_place() {
    let (setup, nango, _sheets) = crate::accounts::with_sheets_at_nango();
    let world = setup.start();
    let connection = nango.add_connection("drive", FakeNango::oauth2("an-access-token", &hostile("scope")));
    let brokered = json!({"connector": "api", "nango": {"connection": connection, "integration": "drive"}});
    api(&world, "PUT /api/credentials/key", brokered);
    api(
        &world,
        "PUT /api/workspaces/team",
        json!({"connectors": [{"connector": "api", "credential": "key", "tools": "*"}]}),
    );
    let client = Client::admin(&world);
    assert_escaped(&client.page("/workspaces/team/grants/api/connect"), &["scope"]);
    for body in [hostile("answer"), json!({hostile("answer"): 1}).to_string()] {
        world.upstream.respond(move |_| Reply::new(500, body.clone()).header("content-type", "text/html"));
        let run =
            client.post("/workspaces/team/grants/api/test", &[("tool", "ping"), ("mode", "live"), ("consent", "on")]);
        assert_escaped(&run.ok().body, &["answer"]);
    }
}

#[test]
fn a_hosts_text_and_an_addresses_are_escaped_in_each_place() {
    let world = Setup::new().with_built_ins().start();
    let grant = json!({"connector": "api", "credential": null, "tools": ["get_ticket"], "where": {"project": hostile("limit")}});
    api(
        &world,
        "PUT /api/workspaces/team",
        json!({"actor": hostile("actor"), "goal": hostile("goal"), "connectors": [grant]}),
    );
    let suggestion = json!({"workspace": "team", "connector": "api", "tools": ["ping"], "reason": hostile("reason")});
    let headers = [("authorization", &*format!("Bearer {ADMIN_TOKEN}")), ("keyhatch-by", "\"'><x-model>")];
    world.gateway.api_with("POST /api/suggestions", &headers, suggestion).ok();
    let (client, typed) =
        (Client::admin(&world), url::form_urlencoded::byte_serialize(hostile("typed").as_bytes()).collect::<String>());
    for (path, places) in [
        ("/workspaces", &["actor", "goal"][..]),
        ("/workspaces/team", &["actor", "goal", "reason", "model"]),
        ("/workspaces/team/grants/api", &["limit"]),
        ("/workspaces/team/grants/api/tools/get_ticket", &["limit"]),
        ("/authority", &["actor", "limit"]),
        ("/workspaces?find=@&done=@", &["typed"]),
        ("/workspaces/@", &["typed"]),
        ("/authority?workspace=@&actor=@", &["typed"]),
        ("/authority?at=@", &["typed"]),
        ("/activity?workspace=@&command=@&period=@", &["typed"]),
        ("/activity/command?workspace=@&id=@", &["typed"]),
        ("/activity/calls?workspace=@&connector=@&bar=@", &["typed"]),
        ("/login?next=@", &["typed"]),
    ] {
        assert_escaped(&client.get(&path.replace('@', &typed)).body, places);
    }
    let refused = client
        .post("/workspaces/team/grants/api/test", &[("tool", "get_ticket"), ("arg.project", "p"), ("arg.id", "1")]);
    assert_escaped(&refused.ok().body, &["limit"]);
}

#[test]
fn no_template_marks_anything_as_safe() {
    for file in std::fs::read_dir(repository().join("src/admin/console/templates")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path())
            .unwrap()
            .replace("|e(\"field\")", "")
            .replace("|urlencode_strict", "");
        let filtered =
            text.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap()).find(|code| code.contains('|'));
        assert_eq!(filtered, None);
    }
}

#[test]
fn text_stays_text_in_the_csv() {
    let world = with_team(
        Setup::new().with_built_ins(),
        json!(["ping", {"name": "create_ticket", "autonomous": true, "where": {"project": ["a", "b,\"c"]}}]),
    );
    let actors =
        ["=1+1", " @SUM(A1)", "+1", "-1", "\t=1", "007", "1e5", "12345678901234567", "1-2", "17", "Zoë \"Z\",\nB"];
    for (number, actor) in actors.iter().enumerate() {
        api(&world, &format!("PUT /api/workspaces/w{number:02}"), json!({"actor": actor, "allow": ["files.test"]}));
    }
    let client = Client::admin(&world);
    let rows = |query: &str| {
        let file = client.page(&format!("/authority.csv?{query}"));
        let mut reader = csv::Reader::from_reader(file.strip_prefix('\u{feff}').unwrap().as_bytes());
        reader.records().map(|row| row.unwrap().iter().map(String::from).collect()).collect::<Vec<Vec<_>>>()
    };
    let exported: Vec<_> = rows("").into_iter().filter(|row| row[5] == "host").map(|row| row[1].clone()).collect();
    assert_eq!(exported[..9], actors[..9].iter().map(|actor| format!("'{actor}")).collect::<Vec<_>>());
    assert_eq!(exported[9..], actors[9..]);
    let write = [
        "team",
        "user_17",
        "api",
        "api",
        "create_ticket",
        "write",
        "true",
        "true",
        "project: a | b,\"c",
        "key",
        "true",
        "api.test",
    ];
    assert_eq!(rows("workspace=team&access=autonomous"), [write]);
}
