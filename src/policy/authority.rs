//! All that has been granted, compiled for look-up. It holds no secret.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Claims;
use crate::connector::{Auth, Connector, Tool};
use crate::model::credential::Source;
use crate::model::host::{HostPattern, Origin, any_admits};
use crate::model::life::Life;
use crate::model::problem::Problem;
use crate::model::route::Route;
use crate::model::workspace::{Allow, GrantSpec, Mode, Where, WorkspaceSpec};

#[derive(Clone, Debug, Default)]
pub struct Authority {
    pub connectors: IndexMap<String, Arc<Connector>>,
    pub accounts: IndexMap<String, Arc<Account>>,
    pub workspaces: IndexMap<String, Arc<Workspace>>,
}

/// A credential without its secrets.
#[derive(Debug)]
pub struct Account {
    pub reference: String,
    pub connector: Arc<Connector>,
    pub actor: Option<String>,
    /// Where it may go: the connector's hosts, or its own if the connector declares none.
    pub hosts: Vec<HostPattern>,
    pub auth: Arc<Auth>,
    pub source: Source,
    /// The keys of the fields that it was given.
    pub fields: Vec<String>,
    /// A digest of all the above, so that what was resolved for one definition is never used for another.
    pub version: [u8; 32],
}

#[derive(Clone, Debug)]
pub struct Workspace {
    pub id: String,
    pub life: Life,
    pub spec: WorkspaceSpec,
    pub grants: IndexMap<String, Arc<Grant>>,
    /// Such a workspace is changed in the file alone.
    pub in_file: bool,
    /// What has gone wrong with it since it was stored.
    pub faults: Vec<Problem>,
}

impl Workspace {
    pub fn has_active_grant(&self, mode: Mode) -> bool {
        self.grants.values().any(|grant| grant.is_active(mode))
    }

    /// Every host that a guest may ask the gateway for.
    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        let granted =
            self.grants.values().flat_map(|grant| grant.hosts().iter().chain(&grant.connector.download_hosts));
        granted.chain(self.spec.allow.iter().map(Allow::host))
    }

    pub fn is_download_host(&self, origin: &Origin) -> bool {
        self.grants.values().any(|grant| any_admits(&grant.connector.download_hosts, origin))
    }

    /// A workspace with nothing attached gets no token.
    pub fn is_attached(&self, mode: Mode) -> bool {
        self.has_active_grant(mode) || !self.spec.allow.is_empty()
    }
}

#[derive(Debug)]
pub struct Grant {
    pub spec: GrantSpec,
    pub connector: Arc<Connector>,
    pub link: Link,
    /// The terms of every tool, if all are granted.
    pub all_tools: Option<Terms>,
    pub tools: IndexMap<String, Terms>,
}

/// How a grant stands to an account.
#[derive(Debug)]
pub enum Link {
    Account(Arc<Account>),
    NoneNeeded,
    NotConnected,
    /// Its reference does not lead to an account that it may use, and why.
    Broken(String),
}

#[derive(Clone, Debug)]
pub struct Terms {
    pub autonomous: bool,
    pub limits: Where,
}

impl Grant {
    pub fn id(&self) -> &str {
        self.spec.id()
    }

    pub fn terms(&self, tool: &str) -> Option<&Terms> {
        self.tools.get(tool).or(self.all_tools.as_ref())
    }

    /// The granted tools, less those that a `where` rules out whatever their arguments.
    pub fn usable_tools(&self) -> impl Iterator<Item = (&Arc<Tool>, &Terms)> {
        let granted = self.connector.tools.values().filter_map(|tool| Some((tool, self.terms(&tool.name)?)));
        granted.filter(|(tool, terms)| super::limits::check_tool(self, &terms.limits, tool).is_ok())
    }

    pub fn hosts(&self) -> &[HostPattern] {
        if self.connector.is_open() { &self.spec.hosts } else { &self.connector.hosts }
    }

    /// A ceiling of its own, if it has one.
    pub fn max_calls(&self) -> Option<u64> {
        self.spec.max_calls.or(self.connector.max_calls)
    }

    /// A route has no arguments to show that a `where` holds, and cannot tell an MCP server's tools apart.
    pub fn routes(&self) -> &[Route] {
        if self.spec.limits.is_empty() && self.connector.mcp.is_none() { &self.spec.routes } else { &[] }
    }

    pub fn route_terms(&self) -> Terms {
        Terms { autonomous: self.spec.autonomous, limits: Where::new() }
    }

    /// `"*"` leaves opt-ins out.
    pub fn has_opt_in(&self, name: &str) -> bool {
        self.connector.opt_ins.contains_key(name) && self.tools.contains_key(name)
    }

    pub fn account(&self) -> Option<&Arc<Account>> {
        match &self.link {
            Link::Account(account) => Some(account),
            _ => None,
        }
    }

    pub fn auth(&self) -> &Auth {
        self.account().map_or(&self.connector.auth, |account| &account.auth)
    }

    /// Whether it is an MCP server whose tools this token could call, once they are known.
    pub fn awaits_tools_for(&self, claims: &Claims) -> bool {
        self.connector.awaits_tools() && self.is_active(claims.mode()) && claims.admits_any_of(self.id())
    }

    pub fn is_active(&self, mode: Mode) -> bool {
        mode == Mode::Mock || matches!(self.link, Link::Account(_) | Link::NoneNeeded)
    }
}
