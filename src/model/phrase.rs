//! A line for a person, in which the gateway's own words stay apart from values that a guest or an upstream chose.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::shorten;

const MAX_VALUE_BYTES: usize = 120;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Phrase(pub Vec<PhrasePart>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PhrasePart {
    pub text: String,
    /// Whether a guest or an upstream chose it.
    pub is_value: bool,
}

impl Phrase {
    pub fn new(words: &str) -> Self {
        Self::default().words(words)
    }

    pub fn words(mut self, words: &str) -> Self {
        self.0.extend((!words.is_empty()).then(|| PhrasePart { text: words.into(), is_value: false }));
        self
    }

    /// Anything but one plain word goes in quotes, which it cannot close.
    pub fn value(mut self, value: &str) -> Self {
        let value = shorten(value, MAX_VALUE_BYTES);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./#@:+=!".contains(c);
        let text = match !value.is_empty() && value.chars().all(is_plain) {
            true => value.into(),
            false => format!("“{}”", value.chars().map(inside_quotes).collect::<String>()),
        };
        self.0.push(PhrasePart { text, is_value: true });
        self
    }

    /// The first few, with commas between them, and how many more there are.
    pub fn values<V: AsRef<str>>(self, values: &[V]) -> Self {
        const MAX_LISTED: usize = 5;
        let listed = values.iter().take(MAX_LISTED).enumerate();
        let phrase = listed.fold(self, |phrase, (index, value)| {
            phrase.words(if index == 0 { "" } else { ", " }).value(value.as_ref())
        });
        match values.len().saturating_sub(MAX_LISTED) {
            0 => phrase,
            more => phrase.words(&format!(" and {more} more")),
        }
    }

    pub fn then(mut self, next: Self) -> Self {
        self.0.extend(next.0);
        self
    }
}

/// Keeps a value on one line, and turns whatever looks like a double quote into a single one.
fn inside_quotes(c: char) -> char {
    match c {
        '"' | '“'..='‟' | '″' | '‴' | '‶' | '‷' | 'ʺ' | '˝' | 'ˮ' | '˶' | '״' | '❝' | '❞' | '〃' | '＂' => {
            '\''
        }
        '\u{301d}'..='\u{301f}' | '\u{1f676}'..='\u{1f678}' => '\'',
        '\n' | '\t' => ' ',
        other => other,
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| f.write_str(&part.text))
    }
}
