//! Matches a guest's own HTTP request to a grant and a tool, and decides it as a call of that tool.

use std::sync::Arc;

use super::allow::{host_not_allowed, is_allowed};
use super::decide::{authorize, check_tool, decide_named, not_granted};
use super::own_token::{overwrite_own_token, refuse_own_token};
use super::{Authority, CallableTool, Caller, Claims, Decision, Grant, Intent, ShapeResult, Terms, Verdict, Workspace};
use super::{callable_tools, find_tool, no_tools_refusal, public_read};
use crate::connector::{AuthScheme, BodyNeed, Dialect, ToolMatch, identify_call};
use crate::model::host::{Origin, any_admits};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::text::{quote, shorten};
use crate::wire::Code;

#[derive(Clone, Debug)]
pub struct RawRequest {
    pub request: Request,
    /// The grant that the guest named, if it named one.
    pub grant: Option<String>,
    /// Whether a granted call's redirect or `links` sent this command to this very method and URL on `download_hosts`.
    pub was_redirected: bool,
}

impl RawRequest {
    /// Whether any tool that this could be a call of takes a form or a multipart body.
    pub fn may_be_read_as_form(&self, authority: &Authority, claims: &Claims) -> bool {
        self.fits(authority, claims).iter().any(|fit| fit.tool.takes_form())
    }

    /// Whether the body is compressed, and is for a tool that parses it. Any other body is passed on as it is.
    pub fn needs_decompression(&self, authority: &Authority, claims: &Claims) -> bool {
        self.request.headers.contains_key(http::header::CONTENT_ENCODING)
            && self.fits(authority, claims).iter().any(|fit| fit.tool.parses_body())
    }

    fn fits<'a>(&self, authority: &'a Authority, claims: &Claims) -> Vec<ToolMatch<'a>> {
        let candidates =
            authority.workspaces.get(&claims.ws).into_iter().flat_map(|found| find_candidates(found, self));
        candidates.flat_map(|candidate| candidate.fits).collect()
    }
}

/// What a guest asks for: a tool by its name, or an HTTP request of its own.
#[derive(Debug)]
pub enum CallRequest {
    Named(Intent),
    /// A call by name whose `shape` has run.
    Shaped(Intent, Box<ShapeResult>),
    Raw(Box<RawRequest>),
}

impl From<Intent> for CallRequest {
    fn from(intent: Intent) -> Self {
        Self::Named(intent)
    }
}

impl CallRequest {
    pub fn decide(self, authority: &Authority, caller: &Caller) -> Decision {
        let (decision, raw) = match self {
            Self::Named(intent) => (decide_named(authority, caller, intent, None), None),
            Self::Shaped(intent, shaped) => (decide_named(authority, caller, intent, Some(*shaped)), None),
            Self::Raw(raw) => {
                if !is_allowed(authority, &caller.claims, &raw.request.origin) {
                    return decide_raw(authority, caller, *raw);
                }
                let request = raw.request.clone();
                (decide_raw(authority, caller, *raw), Some(request))
            }
        };
        public_read::offer(authority, caller, decision, raw)
    }
}

/// Whether a request is decided under a grant, or passed on with no credential.
#[derive(Clone, Copy, PartialEq)]
pub enum RequestClass {
    Granted,
    Anonymous,
}

/// How the guest said where its request goes.
pub enum Destination {
    /// By the request's own origin, and perhaps the id of a grant.
    Origin { grant: Option<String> },
    /// By the base URL of a grant. The request has no origin yet.
    BaseUrl { grant: String },
}

/// A grant with tools or a route that match a request. `terms` is set for a route, since each tool has its own.
struct Candidate<'a> {
    grant: &'a Arc<Grant>,
    fits: Vec<ToolMatch<'a>>,
    terms: Option<Terms>,
}

