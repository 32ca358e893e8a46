//! A tool's `summary`: the line in words that tells a person what a call does.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;

use super::routine::lookup_arguments;
use super::template::TemplatePart;
use super::{Template, Tool, ToolArgs};
use crate::model::json::scalar_text;
use crate::model::phrase::Phrase;

#[derive(Debug)]
pub struct Summary {
    pub(super) sections: Vec<Section>,
    pub lookup: Option<SummaryLookup>,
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
        let fill = |section: &Section| {
            section.text.0.iter().try_fold(Phrase::default(), |phrase, part| match part {
                TemplatePart::Text(words) => Some(phrase.words(words)),
                TemplatePart::Placeholder(name) => match &*value_of(name)? {
                    Value::Array(items) if items.is_empty() => None,
                    Value::Array(items) => {
                        Some(phrase.values(&items.iter().map(scalar_text).collect::<Option<Vec<_>>>()?))
                    }
                    one => Some(phrase.value(&scalar_text(one)?)),
                },
            })
        };
        self.sections.iter().try_fold(Phrase::default(), |line, section| {
            Some(line.then(fill(section).or_else(|| section.is_optional.then(Phrase::default))?))
        })
    }
}
