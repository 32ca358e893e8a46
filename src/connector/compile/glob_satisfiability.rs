//! Checks whether a tool accepts any value that a `where` pattern matches. If that is undecidable, it assumes so.

use serde_json::{Map, Value};

use super::glob_overlap::overlaps;
use crate::connector::declaration::{GitService, Place};
use crate::connector::url::guest_url;
use crate::connector::{Dialect, Tool, describe};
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
        let mut search = Search { root: &self.input.schema, glob, subschemas: 0 };
        let found = search.any_of(schema, &[Type::String, Type::Number, Type::Boolean, Type::Array]);
        found.map_err(|mismatch| shorten(&mismatch.reason, MAX_REASON_BYTES).into_owned())?;
        self.can_place(argument, glob)
    }

    /// Checks the rules that the compiler and git impose on a value, whatever its schema says.
    fn can_place(&self, argument: &str, glob: &str) -> Result<(), String> {
        let Some(param) = self.params.get(argument) else { return Ok(()) };
        let may_start = |glob: &str, start: &str| match glob.split_once('*') {
            Some((fixed, _)) => fixed.starts_with(start) || start.starts_with(fixed),
            None => glob.starts_with(start),
        };
        match param.place {
            Place::Path => param
                .push_to_path(&mut String::new(), &glob.replace('*', "x").into())
                .map_err(|fault| format!("it is part of a path: {fault}")),
            Place::Url if !glob.contains('*') => guest_url(self.method.clone(), glob).map(drop),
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
enum Type {
    String,
    Number,
    Boolean,
    Array,
}

struct Mismatch {
    reason: String,
    /// A type mismatch is reported only as a last resort, because any other reason is more informative.
    is_of_type: bool,
}

struct Search<'a> {
    root: &'a Value,
    glob: &'a str,
    subschemas: usize,
}

impl Search<'_> {
    fn any_of(&mut self, schema: &Value, types: &[Type]) -> Result<(), Mismatch> {
        let glob = self.glob;
        let can_spell = |of: &&Type| match of {
            Type::Number => overlaps(glob, JSON_NUMBER) != Some(false),
            Type::Boolean => glob_matches(glob, "true") || glob_matches(glob, "false"),
            Type::String | Type::Array => true,
        };
        first_fit(types.iter().filter(can_spell).map(|of| self.fits(schema, *of)))
    }

    fn fits(&mut self, schema: &Value, of: Type) -> Result<(), Mismatch> {
        self.subschemas += 1;
        if self.subschemas > MAX_SUBSCHEMAS {
            return Ok(());
        }
        self.check_type(schema, of)?;
        match of {
            Type::String => self.check_string(schema).map_err(|reason| Mismatch { reason, is_of_type: false })?,
            Type::Number => self.check_number(schema).map_err(|reason| Mismatch { reason, is_of_type: false })?,
            Type::Array if schema.get("prefixItems").is_none() => {
                self.any_of(&schema["items"], &[Type::String, Type::Number, Type::Boolean])?
            }
            Type::Boolean | Type::Array => {}
        }
        let root = self.root;
        let referred = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        let mut parts = referred.into_iter().chain(schema["allOf"].as_array().into_iter().flatten());
        parts.try_for_each(|part| self.fits(part, of))?;
        let mut choices = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
        choices.try_for_each(|branches| first_fit(branches.iter().map(|branch| self.fits(branch, of))))
    }

    fn check_type(&self, schema: &Value, of: Type) -> Result<(), Mismatch> {
        let is_named = |name: &Value| match of {
            Type::String => name == "string",
            Type::Number => name == "number" || name == "integer",
            Type::Boolean => name == "boolean",
            Type::Array => name == "array",
        };
        let is_matched = |option: &Value| match (option, of) {
            (Value::Array(_), Type::Array) => true,
            (Value::Number(number), Type::Number) if !self.glob.contains('*') => {
                number.as_f64() == self.glob.parse().ok()
            }
            (Value::String(_), Type::String) | (Value::Number(_), Type::Number) | (Value::Bool(_), Type::Boolean) => {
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
            Err(Mismatch { reason: "it takes no value".into(), is_of_type: true })
        } else if has_type
            && schema["enum"].as_array().is_none_or(|options| options.iter().any(is_matched))
            && schema.get("const").is_none_or(is_matched)
        {
            Ok(())
        } else {
            Err(Mismatch { reason: format!("it takes {}", describe(schema)), is_of_type: !has_type })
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

fn first_fit(tries: impl Iterator<Item = Result<(), Mismatch>>) -> Result<(), Mismatch> {
    let mismatches: Option<Vec<_>> = tries.map(Result::err).collect();
    mismatches.into_iter().flatten().min_by_key(|mismatch| mismatch.is_of_type).map_or(Ok(()), Err)
}

/// Validates `value` against only these keywords of `schema`. Those with a `$ref` are skipped: it would not resolve.
fn validate(schema: &Value, keywords: &[&str], value: &Value) -> Result<(), String> {
    let present = keywords.iter().filter_map(|keyword| Some((keyword.to_string(), schema.get(keyword)?.clone())));
    let part: Map<_, _> = present.filter(|(_, rule)| !rule.to_string().contains("$ref")).collect();
    let validator = (!part.is_empty()).then(|| jsonschema::validator_for(&part.into()).ok()).flatten();
    validator.map_or(Ok(()), |validator| validator.validate(value).map_err(|error| error.to_string()))
}
