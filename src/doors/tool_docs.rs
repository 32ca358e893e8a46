//! The `list` and `docs` pages, written for a model. Each page is JSON with a `text` field and the same facts as data.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::tool_search::search;
use crate::connector::describe_type;
use crate::gateway::{CallContext, Gateway};
use crate::model::host;
use crate::model::refusal::Refusal;
use crate::model::text::{quote, shell_quote};
use crate::model::workspace::{Mode, Where};
use crate::policy::{self, Authority, CallableTool, Claims, Grant, Intent, Power, PowerType};

/// The maximum number of tools that are listed individually. Beyond it, they are summarised.
pub(super) const MAX_LISTED_TOOLS: usize = 100;
const MAX_SEARCH_RESULTS: usize = 25;
const MAX_GROUPS: usize = 60;

const CONSTRAINT_KEYWORDS: [&str; 9] =
    ["default", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "format", "pattern"];

/// What a request to the shim or MCP door asks for.
pub(super) enum ToolRequest {
    Lookup(DocsTopic),
    Call(Intent),
}

pub(super) enum DocsTopic {
    List { search: Option<String> },
    Docs { connector: String, tool: Option<String> },
}

/// The client that a page is for, which determines the commands that the page suggests.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DocsClient {
    Nh,
    Mcp,
}

pub(super) struct ToolDocs<'a> {
    pub authority: &'a Authority,
    pub claims: &'a Claims,
    pub client: DocsClient,
}

impl DocsTopic {
    pub async fn look_up(
        &self,
        gateway: &Gateway,
        context: &mut CallContext,
        client: DocsClient,
    ) -> Result<Value, Refusal> {
        let is_grant = |id: &str| {
            context
                .authority()
                .workspaces
                .get(&context.claims().ws)
                .is_some_and(|workspace| workspace.grants.contains_key(id))
        };
        let (only, word) = match self {
            Self::List { search: Some(id) } if is_grant(id) => (Some(id.as_str()), None),
            Self::List { search } => (None, search.as_deref()),
            Self::Docs { connector, tool } => (Some(connector.as_str()), tool.as_deref()),
        };
        gateway.mcp.discover(context, only).await?;
        gateway.tokens.recheck(context)?;
        let manual = ToolDocs { authority: context.authority(), claims: context.claims(), client };
        match only {
            Some(connector) => manual.docs(connector, word),
            None => Ok(manual.list(word.unwrap_or_default().trim())),
        }
    }
}

