//! Revoked commands.

use std::collections::HashMap;

use anyhow::Result;
use dashmap::DashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::store::{Definition, REVOCATION};

/// By command, and then by workspace.
#[derive(Debug, Default)]
pub(super) struct Revocations(DashMap<String, HashMap<String, Revocation>>);

#[derive(Debug, Default)]
struct Revocation {
    /// The number of the last life in which the command was revoked.
    life: u64,
    second: i64,
}

/// A workspace, a command and the number of a life.
#[derive(Serialize, Deserialize)]
struct Id(String, String, #[serde(default)] u64);

impl Revocations {
    pub fn add(&self, definitions: &[Definition]) -> Result<()> {
        for Definition { id, spec, .. } in definitions.iter().filter(|definition| definition.kind == REVOCATION) {
            let (Id(workspace, command, life), second) =
                (serde_json::from_str(id)?, spec.as_deref().unwrap_or_default().parse()?);
            let mut workspaces = self.0.entry(command).or_default();
            let known = workspaces.entry(workspace).or_default();
            *known = Revocation { life: known.life.max(life), second: known.second.max(second) };
        }
        Ok(())
    }

    pub fn forget_before(&self, cutoff: Timestamp) {
        self.0.retain(|_, workspaces| {
            workspaces.retain(|_, revocation| revocation.second >= cutoff.as_second());
            !workspaces.is_empty()
        });
    }
}

impl Snapshot {
    /// A revocation holds until a later life is on record, so that a process with other files obeys it too.
    pub fn is_revoked(&self, workspace: &str, command: &str) -> bool {
        let life = self.revocations.0.get(command).and_then(|workspaces| Some(workspaces.get(workspace)?.life));
        life.is_some_and(|life| life >= self.recorded_life_number(workspace))
    }

    /// The definition that revokes a command now.
    pub fn revocation(&self, workspace: &str, command: &str) -> Definition {
        let seen = self.authority.workspaces.get(workspace).map(|workspace| workspace.life.number());
        let id = Id(workspace.into(), command.into(), seen.unwrap_or_else(|| self.recorded_life_number(workspace)));
        Definition::new(REVOCATION, &serde_json::json!(id).to_string(), Some(Timestamp::now().as_second().to_string()))
    }

    fn recorded_life_number(&self, workspace: &str) -> u64 {
        self.lives.get(workspace).map_or(0, |life| life.number())
    }
}
