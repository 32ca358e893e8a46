//! Writes arguments into query strings and form bodies, in OpenAPI's styles.

use std::borrow::Cow;

use serde_json::Value;

use super::declaration::Style;
use crate::model::json::scalar_text;
use crate::model::request::QueryString;

impl QueryString {
    pub(super) fn push_styled(&mut self, name: &str, value: &Value, style: Style, explode: bool) -> Result<(), String> {
        check_name_length(name)?;
        match value {
            Value::Null => {}
            _ if style == Style::DeepObject => self.push_deep(name, value)?,
            _ if style == Style::Json => self.push(name, &value.to_string()),
            Value::Array(items) if explode => {
                for item in items {
                    self.push(name, &require_scalar(item)?);
                }
            }
            Value::Object(fields) if explode => {
                for (key, field) in fields {
                    if field.is_object() {
                        return Err(NESTED_VALUE_ERROR.into());
                    }
                    self.push_styled(key, field, Style::Form, true)?;
                }
            }
            Value::Array(_) | Value::Object(_) => self.push_joined(name, &flatten(value)?, style)?,
            scalar => self.push(name, &require_scalar(scalar)?),
        }
        Ok(())
    }

    fn push_joined(&mut self, name: &str, items: &[Cow<'_, str>], style: Style) -> Result<(), String> {
        let (delimiter, encoded) = delimiter(style);
        refuse_delimiter(items, delimiter)?;
        self.push_list(name, items, encoded);
        Ok(())
    }

    fn push_deep(&mut self, name: &str, value: &Value) -> Result<(), String> {
        check_name_length(name)?;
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
        Value::Array(items) => items.iter().map(require_scalar).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| [Ok(key.into()), require_scalar(field)]).collect()
        }
        scalar => Ok(vec![require_scalar(scalar)?]),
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
pub(super) fn check_name_length(name: &str) -> Result<(), String> {
    const MAX_NAME_BYTES: usize = 256;
    if name.len() > MAX_NAME_BYTES { Err(format!("expected names of at most {MAX_NAME_BYTES} bytes")) } else { Ok(()) }
}

fn require_scalar(value: &Value) -> Result<Cow<'_, str>, String> {
    scalar_text(value).ok_or_else(|| NESTED_VALUE_ERROR.into())
}

const NESTED_VALUE_ERROR: &str = "expected strings, numbers or booleans here, not nested values";
