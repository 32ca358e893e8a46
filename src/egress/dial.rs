//! From an origin to a connection: resolve once, check every address, dial only those.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use pingora_core::ErrorType;
use pingora_core::connectors::http::Connector;
use pingora_core::protocols::ALPN;
use pingora_core::protocols::http::client::HttpSession;
use pingora_core::upstreams::peer::HttpPeer;

use super::guard::{Guard, VettedAddr};
use super::resolver::Resolver;
use super::trust;
use crate::config::{EgressSettings, Timeouts};
use crate::model::host::{HostPattern, Origin};
use crate::model::notation::Notation;
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// Shorter than most servers keep an idle connection, so that few are closed just as a write is sent.
const KEEP_IDLE: Duration = Duration::from_secs(30);
const MOST_ROUTES: u64 = 10_000;
const STREAMS_PER_CONNECTION: usize = 64;
/// A guest that stops reading holds one stream's window. The connection's is large enough for all of them at once,
/// so that it stalls no other guest.
const STREAM_WINDOW: u32 = 2 << 20;

pub(super) struct Dialer {
    settings: EgressSettings,
    connect_to: Vec<(HostPattern, HostPattern)>,
    resolver: Resolver,
    guard: Guard,
    routes: moka::sync::Cache<Origin, Arc<Route>>,
    pool: Arc<Connector>,
}

/// An origin's checked addresses.
struct Route {
    peers: Vec<Arc<HttpPeer>>,
    valid_until: Instant,
    last_good: AtomicUsize,
}

/// A connection, or a stream on one. Dropping it closes it.
pub(super) struct Lease {
    pub session: HttpSession,
    pub reused: bool,
    peer: Arc<HttpPeer>,
    pool: Arc<Connector>,
}

impl Lease {
    pub async fn release(self) {
        self.pool.release_http_session(self.session, &*self.peer, Some(KEEP_IDLE)).await;
    }
}

impl Dialer {
    pub fn new(settings: &EgressSettings, own_ports: Vec<SocketAddr>, scratch: &Path) -> anyhow::Result<Self> {
        let connect_to =
            settings.connect_to.iter().filter_map(|(from, to)| Some((HostPattern::parse(from).ok()?, to.clone())));
        Ok(Self {
            connect_to: connect_to.collect(),
            resolver: Resolver::new(settings)?,
            guard: Guard { own_ports },
            routes: moka::sync::Cache::new(MOST_ROUTES),
            pool: Arc::new(trust::pool(&settings.extra_roots, scratch)?),
            settings: settings.clone(),
        })
    }

    pub fn timeouts(&self) -> &Timeouts {
        &self.settings.timeouts
    }

    pub async fn connect(&self, origin: &Origin) -> Result<Lease, Refusal> {
        let route = match self.routes.get(origin).filter(|route| route.valid_until > Instant::now()) {
            Some(route) => route,
            None => Box::pin(self.find_route(origin)).await?,
        };
        let (first, started) = (route.last_good.load(Ordering::Relaxed), Instant::now());
        let mut last_error = None;
        for index in (first..route.peers.len()).chain(0..first) {
            let peer = &route.peers[index];
            let mut attempt = self.pool.get_http_session(&**peer).await;
            // A pooled HTTP/2 connection that has just died says nothing about its address.
            if attempt.as_ref().is_err_and(|error| error.etype == ErrorType::H2Error) {
                attempt = Box::pin(self.pool.get_http_session(&**peer)).await;
            }
            match attempt {
                Ok((session, reused)) => {
                    route.last_good.store(index, Ordering::Relaxed);
                    return Ok(Lease { session, reused, peer: peer.clone(), pool: self.pool.clone() });
                }
                Err(error) => {
                    // Nothing of the request has been written yet, so this text cannot hold a secret.
                    tracing::debug!(%origin, %error, "cannot connect");
                    last_error = Some(error);
                }
            }
            if started.elapsed() >= self.settings.timeouts.connect.0 {
                route.last_good.store((index + 1) % route.peers.len(), Ordering::Relaxed);
                break;
            }
        }
        Err(match last_error.as_ref().map(|error| (&error.etype, error.root_cause())) {
            Some((ErrorType::ConnectTimedout | ErrorType::TLSHandshakeTimedout, _)) => {
                not_sent(Code::UpstreamTimeout, format!("connecting to {origin} timed out"))
            }
            Some((ErrorType::InvalidCert | ErrorType::TLSHandshakeFailure, cause)) => Refusal::new(
                Code::UpstreamFailed,
                format!("TLS with {origin} failed: {cause}"),
                "Nothing was sent. If the host has a private CA, the operator can add it to `egress.extra_roots`.",
            ),
            _ => not_sent(Code::UpstreamFailed, format!("cannot connect to {origin}")),
        })
    }

