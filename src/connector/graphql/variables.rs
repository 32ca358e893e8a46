//! Turns a field's arguments into JSON, with each variable replaced by its value or its default.

use std::collections::HashMap;

use graphql_parser::query::{self, Field, VariableDefinition};
use serde_json::{Map, Value};

use crate::model::footprint::footprint;
use crate::model::text::quote;

/// One large variable can be used many times.
pub(super) const MAX_COPIED_BYTES: usize = 4 << 20;

type Literal<'a> = query::Value<'a, &'a str>;

/// The variables of one operation.
pub(super) struct Variables<'d, 'a> {
    defaults: HashMap<&'a str, Option<&'d Literal<'a>>>,
    given: &'d Value,
}

impl<'d, 'a> Variables<'d, 'a> {
    pub fn new(declared: &'d [VariableDefinition<'a, &'a str>], given: &'d Value) -> Self {
        let defaults = declared.iter().map(|variable| (variable.name, variable.default_value.as_ref())).collect();
        Self { defaults, given }
    }

    /// `budget` is the number of bytes that may still be copied.
    pub fn arguments(&self, field: &Field<'a, &'a str>, budget: &mut usize) -> Result<Value, String> {
        self.object(field.arguments.iter().map(|(name, value)| (*name, value)), budget)
    }

    fn object<'v>(
        &self,
        fields: impl Iterator<Item = (&'a str, &'v Literal<'a>)>,
        budget: &mut usize,
    ) -> Result<Value, String>
    where
        'a: 'v,
    {
        let mut object = Map::new();
        for (name, literal) in fields {
            spend(budget, name.len())?;
            object.extend(self.resolve(literal, budget)?.map(|value| (name.to_string(), value)));
        }
        Ok(object.into())
    }

    /// `None` for a variable that has no value, which leaves its argument out.
    fn resolve(&self, literal: &Literal<'a>, budget: &mut usize) -> Result<Option<Value>, String> {
        spend(budget, size_of::<Value>())?;
        Ok(Some(match literal {
            Literal::Variable(name) => return self.variable(name, budget),
            Literal::Int(number) => number.as_i64().into(),
            Literal::Float(number) => (*number).into(),
            Literal::String(text) => spend(budget, text.len()).map(|()| text.as_str().into())?,
            Literal::Enum(name) => spend(budget, name.len()).map(|()| (*name).into())?,
            Literal::Boolean(flag) => (*flag).into(),
            Literal::Null => Value::Null,
            Literal::List(items) => {
                let items = items.iter().map(|item| self.resolve(item, budget).map(Option::unwrap_or_default));
                items.collect::<Result<_, _>>()?
            }
            Literal::Object(fields) => self.object(fields.iter().map(|(name, value)| (*name, value)), budget)?,
        }))
    }

    fn variable(&self, name: &str, budget: &mut usize) -> Result<Option<Value>, String> {
        let problem = |what| format!("the variable {} {what}", quote(name));
        let default = self.defaults.get(name).ok_or_else(|| problem("is not declared"))?;
        match (self.given.get(name), default.filter(|default| !matches!(default, Literal::Null))) {
            // Servers differ on which of the two applies.
            (Some(Value::Null), Some(_)) => Err(problem("is null, and has a default")),
            (Some(value), _) => spend(budget, footprint(value)).map(|()| Some(value.clone())),
            // The grammar allows no variable in a default, so this ends.
            (None, Some(default)) => self.resolve(default, budget),
            (None, None) => Ok(None),
        }
    }
}

fn spend(budget: &mut usize, bytes: usize) -> Result<(), String> {
    *budget = budget.checked_sub(bytes).ok_or("its arguments are too large to check")?;
    Ok(())
}
