//! JSON Schema validation within a budget, for every schema that is applied to a guest's values.
//!
//! A small schema and a small value can take exponential time, and listing their errors can take exponential memory.
//! So the validator reads values through [`MeteredValue`], which charges each read, and stops when the budget is spent.

mod budget;
mod metered_value;
mod pattern;

use std::sync::{Arc, OnceLock};

use jsonschema::{ValidationError, Validator};
use serde::de::IgnoredAny;
use serde_json::Value;

pub(super) use self::budget::TooCostly;
use self::budget::{ValidationBudget, spend, spend_bytes};
use self::metered_value::{MeteredJson, MeteredValue, SchemaCosts, read_steps};
use self::pattern::Pattern;
use crate::model::footprint::footprint;

/// A step is about one keyword tried on one small value.
const BASE_STEPS: usize = 1_000_000;
/// Large arguments get more steps, so that the work stays in proportion to what the guest sent.
const STEPS_PER_VALUE: usize = 32;
const MAX_STEPS: usize = 50_000_000;
const MAX_ERROR_BYTES: usize = 8 << 20;
const MAX_DEFAULT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub(super) struct CompiledSchema {
    validator: Validator<MeteredJson>,
    costs: Arc<SchemaCosts>,
}

impl CompiledSchema {
    pub fn build(schema: &Value) -> Result<Self, ValidationError<'static>> {
        let validator = jsonschema::options_for::<MeteredJson>()
            .with_keyword("pattern", |_, source, _| Ok(Box::new(Pattern::for_text(source)?)))
            .with_format("regex", is_regex)
            // The validator's own check builds the whole value.
            .with_content_media_type("application/json", |text| serde_json::from_str::<IgnoredAny>(text).is_ok())
            .build(schema)?;
        Ok(Self { validator, costs: SchemaCosts::of(schema).into() })
    }

    pub fn is_valid(&self, value: &Value) -> Result<bool, TooCostly> {
        self.within_budget(value, |instance| self.validator.is_valid(instance))
    }

    /// Returns every error if they fit the budget, or else the first if that does, or else none.
    pub fn errors<'a>(&'a self, value: &'a Value) -> Vec<ValidationError<'a>> {
        self.within_budget(value, |instance| self.validator.iter_errors(instance).collect())
            .or_else(|_| self.within_budget(value, |instance| Vec::from_iter(self.validator.validate(instance).err())))
            .unwrap_or_default()
    }

    fn within_budget<'a, T>(
        &'a self,
        value: &'a Value,
        work: impl FnOnce(MeteredValue<'a>) -> T,
    ) -> Result<T, TooCostly> {
        let budget = ValidationBudget { steps: steps_for(value), bytes: MAX_ERROR_BYTES };
        let result = budget.run(|| work(MeteredValue::root(value, &self.costs)));
        pattern::clear_caches();
        result
    }
}

/// A built-in connector's schema is compiled at its first use, which shortens the start. Any other is compiled at
/// once, so that its errors are reported.
#[derive(Debug)]
pub(super) struct LazyValidator(OnceLock<Option<CompiledSchema>>);

impl LazyValidator {
    pub fn new(schema: &Value, is_built_in: bool) -> Result<Self, ValidationError<'static>> {
        Ok(Self(if is_built_in { OnceLock::new() } else { Some(CompiledSchema::build(schema)?).into() }))
    }

    /// Takes the schema that it was made for. `None` only if a built-in connector's is invalid.
    pub fn get(&self, schema: &Value) -> Option<&CompiledSchema> {
        self.0.get_or_init(|| CompiledSchema::build(schema).ok()).as_ref()
    }
}

/// A default is filled in for each item of an array, so it can multiply the size of `value`.
pub(super) fn apply_defaults(schema: &Value, value: &mut Value) -> Result<(), TooCostly> {
    ValidationBudget { steps: steps_for(value), bytes: MAX_DEFAULT_BYTES }.run(|| fill_defaults(schema, value))
}

fn fill_defaults(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                spend(1);
                match (fields.get_mut(name), property.get("default")) {
                    (Some(field), _) => fill_defaults(property, field),
                    (None, Some(default)) if !default.is_null() => {
                        spend_bytes(2 * size_of::<(String, Value)>() + name.len() + footprint(default));
                        fields.insert(name.clone(), default.clone());
                    }
                    (None, _) => {}
                }
            }
        }
        Value::Array(items) => {
            if let Some(schema) = schema.get("items") {
                items.iter_mut().for_each(|item| fill_defaults(schema, item));
            }
        }
        _ => {}
    }
}

fn steps_for(value: &Value) -> usize {
    read_steps(value).saturating_mul(STEPS_PER_VALUE).saturating_add(BASE_STEPS).min(MAX_STEPS)
}

fn is_regex(text: &str) -> bool {
    spend(text.len().saturating_mul(1 + text.len() / 256));
    jsonschema_regex::is_valid_ecma_regex(text)
}

#[cfg(test)]
mod tests;
