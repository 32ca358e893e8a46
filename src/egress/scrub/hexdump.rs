//! Decodes the rows of a hexdump, which hold each byte twice: in hex, and in a column of text.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::unescape::number;

const ROW_BYTES: usize = 16;
const MAX_OFFSET_DIGITS: usize = 16;
static OFFSET_START: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(b"0000"));

/// Decodes each row as one unit, so that a match overwrites the row's text column as well as its hex.
pub(super) fn rows(text: &[u8], mut edit: impl FnMut(Range<usize>, &[u8])) {
    let (mut done, mut bytes) = (0, Vec::new());
    for start in OFFSET_START.find_iter(text) {
        if start >= done
            && let Some(rest) = row(&text[start..], &mut bytes)
        {
            done = text.len() - rest.len();
            edit(start..done, &bytes);
        }
    }
}

/// Reads the row at the start of `text` into `bytes`, and returns the remaining text.
fn row<'a>(text: &'a [u8], bytes: &mut Vec<u8>) -> Option<&'a [u8]> {
    let digits = |text: &[u8]| text.iter().take(MAX_OFFSET_DIGITS).take_while(|byte| byte.is_ascii_hexdigit()).count();
    let blanks = |text: &[u8]| text.iter().take_while(|byte| **byte == b' ').count();
    let mut rest = text[digits(text) - 1..].strip_prefix(b"0")?;
    rest = rest.strip_prefix(b":").unwrap_or(rest);
    bytes.clear();
    while bytes.len() < ROW_BYTES
        && let gap @ 1..=2 = blanks(rest)
        && let group @ (2 | 4) = digits(&rest[gap..])
    {
        bytes.extend(rest[gap..gap + group].chunks(2).filter_map(|pair| Some(number(pair, 16)? as u8)));
        rest = &rest[gap + group..];
    }
    bytes.first()?;
    if let gap @ 2.. = blanks(rest) {
        let column = &rest[gap..];
        let width = bytes.len() + if matches!(column, [b'|' | b'>', ..]) { 2 } else { 0 };
        rest = &column[column.iter().take(width).take_while(|byte| !byte.is_ascii_control()).count()..];
    }
    Some(rest.trim_ascii_start())
}
