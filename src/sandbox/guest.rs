//! Starts the guest's command, with or without isolation, forwards signals to it, and waits for it to exit.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::Path;

use anyhow::Result;
use rustix::process::Pid;

use super::mount_policy::MountPolicy;
use super::process::{build_command, exit_code, report_spawn_error, send_signal};
use super::publish::OpenSocket;
use super::signals::SignalForwarder;

/// The environment in which the command will run, with the sockets that the gateway must serve there.
pub struct Guest {
    pub guest_port: TcpListener,
    pub name_server: Option<UdpSocket>,
    /// Listeners for programs that connect to a host directly, without using the proxy.
    pub transparent_listeners: Vec<TcpListener>,
    pub open_socket: Option<OpenSocket>,
    #[cfg(target_os = "linux")]
    sandbox: Option<super::launcher::Sandbox>,
}

impl Guest {
    pub fn without_isolation() -> Result<Self> {
        Ok(Self {
            guest_port: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            name_server: None,
            transparent_listeners: Vec::new(),
            open_socket: None,
            #[cfg(target_os = "linux")]
            sandbox: None,
        })
    }

    /// Returns the status to exit with.
    pub fn run(
        self,
        command: Vec<OsString>,
        env: Vec<(OsString, OsString)>,
        mut signals: SignalForwarder,
    ) -> Result<u8> {
        if let Some(status) = signals.exit_status() {
            return Ok(status);
        }
        #[cfg(target_os = "linux")]
        if let Some(sandbox) = self.sandbox {
            return sandbox.run(command, env, |pass| signals.forward(pass));
        }
        let mut child = match build_command(&command, env).spawn() {
            Ok(child) => child,
            Err(error) => return Ok(report_spawn_error(&command, &error)),
        };
        let pid = Pid::from_child(&child);
        signals.forward(Box::new(move |signal| send_signal(pid, signal)));
        Ok(exit_code(child.wait()?))
    }
}

/// A sandbox that other processes make while this one goes on. Only [`Self::wait`] reports a failure.
pub struct PendingGuest {
    #[cfg(target_os = "linux")]
    sandbox: Result<super::launcher::Sandbox>,
}

#[cfg(target_os = "linux")]
impl PendingGuest {
    pub fn start() -> Self {
        Self { sandbox: super::launcher::Sandbox::spawn() }
    }

    /// `ports` are those on which the guest may connect to a host directly, without using the proxy.
    pub fn send_plan(&self, policy: MountPolicy, folder: &Path, ports: Vec<u16>) {
        if let Ok(sandbox) = &self.sandbox {
            sandbox.send_plan(&super::channel::SandboxPlan { policy, folder: folder.into(), ports });
        }
    }

    /// Call it after [`Self::send_plan`].
    pub fn wait(self) -> Result<Guest> {
        use anyhow::Context;

        let sandbox = self.sandbox?;
        let mut sockets = sandbox.wait_until_ready()?.into_iter();
        Ok(Guest {
            guest_port: sockets.next().context("the sandbox gave no socket")?.into(),
            name_server: sockets.next().map(Into::into),
            open_socket: sockets.next().map(|requests| super::network::socket_opener(requests.into())),
            transparent_listeners: sockets.map(Into::into).collect(),
            sandbox: Some(sandbox),
        })
    }
}

#[cfg(not(target_os = "linux"))]
impl PendingGuest {
    pub fn start() -> Self {
        Self {}
    }

    pub fn send_plan(&self, _: MountPolicy, _: &Path, _: Vec<u16>) {}

    pub fn wait(self) -> Result<Guest> {
        anyhow::bail!("isolation needs Linux namespaces")
    }
}
