//! Finds the targets of a call: the repositories, channels or addresses that its arguments name.

use regex_automata::meta::Regex;
use serde_json::Value;

use super::declaration::ToolTargets;
use super::template::TemplatePart;
use super::validation::CompiledSchema;
use super::{Connector, Dialect, Template, Tool, ToolArgs};
use crate::model::autonomy::Autonomy;
use crate::model::json::scalar_text;

/// A call with more has no targets that can be told.
const MAX_TARGETS: usize = 1000;

#[derive(Clone, Debug)]
pub struct TargetKind {
    pub name: String,
    /// `value` as it is declared.
    pub written: String,
    pub(super) value: Template,
    pub ignore_case: bool,
    pub(super) pattern: Option<CompiledSchema>,
    pub(super) find: Option<Regex>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub value: String,
    pub ignore_case: bool,
}

impl Target {
    pub fn is(&self, named: &str) -> bool {
        if self.ignore_case { self.value.eq_ignore_ascii_case(named) } else { self.value == named }
    }

    /// The same for every spelling of this target.
    pub fn folded(&self) -> String {
        if self.ignore_case { self.value.to_ascii_lowercase() } else { self.value.clone() }
    }
}

impl Connector {
    /// `None` if `args` alone do not tell them. Empty only for a call that needs none.
    pub fn targets_of(&self, tool: &Tool, args: &ToolArgs) -> Option<Vec<Target>> {
        if tool.targets == ToolTargets::None {
            return Some(Vec::new());
        }
        if let Some(scope) = self.scope_of(tool, args) {
            return self.targets_in(scope.known_resources()?);
        }
        let (mut targets, mut is_told) = (Vec::new(), false);
        for kind in self.targets.iter().filter(|_| self.can_tell_targets(tool)) {
            let values = kind.values(args)?;
            // The upstream ignores an argument that the tool does not take, so that would confine nothing.
            is_told |= kind.confines(tool) && !values.is_empty();
            targets.extend(values.into_iter().map(|value| Target { value, ignore_case: kind.ignore_case }));
        }
        is_told &= self.arguments_with_other_targets(tool, args).next().is_none();
        (is_told && targets.len() <= MAX_TARGETS).then_some(targets)
    }

    /// Whether the targets of some call of `tool` can be told, if need be by a lookup.
    pub fn can_tell_targets(&self, tool: &Tool) -> bool {
        match tool.targets {
            ToolTargets::None => true,
            _ if self.has_scope(tool) => true,
            ToolTargets::Unknown | ToolTargets::Search(_) => false,
            // A body that is passed on unread could hold any value.
            ToolTargets::Arguments => {
                matches!(tool.dialect, Dialect::Plain | Dialect::Git(_))
                    && tool.opaque_argument().is_none_or(|body| self.target_with(body).is_none())
                    && self.targets.iter().any(|kind| kind.confines(tool))
            }
        }
    }

    /// What a grant's setting comes to for `tool`: `targets` does nothing for one that is never routine.
    pub fn autonomy_of(&self, tool: &Tool, granted: Autonomy) -> Autonomy {
        let can_be_routine = tool.routine.is_some() && self.can_tell_targets(tool);
        if granted == Autonomy::Targets && !can_be_routine { Autonomy::No } else { granted }
    }

    /// The kind of target that `argument` is, or is a part of.
    pub fn target_with(&self, argument: &str) -> Option<&TargetKind> {
        self.targets.iter().find(|kind| kind.arguments().any(|name| name == argument))
    }

    pub fn ignores_case_of(&self, argument: &str) -> bool {
        self.target_with(argument).is_some_and(|kind| kind.ignore_case && kind.find.is_none())
    }
}

impl Tool {
    pub fn needs_no_target(&self) -> bool {
        self.targets == ToolTargets::None
    }
}

impl TargetKind {
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.value.placeholders()
    }

    /// Whether a call of `tool` that has such a target acts on it alone.
    fn confines(&self, tool: &Tool) -> bool {
        self.find.is_none() && self.arguments().all(|name| tool.params.contains_key(name))
    }

    /// Whether `value` could be a target of this kind.
    pub fn admits(&self, value: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_valid(&value.into()) == Ok(true))
    }

    /// Empty if the call has none of the arguments. `None` if it has only some, or they are not plain values.
    pub fn values(&self, args: &ToolArgs) -> Option<Vec<String>> {
        let names: Vec<&str> = self.arguments().collect();
        if names.iter().all(|name| args[*name].is_null()) {
            return Some(Vec::new());
        }
        let whole = match (&names[..], &args[*names.first()?]) {
            ([_], Value::Array(items)) if items.len() <= MAX_TARGETS => {
                items.iter().map(|item| self.value.fill(|_| scalar_text(item))).collect::<Option<_>>()?
            }
            ([_], one) => vec![self.value.fill(|_| scalar_text(one))?],
            _ => vec![self.value.fill(|name| scalar_text(&args[name]).filter(|part| !self.has_separator(part)))?],
        };
        let Some(find) = &self.find else { return Some(whole) };
        let found = whole.iter().flat_map(|text| find.find_iter(text).map(|found| text.get(found.range())));
        found.take(MAX_TARGETS + 1).map(|text| text.map(String::from)).collect()
    }

    /// With one, different arguments would give the same target: `a/b` and `c`, or `a` and `b/c`.
    fn has_separator(&self, part: &str) -> bool {
        let is_in_part = |text: &String| part.contains(|c| text.contains(c));
        self.value.0.iter().any(|piece| matches!(piece, TemplatePart::Text(text) if is_in_part(text)))
    }
}
