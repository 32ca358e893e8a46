//! TLS on the guest and admin ports.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use arc_swap::ArcSwap;
use axum::serve::Listener;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::certificate::{Certificate, PortKind};
use super::graceful_listener::GracefulListener;
use crate::audit::Metrics;
use crate::config::Config;
use crate::doors::{AcceptedSocket, TLS_HANDSHAKE};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const NOT_TLS_RESPONSE: &[u8] = b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\n\
    Content-Length: 36\r\n\r\nThis port speaks TLS: use https://.\n";

/// A port's TLS setting: plain HTTP, or a certificate that a reload can replace.
#[derive(Clone)]
pub(super) struct PortTls {
    port: PortKind,
    certificate: Option<Arc<ArcSwap<Certificate>>>,
}

impl PortTls {
    pub fn plain(port: PortKind) -> Self {
        Self { port, certificate: None }
    }

    pub fn load(port: PortKind, config: &Config) -> Result<Self> {
        let certificate = Certificate::load(port, config)?;
        Ok(Self { port, certificate: certificate.map(|loaded| ArcSwap::from_pointee(loaded).into()) })
    }

    /// Guests hold URLs with the port's scheme, and a half-written file must not turn TLS off.
    pub fn check_scheme_unchanged(&self, config: &Config) -> Result<()> {
        let stays = self.certificate.is_some() == self.port.files(config).is_some();
        ensure!(stays, "adding or removing `tls.{}` takes a restart", self.port.name());
        Ok(())
    }

    /// Open connections keep the certificate that they began with.
    pub fn renew(&self, config: &Config) -> Result<()> {
        if let Some((current, renewed)) = self.certificate.as_ref().zip(Certificate::load(self.port, config)?) {
            current.store(renewed.into());
        }
        Ok(())
    }

    pub fn report(&self, metrics: &Metrics) {
        let Some(certificate) = self.certificate.as_ref().map(|current| current.load()) else { return };
        let port = self.port.name();
        metrics.certificate_expiry.with_label_values(&[port]).set(certificate.validity.until.as_second());
        if let Some(error) = certificate.problem() {
            tracing::warn!(port, error, "clients may refuse this certificate");
        }
    }

    pub async fn accept(&self, socket: TcpStream) -> Option<AcceptedSocket> {
        let Some(certificate) = &self.certificate else { return Some(AcceptedSocket::Left(socket)) };
        let handshake = Box::pin(handshake(certificate.load().server.clone().into(), socket));
        let done = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await.ok()?;
        done.inspect_err(|error| tracing::debug!(port = self.port.name(), %error, "a TLS handshake failed")).ok()
    }
}

async fn handshake(acceptor: TlsAcceptor, mut socket: TcpStream) -> std::io::Result<AcceptedSocket> {
    let mut first = [0];
    if socket.peek(&mut first).await? == 1 && first[0] != TLS_HANDSHAKE {
        socket.write_all(NOT_TLS_RESPONSE).await?;
        socket.shutdown().await?;
        // Closing with the request unread would reset the connection before the client reads the response.
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?;
        return Err(std::io::Error::other("the client spoke plain HTTP"));
    }
    Ok(AcceptedSocket::Right(acceptor.accept(socket).await?.into()))
}

/// A listener for axum. Handshakes run concurrently, so that a stalled client delays no other.
pub(super) struct TlsListener {
    listener: GracefulListener,
    tls: PortTls,
    handshakes: JoinSet<Option<(AcceptedSocket, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(listener: GracefulListener, tls: PortTls) -> Self {
        Self { listener, tls, handshakes: JoinSet::new() }
    }
}

impl Listener for TlsListener {
    type Io = AcceptedSocket;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (AcceptedSocket, SocketAddr) {
        loop {
            tokio::select! {
                (socket, peer) = Listener::accept(&mut self.listener) => {
                    socket.set_nodelay(true).ok();
                    let tls = self.tls.clone();
                    self.handshakes.spawn(async move { Some((tls.accept(socket).await?, peer)) });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(accepted)) = ended {
                        return accepted;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
