//! The result of `tools/list`: every granted tool, or else the three meta-tools `search`, `docs` and `call`.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::connector::{Kind, Tool};
use crate::doors::tool_docs::{MAX_LISTED_TOOLS, describe_limits, describe_targets};
use crate::model::host;
use crate::policy::{CallableTool, Claims};

/// Separates the grant's id from the tool's name.
pub(super) const NAME_SEPARATOR: &str = "__";
/// This much JSON is about 25,000 model tokens.
const MAX_LIST_BYTES: usize = 100 * 1024;
const MAX_NAME_BYTES: usize = 128;

pub(super) fn build_tool_list(tools: &[CallableTool<'_>], claims: &Claims) -> Vec<Value> {
    direct_tools(tools, claims).unwrap_or_else(|| meta_tools(tools))
}

/// Returns `None` if the list would be too large, or a name is too long or not unique.
fn direct_tools(tools: &[CallableTool<'_>], claims: &Claims) -> Option<Vec<Value>> {
    let (mut names, mut length) = (HashSet::new(), 0);
    let entries = tools.iter().map(|callable @ CallableTool { grant, tool, .. }| {
        let name = format!("{}{NAME_SEPARATOR}{}", grant.id(), tool.name);
        let entry = json!({
            "name": name,
            "description": description(callable, claims),
            "inputSchema": input_schema(tool),
            "annotations": annotations([tool.kind].into_iter()),
        });
        length += entry.to_string().len();
        let fits = name.len() <= MAX_NAME_BYTES && length <= MAX_LIST_BYTES && tools.len() <= MAX_LISTED_TOOLS;
        (fits && names.insert(name)).then_some(entry)
    });
    entries.collect()
}

fn meta_tools(tools: &[CallableTool<'_>]) -> Vec<Value> {
    let grants: IndexSet<&str> = tools.iter().map(|callable| callable.grant.id()).collect();
    let (connector, tool) = (json!({"type": "string", "enum": grants}), json!({"type": "string"}));
    let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let read_only = json!({"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false});
    let query =
        json!({"type": "string", "description": "A few words, such as `create issue`. Without it, an overview."});
    vec![
        json!({
            "name": "search",
            "description": format!(
                "Find a tool among the {} that you may call on the user's accounts at: {}.",
                tools.len(),
                Vec::from_iter(grants).join(", ")
            ),
            "inputSchema": object(json!({"query": query}), &[]),
            "annotations": read_only,
        }),
        json!({
            "name": "docs",
            "description": "Get the arguments of a tool that `search` found, and an example.",
            "inputSchema": object(json!({"connector": connector, "tool": tool}), &["connector", "tool"]),
            "annotations": read_only,
        }),
        json!({
            "name": "call",
            "description": "Call a tool that `search` found, with the arguments that `docs` describes.",
            "inputSchema": object(
                json!({"connector": connector, "tool": tool, "args": {"type": "object", "additionalProperties": true}}),
                &["connector", "tool"],
            ),
            "annotations": annotations(tools.iter().map(|callable| callable.tool.kind)),
        }),
    ]
}

/// A `write` counts as destructive: it may overwrite, and in MCP a non-destructive tool only adds.
fn annotations(mut kinds: impl Iterator<Item = Kind> + Clone) -> Value {
    let reads_only = !kinds.clone().any(Kind::is_mutating);
    json!({"readOnlyHint": reads_only, "destructiveHint": kinds.any(|kind| matches!(kind, Kind::Write | Kind::Delete))})
}

fn description(callable @ CallableTool { grant, tool, terms }: &CallableTool<'_>, claims: &Claims) -> String {
    let mut lines = vec![tool.description.clone()];
    lines.extend((!grant.spec.hosts.is_empty()).then(|| format!("Hosts: {}.", host::list(&grant.spec.hosts))));
    lines.extend((!terms.limits.is_empty()).then(|| format!("Only where {}.", describe_limits(&terms.limits))));
    lines.extend(describe_targets(claims, grant));
    lines.extend(callable.needs_approval(claims).then(|| "Each call needs a person's approval.".into()));
    lines.join("\n").trim_start().into()
}

/// The declared schema, with the gateway's implicit rules made explicit.
fn input_schema(tool: &Tool) -> Value {
    let mut schema = tool.input.with_refs.as_ref().unwrap_or(&tool.input.schema).clone();
    let Value::Object(keywords) = &mut schema else { return schema };
    let declared = keywords.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let names = tool.input.properties().map(|(name, _)| name.as_str()).filter(|name| tool.is_required(name));
    let required =
        json!(IndexSet::<&str>::from_iter(names.chain(declared.filter(|name| tool.input.property(name).is_none()))));
    keywords.insert("required".into(), required);
    keywords.entry("properties").or_insert(Map::new().into());
    keywords.entry("additionalProperties").or_insert(false.into());
    normalise_properties(&mut schema);
    schema
}

fn normalise_properties(schema: &mut Value) {
    let keywords = schema.as_object_mut().into_iter().flatten();
    let named = keywords.filter(|(keyword, _)| matches!(keyword.as_str(), "properties" | "$defs" | "definitions"));
    for property in named.filter_map(|(_, schemas)| schemas.as_object_mut()).flat_map(Map::values_mut) {
        match property {
            // Clients of the handshake versions reject the whole list if one property has a boolean schema.
            Value::Bool(admits) => *property = if *admits { json!({}) } else { json!({"not": {}}) },
            // Both keywords are meant only for the gateway.
            Value::Object(keywords) => keywords.retain(|keyword, _| keyword != "audit" && keyword != "x-mcp-header"),
            _ => {}
        }
        normalise_properties(property);
    }
}
