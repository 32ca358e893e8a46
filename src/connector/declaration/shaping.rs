//! Builds a tool's jq expressions: `shape`, which computes the request's values, and `select`, for the response.

use std::mem::{replace, take};

use serde_json::{Map, json};

use super::context::ToolBuildContext;
use super::format::{Place, ToolDecl};
use crate::connector::input_schema::{InputSchema, required_first};
use crate::connector::param::Param;
use crate::connector::tool::{Shaping, ToolDefinition};
use crate::model::jq::Expression;
use crate::model::problem::{KeyPath, Problems};

impl ToolDefinition {
    /// Builds the tool as if the shaped values were its arguments, and then swaps in the schema of the real arguments.
    pub(super) fn build_shaped(
        mut declared: ToolDecl,
        context: &ToolBuildContext<'_>,
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Option<Self> {
        let format = take(&mut declared.shape);
        let names: Map<_, _> = format.keys().map(|name| (name.clone(), json!({}))).collect();
        let schema = declared.input.replace(Map::from_iter([("properties".into(), names.into())]));
        let other_targets = take(&mut declared.other_targets);
        let mut tool_problems = Problems::default();
        let tool = Self::build(declared, context, at, &mut tool_problems);
        for problem in tool_problems.0 {
            let reworded = |text: String| text.replace("`input.properties`", "`shape`");
            problems.add(problem.key, reworded(problem.message), reworded(problem.hint));
        }
        let compiled = |(name, code): (String, String)| {
            let expression = compile_expression(&code, at.name("shape").name(&name), problems)?;
            Some((name, expression))
        };
        let values = format.into_iter().filter_map(compiled).collect();
        let schema = required_first(schema.unwrap_or_default());
        let input = InputSchema::build(schema, context.is_built_in, &at.name("input"), problems)?;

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
            let (json_path, format, parse_mode) = Default::default();
            (name.clone(), Param { place: Place::Shape, name: name.clone(), audit, json_path, format, parse_mode })
        });
        let arguments = arguments.collect();
        tool.shaping = Some(Shaping { values, params: replace(&mut tool.params, arguments) });
        tool.other_targets =
            super::other_targets::build(other_targets, &tool.params, &at.name("other_targets"), problems);
        tool.input = input;
        Some(tool)
    }
}

pub(super) fn build_select(code: Option<&str>, at: &KeyPath, problems: &mut Problems) -> Option<Expression> {
    compile_expression(code?, at.name("select"), problems)
}

fn compile_expression(code: &str, at: KeyPath, problems: &mut Problems) -> Option<Expression> {
    let hint = "Correct it. An expression sees its input and `$args`, and no environment, clock or file.";
    Expression::new(code).map_err(|error| problems.add(at, format!("invalid jq: {error}"), hint)).ok()
}
