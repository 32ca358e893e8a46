//! A held call waits for a person, and is then decided again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;
use tokio_util::task::TaskTracker;

use super::approvals::{ApprovedCall, Asked, held_request, reason_for_guest};
use super::checked_call::CheckedCall;
use super::gate::Clearance;
use super::select::Selection;
use super::{CallContext, Gateway, GiveUp, Refused, Reply};
use crate::audit::OpenCall;
use crate::catalog::SYNC_INTERVAL;
use crate::model::approval::{Approval, ApprovalState};
use crate::model::record::{Door, Outcome};
use crate::model::refusal::Refusal;
use crate::policy::{CallRequest, Caller, HeldPermit, Verdict};
use crate::wire::Code;

/// A guest that is still waiting, on any replica, learns of an approval within this time. It should get the response,
/// so the gateway waits this long before it sends the write itself.
const GUEST_HEAD_START: Duration = SYNC_INTERVAL.saturating_mul(4);
/// How long the gateway spends on a `select` that no guest waits for.
const SELECT_TIMEOUT: Duration = Duration::from_secs(10);
/// These refusals mean that an approved write is no longer allowed, or no longer the same.
const CODES_THAT_END_APPROVAL: [Code; 5] =
    [Code::NotGranted, Code::NotConnected, Code::Constraint, Code::HostNotAllowed, Code::ApprovalDenied];

impl Gateway {
    pub(super) async fn wait_for_approval(
        &self,
        context: &mut CallContext,
        checked: CheckedCall,
        held: HeldPermit,
        looked_up: Value,
        call: &mut OpenCall,
        give_up: GiveUp<'_>,
    ) -> Result<(CheckedCall, Box<ApprovedCall>), Refusal> {
        let before_asking = async {
            // Nobody is asked about a write that could not be sent.
            self.limiter.check_ceiling(context, &checked.grant).await?;
            // The approver must see everything that the command has read.
            self.recorder.flush().await
        };
        let details = held_request::details(context, &checked, &held, looked_up);
        let Asked { approval, waiter, stored_headers } =
            self.approvals.ask_and_wait(context, &checked, (&held, details), call, before_asking, give_up).await?;
        let why = reason_for_guest(context, &checked, &held);
        let raw = held.is_relayed().then(|| match stored_headers {
            Some(headers) => held_request::with_stored_headers(held.request(), headers),
            None => held.request().clone(),
        });
        let request = held_request::to_call_request(&approval, checked.args, raw);
        context.refresh(&self.registry);

        if !approval.is(ApprovalState::Approved, Timestamp::now()) {
            // If the grant is still missing, that tells the guest more than the closed approval does.
            if approval.withdrawn
                && self.tokens.check_latest(context).is_ok()
                && let Err(refusal) = self.decide(context, request, call)
                && refusal.code != Code::Unavailable
            {
                return Err(refusal);
            }
            let refusal = self.approvals.refusal_for_guest(&approval, context.claims(), why.as_deref()).await;
            call.record.poll = refusal.code == Code::ApprovalPending
                && self.approvals.polls.note(&approval, &context.claims().cmd, call.record.time);
            return Err(refusal);
        }
        context.claims().check_time(Timestamp::now(), context.config().limits.max_ttl.0)?;
        let (mut rechecked, held) = self.recheck_approved(context, request, &approval, call).await?;
        // The first reservation still covers the arguments.
        rechecked.memory.absorb(checked.memory);
        rechecked.args_memory.absorb(checked.args_memory);
        Ok((rechecked, ApprovedCall { id: approval.id, held, by_gateway: false, waiter }.into()))
    }

    /// Expires old approvals, and starts to send the writes that were approved with `run`.
    pub async fn process_approvals(self: &Arc<Self>, tasks: &TaskTracker) -> Result<()> {
        self.approvals.expire().await?;
        self.approvals.sync_waiters().await?;
        for approval in self.registry.db.run(|store| store.approvals_to_run()).await? {
            // A gateway with other files would find that the write is not granted, and close the approval.
            let is_known = self.registry.current().snapshot.authority.workspaces.contains_key(&approval.workspace);
            if is_known && self.limiter.serves(&approval.workspace, &approval.command) {
                tasks.spawn(self.clone().send_for_absent_guest(approval.id));
            }
        }
        Ok(())
    }

