//! Limits the heads, trailers and chunk extensions of an HTTP/1.1 message before pingora reads it. By itself pingora
//! accepts a 1 MiB head from anyone, parses it again for each byte that arrives, accepts unlimited chunk extensions,
//! and drops what it has read past a `CONNECT`.

use bytes::{Buf, Bytes};
use percent_encoding::{AsciiSet, percent_encode};

use super::{Error, ErrorKind};

/// Twice pingora's limit on headers, since a response may fold a header over several lines.
const MAX_HEAD_LINES: usize = 512;
/// The limit on the total size of one message's chunk extensions and trailers.
const MAX_CHUNK_METADATA_BYTES: usize = 64 * 1024;
const MAX_SIZE_DIGITS: usize = 16;
/// curl sends these characters unencoded and pingora rejects them, so they are percent-encoded first.
const UNPARSEABLE_IN_TARGET: &AsciiSet = &AsciiSet::EMPTY.add(b'"').add(b'<').add(b'>').add(b'`');

pub struct LineLimits {
    next: Expecting,
    /// How many more bytes of head or chunk metadata are allowed.
    budget: usize,
    lines: usize,
    /// How much of an unfinished line has been searched for its end, so that it is not searched again.
    searched: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    RequestLine,
    StatusLine,
    Header,
    ChunkSize,
    Trailer,
    Anything,
}

impl LineLimits {
    pub const NONE: Self = Self::new(Expecting::Anything, 0);
    pub const CHUNKED: Self = Self::new(Expecting::ChunkSize, MAX_CHUNK_METADATA_BYTES);

    pub const fn request_head(max_bytes: usize) -> Self {
        Self::new(Expecting::RequestLine, max_bytes)
    }

    pub const fn response_head(max_bytes: usize) -> Self {
        Self::new(Expecting::StatusLine, max_bytes)
    }

    const fn new(next: Expecting, budget: usize) -> Self {
        Self { next, budget, lines: 0, searched: 0 }
    }

    pub(super) fn is_unlimited(&self) -> bool {
        self.next == Expecting::Anything
    }

    /// How many more bytes may be read, starting with `unread`: whole lines, never past the end of the head or body.
    pub(super) fn admit(&mut self, unread: &mut Bytes) -> Result<u64, Error> {
        if matches!(self.next, Expecting::RequestLine | Expecting::StatusLine) {
            self.check_start(unread)?;
        }
        let mut admitted = 0;
        while !self.is_unlimited()
            && let Some(rest) = usize::try_from(admitted).ok().and_then(|start| unread.get(start..))
        {
            match self.admit_line(rest) {
                Ok(Some(length)) => admitted = length.saturating_add(admitted),
                // What came before a bad line is read first.
                Err(error) if admitted == 0 => return Err(error),
                _ => break,
            }
        }
        Ok(admitted)
    }

    fn check_start(&mut self, unread: &mut Bytes) -> Result<(), Error> {
        let blank = unread.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        self.spend(blank)?;
        unread.advance(blank);
        if unread.first().is_some_and(|byte| !byte.is_ascii_alphabetic()) {
            return Err(Error::new(ErrorKind::Malformed, "it does not start as HTTP"));
        }
        let Some(end) = self.line_end(unread).filter(|_| self.next == Expecting::RequestLine) else { return Ok(()) };
        let line = &unread[..end];
        if line.contains(&b'#') {
            return Err(Error::new(ErrorKind::Malformed, "the target has a fragment"));
        }
        if line.iter().any(|byte| matches!(byte, b'"' | b'<' | b'>' | b'`')) {
            *unread =
                [percent_encode(line, UNPARSEABLE_IN_TARGET).to_string().as_bytes(), &unread[end..]].concat().into();
        }
        Ok(())
    }

