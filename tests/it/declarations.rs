use serde_json::{Value, json};

use crate::support::*;

/// Each error of `keyhatch check` as `line key: message hint`.
fn errors(dir: &TestDir, files: &[&str]) -> Vec<String> {
    let output = dir.keyhatch(&[&["check", "--json"], files].concat());
    let errors = output.json()["errors"].as_array().unwrap().clone();
    assert_eq!(output.code, i32::from(!errors.is_empty()));
    let show = |error: Value| {
        assert!(error["code"] == "declaration" && error["file"] != "" && error["hint"] != "", "{error}");
        let text = |key: &str| error[key].as_str().unwrap().to_string();
        format!("{} {}: {} {}", error["line"], text("key"), text("message"), text("hint"))
    };
    errors.into_iter().map(show).collect()
}

#[track_caller]
fn assert_errors(found: &[String], expected: &[(&str, &str)]) {
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (error, (place, part)) in found.iter().zip(expected) {
        assert!(
            error.starts_with(&format!("{place}:")) && error.contains(part),
            "expected {place}: …{part}…, in {found:#?}"
        );
    }
}

const GOOD: &str = r#"# A comment, with é.
schema: 1
id: tracker
hosts: [api.tracker.test]
auth:
  type: bearer
tools:
  - name: get
    description: >
      Folded
      text.
    method: GET
    url: https://api.tracker.test/things/{id}
    query: { version: 1.10, code: 007, no: no }
    input:
      properties: { id: { type: integer, default: 123456789012345678901234567890 } }
"#;

#[test]
fn links_other_targets_and_paging_are_checked() {
    let dir = TestDir::new();
    let keys = "    links: [{ method: PUT, at: url }]
    other_targets: { fork: { unless: '{id}' } }
    paging: { argument: id, next: /next, also: [id] }\n";
    dir.write("bad.yaml", format!("{GOOD}{keys}"));
    let found = errors(&dir, &["bad.yaml"]).join("\n");
    for error in [
        "links[0].at: this is not a JSON Pointer",
        "links[0].method: a tool that reads cannot lead to a write",
        "other_targets.fork: `fork` is not in `input.properties`",
        "paging.also[0]: a link cannot give `id`",
    ] {
        assert_contains(&found, error);
    }
}

#[test]
fn every_error_is_reported_at_once_with_line_key_and_hint() {
    let dir = TestDir::new();
    dir.write(
        "bad.yaml",
        r#"schema: 1
id: tracker
descripton: Tickets.
hosts:
  - api.tracker.test
  - https://other.test/v1
auth:
  type: header
  fields: [{ key: token }]
  headers: { X-Key: "{tokn}" }
  verify: { url: "https://evil.test/me" }
tools:
  - just text
  - name: one
    method: FETCH
    url: https://{region}.tracker.test/x
  - name: one
    method: GET
    url: https://api.tracker.test/x/{id}
  - name: three
    method: GET
    url: https://api.tracker.test:8443/x
    input:
      properties:
        a: { type: strng }
  - name: four
    metod: GET
    url: https://api.tracker.test/x?q={q}
    kind: reed
  - method: GET
    url: https://api.tracker.test/x
    headers: { Host: evil.test }
"#,
    );
    let expected = [
        ("3 descripton", "Did you mean `description`?"),
        ("6 hosts[1]", "can never match"),
        ("10 auth.headers.X-Key", "names no field"),
        ("11 auth.verify.url", "outside `hosts`"),
        ("13 tools[0]", "expected keys and values"),
        ("15 tools[1].method", "not a method"),
        ("16 tools[1].url", "only in the path"),
        ("17 tools[2].name", "declared twice"),
        ("19 tools[2].url", "`{id}` has no argument"),
        ("22 tools[3].url", "`api.tracker.test:8443` is outside `hosts`"),
        ("25 tools[3].input.properties.a.type", "invalid JSON Schema"),
        ("27 tools[4].metod", "Did you mean `method`?"),
        ("28 tools[4].url", "only in the path"),
        ("29 tools[4].kind", "Did you mean `read`?"),
        ("30 tools[5].name", "missing"),
        ("32 tools[5].headers.Host", "reserved for the gateway"),
    ];
    assert_errors(&errors(&dir, &["bad.yaml"]), &expected);
    assert_contains(
        &dir.keyhatch(&["check", "bad.yaml"]).stderr,
        "bad.yaml:3: declaration: descripton: unknown key `descripton`\n  hint: ",
    );
}

