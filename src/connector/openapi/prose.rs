//! A description's text, which ends up in terminals and before models.

use serde_json::Value;

use crate::model::text::{is_hidden, shorten};

const LONGEST: usize = 2000;

/// Lines of bounded length in all, with nothing hidden. Absent where `value` says nothing.
pub(super) fn text(value: &Value) -> Option<String> {
    let short = shorten(value.as_str()?, LONGEST);
    let lines: Vec<String> = short.lines().map(|text| line(text).trim_end().into()).collect();
    Some(lines.join("\n").trim().to_string()).filter(|text| !text.is_empty())
}

pub(super) fn line(text: &str) -> String {
    text.chars().map(|c| if matches!(c, '\t' | '\n' | '\r') { ' ' } else { c }).filter(|c| !is_hidden(*c)).collect()
}
