//! Helpers for starting and signalling the guest's process, with or without isolation.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};

pub(super) fn send_signal(pid: Pid, signal: i32) {
    Signal::from_named_raw(signal).and_then(|signal| kill_process(pid, signal).ok());
}

pub(super) fn build_command(words: &[OsString], env: Vec<(OsString, OsString)>) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1)).env_clear().envs(env);
    command
}

/// Prints the error, and returns the exit status that a shell would.
pub(super) fn report_spawn_error(words: &[OsString], error: &std::io::Error) -> u8 {
    eprintln!("keyhatch: cannot run {:?}: {error}", words.first().cloned().unwrap_or_default());
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}

pub(super) fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
