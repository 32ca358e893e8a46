//! OpenAPI's styles outside a query: in the path, a header, or a part of a multipart body.

use std::borrow::Cow;

use serde_json::Value;

use crate::connector::declaration::Style;
use crate::connector::param::{Param, ParamFormat};
use crate::connector::query_style::{delimiter, flatten, refuse_delimiter};
use crate::connector::url::{has_dot_segment, push_path_value};
use crate::model::request::encode;

impl Param {
    pub(super) fn push_to_path(&self, path: &mut String, value: &Value) -> Result<(), String> {
        let ParamFormat { style, is_joined, segments, .. } = self.format;
        let in_pairs = !is_joined && value.is_object();
        let named = || format!(";{}=", encode(&self.name));
        let (prefix, separator, delimiter) = match style {
            Style::Form if !in_pairs => return push_path_value(path, value, segments),
            Style::Json => return push_path_value(path, &value.to_string().into(), false),
            Style::Label if is_joined => (".".into(), ",".into(), ','),
            Style::Label => (".".into(), ".".into(), '.'),
            Style::Matrix if is_joined => (named(), ",".into(), ','),
            Style::Matrix if in_pairs => (";".into(), ";".into(), ';'),
            Style::Matrix => (named(), named(), ';'),
            _ => (String::new(), delimiter(style).1.into(), delimiter(style).0),
        };
        let items = checked_items(value, delimiter, in_pairs)?;
        if style == Style::Matrix {
            refuse_delimiter(&items, ';')?;
        }
        let start = path.len();
        for (index, item) in items.iter().enumerate() {
            path.push_str(match index {
                0 => &prefix,
                _ if in_pairs && index % 2 == 1 => "=",
                _ => &separator,
            });
            push_path_value(path, &item.as_ref().into(), segments)?;
        }
        // A label's own `.` can complete a dot segment.
        if items.is_empty() || has_dot_segment(&path[start..]) {
            return Err("expected a value that is not empty, and makes no `.` or `..` segment".into());
        }
        Ok(())
    }
}

impl ParamFormat {
    /// Joins a list or object into a single string in this style.
    pub(super) fn joined<'v>(&self, value: &'v Value) -> Result<Cow<'v, Value>, String> {
        let (delimiter, in_pairs) = (delimiter(self.style).0, !self.is_joined && value.is_object());
        let text = match value {
            Value::Null => return Ok(Cow::Borrowed(value)),
            _ if self.style == Style::Json => value.to_string(),
            Value::Array(_) | Value::Object(_) => {
                let items = checked_items(value, delimiter, in_pairs)?;
                let entries = items.chunks(if in_pairs { 2 } else { 1 }).map(|entry| entry.join("="));
                entries.collect::<Vec<_>>().join(&delimiter.to_string())
            }
            _ => return Ok(Cow::Borrowed(value)),
        };
        Ok(Cow::Owned(text.into()))
    }
}

fn checked_items(value: &Value, delimiter: char, in_pairs: bool) -> Result<Vec<Cow<'_, str>>, String> {
    let items = flatten(value)?;
    if value.is_array() || value.is_object() {
        refuse_delimiter(&items, delimiter)?;
    }
    if in_pairs && items.iter().step_by(2).any(|key| key.contains('=')) {
        return Err("expected keys without `=`".into());
    }
    Ok(items)
}
