//! Following the redirects of a call by name. Each hop is decided, and has a record of its own.

use std::sync::Arc;

use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::outcome::outcome_of_status;
use crate::audit::{OpenCall, Recorder};
use crate::egress::{Authenticator, SendError, SendOutcome, UpstreamBody, UpstreamResponse, too_many_redirects};
use crate::gateway::checked_call::CheckedCall;
use crate::gateway::context::CallContext;
use crate::gateway::record_fields::{describe_consent, describe_decision, describe_request, record_for};
use crate::gateway::tokens::Tokens;
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::{self, Permit, Redirect, Verdict};
use crate::wire::Code;

const MAX_LOOKUP_BYTES: usize = 1 << 20;

/// The requests of one call: the first, and one for each redirect.
pub(super) struct RedirectChain<'a> {
    pub context: &'a CallContext,
    pub checked: &'a CheckedCall,
    pub tokens: &'a Tokens,
    pub recorder: &'a Arc<Recorder>,
    pub call_id: &'a str,
}

impl RedirectChain<'_> {
    pub async fn send(
        &self,
        permit: &Permit,
        credential: Option<&dyn Authenticator>,
    ) -> Result<UpstreamResponse, SendError> {
        let (status, next) = match self.context.generation.access.egress.send_once(permit, credential).await? {
            SendOutcome::Response(response) => return Ok(response),
            SendOutcome::Redirect(status, next) => (status, next),
        };
        let location = HeaderValue::try_from(next.url()).ok().filter(|_| permit.is_mutating());
        match (Box::pin(self.follow(permit, *next, credential)).await, location) {
            // The write was made, and only its result may not be read. A refusal would say that it never ran.
            (Err(refusal), Some(location)) if refusal.code == Code::NotGranted => {
                let headers = HeaderMap::from_iter([(LOCATION, location)]);
                Ok(UpstreamResponse { status, headers, body: UpstreamBody::from_bytes(Bytes::new()) })
            }
            (followed, _) => followed.map_err(|refusal| SendError { refusal, sent: true }),
        }
    }

    async fn follow(
        &self,
        first: &Permit,
        mut to: Request,
        credential: Option<&dyn Authenticator>,
    ) -> Result<UpstreamResponse, Refusal> {
        let (CheckedCall { grant, tool, .. }, snapshot) = (self.checked, &self.context.generation.snapshot);
        let (max_redirects, mut last) = (snapshot.config.limits.max_redirects, None);
        for _ in 0..max_redirects {
            let redirect =
                Redirect { claims: self.context.claims(), grant, tool, from: last.as_ref().unwrap_or(first), to };
            let name = self.look_up_name(&redirect, credential).await?;
            let mut hop = self.begin(&redirect.to).await;
            let decision =
                policy::decide_redirect(&snapshot.authority, &self.context.caller, redirect, name.as_deref());
            describe_decision(&mut hop.record, &self.context.caller, &decision);
            let permit = decision.verdict.and_then(|verdict| match verdict {
                Verdict::Send(permit) => Ok(permit),
                _ => Err(Refusal::store_down()),
            });
            let (sent, permit) = self.send_hop(hop, permit, credential).await?;
            match sent {
                SendOutcome::Response(response) => return Ok(response),
                SendOutcome::Redirect(_, next) => (to, last) = (*next, Some(permit)),
            }
        }
        Err(too_many_redirects(max_redirects).refusal)
    }

    /// Finds the name behind a redirect to a path by id. The guest never sees this response.
    async fn look_up_name(
        &self,
        redirect: &Redirect<'_>,
        credential: Option<&dyn Authenticator>,
    ) -> Result<Option<String>, Refusal> {
        let Some((permit, id_path)) = redirect.name_lookup() else { return Ok(None) };
        let hop = self.begin(permit.request()).await;
        match self.send_hop(hop, Ok(permit), credential).await?.0 {
            SendOutcome::Response(mut response) if response.status == StatusCode::OK => {
                Ok(response.body.read_ahead(MAX_LOOKUP_BYTES).await?.and_then(|body| id_path.name_in_response(body)))
            }
            _ => Ok(None),
        }
    }

    async fn begin(&self, request: &Request) -> OpenCall {
        let (mut hop, grant) = (self.recorder.begin(record_for(self.context)).await, &self.checked.grant);
        (hop.record.connector, hop.record.grant) = (Some(grant.connector.id.clone()), Some(grant.id().into()));
        describe_request(&mut hop.record, &self.context.caller, request);
        hop
    }

    /// The call has been counted against its ceiling once, and `max_redirects` bounds its hops.
    async fn send_hop(
        &self,
        mut hop: OpenCall,
        permit: Result<Permit, Refusal>,
        credential: Option<&dyn Authenticator>,
    ) -> Result<(SendOutcome, Permit), Refusal> {
        hop.record.resource.insert("redirect_of".into(), self.call_id.into());
        let sent = async {
            let permit = permit?;
            self.tokens.check_still_granted(self.context, &self.checked.basis)?;
            let account = self.checked.grant.account().filter(|_| permit.carries_credential());
            hop.record.credential = account.map(|account| account.reference.clone());
            describe_consent(&mut hop.record, &permit);
            hop.admit(None);
            hop.spool()?;
            let sent = self.context.generation.access.egress.send_once(&permit, credential).await;
            Ok::<_, Refusal>((sent.map_err(|error| error.refusal)?, permit))
        };
        let sent = sent.await;
        (hop.record.status, hop.record.outcome) = match &sent {
            Ok((SendOutcome::Response(response), permit)) => {
                (Some(response.status.as_u16()), outcome_of_status(response.status, permit))
            }
            Ok((SendOutcome::Redirect(status, _), _)) => (Some(status.as_u16()), Outcome::Ok),
            Err(refusal) => (None, Outcome::Failed(refusal.code)),
        };
        hop.record.reason = sent.as_ref().err().map(Refusal::recorded_reason);
        sent
    }
}
