//! Derives a secret's forms: the byte strings, such as its base64 and hex, that the scrubber searches for.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::layer::{ESCAPE_DEPTH, Layer};
use super::limits::{MAX_FORM_BYTES, MIN_DERIVED_BYTES};
use crate::model::text::hex;
use crate::secret::Secret;

/// A shorter part of a secret could be guessed.
const MIN_PART_BYTES: usize = 16;
const PART_STEP: usize = 8;
/// A longer secret, encoded twice and wrapped, would not fit in what a stream holds back.
const MAX_TWICE_ENCODED_BYTES: usize = 256;

/// Returns two sorted lists of non-empty forms. The first is always searched for. The second holds all but the first
/// piece of each doubly encoded form; it is long, so it is searched for only in a text that matches the first.
pub(super) fn derive(secrets: &[Secret]) -> [Vec<Vec<u8>>; 2] {
    let (mut forms, mut later) = (Vec::new(), Vec::new());
    for text in secrets.iter().map(Secret::expose) {
        let one_line = text.replace(['\r', '\n'], "");
        let mut derived: Vec<Vec<u8>> = text.split(['\r', '\n']).map(Vec::from).collect();
        derived.push(one_line.replace(' ', "+").into());
        if (MIN_PART_BYTES..=MAX_FORM_BYTES).contains(&text.len()) {
            derived.extend([text.to_lowercase().into(), text.to_uppercase().into()]);
        }
        derived.extend(unescaped(text));
        if let Some(start) = before_open_escape(text) {
            derived.extend(unescaped(start).chain([start.into()]));
        }
        derived.extend(encoded(text.as_bytes()));
        for spelling in alternate_spellings(text) {
            if text.len() <= MAX_FORM_BYTES {
                derived.extend(encoded(&spelling));
            }
            derived.push(spelling);
        }
        if (MIN_DERIVED_BYTES..=MAX_FORM_BYTES).contains(&text.len()) {
            // Without its last byte, this is a substring of the UTF-16 in both byte orders.
            let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            derived.extend(encoded(&utf16[..utf16.len() - 1]));
        }
        derived.retain(|form| form.len() >= MIN_DERIVED_BYTES);
        derived.push(one_line.into());
        let random = last_word(text);
        for part in parts(random.len()) {
            if part.start == 0 {
                forms.extend(encoded_within(&random[part.clone()]));
            }
            forms.push(random[part].into());
        }
        forms.extend(derived.iter().flat_map(|form| pieces(form)));
        if (MIN_DERIVED_BYTES..=MAX_TWICE_ENCODED_BYTES).contains(&text.len()) {
            for form in encoded_twice(text.as_bytes()) {
                forms.extend(pieces(&form).take(1));
                later.extend(pieces(&form).skip(1));
            }
        }
    }
    [forms, later].map(|mut forms| {
        forms.retain(|form| (1..=MAX_FORM_BYTES).contains(&form.len()));
        forms.sort();
        forms.dedup();
        forms
    })
}

/// Splits a long form. The last piece overlaps the one before, so that none is short enough to be guessed.
fn pieces(form: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let last = &form[form.len().saturating_sub(MAX_FORM_BYTES)..];
    form.chunks_exact(MAX_FORM_BYTES).chain([last]).map(Vec::from)
}

/// A secret may itself contain what looks like an escape. Returns what it turns into when a response is unescaped.
fn unescaped(text: &str) -> impl Iterator<Item = Vec<u8>> {
    let undo = |bytes: &[u8]| Layer::Escapes.decode(bytes, 0).map(|view| view.bytes);
    // A numeric entity at its end is closed by whatever follows, for which a space stands.
    let views = std::iter::successors(undo(format!("{text} ").as_bytes()), move |bytes| undo(bytes));
    views.take(ESCAPE_DEPTH).map(|bytes| bytes[..bytes.len() - 1].into())
}

/// If the secret ends as an escape begins, as with `%` or `%4`, decoding may join that to the text after it. Returns
/// the rest. A longer end is not cut off, since the rest could then be guessed by itself.
fn before_open_escape(text: &str) -> Option<&str> {
    text.rfind(['%', '\\', '&']).filter(|at| text.len() - at <= 2).map(|at| &text[..at])
}

