//! The settings of an MCP connector's server.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use indexmap::IndexMap;

use super::pins::Offer;
use crate::connector::declaration::{Declaration, Kind, Protocol};
use crate::connector::url::UrlTemplate;
use crate::model::problem::{KeyPath, Problems};
use crate::model::request::Request;
use crate::model::text::{is_valid_id, quote};

#[derive(Debug)]
pub struct ServerSettings {
    pub url: String,
    /// A `POST` to the server, complete except for its body.
    pub endpoint: Request,
    trust_annotations: bool,
    pub kinds: IndexMap<String, Kind>,
}

impl ServerSettings {
    pub(in crate::connector) fn build(
        declared: &Declaration,
        headers: &HeaderMap,
        problems: &mut Problems,
    ) -> Option<Self> {
        let at = |name| KeyPath::default().name(name);
        if declared.kind != Protocol::Mcp {
            let keys =
                [("trust_annotations", declared.trust_annotations), ("tool_kinds", !declared.tool_kinds.is_empty())];
            for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
                problems.add(at(key), format!("`{key}` needs `kind: mcp`"), "Remove it. A declared tool has a `kind`.");
            }
            return None;
        }
        if declared.error_when.is_some() {
            problems.add(at("error_when"), "an MCP server reports errors with `isError`", "Remove `error_when`.");
        }
        for name in declared.tool_kinds.keys().filter(|name| !is_tool_name(name)) {
            let message = format!("{} is not a valid tool name", quote(name));
            problems.add(at("tool_kinds").name(name), message, "Name each tool in full.");
        }
        let url = declared.server_url.clone()?;
        let mut endpoint = UrlTemplate::parse(&url).ok()?.into_request(Method::POST)?;
        endpoint.headers = headers.clone();
        endpoint.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        endpoint.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Some(Self { url, endpoint, trust_annotations: declared.trust_annotations, kinds: declared.tool_kinds.clone() })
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
