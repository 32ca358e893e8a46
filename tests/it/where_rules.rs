//! `where` with bounds, exceptions and nested values.

use serde_json::{Value, json};

use crate::proxy::curl;
use crate::support::*;

/// The tools `json` and `form` take any `amount`, so that only the limit can refuse one.
fn limited(limits: Value) -> Setup {
    let mut setup = Setup::new();
    let properties = json!({
        "amount": {}, "metadata": {"type": "object"}, "labels": {"type": "array"}, "note": {"type": "string"},
    });
    for body in ["json", "form"] {
        let input = json!({"properties": properties, "additionalProperties": true});
        let url = format!("https://api.test/{body}");
        setup.add_tool(json!({"name": body, "method": "POST", "url": url, "body": body, "input": input}));
    }
    setup.grant()["where"] = limits;
    setup
}

fn refunds() -> Value {
    json!({"amount": {"min": 1, "max": 5000}, "metadata.team": {"not": "internal-*"}})
}

/// Each body goes by name and as a raw request. Only the allowed ones may reach the upstream.
#[track_caller]
fn assert_json(world: &World, allowed: &[impl AsRef<str>], refused: &[impl AsRef<str>]) {
    let both = |body: &str| {
        [world.call("json", body.parse().unwrap()), curl(world, &["--json", body, "https://api.test/json"])]
    };
    for body in refused.iter().map(AsRef::as_ref) {
        for response in both(body) {
            assert_eq!(response.json()["error"]["code"], "constraint", "{body}: {response:?}");
        }
    }
    world.upstream.assert_untouched();
    for body in allowed.iter().map(AsRef::as_ref) {
        assert_eq!(both(body).map(|response| response.status), [200; 2], "{body}");
    }
    assert_eq!(world.upstream.requests().len(), 2 * allowed.len());
}

