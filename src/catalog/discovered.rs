//! Applies the tools discovered on MCP servers to a snapshot, separately for each credential.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::Snapshot;
use super::discovery_key::{DiscoveredTools, DiscoveryKey};
use crate::connector::mcp::{Offers, Pins};
use crate::connector::{Connector, ToolIndex};
use crate::policy::{Account, Grant};
use crate::store::{Definition, PINS};

impl Snapshot {
    /// Returns the pins that result from a new tool listing.
    pub fn pins_for_listing(&self, key: &DiscoveryKey, offered: Offers) -> Pins {
        if let Some(known) = self.discovered.get(key) {
            return Pins { accepted: known.pins.accepted.clone(), offered };
        }
        let others = self.discovered.iter().filter(|(other, _)| other.connector() == key.connector());
        Pins::from_first_listing(offered, &Vec::from_iter(others.map(|(_, known)| &known.pins)))
    }

    /// The definitions that forget the tools which were discovered for the connector `id`.
    pub fn pin_removals(&self, id: &str) -> Result<Vec<Definition>> {
        let own = self.discovered.keys().filter(|key| key.connector() == id);
        own.map(|key| Ok(Definition::new(PINS, &serde_json::to_string(key)?, None))).collect()
    }

    /// Builds the discovered tools of `connectors` again, from their new declarations.
    pub(super) fn reapply_pins(&mut self, connectors: &HashSet<&str>) -> Result<BTreeSet<String>> {
        if connectors.is_empty() {
            return Ok(BTreeSet::new());
        }
        let own = self.discovered.iter().filter(|(key, _)| connectors.contains(key.connector()));
        let definitions = own.map(|(key, found)| key.definition(&found.pins)).collect::<Result<Vec<_>>>()?;
        Arc::make_mut(&mut self.discovered).retain(|key, _| !connectors.contains(key.connector()));
        self.apply_pins(&definitions)
    }

    /// Returns the ids of the workspaces that were rebuilt.
    pub(super) fn apply_pins(&mut self, definitions: &[Definition]) -> Result<BTreeSet<String>> {
        let mut changed = HashSet::new();
        for Definition { id, spec, .. } in definitions.iter().filter(|definition| definition.kind == PINS) {
            let key: DiscoveryKey = serde_json::from_str(id)?;
            if spec.is_none() && Arc::make_mut(&mut self.discovered).shift_remove(&key).is_some() {
                changed.insert(key);
                continue;
            }
            let declared = self.authority.connectors.get(key.connector());
            let is_its_server = |found: &&Arc<Connector>| found.mcp.as_ref().is_some_and(|mcp| mcp.url == key.url());
            let (Some(declared), Some(spec)) = (declared.filter(is_its_server), spec) else { continue };
            let pins = serde_json::from_str(spec)?;
            let (connector, left_out) = declared.with_pins(&pins);
            let found = DiscoveredTools { pins, connector: connector.into(), left_out };
            Arc::make_mut(&mut self.discovered).insert(key.clone(), found.into());
            changed.insert(key);
        }
        if changed.is_empty() {
            return Ok(BTreeSet::new());
        }
        for id in changed.iter().map(DiscoveryKey::connector).collect::<HashSet<_>>() {
            self.merge_discovered_tools(id);
        }
        let is_touched = |grant: &Arc<Grant>| DiscoveryKey::of_grant(grant).is_some_and(|own| changed.contains(&own));
        let users = self.authority.workspaces.values().filter(|workspace| workspace.grants.values().any(is_touched));
        let users: Vec<_> = users.cloned().collect();
        for workspace in &users {
            self.set_workspace(&workspace.id, workspace.spec.clone(), workspace.in_file);
        }
        Ok(users.iter().map(|workspace| workspace.id.clone()).collect())
    }

    /// Returns the connector with the tools that were discovered for `account`.
    pub(super) fn connector_for_account(
        &self,
        connector: &Arc<Connector>,
        account: Option<&Arc<Account>>,
    ) -> Arc<Connector> {
        let Some(key) = DiscoveryKey::of(connector, account) else {
            // An agent's login has only a part of its connector.
            return account.map_or(connector, |account| &account.connector).clone();
        };
        let connector = account.map_or(connector, |account| &account.connector);
        match self.discovered.get(&key) {
            Some(found) if connector.host_field.is_some() => connector.with_tools_of(&found.connector).into(),
            Some(found) => found.connector.clone(),
            None => Connector { tools: ToolIndex::default(), ..Connector::clone(connector) }.into(),
        }
    }

    /// The catalog, which only operators read, shows the union of all credentials' tools.
    fn merge_discovered_tools(&mut self, id: &str) {
        let views = self.discovered.iter().filter(|(key, _)| key.connector() == id);
        let tools =
            views.flat_map(|(_, found)| IndexMap::clone(&found.connector.tools)).collect::<IndexMap<_, _>>().into();
        if let Some(connector) = self.authority.connectors.get_mut(id) {
            Arc::make_mut(connector).tools = tools;
        }
    }
}
