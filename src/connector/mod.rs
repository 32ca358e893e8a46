//! Connectors and their tools. Nothing here does I/O.
//!
//! - `declaration`: the file as people write it, its checks, and building a [`Connector`] from it.
//! - `auth`: auth schemes.
//! - `compile`: from a tool and its arguments to a request.
//! - `matching`: from a guest's raw request back to a tool and its arguments.
//! - `graphql`: reading a GraphQL document, and judging it by a list of fields.
//!
//! The files on this level hold the types that those share.

mod auth;
mod catalogue;
mod compile;
mod declaration;
mod dialect;
mod graphql;
mod host_field;
mod input_schema;
mod matching;
pub mod mcp;
mod money;
pub mod openapi;
mod other_targets;
mod pack;
mod param;
mod push;
mod query_style;
mod read_series;
mod reserved;
mod routine;
mod scope;
mod search;
mod summary;
mod targets;
mod template;
mod tool;
mod tool_index;
mod url;
mod validation;

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

pub use self::auth::{
    ACCESS_TOKEN, Auth, AuthDecl, AuthScheme, AwsSigv4, ClientAuth, ConsentDecl, FIRST_TOKEN, FieldType, GithubApp,
    GrantType, Oauth2, VerifyRequest,
};
pub use self::catalogue::{BuiltIn, Catalogue};
pub use self::declaration::{Declaration, ErrorWhen, IdPath, Kind, OptIn};
pub use self::dialect::Dialect;
pub use self::graphql::{FieldList, ResolvedNode, outline};
pub use self::host_field::HostField;
pub use self::input_schema::{ToolArgs, describe_type};
pub use self::matching::{
    ArgumentPath, BodyNeed, PushCommands, ToolMatch, forbid_thin_packs, identify_call, split_remote,
};
pub use self::pack::{Pack, PackError, PackFile};
pub use self::push::{CheckedPush, ProtectedPaths, PushFacts, PushIo, ScratchFile, UpdateFacts};
pub use self::routine::{Expectation, RoutineCheck};
pub use self::scope::{IdKind, Scope};
pub use self::search::SearchSyntax;
pub use self::targets::{Target, TargetKind};
pub use self::template::Template;
pub use self::tool::Tool;
pub use self::tool_index::ToolIndex;
pub use self::url::has_dot_segment;
use crate::model::host::{HostPattern, any_admits};

/// A checked declaration, with its schemas and templates compiled.
#[derive(Clone, Debug)]
pub struct Connector {
    pub id: String,
    pub name: String,
    pub description: String,
    pub category: Option<String>,
    /// Empty with `hosts_from_grant`, where each grant names its own hosts.
    pub hosts: Vec<HostPattern>,
    /// Set if a credential's field stands in `hosts`.
    pub host_field: Option<HostField>,
    /// These hosts, and their tools, are used only by way of `for_login`.
    pub login_hosts: Vec<HostPattern>,
    pub login_tools: IndexMap<String, Arc<Tool>>,
    pub download_hosts: Vec<HostPattern>,
    pub id_paths: Vec<IdPath>,
    /// Constant headers that every tool sends.
    pub headers: http::HeaderMap,
    pub auth: Arc<Auth>,
    pub error_when: Option<ErrorWhen>,
    pub secret_fields: Arc<[String]>,
    pub scope_includes: IndexMap<String, Vec<String>>,
    /// Set for an MCP connector, whose `tools` are discovered from this server.
    pub mcp: Option<Arc<mcp::ServerSettings>>,
    /// The MCP server's new or changed tools, which an operator has yet to accept.
    pub withheld_tools: Vec<String>,
    pub max_calls: Option<u64>,
    /// Lengthens the default wait for a response, and for each piece of it.
    pub timeout: Duration,
    pub opt_ins: IndexMap<String, OptIn>,
    pub targets: Vec<TargetKind>,
    /// Words of a media type with which a response can show more than its targets.
    pub wider_accept: Vec<String>,
    pub graphql: Option<Arc<FieldList>>,
    pub search: Option<Arc<SearchSyntax>>,
    pub tools: ToolIndex,
}

impl Connector {
    /// Whether grants and credentials name the hosts, as for an API that nobody has declared.
    pub fn takes_hosts_from_grant(&self) -> bool {
        self.hosts.is_empty()
    }

    pub fn serves_models(&self) -> bool {
        self.category.as_deref() == Some("models")
    }

    /// The part of this connector that is on the hosts of an agent's login, if any is.
    pub fn for_login(&self, own_hosts: &[HostPattern]) -> Option<Self> {
        let hosts = self.hosts.iter().chain(&self.login_hosts).filter(|host| own_hosts.contains(host));
        let hosts: Vec<HostPattern> = hosts.cloned().collect();
        let mut tools = IndexMap::clone(&self.tools);
        tools.extend(self.login_tools.clone());
        tools.retain(|_, tool| tool.origin().is_some_and(|origin| any_admits(&hosts, origin)));
        (!tools.is_empty()).then(|| Self { hosts, tools: tools.into(), ..self.clone() })
    }
}

#[cfg(test)]
mod tests;