#[test]
fn declarations_that_would_send_the_wrong_thing_are_errors() {
    let two = json!({"properties": {"a": {}, "b": {}}});
    let cases = [
        (json!({"url": "https://api.test/a/../b"}), "dot segment"),
        (json!({"url": "https://user:pw@api.test/"}), "user name"),
        (json!({"headers": {"X-Id": "{a}"}, "input": two}), "only in the path"),
        (json!({"params": {"c": "query"}, "input": two}), "not in `input.properties`"),
        (json!({"params": {"a": "path"}, "input": two}), "no placeholder"),
        (json!({"params": {"b": {"name": "a"}}, "input": two}), "another argument"),
        (json!({"params": {"b": {"at": "a.b"}}, "input": two}), "another argument"),
        (json!({"params": {"a": "query"}, "query": {"a": 1}, "input": two}), "a constant"),
        (json!({"params": {"a": {"in": "header", "name": "authorization"}}, "input": two}), "the credential"),
        (json!({"params": {"a": "url"}, "input": two}), "hosts_from_grant"),
        (json!({"body": {"from": "a"}, "input": two}), "whole body"),
        (json!({"body": "raw"}), "needs `from`"),
        (json!({"input": {"required": ["a"]}}), "not in `properties`"),
    ];
    let mut setup = Setup::new();
    setup.connector["tools"] = json!([]);
    for (index, (tool, _)) in cases.iter().enumerate() {
        let mut whole = json!({"name": format!("t{index}"), "method": "POST", "url": "https://api.test/t"});
        whole.as_object_mut().unwrap().extend(tool.as_object().unwrap().clone());
        setup.add_tool(whole);
    }
    let found = errors(setup.save(), &["api.json"]);
    assert_eq!(found.len(), cases.len(), "{found:#?}");
    found.iter().zip(cases).for_each(|(error, (_, part))| assert_contains(error, part));
}

#[test]
fn a_slip_in_a_schema_is_an_error_and_not_a_limit_that_never_holds() {
    let dir = TestDir::new();
    let input = "requried: [id]\n      x-note: kept\n      properties:\n        id: { type: string, max_length: 5 }\n        \
                 tags: { items: { minimun: 1 } }\n        typo: { type: boolean, default: \"no\" }\n        size: { type: int }";
    dir.write("slips.yaml", format!("{}{input}\n", &GOOD[..GOOD.find("properties").unwrap()]));
    assert_errors(
        &errors(&dir, &["slips.yaml"]),
        &[
            ("16 tools[0].input.requried", "`required`"),
            ("19 tools[0].input.properties.id.max_length", "`maxLength`"),
            ("20 tools[0].input.properties.tags.items.minimun", "`minimum`"),
            ("21 tools[0].input.properties.typo.default", "not of its argument's `type`"),
            ("22 tools[0].input.properties.size.type", "`integer`"),
        ],
    );
}

#[test]
fn a_schema_reference_is_never_fetched() {
    let mut setup = Setup::over(Protocol::Plain);
    setup.connector["tools"][2]["input"] =
        json!({"properties": {"a": {"$ref": format!("http://{}/s.json", setup.upstream.address)}}});
    assert_contains(&errors(setup.save(), &["api.json"])[0], "invalid JSON Schema");
    setup.upstream.assert_untouched();
}

#[test]
fn an_mcp_connector_is_validated() {
    let dir = TestDir::new();
    let declare =
        |rest: &str| dir.write("mcp.yaml", format!("schema: 1\nid: wiki\nkind: mcp\nhosts: [mcp.test]\n{rest}"));
    declare("server_url: https://mcp.test/mcp");
    assert_errors(&errors(&dir, &["mcp.yaml"]), &[]);
    declare("server_url: https://other.test/mcp");
    assert_errors(&errors(&dir, &["mcp.yaml"]), &[("5 server_url", "outside `hosts`")]);
    declare("");
    assert_errors(&errors(&dir, &["mcp.yaml"]), &[("1 server_url", "needs `server_url`")]);
}

#[test]
fn a_file_as_people_save_it_means_the_same_as_a_clean_one() {
    let dir = TestDir::new();
    dir.write(
        "keyhatch.yaml",
        "connectors: [connectors/]\ncredentials:\nworkspaces:\n  w: {connectors: [{connector: tracker, tools: '*'}]}",
    );
    let shouted =
        GOOD.replace("GET", "get").replace("api.tracker.test", "API.Tracker.Test.").replace("bearer", "Bearer");
    for text in [GOOD.into(), format!("\u{feff}{}", GOOD.replace('\n', "\r\n")), shouted] {
        dir.write("connectors/tracker.YML", text);
        let request = &dir
            .keyhatch(&["explain", "--workspace", "w", "--mode", "mock", "tracker", "get", "--json"])
            .ok()
            .json()["request"];
        assert_eq!(
            request["url"],
            "https://api.tracker.test/things/123456789012345678901234567890?version=1.10&code=007&no=no"
        );
    }
}

