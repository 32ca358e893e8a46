//! Where an HTTP/1.1 body ends. Nothing here does I/O.

use bytes::{Buf, Bytes};
use http::HeaderMap;
use http::header::CONTENT_LENGTH;

use super::Fault;

/// Of a chunk's size with its extensions, or of a trailer.
const LONGEST_LINE: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    /// So many more bytes.
    Length(u64),
    Chunked,
    UntilClose,
}

impl Framing {
    pub const ENDED: Self = Self::Length(0);
}

/// The same length may be given more than once.
pub fn content_length(headers: &HeaderMap) -> Result<Option<u64>, Fault> {
    let mut agreed = None;
    for value in headers.get_all(CONTENT_LENGTH) {
        for digits in value.as_bytes().split(|byte| *byte == b',').map(<[u8]>::trim_ascii) {
            let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'));
            let length = digits.and_then(|digits| digits.parse().ok()).ok_or(Fault::Malformed)?;
            if *agreed.get_or_insert(length) != length {
                return Err(Fault::Malformed);
            }
        }
    }
    Ok(agreed)
}

/// A body that is being read.
pub struct Incoming {
    pub framing: Framing,
    due: Due,
}

/// What must come next in a chunked body.
#[derive(Clone, Copy)]
enum Due {
    Size,
    Data(u64),
    EndOfData,
    Trailer,
}

impl From<Framing> for Incoming {
    fn from(framing: Framing) -> Self {
        Self { framing, due: Due::Size }
    }
}

impl Incoming {
    /// Takes what it can of the body out of `unread`, which may be nothing yet.
    pub fn take(&mut self, unread: &mut Bytes) -> Result<Bytes, Fault> {
        match &mut self.framing {
            Framing::Length(left) => {
                let length = at_most(*left, unread);
                *left -= length as u64;
                Ok(unread.split_to(length))
            }
            Framing::Chunked => self.take_chunks(unread),
            Framing::UntilClose => Ok(std::mem::take(unread)),
        }
    }

    /// A copy, so that a few bytes of data do not keep a buffer full of extensions alive.
    fn take_chunks(&mut self, unread: &mut Bytes) -> Result<Bytes, Fault> {
        let mut piece = Vec::new();
        while self.framing == Framing::Chunked && !unread.is_empty() {
            if let Due::Data(left) = self.due {
                let length = at_most(left, unread);
                piece.extend_from_slice(&unread[..length]);
                unread.advance(length);
                self.due = if left == length as u64 { Due::EndOfData } else { Due::Data(left - length as u64) };
                continue;
            }
            let Some(line) = first_line(unread)? else { break };
            match (self.due, line) {
                (Due::Size, _) => self.due = chunk_size(line)?.map_or(Due::Trailer, Due::Data),
                (Due::EndOfData, b"\r\n") => self.due = Due::Size,
                (Due::Trailer, b"\r\n") => self.framing = Framing::ENDED,
                (Due::Trailer, _) => {}
                _ => return Err(Fault::Malformed),
            }
            unread.advance(line.len());
        }
        Ok(piece.into())
    }
}

fn at_most(left: u64, unread: &[u8]) -> usize {
    usize::try_from(left).unwrap_or(usize::MAX).min(unread.len())
}

/// Readers differ over a CR or LF by itself, so either is refused.
fn first_line(unread: &[u8]) -> Result<Option<&[u8]>, Fault> {
    let start = &unread[..unread.len().min(LONGEST_LINE)];
    match memchr::memchr2(b'\r', b'\n', start).map(|at| (at, &start[at..])) {
        Some((at, [b'\r', b'\n', ..])) => Ok(Some(&start[..at + 2])),
        None | Some((_, [b'\r'])) if start.len() < LONGEST_LINE => Ok(None),
        _ => Err(Fault::Malformed),
    }
}

/// `None` for the last chunk.
fn chunk_size(line: &[u8]) -> Result<Option<u64>, Fault> {
    match httparse::parse_chunk_size(line) {
        // httparse takes a line with no digit for 0.
        Ok(httparse::Status::Complete((_, size))) if line.first().is_some_and(u8::is_ascii_hexdigit) => {
            Ok((size > 0).then_some(size))
        }
        _ => Err(Fault::Malformed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The body, and what follows it if it has ended.
    fn read(text: &str, at_a_time: usize) -> Result<(String, Option<String>), Fault> {
        let (mut incoming, mut unread, mut body) = (Incoming::from(Framing::Chunked), Bytes::new(), Vec::new());
        for piece in text.as_bytes().chunks(at_a_time) {
            unread = [&unread, piece].concat().into();
            body.extend(incoming.take(&mut unread)?);
        }
        let after = (incoming.framing == Framing::ENDED).then(|| String::from_utf8(unread.into()).unwrap());
        Ok((String::from_utf8(body).unwrap(), after))
    }

    #[test]
    fn chunks_read_the_same_however_they_arrive() {
        let text = "2\r\nab\r\n00A ;x=\"y\"\r\n0\r\n\r\n56789\r\n0\r\nSum: 1\r\n\r\nGET";
        for at_a_time in 1..=text.len() {
            assert_eq!(read(text, at_a_time), Ok(("ab0\r\n\r\n56789".into(), Some("GET".into()))));
        }
        assert_eq!(read("2\r\nab\r\n0\r\n", 1), Ok(("ab".into(), None)));
    }

    #[test]
    fn chunks_that_two_readers_could_take_differently_are_refused() {
        let endless = format!("1;{}", "x".repeat(LONGEST_LINE));
        for text in [
            "\r\n\r\n",
            ";x\r\n\r\n",
            "+1\r\na\r\n",
            "0x1\r\na\r\n",
            " 1\r\na\r\n",
            "1 1\r\na\r\n",
            "1\na\r\n",
            "1;x\ny\r\na\r\n",
            "1;x\ry\r\na\r\n",
            "1\r\nab\r\n",
            "1\r\na\n",
            "0\r\nA: b\n\r\n",
            "10000000000000001\r\na\r\n",
            &endless,
        ] {
            for at_a_time in [1, 1000, text.len()].into_iter().filter(|size| text.len() / size < 100) {
                assert_eq!(read(text, at_a_time), Err(Fault::Malformed), "{text:?}");
            }
        }
    }

    #[test]
    fn a_length_is_digits_that_agree() {
        let length = |values: &[&str]| {
            content_length(&values.iter().map(|value| (CONTENT_LENGTH, value.parse().unwrap())).collect())
        };
        assert_eq!((length(&[]), length(&["7", "07, 7"])), (Ok(None), Ok(Some(7))));
        for values in [&["7", "8"][..], &["7,8"], &["+7"], &["-7"], &[""], &["7,"], &["18446744073709551616"]] {
            assert_eq!(length(values), Err(Fault::Malformed), "{values:?}");
        }
    }
}
