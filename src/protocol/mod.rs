//! Wrappers around pingora's HTTP sessions, shared by guest and upstream connections: its stream traits, the limits
//! that it lacks, timeouts, and errors that are safe to show.

mod adapter;
mod alarm;
mod body;
mod error;
mod headers;
mod line_limits;
mod socket;
mod stream;

pub use self::adapter::Adapter;
pub use self::alarm::Alarm;
pub use self::body::BodyReader;
pub use self::error::{Error, ErrorKind};
pub use self::headers::{content_length, had_content_length, has_body, keeps_alive, tokens};
pub use self::line_limits::LineLimits;
pub use self::socket::Socket;
pub use self::stream::Http1Stream;
