//! The inbox of calls that wait for a person.

use askama::Template;
use axum::Json;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::json;

use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::{test_run, text};
use crate::admin::links::{approval_return_url, invalid_link};
use crate::admin::{AdminError, ApprovalView, Decision, Field, FieldKind, Paging, Result};
use crate::model::approval::{Approval, ApprovalState};
use crate::model::host_question::HostQuestion;
use crate::store::ApprovalFilter;

const MAX_PENDING_SHOWN: usize = 50;
const MAX_DECIDED_SHOWN: usize = 20;
/// Longer arguments are shown, and so can be approved, only on the approval's own page.
const MAX_INBOX_ARGUMENT_BYTES: usize = 16 << 10;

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
#[template(path = "approve.html")]
struct LinkInboxPage<'a> {
    layout: &'a Layout,
    cards: Vec<ApprovalCard>,
    has_more: bool,
    return_url: Option<String>,
}

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    layout: &'a Layout,
    card: ApprovalCard,
}

struct ApprovalCard {
    view: ApprovalView,
    connector_name: String,
    is_too_long: bool,
    /// The parts of the exact request, each with its heading. Empty unless it was asked for.
    exact: Vec<(&'static str, String)>,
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

/// One workspace's waiting calls, for the holder of its link. Questions about hosts are the operator's.
pub(super) async fn inbox_by_link(context: RequestContext) -> Result<Response> {
    let workspace = context.link_workspace.as_ref().ok_or_else(invalid_link)?;
    let (state, id) = (Some(ApprovalState::Pending), Some(workspace.id.clone()));
    let pending = ApprovalFilter { state, workspace: id, ..ApprovalFilter::default() };
    let page = context.admin.approvals(pending, Paging { limit: MAX_PENDING_SHOWN, ..Paging::default() }).await?;
    context.recheck_approval_link().await?;
    // A `run` with other files may have this id for another actor.
    let own = page.items.into_iter().filter(|view| view.approval.actor == workspace.spec.actor);
    let cards = own.map(|view| ApprovalCard::new(&context, view, MAX_INBOX_ARGUMENT_BYTES)).collect();
    let return_url = approval_return_url(context.fields.text("link"));
    render(LinkInboxPage { layout: &context.layout, cards, has_more: page.next.is_some(), return_url })
}

pub(super) async fn show(context: RequestContext) -> Result<Response> {
    let view = context.admin.approval(&context.path_params[0]).await?;
    let exact = if context.fields.text("exact").is_empty() { Vec::new() } else { view.exact_parts() };
    let card = ApprovalCard { exact, ..ApprovalCard::new(&context, view, usize::MAX) };
    render(ApprovalPage { layout: &context.layout, card })
}

/// Open pages poll this every few seconds, for the pending count and the inbox's version.
pub(super) async fn poll_status(context: RequestContext) -> Result<Response> {
    if context.headers.get(http::header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html")) {
        return Ok(axum::response::Redirect::to("/approvals").into_response());
    }
    let version = *context.admin.registry.approvals_version.borrow();
    Ok(Json(json!({"version": version, "pending": context.layout.pending})).into_response())
}

pub(super) async fn decide(context: RequestContext) -> Result<Response> {
    let answer = context.fields.text("decision");
    if !["approve", "send", "command", "deny"].contains(&answer) {
        return Err(AdminError::invalid("`decision` must be `approve`, `send`, `command` or `deny`"));
    }
    let reason = context.fields.non_empty("reason");
    let decision = Decision { by: None, reason, run: answer == "send", for_command: answer == "command" };
    let view =
        context.admin.decide_approval(&context.author, &context.path_params[0], answer != "deny", decision).await?;
    let notice = match answer {
        "deny" => "denied",
        // The write did not succeed, or has not finished. The approval's own page shows the outcome.
        "send" if view.approval.result.as_ref().is_none_or(|result| result.outcome != "ok") => {
            return redirect_with_notice(&context.layout.approvals_url(&view.approval.id), "");
        }
        "send" => "sent",
        _ if !view.guest_waiting => "approved-unsent",
        "command" => "approved-for-command",
        _ => "approved",
    };
    redirect_with_notice(&context.layout.approvals_url(""), notice)
}

impl ApprovalCard {
    fn new(context: &RequestContext, mut view: ApprovalView, max_bytes: usize) -> Self {
        if context.layout.is_by_link() {
            // These are for the operator.
            view.approval.credential = None;
            view.approval.result.iter_mut().for_each(|result| result.message = None);
        }
        let bytes: usize = view.description.content.iter().map(|field| field.name.len() + field.value.len()).sum();
        let generation = context.admin.registry.current();
        let connector = generation.snapshot.authority.connectors.get(&view.approval.connector);
        let connector_name = connector.map_or(&view.approval.connector, |connector| &connector.name).clone();
        Self { view, connector_name, is_too_long: bytes > max_bytes, exact: Vec::new() }
    }

    /// The fields that are shown at once, or those that are folded away.
    fn fields(&self, is_folded: bool) -> Vec<&Field> {
        self.view.description.content.iter().filter(|field| is_everyday_header(field) == is_folded).collect()
    }

    fn request_line(&self) -> Option<String> {
        let (method, url) = self.view.method.as_ref().zip(self.view.url.as_ref()).filter(|_| !self.is_too_long)?;
        Some(format!("{method} {url}"))
    }

    fn is_pending(&self) -> bool {
        self.view.approval.is(ApprovalState::Pending, Timestamp::now())
    }

    fn is_unsent(&self) -> bool {
        self.view.approval.is(ApprovalState::Approved, Timestamp::now())
            && self.view.approval.run.is_none()
            && !self.view.unreadable
    }

    /// No guest will retry a test run, so approving one must also send it.
    fn is_test_run(&self) -> bool {
        self.view.approval.session.as_deref() == Some(test_run::TEST_RUN_SESSION)
    }

    fn prefers_sending(&self) -> bool {
        self.view.can_run && (self.is_test_run() || !self.view.guest_waiting)
    }

    fn command_offer(&self) -> Option<&str> {
        self.view.description.for_command.as_deref().filter(|_| !self.is_test_run())
    }
}

/// Shown so that the string `7` can be told from the number.
fn kind_label(field: &Field) -> &'static str {
    match field.kind {
        FieldKind::Text if field.value.is_empty() && field.note.is_none() => "empty text",
        FieldKind::Text => "text",
        FieldKind::Number => "number",
        FieldKind::Json => "JSON",
        FieldKind::Header => "header",
        FieldKind::Diff => "",
    }
}

/// Any other header could change what the request does, so it stays in sight.
fn is_everyday_header(Field { name, kind, .. }: &Field) -> bool {
    *kind == FieldKind::Header
        && (["accept", "content-type", "idempotency-key"].contains(&name.as_str())
            || ["user-agent", "-version", "-telemetry"].iter().any(|end| name.ends_with(end)))
}

fn is_wide(field: &Field) -> bool {
    field.value.contains('\n')
}

/// Each line, with its CSS class.
fn diff_lines(field: &Field) -> impl Iterator<Item = (&'static str, &str)> {
    field.value.split_inclusive('\n').map(|line| match line.bytes().next() {
        Some(b'+') => ("added", line),
        Some(b'-') => ("removed", line),
        _ => ("", line),
    })
}
