//! The heads of HTTP/1.1 messages, read and written. Nothing here does I/O.

use std::mem::MaybeUninit;

use bytes::{Buf, Bytes};
use http::header::{self, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::uri::Authority;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Version};
use httparse::{Header, ParserConfig, Status};

use super::{Fault, Framing, content_length};

const MOST_HEADERS: usize = 256;
const USUAL_HEAD: usize = 2048;

#[derive(Default)]
pub struct RequestHead {
    pub method: Method,
    /// As it was sent.
    pub target: Bytes,
    /// HTTP/2's `:authority`.
    pub authority: Option<Authority>,
    pub version: Version,
    pub headers: HeaderMap,
}

pub struct ResponseHead {
    pub status: StatusCode,
    pub version: Version,
    pub headers: HeaderMap,
}

impl RequestHead {
    /// Takes a head out of `unread`, if a whole one is there.
    pub fn take(unread: &mut Bytes) -> Result<Option<Self>, Fault> {
        let (mut head, mut room) = (httparse::Request::new(&mut []), [const { MaybeUninit::uninit() }; MOST_HEADERS]);
        let parsed = head.parse_with_uninit_headers(unread, &mut room).map_err(|_| Fault::Malformed)?;
        let (Status::Complete(length), Some(method), Some(target)) = (parsed, head.method, head.path) else {
            return Ok(None);
        };
        let head = Self {
            method: method.parse().map_err(|_| Fault::Malformed)?,
            target: unread.slice_ref(target.as_bytes()),
            authority: None,
            version: version(head.version),
            headers: header_map(unread, head.headers)?,
        };
        unread.advance(length);
        Ok(Some(head))
    }

    /// `None` unless every reader would agree on where the body ends.
    pub fn framing(&self) -> Option<Framing> {
        let values = |name| self.headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
        let (mut encodings, mut lengths) = (values(TRANSFER_ENCODING), values(CONTENT_LENGTH));
        match (encodings.next(), encodings.next(), lengths.next(), lengths.next()) {
            (None, _, None, _) => Some(Framing::ENDED),
            (None, _, Some(digits), None) if digits.iter().all(u8::is_ascii_digit) => {
                str::from_utf8(digits).ok()?.parse().ok().map(Framing::Length)
            }
            (Some(encoding), None, None, _) if self.version == Version::HTTP_11 => {
                encoding.eq_ignore_ascii_case(b"chunked").then_some(Framing::Chunked)
            }
            _ => None,
        }
    }

    pub fn keeps_alive(&self) -> bool {
        keeps_alive(self.version, &self.headers)
    }
}

impl From<http::request::Parts> for RequestHead {
    fn from(http::request::Parts { method, uri, version, headers, .. }: http::request::Parts) -> Self {
        let target = Bytes::copy_from_slice(uri.path_and_query().map_or("", |target| target.as_str()).as_bytes());
        Self { method, target, authority: uri.into_parts().authority, version, headers }
    }
}

impl ResponseHead {
    /// Takes a head out of `unread`, if a whole one is there.
    pub fn take(unread: &mut Bytes) -> Result<Option<Self>, Fault> {
        let (mut head, mut room) = (httparse::Response::new(&mut []), [const { MaybeUninit::uninit() }; MOST_HEADERS]);
        let parsed = ParserConfig::default()
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .parse_response_with_uninit_headers(&mut head, unread, &mut room);
        let (Status::Complete(length), Some(code)) = (parsed.map_err(|_| Fault::Malformed)?, head.code) else {
            return Ok(None);
        };
        let head = Self {
            status: StatusCode::from_u16(code).map_err(|_| Fault::Malformed)?,
            version: version(head.version),
            headers: header_map(unread, head.headers)?,
        };
        unread.advance(length);
        Ok(Some(head))
    }