    async fn find_route(&self, origin: &Origin) -> Result<Arc<Route>, Refusal> {
        let private_allowed = self.settings.is_private_allowed(origin);
        if !origin.tls && !private_allowed {
            return Err(Refusal::new(
                Code::HostNotAllowed,
                format!("{origin} would be called without TLS"),
                "Use `https://`.",
            ));
        }
        let diverted = self.connect_to.iter().find(|(from, _)| from.admits(origin)).and_then(|(_, to)| to.exact());
        let (host, port) = diverted.unwrap_or((&origin.host, origin.port));
        let resolved = tokio::time::timeout(self.settings.timeouts.dns.0, self.resolver.resolve(host, private_allowed))
            .await
            .map_err(|_| not_sent(Code::UpstreamTimeout, format!("looking up {} timed out", origin.host)))?
            .map_err(|error| {
                tracing::debug!(host, %error, "cannot resolve");
                not_sent(Code::UpstreamFailed, format!("the name {} does not resolve", origin.host))
            })?;
        let vetted =
            resolved.addresses.iter().map(|address| self.guard.vet(SocketAddr::new(*address, port), private_allowed));
        let Some(vetted) = vetted.collect::<Option<Vec<_>>>() else {
            tracing::debug!(%origin, addresses = ?resolved.addresses, "the address guard refused");
            let hint = match private_allowed {
                true => {
                    "Do not retry. Link-local and metadata addresses, and the gateway's own ports, cannot be opened."
                }
                false => "Do not retry. If this is meant, the operator can add the host to `egress.allow_private`.",
            };
            return Err(Refusal::new(
                Code::PrivateAddress,
                format!("{} is at an address that is not public", origin.host),
                hint,
            ));
        };
        // One dead address must leave time for others.
        let patience = self.settings.timeouts.connect.0 / vetted.len().clamp(1, 3) as u32;
        let peers = vetted.into_iter().map(|address| Arc::new(peer(address, origin, patience))).collect();
        let route = Arc::new(Route { peers, valid_until: resolved.valid_until, last_good: AtomicUsize::new(0) });
        self.routes.insert(origin.clone(), route.clone());
        Ok(route)
    }
}

/// The pool is keyed by address and server name.
#[expect(clippy::disallowed_methods, reason = "the one place where a peer is built")]
fn peer(address: VettedAddr, origin: &Origin, patience: Duration) -> HttpPeer {
    let mut peer = HttpPeer::new(address.get(), origin.tls, origin.host.trim_matches(['[', ']']).into());
    peer.options.total_connection_timeout = Some(patience);
    peer.options.alpn = if origin.tls { ALPN::H2H1 } else { ALPN::H1 };
    peer.options.max_h2_streams = STREAMS_PER_CONNECTION;
    peer.options.h2_stream_window_size = Some(STREAM_WINDOW);
    peer.options.h2_connection_window_size = Some(STREAM_WINDOW * STREAMS_PER_CONNECTION as u32);
    peer
}

fn not_sent(code: Code, message: String) -> Refusal {
    Refusal::new(code, message, "Nothing was sent, so it is safe to try again later.")
}
