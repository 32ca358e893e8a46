//! One checked address under one server name, as a peer of pingora's connector. The connector pools its connections.

use std::hash::{BuildHasher, RandomState};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fmt, io};

use pingora_core::ErrorType;
use pingora_core::connectors::http::Connector;
use pingora_core::protocols::http::client::HttpSession;
use pingora_core::protocols::http::v1::client::HttpSession as Http1Session;
use pingora_core::protocols::l4::socket::SocketAddr;
use pingora_core::protocols::{ALPN, Stream};
use pingora_core::upstreams::peer::{self, PeerOptions};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::lease::{Lease, STREAM_WINDOW};
use super::parent::{Unreached, WayOut};
use crate::model::host::Origin;
use crate::policy::Tenant;
use crate::protocol::Adapter;

const MAX_STREAMS: usize = 64;
/// Room for every stream's window, so that a stream that is not read stalls no other. It is larger still because `h2`
/// closes a connection whose unread small frames weigh half of it.
const CONNECTION_WINDOW: u32 = 512 << 20;
/// How many pooled HTTP/2 connections may turn out to be closed, before a request has been written.
const MAX_CLOSED_CONNECTIONS: usize = 3;

/// Shared by all endpoints that trust the same roots.
pub(super) struct Connectors {
    pub http: Connector,
    /// For a name with an underscore, which pingora would verify as if it had a hyphen there.
    pub tls: TlsConnector,
}

pub(super) struct Endpoint {
    pub way: Arc<WayOut>,
    pub origin: Origin,
    /// The origin, as `Host` spells it.
    pub host: Option<http::HeaderValue>,
    pub connectors: Arc<Connectors>,
    address: SocketAddr,
    any_version: PeerOptions,
    http1_only: PeerOptions,
    timeout: Duration,
    /// Makes the keys of this endpoint's pools, and of no other's.
    hasher: RandomState,
    unshared_connections: AtomicU64,
}

/// An endpoint as one tenant uses it.
#[derive(Clone)]
pub(super) struct Peer {
    pub endpoint: Arc<Endpoint>,
    pub is_pooled: bool,
    key: u64,
    is_http1_only: bool,
}

impl Endpoint {
    pub fn new(way: WayOut, origin: &Origin, timeout: Duration, connectors: Arc<Connectors>) -> Self {
        let way = Arc::new(way);
        let mut http1_only = PeerOptions::new();
        http1_only.custom_l4 = Some(way.clone());
        http1_only.total_connection_timeout = Some(timeout);
        let mut any_version = http1_only.clone();
        any_version.alpn = ALPN::H2H1;
        any_version.max_h2_streams = MAX_STREAMS;
        any_version.h2_stream_window_size = Some(STREAM_WINDOW);
        any_version.h2_connection_window_size = Some(CONNECTION_WINDOW);
        Self {
            address: way.first_hop.get().into(),
            host: origin.authority().try_into().ok(),
            origin: origin.clone(),
            hasher: RandomState::new(),
            unshared_connections: 0.into(),
            way,
            connectors,
            any_version,
            http1_only,
            timeout,
        }
    }

    /// With no `tenant`, the connection is new, and is closed after this request.
    pub async fn lease(self: Arc<Self>, tenant: Option<&Tenant>, is_upgrade: bool) -> Result<Lease, Unreached> {
        let key = match tenant {
            Some(tenant) => self.hasher.hash_one(tenant),
            None => self.hasher.hash_one(self.unshared_connections.fetch_add(1, Ordering::Relaxed)),
        };
        let is_http1_only = is_upgrade || !self.has_pingora_tls();
        let peer = Peer { endpoint: self, is_pooled: tenant.is_some(), key, is_http1_only };
        let mut closed = 0;
        loop {
            // Boxed, so that a handshake's state is not part of every call's.
            match Box::pin(peer.endpoint.connectors.http.get_http_session(&peer)).await {
                Ok((HttpSession::H1(session), false))
                    if peer.endpoint.origin.tls && !peer.endpoint.has_pingora_tls() =>
                {
                    let stream = Box::pin(peer.endpoint.handshake(session.into_inner())).await?;
                    return Ok(Lease::new(HttpSession::H1(Http1Session::new(stream)), peer, false));
                }
                Ok((session, is_reused)) => return Ok(Lease::new(session, peer, is_reused)),
                Err(error) if error.etype == ErrorType::H2Error && closed < MAX_CLOSED_CONNECTIONS => closed += 1,
                Err(error) => return Err(unreached(&error)),
            }
        }
    }

    /// A bare connection, for a tunnel.
    pub async fn open(self: Arc<Self>) -> Result<TcpStream, Unreached> {
        tokio::time::timeout(self.timeout, self.way.open()).await.unwrap_or(Err(Unreached::Timeout))
    }

    /// pingora also verifies nothing for an empty name.
    fn has_pingora_tls(&self) -> bool {
        self.origin.tls && !self.server_name().is_empty() && !self.server_name().contains('_')
    }

    fn server_name(&self) -> &str {
        self.origin.host.trim_matches(['[', ']'])
    }

    async fn handshake(&self, stream: Stream) -> Result<Stream, Unreached> {
        let failed = |error: &dyn fmt::Display| Unreached::Tls(error.to_string());
        let (name, id) = (ServerName::try_from(self.server_name().to_string()).map_err(|e| failed(&e))?, stream.id());
        let connected = tokio::time::timeout(self.timeout, self.connectors.tls.connect(name, stream)).await;
        Ok(Adapter::passing(connected.map_err(|_| Unreached::Timeout)?.map_err(|error| failed(&error))?, id))
    }
}

fn unreached(error: &pingora_core::Error) -> Unreached {
    if let Some(own) = error.root_cause().downcast_ref::<Unreached>() {
        return own.clone();
    }
    match error.etype {
        ErrorType::ConnectTimedout | ErrorType::TLSHandshakeTimedout => Unreached::Timeout,
        ErrorType::TLSHandshakeFailure | ErrorType::InvalidCert => {
            Unreached::Tls(error.context.as_ref().map_or("no reason was given", |context| context.as_str()).into())
        }
        _ => Unreached::Address(io::ErrorKind::ConnectionAborted),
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

    /// The key stands for the address already, and asking the socket would cost a system call for each request.
    fn matches_fd<V: AsRawFd>(&self, _: V) -> bool {
        true
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.origin.fmt(f)
    }
}
