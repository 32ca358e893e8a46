//! The decision on one call: a pure function of the authority, the token and the intent.

use std::sync::Arc;

use serde_json::Value;

use super::{Authority, Caller, Claims, Grant, Held, Permit, Standing, Terms, Workspace, limits};
use crate::connector::{Args, Request, Tool};
use crate::model::host;
use crate::model::refusal::Refusal;
use crate::model::text::{nearest, quote};
use crate::model::workspace::Mode;
use crate::wire::Code;

/// What a guest asks for, whichever door it came by.
#[derive(Debug)]
pub struct Intent {
    pub grant: String,
    pub tool: String,
    pub args: Args,
}

#[derive(Debug)]
pub struct Decision {
    /// What the call was about, as far as it was understood, for its record.
    pub grant: Option<Arc<Grant>>,
    pub tool: Option<Arc<Tool>>,
    /// Present once they have passed the schema. Defaults are filled in.
    pub args: Option<Args>,
    pub verdict: Result<Verdict, Refusal>,
}

#[derive(Debug)]
pub enum Verdict {
    Send(Permit),
    /// A write that needs a person's approval.
    Hold(Held),
    Mock(Request),
}

impl Verdict {
    pub fn request(&self) -> &Request {
        match self {
            Self::Send(permit) => permit.request(),
            Self::Hold(held) => held.request(),
            Self::Mock(request) => request,
        }
    }
}

/// A tool that a token may call, given the right arguments.
#[derive(Clone, Copy)]
pub struct Callable<'a> {
    pub grant: &'a Arc<Grant>,
    pub tool: &'a Arc<Tool>,
    pub terms: &'a Terms,
}

impl Callable<'_> {
    pub fn needs_approval(&self, mode: Mode) -> bool {
        self.tool.kind.is_mutating() && !self.terms.autonomous && mode != Mode::Mock
    }
}

pub fn decide(authority: &Authority, caller: &Caller, intent: Intent) -> Decision {
    let Intent { grant, tool, mut args } = intent;
    let mut checked = false;
    let verdict = find(authority, &caller.claims, &grant, &tool).and_then(|callable| {
        refuse_own_token(caller, &args)?;
        callable.tool.check(&mut args).map_err(|faults| invalid_args(callable, &faults))?;
        checked = true;
        judge(callable, caller.claims.mode(), &args)
    });
    let grant = authority.workspaces.get(&caller.claims.ws).and_then(|workspace| workspace.grants.get(&grant));
    let tool = grant.and_then(|grant| grant.connector.tools.get(&tool));
    Decision { grant: grant.cloned(), tool: tool.cloned(), args: checked.then_some(args), verdict }
}

/// Every tool that passes the checks which need no arguments.
pub fn callable<'a>(workspace: &'a Workspace, claims: &'a Claims) -> impl Iterator<Item = Callable<'a>> {
    let tools =
        workspace.grants.values().flat_map(|grant| grant.connector.tools.values().map(move |tool| (grant, tool)));
    tools
        .filter_map(|(grant, tool)| granted(claims, grant, tool))
        .filter(|callable| check_tool(claims, *callable).is_ok())
}

/// The named tool, or why this token cannot call it with any arguments.
pub fn find<'a>(authority: &'a Authority, claims: &Claims, grant: &str, tool: &str) -> Result<Callable<'a>, Refusal> {
    let workspace = authority
        .workspaces
        .get(&claims.ws)
        .ok_or_else(|| not_granted("this token's workspace has no grants", None))?;
    let names = || callable(workspace, claims).map(|callable| (callable.grant.id(), callable.tool.name.as_str()));
    let Some(found) = workspace.grants.get(grant) else {
        return Err(not_granted(
            format!("no connector {} is granted", quote(grant)),
            nearest(grant, names().map(|(id, _)| id)),
        ));
    };
    let Some(declared) = found.connector.tools.get(tool) else {
        let near = nearest(tool, names().filter(|(id, _)| *id == grant).map(|(_, name)| name));
        return Err(not_granted(format!("`{grant}` has no tool {}", quote(tool)), near));
    };
    let callable = granted(claims, found, declared)
        .ok_or_else(|| not_granted(format!("`{grant}.{tool}` is not granted"), None))?;
    check_tool(claims, callable)?;
    Ok(callable)
}

