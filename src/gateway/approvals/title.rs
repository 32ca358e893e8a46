//! The line in words that opens a held call's description. It is made here, since the process that shows it may not
//! know the connector.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;

use crate::connector::{Dialect, outline};
use crate::gateway::checked_call::CheckedCall;
use crate::model::json::scalar_text;
use crate::model::phrase::Phrase;
use crate::model::push::{PushSummary, RefChange, RefSummary};
use crate::model::scope::Node;
use crate::model::text::pluralize;
use crate::policy::HeldPermit;

/// What is known about a held call beyond its arguments.
pub(super) struct Facts<'a> {
    /// A GraphQL mutation's own arguments.
    pub input: Option<&'a Value>,
    pub nodes: &'a IndexMap<String, Node>,
    pub push: Option<&'a PushSummary>,
    /// The response to the summary's lookup, or `null`.
    pub looked_up: &'a Value,
}

pub(super) fn title(checked: &CheckedCall, held: &HeldPermit, facts: &Facts<'_>) -> Phrase {
    let CheckedCall { grant, tool, args, .. } = checked;
    let declared = tool.summary.as_ref().and_then(|summary| summary.fill(|name| value_of(name, args, facts)));
    let (request, targets) = (held.request(), held.targets().filter(|targets| !targets.is_empty()));
    let targets =
        targets.map(|targets| Phrase::default().values(&Vec::from_iter(targets.iter().map(|one| &one.value))));
    match (&tool.dialect, declared) {
        (Dialect::Git(_), _) => {
            let path = request.path.trim_start_matches('/');
            let path =
                path.rsplit_once("/git-").or_else(|| path.rsplit_once("/info/refs")).map_or(path, |(path, _)| path);
            let repository = targets.unwrap_or_else(|| Phrase::default().value(path));
            match (tool.dialect.is_push(), held.is_mutating()) {
                (false, _) => Phrase::new("Clone or fetch ").then(repository),
                (true, false) => {
                    Phrase::new("List the branches and tags of ").then(repository).words(", to start a push")
                }
                (true, true) => push_title(facts.push.map_or(&[][..], |push| &push.refs[..]), args, repository),
            }
        }
        (dialect, declared) if !held.is_mutating() && grant.connector.has_scope(tool) => {
            let fields = args["query"].as_str().filter(|_| dialect.is_graphql_query()).and_then(outline);
            let action = declared.or_else(|| fields.map(|fields| Phrase::new("Read ").values(&fields)));
            let action = action.unwrap_or_else(|| Phrase::new(&in_words(&tool.name)));
            match targets {
                Some(targets) => action.words(" in ").then(targets),
                None => action.words(", which may reach anything that the account can see"),
            }
        }
        (_, Some(declared)) => declared,
        _ if tool.url_argument().is_some() => {
            Phrase::new("Send ").value(request.method.as_str()).words(" ").value(&request.url())
        }
        _ => {
            // An MCP server chose its tools' names.
            let action = match grant.connector.mcp {
                Some(_) => Phrase::new("Call ").value(&tool.name),
                None => Phrase::new(&in_words(&tool.name)),
            };
            match targets {
                Some(targets) => action.words(" on ").then(targets),
                None => tool.audited_args(args).iter().fold(action, |line, (name, value)| match scalar_text(value) {
                    Some(text) => line.words(", ").value(name).words(" ").value(&text),
                    None => line,
                }),
            }
        }
    }
}

/// `name` is a JSON Pointer into the lookup's response, or a dotted path into the arguments. A node id stands for the
/// node's name, and one more step after it for one of the node's facts.
fn value_of<'a>(name: &str, args: &'a Value, facts: &Facts<'a>) -> Option<Cow<'a, Value>> {
    if name.starts_with('/') {
        return facts.looked_up.pointer(name).map(Cow::Borrowed);
    }
    let node = |value: &Value| facts.nodes.get(value.as_str()?);
    let mut value = facts.input.unwrap_or(args);
    let steps = if value.get(name).is_some() { vec![name] } else { name.split('.').collect() };
    for step in steps {
        if let Some(node) = node(value) {
            return Some(Cow::Owned(node.facts.get(step)?.as_str().into()));
        }
        value = value.get(step)?;
    }
    let named = |value: &Value| node(value).map(|node| Value::from(node.name.as_str()));
    Some(match value {
        Value::Array(ids) if !facts.nodes.is_empty() => {
            Cow::Owned(ids.iter().map(|id| named(id).unwrap_or_else(|| id.clone())).collect())
        }
        one => named(one).map_or(Cow::Borrowed(one), Cow::Owned),
    })
}

/// `create_ticket` and `createTicket` both become `Create ticket`.
fn in_words(name: &str) -> String {
    let (mut words, mut after_lowercase) = (String::new(), false);
    for c in name.chars() {
        if after_lowercase && c.is_ascii_uppercase() {
            words.push(' ');
        }
        after_lowercase = c.is_ascii_lowercase();
        words.push(match c {
            '_' | '-' => ' ',
            _ if words.is_empty() => c.to_ascii_uppercase(),
            _ => c.to_ascii_lowercase(),
        });
    }
    words
}

fn push_title(refs: &[RefSummary], args: &Value, repository: Phrase) -> Phrase {
    let count = args["updates"].as_array().map_or(0, Vec::len);
    let ([only], 1) = (refs, count) else {
        let has = |change| refs.iter().any(|summary| summary.change == change);
        let may_force = has(RefChange::Unknown) || refs.len() < count;
        let dangers = [
            (has(RefChange::Force), "FORCE"),
            (has(RefChange::Delete), "DELETE"),
            (may_force, "perhaps more: not all could be read"),
        ];
        let dangers = Vec::from_iter(dangers.into_iter().filter_map(|(is_so, word)| is_so.then_some(word)));
        let dangers = if dangers.is_empty() { String::new() } else { format!(", with {}", dangers.join(" and ")) };
        return Phrase::new(&format!("Push {} to ", pluralize(count as u64, "ref"))).then(repository).words(&dangers);
    };
    let kinds = [("refs/heads/", "branch"), ("refs/tags/", "tag")];
    let known = kinds.into_iter().find_map(|(prefix, kind)| Some((kind, only.name.strip_prefix(prefix)?)));
    let (kind, name) = known.unwrap_or(("ref", &only.name));
    let commits = pluralize(only.commit_count as u64, "commit");
    let action = match only.change {
        RefChange::Delete => "DELETE the".into(),
        RefChange::Force => format!("FORCE push {commits} over the"),
        RefChange::Unknown => "Push, perhaps by FORCE, to the".into(),
        RefChange::Create if only.commit_count == 0 => "Create the".into(),
        RefChange::Create => format!("Push {commits} to the new"),
        RefChange::FastForward => format!("Push {commits} to the"),
    };
    let default = if only.is_default_branch { "default " } else { "" };
    Phrase::new(&format!("{action} {default}{kind} ")).value(name).words(" of ").then(repository)
}
