//! A connector file, as people write it. The doc comments become the published JSON Schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::any_encoding::AnyEncoding;
use super::constants::Constants;
use super::extends::Extends;
use super::graphql::GraphqlDecl;
use super::id_path::IdPath;
use super::links::Link;
use super::other_targets::OtherTargetDecl;
use super::routine::RoutineDecl;
use super::search::SearchDecl;
use super::summary::SummaryDecl;
use super::targets::{TargetDecl, ToolTargets};
use crate::connector::AuthDecl;
use crate::model::host::HostPattern;
use crate::model::host_template::HostTemplate;
use crate::model::notation::{Method, Span};

/// Hosts, an auth scheme and typed tools.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Keyhatch connector")]
pub struct Declaration {
    /// The format's version: 1.
    pub schema: u32,
    pub id: String,
    /// The display name. Default: the id.
    pub name: Option<String>,
    #[serde(default)]
    pub description: String,
    /// With `models`, its calls are left out of what an approver is told that a command has read.
    pub category: Option<String>,
    /// Takes a built-in connector's tools, and each other key that this one lacks except its name, hosts and `auth`.
    pub extends: Option<Extends>,
    #[serde(default)]
    pub kind: Protocol,
    /// With `kind: mcp`, the server's endpoint.
    pub server_url: Option<String>,
    /// With `kind: mcp`, the kind of each tool by name. Default: `write`.
    #[serde(default)]
    pub tool_kinds: IndexMap<String, Kind>,
    /// With `kind: mcp`, the `targets` of each tool by name.
    #[serde(default)]
    pub tool_targets: IndexMap<String, ToolTargets>,
    /// With `kind: mcp`, the `routine` of each tool by name. It can have no `checks`.
    #[serde(default)]
    pub tool_routine: IndexMap<String, RoutineDecl>,
    /// With `kind: mcp`, trust the server's annotations on which of its other tools are read-only.
    #[serde(default)]
    pub trust_annotations: bool,
    /// The only hosts that the credential goes to. No port means 443. `{key}` stands for a field of the credential.
    #[serde(default)]
    pub hosts: Vec<HostTemplate>,
    /// More hosts, for an agent's own login alone. With any other credential, the tools on them do not exist.
    #[serde(default)]
    pub login_hosts: Vec<HostPattern>,
    /// In place of `hosts`: each grant and credential names its own.
    #[serde(default)]
    pub hosts_from_grant: bool,
    /// Redirects and a tool's `links` may also lead here, with no credential.
    #[serde(default)]
    pub download_hosts: Vec<HostTemplate>,
    /// Paths by id that a redirect or a `Link` header may lead to, and the declared paths that they stand for.
    #[serde(default)]
    pub id_paths: Vec<IdPath>,
    #[serde(default)]
    pub auth: AuthDecl,
    /// Constant headers for every tool.
    #[serde(default)]
    pub headers: Constants,
    pub error_when: Option<ErrorWhen>,
    /// Fields of JSON responses, at any depth, that hold a key. Their text is overwritten.
    #[serde(default)]
    pub secret_fields: Vec<String>,
    /// The API takes a tool's arguments by GET or POST, in the query, a form or a JSON body alike.
    pub any_encoding: Option<AnyEncoding>,
    /// For each broad OAuth scope, the narrower ones that it includes.
    #[serde(default)]
    pub scope_includes: IndexMap<String, Vec<String>>,
    /// A ceiling for each command, counted apart from the command's own. A grant may name another.
    pub max_calls: Option<u64>,
    /// How long the API may take to answer, or pause in a response. It lengthens the defaults of `egress.timeouts`.
    pub timeout: Option<Span>,
    /// Uses of the tools that a grant must list by name among its `tools`: `"*"` leaves them out.
    #[serde(default)]
    pub opt_in: IndexMap<String, OptInDecl>,
    /// The kinds of thing that a token's `targets` can name, such as a repository.
    #[serde(default)]
    pub targets: IndexMap<String, TargetDecl>,
    /// Words of a media type with which a response can show more than its targets. Under a `where` or targets, a guest's
    /// `Accept` that has one gives way to the tool's own.
    #[serde(default)]
    pub wider_accept: Vec<String>,
    /// How a search is confined to targets.
    pub search: Option<SearchDecl>,
    /// The GraphQL fields that may be used under a `where` or targets.
    pub graphql: Option<GraphqlDecl>,
    #[serde(default)]
    pub tools: Vec<ToolDecl>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OptInDecl {
    pub description: String,
    /// A JSON Schema. A call whose arguments fail it needs this opt-in.
    pub unless: Map<String, Value>,
    /// Arguments that are lists in a header, separated by commas. An item that would need this opt-in is dropped.
    #[serde(default)]
    pub drop_items: Vec<String>,
    /// A JSON Schema for a name. An undeclared field of that name, at the top of a JSON body, is dropped if it would
    /// need this opt-in.
    pub drop_fields: Option<Map<String, Value>>,
}

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    #[default]
    Http,
    Mcp,
}

/// How a JSON response with a 2xx status reports an error.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ErrorWhen {
    /// A JSON Pointer into the response, such as `/ok`.
    pub pointer: String,
    /// The value that means an error. Without it: anything but `null`, `false` or `[]`.
    pub equals: Option<Value>,
}

