//! Writes to standard output and standard error.

use std::io::{self, Read, Write};

use crate::exit::{Exit, Stop};

pub fn print(text: &[u8]) -> Result<Exit, Stop> {
    copy_out(text).map(|_| Exit::Ok)
}

/// Flushes each piece, so that a stream of events arrives as it is sent. Returns whether the last line was ended.
pub fn copy_out(mut source: impl Read) -> Result<bool, Stop> {
    let (mut stdout, mut buffer, mut ended_line) = (io::stdout().lock(), vec![0; 64 * 1024], true);
    loop {
        let length = source.read(&mut buffer).map_err(|_| {
            Stop(
                Exit::Unreachable,
                "upstream_failed: the response was cut short, so what was printed is incomplete".into(),
            )
        })?;
        match stdout.write_all(&buffer[..length]).and_then(|()| stdout.flush()) {
            Ok(()) if length > 0 => ended_line = buffer[length - 1] == b'\n',
            Ok(()) => return Ok(ended_line),
            Err(error) => return unwritten(&error).map(|()| ended_line),
        }
    }
}

/// A reader that closes the pipe early, such as `head`, is not an error.
pub fn unwritten(error: &io::Error) -> Result<(), Stop> {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Stop(Exit::Unreachable, format!("cannot write the response: {error}"))),
    }
}

pub fn note(message: &str) {
    writeln!(io::stderr(), "nh: {message}").ok();
}
