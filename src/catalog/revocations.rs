//! The in-memory set of revoked commands.

use std::collections::HashMap;

use anyhow::Result;
use dashmap::DashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::store::{Definition, REVOCATION};

/// Keyed by command, then by workspace.
#[derive(Debug, Default)]
pub(super) struct Revocations(DashMap<String, HashMap<String, Revocation>>);

#[derive(Debug, Default)]
struct Revocation {
    /// The number of the last incarnation in which the command was revoked.
    incarnation: u64,
    second: i64,
}

/// A workspace, a command and an incarnation number.
#[derive(Serialize, Deserialize)]
struct RevocationId(String, String, #[serde(default)] u64);

impl Revocations {
    pub fn add(&self, definitions: &[Definition]) -> Result<()> {
        for Definition { id, spec, .. } in definitions.iter().filter(|definition| definition.kind == REVOCATION) {
            let (RevocationId(workspace, command, incarnation), second) =
                (serde_json::from_str(id)?, spec.as_deref().unwrap_or_default().parse()?);
            let mut workspaces = self.0.entry(command).or_default();
            let known = workspaces.entry(workspace).or_default();
            *known = Revocation { incarnation: known.incarnation.max(incarnation), second: known.second.max(second) };
        }
        Ok(())
    }

    /// The number of the last incarnation in which the command was revoked, if it ever was.
    pub fn last_incarnation(&self, workspace: &str, command: &str) -> Option<u64> {
        self.0.get(command).and_then(|workspaces| Some(workspaces.get(workspace)?.incarnation))
    }

    /// The stored form of a revocation that is made now.
    pub fn definition(workspace: &str, command: &str, incarnation: u64) -> Definition {
        let id = RevocationId(workspace.into(), command.into(), incarnation);
        Definition::new(REVOCATION, &serde_json::json!(id).to_string(), Some(Timestamp::now().as_second().to_string()))
    }

    pub fn remove_before(&self, cutoff: Timestamp) {
        self.0.retain(|_, workspaces| {
            workspaces.retain(|_, revocation| revocation.second >= cutoff.as_second());
            !workspaces.is_empty()
        });
    }
}
