//! The credentials, workspaces and hosts that one `keyhatch run` adds to its own snapshot.

use super::{Snapshot, accounts};
use crate::config::CredentialSpec;
use crate::model::problem::{KeyPath, Problems};
use crate::model::workspace::{Allow, WorkspaceSpec};

/// The id prefix of a run's temporary workspace, which no other process knows.
pub const RUN_PREFIX: &str = "run:";

impl Snapshot {
    pub fn add_credential(&mut self, reference: &str, spec: &CredentialSpec, problems: &mut Problems) {
        let account = accounts::build(reference, spec, None, self, &KeyPath::default(), problems);
        self.authority.accounts.extend(account.map(|account| (reference.into(), account.into())));
    }

    pub fn add_workspace(&mut self, id: &str, spec: WorkspaceSpec) {
        self.set_workspace(id, spec, true);
    }

    /// Adds `allow` to the workspace's own list, and keeps it there when the workspace changes.
    pub fn extend_allow(&mut self, id: &str, allow: Vec<Allow>) {
        self.extra_allow = Some((id.into(), allow));
        if let Some(workspace) = self.authority.workspaces.get(id).cloned() {
            self.set_workspace(id, workspace.spec.clone(), workspace.in_file);
        }
    }

    /// Returns the snapshot without the run's changes to the workspace `id`.
    pub(super) fn before_run(&self, id: &str) -> Self {
        let mut snapshot = self.clone();
        let added = snapshot.extra_allow.take().map(|(_, allow)| allow).unwrap_or_default();
        if let Some(workspace) = snapshot.authority.workspaces.swap_remove(id).filter(|_| !id.starts_with(RUN_PREFIX)) {
            let mut spec = workspace.spec.clone();
            spec.allow.retain(|entry| !added.contains(entry));
            snapshot.set_workspace(id, spec, workspace.in_file);
        }
        snapshot
    }
}
