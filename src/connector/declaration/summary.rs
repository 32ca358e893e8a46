//! Reads and checks a tool's `summary`.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::routine::check_lookup;
use crate::connector::money::Money;
use crate::connector::summary::{Section, Summary, SummaryLookup};
use crate::connector::{Dialect, Template, Tool};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SummaryDecl {
    Text(String),
    Detailed(Box<SummaryDetail>),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SummaryDetail {
    /// `{argument}` stands for an argument, and `{/pointer}` for a value in the lookup's response. A part in square
    /// brackets is left out if one of its values is missing.
    pub text: String,
    /// A read that the gateway makes when the call is held. Of a list, the first for which the call has the arguments.
    pub lookup: Option<SummaryLookups>,
    pub money: Option<Money>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SummaryLookups {
    One(SummaryLookupDecl),
    FirstOf(Vec<SummaryLookupDecl>),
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
    let SummaryDetail { text, lookup, money } = match declared {
        SummaryDecl::Text(text) => SummaryDetail { text, lookup: None, money: None },
        SummaryDecl::Detailed(detail) => *detail,
    };
    let brackets: String = text.matches(['[', ']']).collect();
    if text.trim().is_empty() || !brackets.replace("[]", "").is_empty() {
        return Err("a summary needs some text, and its square brackets must come in pairs, not nested".into());
    }
    let sections = text.trim().split(['[', ']']).zip([false, true].into_iter().cycle());
    let sections = sections.map(|(text, is_optional)| Ok(Section { text: Template::parse(text)?, is_optional }));
    let lookups = match lookup {
        Some(SummaryLookups::One(only)) => vec![only],
        Some(SummaryLookups::FirstOf(all)) => all,
        None => Vec::new(),
    };
    let lookups = lookups.into_iter().map(|SummaryLookupDecl { tool, args }| {
        let args = args.into_iter().map(|(name, text)| Ok((name, Template::parse(&text)?)));
        Ok::<_, String>(SummaryLookup { tool, args: args.collect::<Result<_, String>>()? })
    });
    Ok(Summary {
        sections: sections.collect::<Result<_, String>>()?,
        lookups: lookups.collect::<Result<_, _>>()?,
        money,
    })
}

/// A placeholder that could never have a value would silently give the default line.
pub(super) fn check_references(
    tool: &Tool,
    tools: &IndexMap<String, Arc<Tool>>,
    at: &KeyPath,
    problems: &mut Problems,
) {
    let Some(Summary { sections, lookups, money }) = &tool.summary else { return };
    for SummaryLookup { tool: read, args } in lookups {
        check_lookup((tool, &[]), (read, args), tools, &at.name("lookup"), problems);
    }
    // A mutation's arguments are in its document, and only the upstream's schema knows them.
    let takes_any = matches!(tool.dialect, Dialect::Graphql(_)) || tool.input.allows_undeclared();
    let of_money = money.iter().flat_map(|money| money.amounts.iter().chain([&money.currency])).map(String::as_str);
    for name in sections.iter().flat_map(|section| section.text.placeholders()).chain(of_money) {
        let argument = name.split('.').next().unwrap_or(name);
        if name.starts_with('/') {
            if lookups.is_empty() {
                let hint = "Write `summary: { text: …, lookup: { tool: … } }`.";
                problems.add(at.clone(), format!("{} needs a `lookup`", quote(name)), hint);
            }
        } else if !takes_any && !tool.params.contains_key(argument) && !tool.params.contains_key(name) {
            let message = format!("`{}` has no argument {}", tool.name, quote(argument));
            problems.add(at.clone(), message, suggest(argument, tool.params.keys().map(String::as_str)));
        }
    }
}
