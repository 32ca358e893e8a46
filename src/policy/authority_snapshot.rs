//! A serialisable snapshot of all that a workspace may do, built from the values that `decide` uses. The history
//! stores it, and every view is drawn from its rows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grant, Terms, Workspace};
use crate::connector::{Dialect, Kind};
use crate::model::autonomy::Autonomy;
use crate::model::host_template::HostTemplate;
use crate::model::notation::Rate;
use crate::model::route::Route;
use crate::model::text::hex;
use crate::model::workspace::{Allow, Mode, Where};

#[derive(Debug, Serialize, Deserialize)]
pub struct AuthoritySnapshot {
    pub actor: Option<String>,
    pub allow: Vec<Allow>,
    pub grants: Vec<GrantSnapshot>,
}

/// Stored entries are never rewritten, so a new field needs a default.
#[derive(Debug, Serialize, Deserialize)]
pub struct GrantSnapshot {
    pub grant: String,
    pub connector: String,
    pub credential: Option<String>,
    /// Changes whenever the credential's definition does.
    pub credential_version: Option<String>,
    /// Whether it has an account or needs none.
    pub active: bool,
    pub hosts: Vec<HostTemplate>,
    /// Whether its credential says what `hosts` are.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_host_field: bool,
    /// Whether its tools take any URL on `hosts`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hosts_from_grant: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub download_hosts: Vec<HostTemplate>,
    pub rate: Option<Rate>,
    pub max_calls: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
    /// `None` if there are no routes, or if a stored entry lacks this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routes_autonomous: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opt_ins: Vec<String>,
    pub tools: Vec<ToolSnapshot>,
    /// The granted tools of an MCP server that has not listed any yet. Its first listing needs no review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undiscovered: Vec<ToolSnapshot>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToolSnapshot {
    pub tool: String,
    pub kind: Kind,
    pub autonomous: Autonomy,
    #[serde(rename = "where")]
    pub limits: Where,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// Whether its `where` applies to what a GraphQL document or a search names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confined: bool,
}

/// The protocol of a tool that stands for more than one HTTP operation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Git,
    Graphql,
    Websocket,
}

impl Workspace {
    pub fn authority_snapshot(&self) -> AuthoritySnapshot {
        let grants = self.grants.values().map(|grant| grant.snapshot()).collect();
        AuthoritySnapshot { actor: self.spec.actor.clone(), allow: self.spec.allow.clone(), grants }
    }
}

impl Grant {
    /// Expands `"*"` to tool names, since the tools that it covers change with the connector.
    pub fn snapshot(&self) -> GrantSnapshot {
        let tools = self.usable_tools().map(|(tool, terms)| ToolSnapshot {
            autonomous: self.connector.autonomy_of(tool, terms.autonomous),
            protocol: match tool.dialect {
                Dialect::Plain => None,
                Dialect::Git(_) => Some(Protocol::Git),
                Dialect::Graphql(_) => Some(Protocol::Graphql),
                Dialect::WebSocket => Some(Protocol::Websocket),
            },
            confined: self.limits_scope(tool, terms),
            ..ToolSnapshot::new(&tool.name, tool.kind, terms)
        });
        GrantSnapshot {
            grant: self.id().into(),
            connector: self.connector.id.clone(),
            credential: self.spec.credential.clone().flatten(),
            credential_version: self.account().map(|account| hex(&account.version[..6])),
            active: self.is_active(Mode::Live),
            hosts: self.hosts().iter().cloned().map(HostTemplate).collect(),
            has_host_field: self.connector.host_field.is_some(),
            hosts_from_grant: self.connector.takes_hosts_from_grant(),
            download_hosts: self.connector.download_hosts.iter().cloned().map(HostTemplate).collect(),
            rate: self.spec.rate,
            max_calls: self.max_calls(),
            routes: self.routes().into(),
            routes_autonomous: self.routes().first().map(|_| self.route_terms().autonomous.is_full()),
            opt_ins: self.connector.opt_ins.keys().filter(|name| self.has_opt_in(name)).cloned().collect(),
            tools: tools.collect(),
            undiscovered: self.undiscovered_tools(),
        }
    }

    fn undiscovered_tools(&self) -> Vec<ToolSnapshot> {
        let is_unlisted = self.connector.needs_discovery() && self.connector.withheld_tools.is_empty();
        let Some(server) = self.connector.mcp.as_ref().filter(|_| is_unlisted) else { return Vec::new() };
        let named = self.tools.iter().filter(|(name, _)| !self.has_opt_in(name));
        let granted = self.all_tools.iter().map(|terms| ("*", terms)).chain(named.map(|(name, own)| (&**name, own)));
        granted
            .filter(|(_, terms)| super::argument_limits::unsatisfiable_argument(&terms.limits).is_none())
            .map(|(name, terms)| ToolSnapshot::new(name, server.kinds.get(name).copied().unwrap_or(Kind::Write), terms))
            .collect()
    }
}

impl ToolSnapshot {
    fn new(name: &str, kind: Kind, terms: &Terms) -> Self {
        let Terms { autonomous, limits } = terms.clone();
        Self { tool: name.into(), kind, autonomous, limits, protocol: None, confined: false }
    }
}
