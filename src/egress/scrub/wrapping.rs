//! Joins wrapped lines, and detects a wrapped encoding that the next line of a stream may continue.

use std::ops::Range;

use super::{hexdump, runs};

/// Fewer characters than this at the end of a line are treated as an ordinary word.
const MIN_ENCODED_CHARS: usize = 16;
/// Narrower lines of digits are treated as ordinary numbers.
const MIN_HEX_LINE: usize = 8;

/// Removes each line break within a word, with the blanks around it. `<br>` counts as one; a blank line does not.
pub(super) fn line_breaks(text: &[u8], mut edit: impl FnMut(Range<usize>, &[u8])) {
    let mut done = 0;
    for at in memchr::memchr3_iter(b'\n', b'\r', b'<', text) {
        let tag = break_tag(&text[at..]);
        if at < done || text[at] == b'<' && tag == 0 {
            continue;
        }
        let start = at - text[done..at].iter().rev().take_while(|byte| is_blank(**byte)).count();
        done = at + tag;
        done += match text[done..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => 0,
        };
        done += indentation(&text[done..]);
        if let (Some(before), Some(after)) = (text[..start].last(), text.get(done))
            && before.is_ascii_graphic()
            && after.is_ascii_graphic()
            && (is_base64(*before) || is_base64(*after))
        {
            edit(start..done, &[]);
        }
    }
}

/// The length of the `<br>` that `text` starts with, or 0.
fn break_tag(text: &[u8]) -> usize {
    let [b'<', b'b' | b'B', b'r' | b'R', rest @ ..] = text else { return 0 };
    match rest {
        [b'>', ..] => 4,
        [b'/' | b' ', b'>', ..] => 5,
        [b' ', b'/', b'>', ..] => 6,
        _ => 0,
    }
}

/// Removes the `<br>` tags from `line`. They may occur at its end or in its middle.
fn without_break_tags(line: &[u8]) -> Vec<u8> {
    let (mut kept, mut done) = (Vec::new(), 0);
    for at in memchr::memchr_iter(b'<', line) {
        kept.extend_from_slice(&line[done..at]);
        done = at + break_tag(&line[at..]);
    }
    kept.extend_from_slice(&line[done..]);
    kept
}

/// Removes the blanks that follow a base64 character.
pub(super) fn blanks(text: &[u8], mut edit: impl FnMut(Range<usize>, &[u8])) {
    for at in memchr::memchr2_iter(b' ', b'\t', text) {
        if text[..at].last().is_some_and(|byte| is_base64(*byte)) {
            edit(at..at + text[at..].iter().take_while(|byte| is_blank(**byte)).count(), &[]);
        }
    }
}

/// The length of what comes before a line's text: blanks, and the field name of a server-sent event.
pub(super) fn indentation(line: &[u8]) -> usize {
    let rest = line.strip_prefix(b"data:").unwrap_or(line);
    line.len() - rest.len() + rest.iter().take_while(|byte| is_blank(**byte) || **byte == 0).count()
}

/// The start of the lines that the next line may continue: just after the last blank line, or the end of `text` if it
/// ends like a JSON object.
pub(super) fn paragraph_start(text: &[u8]) -> usize {
    if text.trim_ascii_end().ends_with(b"}") {
        return text.len();
    }
    let is_blank_line = |at: &usize| matches!(text[*at..], [b'\n', b'\n' | b'\r', ..] | [b'\r', b'\r', ..]);
    let Some(at) = memchr::memchr2_iter(b'\n', b'\r', text).rfind(is_blank_line) else { return 0 };
    at + if text[at + 1..].starts_with(b"\r\n") { 3 } else { 2 }
}

