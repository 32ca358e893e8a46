//! Writes to standard output and standard error.

use std::io::{self, Read, Write};

use crate::exit::{ExitError, ExitStatus};

pub fn print(text: &[u8]) -> Result<ExitStatus, ExitError> {
    copy_to_stdout(text).map(|_| ExitStatus::Ok)
}

/// Flushes each piece, so that a stream of events arrives as it is sent. Returns whether the last line was ended.
pub fn copy_to_stdout(mut source: impl Read) -> Result<bool, ExitError> {
    let (mut stdout, mut buffer, mut ended_line) = (io::stdout().lock(), vec![0; 64 * 1024], true);
    loop {
        let length = source.read(&mut buffer).map_err(|_| {
            ExitError(
                ExitStatus::Unreachable,
                "upstream_failed: the response was cut short, so what was printed is incomplete".into(),
            )
        })?;
        match stdout.write_all(&buffer[..length]).and_then(|()| stdout.flush()) {
            Ok(()) if length > 0 => ended_line = buffer[length - 1] == b'\n',
            Ok(()) => return Ok(ended_line),
            Err(error) => return ignore_broken_pipe(&error).map(|()| ended_line),
        }
    }
}

/// A reader that closes the pipe early, such as `head`, is not an error.
pub fn ignore_broken_pipe(error: &io::Error) -> Result<(), ExitError> {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(ExitError(ExitStatus::Unreachable, format!("cannot write the response: {error}"))),
    }
}

pub fn note(message: &str) {
    writeln!(io::stderr(), "nh: {message}").ok();
}