/// Spellings that decoding layers can miss: inside base64 or hex, after a stray `%`, or outside ASCII.
fn alternate_spellings(text: &str) -> Vec<Vec<u8>> {
    let mut spellings: Vec<Vec<u8>> = vec![
        url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().into(),
        text.replace('\\', r"\\").replace('"', r#"\""#).replace('/', r"\/").into(),
        // Many servers read a header as Latin-1.
        text.bytes().map(char::from).collect::<String>().into(),
    ];
    if !text.is_ascii() {
        spellings.extend([u16::to_le_bytes, u16::to_be_bytes].map(|unit| text.encode_utf16().flat_map(unit).collect()));
        let points = || text.chars().map(u32::from);
        spellings.extend([u32::to_le_bytes, u32::to_be_bytes].map(|unit| points().flat_map(unit).collect()));
    }
    spellings.retain(|spelling| spelling != text.as_bytes());
    spellings
}

fn encoded(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = encoded_within(bytes);
    forms.extend(both_alphabets(STANDARD.encode(bytes)));
    forms
}

/// How `bytes` appear inside longer data that is encoded as base64, as hex, or as decimal bytes without separators.
fn encoded_within(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut forms: Vec<_> = base64_within(bytes).collect();
    if bytes.len() >= MIN_DERIVED_BYTES {
        forms.extend(both_cases_of_hex(bytes));
        forms.push(bytes.iter().map(u8::to_string).collect::<String>().into());
    }
    forms
}

/// Base64 of base64, hex of base64, and base64 of hex.
fn encoded_twice(bytes: &[u8]) -> Vec<Vec<u8>> {
    let base64 = |bytes: &[u8]| base64_within(bytes).chain(both_alphabets(STANDARD.encode(bytes))).collect::<Vec<_>>();
    let (mut once, hex) = (base64(bytes), both_cases_of_hex(bytes));
    once.sort();
    once.dedup();
    let in_hex = once.iter().flat_map(|form| both_cases_of_hex(form));
    once.iter().chain(&hex).flat_map(|form| base64(form)).chain(in_hex).collect()
}

fn base64_within(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..3).flat_map(|shift| both_alphabets(base64_at(bytes, shift)))
}

fn both_cases_of_hex(bytes: &[u8]) -> [Vec<u8>; 2] {
    let hex = hex(bytes);
    [hex.to_uppercase().into(), hex.into()]
}

fn both_alphabets(base64: String) -> [Vec<u8>; 2] {
    [base64.replace('+', "-").replace('/', "_").into(), base64.into()]
}

/// The base64 characters that depend only on `bytes`, when they start `shift` bytes into a group of three.
fn base64_at(bytes: &[u8], shift: usize) -> String {
    let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], bytes].concat());
    encoded.get((shift * 8).div_ceil(6)..(shift + bytes.len()) * 8 / 6).unwrap_or_default().into()
}

/// The secret's last word. What precedes it, such as a user name or a JWT's header, occurs in ordinary responses too.
fn last_word(text: &str) -> &[u8] {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_+/=~".contains(byte);
    text.as_bytes().rsplit(|byte| !is_in_word(byte)).next().unwrap_or_default()
}

/// The substrings that are searched for separately, to catch a truncated echo. Each is about a third or more.
///
/// A guest can have its own text echoed and see what is overwritten. If every long substring matched, a known prefix
/// would confirm a guess at the next byte, and so on to the last. So parts start and end only at every eighth byte.
fn parts(length: usize) -> Vec<Range<usize>> {
    let on_grid = |at: usize| at - at % PART_STEP;
    let shortest = on_grid(length / 3).clamp(MIN_PART_BYTES, MAX_FORM_BYTES);
    let Some(last_start) = length.checked_sub(shortest).map(on_grid).filter(|start| *start > 0) else {
        return Vec::new();
    };
    let starts = (0..last_start).step_by(on_grid(shortest / 2)).chain([last_start]);
    let from = |start| {
        let ends = (start + shortest..on_grid(length)).step_by(PART_STEP).chain([length]);
        ends.map(move |end| start..end).take_while(|part| part.len() <= MAX_FORM_BYTES)
    };
    starts.flat_map(from).collect()
}
