use std::process::ExitCode;

use anyhow::{Context as _, Result};
use indexmap::IndexMap;
use serde::Serialize;

use super::{Context, find_workspace, output};
use crate::connector::Request;
use crate::credential::masked;
use crate::model::json::parse_strict;
use crate::model::text::visible;
use crate::model::workspace::Mode;
use crate::policy::{self, Caller, Claims, Intent, Verdict};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    workspace: String,
    #[arg(long)]
    mode: Option<Mode>,
    connector: String,
    tool: String,
    /// The arguments, as a JSON object
    #[arg(default_value = "{}")]
    args: String,
}

#[derive(Serialize)]
struct Explanation {
    decision: &'static str,
    code: Option<&'static str>,
    reason: String,
    hint: Option<String>,
    request: Option<Shown>,
}

#[derive(Serialize)]
struct Shown {
    method: String,
    url: String,
    headers: IndexMap<String, String>,
    body: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let snapshot = context.load()?;
    let ws = find_workspace(&snapshot, &args.workspace)?.id.clone();
    let caller = Caller { claims: Claims { ws, mode: args.mode, ..Claims::default() }, signature: None };
    let arguments = parse_strict(args.args.as_bytes()).context("the arguments are not acceptable JSON")?;
    let decision = policy::decide(
        &snapshot.authority,
        &caller,
        Intent { grant: args.connector, tool: args.tool, args: arguments },
    );

    let request = match (&decision.verdict, &decision.grant) {
        (Ok(verdict), Some(grant)) if grant.account().is_none() && !grant.auth().needs_credential() => {
            Some(verdict.request().clone())
        }
        (Ok(verdict), Some(grant)) => Some(masked(grant.auth(), verdict.request())?),
        _ => None,
    };
    let (status, outcome, reason) = match &decision.verdict {
        Ok(Verdict::Send(permit)) if permit.is_mutating() => (0, "allowed", "it writes, and its grant is autonomous"),
        Ok(Verdict::Send(_)) => (0, "allowed", "it is granted, and only reads"),
        Ok(Verdict::Mock(_)) => (0, "allowed", "it is granted; in mock mode it is answered from its example"),
        Ok(Verdict::Hold(_)) => (4, "needs_approval", "it writes, and its grant is not autonomous"),
        Err(refusal) => (3, "refused", refusal.message.as_str()),
    };
    let refusal = decision.verdict.as_ref().err();
    let explanation = Explanation {
        decision: outcome,
        code: refusal.map(|refusal| refusal.code.as_str()),
        reason: reason.into(),
        hint: refusal.map(|refusal| refusal.hint.clone()),
        request: request.as_ref().map(show),
    };
    if context.json { output::json(&explanation) } else { print(&explanation) }?;
    Ok(ExitCode::from(status))
}

fn show(request: &Request) -> Shown {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Shown {
        method: request.method.to_string(),
        url: request.url(),
        headers: request.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect(),
        body: (!request.body.is_empty()).then(|| text(&request.body)),
    }
}

fn print(Explanation { decision, code, reason, hint, request }: &Explanation) -> std::io::Result<()> {
    let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
    let mut lines = vec![format!("{}{code}: {reason}", decision.replace('_', " "))];
    lines.extend(hint.iter().map(|hint| format!("hint: {hint}")));
    if let Some(Shown { method, url, headers, body }) = request {
        lines.push(format!("\n{method} {url}"));
        lines.extend(headers.iter().map(|(name, value)| format!("{name}: {value}")));
        lines.extend(body.iter().map(|body| format!("\n{body}")));
    }
    lines.join("\n").lines().try_for_each(|line| output::line(visible(line)))
}
