//! The decision on one call: a pure function of the authority, the token and the intent.

use std::sync::Arc;

use serde_json::Value;

use super::own_token::refuse_own_token_in_args;
use super::{
    Authority, Caller, Claims, Grant, HeldPermit, HostAccess, Permit, PublicRead, Purpose, Reach, Terms, Undecided,
    UnreadPush, Workspace, argument_errors, argument_limits, lookups, scope,
};
use crate::connector::{OptIn, Scope, Tool, ToolArgs};
use crate::model::host;
use crate::model::jq::JqError;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::text::{nearest, quote};
use crate::model::workspace::Mode;
use crate::wire::Code;

/// A call by name, whichever door it came through.
#[derive(Debug)]
pub struct Intent {
    pub grant: String,
    pub tool: String,
    pub args: ToolArgs,
}

/// The result of running a tool's `shape` expression: see [`super::shape_job`].
pub type ShapeResult = Result<Value, JqError>;

/// Each opt-in that is not granted, with the items and fields that were dropped for the lack of it.
pub type Dropped = Vec<(String, Vec<String>)>;

#[derive(Debug)]
pub struct Decision {
    /// The grant and the tool, if they could be identified. They go into the call's record.
    pub grant: Option<Arc<Grant>>,
    pub tool: Option<Arc<Tool>>,
    /// Set once the arguments have passed the schema. Defaults are filled in.
    pub args: Option<ToolArgs>,
    pub dropped: Dropped,
    pub verdict: Result<Verdict, Refusal>,
}

#[derive(Debug)]
pub enum Verdict {
    Send(Permit),
    /// A call that needs a person's approval.
    Hold(HeldPermit),
    /// The decision needs facts from the upstream.
    LookUp(Box<Undecided>),
    /// A git push, whose pack must be read first.
    ReadPush(Box<UnreadPush>),
    PublicRead(Box<PublicRead>),
    Mock(Request),
}

impl Verdict {
    pub fn request(&self) -> &Request {
        match self {
            Self::Send(permit) => permit.request(),
            Self::Hold(held) => held.request(),
            Self::LookUp(undecided) => undecided.request(),
            Self::ReadPush(push) => push.request(),
            Self::PublicRead(read) => read.permit.request(),
            Self::Mock(request) => request,
        }
    }
}

/// A tool that a token may call, given the right arguments.
#[derive(Clone, Copy)]
pub struct CallableTool<'a> {
    pub grant: &'a Arc<Grant>,
    pub tool: &'a Arc<Tool>,
    pub terms: &'a Terms,
}

/// Refuses a shaped tool unless its `shape` has run.
pub(super) fn decide_named(
    authority: &Authority,
    caller: &Caller,
    intent: Intent,
    shaped: Option<ShapeResult>,
) -> Decision {
    let Intent { grant, tool, args } = intent;
    let found = find_tool(authority, &caller.claims, &grant, &tool);
    let grant = authority.workspaces.get(&caller.claims.ws).and_then(|workspace| workspace.grants.get(&grant));
    let tool = grant.and_then(|grant| grant.connector.tools.get(&tool));
    let (args, dropped, verdict) = authorize(authority, caller, found, args, None, shaped);
    Decision { grant: grant.cloned(), tool: tool.cloned(), args, dropped, verdict }
}

