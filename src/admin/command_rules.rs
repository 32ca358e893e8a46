//! The answer that allows one tool on some targets for the rest of a command.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{AdminError, Result};
use crate::catalog::{RUN_PREFIX, Snapshot};
use crate::model::approval::{Approval, ApprovalState};
use crate::model::command_rule::{CommandRule, RuleOffer, Subject, ToolRule};
use crate::store::{Definition, MasterKey, Store};

/// One tool that a person has allowed on some targets, for the rest of a command.
#[derive(Serialize, JsonSchema)]
pub struct AllowedTool {
    /// Such as `routine calls of github.create_issue on acme/web`.
    pub description: String,
    pub grant: String,
    pub tool: String,
    pub targets: Vec<String>,
    pub approval: String,
    pub decided_by: String,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

pub(super) fn allowed_tools(snapshot: &Snapshot, workspace: &str, command: &str) -> Vec<AllowedTool> {
    let holds = |rule: &&CommandRule| match snapshot.authority.workspaces.get(workspace) {
        _ if snapshot.is_revoked(workspace, command) => false,
        Some(known) => rule.key.is_in(workspace, &known.incarnation),
        // Only the run itself knows its temporary workspace.
        None => workspace.starts_with(RUN_PREFIX),
    };
    let allowed = snapshot.authority.command_rules.of_command(workspace, command).filter(holds).filter_map(|given| {
        let (rule, decided_by) = (given.subject.tool()?, given.decided_by.clone());
        let ToolRule { grant, tool, targets, approval, .. } = rule.clone();
        let description = rule.in_words().to_string();
        Some(AllowedTool { description, grant, tool, targets, approval, decided_by, expires_at: given.expires_at })
    });
    allowed.collect()
}

/// `approval` has just been approved, and `offer` is its request's. This also approves the command's other pending calls
/// that the rule covers. Call it inside the transaction.
pub(super) fn give_rule(
    store: &Store,
    snapshot: &Snapshot,
    master: &MasterKey,
    approval: &Approval,
    offer: Option<RuleOffer>,
) -> Result<Definition> {
    let now = Timestamp::now();
    let Some(offer) = offer.filter(|offer| now < offer.until) else {
        return Err(AdminError::conflict(
            "this can only be approved once: it is a write that is not routine, its target is unknown, or its command has ended",
            "Nothing was changed. Approve it without `for_command`, or deny it.",
        ));
    };
    let rule = CommandRule {
        key: offer.key,
        subject: Subject::Tool(ToolRule { approval: approval.id.clone(), ..offer.rule }),
        is_allowed: true,
        decided_by: approval.decided_by.clone().unwrap_or_default(),
        reason: approval.reason.clone(),
        expires_at: now.checked_add(snapshot.config.approvals.ttl.0).unwrap_or(now).min(offer.until),
    };
    for mut other in store.open_approvals(&approval.workspace, Some(&approval.command))? {
        if other.id == approval.id || !other.is(ApprovalState::Pending, now) {
            continue;
        }
        let theirs = store.unseal_held_request(master, &other)?.and_then(|held| held.details.offer);
        if theirs.is_some_and(|theirs| rule.covers(&theirs)) {
            other.approve_by(&rule);
            store.save_approval(&other)?;
            store.queue_approval_event(&other)?;
        }
    }
    store.delete_expired_command_rules()?;
    Ok(Definition::of_command_rule(&rule))
}
