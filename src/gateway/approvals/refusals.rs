//! What a guest is told when an approval does not let its call through.

use jiff::Timestamp;

use crate::connector::Dialect;
use crate::gateway::checked_call::CheckedCall;
use crate::gateway::context::CallContext;
use crate::model::approval::{Approval, ApprovalState, UNREADABLE};
use crate::model::refusal::Refusal;
use crate::policy::{HeldPermit, HoldReason, find_tool};
use crate::wire::Code;

const MAX_PUSH_REASONS: usize = 3;

/// Why the call waits, with nothing that only a lookup revealed: not even whether an id stands for anything.
pub fn reason_for_guest(context: &CallContext, checked: &CheckedCall, held: &HeldPermit) -> Option<String> {
    if let Some(push) = held.push_summary()
        && !push.not_routine.is_empty()
        && held.reason().is_some_and(|reason| !reason.is_outside_targets())
        && context.claims().has_targets_for(&checked.grant)
        && may_fetch(context, checked)
    {
        let reasons = &push.not_routine[..push.not_routine.len().min(MAX_PUSH_REASONS)];
        return Some(format!("it is not a routine push: {}", reasons.join("; ")));
    }
    let CheckedCall { grant, tool, args, .. } = checked;
    let is_its_own =
        |value: &str| grant.connector.targets_of(tool, args).iter().flatten().any(|target| target.is(value));
    let reason = match held.reason()? {
        HoldReason::OutsideTargets(value) if !is_its_own(value) => HoldReason::UnknownTarget.to_string(),
        reason => reason.to_string(),
    };
    Some(held.scope().problem.iter().fold(reason, |reason, problem| format!("{reason} ({problem})")))
}

/// Whether the guest could itself fetch what the gateway did, to read its push.
fn may_fetch(context: &CallContext, CheckedCall { grant, tool, .. }: &CheckedCall) -> bool {
    let limits = grant.terms(&tool.name).map(|terms| &terms.limits);
    let tools = grant.connector.tools.values();
    tools
        .filter(|other| matches!(other.dialect, Dialect::Git(_)) && !other.dialect.is_push() && other.url == tool.url)
        .filter_map(|fetch| find_tool(context.authority(), context.claims(), grant.id(), &fetch.name).ok())
        .any(|fetch| fetch.terms.limits.is_empty() || Some(&fetch.terms.limits) == limits)
}

/// `why` is from [`reason_for_guest`].
pub(super) fn not_usable(approval: &Approval, why: Option<&str>) -> Refusal {
    let call = approval.noun();
    let refusal = match approval.state {
        ApprovalState::Denied if approval.withdrawn || approval.damaged => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "this {call}'s approval was closed, and it was not sent: {}",
                approval.reason.as_deref().unwrap_or(UNREADABLE)
            ),
            "Ask the user before you call again.",
        ),
        ApprovalState::Denied => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "a person denied this {call}{}",
                approval.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default()
            ),
            "Do not send it again, or try to get the same done another way. Follow the reason, or ask the user.",
        ),
        ApprovalState::Executed => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "this {call} was approved, and another call has already sent it{}",
                approval.result.as_ref().map(|result| format!(" (outcome: {})", result.outcome)).unwrap_or_default()
            ),
            match approval.read_only {
                true => "Use that call's response, or call again to ask for a new approval.",
                false => "Do not send it again. Check the result with a read.",
            },
        ),
        _ if approval.is_open(Timestamp::now()) => pending(approval, why),
        _ => Refusal::new(
            Code::ApprovalDenied,
            format!("the approval expired, and the {call} was not sent"),
            "Ask the user before you call again.",
        ),
    };
    Refusal { approval_id: Some(approval.id.clone()), ..refusal }
}

fn pending(approval: &Approval, why: Option<&str>) -> Refusal {
    let mut message =
        format!("this {} waits for a person's approval ({}), and has not been sent", approval.noun(), approval.id);
    message.extend(why.map(|why| format!(": {why}")));
    message.extend(approval.replaces.as_ref().map(|id| format!(". Its earlier approval ({id}) expired unused")));
    let unneeded = if approval.read_only { " If your task does not need it, go on without it." } else { "" };
    let hint =
        "Tell the user. Once it is approved, the very same call goes through; `nh call --wait 10m` waits for that.";
    Refusal::new(Code::ApprovalPending, message, format!("{hint}{unneeded}"))
}
