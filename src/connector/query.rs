//! Query strings and form bodies, in OpenAPI's styles.

use std::borrow::Cow;

use percent_encoding::{PercentEncode, utf8_percent_encode};
use serde_json::Value;
use url::form_urlencoded;

use super::declaration::Style;
use crate::model::json::scalar_text;
use crate::model::path::ALL_BUT_UNRESERVED;

pub(super) fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED)
}

/// Encoded `name=value` pairs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query(String);

impl Query {
    pub fn encoded(text: &str) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        form_urlencoded::parse(self.0.as_bytes()).map(|(name, _)| name)
    }

    pub fn push(&mut self, name: &str, value: &str) {
        self.begin_pair(name);
        self.0.extend(encode(value));
    }

    /// Drops every pair called `name`, without re-encoding the others.
    pub fn remove(&mut self, name: &str) {
        self.retain(|key, _| key != name);
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        let is_kept = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).all(|(key, value)| keep(&key, &value));
        if !self.0.is_empty() && !self.0.split('&').all(|pair| is_kept(&pair)) {
            self.0 = self.0.split('&').filter(is_kept).collect::<Vec<_>>().join("&");
        }
    }

    pub(super) fn push_styled(&mut self, name: &str, value: &Value, style: Style, explode: bool) -> Result<(), String> {
        bound_name(name)?;
        match value {
            Value::Null => {}
            _ if style == Style::DeepObject => self.push_deep(name, value)?,
            _ if style == Style::Json => self.push(name, &value.to_string()),
            Value::Array(items) if explode => {
                for item in items {
                    self.push(name, &flat(item)?);
                }
            }
            Value::Object(fields) if explode => {
                for (key, field) in fields {
                    if field.is_object() {
                        return Err(TOO_DEEP.into());
                    }
                    self.push_styled(key, field, Style::Form, true)?;
                }
            }
            Value::Array(_) | Value::Object(_) => self.push_joined(name, &flatten(value)?, style)?,
            scalar => self.push(name, &flat(scalar)?),
        }
        Ok(())
    }

    fn push_joined(&mut self, name: &str, items: &[Cow<'_, str>], style: Style) -> Result<(), String> {
        let (delimiter, encoded) = delimiter(style);
        refuse_delimiter(items, delimiter)?;
        for (index, item) in items.iter().enumerate() {
            if index == 0 {
                self.begin_pair(name)
            } else {
                self.0.push_str(encoded)
            }
            self.0.extend(encode(item));
        }
        Ok(())
    }

    fn push_deep(&mut self, name: &str, value: &Value) -> Result<(), String> {
        bound_name(name)?;
        match value {
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, field)| self.push_deep(&format!("{name}[{key}]"), field))
            }
            Value::Array(items) => {
                items.iter().enumerate().try_for_each(|(index, item)| self.push_deep(&format!("{name}[{index}]"), item))
            }
            scalar => self.push_styled(name, scalar, Style::Form, true),
        }
    }

    fn begin_pair(&mut self, name: &str) {
        if !self.0.is_empty() {
            self.0.push('&');
        }
        self.0.extend(encode(name));
        self.0.push('=');
    }
}

/// The separator of a joined list's items, and its encoded form in a URL.
pub(super) fn delimiter(style: Style) -> (char, &'static str) {
    match style {
        Style::SpaceDelimited => (' ', "%20"),
        Style::PipeDelimited => ('|', "%7C"),
        Style::TabDelimited => ('\t', "%09"),
        Style::Form | Style::DeepObject | Style::Label | Style::Matrix | Style::Json => (',', ","),
    }
}

/// A scalar, an array's items, or an object's keys and values in turn.
pub(super) fn flatten(value: &Value) -> Result<Vec<Cow<'_, str>>, String> {
    match value {
        Value::Array(items) => items.iter().map(flat).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| [Ok(key.into()), flat(field)]).collect(),
        scalar => Ok(vec![flat(scalar)?]),
    }
}

/// Refuses an item that contains the delimiter. Most servers decode before they split, so one checked item would
/// become two unchecked ones.
pub(super) fn refuse_delimiter(items: &[Cow<'_, str>], delimiter: char) -> Result<(), String> {
    if items.iter().any(|item| item.contains(delimiter)) {
        return Err(format!("expected items without `{delimiter}`, which separates them"));
    }
    Ok(())
}

/// A name is repeated for every item under it, so a long one would multiply the request's size.
pub(super) fn bound_name(name: &str) -> Result<(), String> {
    const MAX_NAME_BYTES: usize = 256;
    if name.len() > MAX_NAME_BYTES { Err(format!("expected names of at most {MAX_NAME_BYTES} bytes")) } else { Ok(()) }
}

fn flat(value: &Value) -> Result<Cow<'_, str>, String> {
    scalar_text(value).ok_or_else(|| TOO_DEEP.into())
}

const TOO_DEEP: &str = "expected strings, numbers or booleans here, not nested values";
