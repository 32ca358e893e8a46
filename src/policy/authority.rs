//! The connectors, accounts, workspaces and grants in force, compiled for look-up. They hold no secrets.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::Claims;
use super::command_rules::CommandRules;
use crate::connector::{Auth, Catalogue, Connector};
use crate::model::autonomy::Autonomy;
use crate::model::credential::{CredentialSource, OwningWorkspace};
use crate::model::host::{HostPattern, Origin, any_admits};
use crate::model::incarnation::Incarnation;
use crate::model::problem::Problem;
use crate::model::route::Route;
use crate::model::workspace::{Allow, GrantSpec, Mode, Where, WorkspaceSpec};

/// A map in the order of its ids. Its clones share their entries, so a change to a snapshot does not copy them all.
pub type SharedMap<T> = rpds::RedBlackTreeMapSync<String, T>;

#[derive(Clone, Debug, Default)]
pub struct Authority {
    pub connectors: Catalogue,
    pub accounts: SharedMap<Arc<Account>>,
    pub workspaces: SharedMap<Arc<Workspace>>,
    pub command_rules: CommandRules,
}

/// A credential without its secrets.
#[derive(Debug)]
pub struct Account {
    pub reference: String,
    pub connector: Arc<Connector>,
    pub actor: Option<String>,
    pub workspace: Option<OwningWorkspace>,
    /// `None` if the configuration file defines it.
    pub saved_at: Option<Timestamp>,
    /// The hosts that it may be sent to: the connector's, or its own if the connector declares none.
    pub hosts: Vec<HostPattern>,
    pub auth: Arc<Auth>,
    pub source: CredentialSource,
    /// The keys of the fields that it was given.
    pub fields: Vec<String>,
    /// A digest of the fields above, so that secrets resolved for one definition are never used for another.
    pub version: [u8; 32],
}

impl Account {
    /// Whether its owner, if it has one, lets this incarnation of a workspace use it.
    pub fn is_open_to(&self, workspace: &str, incarnation: &Incarnation, actor: Option<&str>) -> bool {
        self.actor.as_deref().is_none_or(|owner| Some(owner) == actor)
            && self.workspace.as_ref().is_none_or(|own| own.id == workspace && own.incarnation == incarnation.number())
    }

    /// The first of a grant's own hosts that this account may not be sent to.
    pub fn first_foreign_host<'a>(&self, grant: &'a GrantSpec) -> Option<&'a HostPattern> {
        grant.hosts.iter().find(|host| !self.hosts.iter().any(|own| own.overlaps(host)))
    }
}

#[derive(Clone, Debug)]
pub struct Workspace {
    pub id: String,
    pub incarnation: Incarnation,
    pub spec: WorkspaceSpec,
    pub grants: IndexMap<String, Arc<Grant>>,
    /// Whether the configuration file defines it. If so, it can be changed only there.
    pub in_file: bool,
    /// Problems that its definition has developed since it was stored.
    pub problems: Vec<Problem>,
}

impl Workspace {
    pub fn has_active_grant(&self, mode: Mode) -> bool {
        self.grants.values().any(|grant| grant.is_active(mode))
    }

    /// Every host that a guest may ask the gateway for.
    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        let granted =
            self.grants.values().flat_map(|grant| grant.hosts().iter().chain(&grant.connector.download_hosts));
        granted.chain(self.spec.allow.iter().flat_map(Allow::hosts))
    }

    /// Every port of those hosts, perhaps more than once.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        [443, 80].into_iter().chain(self.hosts().filter_map(HostPattern::port))
    }

    pub fn is_download_host(&self, origin: &Origin) -> bool {
        self.grants.values().any(|grant| any_admits(&grant.connector.download_hosts, origin))
    }

    /// Whether it has an active grant or an allowed host. A workspace with neither gets no token.
    pub fn has_any_access(&self, mode: Mode) -> bool {
        self.has_active_grant(mode) || !self.spec.allow.is_empty()
    }
}

#[derive(Debug)]
pub struct Grant {
    pub spec: GrantSpec,
    pub connector: Arc<Connector>,
    pub binding: AccountBinding,
    /// The terms of every tool, if all are granted.
    pub all_tools: Option<Terms>,
    pub tools: IndexMap<String, Terms>,
    /// The ids of the workspace's other grants of the same connector.
    pub siblings: Vec<String>,
}

/// Which account a grant uses, or why it has none.
#[derive(Debug)]
pub enum AccountBinding {
    Account(Arc<Account>),
    NoneNeeded,
    NotConnected,
    /// The grant's `credential` names no account that it may use. The string says why.
    Broken(String),
}

/// The conditions on which a tool is granted.
#[derive(Clone, Debug)]
pub struct Terms {
    pub autonomous: Autonomy,
    pub limits: Where,
}

impl Grant {
    pub fn id(&self) -> &str {
        self.spec.id()
    }

    pub fn terms(&self, tool: &str) -> Option<&Terms> {
        self.tools.get(tool).or(self.all_tools.as_ref())
    }

    pub fn hosts(&self) -> &[HostPattern] {
        if self.connector.takes_hosts_from_grant() { &self.spec.hosts } else { &self.connector.hosts }
    }

    /// The grant's own ceiling, or else its connector's.
    pub fn max_calls(&self) -> Option<u64> {
        self.spec.max_calls.or(self.connector.max_calls)
    }

    /// Empty under a `where`, since a route has no arguments to check, and for an MCP server, whose tools share a URL.
    pub fn routes(&self) -> &[Route] {
        if self.spec.limits.is_empty() && self.connector.mcp.is_none() { &self.spec.routes } else { &[] }
    }

    pub fn route_terms(&self) -> Terms {
        Terms { autonomous: self.spec.autonomous, limits: Where::new() }
    }

    /// An opt-in must be granted by name: `"*"` does not include it.
    pub fn has_opt_in(&self, name: &str) -> bool {
        self.connector.opt_ins.contains_key(name) && self.tools.contains_key(name)
    }

    pub fn account(&self) -> Option<&Arc<Account>> {
        match &self.binding {
            AccountBinding::Account(account) => Some(account),
            _ => None,
        }
    }

    pub fn auth(&self) -> &Auth {
        self.account().map_or(&self.connector.auth, |account| &account.auth)
    }

    /// Whether it is an MCP server whose tools this token could call, once they are known.
    pub fn awaits_tools_for(&self, claims: &Claims) -> bool {
        self.connector.needs_discovery() && self.is_active(claims.mode()) && claims.allows_any_tool_of(self.id())
    }

    pub fn is_active(&self, mode: Mode) -> bool {
        mode == Mode::Mock || matches!(self.binding, AccountBinding::Account(_) | AccountBinding::NoneNeeded)
    }
}
