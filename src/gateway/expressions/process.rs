//! One worker process, from the gateway's side. Dropping it kills it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::worker::{MAX_CPU_SECONDS, MAX_MEMORY_BYTES, PROGRAM_NAME, SUCCESS};
use crate::gateway::limits::Reservation;
use crate::model::jq::{JqError, JqJob};
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// The kernel counts processor time over a worker's whole life, so a worker is retired while nearly all is left.
const RETIRE_AFTER: Duration = Duration::from_millis(250);
/// For a worker that gets no processor time.
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct WorkerProcess {
    /// Absent once it has been waited for.
    child: Option<Child>,
    channel: UnixStream,
    busy: Duration,
}

impl WorkerProcess {
    pub fn spawn() -> Result<Self, Refusal> {
        Self::try_spawn().map_err(|error| {
            tracing::error!(%error, "cannot start a worker for expressions");
            Refusal::new(Code::Unavailable, "the gateway cannot run the tool's expression", "Try again later.")
        })
    }

    fn try_spawn() -> io::Result<Self> {
        // On Linux this is the running program, even once its file has been replaced.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let channel = UnixStream::from_std(ours)?;
        let mut command = Command::new(program);
        command.arg0(PROGRAM_NAME).env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // Its own group keeps a terminal's signals from it.
        Ok(Self { child: Some(command.process_group(0).spawn()?), channel, busy: Duration::ZERO })
    }

    pub fn if_alive(mut self) -> Option<Self> {
        matches!(self.child.as_mut()?.try_wait(), Ok(None)).then_some(self)
    }

    pub fn is_reusable(&self) -> bool {
        self.busy < RETIRE_AFTER
    }

    /// The inner result is the expression's own. After an outer error, the process cannot be reused.
    pub async fn run(&mut self, job: &JqJob, memory: &Reservation) -> Result<Result<Vec<u8>, String>, JqError> {
        let began = Instant::now();
        let responded = tokio::time::timeout(TIMEOUT, self.exchange(job, memory)).await;
        self.busy += began.elapsed();
        match responded {
            Ok(Ok(result)) => Ok(result?),
            Ok(Err(_)) => Err(JqError::Evaluation(describe_exit(self.exit_status().await))),
            Err(_) => Err(JqError::Evaluation(format!("the expression did not end within {} s", TIMEOUT.as_secs()))),
        }
    }

    async fn exchange(
        &mut self,
        job: &JqJob,
        memory: &Reservation,
    ) -> io::Result<Result<Result<Vec<u8>, String>, Refusal>> {
        for part in [&serde_json::to_vec(&job.task)?, job.args.as_bytes(), &job.input] {
            self.channel.write_u64(part.len() as u64).await?;
            self.channel.write_all(part).await?;
        }
        let (status, length) = (self.channel.read_u8().await?, self.channel.read_u32().await? as usize);
        if let Err(refusal) = memory.grow(length) {
            return Ok(Err(refusal));
        }
        let mut text = vec![0; length];
        self.channel.read_exact(&mut text).await?;
        Ok(Ok(if status == SUCCESS { Ok(text) } else { Err(String::from_utf8_lossy(&text).into()) }))
    }

    /// Killing a process that is already dying leaves its status as it is.
    async fn exit_status(&mut self) -> Option<ExitStatus> {
        let mut child = self.child.take()?;
        child.kill().ok();
        tokio::task::spawn_blocking(move || child.wait().ok()).await.ok()?
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        child.kill().ok();
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(move || child.wait())),
            Err(_) => drop(child.wait()),
        }
    }
}

fn describe_exit(status: Option<ExitStatus>) -> String {
    match status.and_then(|status| status.signal()) {
        Some(libc::SIGKILL | libc::SIGXCPU) => format!("the expression took more than {MAX_CPU_SECONDS} s"),
        Some(libc::SIGABRT | libc::SIGSEGV | libc::SIGBUS) => {
            format!("the expression needs more than {} MiB of memory, or recurses too deeply", MAX_MEMORY_BYTES >> 20)
        }
        _ => "the expression failed".into(),
    }
}
