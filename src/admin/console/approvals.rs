//! The inbox of writes that wait for a person.

use askama::Template;
use axum::Json;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::activity::CallRow;
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::{test_run, text};
use crate::admin::{AdminError, ApprovalView, Decision, Paging, Result};
use crate::model::approval::{Approval, ApprovalState};
use crate::model::host_question::HostQuestion;
use crate::model::stored_json;
use crate::store::ApprovalFilter;

const MAX_PENDING_SHOWN: usize = 50;
const MAX_DECIDED_SHOWN: usize = 20;
/// Longer arguments are shown, and so can be approved, only on the approval's own page.
const MAX_INBOX_ARGUMENT_BYTES: usize = 16 << 10;
/// Indenting deeper JSON could make it a hundred times as long.
const MAX_INDENTED_DEPTH: usize = 12;

#[derive(Template)]
#[template(path = "approvals.html")]
struct InboxPage<'a> {
    layout: &'a Layout,
    version: i64,
    questions: Vec<HostQuestion>,
    cards: Vec<ApprovalCard>,
    has_more: bool,
    decided: Vec<Approval>,
}

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    layout: &'a Layout,
    card: ApprovalCard,
}

struct ApprovalCard {
    approval: Approval,
    connector_name: String,
    /// Method and URL.
    target: Option<String>,
    arguments: Vec<ArgumentRow>,
    is_too_long: bool,
    has_hidden: bool,
    is_unreadable: bool,
    reads: Vec<CallRow>,
    read_count: u32,
}

struct ArgumentRow {
    name: String,
    /// The value's type, shown so that the string `7` can be told from the number.
    kind: &'static str,
    value: String,
}

pub(super) async fn inbox(context: RequestContext) -> Result<Response> {
    let version = *context.admin.registry.approvals_version.borrow();
    let pending = ApprovalFilter { state: Some(ApprovalState::Pending), ..ApprovalFilter::default() };
    let page = context.admin.approvals(pending, Paging { limit: MAX_PENDING_SHOWN, ..Paging::default() }).await?;
    let decided = context.admin.registry.reader.run(|store| store.decided_approvals(MAX_DECIDED_SHOWN)).await?;
    let cards =
        page.items.into_iter().map(|view| ApprovalCard::new(&context, view, MAX_INBOX_ARGUMENT_BYTES)).collect();
    let questions = context.admin.host_questions(None).await?;
    render(InboxPage { layout: &context.layout, version, questions, cards, has_more: page.next.is_some(), decided })
}

pub(super) async fn show(context: RequestContext) -> Result<Response> {
    let view = context.admin.approval(&context.path_params[0]).await?;
    render(ApprovalPage { layout: &context.layout, card: ApprovalCard::new(&context, view, usize::MAX) })
}

/// Open pages poll this every few seconds, for the pending count and the inbox's version.
pub(super) async fn poll_status(context: RequestContext) -> Result<Response> {
    let version = *context.admin.registry.approvals_version.borrow();
    Ok(Json(json!({"version": version, "pending": context.layout.pending})).into_response())
}

pub(super) async fn decide(context: RequestContext) -> Result<Response> {
    let (approve, run, notice) = match context.fields.text("decision") {
        "approve" => (true, false, "approved"),
        "send" => (true, true, "sent"),
        "deny" => (false, false, "denied"),
        _ => return Err(AdminError::invalid("`decision` must be `approve`, `send` or `deny`")),
    };
    let decision = Decision { by: None, reason: context.fields.non_empty("reason"), run };
    let approval =
        context.admin.decide_approval(&context.author, &context.path_params[0], approve, decision).await?.approval;
    if run && approval.result.is_none_or(|result| result.outcome != "ok") {
        // The write did not succeed, or has not finished. The approval's own page shows the outcome.
        return redirect_with_notice(&format!("/approvals/{}", approval.id), "");
    }
    redirect_with_notice("/approvals", notice)
}

impl ApprovalCard {
    fn new(context: &RequestContext, view: ApprovalView, max_bytes: usize) -> Self {
        let given = view.args.iter().filter_map(Value::as_object).flatten();
        let mut arguments: Vec<_> = given.map(|(name, value)| ArgumentRow::new(name, value)).collect();
        arguments.extend(view.headers.into_iter().map(|(name, value)| ArgumentRow { name, kind: "header", value }));
        let body = view.encoded_body.map(|value| ArgumentRow { name: "encoded body".into(), kind: "base64", value });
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
            has_hidden: arguments.iter().any(|ArgumentRow { name, value, .. }| {
                name.contains(text::is_invisible) || value.contains(text::is_invisible)
            }),
            reads: view.read_before.iter().map(CallRow::new).collect(),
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
        self.approval.session.as_deref() == Some(test_run::TEST_RUN_SESSION)
    }
}

impl ArgumentRow {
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