/// Why this token can call no tool of `grant`.
pub fn why_none(authority: &Authority, claims: &Claims, grant: &str) -> Refusal {
    let found = authority.workspaces.get(&claims.ws).and_then(|workspace| workspace.grants.get(grant));
    let refusal = match found {
        Some(found) => {
            found.connector.tools.values().find_map(|tool| check_tool(claims, granted(claims, found, tool)?).err())
        }
        None => find(authority, claims, grant, "").err(),
    };
    refusal.unwrap_or_else(|| not_granted(format!("no tool of {} is granted", quote(grant)), None))
}

fn granted<'a>(claims: &Claims, grant: &'a Arc<Grant>, tool: &'a Arc<Tool>) -> Option<Callable<'a>> {
    let terms = grant.terms(&tool.name).filter(|_| claims.admits(grant.id(), &tool.name))?;
    Some(Callable { grant, tool, terms })
}

fn check_tool(claims: &Claims, Callable { grant, tool, terms }: Callable<'_>) -> Result<(), Refusal> {
    if tool.kind.is_mutating() && claims.mode() == Mode::ReadOnly {
        return Err(Refusal::new(
            Code::ReadOnly,
            format!("`{}` writes, and this command is read-only", tool.name),
            "Do not retry. Report what you would have changed.",
        ));
    }
    if !grant.is_active(claims.mode()) {
        return Err(Refusal::new(
            Code::NotConnected,
            format!("`{}` is granted, but no account is connected", grant.id()),
            "Ask the user to connect an account. Do not ask for a key.",
        ));
    }
    limits::check_tool(&terms.limits, tool)
}

fn judge(callable: Callable<'_>, mode: Mode, args: &Args) -> Result<Verdict, Refusal> {
    let Callable { grant, tool, terms } = callable;
    let request = tool.compile(args, grant.auth()).map_err(|faults| invalid_args(callable, &faults))?;
    limits::check_args(&terms.limits, args)?;
    let permit = Permit::granted(request, tool.kind.is_mutating(), grant.clone());
    let origin = &permit.request().origin;
    if permit.standing(origin) != Standing::WithCredential {
        let message =
            format!("{} is not a host of both this grant and its credential", quote(&origin.pattern().to_string()));
        return Err(Refusal::new(
            Code::HostNotAllowed,
            message,
            format!("The grant's hosts: {}.", host::list(&grant.spec.hosts)),
        ));
    }
    Ok(match mode {
        Mode::Mock => Verdict::Mock(permit.request().clone()),
        _ if callable.needs_approval(mode) => Verdict::Hold(permit.into()),
        _ => Verdict::Send(permit),
    })
}

/// Agents paste their environment into issues and headers by mistake.
fn refuse_own_token(caller: &Caller, args: &Args) -> Result<(), Refusal> {
    fn holds(value: &Value, needle: &str) -> bool {
        match value {
            Value::String(text) => text.contains(needle),
            Value::Array(items) => items.iter().any(|item| holds(item, needle)),
            Value::Object(fields) => fields.iter().any(|(key, field)| key.contains(needle) || holds(field, needle)),
            _ => false,
        }
    }
    if caller.signature.as_ref().is_some_and(|signature| holds(args, signature.expose())) {
        let hint = "Remove it. The gateway adds the real credential, and the token is for the gateway alone.";
        return Err(Refusal::new(Code::InvalidArgs, "the arguments hold this command's call token", hint));
    }
    Ok(())
}

fn invalid_args(Callable { grant, tool, .. }: Callable<'_>, faults: &[String]) -> Refusal {
    Refusal::new(Code::InvalidArgs, faults.join("\n"), format!("See `nh docs {} {}`.", grant.id(), tool.name))
}

fn not_granted(message: impl Into<String>, near: Option<&str>) -> Refusal {
    let hint = match near {
        Some(name) => format!("Did you mean `{name}`?"),
        None => "`nh list` shows what is granted. Only the user can grant more.".into(),
    };
    Refusal::new(Code::NotGranted, message, hint)
}
