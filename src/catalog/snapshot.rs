//! The snapshot of configuration, connectors, credentials and workspaces that calls are decided against.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::discovery_key::{Discovered, Viewpoint};
use super::revocations::Revocations;
use crate::config::{Config, Diagnostic};
use crate::model::life::Life;
use crate::model::workspace::Allow;
use crate::policy::Authority;
use crate::store::Definition;

/// Everything that a call is decided against. It holds no secret.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub config: Arc<Config>,
    pub authority: Authority,
    /// Stored credentials that no longer fit their connector, and why.
    pub unusable: IndexMap<String, String>,
    /// Whether any connector is an MCP server.
    pub has_mcp: bool,
    pub discovered: IndexMap<Viewpoint, Arc<Discovered>>,
    /// References in the config file to credentials that it does not define, and that must therefore be stored.
    pub(super) expected: Vec<(String, Diagnostic)>,
    /// The stored incarnations, by workspace id.
    pub(super) lives: Arc<HashMap<String, Life>>,
    /// Shared with the snapshots that this one was cloned from, so that a change need not copy them.
    pub(super) revocations: Arc<Revocations>,
    /// The version of the last stored definition applied.
    pub(super) version: i64,
    /// A workspace id, and the extra hosts that only this process allows it.
    pub(super) widening: Option<(String, Vec<Allow>)>,
}

impl Snapshot {
    /// A revocation holds until a later incarnation is stored, so a process with different files obeys it too.
    pub fn is_revoked(&self, workspace: &str, command: &str) -> bool {
        let life = self.revocations.last_life(workspace, command);
        life.is_some_and(|life| life >= self.recorded_life_number(workspace))
    }

    /// The definition that revokes a command now.
    pub fn revocation(&self, workspace: &str, command: &str) -> Definition {
        let seen = self.authority.workspaces.get(workspace).map(|workspace| workspace.life.number());
        Revocations::definition(workspace, command, seen.unwrap_or_else(|| self.recorded_life_number(workspace)))
    }

    fn recorded_life_number(&self, workspace: &str) -> u64 {
        self.lives.get(workspace).map_or(0, |life| life.number())
    }
}