/// All that a door needs from policy before it reads a body: the request with its origin, and how much of the body the
/// decision will need.
pub fn match_head(
    authority: &Authority,
    claims: &Claims,
    mut request: Request,
    destination: Destination,
    has_body: bool,
) -> Result<(RawRequest, BodyNeed), Refusal> {
    let grant = match destination {
        Destination::Origin { grant } => grant,
        Destination::BaseUrl { grant } => {
            resolve_base_origin(authority, claims, &grant, &mut request).map(|()| Some(grant))?
        }
    };
    let raw = RawRequest { request, grant, was_redirected: false };
    let need = if has_body { body_need(authority, claims, &raw) } else { BodyNeed::Nothing };
    Ok((raw, need))
}

pub fn classify_request(authority: &Authority, claims: &Claims, raw: &RawRequest) -> RequestClass {
    let Some(workspace) = authority.workspaces.get(&claims.ws) else { return RequestClass::Anonymous };
    let may_pass = raw.grant.is_none() && (raw.was_redirected || is_allowed(authority, claims, &raw.request.origin));
    if may_pass && find_candidates(workspace, raw).is_empty() { RequestClass::Anonymous } else { RequestClass::Granted }
}

pub(super) fn body_need(authority: &Authority, claims: &Claims, raw: &RawRequest) -> BodyNeed {
    let Some(workspace) = authority.workspaces.get(&claims.ws) else { return BodyNeed::Nothing };
    let request = &raw.request;
    let need_of = |Candidate { grant, fits, terms }: &Candidate<'_>| {
        let signs_body = matches!(&grant.auth().scheme, AuthScheme::AwsSigv4(scope) if scope.service != "s3");
        let needs = fits.iter().map(|ToolMatch { tool, .. }| {
            let terms = terms.as_ref().or(grant.terms(&tool.name));
            let is_kept = terms.map(|terms| CallableTool { grant, tool, terms }).is_some_and(|callable| {
                match tool.dialect {
                    // A fetch outside the limits may be held, or sent twice.
                    Dialect::Git(_) => !tool.dialect.is_push() && callable.is_limited(claims),
                    Dialect::WebSocket => false,
                    _ => callable.may_need_approval(claims),
                }
            });
            if signs_body || is_kept {
                BodyNeed::Whole
            } else {
                tool.body_need(request, terms.map(|terms| &terms.limits))
            }
        });
        needs.max()
    };
    find_candidates(workspace, raw).iter().filter_map(need_of).max().unwrap_or(BodyNeed::Nothing)
}

/// Sets the origin of a request to the base URL of the grant `id`: the one whose tools match it, or else the first.
pub(super) fn resolve_base_origin(
    authority: &Authority,
    claims: &Claims,
    id: &str,
    request: &mut Request,
) -> Result<(), Refusal> {
    let workspace = authority.workspaces.get(&claims.ws);
    let grant =
        workspace.and_then(|found| found.grants.get(id)).ok_or_else(|| no_tools_refusal(authority, claims, id))?;
    let named = grant.spec.hosts.iter().filter_map(|host| host.exact());
    let named = named.map(|(host, port)| Origin { tls: true, host: host.into(), port });
    let mut origins = grant.connector.tools.origins().cloned().chain(named).peekable();
    let first =
        origins.next().ok_or_else(|| not_granted(format!("`{id}` has no host to stand for"), None).recorded_whole())?;
    if origins.peek().is_some() {
        for origin in [first.clone()].into_iter().chain(origins) {
            request.origin = origin;
            if !grant.connector.match_url(request).is_empty() {
                return Ok(());
            }
        }
    }
    request.origin = first;
    Ok(())
}

fn grants_for_origin<'a>(workspace: &'a Workspace, raw: &RawRequest) -> impl Iterator<Item = &'a Arc<Grant>> + Clone {
    let is_meant = |grant: &Grant| raw.grant.as_ref().is_none_or(|id| id == grant.id());
    workspace.grants.values().filter(move |grant| is_meant(grant) && any_admits(grant.hosts(), &raw.request.origin))
}

