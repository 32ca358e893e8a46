//! Helpers that put untrusted text into messages safely, and suggest names for typos.

use std::borrow::Cow;

const MAX_QUOTE_BYTES: usize = 100;

/// Quotes `text` for a message: truncated, on one line, with control characters escaped.
pub fn quote(text: &str) -> String {
    format!("`{}`", visible(&shorten(text, MAX_QUOTE_BYTES)))
}

/// Leaves out everything from the first backtick to the last, since quoted text may itself contain backticks.
pub fn without_quotes(message: &str) -> String {
    match message.split_once('`') {
        Some((before, rest)) => format!("{before}`…`{}", rest.rsplit_once('`').map_or("", |(_, after)| after)),
        None => message.into(),
    }
}

pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Escapes control, invisible and bidirectional characters.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '"' | '\'' | '\\' => shown.push(c),
            _ if !c.is_control() && (is_hidden(c) || is_invisible_glyph(c)) => shown.extend(c.escape_unicode()),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// Characters that Unicode classes as printable but that render as nothing: fillers, joiners and variation selectors.
pub fn is_invisible_glyph(c: char) -> bool {
    matches!(
        c,
        '\u{34f}'
            | '\u{115f}'
            | '\u{1160}'
            | '\u{17b4}'
            | '\u{17b5}'
            | '\u{180b}'..='\u{180f}'
            | '\u{2800}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{ffa0}'
            | '\u{e0100}'..='\u{e01ef}'
    )
}

/// Characters that control a terminal, reorder a line, or carry invisible text.
pub fn is_hidden(c: char) -> bool {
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

pub fn pluralize(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Quotes `text` as one word for a POSIX shell.
pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// As `shell_quote`, but a word that needs no quotes gets none.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-:=/@".contains(c));
    if is_plain { text.into() } else { shell_quote(text) }
}

/// The known name that `typed` most likely stands for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = shorten(typed, MAX_QUOTE_BYTES).to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let part = typed.len() >= 3 && name.len() >= 3 && (name.contains(&typed) || typed.contains(&name));
        strsim::normalized_damerau_levenshtein(&typed, &name).max(if part { 0.6 } else { 0.0 })
    };
    let scored = known.into_iter().map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 0.6);
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, name)| name)
}

/// Builds a hint for an unknown name: the nearest match, or else a list of the known names.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()) {
        Some(name) => format!("Did you mean `{name}`?"),
        None if known.is_empty() => "There are none.".into(),
        None if known.len() > MAX_LISTED => format!("Known: {}, …", known[..MAX_LISTED].join(", ")),
        None => format!("Known: {}.", known.join(", ")),
    }
}

/// Whether `name` may be the id of a connector, tool, grant, workspace or credential.
pub fn is_valid_id(name: &str, also: &str) -> bool {
    (1..=128).contains(&name.len())
        && !name.starts_with(['-', '.'])
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-' || also.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_cannot_drive_a_terminal() {
        assert_eq!(quote("a\x1b[2J\u{202e}\n"), r"`a\u{1b}[2J\u{202e}\n`");
    }

    #[test]
    fn a_typo_finds_its_name_and_nonsense_does_not() {
        let known = ["get_issue", "create_issue", "list_issues"];
        assert_eq!(nearest("craete_isue", known), Some("create_issue"));
        assert_eq!(nearest("getIssue", known), Some("get_issue"));
        assert_eq!(nearest("zzz", known), None);
    }

    #[test]
    fn no_hidden_character_is_left_in_visible_text() {
        let all: String = ('\0'..=char::MAX).filter(|c| is_hidden(*c) || is_invisible_glyph(*c)).collect();
        assert!(visible(&all).bytes().all(|byte| byte.is_ascii_graphic()));
    }
}
