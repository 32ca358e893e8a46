//! Applies stored definitions to a snapshot. The config file takes precedence.
//!
//! A stored definition was valid when it was saved, but its connector may have changed since. Its errors then show in
//! its readiness, and do not block other workspaces' calls.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::accounts::{self, StoredCredential};
use super::{Snapshot, workspaces};
use crate::model::problem::{KeyPath, Problems};
use crate::model::workspace::WorkspaceSpec;
use crate::policy::Account;
use crate::store::{CREDENTIAL, Definition, WORKSPACE};

impl Snapshot {
    /// Returns the ids of the workspaces that were rebuilt.
    pub fn apply(&mut self, definitions: &[Definition]) -> Result<BTreeSet<String>> {
        let of_kind = |kind: &'static str| definitions.iter().filter(move |definition| definition.kind == kind);
        let connectors = self.apply_connectors(definitions);
        let dependents = self.dependent_credentials.values().take_while(|_| !connectors.is_empty());
        let dependents = Vec::from_iter(dependents.filter(|dependent| connectors.contains(&*dependent.0)).cloned());
        let mut references = HashSet::new();
        for definition in dependents.iter().map(|dependent| &dependent.1).chain(of_kind(CREDENTIAL)) {
            if self.config.credentials.contains_key(&definition.id) {
                continue;
            }
            references.insert(definition.id.as_str());
            self.authority.accounts.remove_mut(&definition.id);
            self.unusable_credentials.swap_remove(&definition.id);
            self.track_dependency(definition);
            match definition.spec.as_ref().map(|_| self.build_account(definition)).transpose()? {
                Some(Ok(account)) => self.authority.accounts.insert_mut(definition.id.clone(), account.into()),
                Some(Err(problems)) => {
                    drop(self.unusable_credentials.insert(definition.id.clone(), problems.to_string()))
                }
                None => {}
            }
        }

        self.apply_incarnations(definitions)?;
        let rules = definitions.iter().filter_map(Definition::to_command_rule).collect();
        self.authority.command_rules.update(rules, Timestamp::now());
        // Before any workspace is built from the tools of a connector's earlier declaration.
        let mut rebuilt = BTreeSet::new();
        let with_new_pins = self.reapply_pins(&connectors)?;
        for definition in of_kind(WORKSPACE) {
            if self.is_file_workspace(&definition.id) {
                continue;
            }
            rebuilt.insert(definition.id.clone());
            match &definition.spec {
                Some(spec) => self.set_workspace(&definition.id, serde_json::from_str(spec)?, false),
                None => _ = self.authority.workspaces.remove_mut(&definition.id),
            }
        }
        let uses_one = |spec: &WorkspaceSpec| {
            spec.connectors.iter().any(|grant| {
                connectors.contains(&*grant.connector) || grant.reference().is_some_and(|r| references.contains(r))
            })
        };
        let has_changes = !references.is_empty() || !connectors.is_empty();
        let users = self.authority.workspaces.values().take_while(|_| has_changes);
        let users = users.filter(|workspace| uses_one(&workspace.spec));
        for workspace in users.filter(|workspace| !rebuilt.contains(&workspace.id)).cloned().collect::<Vec<_>>() {
            self.set_workspace(&workspace.id, workspace.spec.clone(), workspace.in_file);
            rebuilt.insert(workspace.id.clone());
        }
        rebuilt.extend(with_new_pins.into_iter().chain(self.apply_pins(definitions)?));
        Ok(rebuilt)
    }

    /// Keeps a credential's definition if it has to be built again when a stored connector changes.
    fn track_dependency(&mut self, definition: &Definition) {
        let stored = definition.spec.as_deref().and_then(|spec| serde_json::from_str::<StoredCredential>(spec).ok());
        match stored.map(|stored| stored.spec.connector).filter(|id| !self.is_fixed_connector(id)) {
            Some(id) => {
                self.dependent_credentials.insert_mut(definition.id.clone(), Arc::new((id, definition.clone())))
            }
            None => _ = self.dependent_credentials.remove_mut(&definition.id),
        }
    }

    pub fn is_file_workspace(&self, id: &str) -> bool {
        self.authority.workspaces.get(id).is_some_and(|workspace| workspace.in_file)
    }

    /// Builds the account that a stored definition describes, or returns its problems.
    pub fn build_account(&self, definition: &Definition) -> Result<Result<Account, Problems>> {
        let stored: StoredCredential = serde_json::from_str(definition.spec.as_deref().unwrap_or_default())?;
        let mut problems = Problems::default();
        let account = accounts::build(
            &definition.id,
            &stored.spec,
            Some((&stored, definition)),
            self,
            &KeyPath::default(),
            &mut problems,
        );
        Ok(account.filter(|_| problems.0.is_empty()).ok_or(problems))
    }

    /// Validates a workspace that is about to be stored.
    pub fn check_workspace(&self, id: &str, spec: &WorkspaceSpec) -> Problems {
        Problems(self.draft_workspace(id, spec.clone()).problems)
    }

    /// Builds a workspace as it would be if it were stored, without putting it in force.
    pub fn draft_workspace(&self, id: &str, spec: WorkspaceSpec) -> crate::policy::Workspace {
        let (mut problems, mut dangling) = (Problems::default(), Vec::new());
        let built = workspaces::build(id, spec, false, self, &KeyPath::default(), &mut problems, &mut dangling);
        problems.0.extend(dangling.into_iter().map(|(_, problem)| problem));
        crate::policy::Workspace { problems: problems.0, ..built }
    }

    pub(super) fn set_workspace(&mut self, id: &str, mut spec: WorkspaceSpec, in_file: bool) {
        if let Some((_, added)) = self.extra_allow.as_ref().filter(|(widened, _)| widened == id) {
            spec.allow.retain(|entry| !added.contains(entry));
            spec.allow.extend(added.iter().cloned());
            if let Some(grant) = &self.extra_grant {
                spec.connectors.retain(|own| own.id() != grant.id());
                spec.connectors.push(grant.clone());
            }
        }
        let mut errors = Problems::default();
        let built = workspaces::build(id, spec, in_file, self, &KeyPath::default(), &mut errors, &mut Vec::new());
        self.authority
            .workspaces
            .insert_mut(id.into(), crate::policy::Workspace { problems: errors.0, ..built }.into());
    }
}
