//! Validates a guest's arguments against a tool's schema, and formats the errors.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;

use crate::connector::input_schema::InputSchema;
use crate::connector::validation::{TooCostly, apply_defaults};
use crate::connector::{Tool, ToolArgs, describe_type};
use crate::model::text::{quote, shorten, suggest};

const MAX_ERRORS: usize = 20;

impl Tool {
    /// Fills in defaults and validates `args`. Each error names an argument and what was expected of it.
    pub fn validate_args(&self, args: &mut ToolArgs) -> Result<(), Vec<String>> {
        let input = &self.input;
        let too_costly =
            |TooCostly| vec!["arguments: too much to check against this tool's schema; send less in one call".into()];
        apply_defaults(&input.schema, args).map_err(too_costly)?;
        let Some(given) = args.as_object() else { return Err(vec!["arguments: expected a JSON object".into()]) };
        let unknown = given.keys().filter(|name| !input.allows_undeclared() && !self.params.contains_key(*name));
        let mut errors: Vec<String> = unknown
            .take(MAX_ERRORS)
            .map(|name| {
                let hint = suggest(name, self.params.keys().map(String::as_str));
                format!("{}: unknown argument ({})", quote(name), hint.trim_end_matches('.'))
            })
            .collect();
        let validator = input.validator().ok_or_else(|| vec!["this tool's schema is invalid".to_string()])?;
        if !validator.is_valid(args).map_err(too_costly)? {
            let found = validator.errors(args);
            errors.extend(found.iter().filter_map(|error| input.explain(error)).take(MAX_ERRORS));
            if errors.is_empty() {
                errors.push("arguments: they do not fit the schema; send less in one call to learn where".into());
            }
        }
        if errors.is_empty() {
            errors.extend(self.dialect.check_operation(args).err().map(|problem| format!("`query`: {problem}")));
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}

impl InputSchema {
    fn explain(&self, error: &ValidationError<'_>) -> Option<String> {
        let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
        let expected = |name: &str| self.property(name).map(|schema| format!("expected {}", describe_type(schema)));
        let problem = match error.kind() {
            ValidationErrorKind::Required { property } if path.is_empty() => {
                let name = property.as_str().unwrap_or_default();
                return Some(format!(
                    "{}: missing; {}",
                    quote(name),
                    expected(name).unwrap_or("it is required".into())
                ));
            }
            // The caller has already reported unknown arguments, each with a suggestion.
            ValidationErrorKind::AdditionalProperties { .. } if path.is_empty() => return None,
            ValidationErrorKind::Enum { options } => format!("expected one of {options}"),
            ValidationErrorKind::Type { .. } => expected(&path).unwrap_or_else(|| error.masked_with("it").to_string()),
            ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
                let is_other_type = |problem: &ValidationError<'_>| {
                    matches!(problem.kind(), ValidationErrorKind::Type { .. })
                        && problem.instance_path() == error.instance_path()
                };
                let mut near = context.iter().filter(|errors| !errors.iter().any(is_other_type));
                match (near.next().and_then(|errors| errors.first()), near.next()) {
                    (Some(problem), None) if !path.is_empty() => return self.explain(problem),
                    _ => expected(&path).unwrap_or_else(|| error.masked_with("it").to_string()),
                }
            }
            _ => error.masked_with("it").to_string(),
        };
        Some(format!("{}: {}", if path.is_empty() { "arguments".into() } else { quote(&path) }, shorten(&problem, 400)))
    }
}

pub(super) fn argument_error(argument: &str, error: &str) -> String {
    format!("{}: {error}", quote(argument))
}