/// Declared tools come first, then tools that take any URL, then routes. The token is ignored here, or a narrower one
/// could turn a request that is refused or held into an anonymous one.
fn find_candidates<'a>(workspace: &'a Workspace, raw: &RawRequest) -> Vec<Candidate<'a>> {
    let (request, grants) = (&raw.request, grants_for_origin(workspace, raw));
    let by_tool = |grant: &'a Arc<Grant>| Candidate { grant, fits: grant.connector.match_url(request), terms: None };
    let mut found: Vec<_> = grants.clone().map(by_tool).filter(|candidate| !candidate.fits.is_empty()).collect();
    if found.iter().any(|candidate| !candidate.grant.connector.takes_hosts_from_grant()) {
        found.retain(|candidate| !candidate.grant.connector.takes_hosts_from_grant());
    }
    if found.is_empty() && !request.is_upgrade() {
        let routed = grants.clone().filter(|grant| {
            grant.routes().iter().any(|route| route.admits(&request.method, &request.path))
                && grants.clone().all(|grant| grant.connector.lenient_match(request).is_none())
        });
        found.extend(routed.map(|grant| Candidate {
            grant,
            fits: ToolMatch::for_route(request).into_iter().collect(),
            terms: Some(grant.route_terms()),
        }));
    }
    found
}

