//! An erasure and the snapshot. It leaves no row to say what was removed, so each process compares ids.

use std::sync::Arc;

use anyhow::Result;

use super::{DiscoveryKey, Snapshot};
use crate::model::incarnation::WorkspaceOwner;
use crate::store::{CREDENTIAL, Definition, INCARNATION, PINS, Store, WORKSPACE};

impl Snapshot {
    /// A workspace of the actor that a configuration file defines: this process's, or that which a gateway last loaded.
    pub fn file_workspace_of(&self, actor: &str) -> Option<&String> {
        let owner = WorkspaceOwner::new(Some(actor), true);
        let own = self.authority.workspaces.iter().map(|(id, workspace)| (id, &workspace.incarnation));
        own.chain(self.incarnations.iter()).find(|(_, life)| !life.has_ended && life.owner == owner).map(|(id, _)| id)
    }

    /// Returns the removals that it applied.
    pub(super) fn drop_erased(&mut self, store: &Store) -> Result<Vec<Definition>> {
        let (lives, pins) = (store.definition_ids(INCARNATION)?, store.definition_ids(PINS)?);
        for id in self.incarnations.clone().keys().filter(|id| !lives.contains(*id)) {
            self.incarnations.remove_mut(id);
        }
        let is_stored = |key: &DiscoveryKey| pins.contains(&serde_json::json!(key).to_string());
        Arc::make_mut(&mut self.discovered).retain(|key, _| is_stored(key));

        let (workspaces, credentials) = (store.definition_ids(WORKSPACE)?, store.definition_ids(CREDENTIAL)?);
        // A run's own credentials are in neither the files nor the store, and have no actor.
        let owned = self.authority.accounts.iter().filter(|(_, account)| account.actor.is_some()).map(|(id, _)| id);
        let gone = owned.chain(self.unusable_credentials.keys()).filter(|id| !credentials.contains(*id));
        let mut removals = Vec::from_iter(gone.map(|id| Definition::new(CREDENTIAL, id, None)));
        let gone = self.authority.workspaces.keys().filter(|id| !workspaces.contains(*id));
        removals.extend(gone.map(|id| Definition::new(WORKSPACE, id, None)));
        // `apply` keeps what the files define.
        self.apply(&removals).map(|_| removals)
    }
}
