//! Errors of an HTTP connection or stream.

use std::borrow::Cow;
use std::{fmt, io};

use pingora_core::{BError, ErrorType};

/// Unlike pingora's and `h2`'s errors, this never quotes what the peer sent, which could be a secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// Detail for the log. `Display` leaves it out.
    pub cause: Cow<'static, str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    Closed,
    Timeout,
    Malformed,
    TooLarge,
    /// An HTTP/2 server says that it did not process the request (RFC 9113, section 8.7).
    Unprocessed,
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, cause: cause.into() }
    }

    pub fn timeout() -> Self {
        Self::new(ErrorKind::Timeout, "timed out")
    }

    fn from_io(error: &io::Error) -> Self {
        if let Some(own) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return own.clone();
        }
        let kind = if error.kind() == io::ErrorKind::InvalidData { ErrorKind::Malformed } else { ErrorKind::Closed };
        Self::new(kind, error.to_string())
    }

    fn from_http2(error: &h2::Error) -> Self {
        let Some(reason) = error.reason() else {
            return error.get_io().map_or_else(|| Self::new(ErrorKind::Closed, error.to_string()), Self::from_io);
        };
        // `h2` reports a peer's GOAWAY only to streams above the frame's last stream id, which were not processed.
        let kind = match error.is_remote() {
            true if error.is_go_away() || reason == h2::Reason::REFUSED_STREAM => ErrorKind::Unprocessed,
            true => ErrorKind::Closed,
            false => ErrorKind::Malformed,
        };
        let frame = if error.is_go_away() { "GOAWAY" } else { "RST_STREAM" };
        Self::new(kind, format!("{frame} {reason:?} {}", if error.is_remote() { "received" } else { "sent" }))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::from_io(&error)
    }
}

impl From<BError> for Error {
    fn from(error: BError) -> Self {
        let cause = error.root_cause();
        let known = cause.downcast_ref().map(Self::from_io).or_else(|| cause.downcast_ref().map(Self::from_http2));
        known.unwrap_or_else(|| match error.etype {
            ErrorType::ConnectionClosed => Self::new(ErrorKind::Closed, "the peer closed the connection"),
            ErrorType::H2Error => Self::new(ErrorKind::Closed, "the stream is closed"),
            ref other => Self::new(ErrorKind::Malformed, other.as_str()),
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            ErrorKind::Closed => "the connection or stream ended",
            ErrorKind::Timeout => "it timed out",
            ErrorKind::Malformed => "it violated the HTTP protocol",
            ErrorKind::TooLarge => "its head, trailers or chunk extensions are too large",
            ErrorKind::Unprocessed => "it refused the stream",
        })
    }
}

impl std::error::Error for Error {}