    /// As in RFC 9112, section 6.3. It also tells whether the connection can carry another request.
    pub fn framing(&mut self, asked: &Method) -> Result<(Framing, bool), Fault> {
        let mut is_reusable = keeps_alive(self.version, &self.headers);
        let framing = if self.headers.contains_key(TRANSFER_ENCODING) {
            is_reusable &= self.headers.remove(CONTENT_LENGTH).is_none() && self.version == Version::HTTP_11;
            match tokens(&self.headers, TRANSFER_ENCODING).last() {
                Some(last) if last.eq_ignore_ascii_case(b"chunked") => Framing::Chunked,
                _ => Framing::UntilClose,
            }
        } else {
            content_length(&self.headers)?.map_or(Framing::UntilClose, Framing::Length)
        };
        let framing = if has_body(self.status, asked) { framing } else { Framing::ENDED };
        Ok((framing, is_reusable && framing != Framing::UntilClose))
    }
}

/// Whether an answer has one, whatever its headers say.
pub fn has_body(status: StatusCode, asked: &Method) -> bool {
    asked != Method::HEAD && !matches!(status.as_u16(), ..200 | 204 | 304)
}

/// The items of a header that holds a list.
pub fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    values.map(<[u8]>::trim_ascii).filter(|token| !token.is_empty())
}

fn keeps_alive(version: Version, headers: &HeaderMap) -> bool {
    let says = |word: &[u8]| tokens(headers, CONNECTION).any(|token| token.eq_ignore_ascii_case(word));
    !says(b"close") && (version == Version::HTTP_11 || says(b"keep-alive"))
}

fn version(minor: Option<u8>) -> Version {
    if minor == Some(1) { Version::HTTP_11 } else { Version::HTTP_10 }
}