    /// The length of the line that starts `rest`, with the data that it announces. `None` if it is unfinished.
    fn admit_line(&mut self, rest: &[u8]) -> Result<Option<u64>, Error> {
        let digits = || rest.iter().take(MAX_SIZE_DIGITS).take_while(|byte| byte.is_ascii_hexdigit()).count();
        let free = if self.next == Expecting::ChunkSize { digits() + 2 } else { 0 };
        let Some(end) = self.line_end(rest) else {
            self.searched = rest.len();
            return if rest.len() > self.budget + free { Err(too_large()) } else { Ok(None) };
        };
        let (line, mut data) = (&rest[..end], 0);
        let next = match self.next {
            Expecting::ChunkSize => match chunk_size(line)? {
                0 => Expecting::Trailer,
                size => {
                    data = size.saturating_add(2);
                    Expecting::ChunkSize
                }
            },
            _ if matches!(line, b"\r\n" | b"\n") => Expecting::Anything,
            _ if self.lines >= MAX_HEAD_LINES => return Err(too_large()),
            Expecting::Trailer => Expecting::Trailer,
            _ => Expecting::Header,
        };
        self.spend(end.saturating_sub(free))?;
        self.lines += usize::from(next == Expecting::Header);
        (self.next, self.searched) = (next, 0);
        Ok(Some(data.saturating_add(end as u64)))
    }

    fn line_end(&self, rest: &[u8]) -> Option<usize> {
        Some(self.searched + memchr::memchr(b'\n', rest.get(self.searched..)?)? + 1)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

/// Stricter than httparse and pingora, which treat a line with no digit as the last chunk, and a bare LF as part of
/// an extension.
fn chunk_size(line: &[u8]) -> Result<u64, Error> {
    match httparse::parse_chunk_size(line) {
        Ok(httparse::Status::Complete((_, size))) if line.first().is_some_and(u8::is_ascii_hexdigit) => Ok(size),
        _ => Err(Error::new(ErrorKind::Malformed, "a chunk's size is malformed")),
    }
}

fn too_large() -> Error {
    Error::new(ErrorKind::TooLarge, "a head, trailers or chunk extensions exceed their limit")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What pingora gets to see of `text`, when that arrives `step` bytes at a time.
    fn admitted(mut limits: LineLimits, text: &str, step: usize) -> Result<String, ErrorKind> {
        let (mut unread, mut seen, mut allowed) = (Bytes::new(), Vec::new(), 0);
        for piece in text.as_bytes().chunks(step) {
            unread = [&unread, piece].concat().into();
            loop {
                if allowed == 0 {
                    allowed = limits.admit(&mut unread).map_err(|error| error.kind)?;
                }
                let length = allowed.min(unread.len() as u64);
                if length == 0 {
                    break;
                }
                seen.extend(unread.split_to(length as usize));
                allowed -= length;
            }
        }
        Ok(String::from_utf8(seen).unwrap())
    }

    #[test]
    fn a_head_or_chunked_body_ends_in_one_place_however_it_arrives() {
        let body = "2\r\nab\r\n00A ;x=\"y\"\r\n0\r\n\r\n56789\r\n0\r\nSum: 1\r\n\r\n";
        for step in 1..60 {
            assert_eq!(admitted(LineLimits::CHUNKED, &format!("{body}GET /\r\n"), step).unwrap(), body);
            let head = admitted(LineLimits::request_head(99), "\r\nGET /?a>1 HTTP/1.1\r\nA: \"\n\r\nnext\r\n", step);
            assert_eq!(head.unwrap(), "GET /?a%3E1 HTTP/1.1\r\nA: \"\n\r\n");
        }
    }

    #[test]
    fn chunk_sizes_that_two_readers_could_take_differently_are_refused() {
        for text in ["\r\n", ";x\r\n", "+1\r\n", "0x1\r\n", " 1\r\n", "1\n", "1;x\ny\r\n", "10000000000000001\r\n"] {
            assert_eq!(admitted(LineLimits::CHUNKED, text, 1), Err(ErrorKind::Malformed), "{text:?}");
        }
    }

    #[test]
    fn metadata_is_limited_in_sum_and_data_is_not() {
        let chunked = |text: String| admitted(LineLimits::CHUNKED, &text, 1000).map(drop);
        assert_eq!(chunked("1\r\na\r\n".repeat(50_000)), Ok(()));
        assert_eq!(chunked(format!("1;{}\r\na\r\n", "x".repeat(4)).repeat(20_000)), Err(ErrorKind::TooLarge));
        assert_eq!(chunked(format!("0\r\n{}", "A: b\r\n".repeat(20_000))), Err(ErrorKind::TooLarge));
        for head in ["\r\n".repeat(600), format!("GET /{}", "a".repeat(1000))] {
            assert_eq!(admitted(LineLimits::request_head(1000), &head, 7), Err(ErrorKind::TooLarge));
        }
    }
}
