//! Starting the guest's command, and standing in for it until it ends.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};

use super::Signals;

/// What of the host's files a guest sees.
pub struct Sight {
    pub hide: Vec<PathBuf>,
    pub expose: Vec<PathBuf>,
}

/// A place for the command, with the sockets that the gateway must serve there.
pub struct Guest {
    pub guest_port: TcpListener,
    pub name_server: Option<UdpSocket>,
    /// Where programs arrive that dial a host themselves.
    pub hosts: Vec<TcpListener>,
    #[cfg(target_os = "linux")]
    pub(super) sandbox: Option<super::isolated::Sandbox>,
}

impl Guest {
    pub fn on_the_host() -> Result<Self> {
        Ok(Self {
            guest_port: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            name_server: None,
            hosts: Vec::new(),
            #[cfg(target_os = "linux")]
            sandbox: None,
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn isolated(_: Sight, _: &std::path::Path, _: Vec<u16>) -> Result<Self> {
        anyhow::bail!("only Linux has the namespaces that it takes")
    }

    /// Gives the status to exit with.
    pub fn run(self, command: Vec<OsString>, env: Vec<(OsString, OsString)>, mut signals: Signals) -> Result<u8> {
        if let Some(status) = signals.exit_status() {
            return Ok(status);
        }
        #[cfg(target_os = "linux")]
        if let Some(sandbox) = self.sandbox {
            return sandbox.run(command, env, |pass| signals.pass_on(pass));
        }
        let mut child = match command_of(&command, env).spawn() {
            Ok(child) => child,
            Err(error) => return Ok(not_started(&command, &error)),
        };
        let pid = Pid::from_child(&child);
        signals.pass_on(Box::new(move |signal| send_signal(pid, signal)));
        Ok(exit_code(child.wait()?))
    }
}

pub(super) fn send_signal(pid: Pid, signal: i32) {
    Signal::from_named_raw(signal).and_then(|signal| kill_process(pid, signal).ok());
}

pub(super) fn command_of(words: &[OsString], env: Vec<(OsString, OsString)>) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1)).env_clear().envs(env);
    command
}

/// Says why, and gives the status that a shell would.
pub(super) fn not_started(words: &[OsString], error: &std::io::Error) -> u8 {
    eprintln!("keyhatch: cannot run {:?}: {error}", words.first().cloned().unwrap_or_default());
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}

pub(super) fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
