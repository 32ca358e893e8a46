//! Whether a write is routine: by its arguments, and by what the upstream says of them.

use std::borrow::Cow;

use http::StatusCode;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::validation::LazyValidator;
use super::{ProtectedPaths, Template, Tool, ToolArgs};
use crate::model::json::scalar_text;

#[derive(Debug)]
pub struct Routine {
    /// For an argument, a template whose one placeholder names a part of it.
    pub(super) parts: IndexMap<String, Template>,
    /// If it does not compile, no call is routine.
    pub(super) when: Option<(Value, LazyValidator)>,
    /// The properties that `when` names, each as a path.
    pub(super) named_in_when: Vec<Vec<String>>,
    /// Which calls are routine, in words.
    pub rule: Option<String>,
    pub checks: Vec<RoutineCheck>,
    pub protected_paths: ProtectedPaths,
}

/// A read that must have a certain response.
#[derive(Debug)]
pub struct RoutineCheck {
    pub tool: String,
    pub(super) args: IndexMap<String, Template>,
    pub(super) expected: Expectation<Template>,
}

/// What a check's response must be. `Text` is a template until it is filled in for one write.
#[derive(Debug)]
pub enum Expectation<Text = String> {
    Value { pointer: String, value: Text, must_equal: bool },
    NotFound,
}

impl Routine {
    /// The checks must hold too.
    pub fn admits(&self, args: &ToolArgs) -> bool {
        let passes = |args: &ToolArgs| match &self.when {
            Some((schema, validator)) => validator.get(schema).is_some_and(|when| when.is_valid(args) == Ok(true)),
            None => true,
        };
        self.with_parts(args).is_some_and(|args| passes(&args))
    }

    /// The arguments as `when` and the checks see them. `None` if one lacks its declared part.
    pub fn with_parts<'a>(&self, args: &'a ToolArgs) -> Option<Cow<'a, ToolArgs>> {
        let mut all = Cow::Borrowed(args);
        for (argument, template) in &self.parts {
            let part = template.captured(args[argument].as_str()?)?;
            all.to_mut().as_object_mut()?.insert(template.placeholders().next()?.into(), part.into());
        }
        Some(all)
    }
}

impl RoutineCheck {
    /// The arguments for `read`, and what its response must show. `None` if the write lacks one that they need.
    pub fn for_call(&self, read: &Tool, args: &ToolArgs) -> Option<(ToolArgs, Expectation)> {
        let expectation = match &self.expected {
            Expectation::Value { pointer, value, must_equal } => Expectation::Value {
                pointer: pointer.clone(),
                value: value.fill(|name| scalar_text(args.get(name)?))?,
                must_equal: *must_equal,
            },
            Expectation::NotFound => Expectation::NotFound,
        };
        Some((lookup_arguments(&self.args, read, args)?, expectation))
    }
}

/// The arguments for a lookup by `read`: those in `declared`, filled in from `args`, and copies of its other required ones.
pub(super) fn lookup_arguments(
    declared: &IndexMap<String, Template>,
    read: &Tool,
    args: &ToolArgs,
) -> Option<ToolArgs> {
    let fill = |template: &Template| template.fill(|name| scalar_text(args.get(name)?));
    let copied = copied_arguments(declared, read).map(|name| Some((name.to_string(), args.get(name)?.clone())));
    let filled = declared.iter().map(|(name, template)| Some((name.clone(), fill(template)?.into())));
    copied.chain(filled).collect::<Option<Map<_, _>>>().map(Value::Object)
}

pub(super) fn copied_arguments<'a>(
    declared: &'a IndexMap<String, Template>,
    read: &'a Tool,
) -> impl Iterator<Item = &'a str> {
    read.params.keys().map(String::as_str).filter(|name| read.is_required(name) && !declared.contains_key(*name))
}

impl Expectation {
    /// A value that differs only in case meets neither `is` nor `is_not`, since the upstream may take it either way.
    pub fn is_met_by(&self, status: StatusCode, body: &Value) -> bool {
        let Self::Value { pointer, value, must_equal } = self else { return status == StatusCode::NOT_FOUND };
        body.pointer(pointer).and_then(scalar_text).is_some_and(|found| match must_equal {
            true => found == value.as_str(),
            false => !found.eq_ignore_ascii_case(value),
        })
    }
}
