//! The test-run page, which calls one granted tool. The call takes the normal path, through the door `console`.

use std::pin::pin;
use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use serde_json::Value;

use super::grant_context::Subject;
use super::page::{Frame, render};
use super::test_form::{self, Input};
use super::text;
use super::visit::Visit;
use crate::admin::readiness::Readiness;
use crate::admin::{AdminError, Result};
use crate::connector::{Request, Tool};
use crate::credential::masked;
use crate::gateway::Reply;
use crate::model::new_id;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::model::text::quote;
use crate::model::workspace::Mode;
use crate::policy::{Caller, Claims, Grant, Intent};

/// The `session` of every test run. An approval is valid only in its session, so no agent can use a test run's.
pub(super) const SESSION: &str = "console";
const LONGEST_SHOWN: usize = 256 << 10;

#[derive(Template)]
#[template(path = "test_run.html")]
struct Page<'a> {
    frame: &'a Frame,
    subject: &'a Subject,
    tools: Vec<&'a Arc<Tool>>,
    tool: Option<&'a Arc<Tool>>,
    inputs: Vec<Input>,
    takes_others: bool,
    is_connected: bool,
    is_autonomous: bool,
    run: Option<Run>,
}

struct Run {
    is_live: bool,
    command: String,
    /// The compiled request as text, with its secrets masked.
    request: Option<String>,
    result: Result<Answered, Refusal>,
}

struct Answered {
    status: u16,
    outcome: &'static str,
    body: String,
    is_truncated: bool,
}

pub(super) async fn show(context: Visit) -> Result<Response> {
    page(&context, &Subject::of_path(&context).await?, None)
}

pub(super) async fn run(context: Visit) -> Result<Response> {
    let (subject, name) = (Subject::of_path(&context).await?, context.fields.text("tool"));
    let tool = subject.connector.tools.get(name).ok_or_else(|| AdminError::not_found("tool", name))?;
    let (args, is_live) = (test_form::arguments(tool, &context.fields)?, context.fields.text("mode") == "live");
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
        session: Some(SESSION.into()),
        ..Claims::default()
    };
    let claims = claims.issued_for(&*context.admin.find_workspace(&subject.workspace)?, Timestamp::now());
    let (caller, gateway) = (Arc::new(Caller { claims, signature: None }), &context.console.gateway);
    let intent = || Intent { grant: subject.spec.id().into(), tool: name.into(), args: args.clone() };
    let call_context = gateway.context_for(Door::Console, caller.clone());
    let authority = call_context.authority();
    let (ask, _) = gateway.workers.shape(authority, &caller, intent().into(), std::future::pending()).await;
    let decision = ask.decide(authority, &caller);
    let request =
        decision.grant.zip(decision.verdict.ok()).and_then(|(grant, verdict)| written_out(&grant, verdict.request()));
    // A held write does not wait here: it is sent from the inbox.
    let result = match gateway.call(call_context, intent(), pin!(async {})).await {
        Ok(reply) => read(reply).await,
        Err(refused) => Err(refused.refusal),
    };
    page(&context, &subject, Some(Run { is_live, command: caller.claims.cmd.clone(), request, result }))
}

fn page(context: &Visit, subject: &Subject, run: Option<Run>) -> Result<Response> {
    let grant = &subject.saved()?.0;
    let mut tools: Vec<_> = grant.usable_tools().map(|(tool, _)| tool).collect();
    tools.retain(|tool| tool.dialect.own_client().is_none());
    tools.sort_by_key(|tool| tool.kind.is_mutating());
    let wanted = context.fields.text("tool");
    let tool = tools.iter().find(|tool| tool.name == wanted).copied();
    if tool.is_none() && run.is_none() && !wanted.is_empty() {
        let hint = "It is not granted, a limit rules it out, or it needs a client of its own.";
        return Err(AdminError::conflict(format!("{} cannot be run here", quote(wanted)), hint));
    }
    let tool = tool.or(tools.first().copied());
    render(Page {
        frame: &context.frame,
        inputs: tool.map(|tool| test_form::inputs(tool, run.as_ref().map(|_| &context.fields))).unwrap_or_default(),
        takes_others: tool.is_some_and(|tool| test_form::takes_others(tool)),
        is_connected: is_connected(subject)?,
        is_autonomous: tool.and_then(|tool| grant.terms(&tool.name)).is_some_and(|terms| terms.autonomous),
        subject,
        tools,
        tool,
        run,
    })
}

impl Page<'_> {
    /// The index from which trailing optional arguments are collapsed, if there are many, to keep the buttons visible.
    fn first_folded(&self) -> Option<usize> {
        let optional = self.inputs.iter().rev().take_while(|input| !input.required && input.value.is_empty()).count();
        (optional > 3).then(|| self.inputs.len() - optional)
    }
}

fn is_connected(subject: &Subject) -> Result<bool> {
    Ok(subject.saved()?.1.status.readiness == Readiness::Connected)
}

fn written_out(grant: &Grant, request: &Request) -> Option<String> {
    let request = masked(grant, request).ok()?;
    let mut lines = vec![format!("{} {}", request.method, request.url())];
    lines.extend(
        request.headers.iter().map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))),
    );
    lines.extend((!request.body.is_empty()).then(|| format!("\n{}", String::from_utf8_lossy(&request.body))));
    Some(lines.join("\n"))
}

async fn read(mut reply: Reply) -> Result<Answered, Refusal> {
    let mut body = Vec::new();
    while body.len() <= LONGEST_SHOWN
        && let Some(piece) = reply.next().await?
    {
        body.extend_from_slice(&piece);
    }
    let is_truncated = body.len() > LONGEST_SHOWN;
    body.truncate(LONGEST_SHOWN);
    let body = match serde_json::from_slice::<Value>(&body) {
        Ok(json) => format!("{json:#}"),
        Err(_) => String::from_utf8_lossy(&body).replace("\r\n", "\n"),
    };
    Ok(Answered { status: reply.status.as_u16(), outcome: reply.outcome.as_str(), body, is_truncated })
}
