//! A wrapper around `Value` that charges the budget each time the validator reads it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ops::ControlFlow;

use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson, cmp};
use jsonschema::{JsonType, Keyword, ValidationError};
use serde_json::{Map, Number, Value};

use super::budget::{BYTES_PER_STEP, spend, spend_bytes};
use super::pattern::Pattern;
use crate::model::footprint::footprint;

/// Memory held by one validation error, excluding its paths and what it copies.
const ERROR_BYTES: usize = 512;
/// What each level of nesting adds to an error's paths, excluding the property name.
const LEVEL_BYTES: usize = 64;
const MAX_QUOTED_BYTES: usize = 256;

/// The costs that a schema causes which do not show up as reads of the value.
#[derive(Debug, Default)]
pub(super) struct SchemaCosts {
    /// The patterns of `patternProperties`, any of which may be tried on any name.
    name_patterns: Vec<Pattern>,
    /// The largest part of the schema that an error holds a copy of.
    copied_bytes: usize,
}

impl SchemaCosts {
    pub fn of(schema: &Value) -> Self {
        let (mut costs, mut parts, mut seen) = (Self::default(), vec![schema], HashSet::new());
        while let Some(part) = parts.pop() {
            parts.extend(part.as_array().into_iter().flatten());
            for (keyword, rule) in part.as_object().into_iter().flatten() {
                match (keyword.as_str(), rule) {
                    ("enum" | "const" | "not" | "pattern" | "required", _) => {
                        costs.copied_bytes = costs.copied_bytes.max(footprint(rule));
                    }
                    ("patternProperties", Value::Object(patterns)) => {
                        let fresh = patterns.keys().filter(|source| seen.insert(*source));
                        costs.name_patterns.extend(fresh.filter_map(|source| Pattern::for_names(source)));
                    }
                    _ => {}
                }
                parts.push(rule);
            }
        }
        costs
    }
}

pub(super) struct MeteredJson;

impl Json for MeteredJson {
    type Node<'a> = MeteredValue<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = SerdeJson::KEYS_PER_LOOKUP;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), name: &str, work: impl FnOnce(MeteredValue<'_>) -> T) -> T {
        SerdeJson::with_string_node(&mut (), name, |name| work(MeteredValue::root(name, &SchemaCosts::default())))
    }
}

#[derive(Clone, Copy)]
pub(super) struct MeteredValue<'a, Part = &'a Value> {
    pub value: Part,
    costs: &'a SchemaCosts,
    /// The size of the path to this value. Each error here holds a copy of the path.
    path_bytes: usize,
}

impl<'a> MeteredValue<'a> {
    pub fn root(value: &'a Value, costs: &'a SchemaCosts) -> Self {
        Self { value, costs, path_bytes: 0 }
    }

    #[inline]
    fn read(&self) -> &'a Value {
        spend(1);
        self.value
    }
}

impl<'a, Part> MeteredValue<'a, Part> {
    fn with<Other>(&self, value: Other) -> MeteredValue<'a, Other> {
        MeteredValue { value, costs: self.costs, path_bytes: self.path_bytes }
    }

    fn child<'b>(&self, name: &str, value: &'b Value) -> MeteredValue<'b>
    where
        'a: 'b,
    {
        MeteredValue { value, costs: self.costs, path_bytes: self.path_bytes + LEVEL_BYTES + 2 * name.len() }
    }
}

impl<'a> Node<'a, MeteredJson> for MeteredValue<'a> {
    type Object = MeteredValue<'a, &'a Map<String, Value>>;
    type Array = MeteredValue<'a, &'a [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.read().as_object().map(|fields| self.with(fields))
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.read().as_array().map(|items| self.with(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.read().as_str().inspect(|text| spend(text.len() / 4)).map(Cow::from)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.read().as_number().inspect(|number| spend(comparison_steps(number)))
    }

    fn as_boolean(&self) -> Option<bool> {
        self.read().as_bool()
    }

    fn is_null(&self) -> bool {
        self.read().is_null()
    }

    fn is_number(&self) -> bool {
        self.read().is_number()
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.read())
    }

    fn string_length(&self) -> Option<u64> {
        let text = self.read().as_str()?;
        spend(text.len() / (4 * BYTES_PER_STEP));
        Some(text.chars().count() as u64)
    }

    fn equals_value(&self, expected: &Value) -> bool {
        is_equal(self.value, expected)
    }

    /// The validator asks for this once for each error, and may copy it. So anything large is left out.
    fn to_value(&self) -> Cow<'a, Value> {
        let value = self.read();
        // An error may list an object's property names.
        let names = value.as_object().into_iter().flatten().map(|(name, _)| size_of::<String>() + name.len());
        spend_bytes(ERROR_BYTES + self.path_bytes + self.costs.copied_bytes + names.sum::<usize>());
        match value {
            Value::Array(_) => Cow::Owned(Value::Array(Vec::new())),
            Value::Object(_) => Cow::Owned(Map::new().into()),
            _ if footprint(value) > MAX_QUOTED_BYTES => Cow::Owned("…".into()),
            _ => Cow::Borrowed(value),
        }
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.read())
    }
}

