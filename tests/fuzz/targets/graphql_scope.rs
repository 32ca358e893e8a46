//! Input: a GraphQL call's variables as JSON, a line break, and its document. A `where` and targets are applied to the
//! call's scope, so if that has no problem, another parser must find nothing in the document that the scope lacks.
#![no_main]

use std::collections::HashSet;
use std::sync::LazyLock;

use apollo_parser::Parser;
use apollo_parser::cst::{self, CstNode, Definition, Field, FragmentDefinition, Name, OperationDefinition, Selection};
use keyhatch_fuzz::connector::{Connector, Scope};
use keyhatch_fuzz::oracle::check;
use keyhatch_fuzz::search::can_find_more;
use serde_json::{Map, Value, json};

const DECLARATION: &str = "
schema: 1
id: api
hosts: [api.example]
targets: { repo: { value: '{repo}' } }
tools: [{ name: query, method: POST, url: 'https://api.example/graphql', graphql: query }]
search: { qualifier: repo, value: '{repo}', wider: [org], groups_when: { type: [ADVANCED] } }
graphql:
  entries:
    repo: { type: T, target: { repo: name } }
    search: { type: TConnection, search: q, only: { type: [ISSUE, ADVANCED] } }
    byId: { type: T, ids: ids }
  views:
    within: { T: 'secret same:T all:TConnection other:T@outside', Mutation: 'close:T' }
    outside: { T: id }
  inputs: { close.input: 'id:ID assignee:ID@outside notify head', close.input.links: 'id:ID' }
  forbidden: { close.input.head: ':' }
";
static API: LazyLock<Connector> = LazyLock::new(|| check(DECLARATION).unwrap());

/// The fields that show nothing of a repository.
const HARMLESS: &str = "id __typename clientMutationId totalCount cursor pageInfo hasNextPage hasPreviousPage \
    startCursor endCursor __type __schema";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((variables, document)) = text.split_once('\n') else { return };
    let args = json!({"query": document, "variables": serde_json::from_str::<Value>(variables).unwrap_or_default()});
    let scope = API.scope_of(API.tools.get("query").unwrap(), &args).unwrap();
    assert!(scope.resources.len() <= 100 && scope.ids.len() <= 100);
    if scope.problem.is_some() {
        return;
    }
    let tree = Parser::new(document).parse();
    // A server runs nothing of a document that it cannot parse.
    if tree.errors().next().is_some() {
        return;
    }
    let (mut operations, mut fragments) = (Vec::new(), Vec::new());
    for definition in tree.document().definitions() {
        match definition {
            Definition::OperationDefinition(operation) => operations.push(operation),
            Definition::FragmentDefinition(fragment) => fragments.push(fragment),
            _ => {}
        }
    }
    for operation in operations {
        Reader { operation, fragments: &fragments, given: &args["variables"], scope: &scope }.check_operation();
    }
});

struct Reader<'a> {
    operation: OperationDefinition,
    fragments: &'a [FragmentDefinition],
    given: &'a Value,
    scope: &'a Scope,
}

/// What a selection is made on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Mutation,
    Within,
    Anywhere,
}

