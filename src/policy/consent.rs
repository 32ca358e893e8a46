//! What a person's answer lets through beyond the one call that was held.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Authority, Claims, Grant, HeldPermit, Permit, account_version};
use crate::connector::{Target, Tool};
use crate::model::command_rule::{CommandKey, RuleOffer, ToolRule};
use crate::model::phrase::Phrase;

/// The answer that let a call through.
#[derive(Debug)]
pub struct Consent {
    pub approval: String,
    pub decided_by: Option<String>,
    pub(super) is_for_read: bool,
    /// Those of the call. `None` if they cannot be told.
    pub(super) targets: Option<Vec<Target>>,
}

impl HeldPermit {
    pub fn targets(&self) -> Option<&[Target]> {
        self.reach()?.targets.as_deref()
    }

    /// The rule that a person could give in answer to this call. `approval` is left empty.
    pub fn rule_offer(&self, authority: &Authority, claims: &Claims, grant: &Grant, tool: &Tool) -> Option<RuleOffer> {
        let targets = Vec::from_iter(self.targets_for_rule()?.iter().map(Target::folded));
        let workspace = authority.workspaces.get(&claims.ws).filter(|_| Phrase::shows_all_of(&targets))?;
        let rule = ToolRule {
            connector: grant.connector.id.clone(),
            grant: grant.id().into(),
            account: account_version(grant),
            tool: tool.name.clone(),
            mutating: self.is_mutating(),
            targets,
            approval: String::new(),
        };
        let key = CommandKey::new(&workspace.id, &workspace.incarnation, &claims.cmd);
        Some(RuleOffer { key, rule, until: Timestamp::from_second(claims.exp as i64).ok()? })
    }

    /// The consent of a person who has allowed such calls for the rest of the command.
    pub fn consent_by_rule(
        &self,
        authority: &Authority,
        claims: &Claims,
        grant: &Grant,
        tool: &Tool,
    ) -> Option<RuleConsent> {
        let offer = self.rule_offer(authority, claims, grant, tool)?;
        let given = authority.rules_for(claims).find(|rule| rule.covers(&offer))?;
        Some(RuleConsent(self.consent(&given.subject.tool()?.approval, Some(&given.decided_by))))
    }

    pub fn release_by_rule(self, RuleConsent(consent): RuleConsent) -> Permit {
        self.into_permit(consent)
    }

    pub(super) fn consent(&self, approval: &str, decided_by: Option<&String>) -> Arc<Consent> {
        Arc::new(Consent {
            approval: approval.into(),
            decided_by: decided_by.cloned(),
            is_for_read: !self.is_mutating(),
            targets: self.targets().map(Vec::from),
        })
    }

    /// No rule covers an unknown target, or a write that is not routine.
    fn targets_for_rule(&self) -> Option<&[Target]> {
        let is_ordinary = !self.is_mutating() || self.reach()?.is_routine;
        self.targets().filter(|targets| is_ordinary && !targets.is_empty())
    }
}

/// Proof that a rule covers a held call.
pub struct RuleConsent(Arc<Consent>);

impl Consent {
    /// A redirect of an approved read is part of that read, unless it leads to another target.
    pub(super) fn covers_redirect(&self, hop: &HeldPermit, is_same_tool: bool) -> bool {
        let stays = match (&self.targets, hop.targets()) {
            (Some(approved), Some(targets)) => {
                targets.iter().all(|target| approved.iter().any(|own| target.is(&own.value)))
            }
            (None, None) => is_same_tool,
            _ => false,
        };
        self.is_for_read && !hop.is_mutating() && stays
    }
}
