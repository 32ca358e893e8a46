//! The steps of a call, numbered as in docs/architecture.md.

use std::sync::atomic::Ordering;

use super::batching::yield_to_other_calls;
use super::checked_call::CheckedCall;
use super::gate::{Clearance, GateResult};
use super::limits::buffering;
use super::select::Selection;
use super::upstream::{MAY_HAVE_WRITTEN, Upstream};
use super::{CallContext, Gateway, GiveUp, Refused, Reply, record_fields};
use crate::audit::OpenCall;
use crate::egress::{SendError, UpstreamResponse};
use crate::model::record::{Door, Outcome};
use crate::model::refusal::Refusal;
use crate::policy::{AuthorizationBasis, CallRequest, Verdict};
use crate::wire::Code;

impl Gateway {
    /// Every door's requests come through here, and each leaves one record. Tunnels are in `passthrough.rs`.
    pub async fn call(
        &self,
        mut context: CallContext,
        request: impl Into<CallRequest>,
        mut give_up: GiveUp<'_>,
    ) -> Result<Reply, Refused> {
        // 1. Door. It has checked the token and read the request, which may have taken long.
        let (mut request, mut call) = (request.into(), self.begin(&mut context).await);
        let is_raw = matches!(request, CallRequest::Raw(_));
        let steps = async {
            // A request to a host in `allow` has no grant, and so takes fewer steps.
            if let CallRequest::Raw(raw) = &mut request
                && self.is_anonymous(&mut context, raw, &mut call, give_up.as_mut()).await?
            {
                return self.send_anonymous(&context, raw, &mut call).await;
            }

            // 2. Decide.
            let (checked, verdict) = self.prepare_and_decide(&mut context, request, &mut call, &mut give_up).await?;

            // 3. Gate.
            let (mut checked, clearance, approved_read) = match verdict {
                Verdict::Send(permit) => (checked, Clearance::Granted(permit), None),
                _ => match Box::pin(self.pass_gate(&mut context, checked, verdict, &mut call, &mut give_up)).await? {
                    GateResult::Passed(checked, clearance, read) => (checked, clearance, read),
                    GateResult::Answered(response, outcome, basis) => return Ok((response, outcome, basis)),
                },
            };
            let selection = Selection::of(&checked)?;
            checked.drop_args();
            yield_to_other_calls(&self.recorder).await;

            // 4. Meter, 5. Record, 6. Egress.
            let mut sent = self.send(&context, &checked, clearance, &mut call).await?;
            if is_raw && sent.1 == Outcome::Ok && !checked.tool.links.is_empty() {
                Box::pin(self.downloads.remember_links(&context, &checked.tool, &mut sent.0.body)).await?;
            }

            // 7. Scrub.
            let (response, outcome) = self.finish(&context, sent, selection, is_raw, &mut call, &mut give_up).await?;
            if let Some(read) = approved_read {
                Box::pin(self.approvals.remember_read(*read, &response.headers)).await;
            }
            Ok((response, outcome, checked.basis))
        };
        let reply = match steps.await {
            Ok((response, outcome, basis)) => Reply::new(call, response, outcome, basis),
            Err(refusal) => return Err(Refused::close(call, refusal)),
        };
        yield_to_other_calls(&self.recorder).await;
        Ok(reply)
    }

    /// Steps 4 to 6. An approved write whose guest has gone starts here too.
    pub(super) async fn send(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        clearance: Clearance,
        call: &mut OpenCall,
    ) -> Result<(UpstreamResponse, Outcome), Refusal> {
        // 4. Meter.
        let admission = self.limiter.admit(context, &checked.grant, call).await?;

        let mut claim = None;
        let steps = async {
            // Whatever can still refuse the call comes before its record says that it may have been sent.
            let credential = context.generation.access.for_grant(&checked.grant).await.map_err(Refusal::from)?;
            // The call may have waited since it was decided: for an expression, the meter or the credential.
            self.tokens.check_still_granted(context, &checked.basis)?;
            let permit = match clearance {
                Clearance::Granted(permit) => permit,
                // This uses the approval up, so it comes after everything that could still refuse the call.
                Clearance::Approved(write) => {
                    let (permit, claimed) = Box::pin(self.approvals.claim(*write, context.claims())).await?;
                    claim = Some(claimed);
                    permit
                }
            };

            // 5. Record.
            record_fields::describe_consent(&mut call.record, &permit);
            if permit.is_mutating() {
                call.open_durably().await?;
            } else {
                call.spool()?;
            }

            // 6. Egress.
            let upstream = Upstream { context, checked, tokens: &self.tokens, recorder: &self.recorder };
            upstream.send(&self.mcp, &permit, credential, call).await
        };
        let mut sent: Result<_, SendError> = steps.await;
        call.was_sent = sent.as_ref().err().is_none_or(|error| error.sent);

        match &mut sent {
            Err(error) if !error.sent => self.limiter.refund(context, admission, call),
            Err(error) if checked.tool.kind.is_mutating() => error.refusal.hint = MAY_HAVE_WRITTEN.into(),
            _ => self.limiter.refund_lookups(context, checked.lookups.load(Ordering::Relaxed)),
        }
        if let Some(claim) = claim {
            sent = Box::pin(self.approvals.conclude(claim, &call.record.id, checked.tool.select.is_some(), sent)).await;
        }
        sent.map_err(|error| error.refusal)
    }

