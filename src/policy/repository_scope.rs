//! Scoping a GitHub App's installation tokens to the repositories that a grant's `where` allows.

use std::collections::BTreeSet;

use super::Grant;
use crate::connector::AuthScheme;
use crate::model::workspace::Where;

/// GitHub's limit on the repositories that one installation token can name.
const MAX_REPOSITORIES: usize = 500;

impl Grant {
    /// The repositories to scope this grant's tokens to. `None` if some tool may reach one that cannot be listed.
    pub fn scoped_repositories(&self) -> Option<Vec<String>> {
        let (argument, mut names) = (self.repository_argument()?, BTreeSet::new());
        for tool in self.connector.tools.values() {
            let Some(terms) = self.terms(&tool.name) else { continue };
            // A tool whose limit cannot be checked is either refused or relies on this scope, so it adds nothing.
            if terms.limits.keys().any(|limited| !self.connector.can_limit(tool, limited)) {
                continue;
            }
            for pattern in terms.limits.get(argument).filter(|allowed| !allowed.has_no_patterns())?.patterns() {
                if pattern.0.contains('*') {
                    return None;
                }
                // An installation has one owner, and GitHub wants the name alone.
                names.insert(pattern.0.rsplit('/').next()?);
            }
        }
        (1..=MAX_REPOSITORIES).contains(&names.len()).then(|| names.into_iter().map(String::from).collect())
    }

    /// Whether the token's scope alone enforces `limits`. `owner` needs no check, since an installation has only one.
    pub(super) fn credential_enforces(&self, limits: &Where) -> bool {
        let Some((argument, minted)) = self.repository_argument().zip(self.scoped_repositories()) else { return false };
        let is_allowed = |name: &String| {
            let mut allowed = limits.get(argument).into_iter().flat_map(|allowed| allowed.patterns());
            allowed.any(|pattern| pattern.0.rsplit('/').next() == Some(name))
        };
        limits.iter().all(|(limited, allowed)| (limited == argument || limited == "owner") && allowed.rule().is_none())
            && minted.iter().all(is_allowed)
    }

    fn repository_argument(&self) -> Option<&str> {
        if let AuthScheme::GithubApp(app) = &self.account()?.auth.scheme { Some(&app.repo_argument) } else { None }
    }
}
