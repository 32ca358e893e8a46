//! The inbox of calls that wait for a person.

use askama::Template;
use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::approval_card::{ApprovalCard, diff_lines, is_wide, kind_label};
use super::decided::Decided;
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::text;
use crate::admin::links::{approval_return_url, invalid_link};
use crate::admin::{AdminError, Decision, FieldKind, Paging, Result};
use crate::model::approval::ApprovalState;
use crate::model::host_question::HostQuestion;
use crate::store::ApprovalFilter;

const MAX_PENDING_SHOWN: usize = 50;

#[derive(Template)]
#[template(path = "approvals.html")]
struct InboxPage<'a> {
    layout: &'a Layout,
    questions: Vec<HostQuestion>,
    cards: Vec<ApprovalCard>,
    has_more: bool,
    decided: Decided,
}

#[derive(Template)]
#[template(path = "approve.html")]
struct LinkInboxPage<'a> {
    layout: &'a Layout,
    cards: Vec<ApprovalCard>,
    decided: Decided,
    has_more: bool,
    return_url: Option<String>,
}

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    layout: &'a Layout,
    card: ApprovalCard,
}

pub(super) async fn inbox(context: RequestContext) -> Result<Response> {
    let pending = ApprovalFilter { state: Some(ApprovalState::Pending), ..ApprovalFilter::default() };
    let page = context.admin.approvals(pending, Paging { limit: MAX_PENDING_SHOWN, ..Paging::default() }).await?;
    let (cards, decided) = (ApprovalCard::for_inbox(&context, page.items).await?, Decided::load(&context).await?);
    let questions = context.admin.host_questions(None).await?;
    render(InboxPage { layout: &context.layout, questions, cards, has_more: page.next.is_some(), decided })
}

/// One workspace's waiting calls, for the holder of its link. Questions about hosts are the operator's.
pub(super) async fn inbox_by_link(context: RequestContext) -> Result<Response> {
    let workspace = context.link_workspace.as_ref().ok_or_else(invalid_link)?;
    let (state, id) = (Some(ApprovalState::Pending), Some(workspace.id.clone()));
    let pending = ApprovalFilter { state, workspace: id, ..ApprovalFilter::default() };
    let page = context.admin.approvals(pending, Paging { limit: MAX_PENDING_SHOWN, ..Paging::default() }).await?;
    let decided = Decided::load(&context).await?;
    context.recheck_approval_link().await?;
    // A `run` with other files may have this id for another actor.
    let own = page.items.into_iter().filter(|view| view.approval.actor == workspace.spec.actor);
    let cards = ApprovalCard::for_inbox(&context, own.collect()).await?;
    let return_url = approval_return_url(context.fields.text("link"));
    render(LinkInboxPage { layout: &context.layout, cards, decided, has_more: page.next.is_some(), return_url })
}

pub(super) async fn show(context: RequestContext) -> Result<Response> {
    let mut card = ApprovalCard::load(&context, &context.path_params[0]).await?;
    if !context.fields.text("exact").is_empty() {
        card.exact = card.view.exact_parts();
    }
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
    if answer != "deny"
        && let Some(obstacle) = ApprovalCard::load(&context, &context.path_params[0]).await?.obstacle
    {
        return Err(AdminError::conflict(format!("this cannot be sent now: {obstacle}"), "Nothing was changed."));
    }
    let reason = context.fields.non_empty("reason");
    let decision = Decision { by: None, reason, run: answer == "send", for_command: answer == "command" };
    let view =
        context.admin.decide_approval(&context.author, &context.path_params[0], answer != "deny", decision).await?;
    let notice = match answer {
        "deny" => "denied",
        // The write did not succeed, or has not finished. The page says which.
        "send" if view.approval.result.as_ref().is_none_or(|result| result.outcome != "ok") => "",
        "send" => "sent",
        _ if !view.guest_waiting => "approved-unsent",
        "command" => "approved-for-command",
        _ => "approved",
    };
    redirect_with_notice(&context.layout.approvals_url(&view.approval.id), notice)
}