impl<'a> ToolDocs<'a> {
    pub fn tools(&self) -> Vec<CallableTool<'a>> {
        let workspace = self.authority.workspaces.get(&self.claims.ws).into_iter();
        let tools = workspace.flat_map(|workspace| policy::callable_tools(workspace, self.claims));
        tools
            .filter(|callable| self.client == DocsClient::Nh || callable.tool.dialect.required_client().is_none())
            .collect()
    }

    fn list(&self, query: &str) -> Value {
        let tools = self.tools();
        if query.is_empty() || tools.is_empty() {
            return self.with_other_permissions(self.index_page(&tools, self.unlisted_servers_note()), None);
        }
        let (mut found, has_every_word) = search(&tools, query);
        let count = found.len();
        let footer = match count {
            0 => Some(format!("No tool matches {}. Try another word, or none for an overview.", quote(query))),
            _ if !has_every_word => Some("No tool has all of these words. The nearest are above.".into()),
            _ => (count > MAX_SEARCH_RESULTS)
                .then(|| format!("These are the best {MAX_SEARCH_RESULTS} of {count}. Add a word for fewer.")),
        };
        found.truncate(MAX_SEARCH_RESULTS);
        let ranked: Vec<&str> = found.iter().map(|callable| callable.grant.id()).collect();
        found.sort_by_key(|callable| ranked.iter().position(|id| *id == callable.grant.id()));
        self.index_page(&found, footer)
    }

    /// Names the MCP servers whose tools are unknown. Otherwise a server that is down would look as if not granted.
    fn unlisted_servers_note(&self) -> Option<String> {
        let grants = self.authority.workspaces.get(&self.claims.ws)?.grants.values();
        let ids = Vec::from_iter(grants.filter(|grant| grant.awaits_tools_for(self.claims)).map(|grant| {
            match grant.account().is_none() && grant.connector.auth.consent().is_some() {
                true => format!("{} (the user may need to run `keyhatch connect {}`)", grant.id(), grant.connector.id),
                false => grant.id().to_string(),
            }
        }));
        (!ids.is_empty()).then(|| format!("No tools for now: {}. The docs of each say why.", ids.join(", ")))
    }

    fn docs(&self, connector: &str, tool: Option<&str>) -> Result<Value, Refusal> {
        let Self { authority, claims, client } = *self;
        if let Some(tool) = tool {
            return policy::find_tool(authority, claims, connector, tool)
                .map(|callable| tool_page(callable, claims, client));
        }
        let mut tools = self.tools();
        tools.retain(|callable| callable.grant.id() == connector);
        if tools.is_empty() && self.other_permissions(Some(connector)).is_empty() {
            return Err(policy::no_tools_refusal(authority, claims, connector));
        }
        Ok(self.with_other_permissions(self.index_page(&tools, None), Some(connector)))
    }

    /// The routes, opt-ins and allowed hosts that this token may use, of one grant or of all.
    fn other_permissions(&self, only: Option<&str>) -> Vec<Power> {
        let Some(workspace) = self.authority.workspaces.get(&self.claims.ws) else { return Vec::new() };
        let mut rows = workspace.authority_snapshot().rows(&workspace.id);
        rows.retain(|row| {
            let grant = row.grant.as_deref().unwrap_or_default();
            let is_admitted = match row.power_type {
                PowerType::Route => self.claims.allows_tool(grant, "*"),
                PowerType::OptIn => self.claims.allows_tool(grant, &row.operation()),
                power_type => power_type == PowerType::Allow,
            };
            is_admitted && (row.active || self.claims.mode() == Mode::Mock) && only.is_none_or(|only| only == grant)
        });
        // A route for any method also allows reads, so a read-only token still sees it.
        let only_writes = |row: &Power| row.mutating && row.route.as_ref().is_some_and(|own| own.method().is_some());
        rows.retain(|row| !(self.claims.mode() == Mode::ReadOnly && only_writes(row)));
        rows
    }

    fn with_other_permissions(&self, mut page: Value, only: Option<&str>) -> Value {
        let line = |row: &Power| {
            let needs_approval = row.mutating && !row.autonomous.is_full() && self.claims.mode() == Mode::Live;
            let (grant, tag) = (row.grant.as_deref().unwrap_or_default(), " [writes need approval]");
            match (&row.allow, row.extent()) {
                (Some(entry), _) => format!("{entry}, with no credential"),
                (_, Some(hosts)) => {
                    format!("{grant}: {} {hosts}{}", row.operation(), if needs_approval { tag } else { "" })
                }
                _ => format!("{grant}: the opt-in {}", row.operation()),
            }
        };
        let mut lines: Vec<String> = self.other_permissions(only).iter().map(line).collect();
        let rules = self.authority.rules_for(self.claims).filter_map(|rule| rule.subject.tool());
        let rules = rules.filter(|rule| only.is_none_or(|only| only == rule.grant));
        lines.extend(rules.map(|rule| format!("{}, with no approval, in this command", rule.in_words_for_guest())));
        if !lines.is_empty() {
            let text = page["text"].as_str().unwrap_or_default();
            page["text"] = format!("{text}Also allowed:\n  {}\n", lines.join("\n  ")).into();
            page["also"] = lines.into();
        }
        page
    }

    /// The text summarises the largest grants until the rest can be listed. The data always holds every tool.
    fn index_page(&self, tools: &[CallableTool<'_>], footer: Option<String>) -> Value {
        let mut sizes: Vec<usize> = by_grant(tools).map(<[_]>::len).collect();
        sizes.sort_unstable();
        let is_summarised =
            |size: usize| sizes.iter().take_while(|other| **other <= size).sum::<usize>() > MAX_LISTED_TOOLS;
        let (claims, mut lines, mut connectors) = (self.claims, Vec::new(), Vec::new());
        for tools in by_grant(tools) {
            let grant = tools[0].grant;
            lines.push(format!("{}: {}", grant.id(), first_line(&grant.connector.description)).trim_end().to_string());
            if !grant.spec.hosts.is_empty() || grant.connector.host_field.is_some() {
                lines.push(format!("  hosts: {}", host::list(grant.hosts())));
            }
            if tools.iter().any(|tool| !tool.terms.limits.is_empty() && tool.terms.limits == grant.spec.limits) {
                lines.push(format!("  only where {}", describe_limits(&grant.spec.limits)));
            }
            lines.extend(describe_targets(claims, grant).map(|targets| format!("  {targets}")));
            if is_summarised(tools.len()) {
                lines.push(summarise_tools(tools));
            } else {
                lines.extend(tools.iter().map(|callable| tool_line(callable, claims)));
            }
            let tools: Vec<Value> = tools.iter().map(|callable| tool_summary(callable, claims)).collect();
            connectors.push(json!({"id": grant.id(), "description": grant.connector.description, "tools": tools}));
        }
        let (find, read) = match self.client {
            DocsClient::Nh => ("nh list WORD…", "nh docs CONNECTOR TOOL"),
            DocsClient::Mcp => ("`search` with a `query`", "`docs`"),
        };
        lines.extend(footer.or_else(|| tools.is_empty().then(|| "This token may call no tool.".into())));
        lines.extend(claims.mode().note().map(String::from));
        lines.extend((tools.len() > MAX_LISTED_TOOLS).then(|| format!("Find a tool: {find}")));
        lines.extend((!tools.is_empty()).then(|| format!("Parameters and an example: {read}")));
        json!({"text": lines.join("\n") + "\n", "connectors": connectors})
    }
}

