//! Laying the tools that MCP servers were found to have over a snapshot, a credential at a time.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::connector::mcp::{Offers, Pins};
use crate::connector::{Connector, Tools};
use crate::policy::{Account, Grant};
use crate::store::{Definition, PINS};

/// Whose view of which server: a connector's id, its URL, and a credential's reference.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Viewpoint(String, String, Option<String>);

#[derive(Debug)]
pub struct Discovered {
    pub pins: Pins,
    /// With the tools that are in force.
    pub connector: Arc<Connector>,
    /// Tools that cannot be used, and why.
    pub left_out: IndexMap<String, String>,
}

impl Viewpoint {
    /// `None` for a connector that is no MCP server.
    pub fn of(connector: &Connector, account: Option<&Arc<Account>>) -> Option<Self> {
        let url = connector.mcp.as_ref()?.url.clone();
        Some(Self(connector.id.clone(), url, account.map(|account| account.reference.clone())))
    }

    pub fn of_grant(grant: &Grant) -> Option<Self> {
        Self::of(&grant.connector, grant.account())
    }

    pub fn connector(&self) -> &str {
        &self.0
    }

    pub fn credential(&self) -> Option<&str> {
        self.2.as_deref()
    }

    pub fn define(&self, pins: &Pins) -> Result<Definition> {
        Ok(Definition::new(PINS, &serde_json::to_string(self)?, Some(serde_json::to_string(pins)?)))
    }
}

impl Snapshot {
    /// The pins that a new listing leads to.
    pub fn pin(&self, viewpoint: &Viewpoint, offered: Offers) -> Pins {
        if let Some(known) = self.discovered.get(viewpoint) {
            return Pins { accepted: known.pins.accepted.clone(), offered };
        }
        let others = self.discovered.iter().filter(|(other, _)| other.connector() == viewpoint.connector());
        Pins::first(offered, &Vec::from_iter(others.map(|(_, known)| &known.pins)))
    }

    /// Gives the workspaces that had to be built again.
    pub(super) fn apply_pins(&mut self, definitions: &[Definition]) -> Result<BTreeSet<String>> {
        let mut changed = HashSet::new();
        for Definition { id, spec, .. } in definitions.iter().filter(|definition| definition.kind == PINS) {
            let viewpoint: Viewpoint = serde_json::from_str(id)?;
            let declared = self.authority.connectors.get(viewpoint.connector());
            let is_its_server = |found: &&Arc<Connector>| found.mcp.as_ref().is_some_and(|mcp| mcp.url == viewpoint.1);
            let (Some(declared), Some(spec)) = (declared.filter(is_its_server), spec) else { continue };
            let pins = serde_json::from_str(spec)?;
            let (connector, left_out) = declared.with_pins(&pins);
            self.discovered
                .insert(viewpoint.clone(), Discovered { pins, connector: connector.into(), left_out }.into());
            changed.insert(viewpoint);
        }
        if changed.is_empty() {
            return Ok(BTreeSet::new());
        }
        for id in changed.iter().map(Viewpoint::connector).collect::<HashSet<_>>() {
            self.gather(id);
        }
        let is_touched = |grant: &Arc<Grant>| Viewpoint::of_grant(grant).is_some_and(|own| changed.contains(&own));
        let users = self.authority.workspaces.values().filter(|workspace| workspace.grants.values().any(is_touched));
        let users: Vec<_> = users.cloned().collect();
        for workspace in &users {
            self.set_workspace(&workspace.id, workspace.spec.clone(), workspace.in_file);
        }
        Ok(users.iter().map(|workspace| workspace.id.clone()).collect())
    }

    /// The connector as a grant with this account has it.
    pub(super) fn as_seen_by(&self, connector: &Arc<Connector>, account: Option<&Arc<Account>>) -> Arc<Connector> {
        let Some(viewpoint) = Viewpoint::of(connector, account) else { return connector.clone() };
        match self.discovered.get(&viewpoint) {
            Some(found) => found.connector.clone(),
            None => Connector { tools: Tools::default(), ..Connector::clone(connector) }.into(),
        }
    }

    /// The catalogue, which only operators read, shows the tools that any credential has.
    fn gather(&mut self, id: &str) {
        let views = self.discovered.iter().filter(|(viewpoint, _)| viewpoint.connector() == id);
        let tools =
            views.flat_map(|(_, found)| IndexMap::clone(&found.connector.tools)).collect::<IndexMap<_, _>>().into();
        if let Some(connector) = self.authority.connectors.get_mut(id) {
            Arc::make_mut(connector).tools = tools;
        }
    }
}
