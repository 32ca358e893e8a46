//! The most work that checking some arguments against a tamed schema can take, found without doing it.
//!
//! Each of the two is bounded, but a check can try every branch of one on every value of the other.

use serde_json::{Number, Value};

use super::schema::CHOICES;

/// A step is about one keyword tried on one small value.
const MOST_STEPS: usize = 5_000_000;
/// Naming the faults keeps one for each step that fails.
const MOST_EXPLAINED_STEPS: usize = 50_000;
const BYTES_A_STEP: usize = 16;
/// About as many states as the largest compiled pattern has.
const WIDEST_PATTERN: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::connector) enum Effort {
    Light,
    /// The arguments can be checked, but their faults cannot be listed.
    Heavy,
}

impl Effort {
    pub fn of(schema: &Value, args: &Value) -> Result<Self, Vec<String>> {
        let mut steps = Steps(0);
        match steps.visit(schema, args, 1) {
            Some(()) if steps.0 <= MOST_EXPLAINED_STEPS => Ok(Self::Light),
            Some(()) => Ok(Self::Heavy),
            None => Err(vec!["arguments: too much to check against this tool's schema; send less in one call".into()]),
        }
    }
}

/// Its methods give `None` once the limit is passed.
struct Steps(usize);

impl Steps {
    /// `toll` is the least that a keyword costs here. It grows with the path, which each fault holds a copy of.
    fn visit(&mut self, schema: &Value, value: &Value, toll: usize) -> Option<()> {
        self.take(toll)?;
        match schema {
            Value::Array(branches) => branches.iter().try_for_each(|branch| self.visit(branch, value, toll)),
            Value::Object(keywords) => keywords.iter().try_for_each(|(key, rule)| self.keyword(key, rule, value, toll)),
            _ => Some(()),
        }
    }

    fn keyword(&mut self, key: &str, rule: &Value, value: &Value, toll: usize) -> Option<()> {
        self.take(toll)?;
        let by_name = || rule.as_object().into_iter().flatten();
        let under = |name: &str| toll + name.len() / BYTES_A_STEP;
        match (key, value) {
            ("items" | "prefixItems" | "additionalItems" | "contains", Value::Array(items)) => {
                items.iter().try_for_each(|item| self.visit(rule, item, toll))
            }
            _ if CHOICES.contains(&key) => self.visit(rule, value, toll),
            ("properties", Value::Object(fields)) => {
                fields.keys().try_for_each(|name| self.take(under(name)))?;
                by_name().try_for_each(|(name, schema)| match fields.get(name) {
                    Some(field) => self.visit(schema, field, under(name)),
                    None => self.take(under(name)),
                })
            }
            ("additionalProperties", Value::Object(fields)) => {
                fields.iter().try_for_each(|(name, field)| self.visit(rule, field, under(name)))
            }
            ("patternProperties", Value::Object(fields)) => by_name().try_for_each(|(pattern, schema)| {
                self.take(1)?;
                fields.iter().try_for_each(|(name, field)| {
                    self.take(matching(pattern, name))?;
                    self.visit(schema, field, under(name))
                })
            }),
            ("propertyNames", Value::Object(fields)) => {
                fields.keys().try_for_each(|name| self.visit(rule, &name.as_str().into(), under(name)))
            }
            ("dependencies" | "dependentSchemas", Value::Object(_)) => {
                by_name().try_for_each(|(_, schema)| self.visit(schema, value, toll))
            }
            ("required" | "dependentRequired", Value::Object(_)) => self.take(size(rule).saturating_mul(toll)),
            ("enum" | "const", _) => self.take(size(rule).saturating_mul(size(value))),
            ("uniqueItems", Value::Array(_)) => self.take(size(value).saturating_mul(BYTES_A_STEP)),
            ("pattern", Value::String(text)) => self.take(matching(rule.as_str().unwrap_or_default(), text)),
            ("format" | "contentEncoding" | "contentMediaType", Value::String(text)) => self.take(text.len() / 4),
            ("minLength" | "maxLength", Value::String(_)) => self.take(size(value)),
            (
                "type" | "multipleOf" | "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum",
                Value::Number(_),
            ) => self.take(size(rule) + size(value)),
            _ => Some(()),
        }
    }

