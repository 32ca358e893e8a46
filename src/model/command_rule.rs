//! Command rules: a person's answers that hold for the rest of one command.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::incarnation::Incarnation;
use super::workspace::Allow;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandRule {
    pub key: CommandKey,
    pub subject: Subject,
    pub is_allowed: bool,
    pub decided_by: String,
    pub reason: Option<String>,
    pub expires_at: Timestamp,
}

/// What a rule allows or refuses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Host(Allow),
}

/// One command in one incarnation of a workspace. The gateway that serves the command makes it, since the process in
/// which a person answers may not know the workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandKey {
    pub workspace: String,
    pub command: String,
    incarnation: u64,
    /// A workspace that only `run` serves keeps its number when it changes hands.
    owner: String,
}

impl CommandKey {
    pub fn new(workspace: &str, incarnation: &Incarnation, command: &str) -> Self {
        Self {
            workspace: workspace.into(),
            command: command.into(),
            incarnation: incarnation.number(),
            owner: incarnation.owner.actor.clone(),
        }
    }

    pub fn is_in(&self, workspace: &str, incarnation: &Incarnation) -> bool {
        self.workspace == workspace && self.incarnation == incarnation.number() && self.owner == incarnation.owner.actor
    }
}

impl Subject {
    pub fn host(&self) -> Option<&Allow> {
        match self {
            Self::Host(entry) => Some(entry),
        }
    }
}
