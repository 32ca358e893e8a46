//! Checks whether a tool accepts any value that a `where` pattern matches. If that is undecidable, it assumes so.

use serde_json::{Map, Value};

use super::glob_overlap::overlaps;
use crate::connector::declaration::{GitService, Place};
use crate::connector::url::parse_guest_url;
use crate::connector::{Dialect, Tool, describe_type};
use crate::model::json::scalar_text;
use crate::model::path::glob_matches;
use crate::model::text::{quote, shorten};

/// Bounds the search, because a schema may refer to itself.
const MAX_SUBSCHEMAS: usize = 200;
const MAX_REASON_BYTES: usize = 300;
const JSON_NUMBER: &str = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$";
const NUMBER_KEYWORDS: [&str; 7] =
    ["type", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "not"];

impl Tool {
    /// Fails with the reason if no value of `argument` can match `glob`.
    pub fn can_match(&self, argument: &str, glob: &str) -> Result<(), String> {
        let schema = self.input.property(argument).unwrap_or(&Value::Null);
        let mut search = SatisfiabilitySearch { root: &self.input.schema, glob, subschemas: 0 };
        let found =
            search.check_any_type(schema, &[JsonType::String, JsonType::Number, JsonType::Boolean, JsonType::Array]);
        found.map_err(|mismatch| shorten(&mismatch.reason, MAX_REASON_BYTES).into_owned())?;
        self.check_placement(argument, glob)
    }

    /// Checks the rules that the compiler and git impose on a value, whatever its schema says.
    fn check_placement(&self, argument: &str, glob: &str) -> Result<(), String> {
        let Some(param) = self.params.get(argument) else { return Ok(()) };
        let may_start = |glob: &str, start: &str| match glob.split_once('*') {
            Some((fixed, _)) => fixed.starts_with(start) || start.starts_with(fixed),
            None => glob.starts_with(start),
        };
        match param.place {
            Place::Path => param
                .push_to_path(&mut String::new(), &glob.replace('*', "x").into())
                .map_err(|error| format!("it is part of a path: {error}")),
            Place::Url if !glob.contains('*') => parse_guest_url(self.method.clone(), glob).map(drop),
            Place::Url if !["http:", "https:"].iter().any(|scheme| may_start(&glob.trim().to_lowercase(), scheme)) => {
                Err("it is a whole URL, which starts with `https://`".into())
            }
            _ if self.dialect == Dialect::Git(GitService::Push) && argument == "ref" && !may_start(glob, "refs/") => {
                Err("a push names each ref in full, as in `refs/heads/main`".into())
            }
            _ => Ok(()),
        }
    }
}

/// The JSON types that a pattern can match. In an array, it matches each item.
#[derive(Clone, Copy, PartialEq)]
enum JsonType {
    String,
    Number,
    Boolean,
    Array,
}

struct Mismatch {
    reason: String,
    /// A type mismatch is reported only as a last resort, because any other reason is more informative.
    is_type_mismatch: bool,
}

struct SatisfiabilitySearch<'a> {
    root: &'a Value,
    glob: &'a str,
    subschemas: usize,
}

