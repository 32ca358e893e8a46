//! The command rules in force. The registry drops a rule when it expires, so a decision reads no clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Authority, Claims, Workspace};
use crate::model::command_rule::CommandRule;

#[derive(Clone, Debug, Default)]
pub struct CommandRules {
    /// Snapshots share it until a rule is added or expires.
    by_command: Arc<BTreeMap<String, Vec<CommandRule>>>,
    first_expiry: Option<Timestamp>,
}

impl CommandRules {
    /// A rule replaces any with the same command and subject. Expired ones are dropped.
    pub fn update(&mut self, rules: Vec<CommandRule>, now: Timestamp) {
        if rules.is_empty() && !self.any_expired(now) {
            return;
        }
        let commands = Arc::make_mut(&mut self.by_command);
        for rule in rules {
            let known = commands.entry(rule.key.command.clone()).or_default();
            known.retain(|old| old.key != rule.key || old.subject != rule.subject);
            known.push(rule);
        }
        commands.retain(|_, known| {
            known.retain(|rule| rule.expires_at > now);
            !known.is_empty()
        });
        self.first_expiry = commands.values().flatten().map(|rule| rule.expires_at).min();
    }

    pub fn any_expired(&self, now: Timestamp) -> bool {
        self.first_expiry.is_some_and(|expiry| expiry <= now)
    }

    /// The rules of one command, in any incarnation of its workspace.
    pub fn of_command<'a>(
        &'a self,
        workspace: &'a str,
        command: &str,
    ) -> impl Iterator<Item = &'a CommandRule> + use<'a> {
        self.by_command.get(command).into_iter().flatten().filter(move |rule| rule.key.workspace == workspace)
    }

    /// The rules of all the workspace's commands.
    pub fn of_workspace<'a>(&'a self, workspace: &'a Workspace) -> impl Iterator<Item = &'a CommandRule> {
        self.by_command.values().flatten().filter(move |rule| holds_in(rule, workspace))
    }
}

impl Authority {
    /// The rules of the token's command.
    pub fn rules_for<'a>(&'a self, claims: &'a Claims) -> impl Iterator<Item = &'a CommandRule> {
        let known = self.command_rules.by_command.get(&claims.cmd).into_iter().flatten();
        known.filter(move |rule| self.workspaces.get(&claims.ws).is_some_and(|workspace| holds_in(rule, workspace)))
    }
}

fn holds_in(rule: &CommandRule, workspace: &Workspace) -> bool {
    rule.key.is_in(&workspace.id, &workspace.incarnation)
}
