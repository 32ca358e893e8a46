//! The `list` and `docs` pages, written for a model. Each page is JSON with a `text` field and the same facts as data.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::search::search;
use crate::connector::describe;
use crate::gateway::{CallContext, Gateway};
use crate::model::host;
use crate::model::refusal::Refusal;
use crate::model::text::{quote, shell_word};
use crate::model::workspace::{Mode, Where};
use crate::policy::{self, Authority, Callable, Claims, Intent, Power, PowerType};

/// The maximum number of tools that are listed individually. Beyond it, they are summarised.
pub(super) const MOST_LISTED: usize = 100;
const MOST_FOUND: usize = 25;
const MOST_GROUPS: usize = 60;

const BOUNDS: [&str; 9] =
    ["default", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "format", "pattern"];

/// What a request to the shim or MCP door asks for.
pub(super) enum Ask {
    Look(Topic),
    Call(Intent),
}

pub(super) enum Topic {
    List { search: Option<String> },
    Docs { connector: String, tool: Option<String> },
}

/// The client that a page is for, which determines the commands that the page suggests.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    Nh,
    Mcp,
}

pub(super) struct Manual<'a> {
    pub authority: &'a Authority,
    pub claims: &'a Claims,
    pub reader: Reader,
}

impl Topic {
    pub async fn look_up(
        &self,
        gateway: &Gateway,
        context: &mut CallContext,
        reader: Reader,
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
        let manual = Manual { authority: context.authority(), claims: context.claims(), reader };
        match only {
            Some(connector) => manual.docs(connector, word),
            None => Ok(manual.list(word.unwrap_or_default().trim())),
        }
    }
}

