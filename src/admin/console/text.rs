//! Escaping and formatting for templates. No template marks anything as safe: all text goes through an escaper.

use std::fmt::{self, Write};

use askama::filters::{Escaper, Html};
use jiff::Timestamp;
use serde_json::Value;

use crate::model::hidden_text;
use crate::model::json::scalar_text;

/// Escapes for HTML, and spells out the characters that a reader would not see.
#[derive(Clone, Copy)]
pub struct HiddenCharEscaper;

impl Escaper for HiddenCharEscaper {
    fn write_escaped_str<W: Write>(&self, mut page: W, text: &str) -> fmt::Result {
        for TextSegment { plain, hidden } in split_hidden(text) {
            Html.write_escaped_str(&mut page, plain)?;
            if !hidden.is_empty() {
                write!(page, "⟨{hidden}⟩")?;
            }
        }
        Ok(())
    }
}

pub(super) struct TextSegment<'a> {
    pub plain: &'a str,
    /// The code points of the hidden characters that follow, such as `U+202E U+200B`.
    pub hidden: String,
}

pub(super) fn split_hidden(text: &str) -> impl Iterator<Item = TextSegment<'_>> {
    hidden_text::split_hidden(text).map(|(plain, hidden)| {
        let codes: Vec<_> = hidden.chars().map(|c| format!("U+{:04X}", u32::from(c))).collect();
        TextSegment { plain, hidden: codes.join(" ") }
    })
}

/// What comes back from a text area that was filled with `text` and not edited.
pub(super) fn as_submitted(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{fffd}")
}

/// Splits a message at backticks. Each part comes with whether it was inside them.
pub(super) fn code_spans(message: &str) -> impl Iterator<Item = (&str, bool)> {
    message.split('`').zip([false, true].into_iter().cycle())
}

/// Capitalizes a message and adds a full stop.
pub(super) fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let stop = if message.is_empty() || message.ends_with(['.', '?', '…']) { "" } else { "." };
    // A URL or an error code keeps its case.
    let is_word = !message.split(' ').next().unwrap_or_default().contains(['/', '_']);
    let first = letters.next().map(|first| if is_word { first.to_ascii_uppercase() } else { first });
    first.into_iter().chain(letters).chain(stop.chars()).collect()
}

/// Returns a description's first sentence. The rest is usually advice to a model.
pub(super) fn first_sentence(text: &str) -> &str {
    text.split_inclusive(". ").next().unwrap_or_default()
}

/// Formats a string as it is, `null` as nothing, and anything else as JSON.
pub(super) fn display_value(value: &Value) -> String {
    if value.is_null() { String::new() } else { scalar_text(value).map_or_else(|| value.to_string(), Into::into) }
}

/// Indents a response's body if it is JSON.
pub(super) fn readable_body(body: &str) -> String {
    serde_json::from_str::<Value>(body).map_or_else(|_| body.replace("\r\n", "\n"), |json| format!("{json:#}"))
}

pub(super) fn initial(name: &str) -> String {
    name.chars().find(|c| c.is_alphanumeric()).unwrap_or('?').to_uppercase().collect()
}

/// Which of the stylesheet's six tints a name gets.
pub(super) fn tint(name: &str) -> usize {
    name.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % 1009) % 6
}

/// Formats a relative time, such as `5 min ago` or `in 2 h`. `console.js` keeps it current, in the same words.
pub(super) fn relative_time(time: &Timestamp) -> String {
    let seconds = time.duration_since(Timestamp::now()).as_secs();
    let amount = match seconds.abs() {
        0..60 => return if seconds > 0 { "in under a minute" } else { "just now" }.into(),
        all @ 60..3600 => format!("{} min", all / 60),
        all @ 3600..172_800 => format!("{} h", all / 3600),
        all => format!("{} days", all / 86_400),
    };
    if seconds > 0 { format!("in {amount}") } else { format!("{amount} ago") }
}

/// Formats a number with thousands separators.
pub(super) fn with_commas(number: &impl ToString) -> String {
    let digits = number.to_string();
    let comma = |index: usize| (index > 0 && (digits.len() - index).is_multiple_of(3)).then_some(',');
    digits.chars().enumerate().flat_map(|(index, digit)| comma(index).into_iter().chain([digit])).collect()
}

/// Formats a number with its noun, such as `1 call` or `1,200 calls`.
pub(super) fn pluralize(number: &impl ToString, noun: &str) -> String {
    let number = with_commas(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub(super) fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..9.95 => format!("{milliseconds:.1} ms"),
        ..999.5 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1000.0),
    }
}
