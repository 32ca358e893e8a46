//! One call, from intent to answer.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde_json::Value;

use super::redirect_chain::RedirectChain;
use super::select::Selection;
use super::{Gateway, GiveUp, Refused, Reply, Reservation, Visitor, buffering};
use crate::audit::OpenCall;
use crate::catalog::Generation;
use crate::connector::{Args, Request, Tool};
use crate::credential::ForTool;
use crate::egress::{Answer, Authenticator, Body, Failure};
use crate::model::footprint::max_footprint;
use crate::model::record::{Door, Outcome, Record};
use crate::model::refusal::Refusal;
use crate::model::route::only_fetches;
use crate::model::text::shorten;
use crate::policy::{Ask, Basis, Caller, Decision, Grant, Permit, Purpose, Verdict};
use crate::wire::Code;

/// A read that ends sooner than this needs only one entry.
const OPEN_READS_AFTER: Duration = Duration::from_millis(40);
/// An answer known to be this short is read before its head goes out, so that a failure can be a plain error.
const SHORT_ANSWER: u64 = 64 * 1024;
/// An answer longer than this is taken for a result, not an error.
const LONGEST_ERROR: usize = 1 << 20;
const LONGEST_RECORDED_PATH: usize = 1024;

/// What a call that passed its checks is about.
pub(super) struct Subject {
    pub grant: Arc<Grant>,
    pub tool: Arc<Tool>,
    pub args: Args,
    pub basis: Basis,
    /// Of the arguments and the request.
    pub memory: Reservation,
}

pub(super) type Answered = Result<(Answer, Outcome), Refusal>;

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(super) enum Cleared<'a> {
    Granted(Permit),
    /// Uses an approval up, and so is left until nothing else can stop the call.
    Once(Pin<Box<dyn Future<Output = Result<Permit, Refusal>> + Send + 'a>>),
}

impl Gateway {
    /// Every door's calls come through here, and each leaves one record.
    pub async fn call(
        &self,
        door: Door,
        caller: &Caller,
        ask: impl Into<Ask>,
        mut give_up: GiveUp<'_>,
    ) -> Result<Reply, Refused> {
        let mut call = self.begin(door, Some(&caller.claims)).await;
        let (mut generation, ask) = (self.current(), ask.into());
        let mut listed = Ok(());
        if let (true, Ask::Named(intent)) = (generation.snapshot.has_mcp, &ask)
            && let Some(workspace) = generation.snapshot.authority.workspaces.get(&caller.claims.ws)
            && workspace.grants.get(&intent.grant).is_some_and(|grant| grant.connector.mcp.is_some())
        {
            listed = Box::pin(self.discover(&caller.claims, Some(&intent.grant))).await;
            generation = self.current();
        }
        // The console gives up at once, but only on an approval.
        let heeds = door != Door::Console;
        let (ask, shaped) =
            self.workers.shape(&generation.snapshot.authority, caller, ask, when(heeds, &mut give_up)).await;
        let (mut selection, mut basis) = (None, None);
        let decided = self.decide(&generation, caller, ask, &mut call).and_then(|(subject, verdict)| {
            selection = Selection::of(&subject)?;
            basis = Some(subject.basis.clone());
            Ok((subject, verdict))
        });
        drop(shaped);
        let mut answered = match decided {
            Ok((subject, Verdict::Send(permit))) => {
                self.keep_in_step().await;
                let sent = self.send(&generation, caller, &subject, Cleared::Granted(permit), &mut call).await;
                sent.map_err(|failure| failure.refusal)
            }
            Ok((subject, Verdict::Hold(held))) => {
                Box::pin(self.hold(caller, subject, held, &mut call, give_up.as_mut())).await
            }
            Ok((subject, Verdict::Mock(_))) => {
                self.spend_free_call(&caller.claims).map(|()| (mock(&subject.tool), Outcome::Mock))
            }
            // A tool is not known because its server could not be asked, so that is the cause to name.
            Err(refusal) if refusal.code == Code::NotGranted => Err(listed.err().unwrap_or(refusal)),
            Err(refusal) => Err(refusal),
        };
        if let Some(selection) = selection {
            let give_up = when(heeds, &mut give_up);
            answered = Box::pin(self.select(&caller.claims.ws, *selection, answered, &mut call, give_up)).await;
        }
        let reply = match answered {
            Ok((answer, outcome)) => Reply::new(call, answer, outcome, basis),
            Err(refusal) => return Err(Refused::close(call, refusal)),
        };
        self.keep_in_step().await;
        Ok(reply)
    }