fn by_grant<'t, 'a>(tools: &'t [CallableTool<'a>]) -> impl Iterator<Item = &'t [CallableTool<'a>]> {
    tools.chunk_by(|a, b| a.grant.id() == b.grant.id())
}

fn tool_line(callable @ CallableTool { grant, tool, terms }: &CallableTool<'_>, claims: &Claims) -> String {
    let mut arguments: Vec<&str> =
        tool.params.keys().map(String::as_str).filter(|name| tool.is_required(name)).collect();
    arguments.extend((arguments.len() < tool.params.len()).then_some("…"));
    let own_limits = match describe_limits(&terms.limits) {
        _ if terms.limits == grant.spec.limits => String::new(),
        none if none.is_empty() => " (the limits above do not apply)".into(),
        own => format!(" (instead only where {own})"),
    };
    let (name, about) = (&tool.name, first_line(&tool.description));
    format!("  {name}({}){} {about}{own_limits}", arguments.join(", "), tool_tags(callable, claims)).trim_end().into()
}

/// Groups tools by the first word of their names, which is usually their subject and so a good search term.
fn summarise_tools(tools: &[CallableTool<'_>]) -> String {
    let mut groups: IndexMap<&str, usize> = IndexMap::new();
    for CallableTool { tool, .. } in tools {
        *groups.entry(tool.name.split(['_', '-', '.']).find(|word| !word.is_empty()).unwrap_or("_")).or_default() += 1;
    }
    groups.sort_by_cached_key(|_, count| Reverse(*count));
    let mut shown: Vec<_> = groups.iter().take(MAX_GROUPS).map(|(word, count)| format!("{word} ({count})")).collect();
    shown.extend((groups.len() > MAX_GROUPS).then(|| "…".into()));
    let writes = tools.iter().filter(|callable| callable.tool.kind.is_mutating()).count();
    format!("  {} tools, of which {writes} write. Their names begin with: {}", tools.len(), shown.join(", "))
}

fn tool_page(callable: CallableTool<'_>, claims: &Claims, reader: DocsClient) -> Value {
    let CallableTool { grant, tool, terms } = callable;
    let mut lines = vec![format!("{} {}{}", grant.id(), tool.name, tool_tags(&callable, claims))];
    lines.extend((!tool.description.is_empty()).then(|| tool.description.clone()));
    lines.push(if tool.params.is_empty() { "No arguments." } else { "Arguments:" }.into());
    for (name, schema) in tool.input.properties() {
        let mut notes: Vec<String> = tool.is_required(name).then(|| "required".into()).into_iter().collect();
        notes.extend(CONSTRAINT_KEYWORDS.iter().filter_map(|bound| Some(format!("{bound} {}", schema.get(bound)?))));
        notes.extend(terms.limits.get(name).map(|allowed| format!("must be {allowed}")));
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        let about = schema["description"].as_str().map(|about| format!(". {}", about.trim())).unwrap_or_default();
        lines.push(format!("  {name}: {}{notes}{about}", describe_type(schema)));
    }
    let nested = terms.limits.iter().filter(|(key, _)| !tool.params.contains_key(*key));
    let nested = nested.filter(|(key, _)| grant.connector.argument_path(tool, key).is_some());
    lines.extend(nested.map(|(key, allowed)| format!("  {key} must be {allowed}")));
    if grant.connector.has_scope(tool) && terms.limits.keys().any(|name| !tool.params.contains_key(name)) {
        lines.push(format!("All that it reaches must lie where {}.", describe_limits(&terms.limits)));
    }
    if tool.paging.is_some() && reader == DocsClient::Nh {
        lines.push(
            "The response is one page. Add --all for every page, and --select 'JQ' to keep only what you need.".into(),
        );
    }
    let example = Value::Object(example_args(callable));
    lines.push(match tool.dialect.required_client() {
        Some(client) => format!("Use {client} on {}. It needs no credential.", tool.url.as_deref().unwrap_or_default()),
        None if reader == DocsClient::Mcp => {
            format!("Example for `call`:\n  {}", json!({"connector": grant.id(), "tool": tool.name, "args": example}))
        }
        None => format!("Example:\n  nh call {} {} {}", grant.id(), tool.name, shell_quote(&example.to_string())),
    });
    let mut page = tool_summary(&callable, claims);
    page["input"] = tool.input.schema.clone();
    page["paging"] = json!(tool.paging);
    page["example"] = example;
    page["text"] = (lines.join("\n") + "\n").into();
    page
}

/// Example arguments that this grant allows.
fn example_args(CallableTool { grant, tool, terms }: CallableTool<'_>) -> serde_json::Map<String, Value> {
    let mut args = tool.example_args();
    if let (Some(argument), Some(pattern)) = (tool.url_argument(), grant.spec.hosts.first()) {
        args.insert(argument.into(), format!("https://{}/PATH", pattern.to_string().replace('*', "api")).into());
    }
    for (key, allowed) in &terms.limits {
        let Some(path) = grant.connector.argument_path(tool, key) else { continue };
        let bound = allowed.rule().and_then(|rule| rule.min.as_ref().or(rule.max.as_ref()));
        let mut place = args.entry(path.argument).or_insert(Value::Null);
        for key in &path.keys {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[*key];
        }
        let text = match (allowed.patterns().first(), bound) {
            (Some(pattern), _) => policy::unescape_pattern(&pattern.0).replace('*', "1"),
            (None, Some(bound)) => bound.to_string(),
            (None, None) if grant.allows_value(key, allowed, place) => continue,
            (None, None) => "1".into(),
        };
        let is_typed = ["integer", "number", "boolean"].iter().any(|kind| path.is_declared_as(kind));
        *place = match text.parse::<Value>() {
            Ok(parsed) if !path.is_declared_as("string") && (is_typed || bound.is_some()) => parsed,
            _ if path.is_declared_as("array") && !path.is_declared_as("string") => json!([text]),
            _ => text.into(),
        };
    }
    args
}

fn tool_summary(callable: &CallableTool<'_>, claims: &Claims) -> Value {
    let CallableTool { tool, terms, .. } = callable;
    json!({
        "name": tool.name,
        "description": tool.description,
        "kind": tool.kind,
        "mutating": tool.kind.is_mutating(),
        "needs_approval": callable.needs_approval(claims),
        "where": terms.limits,
    })
}

fn tool_tags(callable: &CallableTool<'_>, claims: &Claims) -> String {
    let client =
        callable.tool.dialect.required_client().map(|client| format!(" [by {client} only]")).unwrap_or_default();
    client
        + &match callable.tool.kind {
            kind if callable.needs_approval(claims) => format!(" [{}, needs approval]", kind.as_str()),
            kind if kind.is_mutating() && !callable.terms.autonomous.is_full() && claims.mode() == Mode::Live => {
                format!(" [{}, may need approval]", kind.as_str())
            }
            kind if kind.is_mutating() => format!(" [{}]", kind.as_str()),
            _ => String::new(),
        }
}

pub(super) fn describe_targets(claims: &Claims, grant: &Grant) -> Option<String> {
    let targets = Vec::from_iter(claims.targets_for(grant));
    (!targets.is_empty())
        .then(|| format!("Targets: {}. A call on anything else waits for a person.", targets.join(", ")))
}

pub(super) fn describe_limits(limits: &Where) -> String {
    limits.iter().map(|(name, allowed)| format!("{name} = {allowed}")).collect::<Vec<_>>().join(", ")
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
