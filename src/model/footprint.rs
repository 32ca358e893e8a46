//! Estimates the memory that parsed JSON takes, which can be two hundred times the size of its text.

use std::io;

use percent_encoding::percent_decode;
use serde_json::Value;

use super::json::MAX_VALUES;

const SLOT_BYTES: usize = size_of::<Value>();
/// The size of an object's entry, including its hash.
const ENTRY_BYTES: usize = size_of::<(u64, String, Value)>();
const MIN_ALLOCATION: usize = 16;

/// The memory that a value takes beyond its own slot.
pub fn footprint(value: &Value) -> usize {
    match value {
        Value::Null | Value::Bool(_) => 0,
        Value::Number(number) => allocation(number.as_str().len()),
        Value::String(text) => allocation(text.capacity()),
        Value::Array(items) => items.capacity() * SLOT_BYTES + items.iter().map(footprint).sum::<usize>(),
        Value::Object(fields) if fields.is_empty() => 0,
        Value::Object(fields) => {
            let table = (fields.len() * 8 / 7 + 1).next_power_of_two().max(4) * ENTRY_BYTES;
            table + fields.iter().map(|(key, field)| allocation(key.len()) + footprint(field)).sum::<usize>()
        }
    }
}

/// An upper bound on the [`footprint`] of `text`, computed without parsing it.
pub fn max_footprint(text: &[u8]) -> usize {
    let (mut rest, mut structure) = (text, 0);
    while let Some((&byte, after)) = rest.split_first() {
        rest = if byte == b'"' { after_string(after) } else { after };
        structure += cost_of(byte);
    }
    bounded_footprint(structure, text)
}

/// As [`max_footprint`], for text that may also be a form or a query, with JSON anywhere in it. It counts the
/// punctuation in strings too, and so is looser but much quicker.
pub fn max_embedded_footprint(text: &[u8]) -> usize {
    let cost = |byte| if byte == b'&' { 2 * ENTRY_BYTES } else { cost_of(byte) };
    let marks = (b'!'..=b'~').filter(|&mark| cost(mark) > 0);
    let plain = marks.map(|mark| cost(mark) * memchr::memchr_iter(mark, text).count());
    let escaped = memchr::memchr_iter(b'%', text).filter_map(|at| percent_decode(&text[at..]).next());
    bounded_footprint(plain.chain(escaped.map(cost)).sum(), text)
}

/// The length of a value's JSON text.
pub fn text_length(value: &Value) -> usize {
    struct ByteCounter(usize);

    impl io::Write for ByteCounter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut count = ByteCounter(0);
    serde_json::to_writer(&mut count, value).ok();
    count.0
}

fn allocation(bytes: usize) -> usize {
    bytes.next_multiple_of(MIN_ALLOCATION)
}

/// An array or object starts with capacity for four values, and doubles as it grows.
fn cost_of(punctuation: u8) -> usize {
    match punctuation {
        b'[' | b'{' => 4 * ENTRY_BYTES + MIN_ALLOCATION,
        b',' => 2 * SLOT_BYTES + MIN_ALLOCATION,
        b':' => ENTRY_BYTES + MIN_ALLOCATION,
        _ => 0,
    }
}

fn bounded_footprint(structure: usize, text: &[u8]) -> usize {
    structure.min(MAX_VALUES * (cost_of(b'{') + cost_of(b':'))) + allocation(text.len())
}

fn after_string(text: &[u8]) -> &[u8] {
    let is_unescaped = |at: &usize| text[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
    memchr::memchr_iter(b'"', text).find(is_unescaped).map_or(&[], |end| &text[end + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::json::parse_strict;

    #[test]
    fn the_footprint_is_bounded_before_parsing() {
        let members = |count| (0..count).map(|n| format!(r#""{n}":0"#)).collect::<Vec<_>>().join(",");
        let texts = (1..70).flat_map(|count| {
            let (zeros, nested) =
                (format!(r#"["\"\\",{}0]"#, "0,".repeat(count)), "[".repeat(count) + &"]".repeat(count));
            [zeros, nested, format!("{{{}}}", members(count)), r#"{"a":"#.repeat(count) + "0" + &"}".repeat(count)]
        });
        for text in texts {
            let (real, bound) = (footprint(&parse_strict(text.as_bytes()).unwrap()), max_footprint(text.as_bytes()));
            assert!(real <= bound && bound <= 4 * real + 512, "{real} {bound} {text}");
            let form =
                format!("a=\"&b={}", percent_encoding::utf8_percent_encode(&text, percent_encoding::NON_ALPHANUMERIC));
            assert!(real <= max_embedded_footprint(form.as_bytes()), "{form}");
        }
    }
}
