//! Input: a GraphQL document. If it passes the list, another parser must find `secret` only on objects within a target.
#![no_main]

use std::collections::HashSet;
use std::sync::LazyLock;

use apollo_parser::Parser;
use apollo_parser::cst::{Definition, FragmentName, Selection};
use keyhatch_fuzz::connector::Connector;
use keyhatch_fuzz::oracle::check;
use serde_json::json;

const DECLARATION: &str = "
schema: 1
id: api
hosts: [api.example]
targets: { repo: { value: '{repo}' } }
tools: [{ name: query, method: POST, url: 'https://api.example/graphql', graphql: query }]
search: { qualifier: repo, value: '{repo}', wider: [org] }
graphql:
  entries: { repo: { type: T, target: { repo: name } }, search: { type: T, search: q } }
  views: { within: { T: 'secret same:T' }, outside: { T: 'id other:T' } }
";
static API: LazyLock<Connector> = LazyLock::new(|| check(DECLARATION).unwrap());

fn name_of(fragment: Option<FragmentName>) -> String {
    fragment.unwrap().name().unwrap().text().to_string()
}

libfuzzer_sys::fuzz_target!(|document: &str| {
    let args = json!({"query": document, "variables": {"a": "web"}});
    let scope = API.scope_of(API.tools.get("query").unwrap(), &args).unwrap();
    let tree = Parser::new(document).parse();
    // A server runs nothing of a document that it cannot parse.
    if scope.problem.is_some() || tree.errors().next().is_some() {
        return;
    }
    let (mut stack, mut fragments, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for definition in tree.document().definitions() {
        match definition {
            Definition::OperationDefinition(operation) => stack.push((operation.selection_set(), false)),
            Definition::FragmentDefinition(fragment) => fragments.push(fragment),
            _ => {}
        }
    }
    while let Some((set, is_within)) = stack.pop() {
        for selection in set.iter().flat_map(|set| set.selections()) {
            match selection {
                Selection::Field(field) => match field.name().unwrap().text().as_str() {
                    "__type" | "__schema" => {}
                    "secret" => assert!(is_within && !scope.resources.is_empty()),
                    "repo" | "search" => stack.push((field.selection_set(), true)),
                    name => stack.push((field.selection_set(), is_within && name == "same")),
                },
                Selection::InlineFragment(inline) => stack.push((inline.selection_set(), is_within)),
                Selection::FragmentSpread(spread) => {
                    let name = name_of(spread.fragment_name());
                    if seen.insert((name.clone(), is_within)) {
                        let named = fragments.iter().filter(|fragment| name_of(fragment.fragment_name()) == name);
                        stack.extend(named.map(|fragment| (fragment.selection_set(), is_within)));
                    }
                }
            }
        }
    }
});
