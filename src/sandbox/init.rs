//! The two processes between the gateway and the command. Each is this program under another name, with the channel
//! as its standard input. The first creates the namespaces; only its child is in the new PID namespace.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};

use super::channel::{self, SandboxPlan, StartCommand};
use super::process::{build_command, exit_code, report_spawn_error, send_signal};
use super::signals::FORWARDED_SIGNALS;
use super::{confine, mounts, network, remount, write_rules};

pub(super) const FIRST_STAGE: &str = "keyhatch-sandbox";
const SECOND_STAGE: &str = "keyhatch-init";

/// `None` if this process is neither stage.
pub fn run_as_stage() -> Option<ExitCode> {
    let stage = match std::env::args_os().next()?.to_str()? {
        FIRST_STAGE => first_stage,
        SECOND_STAGE => second_stage,
        _ => return None,
    };
    let channel = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().ok()?);
    Some(stage(&channel).map_or_else(
        |error| {
            channel::send(&channel, &Err::<(), _>(format!("{error:#}")), &[]).ok();
            ExitCode::FAILURE
        },
        ExitCode::from,
    ))
}

fn first_stage(channel: &UnixStream) -> Result<u8> {
    // Ignore these signals: they reach the whole process group, and the command handles them.
    for signal in FORWARDED_SIGNALS {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)))?;
    }
    if let Err(error) = confine::enter_namespaces() {
        // Closing with the plan unread would reset the channel, and lose the reason.
        channel::receive::<SandboxPlan>(channel)?;
        return Err(error);
    }
    Ok(exit_code(Command::new("/proc/self/exe").arg0(SECOND_STAGE).status()?))
}

fn second_stage(channel: &UnixStream) -> Result<u8> {
    let (plan, mut file_events): (SandboxPlan, _) = channel::receive(channel)?;
    let mut early = signal_hook::iterator::Signals::new(FORWARDED_SIGNALS)?;
    super::system_files::cover(plan.folder.as_ref())?;
    mounts::set_up(&plan)?;
    let (sockets, socket_requests) = network::open(&plan.ports).context("cannot set its network up")?;
    remount::start(&plan, file_events.pop()).context("cannot watch its mounts")?;
    confine::drop_privileges().context("cannot confine it")?;
    write_rules::enforce(&plan.policy)?;
    channel::send(channel, &Ok::<(), String>(()), &sockets.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    drop(sockets);
    std::thread::spawn(move || network::serve_sockets(&socket_requests));

    let (StartCommand { command, env }, mut stdin) = channel::receive(channel)?;
    let guest = match build_command(&command, env).stdin(stdin.pop().context("no standard input came")?).spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return Ok(report_spawn_error(&command, &error)),
    };
    // Forward keyboard signals that reached the process group before the command was in it.
    early.pending().for_each(|signal| send_signal(guest, signal));
    drop(early);
    let mut signals = channel.try_clone()?;
    std::thread::spawn(move || {
        let mut signal = [0];
        while signals.read_exact(&mut signal).is_ok() {
            send_signal(guest, signal[0].into());
        }
        // The gateway has exited. When this process exits, the kernel kills all others in the namespace.
        std::process::exit(1);
    });
    // As PID 1 of the namespace, this process also has to reap orphans.
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == guest => return Ok(exit_code(ExitStatus::from_raw(status.as_raw()))),
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
