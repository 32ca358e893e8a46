//! Validates a guest's arguments against a tool's schema, and formats the errors.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;

use crate::connector::input_schema::Input;
use crate::connector::validation::{TooCostly, apply_defaults};
use crate::connector::{Args, Tool, describe};
use crate::model::text::{quote, shorten, suggest};

const MOST_FAULTS: usize = 20;

impl Tool {
    /// Fills in defaults and validates `args`. Each error names an argument and what was expected of it.
    pub fn check(&self, args: &mut Args) -> Result<(), Vec<String>> {
        let input = &self.input;
        let too_costly =
            |TooCostly| vec!["arguments: too much to check against this tool's schema; send less in one call".into()];
        apply_defaults(&input.schema, args).map_err(too_costly)?;
        let Some(given) = args.as_object() else { return Err(vec!["arguments: expected a JSON object".into()]) };
        let unknown = given.keys().filter(|name| !input.takes_extras() && !self.params.contains_key(*name));
        let mut faults: Vec<String> = unknown
            .take(MOST_FAULTS)
            .map(|name| {
                let hint = suggest(name, self.params.keys().map(String::as_str));
                format!("{}: unknown argument ({})", quote(name), hint.trim_end_matches('.'))
            })
            .collect();
        if !input.validator.is_valid(args).map_err(too_costly)? {
            let found = input.validator.faults(args);
            faults.extend(found.iter().filter_map(|error| input.explain(error)).take(MOST_FAULTS));
            if faults.is_empty() {
                faults.push("arguments: they do not fit the schema; send less in one call to learn where".into());
            }
        }
        if faults.is_empty() {
            faults.extend(self.dialect.check(args).err().map(|fault| format!("`query`: {fault}")));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}

impl Input {
    fn explain(&self, error: &ValidationError<'_>) -> Option<String> {
        let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
        let expected = |name: &str| self.property(name).map(|schema| format!("expected {}", describe(schema)));
        let fault = match error.kind() {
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
                let is_other_type = |fault: &ValidationError<'_>| {
                    matches!(fault.kind(), ValidationErrorKind::Type { .. })
                        && fault.instance_path() == error.instance_path()
                };
                let mut near = context.iter().filter(|faults| !faults.iter().any(is_other_type));
                match (near.next().and_then(|faults| faults.first()), near.next()) {
                    (Some(fault), None) if !path.is_empty() => return self.explain(fault),
                    _ => expected(&path).unwrap_or_else(|| error.masked_with("it").to_string()),
                }
            }
            _ => error.masked_with("it").to_string(),
        };
        Some(format!("{}: {}", if path.is_empty() { "arguments".into() } else { quote(&path) }, shorten(&fault, 400)))
    }
}

pub(super) fn name_fault(argument: &str, fault: &str) -> String {
    format!("{}: {fault}", quote(argument))
}