/// Runs the checks that all doors share. `raw` is the raw request, if `args` were parsed from one.
/// Also returns the arguments, if they passed the schema.
pub(super) fn authorize(
    authority: &Authority,
    caller: &Caller,
    found: Result<CallableTool<'_>, Refusal>,
    mut args: ToolArgs,
    mut raw: Option<Request>,
    shaped: Option<ShapeResult>,
) -> (Option<ToolArgs>, Dropped, Result<Verdict, Refusal>) {
    let (mut checked, mut dropped) = (false, Dropped::new());
    let verdict = found.and_then(|callable @ CallableTool { grant, tool, terms }| {
        refuse_own_token_in_args(caller, &args)?;
        if let Some(client) = tool.dialect.required_client().filter(|_| raw.is_none()) {
            let message = format!("`{}` cannot be called by name", tool.name);
            return Err(Refusal::new(Code::InvalidArgs, message, format!("Use {client}. It needs no credential."))
                .recorded_whole());
        }
        let claims = &caller.claims;
        for (name, opt_in) in missing_opt_ins(claims, grant) {
            let names = opt_in.drop_unwanted(tool, &mut args, raw.as_mut());
            dropped.extend((!names.is_empty()).then(|| (name.clone(), names)));
        }
        let check_limits = |args: &ToolArgs| {
            argument_limits::check_args(grant, &terms.limits, tool, args)?;
            let scope = callable.check_scope(claims, args)?;
            let reach = callable.may_need_approval(claims).then(|| match &scope {
                Some(scope) => callable.reach_of(scope, scope.known_resources()),
                None => callable.reach(args),
            });
            Ok::<_, Refusal>((reach, scope))
        };
        // A raw request that is forwarded has no defaults, so check it before they are filled in.
        let as_sent = (raw.is_some() && !tool.takes_any_encoding()).then(|| check_limits(&args));
        tool.validate_args(&mut args).map_err(|errors| invalid_args(callable, &errors))?;
        tool.dialect
            .refuse_aliased_secret(&args, &grant.connector.secret_fields)
            .map_err(|error| invalid_args(callable, &[error]))?;
        checked = true;
        let values = match &shaped {
            _ if !tool.is_shaped() => &args,
            Some(Ok(values)) => values,
            Some(Err(JqError::Evaluation(message))) => {
                return Err(invalid_args(callable, &[format!("arguments: {message}")])
                    .recorded_as("the tool's `shape` rejected the arguments"));
            }
            Some(Err(JqError::Refused(refusal))) => return Err(refusal.clone()),
            None => {
                return Err(
                    Refusal::new(Code::Unavailable, "the tool's `shape` has not run", "Try again.").recorded_whole()
                );
            }
        };
        let body = raw.as_ref().map(|raw| tool.guest_body(raw, callable.is_limited(claims))).unwrap_or_default();
        let compiled =
            tool.compile(values, callable.grant.auth(), &body).map_err(|errors| invalid_args(callable, &errors))?;
        if (raw.is_none() || tool.takes_any_encoding())
            && let Some(other) = callable.grant.connector.shadowing_tool(tool, &compiled)
        {
            let error = format!("arguments: these make the URL of another tool, `{}`", other.name);
            return Err(invalid_args(callable, &[error]).recorded_whole());
        }
        let (reach, scope) = as_sent.unwrap_or_else(|| check_limits(&args))?;
        check_opt_ins(claims, grant, &args)?;
        build_verdict(authority, callable, claims, (&args, reach, scope), compiled, raw)
    });
    (checked.then_some(args), dropped, verdict)
}

/// Every tool that passes the checks which need no arguments.
pub fn callable_tools<'a>(workspace: &'a Workspace, claims: &'a Claims) -> impl Iterator<Item = CallableTool<'a>> {
    let tools =
        workspace.grants.values().flat_map(|grant| grant.connector.tools.values().map(move |tool| (grant, tool)));
    tools
        .filter_map(|(grant, tool)| granted(claims, grant, tool))
        .filter(|callable| check_tool(claims, *callable).is_ok())
}

