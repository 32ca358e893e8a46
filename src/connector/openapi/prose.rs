//! A description's text, which ends up in terminals and before models.

use serde_json::Value;

use crate::model::text::shorten;

const LONGEST: usize = 2000;

/// Characters that steer a terminal, reorder a line, or carry text that a person cannot see.
pub(super) fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}'
                | '\u{200b}'
                | '\u{200e}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}'
                | '\u{feff}'
                | '\u{fff9}'..='\u{ffff}'
                | '\u{e0000}'..='\u{e0fff}'
        )
}

/// Lines of bounded length in all, with nothing hidden. Absent where `value` says nothing.
pub(super) fn text(value: &Value) -> Option<String> {
    let short = shorten(value.as_str()?, LONGEST);
    let lines: Vec<String> = short.lines().map(|text| line(text).trim_end().into()).collect();
    Some(lines.join("\n").trim().to_string()).filter(|text| !text.is_empty())
}

pub(super) fn line(text: &str) -> String {
    text.chars().map(|c| if matches!(c, '\t' | '\n' | '\r') { ' ' } else { c }).filter(|c| !is_hidden(*c)).collect()
}
