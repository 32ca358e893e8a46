//! Creates and controls the sandbox from the gateway's process.

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::{Result, anyhow};
use rustix::fs::inotify::{self, CreateFlags};

use super::channel::{self, SandboxPlan, StartCommand};
use super::init::FIRST_STAGE;
use super::process::exit_code;

pub(super) struct Sandbox {
    first_stage: Child,
    /// When this closes, the sandbox ends, and every process in it.
    channel: UnixStream,
    /// The sandbox's inotify instance. Its last holder waits for the kernel when it closes it, so the sandbox ends
    /// sooner if that is this process.
    file_events: Option<OwnedFd>,
}

impl Sandbox {
    /// Its processes make the namespaces, and then wait for the plan.
    pub fn spawn() -> Result<Self> {
        let (channel, far_end) = UnixStream::pair()?;
        let first_stage =
            Command::new("/proc/self/exe").arg0(FIRST_STAGE).env_clear().stdin(OwnedFd::from(far_end)).spawn()?;
        Ok(Self { first_stage, channel, file_events: inotify::init(CreateFlags::CLOEXEC).ok() })
    }

    pub fn send_plan(&self, plan: &SandboxPlan) {
        // A failed send is ignored: if the child has exited, its error is waiting in the channel.
        channel::send(&self.channel, plan, self.file_events.as_ref().map(AsFd::as_fd).as_slice()).ok();
    }

    /// Returns the sandbox's listening sockets, in the order that [`SandboxPlan`] describes.
    pub fn wait_until_ready(&self) -> Result<Vec<OwnedFd>> {
        let (created, sockets): (Result<(), String>, _) = channel::receive(&self.channel)?;
        created.map(|()| sockets).map_err(|why| anyhow!(why))
    }

    pub fn run(
        mut self,
        command: Vec<OsString>,
        env: Vec<(OsString, OsString)>,
        pass_signals: impl FnOnce(Box<dyn Fn(i32) + Send>),
    ) -> Result<u8> {
        channel::send(&self.channel, &StartCommand { command, env }, &[std::io::stdin().as_fd()])?;
        let channel = self.channel.try_clone()?;
        pass_signals(Box::new(move |signal| drop((&channel).write_all(&[signal as u8]))));
        let status = self.first_stage.wait()?;
        std::thread::Builder::new().spawn(move || drop(self.file_events)).ok();
        reclaim_terminal();
        Ok(exit_code(status))
    }
}

/// A shell in the sandbox takes the terminal, and cannot give it back to a process group that it cannot see.
#[expect(unsafe_code, reason = "the terminal's process group and a signal's disposition have no safe call here")]
fn reclaim_terminal() {
    // SAFETY: none of these calls takes a pointer, and no handler is replaced.
    unsafe {
        // If the foreground group still exists, it is our own, or that of a shell that has put us in the background.
        let holder = libc::tcgetpgrp(libc::STDIN_FILENO);
        if holder > 0 && libc::killpg(holder, 0) != 0 {
            libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            libc::tcsetpgrp(libc::STDIN_FILENO, libc::getpgrp());
        }
    }
}