impl<'a> Object<'a, MeteredJson> for MeteredValue<'a, &'a Map<String, Value>> {
    type Node = MeteredValue<'a>;
    type MemberName = &'a str;
    type MembersIter = MeteredValue<'a, serde_json::map::Iter<'a>>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn get(&self, name: &String) -> Option<MeteredValue<'a>> {
        spend(1 + name.len() / BYTES_PER_STEP);
        Object::<SerdeJson>::get(&self.value, name).map(|field| self.child(name, field))
    }

    fn members(&self) -> Self::MembersIter {
        self.with(self.value.iter())
    }

    fn try_for_each_name_node<B>(
        &self,
        (): &mut (),
        mut work: impl FnMut(MeteredValue<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        // Not through `members`: no key of `patternProperties` is tried on these names.
        self.value.keys().try_for_each(|name| {
            spend(1 + name.len() / BYTES_PER_STEP);
            SerdeJson::with_string_node(&mut (), name, |node| work(self.child(name, node)))
        })
    }
}

impl<'a> Iterator for MeteredValue<'a, serde_json::map::Iter<'a>> {
    type Item = (&'a str, MeteredValue<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, field) = self.value.next()?;
        spend(1 + name.len() / BYTES_PER_STEP);
        self.costs.name_patterns.iter().for_each(|pattern| pattern.charge(name));
        Some((name, self.child(name, field)))
    }
}

impl<'a> Array<'a, MeteredJson> for MeteredValue<'a, &'a [Value]> {
    type Node = MeteredValue<'a>;
    type ElementsIter = MeteredValue<'a, std::slice::Iter<'a, Value>>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.with(self.value.iter())
    }

    /// Values can be chosen to share a hash, so each comparison is charged.
    fn is_unique(&self) -> bool {
        let (state, mut seen) = (RandomState::new(), HashSet::new());
        self.value.iter().all(|value| {
            spend(4 * read_steps(value));
            seen.insert(Hashed { hash: hash(value, &state), value })
        })
    }
}

impl<'a> Iterator for MeteredValue<'a, std::slice::Iter<'a, Value>> {
    type Item = MeteredValue<'a>;

    fn next(&mut self) -> Option<MeteredValue<'a>> {
        spend(1);
        self.value.next().map(|item| self.child("", item))
    }
}

impl<'a> Keyword<'a, MeteredJson> for Pattern {
    fn validate(&self, instance: MeteredValue<'a>) -> Result<(), ValidationError<'a>> {
        let error = || ValidationError::custom(format!("it does not match \"{}\"", self.source));
        if self.matches(instance.value) { Ok(()) } else { Err(error()) }
    }

    fn is_valid(&self, instance: MeteredValue<'a>) -> bool {
        spend(1);
        self.matches(instance.value)
    }
}

struct Hashed<'a> {
    hash: u64,
    value: &'a Value,
}

impl Hash for Hashed<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl PartialEq for Hashed<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && is_equal(self.value, other.value)
    }
}

impl Eq for Hashed<'_> {}

/// Returns the same hash for values that JSON Schema treats as equal, such as `1` and `1.0`.
fn hash(value: &Value, state: &RandomState) -> u64 {
    match value {
        Value::Null => 0,
        Value::Bool(flag) => 1 + u64::from(*flag),
        // Adding zero turns -0 into 0.
        Value::Number(number) => state.hash_one(number.as_f64().map(|float| (float + 0.0).to_bits())),
        Value::String(text) => state.hash_one(text),
        Value::Array(items) => items.iter().fold(3, |sum, item| state.hash_one((sum, hash(item, state)))),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| state.hash_one((name, hash(field, state)))).fold(4, u64::wrapping_add)
        }
    }
}

fn is_equal(left: &Value, right: &Value) -> bool {
    spend(1);
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| is_equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            let has = |(name, field): (&String, &Value)| {
                spend(name.len() / BYTES_PER_STEP);
                left.get(name).is_some_and(|own| is_equal(own, field))
            };
            left.len() == right.len() && right.iter().all(has)
        }
        (Value::Number(one), Value::Number(other)) => {
            spend(comparison_steps(one) + comparison_steps(other));
            cmp::equal(left, right)
        }
        (Value::String(left), Value::String(right)) => {
            spend(left.len().min(right.len()) / BYTES_PER_STEP);
            left == right
        }
        _ => cmp::equal(left, right),
    }
}

/// Returns the steps that it takes to read all of `value`.
pub(super) fn read_steps(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(read_steps).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| name.len() / BYTES_PER_STEP + read_steps(field)).sum()
        }
        Value::String(text) => text.len() / BYTES_PER_STEP,
        Value::Number(number) => number.as_str().len() / 4,
        _ => 0,
    }
}

/// Returns the steps that a comparison takes. It is exact, so a number that fits no machine type is expanded in full.
fn comparison_steps(number: &Number) -> usize {
    if number.is_i64() {
        return 0;
    }
    let text = number.as_str();
    let power = text.split_once(['e', 'E']).map_or(0, |(_, power)| power.parse().unwrap_or(i16::MAX));
    let digits = text.len() + usize::from(power.unsigned_abs());
    digits + digits.saturating_mul(digits) / 64
}
