//! The settings of an MCP connector's server.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use indexmap::IndexMap;

use super::pins::Offer;
use crate::connector::declaration::{Declaration, Kind, Protocol, RoutineDecl, ToolTargets};
use crate::connector::routine::Routine;
use crate::connector::url::UrlTemplate;
use crate::model::host_template::HostValue;
use crate::model::problem::{KeyPath, Problems};
use crate::model::request::Request;
use crate::model::text::{is_valid_id, quote};

#[derive(Clone, Debug)]
pub struct ServerSettings {
    /// As it is declared, so it may hold a host field.
    pub url: String,
    /// A `POST` to the server, complete except for its body.
    pub endpoint: Request,
    trust_annotations: bool,
    pub kinds: IndexMap<String, Kind>,
    pub(super) targets: IndexMap<String, ToolTargets>,
    pub(super) routine: IndexMap<String, RoutineDecl>,
}

impl ServerSettings {
    pub(in crate::connector) fn build(
        declared: &Declaration,
        headers: &HeaderMap,
        problems: &mut Problems,
    ) -> Option<Self> {
        let at = |name| KeyPath::default().name(name);
        let by_name = [
            ("tool_kinds", Vec::from_iter(declared.tool_kinds.keys())),
            ("tool_targets", Vec::from_iter(declared.tool_targets.keys())),
            ("tool_routine", Vec::from_iter(declared.tool_routine.keys())),
        ];
        if declared.kind != Protocol::Mcp {
            let keys = by_name.iter().filter(|(_, names)| !names.is_empty()).map(|(key, _)| *key);
            for key in declared.trust_annotations.then_some("trust_annotations").into_iter().chain(keys) {
                problems.add(at(key), format!("`{key}` needs `kind: mcp`"), "Remove it, and say this on each tool.");
            }
            return None;
        }
        if declared.error_when.is_some() {
            problems.add(at("error_when"), "an MCP server reports errors with `isError`", "Remove `error_when`.");
        }
        for (key, names) in by_name {
            for name in names.into_iter().filter(|name| !is_tool_name(name)) {
                let message = format!("{} is not a valid tool name", quote(name));
                problems.add(at(key).name(name), message, "Name each tool in full.");
            }
        }
        for (name, routine) in &declared.tool_routine {
            let (at, kind) = (at("tool_routine").name(name), declared.tool_kinds.get(name).copied());
            let built = Routine::build(routine.clone(), kind.unwrap_or(Kind::Write), false, &at, problems);
            built.iter().for_each(|routine| routine.check_keys(false, &at, problems));
            if built.is_some_and(|routine| !routine.checks.is_empty()) {
                problems.add(at.name("checks"), "a check cannot call an MCP server's tool", "Remove `checks`.");
            }
        }
        let url = declared.server_url.clone()?;
        let mut endpoint = UrlTemplate::parse(&url).ok()?.into_request(Method::POST)?;
        endpoint.headers = headers.clone();
        endpoint.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        endpoint.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Some(Self {
            url,
            endpoint,
            trust_annotations: declared.trust_annotations,
            kinds: declared.tool_kinds.clone(),
            targets: declared.tool_targets.clone(),
            routine: declared.tool_routine.clone(),
        })
    }

    /// Whether `resource` is the server's URL or a parent of it, so that a token for it is meant for this server.
    pub fn is_within(&self, resource: &str) -> bool {
        let named = resource.parse().ok().and_then(|url| Request::to_url(Method::POST, &url).ok());
        named.is_some_and(|named| {
            let rest = self.endpoint.path.strip_prefix(named.path.trim_end_matches('/'));
            named.origin == self.endpoint.origin && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    pub(in crate::connector) fn with_host(&self, value: &HostValue) -> Self {
        let mut moved = self.clone();
        if let Ok(declared) = UrlTemplate::parse(&self.url) {
            moved.endpoint.origin = declared.origin.fill(value);
        }
        moved
    }

    pub(super) fn kind_of(&self, name: &str, offer: &Offer) -> Kind {
        match self.kinds.get(name) {
            Some(kind) => *kind,
            None if self.trust_annotations && offer.read_only => Kind::Read,
            None if self.trust_annotations && offer.destructive => Kind::Delete,
            None => Kind::Write,
        }
    }
}

pub(super) fn is_tool_name(name: &str) -> bool {
    is_valid_id(name, ".")
}
