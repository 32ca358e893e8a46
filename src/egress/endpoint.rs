//! Opens pooled connections to an endpoint (one vetted address with one server name) through pingora's connector.

use std::hash::{BuildHasher, RandomState};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fmt, io};

use pingora_core::ErrorType;
use pingora_core::connectors::http::v2::Connector;
use pingora_core::protocols::http::client::HttpSession;
use pingora_core::protocols::http::v1::client::HttpSession as Http1Session;
use pingora_core::protocols::l4::socket::SocketAddr;
use pingora_core::protocols::{ALPN, Stream};
use pingora_core::upstreams::peer::{self, PeerOptions};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::dial_path::{ConnectError, DialPath};
use super::http2::Http2Limits;
use crate::model::host::Origin;
use crate::policy::Tenant;
use crate::protocol::StreamAdapter;

/// Shared by all endpoints that trust the same roots.
pub(super) struct PingoraConnectors {
    /// Pools HTTP/2 connections. Its transport pools the HTTP/1.1 ones.
    pub http: Connector,
    /// Used for a server name with an underscore, which pingora would verify as if it were a hyphen.
    pub tls: TlsConnector,
}

pub(super) struct Endpoint {
    pub dial_path: Arc<DialPath>,
    pub origin: Origin,
    /// The value of the `Host` header.
    pub host: Option<http::HeaderValue>,
    pub connectors: Arc<PingoraConnectors>,
    pub timeout: Duration,
    address: SocketAddr,
    any_version: PeerOptions,
    http1_only: PeerOptions,
    /// Hashes pool keys. Each endpoint has its own seed, so that endpoints never share a pooled connection.
    hasher: RandomState,
    unshared_connections: AtomicU64,
}

/// An endpoint together with one tenant's pool key, which is what pingora's connector takes.
#[derive(Clone)]
pub(super) struct Peer {
    pub endpoint: Arc<Endpoint>,
    pub is_pooled: bool,
    pub http2: Http2Limits,
    key: u64,
    is_http1_only: bool,
}

impl Endpoint {
    pub fn new(dial_path: DialPath, origin: &Origin, timeout: Duration, connectors: Arc<PingoraConnectors>) -> Self {
        let dial_path = Arc::new(dial_path);
        let mut http1_only = PeerOptions::new();
        http1_only.custom_l4 = Some(dial_path.clone());
        let mut any_version = http1_only.clone();
        any_version.alpn = ALPN::H2H1;
        Self {
            address: dial_path.first_hop.get().into(),
            host: origin.authority().try_into().ok(),
            origin: origin.clone(),
            hasher: RandomState::new(),
            unshared_connections: 0.into(),
            dial_path,
            connectors,
            any_version,
            http1_only,
            timeout,
        }
    }

    /// With no `tenant`, the connection is new, and is closed after one request.
    pub fn peer(self: Arc<Self>, tenant: Option<&Tenant>, http2: Http2Limits, is_upgrade: bool) -> Peer {
        let key = match tenant {
            Some(tenant) => self.hasher.hash_one((tenant, http2)),
            None => self.hasher.hash_one(self.unshared_connections.fetch_add(1, Ordering::Relaxed)),
        };
        let is_http1_only = is_upgrade || !self.has_pingora_tls();
        Peer { endpoint: self, is_pooled: tenant.is_some(), http2, key, is_http1_only }
    }

    pub async fn connect(&self, peer: &Peer) -> Result<HttpSession, ConnectError> {
        let connector = &self.connectors.http;
        let mut stream = connector.transport().new_stream(peer).await.map_err(|error| connect_error(&error))?;
        if self.origin.tls && !self.has_pingora_tls() {
            stream = self.handshake(stream).await?;
        }
        if stream.selected_alpn_proto() != Some(ALPN::H2) {
            return Ok(HttpSession::H1(Http1Session::new(stream)));
        }
        let aborted = || ConnectError::Address(io::ErrorKind::ConnectionAborted);
        let connection = peer.http2.handshake(stream).await.map_err(|_| aborted())?;
        let session = connection.spawn_stream().await.ok().flatten().ok_or_else(aborted)?;
        if connection.more_streams_allowed() {
            connector.in_use_pool().insert(peer.key, connection);
        }
        Ok(HttpSession::H2(session))
    }

    /// Opens a plain TCP connection, for a tunnel.
    pub async fn open_tcp(self: Arc<Self>) -> Result<TcpStream, ConnectError> {
        tokio::time::timeout(self.timeout, self.dial_path.open()).await.unwrap_or(Err(ConnectError::Timeout))
    }

    /// Whether pingora can do the TLS handshake. It rewrites an underscore, and skips verification for an empty name.
    fn has_pingora_tls(&self) -> bool {
        self.origin.tls && !self.server_name().is_empty() && !self.server_name().contains('_')
    }

    fn server_name(&self) -> &str {
        self.origin.host.trim_matches(['[', ']'])
    }

    async fn handshake(&self, stream: Stream) -> Result<Stream, ConnectError> {
        let failed = |error: &dyn fmt::Display| ConnectError::Tls(error.to_string());
        let (name, id) = (ServerName::try_from(self.server_name().to_string()).map_err(|e| failed(&e))?, stream.id());
        Ok(StreamAdapter::plain(self.connectors.tls.connect(name, stream).await.map_err(|error| failed(&error))?, id))
    }
}

fn connect_error(error: &pingora_core::Error) -> ConnectError {
    if let Some(own) = error.root_cause().downcast_ref::<ConnectError>() {
        return own.clone();
    }
    match error.etype {
        ErrorType::TLSHandshakeFailure | ErrorType::InvalidCert => {
            ConnectError::Tls(error.context.as_ref().map_or("no reason was given", |context| context.as_str()).into())
        }
        _ => ConnectError::Address(io::ErrorKind::ConnectionAborted),
    }
}

impl peer::Peer for Peer {
    fn address(&self) -> &SocketAddr {
        &self.endpoint.address
    }

    fn tls(&self) -> bool {
        self.endpoint.has_pingora_tls()
    }

    fn sni(&self) -> &str {
        self.endpoint.server_name()
    }

    fn reuse_hash(&self) -> u64 {
        self.key
    }

    fn get_peer_options(&self) -> Option<&PeerOptions> {
        Some(if self.is_http1_only { &self.endpoint.http1_only } else { &self.endpoint.any_version })
    }

    /// The pool key already identifies the address, and checking the socket would cost a system call for each request.
    fn matches_fd<V: AsRawFd>(&self, _: V) -> bool {
        true
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.origin.fmt(f)
    }
}