/// The named tool, or why this token cannot call it with any arguments.
pub fn find_tool<'a>(
    authority: &'a Authority,
    claims: &Claims,
    grant: &str,
    tool: &str,
) -> Result<CallableTool<'a>, Refusal> {
    let workspace = authority
        .workspaces
        .get(&claims.ws)
        .ok_or_else(|| not_granted("this token's workspace has no grants", None))?;
    let names = || callable_tools(workspace, claims).map(|callable| (callable.grant.id(), callable.tool.name.as_str()));
    let Some(found) = workspace.grants.get(grant) else {
        let near = nearest(grant, names().map(|(id, _)| id));
        let refusal = not_granted(format!("no connector {} is granted", quote(grant)), near);
        return Err(match authority.connectors.contains_key(grant) {
            true => refusal.recorded_whole(),
            false => refusal.recorded_as("no connector of the name that was called is granted"),
        });
    };
    let Some(declared) = found.connector.tools.get(tool) else {
        let is_granted = found.terms(tool).is_some() && claims.allows_tool(grant, tool);
        if is_granted && found.connector.withheld_tools.iter().any(|name| name == tool) {
            return Err(Refusal::new(
                Code::NotGranted,
                format!("{} is new or has changed on the server, and is withheld", quote(tool)),
                format!("Ask the user to review it with `keyhatch connector accept {}`.", found.connector.id),
            )
            .recorded_whole());
        }
        if is_granted && found.connector.needs_discovery() {
            check_connected(claims, found)?;
            let hint = format!("Ask the user to run `keyhatch connector accept {}`.", found.connector.id);
            return Err(
                Refusal::new(Code::NotGranted, format!("no tool of `{grant}` is known yet"), hint).recorded_whole()
            );
        }
        let near = nearest(tool, names().filter(|(id, _)| *id == grant).map(|(_, name)| name));
        return Err(not_granted(format!("`{grant}` has no tool {}", quote(tool)), near)
            .recorded_as(format!("`{grant}` has no tool of the name that was called")));
    };
    let callable = granted(claims, found, declared).ok_or_else(|| {
        let message = format!("`{grant}.{tool}` is not granted");
        let why = if found.terms(tool).is_some() { " to this command: its token's `tools` leave it out" } else { "" };
        not_granted(&message, None).recorded_as(format!("{message}{why}"))
    })?;
    check_tool(claims, callable)?;
    Ok(callable)
}

/// Why this token can call no tool of `grant`.
pub fn no_tools_refusal(authority: &Authority, claims: &Claims, grant: &str) -> Refusal {
    let found = authority.workspaces.get(&claims.ws).and_then(|workspace| workspace.grants.get(grant));
    let refusal = match found {
        Some(found) if found.connector.needs_discovery() && claims.allows_any_tool_of(grant) => {
            check_connected(claims, found).err()
        }
        Some(found) => {
            found.connector.tools.values().find_map(|tool| check_tool(claims, granted(claims, found, tool)?).err())
        }
        None => find_tool(authority, claims, grant, "").err(),
    };
    refusal.unwrap_or_else(|| not_granted(format!("no tool of {} is granted", quote(grant)), None))
}

fn granted<'a>(claims: &Claims, grant: &'a Arc<Grant>, tool: &'a Arc<Tool>) -> Option<CallableTool<'a>> {
    let terms = grant.terms(&tool.name).filter(|_| claims.allows_tool(grant.id(), &tool.name))?;
    Some(CallableTool { grant, tool, terms })
}

pub(super) fn check_tool(
    claims: &Claims,
    CallableTool { grant, tool, terms }: CallableTool<'_>,
) -> Result<(), Refusal> {
    if tool.kind.is_mutating() && claims.mode() == Mode::ReadOnly {
        return Err(Refusal::new(
            Code::ReadOnly,
            format!("`{}` writes, and this command is read-only", tool.name),
            "Do not retry. Report what you would have changed.",
        )
        .recorded_whole());
    }
    check_connected(claims, grant)?;
    argument_limits::check_tool(grant, &terms.limits, tool)
}

fn check_connected(claims: &Claims, grant: &Grant) -> Result<(), Refusal> {
    if grant.is_active(claims.mode()) {
        return Ok(());
    }
    Err(Refusal::new(
        Code::NotConnected,
        format!("`{}` is granted, but no account is connected", grant.id()),
        "Ask the user to connect an account. Do not ask for a key.",
    )
    .recorded_whole())
}

