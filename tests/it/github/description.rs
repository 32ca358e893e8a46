//! The built-in `github` connector, checked against GitHub's own OpenAPI description.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use crate::support::{self, TestDir};

const ORIGINS: [&str; 2] = ["https://api.github.com", "https://uploads.github.com"];
/// GitHub sends these in its links, but its description leaves them out.
const UNDESCRIBED: [(&str, &str); 2] = [("list_issues", "after"), ("list_issues", "before")];

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let path = support::tool("node/node_modules/@octokit/openapi/generated/api.github.com.json");
    let bytes = std::fs::read(path).expect("GitHub's description is readable");
    serde_json::from_slice(&bytes).expect("GitHub's description is JSON")
});

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// The items of an array; none if the key was absent.
fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The entries of an object; none if the key was absent.
fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A part of the description with every `$ref` replaced by its target.
fn inlined(value: &Value) -> Value {
    if let Some(reference) = value["$ref"].as_str() {
        let target = DESCRIPTION.pointer(reference.trim_start_matches('#'));
        return inlined(target.unwrap_or_else(|| panic!("{reference} leads nowhere")));
    }
    match value {
        Value::Array(list) => Value::Array(list.iter().map(inlined).collect()),
        Value::Object(map) => Value::Object(map.iter().map(|(key, value)| (key.clone(), inlined(value))).collect()),
        other => other.clone(),
    }
}

/// The forms that a schema allows: those under `oneOf` or `anyOf`, or else itself.
fn forms(schema: &Value) -> Vec<&Value> {
    match schema.get("oneOf").or(schema.get("anyOf")).filter(|_| schema["properties"].is_null()) {
        Some(list) => items(list).iter().collect(),
        None => vec![schema],
    }
}

/// Whether GitHub's schema takes what ours lets through, going by types, enums and properties at every depth.
fn fits(ours: &Value, theirs: &Value) -> bool {
    if let Some(types) = ours["type"].as_array() {
        return types.iter().all(|kind| {
            let mut one = ours.clone();
            one["type"] = kind.clone();
            if kind == "null" { theirs["nullable"] == true } else { fits(&one, theirs) }
        });
    }
    forms(theirs).into_iter().any(|theirs| {
        let in_enum = theirs["enum"].is_null()
            || (ours["enum"].is_array() && items(&ours["enum"]).iter().all(|v| items(&theirs["enum"]).contains(v)));
        let same_type = ours["type"].is_string() && ours["type"] == theirs["type"];
        let same_inside = match ours["type"].as_str() {
            Some("array") => fits(&ours["items"], &theirs["items"]),
            Some("object") => {
                entries(&ours["properties"]).all(|(key, ours)| fits(ours, &theirs["properties"][key]))
                    && items(&theirs["required"]).iter().all(|key| items(&ours["required"]).contains(key))
            }
            _ => true,
        };
        in_enum && same_type && same_inside
    })
}

/// One value that an operation takes.
struct Slot {
    place: String,
    name: String,
    required: bool,
    schema: Value,
}

/// What GitHub says of the operation behind a tool.
struct Operation {
    deprecated: bool,
    slots: Vec<Slot>,
    /// Null if the operation takes no body.
    body: Value,
    body_required: bool,
    takes_file: bool,
}

impl Operation {
    fn of(tool: &Value) -> Self {
        let (method, path) = (text(&tool["method"]), template(tool));
        // The description has no entry of its own for the top folder, whose `path` is empty.
        let is_top_folder = path.ends_with("/contents");
        let path_item = &DESCRIPTION["paths"][format!("{path}{}", if is_top_folder { "/{path}" } else { "" })];
        let operation = &path_item[method.to_lowercase()];
        assert!(operation.is_object(), "{}: GitHub has no {method} {path}", tool["name"]);

        let mut slots = Vec::new();
        for parameter in items(&path_item["parameters"]).iter().chain(items(&operation["parameters"])) {
            let parameter = inlined(parameter);
            if parameter["deprecated"] != true && !(is_top_folder && parameter["name"] == "path") {
                slots.push(Slot {
                    place: text(&parameter["in"]).to_owned(),
                    name: text(&parameter["name"]).to_owned(),
                    required: parameter["required"] == true,
                    schema: parameter["schema"].clone(),
                });
            }
        }
        let request_body = inlined(&operation["requestBody"]);
        let body = request_body["content"]["application/json"]["schema"].clone();
        // Tools send objects, so of several forms of body that is the one that counts.
        if let Some(object) = forms(&body).into_iter().find(|form| form["type"] == "object") {
            for (name, schema) in entries(&object["properties"]).filter(|(_, schema)| schema["deprecated"] != true) {
                slots.push(Slot {
                    place: "body".to_owned(),
                    name: name.clone(),
                    required: items(&object["required"]).contains(&json!(name)),
                    schema: schema.clone(),
                });
            }
        }
        let (deprecated, body_required) = (operation["deprecated"] == true, request_body["required"] == true);
        let takes_file = request_body["content"]["application/octet-stream"].is_object();
        Self { deprecated, slots, body, body_required, takes_file }
    }

