//! The connector's list of GraphQL fields, checked against GitHub's published schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{TestDir, assert_contains, repository, tool};

/// Each type of the schema, as introspection gives it.
static TYPES: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let bytes = std::fs::read(tool("node/node_modules/@octokit/graphql-schema/schema.json")).unwrap();
    let whole: Value = serde_json::from_slice(&bytes).unwrap();
    let types = whole.get("data").unwrap_or(&whole)["__schema"]["types"].as_array().unwrap();
    types.iter().map(|found| (text(&found["name"]).into(), found.clone())).collect()
});

static CONNECTOR: LazyLock<Value> = LazyLock::new(|| {
    let declaration = std::fs::read_to_string(repository().join("config/connectors/github.yaml")).unwrap();
    serde_saphyr::from_str(&declaration).unwrap()
});

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The field, input field or argument of `owner` with this name.
fn member<'a>(owner: &'a Value, name: &str) -> &'a Value {
    let mut members = ["fields", "inputFields", "args"].into_iter().filter_map(|key| owner[key].as_array()).flatten();
    members.find(|member| member["name"] == name).unwrap_or_else(|| panic!("{} has no `{name}`", owner["name"]))
}

/// Without its list and non-null wrappers.
fn type_of(member: &Value) -> &'static Value {
    let mut wrapped = &member["type"];
    while wrapped["name"].is_null() {
        wrapped = &wrapped["ofType"];
    }
    &TYPES[text(&wrapped["name"])]
}

fn is_leaf(found: &Value) -> bool {
    found["kind"] == "SCALAR" || found["kind"] == "ENUM"
}

/// Each owner, field and declared type in a table of the list. The type lacks its view, and may be empty.
fn listed(table: &Value) -> Vec<(&str, &str, &str)> {
    let mut found = Vec::new();
    for (owners, fields) in entries(table) {
        for word in text(fields).split_whitespace() {
            let word = word.split('@').next().unwrap();
            let (field, declared) = word.split_once(':').unwrap_or((word, ""));
            found.extend(owners.split_whitespace().map(|owner| (owner, field, declared)));
        }
    }
    found
}

#[test]
#[ignore = "needs GitHub's GraphQL schema"]
fn every_listed_field_exists_and_has_the_listed_type() {
    let fields = Vec::from_iter(entries(&CONNECTOR["graphql"]["views"]).flat_map(|(_, view)| listed(view)));
    assert!(fields.len() > 500, "only {} fields", fields.len());
    for (owner, field, declared) in &fields {
        let found = type_of(member(TYPES.get(*owner).unwrap_or_else(|| panic!("no type {owner}")), field));
        assert_eq!(*declared, if is_leaf(found) { "" } else { text(&found["name"]) }, "{owner}.{field}");
    }

    // The gateway takes the types of a connection's fields from its name, unless they are listed.
    let by_convention = |owner: &str, field: &str, expected: &str| {
        let found = text(&type_of(member(&TYPES[owner], field))["name"]);
        let is_listed = fields.iter().any(|listed| (listed.0, listed.1) == (owner, field));
        assert!(is_listed || found == expected, "{owner}.{field} is a {found}");
        found
    };
    let of_entries = entries(&CONNECTOR["graphql"]["entries"]).map(|(_, entry)| text(&entry["type"]));
    for name in fields.iter().map(|field| field.2).chain(of_entries) {
        let Some(item) = name.strip_suffix("Connection") else { continue };
        by_convention(name, "nodes", item);
        let edge = by_convention(name, "edges", &format!("{item}Edge"));
        by_convention(edge, "node", edge.strip_suffix("Edge").unwrap());
    }
}

#[test]
#[ignore = "needs GitHub's GraphQL schema"]
fn an_input_is_listed_as_an_id_exactly_if_it_is_one() {
    let inputs = listed(&CONNECTOR["graphql"]["inputs"]);
    for (path, field, declared) in &inputs {
        let mut steps = path.split('.');
        let mutation = member(&TYPES["Mutation"], steps.next().unwrap());
        let found = type_of(member(steps.fold(mutation, |owner, step| type_of(member(owner, step))), field));
        assert!(is_leaf(found), "{path}.{field}");
        assert_eq!(*declared == "ID", found["name"] == "ID", "{path}.{field}");
    }

    let tools = CONNECTOR["tools"].as_array().unwrap().iter();
    let declared: BTreeSet<_> = tools.filter_map(|tool| tool["graphql"]["mutation"].as_str()).collect();
    let fields = listed(&CONNECTOR["graphql"]["views"]["within"]);
    assert_eq!(declared, fields.iter().filter(|field| field.0 == "Mutation").map(|field| field.1).collect());
    assert_eq!(declared, inputs.iter().filter_map(|input| input.0.split('.').next()).collect());
}

#[test]
fn a_typo_in_a_nested_argument_or_an_input_of_when_is_an_error() {
    let own = std::fs::read_to_string(repository().join("config/connectors/github.yaml")).unwrap();
    let mistyped = own.replace("properties: { baseRefName: {", "properties: { baseRefNmae: {").replace(
        "properties: { event: { enum: [COMMENT, REQUEST_CHANGES] }",
        "properties: { comments: { items: { required: [lnie] } }",
    );
    let dir = TestDir::new();
    dir.write("github.yaml", mistyped);
    let output = dir.keyhatch(&["check", "github.yaml"]);
    for error in ["has no argument `input.baseRefNmae`", "has no argument `comments.lnie`"] {
        assert_contains(&format!("{}{}", output.stdout, output.stderr), error);
    }
}

#[test]
#[ignore = "needs GitHub's GraphQL schema"]
fn entries_and_the_lookup_name_what_the_schema_has() {
    for (name, entry) in entries(&CONNECTOR["graphql"]["entries"]) {
        let field = member(&TYPES["Query"], name);
        assert_eq!(type_of(field)["name"], entry["type"]);
        let sources = entries(&entry["target"]).map(|(_, source)| source).chain([&entry["ids"], &entry["search"]]);
        for argument in sources.filter_map(Value::as_str) {
            assert!(is_leaf(type_of(member(field, argument))), "{name}({argument})");
        }
        for (argument, values) in entries(&entry["only"]) {
            let known = type_of(member(field, argument))["enumValues"].as_array().unwrap();
            assert!(values.as_array().unwrap().iter().all(|value| known.iter().any(|one| one["name"] == *value)));
        }
    }
    for (name, node) in entries(&CONNECTOR["graphql"]["nodes"]) {
        let paths =
            entries(&node["target"]).map(|(_, path)| path).chain(node["facts"].as_array().into_iter().flatten());
        for path in paths.map(text).chain(text(&node["name"]).split(['{', '}']).skip(1).step_by(2)) {
            let found = path.split('.').fold(&TYPES[name], |owner, field| type_of(member(owner, field)));
            assert!(is_leaf(found), "{name}.{path}");
        }
    }
}
