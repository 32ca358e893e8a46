//! The built-in lists of package registries' hosts, which `allow` names as `@npm` and so on.

use std::fmt;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::host::{HostPattern, Origin};
use super::notation::{Notation, impl_text_serde};
use super::request::Request;
use super::route::Route;
use super::text::quote;

static LISTS: LazyLock<IndexMap<String, HostList>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("../../config/host-lists.yaml")).unwrap_or_default());

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostList {
    /// What it allows, in a few words.
    pub note: String,
    hosts: IndexMap<HostPattern, Vec<Route>>,
}

impl HostList {
    /// Whether `request` is one of the list's routes. All of them are reads, whatever their method.
    pub fn admits(&self, request: &Request) -> bool {
        !request.is_upgrade() && self.routes(&request.origin).any(|route| route.admits(&request.method, &request.path))
    }

    pub fn routes(&self, origin: &Origin) -> impl Iterator<Item = &Route> {
        self.hosts.iter().filter(|(host, _)| host.admits_web(origin)).flat_map(|(_, routes)| routes)
    }
}

/// What an entry of `allow` names.
#[derive(Clone, Debug, PartialEq)]
pub enum HostOrList {
    Host(HostPattern),
    List(&'static str, &'static HostList),
}

impl HostOrList {
    /// The list that allows every download from `origin`, if there is one.
    pub fn list_for(origin: &Origin) -> Option<Self> {
        let covers = |list: &HostList| list.routes(origin).any(|route| route.admits(&http::Method::GET, "/"));
        LISTS.iter().find(|(_, list)| covers(list)).map(|(name, list)| Self::List(name, list))
    }

    pub fn lists() -> impl Iterator<Item = Self> {
        LISTS.iter().map(|(name, list)| Self::List(name, list))
    }

    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        let (host, list) = match self {
            Self::Host(host) => (Some(host), None),
            Self::List(_, list) => (None, Some(list.hosts.keys())),
        };
        host.into_iter().chain(list.into_iter().flatten())
    }
}

impl Notation for HostOrList {
    const FORMAT: &'static str = "host-or-list";
    const HINT: &'static str =
        "Write `host`, `host:port` or `\"*.suffix\"`, with no scheme or path, or a list such as `\"@npm\"`.";

    fn parse(text: &str) -> Result<Self, String> {
        let Some(name) = text.trim().strip_prefix('@') else { return HostPattern::parse(text).map(Self::Host) };
        let found = LISTS.get_key_value(&name.to_ascii_lowercase()).map(|(name, list)| Self::List(name, list));
        found.ok_or_else(|| {
            let known = Vec::from_iter(LISTS.keys().map(|name| format!("@{name}"))).join(", ");
            format!("there is no list {}, only {known}", quote(text))
        })
    }
}

impl fmt::Display for HostOrList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => host.fmt(f),
            Self::List(name, _) => write!(f, "@{name}"),
        }
    }
}

impl_text_serde!(HostOrList);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_lists_load() {
        assert_eq!(Vec::from_iter(LISTS.keys()), ["npm", "pypi", "crates", "go", "apt"]);
    }
}
