//! The reasons why a pack can be rejected.

use std::io;

#[derive(Debug)]
pub enum PackError {
    Malformed,
    /// The pack has a delta whose base object is not in it.
    Thin,
    /// Holds the id of an object that is not reachable from any new commit.
    Unreachable(String),
    /// Says which limit was exceeded.
    TooLarge(&'static str),
    Stopped,
    Io(io::Error),
}

pub(super) type Result<T> = std::result::Result<T, PackError>;

impl From<io::Error> for PackError {
    fn from(error: io::Error) -> Self {
        // The first is a pack that is cut short, and the second is how zlib reports bad data.
        match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput => Self::Malformed,
            _ => Self::Io(error),
        }
    }
}
