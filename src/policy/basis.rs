//! What a call that stays open rests on, so that it can be ended when that is taken away.

use std::sync::Arc;

use super::{Authority, Claims, Grant, reach};
use crate::connector::Tool;
use crate::model::host::Origin;

#[derive(Clone)]
pub enum Basis {
    Granted(Arc<Grant>, Arc<Tool>),
    Allowed(Origin),
}

impl Basis {
    pub fn holds(&self, authority: &Authority, claims: &Claims) -> bool {
        let (then, tool) = match self {
            Self::Granted(grant, tool) => (grant, tool),
            Self::Allowed(origin) => return reach(authority, claims, origin).is_ok(),
        };
        let Some(now) = authority.workspaces.get(&claims.ws).and_then(|workspace| workspace.grants.get(then.id()))
        else {
            return false;
        };
        // The arguments are not kept, so only the same limits, or none, are known to admit them.
        let is_granted = match then.connector.tools.get(&tool.name).and(then.terms(&tool.name)) {
            Some(terms) => now.terms(&tool.name).is_some_and(|now| now.limits.is_empty() || now.limits == terms.limits),
            None => then.routes().iter().all(|route| now.routes().contains(route)),
        };
        let reference = |grant: &Grant| grant.account().map(|account| account.reference.clone());
        is_granted && reference(now) == reference(then)
    }
}
