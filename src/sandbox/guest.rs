//! Starts the guest's command, with or without isolation, forwards signals to it, and waits for it to exit.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::PathBuf;

use anyhow::Result;
use rustix::process::Pid;

use super::process::{command_of, exit_code, not_started, send_signal};
use super::signals::Signals;

/// Which of the host's paths are hidden from a guest, and which stay visible beneath them.
pub struct Sight {
    pub hide: Vec<PathBuf>,
    pub expose: Vec<PathBuf>,
}

/// The environment in which the command will run, with the sockets that the gateway must serve there.
pub struct Guest {
    pub guest_port: TcpListener,
    pub name_server: Option<UdpSocket>,
    /// Listeners for programs that connect to a host directly, without using the proxy.
    pub hosts: Vec<TcpListener>,
    #[cfg(target_os = "linux")]
    sandbox: Option<super::isolated::Sandbox>,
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

    /// `ports` are those on which the guest may connect to a host directly, without using the proxy.
    #[cfg(target_os = "linux")]
    pub fn isolated(Sight { hide, expose }: Sight, folder: &std::path::Path, ports: Vec<u16>) -> Result<Self> {
        use anyhow::Context;

        let [hide, expose] = [hide, expose].map(|paths| paths.into_iter().map(OsString::from).collect());
        let plan = super::channel::Plan { hide, expose, folder: folder.into(), ports };
        let (sandbox, sockets) = super::isolated::Sandbox::create(&plan)?;
        let mut sockets = sockets.into_iter();
        Ok(Self {
            guest_port: sockets.next().context("the sandbox gave no socket")?.into(),
            name_server: sockets.next().map(Into::into),
            hosts: sockets.map(Into::into).collect(),
            sandbox: Some(sandbox),
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn isolated(_: Sight, _: &std::path::Path, _: Vec<u16>) -> Result<Self> {
        anyhow::bail!("isolation needs Linux namespaces")
    }

    /// Returns the status to exit with.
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
