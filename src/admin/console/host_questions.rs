//! The inbox's questions about hosts that are not allowed.

use axum::response::{IntoResponse, Response};
use http::StatusCode;

use super::page::redirect_with_notice;
use super::request_context::RequestContext;
use crate::admin::{AdminError, Result};

/// An open inbox posts this every few seconds.
pub(super) async fn follow(context: RequestContext) -> Result<Response> {
    context.admin.renew_follower(None).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn answer(context: RequestContext) -> Result<Response> {
    let (is_allowed, notice) = match context.fields.text("decision") {
        "allow" => (true, "host_allowed"),
        "deny" => (false, "denied"),
        _ => return Err(AdminError::invalid("`decision` must be `allow` or `deny`")),
    };
    let reason = context.fields.non_empty("reason");
    context.admin.answer_host_question(&context.author, &context.path_params[0], is_allowed, reason).await?;
    redirect_with_notice("/approvals", notice)
}
