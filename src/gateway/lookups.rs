//! The reads that a decision needs from the upstream. Each has a record of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use http::StatusCode;
use serde_json::Value;

use super::checked_call::CheckedCall;
use super::limits::buffering;
use super::record_fields::{describe_request, record_for};
use super::upstream::outcome_of_status;
use super::{CallContext, Gateway};
use crate::audit::OpenCall;
use crate::connector::Tool;
use crate::credential::{Injection, ToolAuthenticator};
use crate::egress::{Authenticator, UpstreamResponse};
use crate::model::refusal::Refusal;
use crate::policy::{Lookup, Permit, Undecided, Verdict};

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
        for Lookup { tool, permit, .. } in undecided.lookups() {
            responses.push(self.look_up_json(context, checked, (tool, permit), call).await?);
        }
        undecided.decide(context.claims(), &responses)
    }

    /// The value is `null` unless the response is a 200 with JSON.
    pub(super) async fn look_up_json(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        lookup: (&Tool, &Permit),
        call: &OpenCall,
    ) -> Result<(StatusCode, Value), Refusal> {
        let (status, body) = self.send_lookup(context, checked, lookup, call, MAX_RESPONSE_BYTES).await?;
        let body = body.filter(|_| status == StatusCode::OK);
        Ok((status, body.and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default()))
    }

    /// Makes and records one lookup for `call`. The body is `None` if it has more than `max_bytes`.
    pub(super) async fn send_lookup(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        (tool, permit): (&Tool, &Permit),
        call: &OpenCall,
        max_bytes: usize,
    ) -> Result<(StatusCode, Option<Bytes>), Refusal> {
        self.limiter.spend_lookup(context)?;
        checked.lookups.fetch_add(1, Ordering::Relaxed);
        let mut own = self.recorder.begin(record_for(context)).await;
        let (record, about) = (&mut own.record, &call.record);
        (record.connector, record.grant) = (about.connector.clone(), about.grant.clone());
        (record.credential, record.tool) = (about.credential.clone(), Some(tool.name.clone()));
        record.resource.insert("lookup_for".into(), about.id.clone().into());
        describe_request(record, &context.caller, permit.request());
        let response = self.exchange_lookup(context, checked, (tool, permit), &mut own, max_bytes).await;
        response.inspect_err(|refusal| own.record.fail(refusal))
    }

    async fn exchange_lookup(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        (tool, permit): (&Tool, &Permit),
        call: &mut OpenCall,
        max_bytes: usize,
    ) -> Result<(StatusCode, Option<Bytes>), Refusal> {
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
        Ok((status, buffering::read_body(&mut body, max_bytes, &checked.memory.another(0)?).await?))
    }
}
