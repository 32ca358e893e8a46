//! `keyhatch explain`: shows the decision on a call and the request that it would make, without sending it.

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use indexmap::IndexMap;
use serde::Serialize;

use super::context::{Context, find_workspace};
use super::output;
use crate::credential::masked_request;
use crate::gateway::Workers;
use crate::model::host::Origin;
use crate::model::json::parse_strict;
use crate::model::notation::{Method, Notation};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::text::visible;
use crate::model::workspace::Mode;
use crate::policy::{
    self, Authority, CallRequest, Caller, Claims, Decision, HoldReason, Intent, RawRequest, RequestClass, Verdict,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    workspace: String,
    #[arg(long)]
    mode: Option<Mode>,
    /// A target of the token; give the flag again for more. `.` is this folder's `origin`
    #[arg(long = "target", value_name = "CONNECTOR:VALUE")]
    targets: Vec<String>,
    /// A raw HTTP request, in place of a connector and a tool
    #[arg(long, value_name = "\"METHOD URL\"", conflicts_with = "connector")]
    request: Option<String>,
    /// That request's body
    #[arg(long, requires = "request", conflicts_with = "connector")]
    body: Option<String>,
    #[arg(required_unless_present = "request")]
    connector: Option<String>,
    #[arg(required_unless_present = "request")]
    tool: Option<String>,
    /// The arguments, as a JSON object
    #[arg(default_value = "{}")]
    args: String,
}

#[derive(Serialize)]
struct Explanation {
    decision: &'static str,
    code: Option<&'static str>,
    reason: String,
    /// The tool that the call or request matched.
    tool: Option<String>,
    hint: Option<String>,
    request: Option<RequestView>,
}

#[derive(Serialize)]
struct RequestView {
    method: String,
    url: String,
    headers: IndexMap<String, String>,
    body: Option<String>,
}

pub fn run(context: &Context, mut args: Args) -> Result<ExitCode> {
    let snapshot = context.load()?;
    let workspace = find_workspace(&snapshot, &args.workspace)?;
    super::targets::resolve(&mut args.targets, workspace.grants.values().map(|grant| &*grant.connector))?;
    args.targets.iter().try_for_each(|entry| workspace.check_target(entry)).map_err(anyhow::Error::msg)?;
    let claims = Claims { ws: workspace.id.clone(), mode: args.mode, targets: Some(args.targets), ..Claims::default() };
    let caller = Caller { claims, signature: None };
    let decision = match args.request {
        Some(line) => decide_raw_request(&snapshot.authority, &caller, &line, args.body.unwrap_or_default())?,
        None => {
            let (grant, tool) = (args.connector.unwrap_or_default(), args.tool.unwrap_or_default());
            let args = parse_strict(args.args.as_bytes()).context("the arguments are not acceptable JSON")?;
            let (workers, ask) = (Workers::default(), Intent { grant, tool, args }.into());
            let shaping = workers.shape(&snapshot.authority, &caller, ask, std::future::pending());
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(shaping).0.decide(&snapshot.authority, &caller)
        }
    };
    let request = match (&decision.verdict, &decision.grant) {
        (Ok(verdict), Some(grant)) if !matches!(verdict, Verdict::PublicRead(_)) => {
            Some(masked_request(grant, verdict.request())?)
        }
        (verdict, _) => verdict.as_ref().ok().map(|verdict| verdict.request().clone()),
    };
    let (status, outcome, reason) = match &decision.verdict {
        Ok(_) if decision.grant.is_none() => {
            (0, "allowed", "its host is in `allow`, and it goes with no credential".into())
        }
        verdict => describe(verdict, &decision),
    };
    let refusal = decision.verdict.as_ref().err();
    let explanation = Explanation {
        decision: outcome,
        code: refusal.map(|refusal| refusal.code.as_str()),
        reason: [reason].into_iter().chain(opt_ins_used(&decision)).collect::<Vec<_>>().join("; "),
        tool: decision
            .grant
            .as_ref()
            .zip(decision.tool.as_ref())
            .map(|(grant, tool)| format!("{}.{}", grant.id(), tool.name)),
        hint: refusal.map(|refusal| refusal.hint.clone()),
        request: request.as_ref().map(request_view),
    };
    if context.json { output::json(&explanation) } else { print(&explanation) }?;
    Ok(ExitCode::from(status))
}

