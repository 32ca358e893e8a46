//! What a guest is told when an approval does not let its write through.

use jiff::Timestamp;

use crate::model::approval::{Approval, ApprovalState, UNREADABLE};
use crate::model::refusal::Refusal;
use crate::wire::Code;

pub(super) fn not_usable(approval: &Approval) -> Refusal {
    let refusal = match approval.state {
        ApprovalState::Denied if approval.withdrawn || approval.damaged => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "this write's approval was closed, and it was not sent: {}",
                approval.reason.as_deref().unwrap_or(UNREADABLE)
            ),
            "Ask the user before you call again.",
        ),
        ApprovalState::Denied => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "a person denied this write{}",
                approval.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default()
            ),
            "Do not send it again, or try to get the same done another way. Follow the reason, or ask the user.",
        ),
        ApprovalState::Executed => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "this write was approved, and another call has already sent it{}",
                approval.result.as_ref().map(|result| format!(" (outcome: {})", result.outcome)).unwrap_or_default()
            ),
            "Do not send it again. Check the result with a read.",
        ),
        _ if approval.is_open(Timestamp::now()) => Refusal::new(
            Code::ApprovalPending,
            format!("this write waits for a person's approval ({}), and has not been sent", approval.id),
            "Tell the user. Once it is approved, the very same call goes through; `nh call --wait 10m` waits for that.",
        ),
        _ => Refusal::new(
            Code::ApprovalDenied,
            "the approval expired, and the write was not sent",
            "Ask the user before you call again.",
        ),
    };
    Refusal { approval_id: Some(approval.id.clone()), ..refusal }
}
