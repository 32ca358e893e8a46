//! `list` and `docs`, written for a model: short and exact. Each page is `text`, and the same facts as data.

use serde_json::{Value, json};

use crate::connector::describe;
use crate::model::host;
use crate::model::refusal::Refusal;
use crate::model::text::shell_word;
use crate::model::workspace::{Mode, Where};
use crate::policy::{self, Authority, Callable, Claims};

const BOUNDS: [&str; 9] =
    ["default", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "format", "pattern"];

pub(super) fn list(authority: &Authority, claims: &Claims) -> Value {
    index(&callable(authority, claims), claims.mode())
}

pub(super) fn docs(
    authority: &Authority,
    claims: &Claims,
    connector: &str,
    tool: Option<&str>,
) -> Result<Value, Refusal> {
    if let Some(tool) = tool {
        return policy::find(authority, claims, connector, tool).map(|callable| page(callable, claims.mode()));
    }
    let mut tools = callable(authority, claims);
    tools.retain(|callable| callable.grant.id() == connector);
    if tools.is_empty() {
        return Err(policy::why_none(authority, claims, connector));
    }
    Ok(index(&tools, claims.mode()))
}

fn callable<'a>(authority: &'a Authority, claims: &'a Claims) -> Vec<Callable<'a>> {
    authority.workspaces.get(&claims.ws).into_iter().flat_map(|workspace| policy::callable(workspace, claims)).collect()
}

fn index(tools: &[Callable<'_>], mode: Mode) -> Value {
    let (mut lines, mut connectors) = (Vec::new(), Vec::new());
    for tools in tools.chunk_by(|a, b| a.grant.id() == b.grant.id()) {
        let grant = tools[0].grant;
        lines.push(format!("{}: {}", grant.id(), first_line(&grant.connector.description)).trim_end().to_string());
        if !grant.spec.hosts.is_empty() {
            lines.push(format!("  hosts: {}", host::list(&grant.spec.hosts)));
        }
        if tools.iter().any(|tool| !tool.terms.limits.is_empty() && tool.terms.limits == grant.spec.limits) {
            lines.push(format!("  only where {}", limits(&grant.spec.limits)));
        }
        for callable @ Callable { tool, terms, .. } in tools {
            let mut arguments: Vec<&str> =
                tool.params.keys().map(String::as_str).filter(|name| tool.is_required(name)).collect();
            arguments.extend((arguments.len() < tool.params.len()).then_some("…"));
            let own_limits = match limits(&terms.limits) {
                _ if terms.limits == grant.spec.limits => String::new(),
                none if none.is_empty() => " (the limits above do not apply)".into(),
                own => format!(" (instead only where {own})"),
            };
            let (name, about) = (&tool.name, first_line(&tool.description));
            lines.push(
                format!("  {name}({}){} {about}{own_limits}", arguments.join(", "), tag(callable, mode))
                    .trim_end()
                    .into(),
            );
        }
        let tools: Vec<Value> = tools.iter().map(|callable| summary(callable, mode)).collect();
        connectors.push(json!({"id": grant.id(), "description": grant.connector.description, "tools": tools}));
    }
    lines.extend(mode.note().map(String::from));
    lines.push(match tools {
        [] => "This token may call no tool.".into(),
        _ => "Parameters and an example: nh docs CONNECTOR TOOL".into(),
    });
    json!({"text": lines.join("\n") + "\n", "connectors": connectors})
}

fn page(callable: Callable<'_>, mode: Mode) -> Value {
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
    let example = Value::Object(example(callable));
    lines.push(match tool.dialect.own_client() {
        Some(client) => format!("Use {client} on {}. It needs no credential.", tool.url.as_deref().unwrap_or_default()),
        None => format!("Example:\n  nh call {} {} {}", grant.id(), tool.name, shell_word(&example.to_string())),
    });
    let mut page = summary(&callable, mode);
    page["input"] = tool.input.schema.clone();
    page["example"] = example;
    page["text"] = (lines.join("\n") + "\n").into();
    page
}

/// Arguments that this grant would let through.
fn example(Callable { grant, tool, terms }: Callable<'_>) -> serde_json::Map<String, Value> {
    let mut args = tool.example_args();
    if let (Some(argument), Some(pattern)) = (tool.url_argument(), grant.spec.hosts.first()) {
        args.insert(argument.into(), format!("https://{}/PATH", pattern.to_string().replace('*', "api")).into());
    }
    for (name, allowed) in &terms.limits {
        let Some(pattern) = allowed.patterns().first() else { continue };
        let text = pattern.0.replace('*', "1");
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

fn limits(limits: &Where) -> String {
    limits.iter().map(|(name, allowed)| format!("{name} = {allowed}")).collect::<Vec<_>>().join(", ")
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
