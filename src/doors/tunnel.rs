//! Serving a tunnel: reads the TLS ClientHello, if any, and then passes the bytes through or intercepts the requests.

use std::pin::pin;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use super::copy::copy_until_eof;
use super::request_head::HEAD_TIMEOUT;
use super::revocable_stream::RevocableStream;
use super::socket::{AcceptedSocket, GuestSocket, tcp_stream};
use super::tunnel_state::{InterceptedTunnel, Tunnel, misdirected};
use super::{GuestPort, Shutdown, other_protocol, wait_for_shutdown};
use crate::gateway::{CallContext, Gateway};
use crate::model::host::{Origin, canonical_host, literal_address};
use crate::model::record::Door;
use crate::policy::{self, ConnectDecision, Permit};

/// The first byte that a TLS client sends.
pub const TLS_HANDSHAKE: u8 = 0x16;
const MAX_CLIENT_HELLO_BYTES: usize = 64 * 1024;

enum ClientPreface {
    Plain,
    Tls { server_name: Option<String> },
}

impl Tunnel {
    /// `buffered` holds the bytes that were already read from `socket`.
    pub async fn serve(
        mut self,
        gateway: &Arc<Gateway>,
        (mut socket, buffered): (AcceptedSocket, Bytes),
        shutdown: &Shutdown,
    ) -> Option<()> {
        let mut buffered = BytesMut::from(buffered);
        let preface = tokio::time::timeout(HEAD_TIMEOUT, read_preface(&mut socket, &mut buffered)).await.ok()??;
        let dialled = || tcp_stream(&socket).local_addr().ok().map(|address| address.ip().to_string().into());
        if matches!(preface, ClientPreface::Plain) && other_protocol::is_other_protocol(&buffered) {
            let origin = Origin { tls: true, host: self.host.clone().or_else(dialled)?, port: self.port };
            gateway.refuse_connect(&self.caller, &origin, other_protocol::refusal()).await;
            return Box::pin(other_protocol::close(socket, &buffered)).await;
        }
        let (mut server, mut is_misdirected) = (None, false);
        if let ClientPreface::Tls { server_name } = preface {
            let named: Option<Arc<str>> = server_name.map(|name| canonical_host(&name).unwrap_or_default().into());
            let host = self.host.clone().or(named.clone()).or_else(dialled)?;
            let origin = Origin { tls: true, host: host.clone(), port: self.port };
            is_misdirected = named.as_ref().is_some_and(|named| *named != host);
            let mut context = gateway.context_for(Door::Proxy, self.caller.clone());
            let decision =
                gateway.decide_connect(&mut context, &origin, pin!(wait_for_shutdown(shutdown))).await.ok()?;
            if let ConnectDecision::Tunnel(permit) = decision {
                // Without SNI, a server that hosts several names would pick one itself, perhaps not the allowed one.
                is_misdirected |= named.is_none() && literal_address(&host).is_none();
                if !is_misdirected {
                    return self.serve_passthrough(gateway, context, &permit, socket, buffered).await;
                }
            }
            if is_misdirected {
                gateway.refuse_connect(&self.caller, &origin, misdirected()).await;
            }
            (server, self.host) = (Some(gateway.ca.server_config(&host).ok()?), Some(host));
        }

        let (caller, (socket, guard)) = (self.caller.clone(), RevocableStream::new(buffered.freeze(), socket));
        let inside = Some(InterceptedTunnel { tunnel: self, tls: server.is_some(), is_misdirected });
        let port = GuestPort::new(gateway.clone(), inside, shutdown.clone());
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
        let revoke_when_due = async {
            gateway.tokens.wait_until_revoked_or_expired(&caller.claims, |_| true).await;
            drop(guard);
            std::future::pending().await
        };
        tokio::select! { biased; ended = intercept => ended, never = revoke_when_due => never }
    }

    async fn serve_passthrough(
        &self,
        gateway: &Gateway,
        context: CallContext,
        permit: &Permit,
        guest: AcceptedSocket,
        hello: BytesMut,
    ) -> Option<()> {
        let (claims, origin) = (&self.caller.claims, &permit.request().origin);
        let pass = async {
            let (mut upstream, _call) = Box::pin(gateway.open_tunnel(context, permit)).await.ok()?;
            upstream.write_all_buf(&mut hello.freeze()).await.ok()?;
            let ((from_guest, to_guest), (from_upstream, to_upstream)) = (tokio::io::split(guest), upstream.split());
            tokio::try_join!(copy_until_eof(from_guest, to_upstream), copy_until_eof(from_upstream, to_guest))
                .ok()
                .map(drop)
        };
        let is_allowed =
            |authority: &_| matches!(policy::decide_connect(authority, claims, origin), Ok(ConnectDecision::Tunnel(_)));
        let revoked = gateway.tokens.wait_until_revoked_or_expired(claims, is_allowed);
        tokio::select! { biased; () = revoked => None, ended = pass => ended }
    }
}

/// Detects TLS and reads its server name. Everything read is kept in `buffered`, so that it can be replayed.
async fn read_preface(socket: &mut AcceptedSocket, buffered: &mut BytesMut) -> Option<ClientPreface> {
    let (mut acceptor, mut fed) = (Box::<Acceptor>::default(), 0);
    while buffered.len() <= MAX_CLIENT_HELLO_BYTES {
        if fed == buffered.len() {
            buffered.reserve(2048);
            socket.read_buf(buffered).await.ok().filter(|length| *length > 0)?;
        }
        if buffered[0] != TLS_HANDSHAKE {
            return Some(ClientPreface::Plain);
        }
        fed += acceptor.read_tls(&mut &buffered[fed..]).ok().filter(|length| *length > 0)?;
        if let Some(accepted) = acceptor.accept().ok()? {
            return Some(ClientPreface::Tls { server_name: accepted.client_hello().server_name().map(String::from) });
        }
    }
    None
}