impl<'a> Manual<'a> {
    pub fn tools(&self) -> Vec<Callable<'a>> {
        let workspace = self.authority.workspaces.get(&self.claims.ws).into_iter();
        let tools = workspace.flat_map(|workspace| policy::callable(workspace, self.claims));
        tools.filter(|callable| self.reader == Reader::Nh || callable.tool.dialect.own_client().is_none()).collect()
    }

    fn list(&self, query: &str) -> Value {
        let tools = self.tools();
        if query.is_empty() || tools.is_empty() {
            return self.with_other_powers(self.index(&tools, self.unlisted_servers()), None);
        }
        let (mut found, has_every_word) = search(&tools, query);
        let count = found.len();
        let footer = match count {
            0 => Some(format!("No tool matches {}. Try another word, or none for an overview.", quote(query))),
            _ if !has_every_word => Some("No tool has all of these words. The nearest are above.".into()),
            _ => (count > MOST_FOUND)
                .then(|| format!("These are the best {MOST_FOUND} of {count}. Add a word for fewer.")),
        };
        found.truncate(MOST_FOUND);
        let ranked: Vec<&str> = found.iter().map(|callable| callable.grant.id()).collect();
        found.sort_by_key(|callable| ranked.iter().position(|id| *id == callable.grant.id()));
        self.index(&found, footer)
    }

    /// Names the MCP servers whose tools are unknown. Otherwise a server that is down would look as if not granted.
    fn unlisted_servers(&self) -> Option<String> {
        let grants = self.authority.workspaces.get(&self.claims.ws)?.grants.values();
        let ids: Vec<_> = grants.filter(|grant| grant.awaits_tools_for(self.claims)).map(|grant| grant.id()).collect();
        (!ids.is_empty()).then(|| format!("No tools for now: {}. The docs of each say why.", ids.join(", ")))
    }

    fn docs(&self, connector: &str, tool: Option<&str>) -> Result<Value, Refusal> {
        let Self { authority, claims, reader } = *self;
        if let Some(tool) = tool {
            return policy::find(authority, claims, connector, tool)
                .map(|callable| page(callable, claims.mode(), reader));
        }
        let mut tools = self.tools();
        tools.retain(|callable| callable.grant.id() == connector);
        if tools.is_empty() && self.other_powers(Some(connector)).is_empty() {
            return Err(policy::why_none(authority, claims, connector));
        }
        Ok(self.with_other_powers(self.index(&tools, None), Some(connector)))
    }

    /// The routes, opt-ins and allowed hosts that this token may use, of one grant or of all.
    fn other_powers(&self, only: Option<&str>) -> Vec<Power> {
        let Some(workspace) = self.authority.workspaces.get(&self.claims.ws) else { return Vec::new() };
        let mut rows = workspace.powers().rows(&workspace.id);
        rows.retain(|row| {
            let grant = row.grant.as_deref().unwrap_or_default();
            let is_admitted = match row.power_type {
                PowerType::Route => self.claims.admits(grant, "*"),
                PowerType::OptIn => self.claims.admits(grant, &row.operation()),
                power_type => power_type == PowerType::Allow,
            };
            is_admitted && (row.active || self.claims.mode() == Mode::Mock) && only.is_none_or(|only| only == grant)
        });
        // A route for any method also allows reads, so a read-only token still sees it.
        let only_writes = |row: &Power| row.mutating && row.route.as_ref().is_some_and(|own| own.method().is_some());
        rows.retain(|row| !(self.claims.mode() == Mode::ReadOnly && only_writes(row)));
        rows
    }

    fn with_other_powers(&self, mut page: Value, only: Option<&str>) -> Value {
        let line = |row: &Power| {
            let needs_approval = row.mutating && !row.autonomous && self.claims.mode() == Mode::Live;
            let (grant, tag) = (row.grant.as_deref().unwrap_or_default(), " [writes need approval]");
            match (&row.allow, row.extent()) {
                (Some(entry), _) => format!("{entry}, with no credential"),
                (_, Some(hosts)) => {
                    format!("{grant}: {} {hosts}{}", row.operation(), if needs_approval { tag } else { "" })
                }
                _ => format!("{grant}: the opt-in {}", row.operation()),
            }
        };
        let lines: Vec<String> = self.other_powers(only).iter().map(line).collect();
        if !lines.is_empty() {
            let text = page["text"].as_str().unwrap_or_default();
            page["text"] = format!("{text}Also allowed:\n  {}\n", lines.join("\n  ")).into();
            page["also"] = lines.into();
        }
        page
    }

    /// The text summarises the largest grants until the rest can be listed. The data always holds every tool.
    fn index(&self, tools: &[Callable<'_>], footer: Option<String>) -> Value {
        let mut sizes: Vec<usize> = by_grant(tools).map(<[_]>::len).collect();
        sizes.sort_unstable();
        let is_summarised = |size: usize| sizes.iter().take_while(|other| **other <= size).sum::<usize>() > MOST_LISTED;
        let (mode, mut lines, mut connectors) = (self.claims.mode(), Vec::new(), Vec::new());
        for tools in by_grant(tools) {
            let grant = tools[0].grant;
            lines.push(format!("{}: {}", grant.id(), first_line(&grant.connector.description)).trim_end().to_string());
            if !grant.spec.hosts.is_empty() {
                lines.push(format!("  hosts: {}", host::list(&grant.spec.hosts)));
            }
            if tools.iter().any(|tool| !tool.terms.limits.is_empty() && tool.terms.limits == grant.spec.limits) {
                lines.push(format!("  only where {}", limits(&grant.spec.limits)));
            }
            if is_summarised(tools.len()) {
                lines.push(sum_up(tools));
            } else {
                lines.extend(tools.iter().map(|callable| line(callable, mode)));
            }
            let tools: Vec<Value> = tools.iter().map(|callable| summary(callable, mode)).collect();
            connectors.push(json!({"id": grant.id(), "description": grant.connector.description, "tools": tools}));
        }
        let (find, read) = match self.reader {
            Reader::Nh => ("nh list WORD…", "nh docs CONNECTOR TOOL"),
            Reader::Mcp => ("`search` with a `query`", "`docs`"),
        };
        lines.extend(footer.or_else(|| tools.is_empty().then(|| "This token may call no tool.".into())));
        lines.extend(mode.note().map(String::from));
        lines.extend((tools.len() > MOST_LISTED).then(|| format!("Find a tool: {find}")));
        lines.extend((!tools.is_empty()).then(|| format!("Parameters and an example: {read}")));
        json!({"text": lines.join("\n") + "\n", "connectors": connectors})
    }
}

fn by_grant<'t, 'a>(tools: &'t [Callable<'a>]) -> impl Iterator<Item = &'t [Callable<'a>]> {
    tools.chunk_by(|a, b| a.grant.id() == b.grant.id())
}

fn line(callable @ Callable { grant, tool, terms }: &Callable<'_>, mode: Mode) -> String {
    let mut arguments: Vec<&str> =
        tool.params.keys().map(String::as_str).filter(|name| tool.is_required(name)).collect();
    arguments.extend((arguments.len() < tool.params.len()).then_some("…"));
    let own_limits = match limits(&terms.limits) {
        _ if terms.limits == grant.spec.limits => String::new(),
        none if none.is_empty() => " (the limits above do not apply)".into(),
        own => format!(" (instead only where {own})"),
    };
    let (name, about) = (&tool.name, first_line(&tool.description));
    format!("  {name}({}){} {about}{own_limits}", arguments.join(", "), tag(callable, mode)).trim_end().into()
}

