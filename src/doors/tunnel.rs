//! What a guest says once it believes that it has reached a host: passed on unseen, or answered here.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use super::leash::Leashed;
use super::pour::pour;
use super::socket::{GuestSocket, Link, tcp_of};
use super::{HEAD_TIMEOUT, Port, Shutdown};
use crate::gateway::{Gateway, Seat};
use crate::model::host::{Origin, canonical_host, literal_address};
use crate::model::refusal::Refusal;
use crate::policy::{self, Caller, Permit, Reach};
use crate::wire::Code;

/// The first byte that a TLS client sends.
pub const TLS_HANDSHAKE: u8 = 0x16;
const LONGEST_HELLO: usize = 64 * 1024;

pub(super) struct Tunnel {
    pub caller: Arc<Caller>,
    /// The target of the `CONNECT`. With none, the guest dialled the gateway unawares, and names its host later.
    pub host: Option<Arc<str>>,
    pub port: u16,
    pub _seat: Seat,
}

/// What each request in an intercepted tunnel is held to.
pub(super) struct Inside {
    pub tunnel: Tunnel,
    pub tls: bool,
    pub is_misdirected: bool,
}

enum Greeting {
    Plain,
    Tls { server_name: Option<String> },
}

impl Tunnel {
    /// `early` is what has been read from `socket` already.
    pub async fn serve(
        mut self,
        gateway: &Arc<Gateway>,
        (mut socket, early): (Link, Bytes),
        shutdown: &Shutdown,
    ) -> Option<()> {
        let mut early = BytesMut::from(early);
        let greeting = tokio::time::timeout(HEAD_TIMEOUT, read_greeting(&mut socket, &mut early)).await.ok()??;
        let (mut server, mut is_misdirected) = (None, false);
        if let Greeting::Tls { server_name } = greeting {
            let named: Option<Arc<str>> = server_name.map(|name| canonical_host(&name).unwrap_or_default().into());
            let dialled = || tcp_of(&socket).local_addr().ok().map(|address| address.ip().to_string().into());
            let host = self.host.clone().or(named.clone()).or_else(dialled)?;
            let origin = Origin { tls: true, host: host.clone(), port: self.port };
            is_misdirected = named.as_ref().is_some_and(|named| *named != host);
            if let Reach::Tunnel(permit) = gateway.reach(&self.caller, &origin).await.ok()? {
                // With no name, a server that has many would choose for itself.
                is_misdirected |= named.is_none() && literal_address(&host).is_none();
                if !is_misdirected {
                    return self.pass_unseen(gateway, &permit, socket, early).await;
                }
            }
            if is_misdirected {
                gateway.refuse_origin(&self.caller, &origin, misdirected()).await;
            }
            (server, self.host) = (Some(gateway.ca.server(&host).ok()?), Some(host));
        }

        let (caller, (socket, leash)) = (self.caller.clone(), Leashed::new(early.freeze(), socket));
        let inside = Some(Inside { tunnel: self, tls: server.is_some(), is_misdirected });
        let port = Port::new(gateway.clone(), inside, shutdown.clone());
        let intercept = async {
            let (socket, speaks_http2) = match server {
                None => (Either::Left(socket), false),
                Some(server) => {
                    let accepted = tokio::time::timeout(HEAD_TIMEOUT, TlsAcceptor::from(server).accept(socket));
                    let tls = Box::new(Box::pin(accepted).await.ok()?.ok()?);
                    let speaks_http2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
                    (Either::Right(tls), speaks_http2)
                }
            };
            match speaks_http2 {
                true => Box::pin(port.serve_http2(GuestSocket::Right(socket))).await,
                false => drop(Box::pin(port.serve_http1(GuestSocket::Right(socket))).await),
            }
            Some(())
        };
        let hold_leash = async {
            gateway.lapse(&caller.claims, |_| true).await;
            drop(leash);
            std::future::pending().await
        };
        tokio::select! { biased; ended = intercept => ended, never = hold_leash => never }
    }

    async fn pass_unseen(&self, gateway: &Gateway, permit: &Permit, guest: Link, hello: BytesMut) -> Option<()> {
        let (claims, origin) = (&self.caller.claims, &permit.request().origin);
        let pass = async {
            let (mut upstream, _call) = Box::pin(gateway.tunnel(&self.caller, permit)).await.ok()?;
            upstream.write_all_buf(&mut hello.freeze()).await.ok()?;
            let ((from_guest, to_guest), (from_upstream, to_upstream)) = (tokio::io::split(guest), upstream.split());
            tokio::try_join!(pour(from_guest, to_upstream), pour(from_upstream, to_guest)).ok().map(drop)
        };
        let is_allowed = |authority: &_| matches!(policy::reach(authority, claims, origin), Ok(Reach::Tunnel(_)));
        tokio::select! { biased; () = gateway.lapse(claims, is_allowed) => None, ended = pass => ended }
    }
}

pub(super) fn misdirected() -> Refusal {
    let message = "the `CONNECT` target, the TLS server name and `Host` do not name the same host";
    Refusal::new(Code::Misdirected, message, "Open a connection of its own for each host.")
}

/// Leaves all that it reads in `early`.
async fn read_greeting(socket: &mut Link, early: &mut BytesMut) -> Option<Greeting> {
    let (mut acceptor, mut fed) = (Box::<Acceptor>::default(), 0);
    while early.len() <= LONGEST_HELLO {
        if fed == early.len() {
            early.reserve(2048);
            socket.read_buf(early).await.ok().filter(|length| *length > 0)?;
        }
        if early[0] != TLS_HANDSHAKE {
            return Some(Greeting::Plain);
        }
        fed += acceptor.read_tls(&mut &early[fed..]).ok().filter(|length| *length > 0)?;
        if let Some(accepted) = acceptor.accept().ok()? {
            return Some(Greeting::Tls { server_name: accepted.client_hello().server_name().map(String::from) });
        }
    }
    None
}
