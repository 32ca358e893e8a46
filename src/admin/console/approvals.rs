//! The inbox of writes that wait for a person.

use askama::Template;
use axum::Json;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::activity::CallLine;
use super::page::{Frame, done, render};
use super::visit::Visit;
use super::{test_run, text};
use crate::admin::{AdminError, ApprovalView, Decision, Paging, Result};
use crate::model::approval::{Approval, ApprovalState};
use crate::model::stored_json;
use crate::store::ApprovalFilter;

const PENDING_SHOWN: usize = 50;
const DECIDED_SHOWN: usize = 20;
/// Longer arguments are shown, and so can be approved, only on the approval's own page.
const LONGEST_IN_INBOX: usize = 16 << 10;
/// Indenting deeper JSON could make it a hundred times as long.
const MAX_INDENTED_DEPTH: usize = 12;

#[derive(Template)]
#[template(path = "approvals.html")]
struct Inbox<'a> {
    frame: &'a Frame,
    version: i64,
    cards: Vec<Card>,
    has_more: bool,
    decided: Vec<Approval>,
}

#[derive(Template)]
#[template(path = "approval.html")]
struct Single<'a> {
    frame: &'a Frame,
    card: Card,
}

struct Card {
    approval: Approval,
    connector_name: String,
    /// Method and URL.
    target: Option<String>,
    arguments: Vec<Argument>,
    is_too_long: bool,
    has_hidden: bool,
    is_unreadable: bool,
    reads: Vec<CallLine>,
    read_count: u32,
}

struct Argument {
    name: String,
    /// The value's type, shown so that the string `7` can be told from the number.
    kind: &'static str,
    value: String,
}

pub(super) async fn inbox(context: Visit) -> Result<Response> {
    let version = *context.admin.registry.approvals_version.borrow();
    let pending = ApprovalFilter { state: Some(ApprovalState::Pending), ..ApprovalFilter::default() };
    let page = context.admin.approvals(pending, Paging { limit: PENDING_SHOWN, ..Paging::default() }).await?;
    let decided = context.admin.registry.reader.run(|store| store.decided_approvals(DECIDED_SHOWN)).await?;
    let cards = page.items.into_iter().map(|view| Card::new(&context, view, LONGEST_IN_INBOX)).collect();
    render(Inbox { frame: &context.frame, version, cards, has_more: page.next.is_some(), decided })
}

pub(super) async fn one(context: Visit) -> Result<Response> {
    let view = context.admin.approval(&context.ids[0]).await?;
    render(Single { frame: &context.frame, card: Card::new(&context, view, usize::MAX) })
}

/// Open pages poll this every few seconds, for the pending count and the inbox's version.
pub(super) async fn pulse(context: Visit) -> Result<Response> {
    let version = *context.admin.registry.approvals_version.borrow();
    Ok(Json(json!({"version": version, "pending": context.frame.pending})).into_response())
}

pub(super) async fn decide(context: Visit) -> Result<Response> {
    let (approve, run, notice) = match context.fields.text("decision") {
        "approve" => (true, false, "approved"),
        "send" => (true, true, "sent"),
        "deny" => (false, false, "denied"),
        _ => return Err(AdminError::invalid("`decision` must be `approve`, `send` or `deny`")),
    };
    let decision = Decision { by: None, reason: context.fields.filled("reason"), run };
    let approval = context.admin.decide(&context.author, &context.ids[0], approve, decision).await?.approval;
    if run && approval.result.is_none_or(|result| result.outcome != "ok") {
        // The write did not succeed, or has not finished. The approval's own page shows the outcome.
        return done(&format!("/approvals/{}", approval.id), "");
    }
    done("/approvals", notice)
}

impl Card {
    fn new(context: &Visit, view: ApprovalView, max_bytes: usize) -> Self {
        let given = view.args.iter().filter_map(Value::as_object).flatten();
        let mut arguments: Vec<_> = given.map(|(name, value)| Argument::new(name, value)).collect();
        arguments.extend(view.headers.into_iter().map(|(name, value)| Argument { name, kind: "header", value }));
        let body = view.encoded_body.map(|value| Argument { name: "encoded body".into(), kind: "base64", value });
        arguments.extend(body);
        let is_too_long =
            arguments.iter().map(|argument| argument.name.len() + argument.value.len()).sum::<usize>() > max_bytes;
        if is_too_long {
            arguments.clear();
        }
        let (approval, generation) = (view.approval, context.admin.registry.current());
        let connector = generation.snapshot.authority.connectors.get(&approval.connector);
        Self {
            is_unreadable: view.unreadable,
            connector_name: connector.map_or(&approval.connector, |connector| &connector.name).clone(),
            target: view.method.zip(view.url).filter(|_| !is_too_long).map(|(method, url)| format!("{method} {url}")),
            has_hidden: arguments
                .iter()
                .any(|Argument { name, value, .. }| name.contains(text::is_unseen) || value.contains(text::is_unseen)),
            reads: view.read_before.iter().map(CallLine::new).collect(),
            read_count: view.read_before_count,
            approval,
            arguments,
            is_too_long,
        }
    }

    fn is_pending(&self) -> bool {
        self.approval.is(ApprovalState::Pending, Timestamp::now())
    }

    fn is_unsent(&self) -> bool {
        self.approval.is(ApprovalState::Approved, Timestamp::now())
            && self.approval.run.is_none()
            && !self.is_unreadable
    }

    /// No guest will retry a test run, so approving one must also send it.
    fn is_test_run(&self) -> bool {
        self.approval.session.as_deref() == Some(test_run::SESSION)
    }
}

impl Argument {
    fn new(name: &str, value: &Value) -> Self {
        let kind = match value {
            Value::String(text) if text.is_empty() => "empty text",
            Value::String(_) => "text",
            Value::Number(_) => "number",
            Value::Array(_) => "list",
            Value::Object(_) => "object",
            Value::Bool(_) | Value::Null => "JSON",
        };
        let json = || match value.to_string() {
            text if stored_json::depth(&text) > MAX_INDENTED_DEPTH => text,
            _ => format!("{value:#}"),
        };
        Self { name: name.into(), kind, value: value.as_str().map_or_else(json, String::from) }
    }
}
