//! The permission under which a call was allowed, kept so that a waiting or streaming call ends when it is revoked.

use std::sync::Arc;

use super::{Authority, Claims, Grant, Terms, decide_connect};
use crate::connector::Tool;
use crate::model::autonomy::Autonomy;
use crate::model::host::{Origin, any_admits};
use crate::model::refusal::Refusal;
use crate::wire::Code;

#[derive(Clone)]
pub struct AuthorizationBasis {
    pub origin: Origin,
    /// `None` for a host in `allow`.
    pub granted: Option<(Arc<Grant>, Arc<Tool>)>,
}

impl AuthorizationBasis {
    /// The arguments are not kept, so this checks that the grant still allows all that it did for this tool.
    pub fn is_still_granted(&self, authority: &Authority, claims: &Claims) -> bool {
        let Some((then, tool)) = &self.granted else { return decide_connect(authority, claims, &self.origin).is_ok() };
        let Some(now) = authority.workspaces.get(&claims.ws).and_then(|workspace| workspace.grants.get(then.id()))
        else {
            return false;
        };
        let keeps_autonomy = |before: Autonomy, after: Autonomy| after >= before || !tool.kind.is_mutating();
        let is_granted = match then.connector.tools.get(&tool.name).and(then.terms(&tool.name)) {
            Some(old_terms) => now.terms(&tool.name).is_some_and(|terms| {
                keeps_autonomy(old_terms.autonomous, terms.autonomous) && is_no_narrower(terms, old_terms)
            }),
            None => {
                keeps_autonomy(then.spec.autonomous, now.spec.autonomous)
                    && then.routes().iter().all(|route| now.routes().contains(route))
            }
        };
        let reference = |grant: &Grant| grant.account().map(|account| account.reference.clone());
        is_granted
            && reference(now) == reference(then)
            && any_admits(now.hosts(), &self.origin)
            && then.connector.opt_ins.keys().all(|name| now.has_opt_in(name) || !then.has_opt_in(name))
    }

    pub fn revoked_refusal() -> Refusal {
        let message = "the grant was revoked or narrowed during the call";
        Refusal::new(Code::NotGranted, message, "`nh list` shows what is granted now.")
    }
}

fn is_no_narrower(now: &Terms, then: &Terms) -> bool {
    now.limits.iter().all(|(argument, allowed)| then.limits.get(argument).is_some_and(|before| allowed.covers(before)))
}