    fn take(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.saturating_add(steps);
        (self.0 <= MOST_STEPS).then_some(())
    }
}

/// The steps that it takes to compare or copy a value.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() / BYTES_A_STEP + size(field)).sum(),
        Value::String(text) => text.len() / BYTES_A_STEP,
        Value::Number(number) => digits(number).pow(2) / BYTES_A_STEP,
        _ => 0,
    }
}

/// Numbers are compared exactly, and so written out in full.
fn digits(number: &Number) -> usize {
    let text = number.as_str();
    let power = text.split_once(['e', 'E']).map_or(0, |(_, power)| power.parse().unwrap_or(i16::MAX));
    text.len() + usize::from(power.unsigned_abs())
}

/// At worst, each byte of the text is tried in each state of the pattern. A count such as `{9}` adds states, and one
/// on a group multiplies them.
fn matching(pattern: &str, text: &str) -> usize {
    let (mut states, mut before) = (pattern.len(), "");
    for (index, piece) in pattern.split('{').enumerate() {
        if index > 0 {
            let counts = piece.split('}').next().unwrap_or_default().split(',');
            let count = counts.filter_map(|count| count.trim().parse().ok()).max().unwrap_or(1_usize);
            let multiplies = before.trim_end().ends_with([')', '}', '?', '*', '+']);
            states = if multiplies { states.saturating_mul(count.max(1)) } else { states.saturating_add(count) };
        }
        before = piece;
    }
    (pattern.len() + states.min(WIDEST_PATTERN).saturating_mul(text.len())) / BYTES_A_STEP
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn large_ordinary_arguments_are_checked() {
        let row = json!({"type": "object", "properties": {"id": {"type": "integer"}, "tag": {"enum": ["a", "b"]}}});
        assert_eq!(Effort::of(&json!({"items": row}), &json!([{"id": 1, "tag": "a"}])), Ok(Effort::Light));
        assert_eq!(Effort::of(&json!({"items": row}), &vec![json!({"id": 1}); 100_000].into()), Ok(Effort::Heavy));
        assert_eq!(Effort::of(&json!({"type": "string"}), &"a".repeat(16 << 20).into()), Ok(Effort::Light));
        assert_eq!(
            Effort::of(&json!({"pattern": "^[A-Za-z0-9+/=]*$"}), &"a".repeat(4 << 20).into()),
            Ok(Effort::Heavy)
        );
    }

    #[test]
    fn each_way_to_multiply_the_work_is_counted() {
        let (text, many) = (Value::from("a".repeat(1 << 20)), Value::from(vec![0; 10_000]));
        let fields: Value = (0..10_000).map(|n| (n.to_string(), n)).collect();
        for (branch, value) in [
            (json!({"contains": {}}), &many),
            (json!({"uniqueItems": true}), &many),
            (json!({"const": [0]}), &many),
            (json!({"maxLength": 1}), &text),
            (json!({"format": "email"}), &text),
            (json!({"propertyNames": {}}), &fields),
            (json!({"patternProperties": {"a": {}}}), &fields),
            (json!({"dependentSchemas": {"0": {"additionalProperties": {}}}}), &fields),
            (json!({"multipleOf": 7}), &"1e4000".parse().unwrap()),
        ] {
            assert!(Effort::of(&branch, value).is_ok(), "{branch}");
            assert!(Effort::of(&json!({"anyOf": vec![&branch; 1000]}), value).is_err(), "{branch}");
        }
        for pattern in ["[ab]*a[ab]{2000}", "a((a|b){40}){40}"] {
            assert!(Effort::of(&json!({"pattern": pattern}), &text).is_err(), "{pattern}");
        }
    }
}