    /// Step 7. The body scrubs itself as it is read, so `select` and the guest see only scrubbed bytes.
    pub(super) async fn finish(
        &self,
        context: &CallContext,
        (mut response, outcome): (UpstreamResponse, Outcome),
        selection: Option<Box<Selection>>,
        is_raw: bool,
        call: &mut OpenCall,
        give_up: &mut GiveUp<'_>,
    ) -> Result<(UpstreamResponse, Outcome), Refusal> {
        if let (Some(selection), Outcome::Ok) = (selection, outcome) {
            // The expression may be slow, so the record must not wait for it.
            call.open();
            let give_up = unless_console(context.door, give_up);
            Box::pin(selection.apply(&self.workers, &context.claims().ws, &mut response, give_up)).await?;
            Box::pin(self.approvals.save_selected(call, &mut response.body)).await;
        }
        // The guest's own client follows redirects, and a download host lets it through only for a known URL.
        if is_raw {
            self.downloads.remember(context, &response.headers).await;
        }
        Ok((response, outcome))
    }

    /// Policy does no I/O, so an MCP server's tools are listed, and a tool's `shape` is run, before it decides.
    async fn prepare_and_decide(
        &self,
        context: &mut CallContext,
        request: CallRequest,
        call: &mut OpenCall,
        give_up: &mut GiveUp<'_>,
    ) -> Result<(CheckedCall, Verdict), Refusal> {
        let mut listed = Ok(());
        if let (true, CallRequest::Named(intent)) = (context.generation.snapshot.has_mcp, &request)
            && let Some(workspace) = context.authority().workspaces.get(&context.claims().ws)
            && workspace.grants.get(&intent.grant).is_some_and(|grant| grant.connector.mcp.is_some())
        {
            listed = Box::pin(self.mcp.discover(context, Some(&intent.grant))).await;
        }
        let give_up = unless_console(context.door, give_up);
        let (request, _shaped_memory) =
            self.workers.shape(context.authority(), &context.caller, request, give_up).await;
        match (self.decide(context, request, call), listed) {
            // The tool is unknown because its server could not be reached, so that is the cause to report.
            (Err(refusal), Err(cause)) if refusal.code == Code::NotGranted => Err(cause),
            (decided, _) => decided,
        }
    }

    /// Asks policy, and writes what it found into the record.
    pub(super) fn decide(
        &self,
        context: &CallContext,
        request: CallRequest,
        call: &mut OpenCall,
    ) -> Result<(CheckedCall, Verdict), Refusal> {
        self.tokens.check_latest(context)?;
        record_fields::describe_call_request(&mut call.record, context, &request);
        let is_raw = matches!(request, CallRequest::Raw(_));
        let (decision, [args_memory, memory]) = buffering::decide(request, context.authority(), &context.caller);
        record_fields::describe_decision(&mut call.record, &context.caller, &decision);
        match (decision.verdict?, decision.grant, decision.tool, decision.args) {
            (verdict, Some(grant), Some(tool), Some(args)) if self.recorder.is_up() => {
                let (origin, granted) = (verdict.request().origin.clone(), Some((grant.clone(), tool.clone())));
                let basis = AuthorizationBasis { origin, granted };
                Ok((CheckedCall { grant, tool, args, args_memory, is_raw, basis, memory, lookups: 0.into() }, verdict))
            }
            // An allowed call always has all three, so this is a recorder that is down.
            _ => Err(Refusal::store_down()),
        }
    }

    /// Starts the call's record, which waits if the recorder is behind. Then moves `context` to the latest generation.
    pub(super) async fn begin(&self, context: &mut CallContext) -> OpenCall {
        let call = self.recorder.begin(record_fields::record_for(context)).await;
        context.refresh(&self.registry);
        call
    }
}

/// The console's `give_up` is complete from the start, so that it waits for no approval. Its expressions must still run.
async fn unless_console(door: Door, give_up: &mut GiveUp<'_>) {
    if door == Door::Console { std::future::pending().await } else { give_up.await }
}