/// The exit status, the decision in a word, and its reason.
fn describe(verdict: &Result<Verdict, Refusal>, decision: &Decision) -> (u8, &'static str, String) {
    let terms = decision.grant.as_ref().zip(decision.tool.as_ref()).and_then(|(grant, tool)| grant.terms(&tool.name));
    let allowed = |reason: &str| (0, "allowed", reason.into());
    match verdict {
        Ok(Verdict::Send(permit)) if !permit.is_mutating() => allowed("it is granted, and only reads"),
        Ok(Verdict::Send(_)) if terms.is_some_and(|terms| !terms.autonomous.is_full()) => {
            allowed("it is a routine write within the command's targets")
        }
        Ok(Verdict::Send(_)) => allowed("it writes, and its grant is autonomous"),
        Ok(Verdict::Mock(_)) => allowed("it is granted; in mock mode its example is the response"),
        Ok(Verdict::PublicRead(read)) => {
            let (_, outcome, reason) = describe(&read.otherwise, decision);
            let otherwise = format!("After a 401 or 404: {}, since {reason}", outcome.replace('_', " "));
            allowed(&format!("its host is in `allow`, so it goes with no credential. {otherwise}"))
        }
        Ok(Verdict::LookUp(undecided)) => {
            if let Some(reason) = undecided.waits_anyway() {
                return (4, "needs_approval", reason.to_string());
            }
            let urls = Vec::from_iter(undecided.lookups().iter().map(|lookup| lookup.permit.request().url()));
            (4, "needs_lookup", format!("the decision depends on the upstream's answer at {}", urls.join(" and ")))
        }
        Ok(Verdict::Hold(held)) => {
            let problem = held.scope().problem.clone().filter(|_| held.reason() == Some(&HoldReason::UnknownTarget));
            let reasons = Vec::from_iter(held.reason().map(ToString::to_string).into_iter().chain(problem));
            (4, "needs_approval", reasons.join(": "))
        }
        Ok(Verdict::ReadPush(_)) => (4, "needs_lookup", "the decision depends on what the push holds".into()),
        Err(refusal) => (3, "refused", refusal.message.clone()),
    }
}

/// Describes the opt-ins that the call uses, since they let a tool do more than its kind implies.
fn opt_ins_used(decision: &Decision) -> Vec<String> {
    let (Some(grant), Some(args), Ok(_)) = (&decision.grant, &decision.args, &decision.verdict) else { return vec![] };
    let used = grant.connector.opt_ins.iter().filter(|(_, opt_in)| opt_in.is_needed_for(args));
    used.map(|(name, opt_in)| format!("it uses the opt-in `{name}`. {}", opt_in.description)).collect()
}

fn decide_raw_request(authority: &Authority, caller: &Caller, line: &str, body: String) -> Result<Decision> {
    let parts = || {
        let (method, url) = line.trim().split_once(' ')?;
        let (url, method) = (url.trim(), Method::parse(method).ok()?.0);
        // Keep the target as it was typed: a URL parser would remove dot segments.
        let after_scheme = url.split_once("://")?.1;
        let target = after_scheme.find(['/', '?']).map_or("", |start| &after_scheme[start..]);
        Some((method, Origin::of(&url.parse().ok()?).ok()?, format!("/{}", target.strip_prefix('/').unwrap_or(target))))
    };
    let (method, origin, target) =
        parts().context("--request takes a method and a URL, such as \"GET https://api.example/me\"")?;
    let unattached = |verdict| Decision { grant: None, tool: None, args: None, dropped: Vec::new(), verdict };
    let raw = match Request::from_guest(&method, origin, target.as_bytes(), &Default::default()) {
        Ok(request) => {
            RawRequest { request: Request { body: body.into(), ..request }, grant: None, was_redirected: false }
        }
        Err(refusal) => return Ok(unattached(Err(refusal))),
    };
    Ok(match policy::classify_request(authority, &caller.claims, &raw) {
        RequestClass::Anonymous => unattached(policy::decide_anonymous(authority, caller, &raw).map(Verdict::Send)),
        RequestClass::Granted => CallRequest::Raw(raw.into()).decide(authority, caller),
    })
}

fn request_view(request: &Request) -> RequestView {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    RequestView {
        method: request.method.to_string(),
        url: request.url(),
        headers: request.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect(),
        body: (!request.body.is_empty()).then(|| text(&request.body)),
    }
}

fn print(Explanation { decision, code, reason, tool, hint, request }: &Explanation) -> std::io::Result<()> {
    let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
    let mut lines = vec![format!("{}{code}: {reason}", decision.replace('_', " "))];
    lines.extend(tool.iter().map(|tool| format!("tool: {tool}")));
    lines.extend(hint.iter().map(|hint| format!("hint: {hint}")));
    if let Some(RequestView { method, url, headers, body }) = request {
        lines.push(format!("\n{method} {url}"));
        lines.extend(headers.iter().map(|(name, value)| format!("{name}: {value}")));
        lines.extend(body.iter().map(|body| format!("\n{body}")));
    }
    lines.join("\n").lines().try_for_each(|line| output::line(visible(line)))
}
