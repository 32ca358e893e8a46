//! Connectors for remote MCP servers: converts the tools that a server lists into ordinary tools.

mod call;
mod pins;
mod schema;

use std::sync::Arc;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use indexmap::IndexMap;
use serde_json::json;

pub(super) use self::call::Call;
pub use self::pins::{Offer, Offers, Pins};
use self::schema::Budget;
use super::declaration::{Protocol, Shared};
use super::url::UrlTemplate;
use super::{Connector, Declaration, Kind, Request, Tool};
use crate::model::problem::{Key, Problems};
use crate::model::text::{is_name, quote, shorten};

const LONGEST_DESCRIPTION: usize = 16 * 1024;

/// The MCP server settings from a connector's declaration.
#[derive(Debug)]
pub struct Server {
    pub url: String,
    /// A `POST` to the server, complete except for its body.
    pub endpoint: Request,
    trust_annotations: bool,
    pub kinds: IndexMap<String, Kind>,
}

impl Server {
    pub(super) fn build(declared: &Declaration, headers: &HeaderMap, problems: &mut Problems) -> Option<Self> {
        let at = |name| Key::default().name(name);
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

    fn kind_of(&self, name: &str, offer: &Offer) -> Kind {
        match self.kinds.get(name) {
            Some(kind) => *kind,
            None if self.trust_annotations && offer.read_only => Kind::Read,
            None if self.trust_annotations && offer.destructive => Kind::Delete,
            None => Kind::Write,
        }
    }
}

impl Connector {
    /// Whether this is an MCP connector whose tools may not have been discovered yet.
    pub fn awaits_tools(&self) -> bool {
        self.mcp.is_some() && self.tools.is_empty()
    }

    /// Returns this connector with the tools that `pins` accepts, and the reason for each that had to be left out.
    pub fn with_pins(&self, pins: &Pins) -> (Self, IndexMap<String, String>) {
        let (mut tools, mut left_out, mut budget) = (IndexMap::new(), IndexMap::new(), Budget::default());
        for (name, offer) in pins.in_force() {
            match self.discovered_tool(name, offer, &mut budget) {
                Ok(tool) => drop(tools.insert(name.clone(), Arc::new(tool))),
                Err(why) => drop(left_out.insert(name.clone(), why)),
            }
        }
        let withheld = pins.withheld().map(|(name, _)| name.clone()).collect();
        (Self { tools: tools.into(), withheld, ..self.clone() }, left_out)
    }

    fn discovered_tool(&self, name: &str, offer: &Offer, budget: &mut Budget) -> Result<Tool, String> {
        let server = self.mcp.as_ref().ok_or("the connector is not an MCP server")?;
        if !is_tool_name(name) {
            return Err("its name is not 1 to 128 letters, digits and `_-.`".into());
        }
        let input = schema::tame(&offer.input, budget)?;
        let call = Call::of(&input)?;
        // A declared tool's name cannot contain a dot, so build with a placeholder and set the real name afterwards.
        let declared = json!({
            "name": "discovered",
            "description": schema::legible(&shorten(&offer.description, LONGEST_DESCRIPTION)),
            "method": "POST",
            "url": server.url,
            "input": input,
            "kind": server.kind_of(name, offer),
            "example": {"content": []},
        });
        let declared = serde_json::from_value(declared).map_err(|error| error.to_string())?;
        let shared = Shared { hosts: &self.hosts, open: false, auth: &self.auth, headers: &server.endpoint.headers };
        let mut problems = Problems::default();
        let built = Tool::build(declared, &shared, &Key::default(), &mut problems).filter(|_| problems.0.is_empty());
        let tool = built.ok_or_else(|| problems.0.first().map(|first| first.message.clone()).unwrap_or_default())?;
        // The tool has no pattern, so that a raw request never matches it.
        Ok(Tool { name: name.into(), pattern: None, mcp: Some(call), ..tool })
    }
}

fn is_tool_name(name: &str) -> bool {
    is_name(name, ".")
}