    pub(super) fn decide(
        &self,
        generation: &Generation,
        caller: &Caller,
        ask: Ask,
        call: &mut OpenCall,
    ) -> Result<(Subject, Verdict), Refusal> {
        // Asked again here, since a body or a person may have taken long since the token was checked.
        self.check_not_revoked(&caller.claims)?;
        if let Ask::Own(arrival) = &ask {
            describe_request(&mut call.record, caller, &arrival.request);
        }
        super::unattached::describe(&mut call.record, &generation.snapshot.authority, &caller.claims, &ask);
        let (decision, memory) = buffering::decide(ask, &generation.snapshot.authority, caller);
        describe(&mut call.record, caller, &decision);
        match (decision.verdict?, decision.grant, decision.tool, decision.args) {
            (verdict, Some(grant), Some(tool), Some(args)) if self.recorder.is_up() => {
                let (origin, granted) = (verdict.request().origin.clone(), Some((grant.clone(), tool.clone())));
                Ok((Subject { grant, tool, args, basis: Basis { origin, granted }, memory }, verdict))
            }
            _ => Err(Refusal::store_down()),
        }
    }

    pub(super) async fn send(
        &self,
        generation: &Generation,
        caller: &Caller,
        subject: &Subject,
        cleared: Cleared<'_>,
        call: &mut OpenCall,
    ) -> Result<(Answer, Outcome), Failure> {
        let usual_ceiling = generation.snapshot.config.limits.max_calls;
        let ceiling =
            self.meter.admit(&self.metered(&caller.claims), &subject.grant, usual_ceiling, call.record.time).await?;
        let is_free = ceiling.is_none();
        if is_free {
            self.spend_free_call(&caller.claims)?;
        }
        call.admit(ceiling);
        transmit(self, generation, caller, subject, cleared, call).await.map_err(|mut failure| {
            if failure.sent && subject.tool.kind.is_mutating() {
                failure.refusal.hint =
                    "The write may have happened. Check with a read before you send it again.".into();
            }
            // It may have entries of its own by now, so some limit must count it.
            let is_taken_back = !failure.sent && (is_free || self.spend_free_call(&caller.claims).is_ok());
            if let Some(ceiling) = is_taken_back.then(|| call.take_back()).flatten() {
                self.meter.give_back(ceiling);
            }
            failure
        })
    }
}

async fn when(heeds: bool, give_up: &mut GiveUp<'_>) {
    if heeds { give_up.await } else { std::future::pending().await }
}

async fn transmit(
    gateway: &Gateway,
    generation: &Generation,
    caller: &Caller,
    subject: &Subject,
    cleared: Cleared<'_>,
    call: &mut OpenCall,
) -> Result<(Answer, Outcome), Failure> {
    let (access, grant) = (&generation.access, &*subject.grant);
    let credential = match grant.account() {
        Some(account) => Some(access.resolve(account, Some(grant)).await.map_err(Refusal::from)?),
        None => None,
    };
    // The call may have waited since it was decided: for an expression, the meter or the credential.
    gateway.check_still_granted(generation, &caller.claims, &subject.basis)?;
    let permit = &match cleared {
        Cleared::Granted(permit) => permit,
        Cleared::Once(claim) => claim.await?,
    };
    if permit.is_mutating() {
        call.open_durably().await?;
    } else {
        call.spool()?;
    }
    let (door, call_id) = (call.record.door, &call.record.id.clone());
    let chain = RedirectChain { gateway, generation, caller, subject, door, call_id };
    let mut exchange = pin!(async {
        if grant.connector.mcp.is_some() {
            return Box::pin(gateway.call_server(&caller.claims.ws, &subject.grant, permit)).await;
        }
        let ready = credential.as_deref().map(|injection| ForTool(injection, &subject.tool));
        let mut answer = chain.send(permit, ready.as_ref().map(|ready| ready as &dyn Authenticator)).await?;
        if let (StatusCode::UNAUTHORIZED, Some(account), Some(refused)) = (answer.status, grant.account(), &credential)
            && let Some(fresh) = Box::pin(access.renew(account, Some(grant), refused)).await
            && permit.is_repeatable()
        {
            let again = Box::pin(chain.send(permit, Some(&ForTool(&fresh, &subject.tool)))).await;
            answer = again.map_err(|failure| Failure { sent: true, ..failure })?;
        }
        let outcome = judge(&mut answer, subject, permit).await.map_err(|refusal| Failure { refusal, sent: true })?;
        if super::push::starts_held_push(subject, permit.request(), &answer) {
            let asked = Box::pin(super::push::ask_for_whole_pack(&mut answer)).await;
            asked.map_err(|refusal| Failure { refusal, sent: true })?;
        }
        Ok((answer, outcome))
    });
    match tokio::time::timeout(OPEN_READS_AFTER, &mut exchange).await {
        Ok(result) => result,
        Err(_) => {
            call.open();
            exchange.await
        }
    }
}

