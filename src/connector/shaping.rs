//! Tools whose request is made from other values than their arguments, and tools that reshape their answer.

use std::mem::{replace, take};

use indexmap::IndexMap;
use serde_json::{Map, json};

use super::arguments::Input;
use super::build::Shared;
use super::declaration::{Place, ToolDecl};
use super::params::Param;
use super::tool::required_first;
use super::{Args, Tool};
use crate::model::jq::{Expression, Job, Task};
use crate::model::problem::{Key, Problems};

#[derive(Debug)]
pub(super) struct Shaping {
    values: Vec<(String, Expression)>,
    /// Where each of `values` goes.
    params: IndexMap<String, Param>,
}

impl Tool {
    /// Whether its request is made by expressions, so that no arguments can be read back from one.
    pub fn is_shaped(&self) -> bool {
        self.shaping.is_some()
    }

    /// Built as a tool whose arguments are the shaped values, which then gets the guest's arguments in their place.
    pub(super) fn build_shaped(
        mut declared: ToolDecl,
        shared: &Shared<'_>,
        at: &Key,
        problems: &mut Problems,
    ) -> Option<Self> {
        let shape = take(&mut declared.shape);
        let names: Map<_, _> = shape.keys().map(|name| (name.clone(), json!({}))).collect();
        let schema = declared.input.replace(Map::from_iter([("properties".into(), names.into())]));
        let mut found = Problems::default();
        let tool = Self::build(declared, shared, at, &mut found);
        for problem in found.0 {
            let reworded = |text: String| text.replace("`input.properties`", "`shape`");
            problems.add(problem.key, reworded(problem.message), reworded(problem.hint));
        }
        let compiled = |(name, code): (String, String)| {
            let expression = expression(&code, at.name("shape").name(&name), problems)?;
            Some((name, expression))
        };
        let values = shape.into_iter().filter_map(compiled).collect();
        let input = Input::build(required_first(schema.unwrap_or_default()), &at.name("input"), problems)?;

        let mut tool = tool?;
        for (name, param) in &tool.params {
            let at = at.name("params").name(name);
            if param.place == Place::Url {
                problems.add(at, "a shaped value cannot be the whole URL", "Declare `url`.");
            } else if param.audit && input.property(name).is_none() {
                let hint = "Write `audit: true` on an argument in `input.properties`.";
                problems.add(at, "a record keeps arguments, not shaped values", hint);
            }
        }
        let arguments = input.properties().map(|(name, schema)| {
            let audit = schema["audit"] == true || tool.params.get(name).is_some_and(|param| param.audit);
            let (nesting, shape, reading) = Default::default();
            (name.clone(), Param { place: Place::Shape, name: name.clone(), audit, nesting, shape, reading })
        });
        let arguments = arguments.collect();
        tool.shaping = Some(Shaping { values, params: replace(&mut tool.params, arguments) });
        tool.input = input;
        Some(tool)
    }

    /// Makes the values that a shaped tool's request is compiled from. `args` have been checked.
    pub fn shape_job(&self, args: &Args) -> Option<Job> {
        let task = Task::Shape(self.shaping.as_ref()?.values.clone());
        Some(Job { task, args: args.to_string(), input: Default::default() })
    }

    /// Where each of the values that the request is compiled from goes.
    pub(super) fn places(&self) -> &IndexMap<String, Param> {
        self.shaping.as_ref().map_or(&self.params, |shaping| &shaping.params)
    }
}

pub(super) fn select(code: Option<&str>, at: &Key, problems: &mut Problems) -> Option<Expression> {
    expression(code?, at.name("select"), problems)
}

fn expression(code: &str, at: Key, problems: &mut Problems) -> Option<Expression> {
    let hint = "Correct it. An expression sees its input and `$args`, and no environment, clock or file.";
    Expression::new(code).map_err(|fault| problems.add(at, format!("invalid jq: {fault}"), hint)).ok()
}
