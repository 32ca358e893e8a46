//! Command rules: a person's answers that hold for the rest of one command.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::incarnation::Incarnation;
use super::phrase::Phrase;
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
    Tool(ToolRule),
}

/// One tool on some targets. It covers reads, and writes only if they are routine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolRule {
    pub connector: String,
    pub grant: String,
    /// The version of the grant's credential.
    pub account: Option<String>,
    pub tool: String,
    pub mutating: bool,
    /// In lower case, where the connector ignores case.
    pub targets: Vec<String>,
    /// The approval that it was the answer to.
    pub approval: String,
}

/// The rule that a person could give in answer to a held call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleOffer {
    pub key: CommandKey,
    pub rule: ToolRule,
    /// When the token that asked expires.
    pub until: Timestamp,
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
        if let Self::Host(entry) = self { Some(entry) } else { None }
    }

    pub fn tool(&self) -> Option<&ToolRule> {
        if let Self::Tool(rule) = self { Some(rule) } else { None }
    }
}

impl ToolRule {
    /// Such as "routine calls of github.create_issue on acme/web".
    pub fn in_words(&self) -> Phrase {
        Phrase::new(&self.calls()).words(" on ").values(&self.targets)
    }

    /// It names no target, since one may be known only from a lookup.
    pub fn in_words_for_guest(&self) -> String {
        format!("{} on a target that a person has approved", self.calls())
    }

    fn calls(&self) -> String {
        format!("{} {}.{}", if self.mutating { "routine calls of" } else { "reads by" }, self.grant, self.tool)
    }
}

impl CommandRule {
    /// Whether it allows all that `offer` would, and so covers the call that it was made for.
    pub fn covers(&self, RuleOffer { key, rule: wanted, .. }: &RuleOffer) -> bool {
        let Some(own) = self.subject.tool().filter(|_| self.is_allowed && self.key == *key) else { return false };
        (&own.connector, &own.grant, &own.account, &own.tool)
            == (&wanted.connector, &wanted.grant, &wanted.account, &wanted.tool)
            // One tool stands for both a push and the read of refs that starts it.
            && (own.mutating || !wanted.mutating)
            && wanted.targets.iter().all(|target| own.targets.contains(target))
    }
}
