//! Overwrites the text of a JSON response's `secret_fields`. These hold keys that the gateway does not know.

use std::sync::Arc;

use bytes::Bytes;

#[derive(Clone, Copy, PartialEq)]
enum State {
    BetweenStrings,
    InString,
    /// After a string that is one of the names, and before any `:`.
    AfterName,
    BeforeSecret,
    InSecret,
}

/// It holds nothing back, and keeps the length.
pub(in crate::egress) struct FieldScrubber {
    names: Arc<[String]>,
    longest: usize,
    state: State,
    is_escaped: bool,
    /// The start of the string that is being read.
    text: Vec<u8>,
}

impl FieldScrubber {
    /// `None` if there are no names.
    pub fn new(names: &Arc<[String]>) -> Option<Self> {
        let longest = names.iter().map(String::len).max()?;
        Some(Self { names: names.clone(), longest, state: State::BetweenStrings, is_escaped: false, text: Vec::new() })
    }

    pub fn push(&mut self, piece: Bytes) -> Bytes {
        let (mut masked, mut at) = (None::<Vec<u8>>, 0);
        while let Some(&byte) = piece.get(at) {
            if !matches!(self.state, State::InString | State::InSecret) {
                self.read_outside_string(byte);
                at += 1;
            } else if byte == b'"' && !self.is_escaped {
                let is_name = self.names.iter().any(|name| name.as_bytes() == self.text);
                self.state = if is_name { State::AfterName } else { State::BetweenStrings };
                self.text.clear();
                at += 1;
            } else {
                self.is_escaped = byte == b'\\' && !self.is_escaped;
                let rest = if self.is_escaped { &[][..] } else { &piece[at + 1..] };
                let end = at + 1 + memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                if self.state == State::InSecret {
                    masked.get_or_insert_with(|| piece.to_vec())[at..end].fill(b'*');
                } else {
                    let room = self.longest + 1 - self.text.len();
                    self.text.extend_from_slice(&piece[at..end.min(at + room)]);
                }
                at = end;
            }
        }
        masked.map_or(piece, Bytes::from)
    }

    fn read_outside_string(&mut self, byte: u8) {
        self.state = match (self.state, byte) {
            (State::BeforeSecret, b'"') => State::InSecret,
            (_, b'"') => State::InString,
            (State::AfterName, b':') => State::BeforeSecret,
            (state, _) if byte.is_ascii_whitespace() => state,
            _ => State::BetweenStrings,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_more_of_a_string_is_kept_than_could_be_a_name() {
        let mut scrubber = FieldScrubber::new(&vec!["key".to_string()].into()).unwrap();
        for piece in ["\"", "a long text", "and more of it"] {
            scrubber.push(piece.into());
        }
        assert_eq!(scrubber.text, b"a lo");
    }

    #[test]
    fn a_secret_field_is_overwritten_wherever_the_stream_is_cut() {
        let json = |secret: &str| {
            format!(
                r#"{{"a\\":"key","keys":"b","c":["key","d\"key\":\"e"],"key":null,"f":{{"key" : "{secret}"}},"g":"h"}}"#
            )
        };
        let names: Arc<[String]> = vec!["key".to_string()].into();
        let text = json(r#"x\"y\\"#);
        for size in 1..=text.len() {
            let mut scrubber = FieldScrubber::new(&names).unwrap();
            let pieces = text.as_bytes().chunks(size).map(|piece| scrubber.push(Bytes::copy_from_slice(piece)));
            assert_eq!(Vec::from_iter(pieces).concat(), json("******").as_bytes(), "{size}");
        }
    }
}
