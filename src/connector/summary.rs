//! A tool's `summary`: the line in words that tells a person what a call does.

use std::borrow::Cow;

use http::HeaderMap;
use indexmap::IndexMap;
use serde_json::Value;

use super::money::Money;
use super::routine::lookup_arguments;
use super::template::TemplatePart;
use super::{Template, Tool, ToolArgs};
use crate::model::json::{pointer_below, scalar_text};
use crate::model::phrase::Phrase;

#[derive(Debug)]
pub struct Summary {
    pub(super) sections: Vec<Section>,
    /// The first for which a call has the arguments is made.
    pub lookups: Vec<SummaryLookup>,
    pub(super) money: Option<Money>,
}

#[derive(Debug)]
pub(super) struct Section {
    pub text: Template,
    /// It was written in square brackets.
    pub is_optional: bool,
}

/// A read whose response has values for the line.
#[derive(Debug)]
pub struct SummaryLookup {
    pub tool: String,
    pub(super) args: IndexMap<String, Template>,
}

impl SummaryLookup {
    /// The arguments for `read`. `None` if the call lacks one that they need.
    pub fn for_call(&self, read: &Tool, args: &ToolArgs) -> Option<ToolArgs> {
        lookup_arguments(&self.args, read, args)
    }
}

impl Summary {
    /// `value_of` takes what stands in braces. `None` if a value is missing outside square brackets.
    pub fn fill<'a>(&self, value_of: impl Fn(&str) -> Option<Cow<'a, Value>>) -> Option<Phrase> {
        let fill =
            |section: &Section| {
                section.text.0.iter().try_fold(Phrase::default(), |phrase, part| match part {
                    TemplatePart::Text(words) => Some(phrase.words(words)),
                    TemplatePart::Placeholder(name) => match &*value_of(name)? {
                        Value::Array(items) if items.is_empty() => None,
                        Value::Array(items) => {
                            Some(phrase.values(&items.iter().map(scalar_text).collect::<Option<Vec<_>>>()?))
                        }
                        one => match self.money.as_ref().filter(|money| money.amounts.iter().any(|own| own == name)) {
                            Some(money) => {
                                let currency = value_of(&money.currency);
                                Some(phrase.then(
                                    money.in_words(&scalar_text(one)?, currency.as_deref().and_then(Value::as_str)),
                                ))
                            }
                            None => Some(phrase.value(&scalar_text(one)?)),
                        },
                    },
                })
            };
        self.sections.iter().try_fold(Phrase::default(), |line, section| {
            Some(line.then(fill(section).or_else(|| section.is_optional.then(Phrase::default))?))
        })
    }
}

impl Tool {
    /// JSON Pointers to the arguments that are declared to hold base64.
    pub fn base64_arguments(&self, args: &ToolArgs) -> Vec<String> {
        let whole_body = self.body.iter().filter(|body| body.encoding.is_some()).filter_map(|body| body.from.as_ref());
        let parts = self.params.iter().filter(|(_, param)| param.format.encoding.is_some()).map(|(name, _)| name);
        let mut found = Vec::from_iter(whole_body.chain(parts).map(|name| pointer_below("", name)));
        find_encoded("base64", &self.input.schema, args, String::new(), &mut found);
        found
    }

    /// The arguments that are among `headers`, exactly as they were given.
    pub fn header_arguments(&self, args: &ToolArgs, headers: &HeaderMap) -> Vec<String> {
        let sent = self.params.iter().filter(|(name, param)| {
            let sent = param.format.header.as_ref().and_then(|header| headers.get(header));
            sent.zip(args[name.as_str()].as_str()).is_some_and(|(sent, text)| sent.as_bytes() == text.as_bytes())
        });
        sent.map(|(name, _)| name.clone()).collect()
    }

    pub fn base64url_arguments(&self, args: &ToolArgs) -> Vec<String> {
        let mut found = Vec::new();
        find_encoded("base64url", &self.input.schema, args, String::new(), &mut found);
        found
    }
}

/// It goes only as deep as the declared schema does.
fn find_encoded(encoding: &str, schema: &Value, value: &Value, pointer: String, found: &mut Vec<String>) {
    const MAX_FOUND: usize = 500;
    match value {
        _ if found.len() >= MAX_FOUND => {}
        Value::String(_) if schema["contentEncoding"] == encoding => found.push(pointer),
        Value::Array(items) if schema["items"].is_object() => {
            for (index, item) in items.iter().enumerate() {
                find_encoded(encoding, &schema["items"], item, format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(fields) => {
            for (name, schema) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(field) = fields.get(name) {
                    find_encoded(encoding, schema, field, pointer_below(&pointer, name), found);
                }
            }
        }
        _ => {}
    }
}
