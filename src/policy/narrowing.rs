//! Credentials that are minted for no more than a grant's `where` allows.

use std::collections::BTreeSet;

use super::Grant;
use crate::connector::Scheme;
use crate::model::workspace::Where;

/// The most that an installation token can be narrowed to.
const MOST_REPOSITORIES: usize = 500;

impl Grant {
    /// The repositories that its tokens are minted for. `None` if some tool may reach one that cannot be named.
    pub fn narrowing(&self) -> Option<Vec<String>> {
        let (argument, mut names) = (self.narrowed_argument()?, BTreeSet::new());
        for tool in self.connector.tools.values() {
            let Some(terms) = self.terms(&tool.name) else { continue };
            // Such a tool is refused, or else rests on the narrowing.
            if terms.limits.keys().any(|limited| !tool.params.contains_key(limited)) {
                continue;
            }
            for pattern in terms.limits.get(argument)?.patterns() {
                if pattern.0.contains('*') {
                    return None;
                }
                // An installation has one owner, and GitHub wants the name alone.
                names.insert(pattern.0.rsplit('/').next()?);
            }
        }
        (1..=MOST_REPOSITORIES).contains(&names.len()).then(|| names.into_iter().map(String::from).collect())
    }

    /// Whether the credential itself reaches no more than `limits` allow. An installation belongs to one owner.
    pub(super) fn credential_keeps(&self, limits: &Where) -> bool {
        let Some((argument, minted)) = self.narrowed_argument().zip(self.narrowing()) else { return false };
        let is_allowed = |name: &String| {
            let mut allowed = limits.get(argument).into_iter().flat_map(|allowed| allowed.patterns());
            allowed.any(|pattern| pattern.0.rsplit('/').next() == Some(name))
        };
        limits.keys().all(|limited| limited == argument || limited == "owner") && minted.iter().all(is_allowed)
    }

    fn narrowed_argument(&self) -> Option<&str> {
        if let Scheme::GithubApp(app) = &self.account()?.auth.scheme { Some(&app.repo_argument) } else { None }
    }
}