impl SatisfiabilitySearch<'_> {
    fn check_any_type(&mut self, schema: &Value, types: &[JsonType]) -> Result<(), Mismatch> {
        let glob = self.glob;
        let can_spell = |of: &&JsonType| match of {
            JsonType::Number => overlaps(glob, JSON_NUMBER) != Some(false),
            JsonType::Boolean => glob_matches(glob, "true") || glob_matches(glob, "false"),
            JsonType::String | JsonType::Array => true,
        };
        first_success(types.iter().filter(can_spell).map(|of| self.check_schema(schema, *of)))
    }

    fn check_schema(&mut self, schema: &Value, of: JsonType) -> Result<(), Mismatch> {
        self.subschemas += 1;
        if self.subschemas > MAX_SUBSCHEMAS {
            return Ok(());
        }
        self.check_type(schema, of)?;
        match of {
            JsonType::String => {
                self.check_string(schema).map_err(|reason| Mismatch { reason, is_type_mismatch: false })?
            }
            JsonType::Number => {
                self.check_number(schema).map_err(|reason| Mismatch { reason, is_type_mismatch: false })?
            }
            JsonType::Array if schema.get("prefixItems").is_none() => {
                self.check_any_type(&schema["items"], &[JsonType::String, JsonType::Number, JsonType::Boolean])?
            }
            JsonType::Boolean | JsonType::Array => {}
        }
        let root = self.root;
        let referred = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        let mut parts = referred.into_iter().chain(schema["allOf"].as_array().into_iter().flatten());
        parts.try_for_each(|part| self.check_schema(part, of))?;
        let mut choices = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
        choices.try_for_each(|branches| first_success(branches.iter().map(|branch| self.check_schema(branch, of))))
    }

    fn check_type(&self, schema: &Value, of: JsonType) -> Result<(), Mismatch> {
        let is_named = |name: &Value| match of {
            JsonType::String => name == "string",
            JsonType::Number => name == "number" || name == "integer",
            JsonType::Boolean => name == "boolean",
            JsonType::Array => name == "array",
        };
        let is_matched = |option: &Value| match (option, of) {
            (Value::Array(_), JsonType::Array) => true,
            (Value::Number(number), JsonType::Number) if !self.glob.contains('*') => {
                number.as_f64() == self.glob.parse().ok()
            }
            (Value::String(_), JsonType::String)
            | (Value::Number(_), JsonType::Number)
            | (Value::Bool(_), JsonType::Boolean) => {
                scalar_text(option).is_some_and(|text| glob_matches(self.glob, &text))
            }
            _ => false,
        };
        let has_type = match &schema["type"] {
            Value::Null => true,
            Value::Array(names) => names.iter().any(is_named),
            name => is_named(name),
        };
        if *schema == false {
            Err(Mismatch { reason: "it takes no value".into(), is_type_mismatch: true })
        } else if has_type
            && schema["enum"].as_array().is_none_or(|options| options.iter().any(is_matched))
            && schema.get("const").is_none_or(is_matched)
        {
            Ok(())
        } else {
            Err(Mismatch { reason: format!("it takes {}", describe_type(schema)), is_type_mismatch: !has_type })
        }
    }

    fn check_string(&self, schema: &Value) -> Result<(), String> {
        let (length, is_literal) = (self.glob.chars().filter(|c| *c != '*').count() as u64, !self.glob.contains('*'));
        if let Some(max) = schema["maxLength"].as_u64().filter(|max| length > *max) {
            return Err(format!("it has at most {max} characters"));
        }
        if let Some(min) = schema["minLength"].as_u64().filter(|min| is_literal && length < *min) {
            return Err(format!("it has at least {min} characters"));
        }
        let left = match schema["pattern"].as_str().map(|regex| (regex, overlaps(self.glob, regex))) {
            Some((regex, Some(false))) => return Err(format!("its values match {}", quote(regex))),
            Some((_, None)) => &["pattern", "not"][..],
            _ => &["not"],
        };
        if is_literal { validate(schema, left, &self.glob.into()) } else { Ok(()) }
    }

    fn check_number(&self, schema: &Value) -> Result<(), String> {
        self.glob.parse().map_or(Ok(()), |number| validate(schema, &NUMBER_KEYWORDS, &number))
    }
}

fn first_success(tries: impl Iterator<Item = Result<(), Mismatch>>) -> Result<(), Mismatch> {
    let mismatches: Option<Vec<_>> = tries.map(Result::err).collect();
    mismatches.into_iter().flatten().min_by_key(|mismatch| mismatch.is_type_mismatch).map_or(Ok(()), Err)
}

/// Validates `value` against only these keywords of `schema`. Those with a `$ref` are skipped: it would not resolve.
fn validate(schema: &Value, keywords: &[&str], value: &Value) -> Result<(), String> {
    let present = keywords.iter().filter_map(|keyword| Some((keyword.to_string(), schema.get(keyword)?.clone())));
    let part: Map<_, _> = present.filter(|(_, rule)| !rule.to_string().contains("$ref")).collect();
    let validator = (!part.is_empty()).then(|| jsonschema::validator_for(&part.into()).ok()).flatten();
    validator.map_or(Ok(()), |validator| validator.validate(value).map_err(|error| error.to_string()))
}
