//! Decodes escapes: percent-encoding, backslashes, HTML entities and quoted-printable.

use std::ops::Range;

use super::entities;

/// Longer than any name in `entities`, with room for a number's leading zeros.
const MAX_ENTITY_BYTES: usize = 20;

enum Decoded {
    Byte(u8),
    Char(char),
}

pub(super) fn escapes(text: &[u8], mut edit: impl FnMut(Range<usize>, &[u8])) {
    let mut done = 0;
    for start in memchr::memchr3_iter(b'%', b'\\', b'&', text) {
        let escape = match &text[start..] {
            _ if start < done => None,
            [b'%', rest @ ..] => byte(rest, 2, 16),
            [b'\\', rest @ ..] => after_backslash(rest),
            rest => entity(&rest[1..]),
        };
        let Some((decoded, length)) = escape else { continue };
        done = start + 1 + length;
        match decoded {
            Decoded::Byte(byte) => edit(start..done, &[byte]),
            Decoded::Char(character) => edit(start..done, character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
}

/// Separate from the other escapes, since it would consume the first digits of the secret in `key=42…`.
pub(super) fn quoted_printable(text: &[u8], mut edit: impl FnMut(Range<usize>, &[u8])) {
    for start in memchr::memchr_iter(b'=', text) {
        match &text[start + 1..] {
            [b'\n', ..] => edit(start..start + 2, &[]),
            [b'\r', b'\n', ..] => edit(start..start + 3, &[]),
            rest => {
                if let Some(byte) = rest.get(..2).and_then(|digits| number(digits, 16)) {
                    edit(start..start + 3, &[byte as u8]);
                }
            }
        }
    }
}

/// JSON's escapes, and those that programming languages add.
fn after_backslash(text: &[u8]) -> Option<(Decoded, usize)> {
    let byte = match *text.first()? {
        b'u' => {
            let first = number(text.get(1..5)?, 16)? as u16;
            let second = text.get(5..11).and_then(|next| number(next.strip_prefix(br"\u")?, 16));
            let character =
                char::decode_utf16([first].into_iter().chain(second.map(|unit| unit as u16))).next()?.ok()?;
            return Some((Decoded::Char(character), 6 * character.len_utf16() - 1));
        }
        b'x' => return byte(&text[1..], 2, 16).map(|(decoded, length)| (decoded, length + 1)),
        b'0'..=b'3' => return byte(text, 3, 8),
        // The backslash escapes a character that is itself percent- or entity-encoded, so decode that first.
        b'%' | b'&' => return None,
        mark if mark.is_ascii_punctuation() => mark,
        letter => b"\x08\x0c\n\r\t"[b"bfnrt".iter().position(|known| *known == letter)?],
    };
    Some((Decoded::Byte(byte), 1))
}

fn entity(text: &[u8]) -> Option<(Decoded, usize)> {
    let length = text.iter().take(MAX_ENTITY_BYTES).position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'#')?;
    let is_closed = text[length] == b';';
    let character = match &text[..length] {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?),
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?),
        name if is_closed => entities::named(name),
        _ => None,
    };
    Some((Decoded::Char(character?), length + usize::from(is_closed)))
}

fn byte(text: &[u8], digits: usize, radix: u32) -> Option<(Decoded, usize)> {
    Some((Decoded::Byte(number(text.get(..digits)?, radix)? as u8), digits))
}

pub(super) fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.first()?;
    digits
        .iter()
        .try_fold(0u32, |value, digit| value.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?))
}