impl Reader<'_> {
    fn check_operation(&self) {
        let writes = self.operation.operation_type().is_some_and(|kind| kind.query_token().is_none());
        let root = if writes { Place::Mutation } else { Place::Anywhere };
        let (mut stack, mut seen) = (vec![(self.operation.selection_set(), root)], HashSet::new());
        while let Some((set, place)) = stack.pop() {
            for selection in set.iter().flat_map(|set| set.selections()) {
                let directives = selection.syntax().children().filter_map(cst::Directives::cast);
                for directive in directives.flat_map(|all| all.directives()) {
                    assert!(["skip", "include"].contains(&text_of(directive.name()).as_str()));
                }
                match selection {
                    Selection::Field(field) => {
                        stack.extend(self.check_field(&field, place).map(|below| (field.selection_set(), below)))
                    }
                    Selection::InlineFragment(inline) => stack.push((inline.selection_set(), place)),
                    Selection::FragmentSpread(spread) => {
                        let name = text_of(spread.fragment_name().unwrap().name());
                        if seen.insert((name.clone(), place)) {
                            let named =
                                self.fragments.iter().filter(|it| text_of(it.fragment_name().unwrap().name()) == name);
                            stack.extend(named.map(|fragment| (fragment.selection_set(), place)));
                        }
                    }
                }
            }
        }
    }

    /// Returns the place that `field` leads to.
    fn check_field(&self, field: &Field, place: Place) -> Option<Place> {
        let given = field.arguments().into_iter().flat_map(|all| all.arguments());
        let args = self.object(given.map(|argument| (argument.name(), argument.value())));
        let is_named = |name: &str| self.scope.resources.contains(&json!({"repo": name}));
        match (text_of(field.name()).as_str(), place) {
            ("__type" | "__schema", _) => return None,
            ("close", Place::Mutation) => self.check_mutation(&args),
            ("repo", _) => assert!(is_named(args["name"].as_str().unwrap()), "{args}"),
            ("byId", _) => self.check_ids(&args["ids"]),
            ("search", _) => {
                assert!(args["type"] == "ISSUE" || args["type"] == "ADVANCED", "{args}");
                assert!(!can_find_more(args["q"].as_str().unwrap(), &is_named), "{args}");
            }
            ("secret" | "same" | "all" | "close", Place::Within) => {}
            ("other", Place::Within) => return Some(Place::Anywhere),
            ("nodes" | "edges" | "node", _) => return Some(place),
            (name, _) => {
                assert!(HARMLESS.split(' ').any(|known| known == name), "{name}");
                return Some(Place::Anywhere);
            }
        }
        Some(Place::Within)
    }

    fn check_mutation(&self, args: &Value) {
        assert!(self.scope.targeted_ids().next().is_some());
        for input in items(&args["input"]) {
            for (name, value) in input.as_object().unwrap().iter().filter(|(_, value)| !value.is_null()) {
                match name.as_str() {
                    "id" => self.check_ids(value),
                    "links" => items(value).into_iter().for_each(|link| self.check_ids(&link["id"])),
                    "head" => assert!(!value.as_str().unwrap().contains(':')),
                    name => assert!(["assignee", "notify", "clientMutationId"].contains(&name), "{name}"),
                }
            }
        }
        // Whether it is routine goes by this. A call with a second mutation is refused before it has a scope.
        let all = self.operation.syntax().parent().unwrap().descendants().filter_map(Field::cast);
        if all.filter(|field| text_of(field.name()) == "close").count() == 1 {
            let read = self.scope.input.as_ref().unwrap();
            assert_eq!(read["input"]["notify"].as_bool(), args["input"]["notify"].as_bool());
        }
    }

    fn check_ids(&self, ids: &Value) {
        for id in items(ids) {
            assert!(self.scope.targeted_ids().any(|known| id == known), "{id}");
        }
    }

    fn object(&self, fields: impl Iterator<Item = (Option<Name>, Option<cst::Value>)>) -> Value {
        Map::from_iter(fields.map(|(name, value)| (text_of(name), self.value(value)))).into()
    }

    fn value(&self, literal: Option<cst::Value>) -> Value {
        match literal {
            None | Some(cst::Value::NullValue(_)) => Value::Null,
            Some(cst::Value::IntValue(_) | cst::Value::FloatValue(_)) => 0.into(),
            Some(cst::Value::BooleanValue(flag)) => flag.true_token().is_some().into(),
            Some(cst::Value::StringValue(text)) => String::from(text).into(),
            Some(cst::Value::EnumValue(word)) => text_of(word.name()).into(),
            Some(cst::Value::ListValue(list)) => list.values().map(|item| self.value(Some(item))).collect(),
            Some(cst::Value::ObjectValue(object)) => {
                self.object(object.object_fields().map(|it| (it.name(), it.value())))
            }
            Some(cst::Value::Variable(used)) => {
                let name = text_of(used.name());
                let all = self.operation.variable_definitions().into_iter().flat_map(|all| all.variable_definitions());
                let mut declared = all.filter(|it| text_of(it.variable().unwrap().name()) == name);
                let default = declared.next().and_then(|it| it.default_value()?.value());
                self.given.get(&name).cloned().unwrap_or_else(|| self.value(default))
            }
        }
    }
}

fn text_of(name: Option<Name>) -> String {
    name.unwrap().text().to_string()
}

/// GraphQL takes one value in place of a list.
fn items(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(list) => list.iter().flat_map(items).collect(),
        one => vec![one],
    }
}