/// How much of the end of `lines` looks like a wrapped encoding that the next line may continue.
pub(super) fn unfinished_encoding_len(lines: &[u8]) -> usize {
    let mut from_end = lines.split_inclusive(|byte| *byte == b'\n').rev().map(|line| {
        let narrow: Vec<u8> = line.iter().copied().filter(|byte| *byte != 0).collect();
        (line.len(), without_break_tags(&narrow[indentation(&narrow)..]).trim_ascii_end().to_vec())
    });
    let Some(last) = from_end.next() else { return 0 };
    let mut is_hexdump = false;
    hexdump::rows(&last.1, |row, bytes| is_hexdump |= row.end == last.1.len() && bytes.len() >= MIN_HEX_LINE);
    if is_hexdump {
        return lines.len();
    }
    let has_soft_break = |(_, line): &(usize, Vec<u8>)| line.ends_with(b"=") && !line.ends_with(b"==");
    let quoted = [last.clone()].into_iter().chain(from_end.clone()).take_while(has_soft_break).map(|line| line.0).sum();
    let (mut base64, mut hex) = (TrailingRun::default(), TrailingRun::default());
    for (length, line) in [last].into_iter().chain(from_end) {
        base64.prepend(length, &line, |byte| is_base64(byte) || br"%\&#;".contains(&byte));
        hex.prepend(length, &line, runs::is_digit_or_separator);
        if base64.is_complete && hex.is_complete {
            break;
        }
    }
    let held = |tail: &TrailingRun, is_encoded: bool| if is_encoded { tail.length } else { 0 };
    held(&base64, base64.is_base64()).max(held(&hex, hex.is_hex())).max(quoted)
}

/// A run of one alphabet at the end of some lines.
#[derive(Default)]
struct TrailingRun {
    /// The run's part of each line, last line first.
    lines: Vec<Vec<u8>>,
    /// The total length of those lines as they were received.
    length: usize,
    is_complete: bool,
    fills_a_line: bool,
}

impl TrailingRun {
    fn prepend(&mut self, length: usize, line: &[u8], is_in_alphabet: impl Fn(u8) -> bool) {
        if self.is_complete {
            return;
        }
        let run = line.rsplit(|byte| !is_in_alphabet(*byte)).next().unwrap_or_default();
        self.is_complete = run.len() < line.len() || run.is_empty();
        self.fills_a_line |= !self.is_complete;
        if !run.is_empty() {
            self.length += length;
            self.lines.push(run.into());
        }
    }

    /// Unlike words and paths, base64 has capitals throughout. Escaped text and a token in narrow lines count too.
    fn is_base64(&self) -> bool {
        let count = |is: fn(&u8) -> bool| self.lines.iter().flat_map(|line| &line[1..]).filter(|byte| is(byte)).count();
        let is_mixed = count(u8::is_ascii_uppercase) > 0 && count(u8::is_ascii_lowercase) > 0;
        let is_escaped = count(|byte| br"%\&".contains(byte)) >= MIN_HEX_LINE;
        let narrow = self.lines.iter().filter(|line| line.len() < MIN_ENCODED_CHARS).flat_map(|line| line.windows(2));
        let is_token = narrow.filter(|pair| pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic()).count() > 1;
        let is_long = self.lines.iter().map(Vec::len).sum::<usize>() >= MIN_ENCODED_CHARS;
        is_mixed && self.fills_a_line || is_long && (is_mixed || is_escaped || is_token)
    }

    /// Unlike a hash, the hex of ASCII has a digit from 0 to 7 in every second position.
    fn is_hex(&self) -> bool {
        let digits = |line: &Vec<u8>| -> Vec<u8> {
            (0..line.len()).rev().filter(|at| !runs::is_separator(line, *at)).map(|at| line[at]).collect()
        };
        let last: Vec<u8> = self.lines.iter().flat_map(digits).take(MIN_ENCODED_CHARS).collect();
        self.lines.first().is_some_and(|line| line.len() >= MIN_HEX_LINE)
            && last.len() == MIN_ENCODED_CHARS
            && (0..2).any(|first| last[first..].iter().step_by(2).all(|digit| *digit <= b'7'))
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_' | b'=')
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}