    fn slot(&self, place: &str, name: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.place == place && slot.name == name)
    }
}

fn dir() -> TestDir {
    let dir = TestDir::new();
    dir.write("keyhatch.yaml", r#"workspaces: { w: { actor: a, connectors: [{ connector: github, tools: "*" }] } }"#);
    dir
}

fn tools(dir: &TestDir) -> Vec<Value> {
    let output = dir.keyhatch(&["connector", "show", "github", "--json"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    let mut tools = items(&output.json()["tools"]).to_vec();
    let is_rest = |url: &str| ORIGINS.iter().any(|origin| url.starts_with(origin)) && !url.ends_with("/graphql");
    tools.retain(|tool| is_rest(text(&tool["url"])));
    assert!(tools.len() >= 90, "only {} tools", tools.len());
    tools
}

fn template(tool: &Value) -> &str {
    ORIGINS.iter().find_map(|origin| text(&tool["url"]).strip_prefix(origin)).unwrap()
}

/// The request that a call compiles to. Nothing is sent.
fn compile(dir: &TestDir, tool: &str, args: &Value) -> Value {
    let args = args.to_string();
    let output = dir.keyhatch(&["explain", "--workspace", "w", "--mode", "mock", "--json", "github", tool, &args]);
    assert_eq!(output.code, 0, "{tool} {args}: {}{}", output.stdout, output.stderr);
    let response = output.json();
    assert_eq!(response["decision"], "allowed", "{tool} {args}");
    response["request"].clone()
}

fn url_of(request: &Value) -> Url {
    Url::parse(text(&request["url"])).expect("the compiled URL is valid")
}

fn header<'a>(request: &'a Value, name: &str) -> Option<&'a str> {
    entries(&request["headers"]).find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| text(value))
}

/// A value as it reads in a URL, before encoding.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[test]
#[ignore = "needs GitHub's API description"]
fn every_tool_is_a_current_operation() {
    for tool in tools(&dir()) {
        assert!(!Operation::of(&tool).deprecated, "{} is deprecated", tool["name"]);
    }
}

#[test]
fn only_get_tools_count_as_reads() {
    for tool in tools(&dir()) {
        assert_eq!(tool["mutating"], tool["method"] != "GET", "{}", tool["name"]);
    }
}

#[test]
#[ignore = "needs GitHub's API description"]
fn every_argument_is_one_that_github_takes() {
    for tool in tools(&dir()) {
        let (name, operation) = (text(&tool["name"]), Operation::of(&tool));
        for (argument, ours) in entries(&tool["input"]["properties"]) {
            let param = &tool["params"][argument];
            let place = text(&param["in"]);
            if UNDESCRIBED.contains(&(name, argument.as_str())) || place == "body" && operation.takes_file {
                continue;
            }
            let Some(slot) = operation.slot(place, text(&param["name"])) else {
                panic!("{name}: GitHub takes no {argument} in the {place}, or has deprecated it");
            };
            // GitHub describes a comma-separated list as a string.
            let comma_list = place == "query" && ours["type"] == "array" && slot.schema["type"] == "string";
            let ours = if comma_list { &ours["items"] } else { ours };
            assert!(fits(ours, &slot.schema), "{name}: {argument} is {ours}, but GitHub takes {}", slot.schema);
        }
    }
}

/// A client's request with an undeclared parameter is refused. The failure has the lines to add to github.yaml.
#[test]
#[ignore = "needs GitHub's API description"]
fn no_tool_lacks_a_parameter_or_a_value_that_github_takes() {
    let mut missing = Vec::new();
    for tool in tools(&dir()) {
        for Slot { place, name, schema, .. } in Operation::of(&tool).slots {
            let argument = entries(&tool["params"]).find(|(_, param)| param["in"] == place && param["name"] == name);
            let ours = argument.map(|(argument, _)| &tool["input"]["properties"][argument]);
            // The description lists `side` among the values of `start_side`, where it means the other parameter.
            let mut values = items(&schema["enum"]).iter().filter(|value| !value.is_null() && *value != "side");
            if !ours.is_some_and(|ours| values.all(|value| items(&ours["enum"]).contains(value))) {
                missing.push(format!("{}, in the {place}:\n        {name}: {}", tool["name"], without_notes(&schema)));
            }
        }
    }
    assert!(missing.is_empty(), "add to `input.properties` of\n{}", missing.join("\n"));
}

/// The parts of a schema of GitHub's that a tool's needs.
fn without_notes(schema: &Value) -> Value {
    let kept = entries(schema).filter_map(|(key, value)| match key.as_str() {
        "type" | "enum" | "required" => Some((key, value.clone())),
        "items" => Some((key, without_notes(value))),
        "oneOf" => Some((key, items(value).iter().map(without_notes).collect())),
        "properties" => Some((key, entries(value).map(|(name, own)| (name, without_notes(own))).collect())),
        _ => None,
    });
    kept.collect()
}

