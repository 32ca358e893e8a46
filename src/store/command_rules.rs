//! Stores command rules as definitions, so that they reach every gateway as any change of authority does.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::value::params;
use super::{Definition, Store};
use crate::model::command_rule::CommandRule;

/// The id is a JSON array of the command's key and the subject.
const COMMAND_RULE: &str = "command_rule";
/// A rule is ended early by saving it as expired. A gateway that never read that row would keep the rule.
const KEPT_AFTER_EXPIRY: SignedDuration = SignedDuration::from_hours(24);

impl Definition {
    pub fn of_command_rule(rule: &CommandRule) -> Self {
        Self::new(COMMAND_RULE, &json!([rule.key, rule.subject]).to_string(), Some(json!(rule).to_string()))
    }

    /// Returns `None` for another kind, and for a damaged rule, which therefore allows nothing.
    pub fn to_command_rule(&self) -> Option<CommandRule> {
        serde_json::from_str(self.spec.as_deref().filter(|_| self.kind == COMMAND_RULE)?).ok()
    }
}

impl Store {
    pub fn delete_expired_command_rules(&self) -> Result<()> {
        let sql = "SELECT spec FROM definitions WHERE kind = ?1 AND spec NOTNULL";
        let rules: Vec<CommandRule> = self.query_json(sql, params![COMMAND_RULE])?;
        let cutoff = Timestamp::now().checked_sub(KEPT_AFTER_EXPIRY)?;
        rules.iter().filter(|rule| rule.expires_at < cutoff).try_for_each(|rule| {
            // Comparing the spec keeps a rule that has been given again meanwhile.
            let Definition { kind, id, spec, .. } = Definition::of_command_rule(rule);
            let sql = "DELETE FROM definitions WHERE kind = ?1 AND id = ?2 AND spec = ?3";
            self.execute(sql, params![&kind, &id, spec.as_ref()])
        })
    }
}
