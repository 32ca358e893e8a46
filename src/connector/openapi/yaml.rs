//! Writes a declaration as readable YAML: short maps on one line, multi-line text in blocks, hidden characters escaped.
//!
//! The output has no anchors, so any tool can be deleted or moved.

use serde_json::Value;

use super::description::TOO_LARGE;
use crate::model::text::is_hidden;

/// The size limit of the connector file parser.
const MAX_FILE_BYTES: usize = 64 << 20;
const LINE_WIDTH: usize = 120;
/// YAML takes a key of over 1,024 characters only after `?`.
const MAX_PLAIN_KEY_BYTES: usize = 1000;

pub fn to_yaml(declaration: &Value) -> anyhow::Result<String> {
    let mut out = String::new();
    write_block(&mut out, declaration, 0);
    anyhow::ensure!(out.len() < MAX_FILE_BYTES, TOO_LARGE);
    Ok(out)
}

/// Writes a map or list that is not empty. The first line is indented already.
fn write_block(out: &mut String, value: &Value, indent: usize) {
    for (index, (key, field)) in value.as_object().into_iter().flatten().enumerate() {
        start_line(out, index, indent);
        let key = format_string(key);
        if key.len() > MAX_PLAIN_KEY_BYTES {
            out.push_str(&format!("? {key}\n{:indent$}:", ""));
        } else {
            out.push_str(&format!("{key}:"));
        }
        match (format_flow(field, LINE_WIDTH.saturating_sub(indent + key.len() + 2)), field) {
            (_, Value::String(text)) if suits_literal_block(text) => write_literal_block(out, text, indent + 2),
            (Some(line), _) => out.push_str(&format!(" {line}\n")),
            (None, _) => {
                out.push('\n');
                start_line(out, 1, indent + 2);
                write_block(out, field, indent + 2);
            }
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        let is_tool = item.get("method").is_some();
        out.extend((is_tool && index > 0).then_some('\n'));
        start_line(out, index, indent);
        out.push_str("- ");
        match format_flow(item, LINE_WIDTH.saturating_sub(indent + 2)).filter(|_| !is_tool) {
            Some(line) => out.push_str(&format!("{line}\n")),
            None => write_block(out, item, indent + 2),
        }
    }
}

fn start_line(out: &mut String, index: usize, indent: usize) {
    out.extend(std::iter::repeat_n(' ', if index == 0 { 0 } else { indent }));
}

/// Formats `value` on one line, unless it is a map or list that needs more than `room`.
fn format_flow(value: &Value, room: usize) -> Option<String> {
    let join = |open: &str, entries: &mut dyn Iterator<Item = (Option<&String>, &Value)>, close: &str| {
        let mut line = String::from(open);
        for (index, (key, inner)) in entries.enumerate() {
            line.push_str(if index == 0 { "" } else { ", " });
            line.extend(key.map(|key| format_string(key) + ": "));
            let left = room.checked_sub(line.len() + close.len())?;
            let fits = inner.as_str().is_none_or(|text| text.len() <= left && !suits_literal_block(text));
            line.push_str(&fits.then(|| format_flow(inner, left))?.filter(|text| text.len() <= left)?);
        }
        Some(line + close)
    };
    match value {
        Value::String(text) => Some(format_string(text)),
        Value::Array(items) => join("[", &mut items.iter().map(|item| (None, item)), "]"),
        Value::Object(fields) if fields.is_empty() => Some("{}".into()),
        Value::Object(fields) => join("{ ", &mut fields.iter().map(|(key, field)| (Some(key), field)), " }"),
        scalar => Some(scalar.to_string()),
    }
}

fn suits_literal_block(text: &str) -> bool {
    text.contains('\n') && text.trim() == text && !text.contains(|c| c != '\n' && is_hidden(c))
}

fn write_literal_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(" |-\n");
    for line in text.lines() {
        start_line(out, line.len(), indent);
        out.push_str(line);
        out.push('\n');
    }
}

/// Leaves `text` unquoted only if no YAML 1.1 or 1.2 parser could read it as anything but this string.
fn format_string(text: &str) -> String {
    const WORDS: [&str; 12] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '$')
        && !text.ends_with(' ')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-./()'$+".contains(&byte))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_bare {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            _ if is_hidden(c) => quoted.push_str(&format!("\\U{:08x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