#[test]
#[ignore = "needs GitHub's API description"]
fn what_github_requires_is_required_or_constant() {
    let dir = dir();
    for tool in tools(&dir) {
        let name = text(&tool["name"]);
        for slot in Operation::of(&tool).slots.iter().filter(|slot| slot.required) {
            let argument =
                entries(&tool["params"]).find(|(_, param)| param["in"] == slot.place && param["name"] == slot.name);
            let always_sent = match argument {
                Some((argument, _)) => items(&tool["input"]["required"]).contains(&json!(argument)),
                // No argument goes there, so if the request has it, it is a constant.
                None => {
                    let request = compile(&dir, name, &tool["example_args"]);
                    match slot.place.as_str() {
                        "query" => url_of(&request).query_pairs().any(|(key, _)| key == slot.name.as_str()),
                        "header" => header(&request, &slot.name).is_some(),
                        _ => false,
                    }
                }
            };
            assert!(always_sent, "{name}: GitHub requires {} in the {}", slot.name, slot.place);
        }
    }
}

#[test]
#[ignore = "needs GitHub's API description"]
fn examples_compile_to_requests_that_github_describes() {
    let dir = dir();
    for tool in tools(&dir) {
        let (name, operation) = (text(&tool["name"]), Operation::of(&tool));
        let request = compile(&dir, name, &tool["example_args"]);
        let url = url_of(&request);
        let query: BTreeMap<String, String> = url.query_pairs().into_owned().collect();
        let body: Value = match request["body"].as_str() {
            None | Some("") => Value::Null,
            Some(_) if operation.takes_file => Value::Null,
            Some(body) => serde_json::from_str(body).expect("the compiled body is JSON"),
        };

        let mut path = template(&tool).to_owned();
        for (argument, value) in entries(&tool["example_args"]) {
            let param = &tool["params"][argument];
            let key = text(&param["name"]);
            match text(&param["in"]) {
                "path" => path = path.replace(&format!("{{{key}}}"), &plain(value)),
                "query" => assert_eq!(query.get(key), Some(&plain(value)), "{name}: {argument}"),
                "header" => assert_eq!(header(&request, key), Some(plain(value).as_str()), "{name}: {argument}"),
                _ if operation.takes_file => assert_eq!(request["body"], "hello\n", "{name}"),
                _ => assert_eq!(&body[key], value, "{name}: {argument}"),
            }
        }
        assert_eq!(request["method"], tool["method"], "{name}");
        assert!(text(&tool["url"]).starts_with(&url.origin().ascii_serialization()), "{name}");
        assert_eq!(percent_decode_str(url.path()).decode_utf8_lossy(), path, "{name}");
        assert_eq!(url.path().matches('/').count(), path.matches('/').count(), "{name}: a slash was encoded");
        assert_eq!(header(&request, "x-github-api-version"), Some("2022-11-28"), "{name}");
        for key in query.keys() {
            assert!(operation.slot("query", key).is_some(), "{name}: GitHub takes no {key} in the query");
        }

        if body.is_null() {
            assert!(!operation.body_required, "{name}: GitHub requires a body");
        } else if operation.body.is_null() {
            assert_eq!(body, json!({}), "{name}: GitHub takes no body");
        } else {
            // Of the JSON Schema drafts, OpenAPI 3.0 is nearest to the fourth.
            let validator = jsonschema::draft4::new(&operation.body).expect("GitHub's body schema is valid");
            if let Err(error) = validator.validate(&body) {
                panic!("{name}: GitHub would refuse {body}: {error}");
            }
        }
    }
}

#[test]
fn labels_go_as_one_comma_separated_value() {
    let request = compile(&dir(), "list_issues", &json!({"owner": "acme", "repo": "web", "labels": ["bug", "ui"]}));
    let query: Vec<(String, String)> = url_of(&request).query_pairs().into_owned().collect();
    assert_eq!(query, [("labels".to_owned(), "bug,ui".to_owned())]);
}

#[test]
fn a_tool_can_ask_for_another_media_type() {
    let dir = dir();
    let args = json!({"owner": "acme", "repo": "web", "pull_number": 43});
    for (tool, accept) in
        [("get_pull_request", "application/vnd.github+json"), ("get_pull_request_diff", "application/vnd.github.diff")]
    {
        assert_eq!(header(&compile(&dir, tool, &args), "accept"), Some(accept), "{tool}");
    }
}

#[test]
fn path_arguments_cannot_name_another_endpoint() {
    for tool in tools(&dir()) {
        let name = text(&tool["name"]);
        for (argument, _) in entries(&tool["params"]).filter(|(_, param)| param["in"] == "path") {
            let validator = jsonschema::validator_for(&tool["input"]["properties"][argument]).expect("a valid schema");
            let good = plain(&tool["example_args"][argument]);
            let mut bad =
                vec![String::new(), ".".to_owned(), "..".to_owned(), format!("{good}/.."), format!("/{good}")];
            if matches!(argument.as_str(), "owner" | "repo" | "org") || name == "get_commit" {
                bad.push(format!("{good}/comments"));
            }
            for value in bad {
                assert!(!validator.is_valid(&json!(value)), "{name}: {argument} takes {value:?}");
            }
        }
    }
}
