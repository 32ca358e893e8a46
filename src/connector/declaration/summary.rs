//! Reads and checks a tool's `summary`.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::routine::check_lookup;
use crate::connector::summary::{Section, Summary, SummaryLookup};
use crate::connector::{Dialect, Template, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SummaryDecl {
    Text(String),
    Detailed(SummaryDetail),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SummaryDetail {
    /// `{argument}` stands for an argument, and `{/pointer}` for a value in the lookup's response. A part in square
    /// brackets is left out if one of its values is missing.
    pub text: String,
    /// A read that the gateway makes when the call is held.
    pub lookup: Option<SummaryLookupDecl>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SummaryLookupDecl {
    /// A tool of this connector that reads by GET.
    pub tool: String,
    /// Its arguments, in which `{argument}` stands for the call's. Required ones default to those of the same name.
    #[serde(default)]
    pub args: IndexMap<String, String>,
}

pub(super) fn build(declared: SummaryDecl, at: &KeyPath, problems: &mut Problems) -> Option<Summary> {
    let hint = "Write `\"Comment on {owner}/{repo}#{issue_number}\"`, say.";
    parse(declared).map_err(|error| problems.add(at.clone(), error, hint)).ok()
}

fn parse(declared: SummaryDecl) -> Result<Summary, String> {
    let SummaryDetail { text, lookup } = match declared {
        SummaryDecl::Text(text) => SummaryDetail { text, lookup: None },
        SummaryDecl::Detailed(detail) => detail,
    };
    let brackets: String = text.matches(['[', ']']).collect();
    if text.trim().is_empty() || !brackets.replace("[]", "").is_empty() {
        return Err("a summary needs some text, and its square brackets must come in pairs, not nested".into());
    }
    let sections = text.trim().split(['[', ']']).zip([false, true].into_iter().cycle());
    let sections = sections.map(|(text, is_optional)| Ok(Section { text: Template::parse(text)?, is_optional }));
    let lookup = lookup.map(|SummaryLookupDecl { tool, args }| {
        let args = args.into_iter().map(|(name, text)| Ok((name, Template::parse(&text)?)));
        Ok::<_, String>(SummaryLookup { tool, args: args.collect::<Result<_, String>>()? })
    });
    Ok(Summary { sections: sections.collect::<Result<_, String>>()?, lookup: lookup.transpose()? })
}

/// A placeholder that could never have a value would silently give the default line.
pub(super) fn check_references(
    tool: &Tool,
    tools: &IndexMap<String, Arc<Tool>>,
    at: &KeyPath,
    problems: &mut Problems,
) {
    let Some(Summary { sections, lookup }) = &tool.summary else { return };
    if let Some(SummaryLookup { tool: read, args }) = lookup {
        check_lookup((tool, &[]), (read, args), tools, &at.name("lookup"), problems);
    }
    // A mutation's arguments are in its document, and only the upstream's schema knows them.
    let takes_any = matches!(tool.dialect, Dialect::Graphql(_)) || tool.input.allows_undeclared();
    for name in sections.iter().flat_map(|section| section.text.placeholders()) {
        let argument = name.split('.').next().unwrap_or(name);
        if name.starts_with('/') {
            if lookup.is_none() {
                let hint = "Write `summary: { text: …, lookup: { tool: … } }`.";
                problems.add(at.clone(), format!("{} needs a `lookup`", quote(name)), hint);
            }
        } else if !takes_any && !tool.params.contains_key(argument) && !tool.params.contains_key(name) {
            let message = format!("`{}` has no argument {}", tool.name, quote(argument));
            problems.add(at.clone(), message, suggest(argument, tool.params.keys().map(String::as_str)));
        }
    }
}
