//! Connectors: their declaration, its checks, and the compiler from tool and arguments to request. No I/O.

mod arguments;
mod auth;
mod auth_declaration;
mod auth_fields;
mod auth_scheme;
mod body;
mod build;
mod compile;
mod declaration;
mod dialect;
mod example;
mod forward;
mod git;
mod glob_overlap;
mod graphql;
mod held_request;
mod id_path;
pub mod mcp;
mod method_field;
pub mod openapi;
mod opt_in;
mod outline;
mod pack;
mod paging;
mod params;
mod pattern;
mod query;
mod read_back;
mod read_pairs;
mod recognise;
mod request;
mod reserved;
mod rest;
mod satisfiable;
mod scopes;
mod shaping;
mod slips;
mod style;
mod template;
mod tool;
mod tools;
mod url;
mod validation;

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

pub use self::arguments::{Args, describe};
pub use self::auth::{ACCESS_TOKEN, Auth};
pub use self::auth_declaration::{AuthDecl, ClientAuth, FieldType, GrantType};
pub use self::auth_scheme::{AwsSigv4, GithubApp, Oauth2, Scheme};
pub use self::declaration::{Declaration, ErrorWhen, Kind};
pub use self::dialect::Dialect;
pub use self::git::{Push, PushReport, forbid_thin_packs};
pub use self::id_path::IdPath;
pub use self::opt_in::OptIn;
pub use self::pack::{PackError, check_pack};
pub use self::query::Query;
pub use self::recognise::{BodyNeed, Fit, recognise};
pub use self::request::Request;
pub use self::reserved::is_hop_by_hop;
pub use self::rest::{Piece, Rest};
pub use self::template::Template;
pub use self::tool::Tool;
pub use self::tools::Tools;
pub use self::url::has_dot_segment;
use crate::model::host::HostPattern;

/// A checked declaration, with its schemas and templates compiled.
#[derive(Clone, Debug)]
pub struct Connector {
    pub id: String,
    pub name: String,
    pub description: String,
    pub category: Option<String>,
    /// Empty where each grant names its own.
    pub hosts: Vec<HostPattern>,
    pub download_hosts: Vec<HostPattern>,
    pub id_paths: Vec<IdPath>,
    /// The constant ones, of every tool.
    pub headers: http::HeaderMap,
    pub auth: Arc<Auth>,
    pub error_when: Option<ErrorWhen>,
    pub scope_includes: IndexMap<String, Vec<String>>,
    /// With one, `tools` are those that it was found to have.
    pub mcp: Option<Arc<mcp::Server>>,
    /// The server's tools that wait for an operator.
    pub withheld: Vec<String>,
    pub max_calls: Option<u64>,
    pub opt_ins: IndexMap<String, OptIn>,
    pub tools: Tools,
}

impl Connector {
    /// Whether grants and credentials name the hosts, as for an API that nobody has declared.
    pub fn is_open(&self) -> bool {
        self.hosts.is_empty()
    }
}

impl ErrorWhen {
    /// Whether the body of a successful answer reports an error.
    pub fn holds(&self, body: &[u8]) -> bool {
        let Ok(answer) = serde_json::from_slice::<Value>(body) else { return false };
        match (answer.pointer(&self.pointer), &self.equals) {
            (None, _) => false,
            (Some(found), Some(wanted)) => found == wanted,
            (Some(Value::Array(items)), None) => !items.is_empty(),
            (Some(found), None) => !matches!(found, Value::Null | Value::Bool(false)),
        }
    }
}

#[cfg(test)]
mod tests;