fn missing_opt_ins<'a>(claims: &'a Claims, grant: &'a Grant) -> impl Iterator<Item = (&'a String, &'a OptIn)> {
    let is_granted = move |name: &str| grant.has_opt_in(name) && claims.allows_tool(grant.id(), name);
    grant.connector.opt_ins.iter().filter(move |(name, _)| !is_granted(name))
}

pub(super) fn check_opt_ins(claims: &Claims, grant: &Grant, args: &ToolArgs) -> Result<(), Refusal> {
    match missing_opt_ins(claims, grant).find(|(_, opt_in)| opt_in.is_needed_for(args)) {
        None => Ok(()),
        Some((name, opt_in)) => {
            let reason =
                format!("this call needs `{}.{name}`, which is not granted. {}", grant.id(), opt_in.description);
            let hint = format!("Call again without that. Only the user can add `{name}` to the grant's `tools`.");
            Err(Refusal::new(Code::NotGranted, format!("{reason}{}", opt_in.cause_hint(args)), hint)
                .recorded_as(reason))
        }
    }
}

/// `reach` is `None` if no call of this tool can need approval.
fn build_verdict(
    authority: &Authority,
    callable: CallableTool<'_>,
    claims: &Claims,
    (args, reach, scope): (&ToolArgs, Option<Reach>, Option<Scope>),
    compiled: Request,
    raw: Option<Request>,
) -> Result<Verdict, Refusal> {
    let CallableTool { grant, tool, .. } = callable;
    let mutating = tool.kind.is_mutating() && !tool.is_push_preflight(args);
    let (request, purpose) = match raw {
        None => (compiled, Purpose::Compiled),
        Some(mut raw) => {
            let is_limited = callable.is_limited(claims);
            if is_limited {
                grant.connector.drop_wider_accept(&mut raw);
            }
            let forwarded = tool.forward(raw, compiled, is_limited);
            (forwarded.map_err(|error| invalid_args(callable, &[error]))?, Purpose::Relayed)
        }
    };
    let permit = Permit::granted(&authority.incarnation_key(&claims.ws), request, mutating, grant.clone(), purpose);
    let origin = &permit.request().origin;
    if permit.host_access(origin) != HostAccess::WithCredential {
        let message =
            format!("{} is not a host of both this grant and its credential", quote(&origin.pattern().to_string()));
        return Err(Refusal::new(
            Code::HostNotAllowed,
            message,
            format!("The grant's hosts: {}.", host::list(&grant.spec.hosts)),
        )
        .recorded_whole());
    }
    if let Some(scope) = scope.filter(|_| claims.mode() != Mode::Mock) {
        return scope::decide_or_look_up(callable, claims, permit, scope);
    }
    Ok(match reach {
        _ if claims.mode() == Mode::Mock => Verdict::Mock(permit.request().clone()),
        Some(reach) if mutating && tool.dialect.is_push() => {
            Verdict::ReadPush(UnreadPush::new(callable, args, permit, reach).into())
        }
        Some(reach) => lookups::decide_or_look_up(callable, claims, args, permit, reach),
        None => Verdict::Send(permit),
    })
}

fn invalid_args(CallableTool { grant, tool, .. }: CallableTool<'_>, errors: &[String]) -> Refusal {
    Refusal::new(Code::InvalidArgs, errors.join("\n"), format!("See `nh docs {} {}`.", grant.id(), tool.name))
        .recorded_as(argument_errors::for_record(tool, errors))
}

pub(super) fn not_granted(message: impl Into<String>, near: Option<&str>) -> Refusal {
    let hint = match near {
        Some(name) => format!("Did you mean `{name}`?"),
        None => "`nh list` shows what is granted. Only the user can grant more.".into(),
    };
    Refusal::new(Code::NotGranted, message, hint)
}
