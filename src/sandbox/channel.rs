//! The messages that the gateway sends to the sandbox's first process over a Unix socket: `SandboxPlan`, then
//! `StartCommand`.

use std::ffi::OsString;
use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Result, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::mount_policy::MountPolicy;

/// The kernel's limit on file descriptors in one message.
const MAX_DESCRIPTORS: usize = 253;

/// This is sent with an inotify instance, if the user has one left.
///
/// The reply carries the sockets, in this order: the guest port, the name server, a channel on which to ask for more
/// sockets, and one for each of `ports`.
#[derive(Serialize, Deserialize)]
pub(super) struct SandboxPlan {
    pub policy: MountPolicy,
    /// The folder for the sandbox's own files.
    pub folder: OsString,
    pub ports: Vec<u16>,
}

/// This is sent with the descriptor of standard input. Each byte after it is the number of a signal to forward.
#[derive(Serialize, Deserialize)]
pub(super) struct StartCommand {
    pub command: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
}

pub(super) fn send(mut channel: &UnixStream, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> Result<()> {
    let (text, mut space) = (serde_json::to_vec(message)?, control_buffer());
    let mut control = SendAncillaryBuffer::new(&mut space);
    ensure!(control.push(SendAncillaryMessage::ScmRights(descriptors)), "too many different ports are allowed");
    sendmsg(channel, &[IoSlice::new(&text.len().to_ne_bytes())], &mut control, SendFlags::NOSIGNAL)?;
    Ok(channel.write_all(&text)?)
}

pub(super) fn receive<T: DeserializeOwned>(mut channel: &UnixStream) -> Result<(T, Vec<OwnedFd>)> {
    let (mut length, mut space) = (0usize.to_ne_bytes(), control_buffer());
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::WAITALL;
    let received = recvmsg(channel, &mut [IoSliceMut::new(&mut length)], &mut control, flags)?;
    ensure!(received.bytes == length.len(), "the other process has exited");
    let descriptors = control.drain().flat_map(|message| match message {
        RecvAncillaryMessage::ScmRights(descriptors) => descriptors.collect(),
        _ => Vec::new(),
    });
    let (descriptors, mut text) = (descriptors.collect(), vec![0; usize::from_ne_bytes(length)]);
    channel.read_exact(&mut text)?;
    Ok((serde_json::from_slice(&text)?, descriptors))
}

fn control_buffer() -> Vec<MaybeUninit<u8>> {
    vec![MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))]
}
