//! Whether a write is routine: by its arguments, and by what the upstream says of them.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::validation::CompiledSchema;
use super::{Template, Tool, ToolArgs};
use crate::model::json::scalar_text;

#[derive(Debug)]
pub struct Routine {
    pub(super) when: Option<CompiledSchema>,
    pub checks: Vec<RoutineCheck>,
}

/// A read whose response must have, or must not have, a value from the write's arguments.
#[derive(Debug)]
pub struct RoutineCheck {
    pub tool: String,
    pub(super) args: IndexMap<String, Template>,
    pub(super) pointer: String,
    pub(super) value: Template,
    pub(super) must_equal: bool,
}

/// A [`RoutineCheck`], filled in for one write.
#[derive(Debug)]
pub struct Expectation {
    pointer: String,
    value: String,
    must_equal: bool,
}

impl Routine {
    /// The checks must hold too.
    pub fn admits(&self, args: &ToolArgs) -> bool {
        self.when.as_ref().is_none_or(|when| when.is_valid(args) == Ok(true))
    }
}

impl RoutineCheck {
    /// The arguments for `read`, and what its response must show. `None` if the write lacks one that they need.
    pub fn for_call(&self, read: &Tool, args: &ToolArgs) -> Option<(ToolArgs, Expectation)> {
        let fill = |template: &Template| template.fill(|name| scalar_text(args.get(name)?));
        let copied = self.copied_arguments(read).map(|name| Some((name.to_string(), args.get(name)?.clone())));
        let filled = self.args.iter().map(|(name, template)| Some((name.clone(), fill(template)?.into())));
        let read_args: Map<_, _> = copied.chain(filled).collect::<Option<_>>()?;
        let (pointer, value) = (self.pointer.clone(), fill(&self.value)?);
        Some((read_args.into(), Expectation { pointer, value, must_equal: self.must_equal }))
    }

    pub(super) fn copied_arguments<'a>(&'a self, read: &'a Tool) -> impl Iterator<Item = &'a str> {
        read.params.keys().map(String::as_str).filter(|name| read.is_required(name) && !self.args.contains_key(*name))
    }
}

impl Expectation {
    /// A value that differs only in case meets neither `is` nor `is_not`, since the upstream may take it either way.
    pub fn is_met_by(&self, response: &Value) -> bool {
        response.pointer(&self.pointer).and_then(scalar_text).is_some_and(|found| match self.must_equal {
            true => found == self.value,
            false => !found.eq_ignore_ascii_case(&self.value),
        })
    }
}
