//! Input: a GraphQL document. What the gateway takes it for is compared with what another parser finds in it.
#![no_main]

use std::sync::LazyLock;

use apollo_parser::Parser;
use apollo_parser::cst::{Definition, Selection};
use keyhatch_fuzz::connector::{Connector, identify_call};
use keyhatch_fuzz::oracle::{check, guest_request};
use serde_json::json;

const DECLARATION: &str = "
schema: 1
id: api
hosts: [api.example]
tools:
  - { name: query, method: POST, url: 'https://api.example/graphql', graphql: query }
  - { name: a, method: POST, url: 'https://api.example/graphql', graphql: { mutation: a } }
  - { name: b, method: POST, url: 'https://api.example/graphql', graphql: { mutation: b } }
";
static API: LazyLock<Connector> = LazyLock::new(|| check(DECLARATION).unwrap());

libfuzzer_sys::fuzz_target!(|document: &str| {
    let text = format!("POST /graphql\n\n{}", json!({"query": document}));
    let request = guest_request("api.example", text.as_bytes()).unwrap();
    let Ok((tool, _)) = identify_call(API.match_url(&request), &request) else { return };

    let tree = Parser::new(document).parse();
    // A server runs nothing of a document that it cannot parse.
    if tree.errors().next().is_some() {
        return;
    }
    let mut writes = Vec::new();
    for definition in tree.document().definitions() {
        let Definition::OperationDefinition(operation) = definition else { continue };
        if operation.operation_type().is_some_and(|kind| kind.query_token().is_none()) {
            writes.extend(operation.selection_set().unwrap().selections().map(|selection| match selection {
                Selection::Field(field) => field.name().unwrap().text().to_string(),
                _ => "a fragment".into(),
            }));
        }
    }
    writes.retain(|field| field != "__typename");
    assert_eq!(writes, Vec::from_iter(tool.kind.is_mutating().then_some(tool.name.as_str())));
});
