//! Connectors for remote MCP servers: converts the tools that a server lists into ordinary tools.

mod call;
mod pins;
mod schema_sanitizer;
mod server;

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

pub(super) use self::call::CallTemplate;
pub use self::pins::{Offer, Offers, Pins};
use self::schema_sanitizer::SchemaBudget;
pub use self::server::ServerSettings;
use self::server::is_tool_name;
use super::declaration::{Kind, ToolBuildContext, ToolDecl, check_routine_references};
use super::tool::ToolDefinition;
use super::{Connector, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::shorten;

const MAX_DESCRIPTION_BYTES: usize = 16 * 1024;

impl Connector {
    /// Whether this is an MCP connector whose tools may not have been discovered yet.
    pub fn needs_discovery(&self) -> bool {
        self.mcp.is_some() && self.tools.is_empty()
    }

    /// Returns this connector with the tools that `pins` accepts, and the reason for each that had to be left out.
    pub fn with_pins(&self, pins: &Pins) -> (Self, IndexMap<String, String>) {
        let (mut tools, mut left_out, mut budget) = (IndexMap::new(), IndexMap::new(), SchemaBudget::default());
        for (name, offer) in pins.active() {
            match self.discovered_tool(name, offer, &mut budget) {
                Ok(tool) => drop(tools.insert(name.clone(), Arc::new(tool))),
                Err(why) => drop(left_out.insert(name.clone(), why)),
            }
        }
        let withheld_tools = pins.withheld().map(|(name, _)| name.clone()).collect();
        (self.with_tools_of(&Self { tools: tools.into(), withheld_tools, ..self.clone() }), left_out)
    }

    /// Returns this connector with the tools that were discovered for `other`, moved to its own host.
    pub fn with_tools_of(&self, other: &Self) -> Self {
        let value = self.host_field.as_ref().and_then(|field| field.value.as_ref());
        let moved = |tool: &Arc<Tool>| value.map_or_else(|| tool.clone(), |value| tool.with_host(value).into());
        let tools: IndexMap<_, _> = other.tools.iter().map(|(name, tool)| (name.clone(), moved(tool))).collect();
        Self { tools: tools.into(), withheld_tools: other.withheld_tools.clone(), ..self.clone() }
    }

    fn discovered_tool(&self, name: &str, offer: &Offer, budget: &mut SchemaBudget) -> Result<Tool, String> {
        let server = self.mcp.as_ref().ok_or("the connector is not an MCP server")?;
        if !is_tool_name(name) {
            return Err("its name is not 1 to 128 letters, digits and `_-.`".into());
        }
        let input = schema_sanitizer::sanitize(&offer.input, budget)?;
        let call = CallTemplate::from_schema(&input)?;
        // A declared tool's name cannot contain a dot, so build with a placeholder and set the real name afterwards.
        let declared = json!({
            "name": "discovered",
            "description": schema_sanitizer::escape_hidden(&shorten(&offer.description, MAX_DESCRIPTION_BYTES)),
            "method": "POST",
            "url": server.url,
            "input": input,
            "kind": server.kind_of(name, offer),
            "example": {"content": []},
        });
        let mut declared: ToolDecl = serde_json::from_value(declared).map_err(|error| error.to_string())?;
        declared.targets = server.targets.get(name).cloned().unwrap_or_default();
        // The server's annotations may have made it a read or a delete.
        let can_be_routine = matches!(declared.kind, Some(Kind::Write | Kind::Send));
        declared.routine = server.routine.get(name).filter(|_| can_be_routine).cloned();
        let shared = ToolBuildContext {
            hosts: self.host_field.as_ref().map_or(&self.hosts[..], |field| field.declared_hosts()),
            hosts_from_grant: false,
            auth: &self.auth,
            headers: &server.endpoint.headers,
            is_built_in: false,
        };
        let mut problems = Problems::default();
        let at = KeyPath::default();
        let built = ToolDefinition::build(declared, &shared, &at, &mut problems);
        // The tool has no pattern, so that a raw request never matches it.
        let built =
            built.map(|tool| Tool::from(ToolDefinition { name: name.into(), pattern: None, mcp: Some(call), ..tool }));
        built.iter().for_each(|tool| check_routine_references(tool, &IndexMap::new(), None, &at, &mut problems));
        let built = built.filter(|_| problems.0.is_empty());
        built.ok_or_else(|| problems.0.first().map(|first| first.message.clone()).unwrap_or_default())
    }
}