    /// The token's expiry no longer matters, since a person has asked for this.
    async fn send_for_absent_guest(self: Arc<Self>, id: String) {
        tokio::time::sleep(GUEST_HEAD_START).await;
        let Some((approval, claims, stored)) = self.approvals.start_run(&id).await else { return };
        let mut context = self.context_for(Door::named(&stored.door), Caller { claims, signature: None }.into());
        let mut call = self.begin(&mut context).await;
        held_request::describe(&mut call.record, &context.caller, &approval, &stored);
        let steps = async {
            let request = held_request::from_stored(&approval, &stored)?;
            let (checked, held) = self.recheck_approved(&mut context, request, &approval, &mut call).await?;
            let clearance =
                Clearance::Approved(ApprovedCall { id: id.clone(), held, by_gateway: true, waiter: None }.into());
            let selection = Selection::of(&checked)?;
            let (mut response, outcome) = self.send(&context, &checked, clearance, &mut call).await?;
            if let (Some(selection), Outcome::Ok) = (selection, outcome) {
                // The status has settled the outcome. Only the approver would miss a response that cannot be selected.
                let selected =
                    selection.apply(&self.workers, &context.claims().ws, &mut response, std::future::pending());
                if tokio::time::timeout(SELECT_TIMEOUT, Box::pin(selected)).await.is_ok_and(|result| result.is_ok()) {
                    self.approvals.save_selected(&call, &mut response.body).await;
                }
            }
            Ok::<_, Refusal>(((response, outcome), checked.basis))
        };
        match steps.await {
            Ok(((response, outcome), basis)) => drop(Reply::new(call, response, outcome, basis)),
            Err(refusal) => self.approvals.fail_run(&id, Refused::close(call, refusal)).await,
        }
    }

    /// Grants, tools and accounts may have changed while a person decided.
    async fn recheck_approved(
        &self,
        context: &mut CallContext,
        request: CallRequest,
        approval: &Approval,
        call: &mut OpenCall,
    ) -> Result<(CheckedCall, HeldPermit), Refusal> {
        self.mcp.discover(context, Some(&approval.grant)).await?;
        self.tokens.check_not_revoked(context).await?;
        let decided = self.decide_again(context, request, approval, call).await;
        if let Some(refusal) = decided.as_ref().err().filter(|refusal| CODES_THAT_END_APPROVAL.contains(&refusal.code))
        {
            self.approvals.withdraw(&approval.id, &call.record.id, refusal).await;
        }
        decided
    }

    async fn decide_again(
        &self,
        context: &CallContext,
        request: CallRequest,
        approval: &Approval,
        call: &mut OpenCall,
    ) -> Result<(CheckedCall, HeldPermit), Refusal> {
        let never = std::future::pending();
        let approved_headers =
            if let CallRequest::Raw(raw) = &request { Some(raw.request.headers.clone()) } else { None };
        let (request, _shaped_memory) = self.workers.shape(context.authority(), &context.caller, request, never).await;
        let (checked, mut verdict) = self.decide(context, request, call)?;
        let verdict = loop {
            verdict = match verdict {
                Verdict::LookUp(undecided) => self.look_up(context, &checked, *undecided, call).await?,
                Verdict::ReadPush(push) => Verdict::Hold(self.recheck_push(&context.claims().ws, *push).await?),
                // It has been tried with no credential already.
                Verdict::PublicRead(read) => read.otherwise?,
                decided => break decided,
            };
        };
        // A new `where` drops undeclared headers, and one of them may be why the person agreed.
        let is_same = approved_headers.is_none_or(|headers| headers == verdict.request().headers)
            && self.approvals.is_for(&approval.id, context, &checked, verdict.request()).await?;
        match (verdict, is_same) {
            (Verdict::Hold(held), true) => Ok((checked, held)),
            (Verdict::Send(permit), true) => Ok((checked, permit.into())),
            _ => {
                let message = "the connector or the account has changed since this call was held, so it was not sent";
                Err(Refusal::new(Code::ApprovalDenied, message, "Call again to ask for a new approval."))
            }
        }
    }
}