/// Groups tools by the first word of their names, which is usually their subject and so a good search term.
fn sum_up(tools: &[Callable<'_>]) -> String {
    let mut groups: IndexMap<&str, usize> = IndexMap::new();
    for Callable { tool, .. } in tools {
        *groups.entry(tool.name.split(['_', '-', '.']).find(|word| !word.is_empty()).unwrap_or("_")).or_default() += 1;
    }
    groups.sort_by_cached_key(|_, count| Reverse(*count));
    let mut shown: Vec<_> = groups.iter().take(MOST_GROUPS).map(|(word, count)| format!("{word} ({count})")).collect();
    shown.extend((groups.len() > MOST_GROUPS).then(|| "…".into()));
    let writes = tools.iter().filter(|callable| callable.tool.kind.is_mutating()).count();
    format!("  {} tools, of which {writes} write. Their names begin with: {}", tools.len(), shown.join(", "))
}

fn page(callable: Callable<'_>, mode: Mode, reader: Reader) -> Value {
    let Callable { grant, tool, terms } = callable;
    let mut lines = vec![format!("{} {}{}", grant.id(), tool.name, tag(&callable, mode))];
    lines.extend((!tool.description.is_empty()).then(|| tool.description.clone()));
    lines.push(if tool.params.is_empty() { "No arguments." } else { "Arguments:" }.into());
    for (name, schema) in tool.input.properties() {
        let mut notes: Vec<String> = tool.is_required(name).then(|| "required".into()).into_iter().collect();
        notes.extend(BOUNDS.iter().filter_map(|bound| Some(format!("{bound} {}", schema.get(bound)?))));
        notes.extend(terms.limits.get(name).map(|allowed| format!("must be {allowed}")));
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        let about = schema["description"].as_str().map(|about| format!(". {}", about.trim())).unwrap_or_default();
        lines.push(format!("  {name}: {}{notes}{about}", describe(schema)));
    }
    if tool.paging.is_some() && reader == Reader::Nh {
        lines.push(
            "The response is one page. Add --all for every page, and --select 'JQ' to keep only what you need.".into(),
        );
    }
    let example = Value::Object(example(callable));
    lines.push(match tool.dialect.own_client() {
        Some(client) => format!("Use {client} on {}. It needs no credential.", tool.url.as_deref().unwrap_or_default()),
        None if reader == Reader::Mcp => {
            format!("Example for `call`:\n  {}", json!({"connector": grant.id(), "tool": tool.name, "args": example}))
        }
        None => format!("Example:\n  nh call {} {} {}", grant.id(), tool.name, shell_word(&example.to_string())),
    });
    let mut page = summary(&callable, mode);
    page["input"] = tool.input.schema.clone();
    page["paging"] = json!(tool.paging);
    page["example"] = example;
    page["text"] = (lines.join("\n") + "\n").into();
    page
}

/// Example arguments that this grant allows.
fn example(Callable { grant, tool, terms }: Callable<'_>) -> serde_json::Map<String, Value> {
    let mut args = tool.example_args();
    if let (Some(argument), Some(pattern)) = (tool.url_argument(), grant.spec.hosts.first()) {
        args.insert(argument.into(), format!("https://{}/PATH", pattern.to_string().replace('*', "api")).into());
    }
    for (name, allowed) in &terms.limits {
        let Some(pattern) = allowed.patterns().first() else { continue };
        let text = policy::unescaped(&pattern.0).replace('*', "1");
        let value = match tool.input.property(name).map(describe).unwrap_or_default().as_str() {
            "integer" | "number" | "boolean" => text.parse().unwrap_or(text.into()),
            kind if kind.starts_with("array") => json!([text]),
            _ => text.into(),
        };
        args.insert(name.clone(), value);
    }
    args
}

fn summary(callable: &Callable<'_>, mode: Mode) -> Value {
    let Callable { tool, terms, .. } = callable;
    json!({
        "name": tool.name,
        "description": tool.description,
        "kind": tool.kind,
        "mutating": tool.kind.is_mutating(),
        "needs_approval": callable.needs_approval(mode),
        "where": terms.limits,
    })
}

fn tag(callable: &Callable<'_>, mode: Mode) -> String {
    let client = callable.tool.dialect.own_client().map(|client| format!(" [by {client} only]")).unwrap_or_default();
    client
        + &match callable.tool.kind {
            kind if callable.needs_approval(mode) => format!(" [{}, needs approval]", kind.as_str()),
            kind if kind.is_mutating() => format!(" [{}]", kind.as_str()),
            _ => String::new(),
        }
}

pub(super) fn limits(limits: &Where) -> String {
    limits.iter().map(|(name, allowed)| format!("{name} = {allowed}")).collect::<Vec<_>>().join(", ")
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
