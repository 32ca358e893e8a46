//! Starts the guest's command, with or without isolation, forwards signals to it, and waits for it to exit.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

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

    /// `ports` are those on which the guest may connect to a host directly, without using the proxy.
    #[cfg(target_os = "linux")]
    pub fn isolated(policy: MountPolicy, folder: &std::path::Path, ports: Vec<u16>) -> Result<Self> {
        use anyhow::Context;

        let plan = super::channel::SandboxPlan { policy, folder: folder.into(), ports };
        let (sandbox, sockets) = super::launcher::Sandbox::create(&plan)?;
        let mut sockets = sockets.into_iter();
        Ok(Self {
            guest_port: sockets.next().context("the sandbox gave no socket")?.into(),
            name_server: sockets.next().map(Into::into),
            open_socket: sockets.next().map(|requests| super::network::socket_opener(requests.into())),
            transparent_listeners: sockets.map(Into::into).collect(),
            sandbox: Some(sandbox),
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn isolated(_: MountPolicy, _: &std::path::Path, _: Vec<u16>) -> Result<Self> {
        anyhow::bail!("isolation needs Linux namespaces")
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