#[test]
fn a_wrong_switch_an_empty_file_and_a_no_break_space_are_explained() {
    let dir = TestDir::new();
    for (text, said) in [
        ("workspaces: {a: {connectors: [{connector: github, autonomous: yes}]}}", "Known: true, false, targets."),
        ("# nothing\n", "a.yaml is empty"),
        ("schema: 1\nid:\u{a0}desk\nhosts: [api.test]\n", "Line 2 has a no-break space"),
    ] {
        dir.write("a.yaml", text);
        assert_contains(&dir.keyhatch(&["check", "a.yaml"]).stderr, said);
    }
}

#[test]
fn unreadable_files_name_the_cause() {
    let dir = TestDir::new();
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let cases: [(Vec<u8>, _); 5] = [
        (GOOD.replace("id: tracker", "id: a\nid: b").into(), "duplicate"),
        (GOOD.replace("[api.tracker.test]", "[*.tracker.test]").into(), "quote a value that starts with `*`"),
        (GOOD.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-8"),
        (format!("a0: &a0 x\n{bomb}").into(), "too complex"),
        (format!("a: {}", "[".repeat(5000)).into(), "limit"),
    ];
    for (bytes, cause) in cases {
        dir.write("bad.yaml", bytes);
        assert_contains(&errors(&dir, &["bad.yaml"]).join("\n"), cause);
    }
}

#[test]
fn configuration_errors_are_reported_at_once_and_never_repeat_a_pasted_secret() {
    let dir = TestDir::new();
    dir.write(
        "keyhatch.yaml",
        r#"listen: { gest: "127.0.0.1:1" }
limits: { max_ttl: 60, max_calls: -1 }
credentials:
  pasted: { connector: github, fields: { token: ghp_pasted } }
  inline: { connector: github, fields: { token: { value: ghp_pasted } } }
  anywhere: { connector: http, fields: { token: { env: T } } }
  theirs: { connector: github, actor: user_1, fields: { token: { env: T } } }
workspaces:
  acme:
    actor: user_2
    connectors:
      - { connector: githb, tools: "*" }
      - { connector: github, credential: theirs, tools: [get_isue], where: { onwer: acme } }
      - { connector: github, credential: anywhere, tools: all, rate: fast }
      - { connector: http, tools: "*", where: }
"#,
    );
    let found = errors(&dir, &[]);
    let at = |line, key| format!("{line} workspaces.acme.connectors{key}");
    let expected = [
        ("1 listen.gest", "Did you mean `guest`?"),
        ("2 limits.max_ttl", "a number and a unit"),
        ("2 limits.max_calls", "whole number"),
        ("4 credentials.pasted.fields.token", "`{env: …}` or `{file: …}`"),
        ("5 credentials.inline.fields.token", "cannot be written"),
        ("6 credentials.anywhere.hosts", "must be named"),
        (&at(12, "[0].connector"), "Did you mean `github`?"),
        (&at(13, "[1].credential"), "another actor"),
        (&at(13, "[1].where.onwer"), "Did you mean `owner`?"),
        (&at(13, "[1].tools[0]"), "Did you mean `get_issue`?"),
        (&at(14, "[2].tools"), "a list or \"*\""),
        (&at(14, "[2].rate"), "60/min"),
        (&at(14, "[2].credential"), "a credential of `http`"),
        (&at(14, "[2].id"), "two grants"),
        (&at(15, "[3].where"), "found nothing"),
        (&at(15, "[3].hosts"), "must be named"),
    ];
    assert_errors(&found, &expected);
    assert!(!found.concat().contains("ghp_pasted"));
    assert_eq!(dir.keyhatch(&["serve"]).code, 1);
}

#[test]
fn the_published_schemas_are_current_and_accept_the_shipped_files() {
    let dir = TestDir::new();
    let read = |path: &str| std::fs::read_to_string(repository().join("config").join(path)).unwrap();
    let formats = [
        ("connector", &["connectors/github.yaml", "connectors/http.yaml", "examples/gitea.yaml"][..]),
        ("config", &["keyhatch.example.yaml"]),
        ("agent", &["agents/claude.yaml", "agents/codex.yaml", "agents/opencode.yaml"]),
    ];
    for (format, files) in formats {
        let published = read(&format!("schemas/{format}.json"));
        assert!(dir.keyhatch(&["schema", format]).stdout == published, "run `make schemas`");
        let validator = jsonschema::validator_for(&published.parse().unwrap()).unwrap();
        for file in files {
            let mut document: Value = serde_saphyr::from_str(&read(file)).unwrap();
            assert_eq!(validator.validate(&document).map_err(|error| error.to_string()), Ok(()), "{file}");
            document["surprise"] = json!(1);
            assert!(!validator.is_valid(&document));
            dir.keyhatch(&["check", repository().join("config").join(file).to_str().unwrap()]).ok();
        }
    }
}
