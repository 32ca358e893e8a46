//! One call, from intent to answer.

use std::pin::pin;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde_json::Value;

use super::{Gateway, Generation, Refused, Reply, new_record};
use crate::audit::OpenCall;
use crate::connector::{Connector, Tool};
use crate::egress::{Answer, Authenticator, Body, Failure};
use crate::model::record::{Door, Outcome, Record};
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::policy::{self, Caller, Decision, Grant, Intent, Permit, Verdict};
use crate::wire::Code;

/// A read that ends sooner than this needs only one entry.
const OPEN_READS_AFTER: Duration = Duration::from_millis(40);
/// An answer known to be this short is read before its head goes out, so that a failure can be a plain error.
const SHORT_ANSWER: u64 = 64 * 1024;
/// An answer longer than this is taken for a result, not an error.
const LONGEST_ERROR: usize = 1 << 20;
const LONGEST_RECORDED_PATH: usize = 1024;

impl Gateway {
    /// Every door's calls come through here, and each leaves one record.
    pub async fn call(&self, door: Door, caller: &Caller, intent: Intent) -> Result<Reply, Refused> {
        let record = new_record(&self.current.load().snapshot, door, Some(&caller.claims));
        let mut call = self.recorder.begin(record).await;
        let generation = self.current();
        let decision = policy::decide(&generation.snapshot.authority, caller, intent);
        describe(&mut call.record, &decision);
        let answered = match (decision.verdict, decision.grant, decision.tool) {
            _ if !self.recorder.is_up() => Err(Refusal::store_down()),
            (Ok(Verdict::Send(permit)), Some(grant), _) => {
                self.send(&generation, caller, &grant, &permit, &mut call).await
            }
            (Ok(Verdict::Mock(_)), _, Some(tool)) => Ok((mock(&tool), Outcome::Mock)),
            (Err(refusal), ..) => Err(refusal),
            (Ok(_), ..) => Err(Refusal::new(
                Code::ApprovalPending,
                "this write needs a person's approval, and was not sent",
                "Do not retry. Tell the user what you want to write; the operator can make the grant autonomous.",
            )),
        };
        match answered {
            Ok((answer, outcome)) => Ok(Reply::new(call, answer, outcome)),
            Err(refusal) => Err(Refused::close(call, refusal)),
        }
    }

    async fn send(
        &self,
        generation: &Generation,
        caller: &Caller,
        grant: &Grant,
        permit: &Permit,
        call: &mut OpenCall,
    ) -> Result<(Answer, Outcome), Refusal> {
        let usual_ceiling = generation.snapshot.config.limits.max_calls;
        call.admit(self.meter.admit(&caller.claims, grant, usual_ceiling, call.record.time)?);
        transmit(generation, grant, permit, call).await.map_err(|Failure { mut refusal, sent }| {
            if sent && permit.is_mutating() {
                refusal.hint = "The write may have happened. Check with a read before you send it again.".into();
            }
            if let Some(ceiling) = (!sent).then(|| call.take_back()).flatten() {
                self.meter.give_back(ceiling);
            }
            refusal
        })
    }
}

async fn transmit(
    generation: &Generation,
    grant: &Grant,
    permit: &Permit,
    call: &mut OpenCall,
) -> Result<(Answer, Outcome), Failure> {
    let credential = grant.account().map(|account| generation.keyring.resolve(account)).transpose()?;
    if permit.is_mutating() {
        call.open_durably().await?;
    }
    let mut exchange = pin!(async {
        let mut answer =
            generation.egress.send(permit, credential.as_deref().map(|ready| ready as &dyn Authenticator)).await?;
        let outcome = judge(&mut answer, &grant.connector).await.map_err(|refusal| Failure { refusal, sent: true })?;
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

async fn judge(answer: &mut Answer, connector: &Connector) -> Result<Outcome, Refusal> {
    let media_type =
        answer.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let is_streamed = ["event-stream", "ndjson", "jsonl", "json-seq"].iter().any(|kind| media_type.contains(kind));
    let is_short = answer.body.length().is_some_and(|length| length <= SHORT_ANSWER);
    let rule = connector.error_when.as_ref();
    let mut holds_error = false;
    if !is_streamed && (is_short || rule.is_some() && media_type.contains("json")) {
        let body = answer.body.read_ahead(LONGEST_ERROR).await?;
        holds_error = rule.zip(body).is_some_and(|(rule, body)| rule.holds(body));
    }
    Ok(if answer.status.is_success() && !holds_error { Outcome::Ok } else { Outcome::UpstreamError })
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
fn describe(record: &mut Record, decision: &Decision) {
    if let Some(grant) = &decision.grant {
        record.connector = Some(grant.connector.id.clone());
        record.grant = Some(grant.id().into());
        record.credential = grant.account().map(|account| account.reference.clone());
    }
    if let Some(tool) = &decision.tool {
        record.tool = Some(tool.name.clone());
        record.method = Some(tool.method.as_str().into());
        record.mutating = tool.kind.is_mutating();
        record.resource = decision.args.as_ref().map(|args| tool.resource(args)).unwrap_or_default();
    }
    if let Ok(request) = decision.verdict.as_ref().map(Verdict::request) {
        record.host = Some(request.origin.authority());
        record.path = Some(shorten(&request.path, LONGEST_RECORDED_PATH).into());
    }
}
