//! The credentials, workspaces and hosts that one `keyhatch run` adds to its own snapshot.

use super::{Snapshot, accounts};
use crate::config::CredentialSpec;
use crate::connector::Connector;
use crate::model::credential::{CredentialSource, LoginFile};
use crate::model::problem::{KeyPath, Problems};
use crate::model::workspace::{Allow, GrantSpec, WorkspaceSpec};

/// The id prefix of a run's temporary workspace, which no other process knows.
pub const RUN_PREFIX: &str = "run:";

impl Snapshot {
    pub fn add_credential(&mut self, reference: &str, spec: &CredentialSpec, problems: &mut Problems) {
        if let Some(account) = accounts::build(reference, spec, None, self, &KeyPath::default(), problems) {
            self.authority.accounts.insert_mut(reference.into(), account.into());
        }
    }

    /// Adds an agent's login, which goes only to the hosts of `connector`. With `file`, its one field is read from there.
    pub fn add_login(
        &mut self,
        reference: &str,
        spec: &CredentialSpec,
        (connector, file): (&Connector, Option<LoginFile>),
        problems: &mut Problems,
    ) {
        if let Some(mut account) = accounts::build(reference, spec, None, self, &KeyPath::default(), problems) {
            (account.hosts, account.connector) = (connector.hosts.clone(), connector.clone().into());
            account.source = file.map_or(account.source, CredentialSource::Login);
            self.authority.accounts.insert_mut(reference.into(), account.into());
        }
    }

    pub fn add_workspace(&mut self, id: &str, spec: WorkspaceSpec) {
        self.set_workspace(id, spec, true);
    }

    /// Adds `allow` and `grant` to the workspace's own, and keeps them there when the workspace changes.
    pub fn extend_workspace(&mut self, id: &str, allow: Vec<Allow>, grant: Option<GrantSpec>) {
        (self.extra_allow, self.extra_grant) = (Some((id.into(), allow)), grant);
        if let Some(workspace) = self.authority.workspaces.get(id).cloned() {
            self.set_workspace(id, workspace.spec.clone(), workspace.in_file);
        }
    }

    /// Returns the snapshot without the run's changes to the workspace `id`.
    pub(super) fn before_run(&self, id: &str) -> Self {
        let mut snapshot = self.clone();
        let added = snapshot.extra_allow.take().map(|(_, allow)| allow).unwrap_or_default();
        let added_grant = snapshot.extra_grant.take();
        snapshot.authority.workspaces.remove_mut(id);
        if let Some(workspace) = self.authority.workspaces.get(id).filter(|_| !id.starts_with(RUN_PREFIX)) {
            let mut spec = workspace.spec.clone();
            spec.allow.retain(|entry| !added.contains(entry));
            spec.connectors.retain(|grant| added_grant.as_ref() != Some(grant));
            snapshot.set_workspace(id, spec, workspace.in_file);
        }
        snapshot
    }
}
