//! Expands and minimises sets of OAuth scopes, by a connector's `scope_includes`.

use std::collections::BTreeSet;

use crate::connector::Connector;

impl Connector {
    /// Returns `held` and every scope that they include, directly or transitively.
    pub fn expand_scopes<'a>(&'a self, held: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a String> {
        let (mut within, mut unseen) = (BTreeSet::new(), Vec::from_iter(held));
        while let Some(scope) = unseen.pop() {
            if within.insert(scope) {
                unseen.extend(self.scope_includes.get(scope).into_iter().flatten());
            }
        }
        within
    }

    /// Returns `asked` without the scopes that another of them includes.
    pub fn minimal_scopes<'a>(&self, asked: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let mut kept: BTreeSet<&String> = asked.into_iter().collect();
        for scope in kept.clone() {
            if self.expand_scopes(kept.iter().copied().filter(|other| *other != scope)).contains(scope) {
                kept.remove(scope);
            }
        }
        kept.into_iter().cloned().collect()
    }
}
