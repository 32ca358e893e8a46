//! The sandbox's network: a loopback device, and on it the sockets that the gateway will serve from outside.

use std::net::{IpAddr, Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, recv, send, socket, socket_with};

use super::channel;
use super::publish::OpenSocket;

const DNS_PORT: u16 = 53;

/// Returns the sockets in the order that `SandboxPlan` describes, and the channel for [`serve_sockets`].
pub(super) fn open(ports: &[u16]) -> Result<(Vec<OwnedFd>, UnixStream)> {
    bring_up_loopback()?;
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(OwnedFd::from);
    let hosts = ports.iter().copied().map(listen).collect::<Result<Vec<_>, _>>()?;
    let (inside, outside) = UnixStream::pair()?;
    let own = [listen(0)?, UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS_PORT))?.into(), outside.into()];
    Ok((own.into_iter().chain(hosts).collect(), inside))
}

/// Runs in the sandbox until the gateway closes the channel. A socket stays in the network in which it was made, so the
/// gateway can connect it to a guest's server.
pub(super) fn serve_sockets(requests: &UnixStream) -> Result<()> {
    loop {
        let (address, _): (IpAddr, _) = channel::receive(requests)?;
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let opened = socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None).ok();
        channel::send(requests, &(), opened.as_ref().map(AsFd::as_fd).as_slice())?;
    }
}

/// The gateway's end of [`serve_sockets`].
pub(super) fn socket_opener(requests: UnixStream) -> OpenSocket {
    let requests = Mutex::new(requests);
    Arc::new(move |address| {
        let requests = requests.lock().unwrap_or_else(PoisonError::into_inner);
        channel::send(&requests, &address, &[])?;
        let ((), mut sockets) = channel::receive::<()>(&requests)?;
        sockets.pop().context("the sandbox gave no socket")
    })
}

/// Sends one netlink request: an `nlmsghdr` and an `ifinfomsg`. The response's error code follows its own header.
fn bring_up_loopback() -> Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    let (flags, up) = ((libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16, (libc::IFF_UP as u32).to_ne_bytes());
    let header = [&32u32.to_ne_bytes()[..], &libc::RTM_NEWLINK.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]].concat();
    let link = [[0; 4], LOOPBACK_INDEX.to_ne_bytes(), up, up].concat();
    let (kernel, mut response) = (socket(AddressFamily::NETLINK, SocketType::RAW, None)?, [0xff; 64]);
    send(&kernel, &[header, link].concat(), SendFlags::empty())?;
    recv(&kernel, &mut response, RecvFlags::empty())?;
    ensure!(response[16..20] == [0; 4], "the kernel would not bring the loopback device up");
    Ok(())
}
