//! Tools that are known by what a request means, and not by its method and URL alone.

use serde_json::{Map, Value, json};

use super::declaration::{GitService, Graphql, Kind, ToolDecl};
use super::{Args, Push, Request, Tool, graphql};
use crate::model::problem::{Key, Problems};

#[derive(Clone, Debug, PartialEq)]
pub enum Dialect {
    Plain,
    Git(GitService),
    Graphql(Graphql),
    WebSocket,
}

impl Dialect {
    /// Also gives `tool` the kind and the arguments that its dialect brings.
    pub(super) fn of(tool: &mut ToolDecl, at: &Key, problems: &mut Problems) -> Self {
        let (dialect, method) = match (tool.git, tool.graphql.clone(), tool.websocket) {
            (None, None, false) => return Self::Plain,
            (Some(service), None, false) => (Self::Git(service), "POST"),
            (None, Some(operation), false) => (Self::Graphql(operation), "POST"),
            (None, None, true) => (Self::WebSocket, "GET"),
            _ => {
                problems.add(at.clone(), "a tool has one of `git`, `graphql` and `websocket`", "Keep one.");
                return Self::Plain;
            }
        };
        if tool.method.0 != method {
            problems.add(at.name("method"), "this protocol has another method", format!("Write `method: {method}`."));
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
            for (name, schema) in dialect.arguments() {
                properties.entry(name).or_insert(schema);
            }
        }
        if let (Self::Graphql(_), Value::Array(required)) = (&dialect, input.entry("required").or_insert(json!([]))) {
            required.extend(Some("query".into()).filter(|name| !required.contains(name)));
        }
        dialect
    }

    fn arguments(&self) -> Vec<(&'static str, Value)> {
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

    /// What a guest must use, where `nh call` will not do.
    pub fn own_client(&self) -> Option<&'static str> {
        match self {
            Self::Git(_) => Some("`git`"),
            Self::WebSocket => Some("a WebSocket client"),
            Self::Plain | Self::Graphql(_) => None,
        }
    }

    /// Whether `args` mean what this tool stands for.
    pub(super) fn check(&self, args: &Args) -> Result<(), String> {
        let Self::Graphql(operation) = self else { return Ok(()) };
        match (graphql::classify(args["query"].as_str().unwrap_or_default())?, operation) {
            (found, _) if found == *operation => Ok(()),
            (_, Graphql::Query) => Err("expected a query; each mutation has a tool of its own".into()),
            (_, Graphql::Mutation(field)) => Err(format!("expected the mutation `{field}`")),
        }
    }

    /// The bytes of the body that an approval is for, if all of those are here. Git packs the same commits differently
    /// from one try to the next, but their ids fix what a push does.
    pub fn approved_bytes<'a>(&self, request: &'a Request) -> Option<&'a [u8]> {
        match self {
            Self::Git(GitService::Push) => Push::parse(&request.body).ok().map(|push| push.text),
            _ => request.rest.is_none().then_some(&request.body),
        }
    }
}

impl Tool {
    /// Whether this is a request by which git begins a push. It names no ref yet, and changes nothing.
    pub fn only_prepares(&self, args: &Args) -> bool {
        self.dialect == Dialect::Git(GitService::Push) && args.get("updates").is_none()
    }
}
