//! `--where`: `KEY=VALUE`, `KEY!=VALUE`, `KEY>=NUMBER` and `KEY<=NUMBER`.

use anyhow::{Context as _, Result, ensure};
use indexmap::{IndexMap, IndexSet};

use crate::connector::Connector;
use crate::model::notation::Scalar;
use crate::model::text::quote;
use crate::model::value_rule::{Patterns, ValueRule};
use crate::model::workspace::Where;

/// The limits that the flags put on one connector: by tool, or under `None` for all of its tools.
pub struct FlagLimits<'a>(IndexMap<Option<&'a str>, IndexMap<&'a str, ValueRule>>);

impl<'a> FlagLimits<'a> {
    /// Removes the entries that apply to `connector` from `unused`.
    pub fn parse(entries: &'a [String], connector: &Connector, unused: &mut IndexSet<&String>) -> Result<Self> {
        let mut limits = Self(IndexMap::new());
        for entry in entries {
            let (key, value) = entry.split_once('=').with_context(|| {
                format!("--where {} is not KEY=VALUE, KEY!=VALUE, KEY>=NUMBER or KEY<=NUMBER", quote(entry))
            })?;
            let by_tool = key.split_once('.').filter(|(tool, _)| connector.tools.contains_key(*tool));
            let (tool, key) = by_tool.map_or((None, key), |(tool, key)| (Some(tool), key));
            // Some APIs have an argument such as `DateSent<`.
            let is_argument = connector.tools.values().any(|tool| tool.params.contains_key(key));
            let bare = key.strip_suffix(['!', '<', '>']).filter(|_| !is_argument).unwrap_or(key);
            // Until a server's tools are known, any argument may be one of theirs.
            let is_unknown = connector.needs_discovery();
            if tool.is_some() || is_unknown || connector.tools.values().any(|tool| connector.can_limit(tool, bare)) {
                let rule = limits.0.entry(tool).or_default().entry(bare).or_default();
                add(rule, &key[bare.len()..], value).with_context(|| format!("--where {}", quote(entry)))?;
                unused.swap_remove(entry);
            }
        }
        Ok(limits)
    }

    /// The tools that have limits of their own.
    pub fn tools(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().flatten().copied()
    }

    /// A tool's own flags replace only the same part of a limit that is for all tools. `None` if there are no flags.
    pub fn of(&self, tool: Option<&'a str>) -> Option<Where> {
        let mut rules = self.0.get(&None).cloned().unwrap_or_default();
        for (key, own) in self.0.get(&tool)? {
            let common = rules.entry(*key).or_default();
            *common = own.clone().or(common.clone());
        }
        Some(rules.into_iter().map(|(key, rule)| (key.into(), rule.into())).collect())
    }
}

fn add(rule: &mut ValueRule, operator: &str, value: &str) -> Result<()> {
    if matches!(operator, "<" | ">") {
        let bound = if operator == "<" { &mut rule.max } else { &mut rule.min };
        ensure!(bound.replace(value.parse().ok().context("expected a number")?).is_none(), "this bound is given twice");
    } else {
        let patterns = if operator == "!" { &mut rule.not } else { &mut rule.is };
        let earlier = patterns.iter().flat_map(Patterns::as_slice).cloned();
        *patterns = Patterns::of(earlier.chain([Scalar(value.into())]).collect());
    }
    Ok(())
}