/// Decides `request` as a call of the tool that `fit` names, or else of whichever of the grant's tools or routes it fits.
pub(super) fn decide_for_grant(
    authority: &Authority,
    caller: &Caller,
    (grant, fit): (&Arc<Grant>, Option<ToolMatch<'_>>),
    request: Request,
) -> Decision {
    match fit {
        Some(fit) => decide_candidate(authority, caller, Candidate { grant, fits: vec![fit], terms: None }, request),
        None => {
            decide_raw(authority, caller, RawRequest { request, grant: Some(grant.id().into()), was_redirected: false })
        }
    }
}

fn decide_raw(authority: &Authority, caller: &Caller, raw: RawRequest) -> Decision {
    let Some(workspace) = authority.workspaces.get(&caller.claims.ws) else {
        return refused(None, host_not_allowed(&raw.request.origin));
    };
    let mut candidates = find_candidates(workspace, &raw);
    if candidates.len() == 1 {
        return decide_candidate(authority, caller, candidates.remove(0), raw.request);
    }
    let decide = |candidate| decide_candidate(authority, caller, candidate, raw.request.clone());
    let mut decisions: Vec<Decision> = candidates.into_iter().map(decide).collect();
    decisions.sort_by_key(|decision| decision.verdict.as_ref().err().map(|refusal| refusal.code == Code::NotGranted));
    let passed = || decisions.iter().filter(|decision| decision.verdict.is_ok()).filter_map(|one| one.grant.as_ref());
    if passed().zip(passed().skip(1)).any(|(one, next)| one.spec.reference() != next.spec.reference()) {
        let ids: Vec<&str> = passed().map(|grant| grant.id()).collect();
        let message = format!("this request could go to the account of {}", ids.join(" or of "));
        let hint = format!("Name one in a header, as in `Keyhatch-Connector: {}`, or use `nh call`.", ids[0]);
        return refused(None, Refusal::new(Code::BadRequest, message, hint));
    }
    decisions.into_iter().next().unwrap_or_else(|| refuse_unmatched(authority, workspace, &caller.claims, &raw))
}

fn decide_candidate(
    authority: &Authority,
    caller: &Caller,
    candidate: Candidate<'_>,
    mut request: Request,
) -> Decision {
    let (Candidate { grant, fits, terms }, claims) = (candidate, &caller.claims);
    if request.header("x-amz-content-sha256").starts_with("STREAMING-AWS4") {
        let message = "an upload whose chunks are signed one by one cannot be signed anew";
        return refused(Some(grant), Refusal::new(Code::BadRequest, message, "Turn payload signing off."));
    }
    // The guest's placeholder is where the connector's scheme puts it, whatever the account's scheme is.
    request.drop_credentials(&grant.connector.auth);
    request.drop_credentials(grant.auth());
    // An agent that has read its environment quotes it to its model in every later call, and must not be stuck.
    if fits.iter().all(|fit| !fit.tool.kind.is_mutating()) {
        overwrite_own_token(caller, &mut request);
    }
    let is_cut =
        |fit: &ToolMatch<'_>| request.body_stream.is_some() && fit.tool.body_need(&request, None) == BodyNeed::Whole;
    let recognised = if fits.iter().any(is_cut) { Err(too_large("checked")) } else { identify_call(fits, &request) };
    let (tool, args) = match recognised {
        Ok(recognised) => recognised,
        Err(refusal) => return refused(Some(grant), refusal),
    };
    let found = match terms.as_ref().map(|terms| CallableTool { grant, tool, terms }) {
        Some(_) if !claims.allows_tool(grant.id(), "*") => {
            Err(not_granted(format!("this token's `tools` leave out the routes of `{}`", grant.id()), None)
                .recorded_whole())
        }
        Some(route) => check_tool(claims, route).map(|()| route),
        None => find_tool(authority, claims, grant.id(), &tool.name),
    };
    let found = found.and_then(|callable| match tool.takes_any_encoding() {
        // Only its arguments are sent, and `authorize` looks in those.
        true => Ok(callable),
        false => refuse_own_token(caller, &request).map(|()| callable),
    });
    let (args, dropped, verdict) = authorize(authority, caller, found, args, Some(request), None);
    let verdict = verdict.and_then(|verdict| match &verdict {
        Verdict::Hold(_) | Verdict::LookUp(_) if tool.dialect.approved_bytes(verdict.request()).is_none() => {
            Err(too_large("approved"))
        }
        _ => Ok(verdict),
    });
    Decision { grant: Some(grant.clone()), tool: Some(tool.clone()), args, dropped, verdict }
}

/// Refuses a request that matches no grant, and names the granted tool that is nearest to it.
fn refuse_unmatched(authority: &Authority, workspace: &Workspace, claims: &Claims, raw: &RawRequest) -> Decision {
    let (request, grants) = (&raw.request, grants_for_origin(workspace, raw));
    let Some(first) = grants.clone().next() else {
        let unknown = raw.grant.as_ref().filter(|id| !workspace.grants.contains_key(*id));
        return refused(
            None,
            unknown.map_or_else(|| host_not_allowed(&request.origin), |id| no_tools_refusal(authority, claims, id)),
        );
    };
    let asked = format!("{} {}{}", request.method, request.origin, shorten(&request.path, 200));
    if request.is_upgrade() && grants.clone().any(|grant| grant.connector.takes_post_at(request)) {
        let message = format!("{} cannot be a WebSocket, whose messages are not checked", quote(&asked));
        return refused(
            Some(first),
            Refusal::new(Code::HttpOnly, message, "Send it as a POST.")
                .recorded_as("this request cannot be a WebSocket, whose messages are not checked"),
        );
    }
    let lookalike = grants.clone().find_map(|grant| grant.connector.lenient_match(request));
    let near = callable_tools(workspace, claims)
        .filter(|near| grants.clone().any(|grant| Arc::ptr_eq(grant, near.grant)))
        .filter_map(|CallableTool { grant, tool, .. }| {
            let line = format!("{} {}", tool.method, tool.url.as_ref()?);
            let is_lookalike = lookalike.is_some_and(|lookalike| Arc::ptr_eq(lookalike, tool));
            Some(((is_lookalike, tool.similarity(request)), format!("`{}.{}`: {line}", grant.id(), tool.name)))
        })
        .reduce(|best, next| if next.0 > best.0 { next } else { best });
    let mut refusal = not_granted(format!("no granted tool describes {}", quote(&asked)), None)
        .recorded_as("no granted tool describes this request");
    if let Some((_, near)) = near {
        refusal.hint = format!("The nearest is {near}. {}", refusal.hint);
    }
    refused(Some(first), refusal)
}

fn refused(grant: Option<&Arc<Grant>>, refusal: Refusal) -> Decision {
    Decision { grant: grant.cloned(), tool: None, args: None, dropped: Vec::new(), verdict: Err(refusal) }
}

fn too_large(to_be: &str) -> Refusal {
    Refusal::new(Code::TooLarge, format!("the request's body is too large to be {to_be}"), "Send less in one call.")
}
