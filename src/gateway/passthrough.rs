//! Traffic with no credential: requests and tunnels to the hosts in `allow`, and downloads. No ceiling counts it.

use std::sync::Arc;

use http::{Method, StatusCode};
use tokio::net::TcpStream;

use super::record_fields::{describe_host_rule, describe_request, record_for};
use super::upstream::outcome_of_status;
use super::{CallContext, Gateway, GiveUp, Refused, TunnelSlot};
use crate::audit::OpenCall;
use crate::egress::UpstreamResponse;
use crate::model::host::Origin;
use crate::model::record::{Door, Outcome, Record};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::{self, AuthorizationBasis, Caller, ConnectDecision, Permit, RawRequest, RequestClass};

impl Gateway {
    /// May wait for a person to allow the host. Also sets `raw.was_redirected`, which policy needs for this decision.
    pub(super) async fn is_anonymous(
        &self,
        context: &mut CallContext,
        raw: &mut RawRequest,
        call: &mut OpenCall,
        give_up: GiveUp<'_>,
    ) -> Result<bool, Refusal> {
        if raw.grant.is_none() {
            let asked = self.ask_about_host(context, &raw.request.origin, give_up).await;
            describe_host_rule(&mut call.record, context, &raw.request.origin);
            asked.inspect_err(|_| describe_request(&mut call.record, &context.caller, &raw.request))?;
        }
        raw.was_redirected = raw.grant.is_none() && self.downloads.contains(context, &raw.request).await;
        context.refresh(&self.registry);
        Ok(policy::classify_request(context.authority(), context.claims(), raw) == RequestClass::Anonymous)
    }

    pub(super) async fn send_anonymous(
        &self,
        context: &CallContext,
        raw: &RawRequest,
        call: &mut OpenCall,
    ) -> Result<(UpstreamResponse, Outcome, AuthorizationBasis), Refusal> {
        describe_request(&mut call.record, &context.caller, &raw.request);
        self.tokens.check_latest(context)?;
        let permit = policy::decide_anonymous(context.authority(), &context.caller, raw)?;
        self.admit_anonymous(context, &permit, call).await?;
        let sent = context.generation.access.egress.send(&permit, None).await;
        call.was_sent = sent.as_ref().err().is_none_or(|error| error.sent);
        let response = sent.map_err(|error| error.refusal)?;
        let outcome = outcome_of_status(response.status, &permit);
        Ok((response, outcome, AuthorizationBasis { origin: raw.request.origin.clone(), granted: None }))
    }

    /// Returns `None` if the upstream wants a credential. The attempt is then on record, and `call` is a new one.
    pub(super) async fn send_public_read(
        &self,
        context: &CallContext,
        permit: &Permit,
        call: &mut OpenCall,
    ) -> Result<Option<(UpstreamResponse, Outcome)>, Refusal> {
        let described = Record::clone(&call.record);
        call.record.credential = None;
        self.admit_anonymous(context, permit, call).await?;
        let response = context.generation.access.egress.send(permit, None).await.map_err(|error| error.refusal)?;
        let outcome = outcome_of_status(response.status, permit);
        if ![StatusCode::UNAUTHORIZED, StatusCode::NOT_FOUND].contains(&response.status) {
            return Ok(Some((response, outcome)));
        }
        call.record.status = Some(response.status.as_u16());
        let Record { id, time, .. } = *record_for(context);
        // The guest never sees this response.
        call.record.resource.insert("lookup_for".into(), id.clone().into());
        let next = self.recorder.begin(Record { id, time, ..described }.into()).await;
        std::mem::replace(call, next).close(outcome);
        Ok(None)
    }

    /// Records only a refusal. A tunnel gets its record when it is dialled, and an intercepted one gets one for each
    /// request. May wait for a person to allow the host.
    pub async fn decide_connect(
        &self,
        context: &mut CallContext,
        origin: &Origin,
        give_up: GiveUp<'_>,
    ) -> Result<ConnectDecision, Refused> {
        let checked = async {
            self.ask_about_host(context, origin, give_up).await?;
            let decision = policy::decide_connect(context.authority(), context.claims(), origin)?;
            if let ConnectDecision::Tunnel(permit) = &decision {
                self.limiter.check_free_call(context)?;
                context.generation.access.egress.check_addresses(permit).await?;
            }
            Ok(decision)
        };
        match checked.await {
            Ok(decision) => Ok(decision),
            Err(refusal) => Err(self.refuse_connect(&context.caller, origin, refusal).await),
        }
    }

    pub async fn take_tunnel_slot(&self, context: &CallContext) -> Result<TunnelSlot, Refused> {
        match self.limiter.take_tunnel_slot(context) {
            Ok(slot) => Ok(slot),
            Err(refusal) => Err(self.refuse(context.door, Some(context.claims()), refusal).await),
        }
    }

    pub async fn refuse_connect(&self, caller: &Arc<Caller>, origin: &Origin, refusal: Refusal) -> Refused {
        let mut context = self.context_for(Door::Proxy, caller.clone());
        let mut call = self.begin(&mut context).await;
        describe_host_rule(&mut call.record, &context, origin);
        describe_request(&mut call.record, caller, &Request::to_origin(Method::CONNECT, origin.clone()));
        Refused::close(call, refusal)
    }

    /// The tunnel's record is closed when the returned call is dropped.
    pub async fn open_tunnel(
        &self,
        mut context: CallContext,
        permit: &Permit,
    ) -> Result<(TcpStream, OpenCall), Refused> {
        let mut call = self.begin(&mut context).await;
        describe_request(&mut call.record, &context.caller, permit.request());
        describe_host_rule(&mut call.record, &context, &permit.request().origin);
        let opened = async {
            self.admit_anonymous(&context, permit, &mut call).await?;
            context.generation.access.egress.tunnel(permit).await
        };
        match opened.await {
            Ok(upstream) => {
                call.record.outcome = Outcome::Ok;
                Ok((upstream, call))
            }
            Err(refusal) => Err(Refused::close(call, refusal)),
        }
    }

    /// The meter and record steps, for traffic with no credential.
    async fn admit_anonymous(
        &self,
        context: &CallContext,
        permit: &Permit,
        call: &mut OpenCall,
    ) -> Result<(), Refusal> {
        if !self.recorder.is_up() {
            return Err(Refusal::store_down());
        }
        call.record.mutating = permit.is_mutating();
        self.limiter.spend_free_call(context)?;
        call.admit(None);
        call.spool()?;
        call.open();
        if permit.is_mutating() { call.open_durably().await } else { Ok(()) }
    }
}
