//! Removes control and invisible characters from a description's text, which is shown in terminals and to models.

use serde_json::Value;

use crate::model::text::{is_hidden, shorten};

const MAX_TEXT_BYTES: usize = 2000;

/// Truncates and sanitises multi-line text. Returns `None` if `value` is blank or not a string.
pub(super) fn text(value: &Value) -> Option<String> {
    let short = shorten(value.as_str()?, MAX_TEXT_BYTES);
    let lines: Vec<String> = short.lines().map(|text| line(text).trim_end().into()).collect();
    Some(lines.join("\n").trim().to_string()).filter(|text| !text.is_empty())
}

pub(super) fn line(text: &str) -> String {
    text.chars().map(|c| if matches!(c, '\t' | '\n' | '\r') { ' ' } else { c }).filter(|c| !is_hidden(*c)).collect()
}
