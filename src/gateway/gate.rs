//! The gate step, for a call that policy did not simply allow. It may need answers from the upstream, or from a person.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde_json::Value;

use super::approvals::{ApprovedCall, ApprovedRead};
use super::checked_call::CheckedCall;
use super::select::Selection;
use super::{CallContext, Gateway, GiveUp};
use crate::audit::OpenCall;
use crate::connector::Tool;
use crate::egress::{UpstreamBody, UpstreamResponse};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::policy::{AuthorizationBasis, HeldPermit, Permit, Verdict};

/// How a call got past the gate.
#[expect(clippy::large_enum_variant, reason = "the large variant is the common one")]
pub(super) enum Clearance {
    Granted(Permit),
    Approved(Box<ApprovedCall>),
}

pub(super) enum GateResult {
    Passed(CheckedCall, Clearance, Option<Box<ApprovedRead>>),
    /// The call needs no credential, and has its response.
    Answered(UpstreamResponse, Outcome, AuthorizationBasis),
}

impl Gateway {
    pub(super) async fn pass_gate(
        &self,
        context: &mut CallContext,
        checked: CheckedCall,
        mut verdict: Verdict,
        call: &mut OpenCall,
        give_up: &mut GiveUp<'_>,
    ) -> Result<GateResult, Refusal> {
        loop {
            verdict = match verdict {
                Verdict::Send(permit) => {
                    // The same write may have been held before, when a lookup failed.
                    if !permit.is_mutating() || self.approvals.supersede(context, &checked, permit.request()).await? {
                        return Ok(GateResult::Passed(checked, Clearance::Granted(permit), None));
                    }
                    Verdict::Hold(permit.into())
                }
                Verdict::Hold(held) => return self.release_held(context, checked, held, call, give_up.as_mut()).await,
                Verdict::LookUp(undecided) => self.look_up(context, &checked, *undecided, call).await?,
                Verdict::ReadPush(push) => Box::pin(self.read_push(context, &checked, *push, call)).await?,
                Verdict::PublicRead(read) => {
                    let selection = Selection::of(&checked)?;
                    if let Some(sent) = self.send_public_read(context, &read.permit, call).await? {
                        let (response, outcome) =
                            self.finish(context, sent, selection, checked.is_raw, call, give_up).await?;
                        let basis = AuthorizationBasis { granted: None, ..checked.basis };
                        return Ok(GateResult::Answered(response, outcome, basis));
                    }
                    read.otherwise?
                }
                Verdict::Mock(_) => {
                    self.limiter.spend_free_call(context)?;
                    return Ok(GateResult::Answered(mock_response(&checked.tool), Outcome::Mock, checked.basis));
                }
            };
        }
    }

    /// A held call passes on an answer that a person has already given, or else waits for one.
    async fn release_held(
        &self,
        context: &mut CallContext,
        checked: CheckedCall,
        held: HeldPermit,
        call: &mut OpenCall,
        give_up: GiveUp<'_>,
    ) -> Result<GateResult, Refusal> {
        let read = (!held.is_mutating()).then(|| self.approvals.identify_read(context, &checked, &held));
        let continued = match &read {
            Some(read) => self.approvals.continued_by(read).await?,
            None => None,
        };
        let approved_read = |approval: &str, is_first| {
            read.map(|read| Box::new(ApprovedRead { read, approval: approval.into(), is_first }))
        };
        if let Some(approval) = continued {
            let permit = held.release(&approval).ok_or_else(Refusal::store_down)?;
            return Ok(GateResult::Passed(checked, Clearance::Granted(permit), approved_read(&approval.id, false)));
        }

        // A call that has an approval of its own goes by that, or it could be sent once by each.
        let mut looked_up = Value::Null;
        if !self.approvals.has_been_asked(context, &checked, held.request()).await? {
            if let Some(consent) =
                held.consent_by_rule(context.authority(), context.claims(), &checked.grant, &checked.tool)
            {
                return Ok(GateResult::Passed(checked, Clearance::Granted(held.release_by_rule(consent)), None));
            }
            if let Some((tool, permit)) = held.summary_lookup(&checked.grant, &checked.tool, &checked.args) {
                self.limiter.check_ceiling(context, &checked.grant).await?;
                // Without the response, the line only says less.
                let response = self.look_up_json(context, &checked, (&tool, &permit), call).await;
                looked_up = response.map(|(_, json)| json).unwrap_or_default();
            }
        }
        let (checked, approved) = self.wait_for_approval(context, checked, held, looked_up, call, give_up).await?;
        let read = approved_read(&approved.id, true);
        Ok(GateResult::Passed(checked, Clearance::Approved(approved), read))
    }
}

fn mock_response(tool: &Tool) -> UpstreamResponse {
    let (content_type, body) = match &tool.example {
        Some(Value::String(text)) => ("text/plain; charset=utf-8", text.clone()),
        Some(example) => ("application/json", example.to_string()),
        None => ("application/json", "{}".into()),
    };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
    UpstreamResponse { status: StatusCode::OK, headers, body: UpstreamBody::from_bytes(body.into()) }
}
