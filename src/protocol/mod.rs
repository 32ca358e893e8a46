//! HTTP on a connection, for guests and upstreams alike. `httparse` reads HTTP/1.1's syntax, and `h2` speaks HTTP/2.

mod alarm;
mod framing;
mod head;
mod http1;
pub mod http2;

use std::{fmt, io};

pub use self::alarm::Alarm;
pub use self::framing::{Framing, content_length};
pub use self::head::{HeadWriter, RequestHead, ResponseHead, has_body, tokens};
pub use self::http1::Http1;

/// It holds nothing that the peer sent, which could be a secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Closed,
    Late,
    Malformed,
    TooLarge,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "the connection or stream ended",
            Self::Late => "it went silent",
            Self::Malformed => "it broke the protocol",
            Self::TooLarge => "its head is too large",
        })
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::InvalidData { Self::Malformed } else { Self::Closed }
    }
}
