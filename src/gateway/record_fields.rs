//! Filling in a call's record. Names come only from declarations, because a guest could type anything in their place.

use serde_json::Value;

use super::context::CallContext;
use crate::catalog::Snapshot;
use crate::model::host::Origin;
use crate::model::record::{DROPPED_WITHOUT, Door, Record};
use crate::model::request::Request;
use crate::model::text::shorten;
use crate::policy::{self, CallRequest, Caller, Claims, Decision, Intent, Permit, Verdict};

const MAX_PATH_BYTES: usize = 1024;
const MAX_DROPPED_NAMES: usize = 8;
const MAX_DROPPED_NAME_BYTES: usize = 64;

pub(super) fn new_record(snapshot: &Snapshot, door: Door, claims: Option<&Claims>) -> Box<Record> {
    let mut record = Box::new(Record::new(door));
    if let Some(claims) = claims {
        record.actor = snapshot.workspace_of(claims).and_then(|workspace| workspace.spec.actor.clone());
        record.workspace = Some(claims.ws.clone());
        record.command = Some(claims.cmd.clone());
        record.session = claims.session.clone();
        record.traceparent = super::trace::current();
    }
    record
}

pub(super) fn record_for(context: &CallContext) -> Box<Record> {
    new_record(&context.generation.snapshot, context.door, Some(context.claims()))
}

/// Adds what is known before the decision, so that a refused call's record has it too.
pub(super) fn describe_call_request(record: &mut Record, context: &CallContext, request: &CallRequest) {
    match request {
        CallRequest::Raw(raw) => describe_request(record, &context.caller, &raw.request),
        CallRequest::Named(intent) => describe_ungranted(record, context, intent),
        CallRequest::Shaped(..) => {}
    }
}

pub(super) fn describe_decision(record: &mut Record, caller: &Caller, decision: &Decision) {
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
            Ok(Verdict::Hold(held)) => held.is_mutating(),
            _ => tool.kind.is_mutating(),
        };
        // A call that was held is decided again as it was stored, when nothing is left to drop.
        let dropped = dropped_names(decision).or_else(|| record.resource.shift_remove(DROPPED_WITHOUT));
        let call = decision.grant.as_ref().zip(decision.args.as_ref());
        record.resource = call.map(|(grant, args)| grant.connector.recorded_resource(tool, args)).unwrap_or_default();
        record.resource.extend(dropped.map(|names| (DROPPED_WITHOUT.to_string(), names)));
    }
    if let Ok(request) = decision.verdict.as_ref().map(Verdict::request) {
        describe_request(record, caller, request);
    }
}

/// These names are the guest's own, so each is cut to one short word.
fn dropped_names(decision: &Decision) -> Option<Value> {
    decision.dropped.first().filter(|_| decision.verdict.is_ok())?;
    let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"._-=…".contains(c);
    let each = decision.dropped.iter().map(|(opt_in, names)| {
        let words = names.iter().take(MAX_DROPPED_NAMES);
        let words = words.map(|name| shorten(name, MAX_DROPPED_NAME_BYTES).replace(is_odd, "?"));
        (opt_in.clone(), Value::from_iter(words.chain((names.len() > MAX_DROPPED_NAMES).then(|| "…".to_string()))))
    });
    Some(Value::Object(each.collect()))
}

/// Says whose answer let the request through, if it needed one.
pub(super) fn describe_consent(record: &mut Record, permit: &Permit) {
    if let Some(consent) = permit.consent() {
        (record.approval, record.decided_by) = (Some(consent.approval.clone()), consent.decided_by.clone());
    }
}

pub(super) fn describe_request(record: &mut Record, caller: &Caller, request: &Request) {
    let has_no_token = |text: &&str| !text.is_empty() && caller.find_token(text.as_bytes()).is_none();
    record.method.get_or_insert_with(|| request.method.as_str().into());
    record.host = Some(request.origin.authority());
    record.path = Some(&*request.path).filter(has_no_token).map(|path| shorten(path, MAX_PATH_BYTES).into());
}

/// Names the person who allowed or denied `origin` for this command, if anybody did.
pub(super) fn describe_host_rule(record: &mut Record, context: &CallContext, origin: &Origin) {
    let rule = policy::host_rule(context.authority(), context.claims(), origin);
    record.decided_by = rule.map(|rule| rule.decided_by.clone());
}

/// Names the tool of a call to a connector that the workspace has no grant for. Suggestions are made from such records.
fn describe_ungranted(record: &mut Record, context: &CallContext, intent: &Intent) {
    let authority = context.authority();
    let workspace = authority.workspaces.get(&context.claims().ws);
    if workspace.is_some_and(|workspace| !workspace.grants.contains_key(&intent.grant))
        && let Some(connector) = authority.connectors.get(&intent.grant)
        && let Some(tool) = connector.tools.get(&intent.tool)
    {
        (record.connector, record.tool) = (Some(connector.id.clone()), Some(tool.name.clone()));
        record.mutating = tool.kind.is_mutating();
    }
}
