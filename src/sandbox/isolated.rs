//! The sandbox, seen from the gateway's process.

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result, anyhow};

use super::channel::{self, Plan, Start};
use super::guest::exit_code;
use super::init::FIRST_STAGE;
use super::{Guest, Sight};

pub(super) struct Sandbox {
    first_stage: Child,
    /// When this closes, the sandbox ends, and every process in it.
    channel: UnixStream,
}

impl Guest {
    /// `ports` are those on which guests may dial a host themselves.
    pub fn isolated(Sight { hide, expose }: Sight, folder: &Path, ports: Vec<u16>) -> Result<Self> {
        let (channel, far_end) = UnixStream::pair()?;
        let first_stage =
            Command::new("/proc/self/exe").arg0(FIRST_STAGE).env_clear().stdin(OwnedFd::from(far_end)).spawn()?;
        let [hide, expose] = [hide, expose].map(|paths| paths.into_iter().map(OsString::from).collect());
        // If the far end has gone, it has left word of why.
        channel::send(&channel, &Plan { hide, expose, folder: folder.into(), ports }, &[]).ok();
        let (made, sockets): (Result<(), String>, _) = channel::receive(&channel)?;
        made.map_err(|why| anyhow!(why))?;
        let mut sockets = sockets.into_iter();
        Ok(Self {
            guest_port: sockets.next().context("the sandbox gave no socket")?.into(),
            name_server: sockets.next().map(Into::into),
            hosts: sockets.map(Into::into).collect(),
            sandbox: Some(Sandbox { first_stage, channel }),
        })
    }
}

impl Sandbox {
    pub fn run(
        mut self,
        command: Vec<OsString>,
        env: Vec<(OsString, OsString)>,
        pass_signals: impl FnOnce(Box<dyn Fn(i32) + Send>),
    ) -> Result<u8> {
        channel::send(&self.channel, &Start { command, env }, &[std::io::stdin().as_fd()])?;
        let channel = self.channel.try_clone()?;
        pass_signals(Box::new(move |signal| drop((&channel).write_all(&[signal as u8]))));
        let status = self.first_stage.wait()?;
        reclaim_terminal();
        Ok(exit_code(status))
    }
}

/// A shell in the sandbox takes the terminal, and cannot give it back to a process group that it cannot see.
#[expect(unsafe_code, reason = "the terminal's process group and a signal's disposition have no safe call here")]
fn reclaim_terminal() {
    // SAFETY: none of these calls takes a pointer, and no handler is replaced.
    unsafe {
        // A holder that still exists is ourselves, or a shell that has put us in the background.
        let holder = libc::tcgetpgrp(libc::STDIN_FILENO);
        if holder > 0 && libc::killpg(holder, 0) != 0 {
            libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            libc::tcsetpgrp(libc::STDIN_FILENO, libc::getpgrp());
        }
    }
}