/// The values share the memory of `text`.
fn header_map(text: &Bytes, headers: &[Header<'_>]) -> Result<HeaderMap, Fault> {
    let mut map = HeaderMap::with_capacity(headers.len());
    for Header { name, value } in headers {
        let value = HeaderValue::from_maybe_shared(text.slice_ref(value)).or_else(|_| {
            let lines: Vec<_> = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect();
            HeaderValue::from_bytes(&lines.join(&b' ')).map_err(|_| Fault::Malformed)
        })?;
        map.append(HeaderName::from_bytes(name.as_bytes()).map_err(|_| Fault::Malformed)?, value);
    }
    Ok(map)
}

/// A head that is being written.
pub struct HeadWriter(Vec<u8>);

impl HeadWriter {
    /// `None` for a target that would be read as something else.
    pub fn request(method: &Method, path: &str, query: &str) -> Option<Self> {
        let is_plain = |text: &str| text.bytes().fold(true, |plain, byte| plain & (byte > b' ') & (byte != b'#'));
        let mark = if query.is_empty() { "" } else { "?" };
        (path.starts_with('/') && is_plain(path) && is_plain(query))
            .then(|| Self::starting([method.as_str(), " ", path, mark, query, " HTTP/1.1\r\n"]))
    }

    pub fn response(status: StatusCode) -> Self {
        Self::starting(["HTTP/1.1 ", status.as_str(), " ", status.canonical_reason().unwrap_or_default(), "\r\n"])
    }

    fn starting<const N: usize>(line: [&str; N]) -> Self {
        let mut text = Vec::with_capacity(USUAL_HEAD);
        line.iter().for_each(|part| text.extend_from_slice(part.as_bytes()));
        Self(text)
    }

    pub fn add(&mut self, name: &HeaderName, value: &HeaderValue) {
        self.line(spelling(name), value.as_bytes());
    }

    pub fn declare(&mut self, framing: Framing) {
        match framing {
            Framing::Length(length) => self.line("Content-Length", itoa::Buffer::new().format(length).as_bytes()),
            Framing::Chunked => self.line("Transfer-Encoding", b"chunked"),
            Framing::UntilClose => {}
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.extend_from_slice(b"\r\n");
        self.0
    }

    fn line(&mut self, name: &str, value: &[u8]) {
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b": ");
        self.0.extend_from_slice(value);
        self.0.extend_from_slice(b"\r\n");
    }
}

/// Some programs know these in their usual spelling alone.
fn spelling(name: &HeaderName) -> &str {
    match *name {
        header::ACCEPT_RANGES => "Accept-Ranges",
        header::AGE => "Age",
        header::CACHE_CONTROL => "Cache-Control",
        header::CONNECTION => "Connection",
        header::CONTENT_ENCODING => "Content-Encoding",
        header::CONTENT_LENGTH => "Content-Length",
        header::CONTENT_TYPE => "Content-Type",
        header::DATE => "Date",
        header::HOST => "Host",
        header::SERVER => "Server",
        header::SET_COOKIE => "Set-Cookie",
        _ => name.as_str(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(head: &str) -> Bytes {
        format!("{head}\n\n").replace('\n', "\r\n").into()
    }

    #[test]
    fn a_request_is_framed_in_one_way_or_not_at_all() {
        let framing = |head| RequestHead::take(&mut bytes(head)).ok().flatten()?.framing();
        assert_eq!(framing("GET / HTTP/1.1"), Some(Framing::ENDED));
        assert_eq!(framing("PUT / HTTP/1.0\ncontent-length: 07"), Some(Framing::Length(7)));
        assert_eq!(framing("PUT / HTTP/1.1\nTransfer-Encoding: Chunked"), Some(Framing::Chunked));
        for head in [
            "PUT / HTTP/1.1\nContent-Length: 7\nTransfer-Encoding: chunked",
            "PUT / HTTP/1.1\nContent-Length: 7\nContent-Length: 7",
            "PUT / HTTP/1.1\nContent-Length: +7",
            "PUT / HTTP/1.1\nContent-Length:",
            "PUT / HTTP/1.1\nContent-Length : 7",
            "PUT / HTTP/1.1\nA: b\n Content-Length: 7",
            "PUT / HTTP/1.1\nTransfer-Encoding: gzip, chunked",
            "PUT / HTTP/1.1\nTransfer-Encoding: chunked\nTransfer-Encoding: chunked",
            "PUT / HTTP/1.0\nTransfer-Encoding: chunked",
        ] {
            assert_eq!(framing(head), None, "{head}");
        }
    }

    #[test]
    fn a_connection_is_used_again_only_after_an_answer_whose_end_is_plain() {
        use Framing::*;
        for (method, head, expected) in [
            (Method::GET, "1.1 200 OK\nContent-Length: 7", Ok((Length(7), true))),
            (Method::HEAD, "1.1 200 OK\nContent-Length: 7", Ok((Length(0), true))),
            (Method::GET, "1.1 304 OK\nTransfer-Encoding: chunked", Ok((Length(0), true))),
            (Method::GET, "1.1 200 OK\nTransfer-Encoding: chunked", Ok((Chunked, true))),
            (Method::GET, "1.0 200 OK\nContent-Length: 7\nConnection: Keep-Alive", Ok((Length(7), true))),
            (Method::GET, "1.0 200 OK\nContent-Length: 7", Ok((Length(7), false))),
            (Method::GET, "1.1 200 OK\nContent-Length: 7\nConnection: x, close", Ok((Length(7), false))),
            (Method::GET, "1.1 200 OK", Ok((UntilClose, false))),
            (Method::GET, "1.1 200 OK\nTransfer-Encoding: chunked, gzip", Ok((UntilClose, false))),
            (Method::GET, "1.1 200 OK\nTransfer-Encoding: chunked\nContent-Length: 7", Ok((Chunked, false))),
            (Method::GET, "1.0 200 OK\nTransfer-Encoding: chunked\nConnection: keep-alive", Ok((Chunked, false))),
            (Method::GET, "1.1 200 OK\nContent-Length: 7\nContent-Length: 8", Err(Fault::Malformed)),
        ] {
            let mut read = ResponseHead::take(&mut bytes(&format!("HTTP/{head}"))).unwrap().unwrap();
            assert_eq!(read.framing(&method), expected, "{method} {head}");
        }
    }

    #[test]
    fn an_answers_folded_header_becomes_one_line() {
        let head = ResponseHead::take(&mut bytes("HTTP/1.1 200 OK\nA : b\n\tc\nD:")).unwrap().unwrap();
        assert_eq!([&head.headers["a"], &head.headers["d"]], ["b c", ""]);
    }

    #[test]
    fn a_target_cannot_end_its_line() {
        for (path, query) in [("", ""), ("a", ""), ("/a b", ""), ("/", "a\r\nB: c"), ("/a#b", "")] {
            assert!(HeadWriter::request(&Method::GET, path, query).is_none(), "{path} {query}");
        }
        assert_eq!(HeadWriter::request(&Method::GET, "/a", "b").unwrap().finish(), bytes("GET /a?b HTTP/1.1"));
    }
}
