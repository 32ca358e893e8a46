//! The test-run page, which calls one granted tool. The call takes the normal path, through the door `console`.

use std::pin::pin;
use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;

use super::grant_context::GrantContext;
use super::page::{Layout, render};
use super::request_context::RequestContext;
use super::test_form::{self, ArgumentInput};
use super::text;
use crate::admin::{AdminError, Result};
use crate::connector::Tool;
use crate::credential::masked_request;
use crate::gateway::{MAY_HAVE_WRITTEN, Reply};
use crate::model::new_id;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::text::quote;
use crate::model::workspace::Mode;
use crate::policy::{Caller, Claims, Grant, Intent};

/// The `session` of every test run. An approval is valid only in its session, so no agent can use a test run's.
pub(super) const TEST_RUN_SESSION: &str = "console";
const MAX_SHOWN_BYTES: usize = 256 << 10;

#[derive(Template)]
#[template(path = "test_run.html")]
struct TestRunPage<'a> {
    layout: &'a Layout,
    subject: &'a GrantContext,
    tools: Vec<&'a Arc<Tool>>,
    tool: Option<&'a Arc<Tool>>,
    inputs: Vec<ArgumentInput>,
    accepts_extra_arguments: bool,
    is_connected: bool,
    is_autonomous: bool,
    run: Option<TestRun>,
}

struct TestRun {
    is_live: bool,
    command: String,
    /// The compiled request as text, with its secrets masked.
    request: Option<String>,
    result: Result<TestResponse, Refusal>,
}

struct TestResponse {
    status: u16,
    outcome: &'static str,
    body: String,
    is_truncated: bool,
}

pub(super) async fn show(context: RequestContext) -> Result<Response> {
    render_page(&context, &GrantContext::from_path(&context).await?, None)
}

pub(super) async fn run(context: RequestContext) -> Result<Response> {
    let (subject, name) = (GrantContext::from_path(&context).await?, context.fields.text("tool"));
    let tool = subject.connector.tools.get(name).ok_or_else(|| AdminError::not_found("tool", name))?;
    let (args, is_live) = (test_form::parse_arguments(tool, &context.fields)?, context.fields.text("mode") == "live");
    if is_live && !is_connected(&subject)? {
        return Err(AdminError::conflict(
            "this grant is not connected, so it can only be run as a mock",
            "Connect it first.",
        ));
    }
    if is_live && !context.fields.has("consent") {
        return Err(AdminError::new(
            422,
            "invalid_args",
            "a live run needs your consent",
            "Tick the box, or run it as a mock.",
        ));
    }
    let claims = Claims {
        ws: subject.workspace.clone(),
        cmd: new_id("test"),
        exp: Timestamp::now().as_second() as f64 + 1.0,
        mode: Some(if is_live { Mode::Live } else { Mode::Mock }),
        session: Some(TEST_RUN_SESSION.into()),
        ..Claims::default()
    };
    let claims = claims.issued_for(&*context.admin.find_workspace(&subject.workspace)?, Timestamp::now());
    let (caller, gateway) = (Arc::new(Caller { claims, signature: None }), &context.console.gateway);
    let intent = || Intent { grant: subject.spec.id().into(), tool: name.into(), args: args.clone() };
    let call_context = gateway.context_for(Door::Console, caller.clone());
    let authority = call_context.authority();
    let (ask, _) = gateway.workers.shape(authority, &caller, intent().into(), std::future::pending()).await;
    let decision = ask.decide(authority, &caller);
    let request = decision
        .grant
        .zip(decision.verdict.ok())
        .and_then(|(grant, verdict)| format_request(&grant, verdict.request()));
    // A held write does not wait here: it is sent from the inbox.
    let result = match gateway.call(call_context, intent(), pin!(async {})).await {
        Ok(reply) => read_response(reply).await,
        Err(refused) => Err(refused.refusal),
    };
    render_page(&context, &subject, Some(TestRun { is_live, command: caller.claims.cmd.clone(), request, result }))
}

fn render_page(context: &RequestContext, subject: &GrantContext, run: Option<TestRun>) -> Result<Response> {
    let grant = &subject.saved()?.0;
    let mut tools: Vec<_> = grant.usable_tools().map(|(tool, _)| tool).collect();
    tools.retain(|tool| tool.dialect.required_client().is_none());
    tools.sort_by_key(|tool| tool.kind.is_mutating());
    let wanted = context.fields.text("tool");
    let tool = tools.iter().find(|tool| tool.name == wanted).copied();
    if tool.is_none() && run.is_none() && !wanted.is_empty() {
        let hint = "It is not granted, a limit rules it out, or it needs a client of its own.";
        return Err(AdminError::conflict(format!("{} cannot be run here", quote(wanted)), hint));
    }
    let tool = tool.or(tools.first().copied());
    render(TestRunPage {
        layout: &context.layout,
        inputs: tool.map(|tool| test_form::inputs(tool, run.as_ref().map(|_| &context.fields))).unwrap_or_default(),
        accepts_extra_arguments: tool.is_some_and(|tool| tool.input.allows_undeclared()),
        is_connected: is_connected(subject)?,
        is_autonomous: tool.and_then(|tool| grant.terms(&tool.name)).is_some_and(|terms| terms.autonomous.is_full()),
        subject,
        tools,
        tool,
        run,
    })
}

impl TestRunPage<'_> {
    /// The index from which trailing optional arguments are collapsed, if there are many, to keep the buttons visible.
    fn first_collapsed(&self) -> Option<usize> {
        let optional = self.inputs.iter().rev().take_while(|input| !input.required && input.value.is_empty()).count();
        (optional > 3).then(|| self.inputs.len() - optional)
    }
}

impl TestRun {
    fn may_have_written(&self) -> bool {
        self.result.as_ref().is_err_and(|refusal| refusal.hint == MAY_HAVE_WRITTEN)
    }
}

fn is_connected(subject: &GrantContext) -> Result<bool> {
    Ok(subject.saved()?.0.is_active(Mode::Live))
}

fn format_request(grant: &Grant, request: &Request) -> Option<String> {
    let request = masked_request(grant, request).ok()?;
    let mut lines = vec![format!("{} {}", request.method, request.url())];
    lines.extend(
        request.headers.iter().map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))),
    );
    lines.extend((!request.body.is_empty()).then(|| format!("\n{}", String::from_utf8_lossy(&request.body))));
    Some(lines.join("\n"))
}

async fn read_response(mut reply: Reply) -> Result<TestResponse, Refusal> {
    let mut body = Vec::new();
    while body.len() <= MAX_SHOWN_BYTES
        && let Some(piece) = reply.next().await?
    {
        body.extend_from_slice(&piece);
    }
    let is_truncated = body.len() > MAX_SHOWN_BYTES;
    body.truncate(MAX_SHOWN_BYTES);
    let body = text::readable_body(&String::from_utf8_lossy(&body));
    Ok(TestResponse { status: reply.status.as_u16(), outcome: reply.outcome.as_str(), body, is_truncated })
}
