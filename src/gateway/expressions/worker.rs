//! The worker process. It starts afresh with no environment, reads no file, and gets only expressions and their input.
//!
//! Its standard input is a socket. A job is three parts, each after its length: the task, the arguments and the input.
//! A response is a status byte, a length, and the result or the error.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::model::jq::Evaluator;

pub(super) const PROGRAM_NAME: &str = "keyhatch-jq";
pub(super) const MAX_CPU_SECONDS: u64 = 3;
pub(super) const MAX_MEMORY_BYTES: u64 = 256 << 20;
const STACK_BYTES: usize = 16 << 20;

pub(super) const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;

/// `None` unless this process was started as a worker.
pub fn run_as_worker() -> Option<ExitCode> {
    std::env::args_os().next().filter(|name| name == PROGRAM_NAME)?;
    let thread = confine().and_then(|()| std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve));
    // It ends when the gateway closes the socket.
    Some(if thread.is_ok_and(|thread| thread.join().is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn confine() -> io::Result<()> {
    for (resource, limit) in [(Resource::Cpu, MAX_CPU_SECONDS), (Resource::Data, MAX_MEMORY_BYTES), (Resource::Core, 0)]
    {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |inherited| inherited.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    #[cfg(target_os = "linux")]
    {
        // If the machine runs out of memory, the kernel then kills a worker before the gateway.
        std::fs::write("/proc/self/oom_score_adj", "1000").ok();
        // A core dump that goes to a program ignores the limit on its size.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    }
    Ok(())
}

fn serve() -> io::Result<()> {
    let (mut channel, mut evaluator) =
        (UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?), Evaluator::default());
    loop {
        let task = serde_json::from_slice(&read_part(&mut channel)?)?;
        let (args, input) = (read_part(&mut channel)?, read_part(&mut channel)?);
        let result = catch_unwind(AssertUnwindSafe(|| evaluator.run(&task, args, input)));
        let (status, text) = match result.unwrap_or_else(|_| Err("the expression failed".into())) {
            Ok(text) => (SUCCESS, text),
            Err(error) => (FAILURE, error),
        };
        let length = u32::try_from(text.len()).map_err(io::Error::other)?;
        channel.write_all(&[&[status][..], &length.to_be_bytes()].concat())?;
        channel.write_all(text.as_bytes())?;
    }
}

fn read_part(channel: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    channel.read_exact(&mut length)?;
    let mut part = vec![0; u64::from_be_bytes(length) as usize];
    channel.read_exact(&mut part).map(|()| part)
}