impl ErrorWhen {
    /// Whether the body of a successful response reports an error.
    pub fn matches(&self, body: &[u8]) -> bool {
        let Ok(response) = serde_json::from_slice::<Value>(body) else { return false };
        match (response.pointer(&self.pointer), &self.equals) {
            (None, _) => false,
            (Some(found), Some(wanted)) => found == wanted,
            (Some(Value::Array(items)), None) => !items.is_empty(),
            (Some(found), None) => !matches!(found, Value::Null | Value::Bool(false)),
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolDecl {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// What a call does, in one line, for the person who approves it. Default: the tool's name and its targets.
    pub summary: Option<SummaryDecl>,
    pub method: Method,
    /// `{argument}` may stand in the path. Left out only where an argument is `in: url`.
    pub url: Option<String>,
    /// A JSON Schema for the object of arguments.
    pub input: Option<Map<String, Value>>,
    /// A jq expression over the arguments for each value that the request is made from. With it, `url`, `params` and
    /// `body` name these values, and no argument is sent by itself.
    #[serde(default)]
    pub shape: IndexMap<String, String>,
    /// A jq expression that turns a successful JSON response into what the guest gets. `$args` holds the arguments.
    pub select: Option<String>,
    /// How `nh call --all` gets from one page to the next.
    pub paging: Option<PagingDecl>,
    /// URLs in its response, on `download_hosts`, that the guest's own client may then request.
    #[serde(default)]
    pub links: Vec<Link>,
    /// Arguments that can name a second target. A call in which one does is within no target, and no `where` on one.
    #[serde(default)]
    pub other_targets: IndexMap<String, OtherTargetDecl>,
    /// Where arguments go. Default: the path by name, then the query for GET and HEAD, else the body.
    #[serde(default)]
    pub params: IndexMap<String, ParamDecl>,
    /// Constant query values.
    #[serde(default)]
    pub query: Constants,
    /// Constant headers.
    #[serde(default)]
    pub headers: Constants,
    pub body: Option<BodyDecl>,
    /// Default: `read` for GET and HEAD, `delete` for DELETE, else `write`.
    pub kind: Option<Kind>,
    /// What it acts on. Default: `arguments`.
    #[serde(default)]
    pub targets: ToolTargets,
    /// Whether this write needs no approval within a token's targets, under `autonomous: targets`.
    pub routine: Option<RoutineDecl>,
    /// The OAuth scopes that it needs.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The response in mock mode.
    pub example: Option<Value>,
    /// The tool is one of git's two services, and `url` is a repository's.
    pub git: Option<GitService>,
    /// The tool stands for every GraphQL query, or for one mutation.
    pub graphql: Option<Graphql>,
    /// The tool opens a WebSocket.
    #[serde(default)]
    pub websocket: bool,
    /// Send the credential's token as the password of this user, with Basic auth.
    pub basic_user: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PagingDecl {
    /// The argument that picks a page.
    pub argument: String,
    /// Where its next value is: `link` for the `Link` header's `next` URL, or a JSON Pointer into the response.
    pub next: String,
    /// With `next: link`, more query arguments to take from that URL, if it has them.
    #[serde(default)]
    pub also: Vec<String>,
    /// A JSON Pointer to the page's list. Default: the whole response.
    #[serde(default)]
    pub items: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Read,
    List,
    Write,
    Send,
    Delete,
}

impl Kind {
    pub fn is_mutating(self) -> bool {
        !matches!(self, Self::Read | Self::List)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::List => "list",
            Self::Write => "write",
            Self::Send => "send",
            Self::Delete => "delete",
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ParamDecl {
    Place(Place),
    Detailed(ParamDetail),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Path,
    Query,
    Header,
    Body,
    /// The argument is the whole URL. Only with `hosts_from_grant`.
    Url,
    /// The argument is only read by the expressions of `shape`.
    #[serde(skip_deserializing)]
    Shape,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ParamDetail {
    #[serde(rename = "in")]
    pub place: Option<Place>,
    /// What the upstream calls it.
    pub name: Option<String>,
    /// A nested place in a JSON body, such as `fields.summary`.
    pub at: Option<String>,
    /// How an array or object is written, outside a JSON body.
    pub style: Option<Style>,
    /// Default: true for `form` and `deepObject` in a query or body.
    pub explode: Option<bool>,
    /// The value may fill several path segments.
    pub segments: bool,
    /// The value is an object, each of whose keys becomes a header or query parameter.
    pub spread: bool,
    /// The value is kept in the call's record.
    pub audit: bool,
    /// Makes a multipart field a file. `{argument}` stands for another argument.
    pub filename: Option<String>,
    /// The type of a multipart field.
    pub content_type: Option<String>,
    /// How a multipart field's bytes are written in the argument.
    pub encoding: Option<Encoding>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    #[default]
    Form,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
    TabDelimited,
    Label,
    Matrix,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Base64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum BodyDecl {
    Type(BodyType),
    Detailed(BodyDetail),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BodyDetail {
    #[serde(rename = "type")]
    pub kind: BodyType,
    /// The argument that is the whole body.
    pub from: Option<String>,
    pub content_type: Option<String>,
    /// How a raw body's bytes are written in the argument.
    pub encoding: Option<Encoding>,
    /// A call that gives none of its fields sends no body.
    pub optional: bool,
    /// Constant fields.
    pub fields: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BodyType {
    #[default]
    Json,
    Form,
    Multipart,
    /// The text of the `from` argument, as it is.
    Raw,
    /// `raw` if the `from` argument is a string, else `json`.
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GitService {
    Fetch,
    Push,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Graphql {
    Query,
    /// The name of the mutation's field.
    Mutation(String),
}