async fn judge(answer: &mut Answer, subject: &Subject, permit: &Permit) -> Result<Outcome, Refusal> {
    let media_type =
        answer.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let is_streamed = ["event-stream", "ndjson", "jsonl", "json-seq"].iter().any(|kind| media_type.contains(kind));
    let is_short = answer.body.length().is_some_and(|length| length <= SHORT_ANSWER);
    let rule = subject.grant.connector.error_when.as_ref();
    let mut holds_error = false;
    super::push::watch_report(subject, permit.request(), answer);
    if !is_streamed && (is_short || rule.is_some() && media_type.contains("json")) {
        let body = buffering::read_ahead(&mut answer.body, LONGEST_ERROR, rule.is_some()).await?;
        if let Some((rule, body)) = rule.zip(body) {
            let _parsed = Visitor::reserve(max_footprint(&body))?;
            holds_error = rule.holds(&body);
        }
    }
    if !is_streamed
        && answer.status.is_success()
        && super::graphql::is_answer(&subject.tool, permit.request(), &media_type)
    {
        holds_error |= Box::pin(super::graphql::has_failed(&mut answer.body)).await?;
    }
    holds_error |= super::push::is_rejected(&answer.body);
    Ok(if holds_error { Outcome::UpstreamError } else { outcome_of(answer.status, permit) })
}

/// A proxied 1xx or 3xx is not an error: the guest's client handles it. A 303 to a write says that it is done.
pub(super) fn outcome_of(status: StatusCode, permit: &Permit) -> Outcome {
    let is_ok = status.is_success()
        || status.as_u16() < 400 && permit.purpose() != Purpose::Compiled
        || status == StatusCode::SEE_OTHER && !only_fetches(&permit.request().method);
    if is_ok { Outcome::Ok } else { Outcome::UpstreamError }
}

fn mock(tool: &Tool) -> Answer {
    let (content_type, body) = match &tool.example {
        Some(Value::String(text)) => ("text/plain; charset=utf-8", text.clone()),
        Some(example) => ("application/json", example.to_string()),
        None => ("application/json", "{}".into()),
    };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
    Answer { status: StatusCode::OK, headers, body: Body::whole(body.into()) }
}

/// Names come from declarations only: what a guest typed in their place could be anything.
pub(super) fn describe(record: &mut Record, caller: &Caller, decision: &Decision) {
    if let Some(grant) = &decision.grant {
        record.connector = Some(grant.connector.id.clone());
        record.grant = Some(grant.id().into());
        record.credential = grant.account().map(|account| account.reference.clone());
    }
    if let Some(tool) = &decision.tool {
        record.tool = Some(tool.name.clone());
        record.method.get_or_insert_with(|| tool.method.as_str().into());
        record.mutating = match &decision.verdict {
            Ok(Verdict::Send(permit)) => permit.is_mutating(),
            _ => tool.kind.is_mutating(),
        };
        record.resource = decision.args.as_ref().map(|args| tool.resource(args)).unwrap_or_default();
    }
    if let Ok(request) = decision.verdict.as_ref().map(Verdict::request) {
        describe_request(record, caller, request);
    }
}

pub(super) fn describe_request(record: &mut Record, caller: &Caller, request: &Request) {
    let has_no_token = |text: &&str| !text.is_empty() && caller.find_token(text.as_bytes()).is_none();
    record.method.get_or_insert_with(|| request.method.as_str().into());
    record.host = Some(request.origin.authority());
    record.path = Some(&*request.path).filter(has_no_token).map(|path| shorten(path, LONGEST_RECORDED_PATH).into());
}
