//! The protocol that a tool speaks over HTTP. Method and URL alone do not identify a git, GraphQL or WebSocket tool.

use super::declaration::{GitService, Graphql};
use super::{PushCommands, ToolArgs, graphql};
use crate::model::request::Request;

#[derive(Clone, Debug, PartialEq)]
pub enum Dialect {
    Plain,
    Git(GitService),
    Graphql(Graphql),
    WebSocket,
}

impl Dialect {
    pub fn is_push(&self) -> bool {
        *self == Self::Git(GitService::Push)
    }

    pub fn is_graphql_query(&self) -> bool {
        *self == Self::Graphql(Graphql::Query)
    }

    /// The client that a guest must use, if `nh call` cannot speak this protocol.
    pub fn required_client(&self) -> Option<&'static str> {
        match self {
            Self::Git(_) => Some("`git`"),
            Self::WebSocket => Some("a WebSocket client"),
            Self::Plain | Self::Graphql(_) => None,
        }
    }

    /// Checks that the GraphQL document in `args` is the operation that this tool declares.
    pub(super) fn check_operation(&self, args: &ToolArgs) -> Result<(), String> {
        let Self::Graphql(operation) = self else { return Ok(()) };
        match (graphql::classify(args["query"].as_str().unwrap_or_default())?, operation) {
            (found, _) if found == *operation => Ok(()),
            (_, Graphql::Query) => Err("expected a query; each mutation has a tool of its own".into()),
            (_, Graphql::Mutation(field)) => Err(format!("expected the mutation `{field}`")),
        }
    }

    /// A response's `secret_fields` are found by their names, which an alias would change.
    pub fn refuse_aliased_secret(&self, args: &ToolArgs, secret_fields: &[String]) -> Result<(), String> {
        let Self::Graphql(_) = self else { return Ok(()) };
        match graphql::aliased_field(args["query"].as_str().unwrap_or_default(), secret_fields) {
            Some(name) => Err(format!("`query`: `{name}` holds a key, and cannot have an alias")),
            None => Ok(()),
        }
    }

    /// The bytes of the body that an approval covers, or `None` if they are not all buffered. For a push these are only
    /// the ref updates: git packs the same commits differently on each attempt, but their ids determine the effect.
    pub fn approved_bytes<'a>(&self, request: &'a Request) -> Option<&'a [u8]> {
        match self {
            Self::Git(GitService::Push) if request.method == http::Method::POST => {
                PushCommands::parse(&request.body).ok().map(|push| push.raw)
            }
            _ => request.body_stream.is_none().then_some(&request.body),
        }
    }
}
