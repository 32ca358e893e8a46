//! Decodes the layers that have no marker byte: UTF-16, UTF-32, and bytes written as numbers with separators.
//!
//! A secret in these encodings is a long run of a few kinds of byte, so probing the text at intervals finds it.

use std::ops::Range;

use super::limits::MIN_DERIVED_BYTES;

const DIGIT: u8 = 1;
const SEPARATOR: u8 = 2;
const OTHER: u8 = 4;
const CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([OTHER; 256], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F' => DIGIT,
            b' ' | b'\t' | b'\r' | b'\n' | b':' | b'-' | b',' | b';' | b'_' | b'\\' | b'x' | b'X' => SEPARATOR,
            _ => OTHER,
        };
        byte += 1;
    }
    classes
};

/// ASCII in UTF-16 or UTF-32 of either byte order is the same text with zero bytes in between.
pub(super) fn zero_bytes(text: &[u8], shortest: usize, mut edit: impl FnMut(Range<usize>, &[u8])) {
    const EVEN: u64 = 0x00ff_00ff_00ff_00ff;
    if memchr::memchr(0, text).is_none() {
        return;
    }
    let probe = |bytes: &[u8; 8]| {
        let word = u64::from_le_bytes(*bytes);
        (word & EVEN == 0) != (word & !EVEN == 0)
    };
    let is_in_run = |byte: u8| matches!(byte, 0 | b'\t' | b'\n' | b'\r' | b' '..=b'~');
    for run in runs(text, 2 * shortest.max(MIN_DERIVED_BYTES) - 1, probe, is_in_run) {
        remove(run, |at| text[at] == 0, &mut edit);
    }
}

pub(super) fn separators(text: &[u8], shortest: usize, mut edit: impl FnMut(Range<usize>, &[u8])) {
    let probe = |bytes: &[u8; 12]| {
        let (mut seen, mut at) = (0, 0);
        while at < 12 {
            seen |= CLASSES[bytes[at] as usize];
            at += 1;
        }
        seen == DIGIT | SEPARATOR
    };
    for run in runs(text, (2 * shortest).max(16), probe, is_digit_or_separator) {
        remove(run, |at| is_separator(text, at), &mut edit);
    }
}

pub(super) fn is_digit_or_separator(byte: u8) -> bool {
    CLASSES[usize::from(byte)] != OTHER
}

/// The `0` of a `0x` prefix counts as a separator too.
pub(super) fn is_separator(text: &[u8], at: usize) -> bool {
    CLASSES[usize::from(text[at])] == SEPARATOR || matches!(text[at..], [b'0', b'x' | b'X', ..])
}

/// Finds the runs of at least `min_length` bytes. `probe` samples the text, so it must be true throughout a run.
fn runs<const PROBE: usize>(
    text: &[u8],
    min_length: usize,
    probe: impl Fn(&[u8; PROBE]) -> bool,
    is_in_run: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let (mut at, mut done) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let here = at;
            at += min_length + 1 - PROBE;
            if probe(text.get(here..)?.first_chunk()?) {
                let start = here - text[done..here].iter().rev().take_while(|byte| is_in_run(**byte)).count();
                done = here + text[here..].iter().take_while(|byte| is_in_run(**byte)).count();
                at = done + 1;
                if done - start >= min_length {
                    return Some(start..done);
                }
            }
        }
    })
}

fn remove(run: Range<usize>, is_removed: impl Fn(usize) -> bool, edit: &mut impl FnMut(Range<usize>, &[u8])) {
    let mut at = run.start;
    while at < run.end {
        let start = at;
        while at < run.end && is_removed(at) {
            at += 1;
        }
        if at > start {
            edit(start..at, &[]);
        }
        at += 1;
    }
}
