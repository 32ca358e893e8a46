//! What has come of an approval, in words. Its card, its page, its row and its test run all show this.

use jiff::Timestamp;

use super::page::Layout;
use super::text;
use crate::model::approval::{Approval, ApprovalState};

pub(super) struct ApprovalOutcome {
    pub id: String,
    /// The name of its CSS class.
    pub class: &'static str,
    pub icon: &'static str,
    pub label: &'static str,
    pub sentence: String,
    /// Whether the upstream has responded to it.
    pub has_response: bool,
    /// Whether it will not change again.
    pub is_final: bool,
}

impl ApprovalOutcome {
    /// `None` while it waits for a person.
    pub fn of(approval: &Approval, layout: &Layout) -> Option<Self> {
        let (state, result) = (approval.state_at(Timestamp::now()), approval.result.as_ref());
        let status = result.and_then(|result| result.status).filter(|_| state == ApprovalState::Executed);
        // The gateway's own messages can name the operator's files and services.
        let cause = result.and_then(|result| result.message.as_deref()).filter(|_| !layout.is_by_link());
        let cause = cause.map(|cause| format!(" {}", text::sentence(cause))).unwrap_or_default();
        let (class, icon, label, sentence) = match (state, result, status) {
            (ApprovalState::Pending, ..) => return None,
            (ApprovalState::Approved, Some(result), _) => {
                let sentence = format!("Approved, but the last try sent nothing ({}).{cause}", result.outcome);
                ("held", "held", "Approved, not yet sent", sentence)
            }
            (ApprovalState::Approved, ..) => {
                ("held", "held", "Approved, not yet sent", "Approved. Nothing has been sent yet.".into())
            }
            (ApprovalState::Executed, Some(result), _) if result.outcome == "ok" => {
                ("ok", "connected", "Sent", "Approved and sent.".into())
            }
            (ApprovalState::Executed, _, Some(status)) => {
                let sentence =
                    format!("Approved and sent, but the service reported an error (status {status}).{cause}");
                ("failed", "error", "Sent, and failed", sentence)
            }
            (ApprovalState::Executed, Some(_), None) if approval.read_only => {
                ("failed", "error", "Sent, and failed", format!("Approved and sent, but no response came.{cause}"))
            }
            (ApprovalState::Executed, _, None) => {
                let sentence = "Approved and sent, but no complete response has come. It may have taken effect: check \
                                before it is sent again.";
                ("unknown", "granted", "Sent, outcome unknown", format!("{sentence}{cause}"))
            }
            (ApprovalState::Denied, ..) if approval.withdrawn => {
                let why = approval.reason.as_deref().unwrap_or("it is no longer allowed");
                ("unknown", "refused", "Withdrawn", text::sentence(&format!("withdrawn, and not sent: {why}")))
            }
            (ApprovalState::Denied, ..) => ("refused", "refused", "Denied", "Denied.".into()),
            (ApprovalState::Expired, ..) => ("unknown", "granted", "Expired", "It expired, and was not sent.".into()),
        };
        let is_final = state != ApprovalState::Approved && (state != ApprovalState::Executed || result.is_some());
        let has_response = status.is_some() && !approval.read_only;
        Some(Self { id: approval.id.clone(), class, icon, label, sentence, has_response, is_final })
    }
}

/// The person who decided. For a withdrawn approval it is whoever changed the authority, which is the operator's to know.
pub(super) fn decider<'a>(approval: &'a Approval, layout: &Layout) -> Option<&'a str> {
    approval.decided_by.as_deref().filter(|_| !(approval.withdrawn && layout.is_by_link()))
}
