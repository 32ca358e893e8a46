//! Round-trip tests of the compiler and the matcher.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;
use crate::config::Document;
use crate::model::problem::Problems;
use crate::model::request::Request;

const DECLARATIONS: [&str; 6] = [
    include_str!("every_place.yaml"),
    include_str!("../../../config/connectors/anthropic.yaml"),
    include_str!("../../../config/connectors/github.yaml"),
    include_str!("../../../config/connectors/openai.yaml"),
    include_str!("../../../config/connectors/slack.yaml"),
    include_str!("../../../config/examples/gitea.yaml"),
];

const SPECIAL_STRINGS: [&str; 32] = [
    "a", "Z9", "7", "true", "null", "é", "😀", " ", "+", "%", "%41", "%2F", "/", "\\", ".", "..", "?", "#", "&", "=",
    ";", ":", ",", "|", "\t", "\r\n", "\"", "[0]", "{x}", "-", "_", "--",
];

fn connector(declaration: &str) -> Connector {
    let (declared, mut problems) = (Document::parse("test", declaration).unwrap().into_typed(), Problems::default());
    let connector = Connector::build(declared.unwrap(), &mut problems);
    assert!(problems.0.is_empty(), "{problems}");
    connector
}

/// Never returns `null`, `[]` or `{}`, because a query encodes them in the same way as a missing value.
fn random_value(schema: &Value, rng: &mut StdRng) -> Value {
    if let Some(options) = schema["enum"].as_array() {
        return options.choose(rng).unwrap().clone();
    }
    let count = rng.random_range(1..4);
    match schema["type"].as_str() {
        Some("integer" | "number") => [-3, 0, 1, 7, 100, i64::MAX][rng.random_range(0..6)].into(),
        Some("boolean") => rng.random_bool(0.5).into(),
        Some("array") => (0..count).map(|_| random_value(&schema["items"], rng)).collect(),
        Some("object") => match schema["properties"].as_object() {
            Some(fields) => fields.iter().take(count).map(|(name, field)| (name, random_value(field, rng))).collect(),
            None => json!({"key": random_value(&Value::Null, rng)}),
        },
        _ => (0..count).map(|_| *SPECIAL_STRINGS.choose(rng).unwrap()).collect::<String>().into(),
    }
}

/// The request as a door would parse it from the wire.
fn as_received(sent: &Request) -> Request {
    let head = Request::from_guest(&sent.method, sent.origin.clone(), sent.target().as_bytes(), &sent.headers);
    Request { body: sent.body.clone(), ..head.unwrap_or_else(|refusal| panic!("{}: {refusal}", sent.url())) }
}

#[test]
fn matching_a_compiled_request_gives_back_the_tool_and_arguments() {
    let rng = &mut StdRng::seed_from_u64(7);
    for connector in DECLARATIONS.map(connector) {
        let is_matched =
            |tool: &&Arc<Tool>| !tool.is_shaped() && tool.select.is_none() && tool.dialect.required_client().is_none();
        for tool in connector.tools.values().filter(is_matched) {
            let (mut args, mut matched) = (Value::from(tool.example_args()), 0);
            let properties: Vec<_> = tool.input.properties().collect();
            // A random walk from the example: each step changes one argument, and is undone if the tool refuses it.
            for step in 0..if connector.id == "api" { 400 } else { 25 } {
                let mut next = args.clone();
                if let Some((name, schema)) = properties.choose(rng).filter(|_| step > 0) {
                    next[*name] = random_value(schema, rng);
                }
                let Ok(sent) = tool
                    .validate_args(&mut next)
                    .and_then(|()| tool.compile(&next, &connector.auth, &Default::default()))
                else {
                    continue;
                };
                let request = as_received(&sent);
                assert!(connector.shadowing_tool(tool, &request).is_none(), "{}", request.url());
                let (found, read) = identify_call(connector.match_url(&request), &request)
                    .unwrap_or_else(|refusal| panic!("{} {next}: {refusal}", tool.name));
                assert_eq!((&found.name, &read), (&tool.name, &next), "{}", request.url());
                (args, matched) = (next, matched + 1);
            }
            assert!(matched > 0, "`{}` was never compiled", tool.name);
        }
    }
}

fn one_tool(path: &str) -> Connector {
    let url = format!("https://api.example{path}");
    let properties: Value = Template::parse(path).unwrap().placeholders().map(|slot| (slot, json!({}))).collect();
    let tool = json!({"name": "t", "method": "GET", "url": url, "input": {"properties": properties}});
    connector(&json!({"schema": 1, "id": "api", "hosts": ["api.example"], "tools": [tool]}).to_string())
}

#[test]
fn a_value_cannot_complete_a_dot_segment_that_the_url_begins() {
    for (path, value) in [("/a/..{x}", ";b"), ("/a/.{x}", "/b"), ("/a/{x}..", "b\\")] {
        let api = one_tool(path);
        let compile = |value| api.tools[0].compile(&json!({"x": value}), &api.auth, &Default::default());
        assert!(compile("0").is_ok() && compile(value).is_err(), "{path}");
    }
}

#[test]
fn a_value_cannot_complete_an_escape_that_the_url_begins() {
    let api = one_tool("/%2E%2e./%2{x}");
    assert_eq!(
        api.tools[0].compile(&json!({"x": "F"}), &api.auth, &Default::default()).unwrap().path,
        "/%2E%2e./%252F"
    );
}

#[test]
fn the_index_of_paths_misses_no_tool_that_fits() {
    let rng = &mut StdRng::seed_from_u64(8);
    for connector in DECLARATIONS.map(connector) {
        let urls = connector.tools.values().filter_map(|tool| tool.url.as_deref()?.splitn(4, '/').nth(3));
        let paths: Vec<Vec<&str>> = urls.map(|path| path.split('/').collect()).collect();
        for path in paths.iter().cycle().take(2000) {
            // The start of one declared path, and the end of another.
            let other = paths.choose(rng).unwrap();
            let path =
                [&path[..rng.random_range(0..=path.len())], &other[rng.random_range(0..=other.len())..]].concat();
            let fits =
                |tool: &&Arc<Tool>| tool.pattern.as_ref().is_some_and(|pattern| pattern.captures(&path).is_some());
            let name = |tool: &Arc<Tool>| tool.name.clone();
            let all: Vec<_> = connector.tools.values().filter(fits).map(name).collect();
            assert_eq!(connector.tools.candidates(&path).filter(fits).map(name).collect::<Vec<_>>(), all, "{path:?}");
        }
    }
}
