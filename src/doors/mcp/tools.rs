//! Handlers for `tools/list` and `tools/call`, which map an MCP tool name to a grant and a tool.

use serde_json::{Map, Value};

use super::tool_list::{NAME_SEPARATOR, build_tool_list};
use super::{McpHandler, result};
use crate::doors::tool_docs::ToolRequest;
use crate::doors::tool_docs::{DocsClient, DocsTopic, ToolDocs};
use crate::gateway::CallContext;
use crate::model::refusal::Refusal;
use crate::model::text::{quote, suggest};
use crate::policy::{self, Intent};
use crate::wire::Code;

impl McpHandler<'_> {
    pub(super) async fn list_tools(&mut self) -> Vec<Value> {
        let mut context = self.take_context();
        self.gateway.mcp.discover(&mut context, None).await.ok();
        let Ok(()) = self.gateway.tokens.recheck(&mut context) else { return Vec::new() };
        let (authority, claims) = (context.authority(), context.claims());
        build_tool_list(&ToolDocs { authority, claims, client: DocsClient::Mcp }.tools(), claims)
    }

    /// Every failure is a result, which the client shows to its model. `None` means that the guest is gone.
    pub(super) async fn call_tool(&mut self, mut params: Value) -> Option<Value> {
        let (args, name) = (or_empty(params["arguments"].take()), params["name"].as_str().unwrap_or_default());
        let mut context = self.take_context();
        let is_direct = !matches!(name, "search" | "docs" | "call");
        let request = if is_direct {
            Self::resolve_tool_name(&context, name, args).map(ToolRequest::Call)
        } else {
            parse_meta_tool_call(name, args)
        };
        let page = match request {
            Ok(ToolRequest::Call(intent)) => {
                return Some(match self.send(context, intent).await? {
                    Ok(response) => response.into_result(),
                    Err(refused) => result::refusal(refused, is_direct),
                });
            }
            Ok(ToolRequest::Lookup(topic)) => topic.look_up(self.gateway, &mut context, DocsClient::Mcp).await,
            Err(refusal) => Err(refusal),
        };
        Some(match page {
            Ok(page) => result::text(page["text"].as_str().unwrap_or_default()),
            Err(refusal) => result::refusal(self.refuse(refusal).await, is_direct),
        })
    }

    /// A grant's id may itself contain the separator, so every grant whose id is a prefix of `name` is tried.
    fn resolve_tool_name(context: &CallContext, name: &str, args: Value) -> Result<Intent, Refusal> {
        let (authority, claims) = (context.authority(), context.claims());
        let grants = authority.workspaces.get(&claims.ws).into_iter().flat_map(|workspace| workspace.grants.keys());
        let splits: Vec<(&str, &str)> =
            grants.filter_map(|id| Some((id.as_str(), name.strip_prefix(id)?.strip_prefix(NAME_SEPARATOR)?))).collect();
        let mut callable =
            splits.iter().filter(|(grant, tool)| policy::find_tool(authority, claims, grant, tool).is_ok());
        let split = callable.next().or(splits.iter().max_by_key(|(grant, _)| grant.len()));
        if callable.next().is_some() {
            let message = format!("{} could mean two tools", quote(name));
            return Err(Refusal::new(Code::BadRequest, message, "Use `call`, with `connector` and `tool`."));
        }
        let (grant, tool) = split.copied().or(name.split_once(NAME_SEPARATOR)).ok_or_else(|| {
            let hint = "Use a name from the list of tools. Each has the form CONNECTOR__TOOL.";
            Refusal::new(Code::NotGranted, format!("there is no tool {}", quote(name)), hint)
        })?;
        Ok(Intent { grant: grant.into(), tool: tool.into(), args })
    }
}

/// The meta-tools work even when they are not listed, since a client may have cached an older list.
fn parse_meta_tool_call(name: &str, args: Value) -> Result<ToolRequest, Refusal> {
    let keys: &[&str] = match name {
        "search" => &["query"],
        "docs" => &["connector", "tool"],
        _ => &["connector", "tool", "args"],
    };
    let invalid =
        |error: String| Refusal::new(Code::InvalidArgs, error, format!("`{name}` takes {}.", keys.join(", ")));
    let Value::Object(mut given) = args else { return Err(invalid("arguments: expected a JSON object".into())) };
    if let Some(key) = given.keys().find(|key| !keys.contains(&key.as_str())) {
        let near = suggest(key, keys.iter().copied());
        return Err(invalid(format!("{}: unknown argument ({})", quote(key), near.trim_end_matches('.'))));
    }
    let args = or_empty(given.remove("args").unwrap_or_default());
    let mut text = |key: &str| match given.remove(key) {
        Some(Value::String(text)) => Ok(Some(text)),
        None | Some(Value::Null) => Ok(None),
        Some(_) => Err(invalid(format!("`{key}`: expected string"))),
    };
    match (name, text("connector")?, text("tool")?) {
        ("search", ..) => Ok(ToolRequest::Lookup(DocsTopic::List { search: text("query")? })),
        ("docs", Some(connector), tool) => Ok(ToolRequest::Lookup(DocsTopic::Docs { connector, tool })),
        (_, Some(grant), Some(tool)) => Ok(ToolRequest::Call(Intent { grant, tool, args })),
        (_, None, _) => Err(invalid("`connector`: missing; expected string".into())),
        (_, _, None) => Err(invalid("`tool`: missing; expected string".into())),
    }
}

fn or_empty(args: Value) -> Value {
    if args.is_null() { Map::new().into() } else { args }
}
