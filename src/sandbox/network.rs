//! The sandbox's network: a loopback device, and on it the sockets that the gateway will serve from outside.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;

use anyhow::{Result, ensure};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};

const DNS_PORT: u16 = 53;

/// Returns the sockets in the order that `SandboxPlan` describes.
pub(super) fn open(ports: &[u16]) -> Result<Vec<OwnedFd>> {
    bring_up_loopback()?;
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(OwnedFd::from);
    let hosts = ports.iter().copied().map(listen).collect::<Result<Vec<_>, _>>()?;
    Ok([listen(0)?, UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS_PORT))?.into()].into_iter().chain(hosts).collect())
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
