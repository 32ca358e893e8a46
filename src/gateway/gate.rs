//! The gate step. A held call passes on an answer that a person has already given, or else waits for one.

use serde_json::Value;

use super::approvals::ApprovedRead;
use super::call::Clearance;
use super::checked_call::CheckedCall;
use super::{CallContext, Gateway, GiveUp};
use crate::audit::OpenCall;
use crate::model::refusal::Refusal;
use crate::policy::HeldPermit;

impl Gateway {
    pub(super) async fn pass_gate(
        &self,
        context: &mut CallContext,
        checked: CheckedCall,
        held: HeldPermit,
        call: &mut OpenCall,
        give_up: GiveUp<'_>,
    ) -> Result<(CheckedCall, Clearance, Option<Box<ApprovedRead>>), Refusal> {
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
            return Ok((checked, Clearance::Granted(permit), approved_read(&approval.id, false)));
        }

        // A call that has an approval of its own goes by that, or it could be sent once by each.
        let mut looked_up = Value::Null;
        if !self.approvals.has_been_asked(context, &checked, held.request()).await? {
            if let Some(consent) =
                held.consent_by_rule(context.authority(), context.claims(), &checked.grant, &checked.tool)
            {
                return Ok((checked, Clearance::Granted(held.release_by_rule(consent)), None));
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
        Ok((checked, Clearance::Approved(approved), read))
    }
}
