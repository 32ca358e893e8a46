//! Wrappers around pingora's HTTP sessions, shared by guest and upstream connections: its stream traits, the limits
//! that it lacks, timeouts, and errors that are safe to show.

mod adapter;
mod body;
mod content_encoding;
mod error;
mod headers;
mod line_limits;
mod socket;
mod stream;
mod timer;

pub use self::adapter::StreamAdapter;
pub use self::body::BodyReader;
pub use self::content_encoding::{Decoder, content_decoder};
pub use self::error::{Error, ErrorKind};
pub use self::headers::{content_length, had_content_length, has_body, header_tokens, keeps_alive};
pub use self::line_limits::LineLimits;
pub use self::socket::Socket;
pub use self::stream::Http1Stream;
pub use self::timer::ReusableTimer;
