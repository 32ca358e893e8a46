//! Reads a tool's `git`, `graphql` or `websocket` key, and adds the arguments which that protocol implies.

use serde_json::{Map, Value, json};

use super::format::{GitService, Graphql, Kind, ToolDecl};
use crate::connector::Dialect;
use crate::model::problem::{KeyPath, Problems};

impl Dialect {
    /// Also fills in the default kind and the arguments that the dialect implies for `tool`.
    pub(super) fn build(tool: &mut ToolDecl, at: &KeyPath, problems: &mut Problems) -> Self {
        let (dialect, method) = match (tool.git, tool.graphql.clone(), tool.websocket) {
            (None, None, false) => return Self::Plain,
            (Some(service), None, false) => (Self::Git(service), "POST"),
            (None, Some(operation), false) => (Self::Graphql(operation), "POST"),
            (None, None, true) => (Self::WebSocket, "GET"),
            _ => {
                problems.add(at.clone(), "a tool can have only one of `git`, `graphql` and `websocket`", "Keep one.");
                return Self::Plain;
            }
        };
        if tool.method.0 != method {
            problems.add(
                at.name("method"),
                "this protocol needs a different method",
                format!("Write `method: {method}`."),
            );
        }
        let reads = matches!(dialect, Self::Git(GitService::Fetch) | Self::Graphql(Graphql::Query));
        let kind = *tool.kind.get_or_insert(if reads { Kind::Read } else { Kind::Write });
        if !reads && !kind.is_mutating() {
            problems.add(at.name("kind"), "a push, a mutation or a WebSocket can write", "Remove `kind`.");
        }
        if let (Self::Git(_), Some(url)) = (&dialect, &mut tool.url) {
            *url = url.trim().trim_end_matches(".git").into();
        }
        let input = tool.input.get_or_insert_default();
        if let Value::Object(properties) = input.entry("properties").or_insert(Map::new().into()) {
            for (name, schema) in dialect.implied_arguments() {
                properties.entry(name).or_insert(schema);
            }
        }
        if let (Self::Graphql(_), Value::Array(required)) = (&dialect, input.entry("required").or_insert(json!([]))) {
            required.extend(Some("query".into()).filter(|name| !required.contains(name)));
        }
        dialect
    }

    fn implied_arguments(&self) -> Vec<(&'static str, Value)> {
        let example = |operation: &Graphql| match operation {
            Graphql::Query => "query { __typename }".into(),
            Graphql::Mutation(field) => format!("mutation {{ {field}(input: {{}}) {{ __typename }} }}"),
        };
        match self {
            Self::Git(GitService::Push) => vec![
                ("ref", json!({"type": "array", "items": {"type": "string"}, "audit": true})),
                ("updates", json!({"type": "array"})),
            ],
            Self::Graphql(operation) => vec![
                ("query", json!({"type": "string", "examples": [example(operation)]})),
                ("variables", json!({"type": ["object", "null"]})),
                ("operationName", json!({"type": ["string", "null"]})),
            ],
            _ => Vec::new(),
        }
    }
}
