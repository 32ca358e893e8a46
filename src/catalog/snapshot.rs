//! The snapshot of configuration, connectors, credentials and workspaces that calls are decided against.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::discovery_key::{DiscoveredTools, DiscoveryKey};
use super::revocations::Revocations;
use super::stored_connectors::StoredConnector;
use crate::config::{Config, Diagnostic};
use crate::model::incarnation::Incarnation;
use crate::model::workspace::{Allow, GrantSpec};
use crate::policy::{Authority, SharedMap};
use crate::store::Definition;

/// Everything that a call is decided against. It holds no secret. Each change clones it, so what grows with the number
/// of customers is shared between clones.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub config: Arc<Config>,
    pub authority: Authority,
    /// The ids of the connectors that the configuration's files declare.
    pub connectors_in_files: Vec<String>,
    /// Every stored connector, whether or not it is in force.
    pub stored_connectors: IndexMap<String, Arc<StoredConnector>>,
    /// The stored credentials that a stored connector could change, by reference, each with its connector's id.
    pub(super) dependent_credentials: SharedMap<Arc<(String, Definition)>>,
    /// Stored credentials that no longer fit their connector, and why.
    pub unusable_credentials: IndexMap<String, String>,
    /// Whether any connector is an MCP server.
    pub has_mcp: bool,
    pub discovered: Arc<IndexMap<DiscoveryKey, Arc<DiscoveredTools>>>,
    /// References in the config file to credentials that it does not define, and that must therefore be stored.
    pub(super) external_references: Vec<(String, Diagnostic)>,
    /// The stored incarnations, by workspace id.
    pub(super) incarnations: SharedMap<Incarnation>,
    /// Shared with the snapshots that this one was cloned from, so that a change need not copy them.
    pub(super) revocations: Arc<Revocations>,
    /// The digests of what was erased lately.
    pub(super) tombstones: Arc<BTreeSet<Vec<u8>>>,
    /// The version of the last stored definition applied.
    pub(super) version: i64,
    /// A workspace id, and the extra hosts that only this process allows it.
    pub(super) extra_allow: Option<(String, Vec<Allow>)>,
    /// A grant that only this process adds to that workspace.
    pub(super) extra_grant: Option<GrantSpec>,
}

impl Snapshot {
    /// Whether a broker can connect an account of this connector: it needs one, and its hosts are known without it.
    pub fn has_provider_accounts(&self, connector: &str) -> bool {
        self.authority.connectors.get(connector).is_some_and(|connector| {
            !connector.takes_hosts_from_grant() && !connector.lacks_host() && connector.auth.needs_credential()
        })
    }

    /// A revocation holds until a later incarnation is stored, so a process with different files obeys it too.
    pub fn is_revoked(&self, workspace: &str, command: &str) -> bool {
        let incarnation = self.revocations.last_incarnation(workspace, command);
        incarnation.is_some_and(|incarnation| incarnation >= self.recorded_incarnation_number(workspace))
    }

    /// The definition that revokes a command now.
    pub fn revocation(&self, workspace: &str, command: &str) -> Definition {
        let seen = self.authority.workspaces.get(workspace).map(|workspace| workspace.incarnation.number());
        Revocations::definition(workspace, command, seen.unwrap_or_else(|| self.recorded_incarnation_number(workspace)))
    }

    fn recorded_incarnation_number(&self, workspace: &str) -> u64 {
        self.incarnations.get(workspace).map_or(0, |incarnation| incarnation.number())
    }
}