fn with_each(key: &str, values: &[&str]) -> Vec<String> {
    values.iter().map(|value| format!(r#"{{"{key}":{value}}}"#)).collect()
}

#[test]
fn a_bound_passes_only_a_plain_number_within_it() {
    let odd = ["\"50\"", "5e1", "1E400", "[50]", "[]", "{\"$gt\":1}", "null", "true", "18446744073709551617"];
    for (rule, allowed, refused) in [
        (r#"{"min":1,"max":5000}"#, &["1", "5000"][..], &["0", "5001", "-1", "4999.5", "50.0"][..]),
        (r#"{"max":5000}"#, &["0"], &["-1", "-4294967295"]),
        (r#"{"min":-5}"#, &["-5", "9007199254740991"], &["-6", "9007199254740992"]),
        (r#"{"max":49.90}"#, &["49.9", "7", "0.01"], &["49.91", "49.900000000000000000001", "-0.0"]),
    ] {
        let world = limited(json!({"amount": rule.parse::<Value>().unwrap()})).start();
        let mut refused = with_each("amount", &[refused, &odd].concat());
        refused.extend(["{}", r#"{"amount":5,"amount.value":9999}"#].map(String::from));
        assert_json(&world, &with_each("amount", allowed), &refused);
    }
}

#[test]
fn an_exception_holds_in_any_spelling_and_needs_a_value() {
    let world = limited(json!({"metadata.team": {"not": ["internal-*", "7"]}})).start();
    let teams = |values: &[&str]| {
        let inner = with_each("team", values);
        with_each("metadata", &Vec::from_iter(inner.iter().map(String::as_str)))
    };
    let spellings =
        [r#""internal-a""#, r#""INTERNAL-a""#, r#"" internal-a""#, r#""%69nternal-a""#, r#""x/../internal-a""#];
    let others = [r#""\u200binternal-a""#, "7", "7.0", "7e0", r#""07""#, r#""""#, "null", r#"["a"]"#, r#"{"a":1}"#];
    let mut refused = teams(&[&spellings[..], &others].concat());
    refused.extend(["{}", r#"{"metadata":{}}"#, r#"{"metadata.team":"a"}"#].map(String::from));
    refused.push(r#"{"metadata":{"team":"a"},"metadata.team":"internal-a"}"#.into());
    let rivals = ["Team", "team.x", "team]", "team[]", "te_am", "team "];
    refused.extend(rivals.map(|key| json!({"metadata": {"team": "a", key: "internal-a"}}).to_string()));
    assert_json(&world, &teams(&[r#""support""#, "8"]), &refused);
}

#[test]
fn an_exception_holds_within_a_list_in_one_string_and_for_a_path_an_address_or_a_uuid() {
    let id = "1a2b3c4d-0000-4000-8000-000000000001";
    let world = limited(json!({"note": {"not": ["deploy", "*@other.test", "ci/keys", "/etc/hosts", id]}})).start();
    let notes = |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| json!({"note": text}).to_string()));
    let lists = ["bug,deploy", "bug; Deploy", "bug%2Cdeploy", "Eve <eve@other.test>", "eve@other.test, ada@acme.test"];
    let others = ["eve@other.test.", "/ci/keys", "ci//keys", "ci/keys/", "//etc/hosts", &id.replace('-', "")];
    let allowed = notes(&["bug,deployed", "ada@acme.test", "ci/keys2", "etc/hosts", &id.replace("01", "02")]);
    assert_json(&world, &allowed, &notes(&[&lists[..], &others].concat()));
}

#[test]
fn patterns_and_exceptions_combine_and_hold_for_each_item_of_a_list() {
    let world = limited(json!({"labels": {"is": "docs-*", "not": "docs-secret"}})).start();
    let refused = with_each("labels", &[r#"["docs-a","docs-secret"]"#, r#"["docs-a","web"]"#, "[]"]);
    assert_json(&world, &with_each("labels", &[r#"["docs-a","docs-b"]"#]), &refused);
}

#[test]
fn a_form_is_held_to_the_same_limits() {
    let world = limited(refunds()).start();
    let post = |body: &str| curl(&world, &["-d", body, "https://api.test/form"]);
    for amount in [
        "5001",
        "5e1",
        "050",
        "%2B50",
        "50%20",
        "0x10",
        "50.5",
        "",
        "5&amount=9999",
        "5&amount[]=9999",
        "5&AMOUNT=9999",
    ] {
        assert!(matches!(post(&format!("metadata[team]=a&amount={amount}")).status, 403 | 422), "{amount}");
    }
    for team in [
        "[team]=internal-a",
        "%5Bteam%5D=Internal-a",
        "[team][]=a",
        ".team=a",
        "=",
        "[team]=a&metadata[team]=internal-a",
        "[team]=a&metadata[TEAM]=internal-a",
    ] {
        assert!(matches!(post(&format!("amount=5&metadata{team}")).status, 403 | 422), "{team}");
    }
    let twice = r#"{"amount":5,"metadata":{"team":"internal-a","team":"a"}}"#;
    curl(&world, &["--json", twice, "https://api.test/json"]).refused(422, "invalid_args");
    world
        .call("form", json!({"amount": 5, "metadata": {"team": "a", "team][": "internal-a"}}))
        .refused(403, "constraint");
    world.upstream.assert_untouched();
    post("amount=5000&metadata[team]=a").ok();
    world.call("form", json!({"amount": 5000, "metadata": {"team": "a"}})).ok();
    let bodies = Vec::from_iter(world.upstream.requests().iter().map(|seen| seen.text().to_string()));
    assert_eq!(bodies, ["amount=5000&metadata[team]=a", "amount=5000&metadata%5Bteam%5D=a"]);
}

#[test]
fn an_argument_whose_name_has_a_dot_keeps_its_meaning() {
    let mut setup = limited(json!({"metadata.team": "a"}));
    let input = json!({"properties": {"metadata.team": {}, "metadata": {}}});
    setup.add_tool(json!({"name": "flat", "method": "POST", "url": "https://api.test/flat", "input": input}));
    let world = setup.start();
    for tool in ["flat", "json"] {
        world.call(tool, json!({"metadata": {"team": "a"}})).refused(403, "constraint");
    }
    world.upstream.assert_untouched();
    world.call("flat", json!({"metadata.team": "a", "metadata": {}})).ok();
}

#[test]
fn an_argument_at_a_nested_place_can_be_limited_by_that_place() {
    let mut setup = limited(json!({"fields.project.key": "ENG"}));
    setup.connector["tools"][1]["params"]["title"] = json!({"at": "fields.project.key"});
    let world = setup.start();
    world.call("create_ticket", json!({"project": "web", "title": "OPS"})).refused(403, "constraint");
    world.upstream.assert_untouched();
    world.call("create_ticket", json!({"project": "web", "title": "ENG"})).ok();
}

#[test]
fn a_bound_in_another_notation_gets_a_hint() {
    let setup = limited(json!({}));
    for (limit, said) in
        [("'<=5000'", "\"max\": 5000"), ("{max: 5,000}", "a comma splits"), ("{max: 5.000}", "thousands")]
    {
        let grant = format!("{{connector: api, tools: [json], where: {{amount: {limit}}}}}");
        let file = setup
            .save()
            .write("other.yaml", format!("connectors: [api.json]\nworkspaces: {{t: {{connectors: [{grant}]}}}}"));
        let output = setup.dir.keyhatch(&["check", file.to_str().unwrap()]);
        assert_contains(&format!("{}{}", output.stdout, output.stderr), said);
    }
}

#[test]
fn a_limit_that_would_not_do_what_it_says_is_refused() {
    let mut world = limited(json!({})).start();
    for (limits, said) in [
        (json!({"amount": {}}), "this limit is empty"),
        (json!({"amount": {"min": 1, "max": null}}), "expected a number"),
        (json!({"amount": {"max": "5"}}), "expected a number"),
        (json!({"amount": {"min": 1, "maks": 5}}), "unknown key"),
        (json!({"amount": {"min": 9, "max": 5}}), "greater than"),
        (r#"{"amount":{"max":5e30}}"#.parse().unwrap(), "an exponent"),
        (json!({"amount": {"not": []}}), "empty list"),
        (json!({"note": {"not": "a,b"}}), "would exclude nothing"),
        (json!({"project": {"not": ".."}}), "would exclude nothing"),
        (json!({"title": {"max": 5}}), "never a number"),
        (json!({"note.x": "a"}), "there is no argument"),
    ] {
        let grant = json!({"connector": "api", "tools": "*", "where": limits});
        let response = world.gateway.api("PUT /api/workspaces/team", json!({"connectors": [grant]}));
        assert_eq!(response.status, 422, "{limits}");
        assert_contains(&response.body, said);
        let file = world.dir.write(
            "other.yaml",
            json!({"connectors": ["api.json"], "workspaces": {"t": {"connectors": [grant]}}}).to_string(),
        );
        assert_contains(&world.dir.keyhatch(&["check", file.to_str().unwrap()]).stderr, said);
    }
    world.gateway.stop();
}

#[test]
fn a_stored_limit_is_shown_whole_wherever_authority_is() {
    let mut world = limited(json!({})).start();
    let grant =
        json!({"connector": "api", "credential": "key", "autonomous": true, "tools": ["json"], "where": refunds()});
    world.gateway.api("PUT /api/workspaces/team", json!({"actor": "user_17", "connectors": [grant]})).ok();
    world.gateway.stop();
    world.restart();
    world.token = World::token(json!({"ws": "team"}));
    let stored = world.gateway.api("GET /api/workspaces/team", Value::Null).ok().json();
    assert_eq!(stored["connectors"][0]["where"], refunds());

    let docs = world.nh(&["docs", "api", "json"]).ok().stdout;
    let authority = |at: &[&str]| world.dir.keyhatch(&[&["authority", "--workspace", "team"], at].concat()).ok().stdout;
    for shown in [&docs, &world.nh(&["list"]).ok().stdout, &authority(&[]), &authority(&["--at", "0s"])] {
        assert_contains(shown, "a whole number from 1 to 5000");
        assert_contains(shown, "any value except internal-*");
    }
    let explained = world.dir.keyhatch(&["explain", "--workspace", "team", "api", "json", r#"{"amount":5001}"#]);
    assert_contains(&explained.stdout, "limits `amount` to a whole number from 1 to 5000");
    world.upstream.assert_untouched();
    world.nh(&["call", "api", "json", docs.rsplit('\'').nth(1).unwrap()]).ok();
}

#[test]
fn flags_give_bounds_and_exceptions_and_a_tool_s_own_keep_the_other_parts() {
    let mut setup = limited(json!({}));
    setup.dir.env.remove("KEYHATCH_LOG");
    let calls = [(5001, "a"), (9, "a"), (50, "internal-a"), (50, "a")]
        .map(|(amount, team)| format!("nh call api json '{}'", json!({"amount": amount, "metadata": {"team": team}})));
    let run = |limits: &[&str]| {
        let start = ["run", "--with", "key", "--autonomous", "key", "--where"];
        setup.save().keyhatch(
            &[&start, limits, &["--", "bash", "-c", &calls.join(";").replace("call api", "call key")]].concat(),
        )
    };
    assert_contains(&run(&["amount<=lots"]).stderr, "expected a number");
    assert_contains(&run(&["amount<=5", "amount<=6"]).stderr, "given twice");
    let said = run(&["amount<=5000", "json.amount>=10", "metadata.team!=internal-*"]).ok().stderr;
    assert!(said.contains("3 constraint") && !said.contains("--where"), "{said}");
    let seen = setup.upstream.requests();
    assert_eq!((seen.len(), seen[0].text()), (1, r#"{"amount":50,"metadata":{"team":"a"}}"#));
}
