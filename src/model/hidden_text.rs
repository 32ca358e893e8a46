//! Finds the characters that a reader would not see, except those that ordinary text has.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use super::text::{is_invisible_glyph, visible};

/// CRLF, a keycap, the three flags that are spelled with tags, and up to four joined emoji. Each emoji takes one
/// selector, so a run of selectors or tags, which can carry any text, stays hidden.
const ORDINARY: &str = r"(?x)
    \r\n
  | [0-9\#*] \x{FE0F} \x{20E3}
  | \x{1F3F4} \x{E0067} \x{E0062}
    (?: \x{E0065}\x{E006E}\x{E0067} | \x{E0073}\x{E0063}\x{E0074} | \x{E0077}\x{E006C}\x{E0073} ) \x{E007F}
  | [\p{Extended_Pictographic}&&\p{Emoji}] [\x{FE0E}\x{FE0F}\p{Emoji_Modifier}]?
    (?: \x{200D} [\p{Extended_Pictographic}&&\p{Emoji}] [\x{FE0F}\p{Emoji_Modifier}]? ){0,3}
";

static ORDINARY_SEQUENCES: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(ORDINARY).ok());

/// Splits `text` into pairs: a run that a reader sees, and the hidden characters that follow it. Either may be empty.
pub fn split_hidden(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut ordinary = None;
    let hidden = text.char_indices().filter(move |&(at, c)| {
        is_invisible(c) && {
            let sequences = ordinary.get_or_insert_with(|| {
                ORDINARY_SEQUENCES.iter().flat_map(move |regex| regex.find_iter(text)).peekable()
            });
            while sequences.next_if(|found| found.end() <= at).is_some() {}
            sequences.peek().is_none_or(|found| found.start() > at)
        }
    });
    let (mut hidden, mut done) = (hidden.peekable(), 0);
    std::iter::from_fn(move || {
        let start = hidden.peek().map_or(text.len(), |(at, _)| *at);
        let mut end = start;
        while let Some((_, c)) = hidden.next_if(|(at, _)| *at == end) {
            end += c.len_utf8();
        }
        let from = std::mem::replace(&mut done, end);
        (from < end).then(|| (&text[from..start], &text[start..end]))
    })
}

pub fn has_hidden(text: &str) -> bool {
    split_hidden(text).any(|(_, hidden)| !hidden.is_empty())
}

/// Writes hidden characters as escapes, and each CRLF as a plain line break. Line breaks and tabs stay.
pub fn spell_out_hidden(text: &str) -> String {
    split_hidden(text).flat_map(|(seen, hidden)| [seen.replace('\r', ""), visible(hidden)]).collect()
}

fn is_invisible(c: char) -> bool {
    match c {
        '\n' | '\t' | ' '..='~' | '\u{a0}' | '\u{2007}' | '\u{202f}' | '\u{3000}' => false,
        _ if is_invisible_glyph(c) => true,
        // Test it after a letter, because `escape_debug` escapes a combining accent at the start of a string.
        _ => String::from_iter(['a', c]).escape_debug().count() > 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_text_hides_nothing() {
        for text in [
            "Zoë e\u{301} \"\\' नमस्ते สวัสดี שלום 你好 🙂\n\t",
            "one\r\ntwo\u{a0}km\u{202f}!",
            "❤\u{fe0f} 👍🏽 🇸🇪 1\u{fe0f}\u{20e3} 👩🏽\u{200d}💻 👨\u{200d}👩\u{200d}👧\u{200d}👦 🏳\u{fe0f}\u{200d}🌈",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        ] {
            assert_eq!(Vec::from_iter(split_hidden(text)), [(text, "")]);
        }
    }

    #[test]
    fn smuggled_text_is_found_and_spelled_out() {
        let alone =
            "\0\r\u{1b}\u{7f}\u{ad}\u{61c}\u{200b}\u{200d}\u{202e}\u{2028}\u{2066}\u{3164}\u{fe0f}\u{feff}\u{e0041}";
        assert_eq!(alone.chars().find(|c| !has_hidden(&format!("a{c}b"))), None);
        for (text, shown) in [
            ("🙂\u{fe0f}\u{fe0f}\u{fe01}!", "🙂\u{fe0f}\\u{fe0f}\\u{fe01}!"),
            ("🙂\u{200d}\u{200d}🙂", r"🙂\u{200d}\u{200d}🙂"),
            ("🏴\u{e0068}\u{e0069}\u{e007f}", r"🏴\u{e0068}\u{e0069}\u{e007f}"),
            ("a\r\r\nb", "a\\r\nb"),
        ] {
            assert_eq!(spell_out_hidden(text), shown);
        }
    }
}
