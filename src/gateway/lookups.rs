//! The reads that a decision needs from the upstream. Each has a record of its own.

use std::sync::Arc;

use http::StatusCode;
use serde_json::Value;

use super::checked_call::CheckedCall;
use super::record_fields::{describe_request, record_for};
use super::upstream::outcome_of_status;
use super::{CallContext, Gateway};
use crate::audit::OpenCall;
use crate::credential::{Injection, ToolAuthenticator};
use crate::egress::{Authenticator, UpstreamResponse};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::policy::{Lookup, Undecided, Verdict};

const MAX_RESPONSE_BYTES: usize = 1 << 20;

impl Gateway {
    pub(super) async fn look_up(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        undecided: Undecided,
        call: &OpenCall,
    ) -> Result<Verdict, Refusal> {
        // Nothing is asked about a call that could not be sent.
        self.limiter.check_ceiling(context, &checked.grant).await?;
        let mut responses = Vec::new();
        for lookup in undecided.lookups() {
            self.limiter.spend_free_call(context)?;
            let mut own = self.recorder.begin(record_for(context)).await;
            let (record, about) = (&mut own.record, &call.record);
            (record.connector, record.grant) = (about.connector.clone(), about.grant.clone());
            (record.credential, record.tool) = (about.credential.clone(), Some(lookup.tool.name.clone()));
            record.resource.insert("lookup_for".into(), about.id.clone().into());
            describe_request(record, &context.caller, lookup.permit.request());
            let response = self.send_lookup(context, checked, lookup, &mut own).await;
            responses.push(response.inspect_err(|refusal| own.record.outcome = Outcome::Failed(refusal.code))?);
        }
        undecided.decide(context.claims(), &responses)
    }

    /// Returns `null` unless the response is a 200 with JSON.
    async fn send_lookup(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        Lookup { tool, permit, .. }: &Lookup,
        call: &mut OpenCall,
    ) -> Result<Value, Refusal> {
        let access = &context.generation.access;
        let credential = access.for_grant(&checked.grant).await.map_err(Refusal::from)?;
        self.tokens.check_still_granted(context, &checked.basis)?;
        call.admit(None);
        call.spool()?;
        let send = |injection: Option<Arc<Injection>>| async move {
            let authenticator = injection.as_deref().map(|injection| ToolAuthenticator(injection, tool));
            access.egress.send(permit, authenticator.as_ref().map(|found| found as &dyn Authenticator)).await
        };
        let sent = access.send_with(credential.as_ref(), true, send).await;
        let (UpstreamResponse { status, mut body, .. }, _) = sent.map_err(|error| error.refusal)?;
        (call.record.status, call.record.outcome) = (Some(status.as_u16()), outcome_of_status(status, permit));
        let whole = body.read_ahead(MAX_RESPONSE_BYTES).await?.filter(|_| status == StatusCode::OK);
        Ok(whole.and_then(|whole| serde_json::from_slice(whole).ok()).unwrap_or_default())
    }
}
