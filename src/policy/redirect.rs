//! Deciding whether to follow the redirect of a call by name. It must be allowed as a read under the same grant.

use std::sync::Arc;

use super::decide::not_granted;
use super::raw_request::decide_for_grant;
use super::{Authority, Caller, Claims, Decision, Grant, HostAccess, Permit, Verdict};
use crate::connector::{IdPath, Tool};
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::text::{quote, shorten, without_quotes};
use crate::wire::Code;

pub struct Redirect<'a> {
    pub claims: &'a Claims,
    pub grant: &'a Arc<Grant>,
    /// The tool that the guest called.
    pub tool: &'a Arc<Tool>,
    /// The permit of the request that was redirected.
    pub from: &'a Permit,
    pub to: Request,
}

impl Redirect<'_> {
    /// If the redirect names a resource by id and a `where` or targets need its name, returns a permit to look the name up.
    pub fn name_lookup(&self) -> Option<(Permit, &IdPath)> {
        let (id_path, resource, _) = self.grant.connector.match_id_path(&self.to.path)?;
        let is_needed =
            is_limited(self.grant, self.claims) && self.from.host_access(&self.to.origin) == HostAccess::WithCredential;
        let mut request =
            Request { path: resource.into(), ..Request::to_origin(http::Method::GET, self.to.origin.clone()) };
        request.headers = self.grant.connector.headers.clone();
        is_needed.then(|| (self.from.redirected(request), id_path))
    }

    /// Rewrites a path by id into the path by name that the connector's tools declare.
    fn declared_path(&self, name: Option<&str>) -> Option<String> {
        let (id_path, _, rest) = self.grant.connector.match_id_path(&self.to.path)?;
        // Without limits, the name cannot affect the decision, so the original request's is used.
        Some(
            id_path.path_for_name(if is_limited(self.grant, self.claims) {
                name?
            } else {
                id_path.name_in_path(&self.from.request().path)?
            })? + rest,
        )
    }
}

/// `name` is what [`Redirect::name_lookup`] found.
pub fn decide_redirect(authority: &Authority, caller: &Caller, redirect: Redirect<'_>, name: Option<&str>) -> Decision {
    let path = redirect.declared_path(name).unwrap_or_else(|| redirect.to.path.clone());
    let Redirect { grant, tool, from, to, .. } = redirect;
    let follow = |request| Ok(Verdict::Send(from.redirected(request)));
    if from.host_access(&to.origin) == HostAccess::WithoutCredential {
        return Decision {
            grant: Some(grant.clone()),
            tool: None,
            args: None,
            dropped: Vec::new(),
            verdict: follow(to),
        };
    }
    let declared = Request { path, ..to.clone() };
    let fit = grant.connector.match_redirect(tool, &declared);
    let mut decision = decide_for_grant(authority, caller, (grant, fit), declared.clone());
    let is_undeclared = |refusal: &Refusal| decision.tool.is_none() || refusal.code == Code::InvalidArgs;
    let is_same_tool = decision.tool.as_ref().is_some_and(|found| found.name == tool.name);
    let verdict = decision.verdict.map(|verdict| match (verdict, from.consent()) {
        (Verdict::Hold(held), Some(consent)) if consent.covers_redirect(&held, is_same_tool) => {
            Verdict::Send(held.into_permit(consent.clone()))
        }
        (verdict, _) => verdict,
    });
    decision.verdict = match verdict {
        Ok(Verdict::Send(permit)) if !permit.is_mutating() => {
            let checked = permit.request().clone();
            follow(if declared.path == to.path { checked } else { Request { path: to.path, ..checked } })
        }
        Err(refusal) if is_undeclared(&refusal) && covers_every_read(grant, caller, &declared) => follow(to),
        Err(refusal) => Err(not_followed(&declared, &refusal.message)
            .recorded_as(format!("{NOT_FOLLOWED}: {}", refusal.recorded_reason()))),
        Ok(Verdict::Hold(held)) if !held.is_mutating() => {
            Err(not_followed(&declared, &held.reason().map(ToString::to_string).unwrap_or_default()))
        }
        Ok(_) => Err(not_followed(&declared, "that is a write")),
    };
    decision
}

fn is_limited(grant: &Grant, claims: &Claims) -> bool {
    claims.has_targets_for(grant) || grant.tools.values().chain(&grant.all_tools).any(|terms| !terms.limits.is_empty())
}

/// Whether an undeclared read is safe to follow, because it cannot be an alias of a call that is refused or held.
fn covers_every_read(grant: &Grant, caller: &Caller, request: &Request) -> bool {
    let (connector, fits) = (&grant.connector, grant.connector.match_url(request));
    let mut similar = fits.iter().map(|fit| fit.tool).chain(connector.lenient_match(request));
    grant.all_tools.is_some()
        && !is_limited(grant, &caller.claims)
        && caller.claims.allows_tool(grant.id(), "*")
        && similar.all(|tool| !tool.kind.is_mutating())
}

const NOT_FOLLOWED: &str = "the upstream's redirect was not followed";

fn not_followed(request: &Request, why: &str) -> Refusal {
    let target = quote(&format!("{}{}", request.origin, shorten(&request.path, 200)));
    not_granted(format!("the upstream redirected to {target}, which was not followed: {why}"), None)
        .recorded_as(format!("{NOT_FOLLOWED}: {}", without_quotes(why)))
}
