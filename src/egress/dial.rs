//! Connects to an origin: resolves its name once, checks every address, and dials only the checked addresses.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::dial_path::{ConnectError, DialPath};
use super::endpoint::{Endpoint, PingoraConnectors};
use super::guard::{AddressGuard, VettedAddr};
use super::resolver::Resolver;
use crate::config::{Config, EgressSettings, ParentEndpoint, Timeouts};
use crate::model::host::{HostPattern, Origin, literal_address};
use crate::model::notation::Notation;
use crate::model::refusal::Refusal;
use crate::policy::{Permit, Purpose};
use crate::wire::Code;

const MAX_CACHED_ROUTES: u64 = 10_000;

pub(super) struct Dialer {
    settings: EgressSettings,
    connect_to: Vec<(HostPattern, HostPattern)>,
    resolver: Resolver,
    guard: AddressGuard,
    routes: Cache<(Origin, PrivateAccess), Arc<UpstreamRoute>>,
    connectors: Arc<PingoraConnectors>,
}

/// Whether a request may go to a private address. A route that was checked for one kind is not used for another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PrivateAccess {
    /// For one of the operator's services.
    Always,
    /// If the host is in `allow_private`.
    IfListed,
    /// For a host that a customer or an MCP server may have chosen.
    Never,
}

/// An origin's checked addresses.
pub(super) struct UpstreamRoute {
    endpoints: Vec<Arc<Endpoint>>,
    valid_until: Instant,
    last_good: AtomicUsize,
}

impl Dialer {
    pub fn new(config: &Config, own_ports: Vec<SocketAddr>, connectors: PingoraConnectors) -> anyhow::Result<Self> {
        let settings = &config.egress;
        let connect_to =
            settings.connect_to.iter().filter_map(|(from, to)| Some((HostPattern::parse(from).ok()?, to.clone())));
        Ok(Self {
            connect_to: connect_to.collect(),
            resolver: Resolver::new(settings, &config.pins)?,
            guard: AddressGuard { own_ports },
            // Once full, moka's default policy may refuse a new entry, and an uncached origin reuses no connection.
            routes: Cache::builder().max_capacity(MAX_CACHED_ROUTES).eviction_policy(EvictionPolicy::lru()).build(),
            connectors: connectors.into(),
            settings: settings.clone(),
        })
    }

    pub fn timeouts(&self) -> &Timeouts {
        &self.settings.timeouts
    }

    /// Resolves and checks the origin's addresses, and dials nothing.
    pub async fn route(&self, origin: &Origin, permit: &Permit) -> Result<Arc<UpstreamRoute>, Refusal> {
        let access = match permit.purpose() {
            _ if permit.is_public_only() => PrivateAccess::Never,
            Purpose::Service => PrivateAccess::Always,
            _ => PrivateAccess::IfListed,
        };
        let may_be_plain = || {
            matches!(permit.purpose(), Purpose::Service | Purpose::Anonymous)
                || access == PrivateAccess::IfListed && self.settings.is_private_allowed(origin)
        };
        if !origin.tls && !may_be_plain() {
            let message = format!("{origin} would be called without TLS");
            return Err(Refusal::new(Code::HostNotAllowed, message, "Use `https://`."));
        }
        match self.routes.get(&(origin.clone(), access)) {
            Some(route) if route.valid_until > Instant::now() => Ok(route),
            expired => Box::pin(self.resolve_route(origin, access, expired)).await,
        }
    }

    /// Tries `open` on each of the origin's addresses.
    pub async fn connect<T, Opened: Future<Output = Result<T, ConnectError>>>(
        &self,
        origin: &Origin,
        permit: &Permit,
        open: impl Fn(Arc<Endpoint>) -> Opened,
    ) -> Result<T, Refusal> {
        let route = self.route(origin, permit).await?;
        let (first, started) = (route.last_good.load(Ordering::Relaxed), Instant::now());
        let mut last_error = None;
        for index in (first..route.endpoints.len()).chain(0..first) {
            match open(route.endpoints[index].clone()).await {
                Ok(opened) => {
                    route.last_good.store(index, Ordering::Relaxed);
                    return Ok(opened);
                }
                Err(error) => {
                    tracing::debug!(%origin, ?error, "cannot connect");
                    last_error = Some(error);
                }
            }
            if started.elapsed() >= self.settings.timeouts.connect.0 {
                route.last_good.store((index + 1) % route.endpoints.len(), Ordering::Relaxed);
                break;
            }
        }
        Err(match last_error {
            Some(ConnectError::Timeout) => not_sent(Code::UpstreamTimeout, format!("connecting to {origin} timed out")),
            Some(ConnectError::Tls(cause)) => Refusal::new(
                Code::UpstreamFailed,
                format!("TLS with {origin} failed: {cause}"),
                "Nothing was sent. If the host has a private CA, the operator can add it to `egress.extra_roots`.",
            ),
            Some(ConnectError::Parent(cause)) => {
                not_sent(Code::UpstreamFailed, format!("cannot reach {origin} through the parent proxy: {cause}"))
            }
            Some(ConnectError::Address(cause)) => {
                not_sent(Code::UpstreamFailed, format!("cannot connect to {origin}: {cause}"))
            }
            None => not_sent(Code::UpstreamFailed, format!("cannot connect to {origin}")),
        })
    }

    async fn resolve_route(
        &self,
        origin: &Origin,
        access: PrivateAccess,
        expired: Option<Arc<UpstreamRoute>>,
    ) -> Result<Arc<UpstreamRoute>, Refusal> {
        let diverted = self.connect_to.iter().find(|(from, _)| from.admits(origin)).and_then(|(_, to)| to.exact());
        let (host, port) = diverted.unwrap_or((&origin.host, origin.port));
        let own_addresses = self.vetted_addresses(origin, (host, port), access);
        let (dial_paths, valid_until): (Vec<_>, _) =
            match self.settings.parent_proxy.as_ref().and_then(|p| p.for_origin(origin)) {
                None => {
                    let (addresses, until) = own_addresses.await?;
                    (addresses.into_iter().map(DialPath::direct).collect(), until)
                }
                Some(ParentEndpoint { url, origin: parent, resolves }) => {
                    let (hops, until) =
                        self.vetted_addresses(&parent, (&parent.host, parent.port), PrivateAccess::Always).await?;
                    // The proxy may reach private addresses, so it never resolves such a host.
                    let resolves = resolves && access != PrivateAccess::Never;
                    let (targets, until) = if resolves && literal_address(host).is_none() {
                        (vec![format!("{host}:{port}")], until)
                    } else {
                        let (addresses, own_until) = own_addresses.await?;
                        (addresses.iter().map(|address| address.get().to_string()).collect(), until.min(own_until))
                    };
                    let through = |target| {
                        hops.iter().map(|hop| DialPath::via_proxy(&url, *hop, target, origin.tls)).collect::<Vec<_>>()
                    };
                    (targets.iter().map(String::as_str).flat_map(through).collect(), until)
                }
            };
        // Split the timeout, so that one dead address leaves time to try others.
        let timeout = self.settings.timeouts.connect.0 / dial_paths.len().clamp(1, 3) as u32;
        let endpoint = |dial_path: DialPath| {
            let existing = expired
                .iter()
                .flat_map(|route| &route.endpoints)
                .find(|endpoint| endpoint.dial_path.key() == dial_path.key());
            existing
                .cloned()
                .unwrap_or_else(|| Endpoint::new(dial_path, origin, timeout, self.connectors.clone()).into())
        };
        let route = Arc::new(UpstreamRoute {
            endpoints: dial_paths.into_iter().map(endpoint).collect(),
            valid_until,
            last_good: 0.into(),
        });
        self.routes.insert((origin.clone(), access), route.clone());
        Ok(route)
    }

    /// Returns the checked addresses at which `origin` is dialled, and when they expire.
    async fn vetted_addresses(
        &self,
        origin: &Origin,
        (host, port): (&str, u16),
        access: PrivateAccess,
    ) -> Result<(Vec<VettedAddr>, Instant), Refusal> {
        let private_allowed = access == PrivateAccess::Always
            || access == PrivateAccess::IfListed && self.settings.may_resolve_to_private(origin);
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
                false if access == PrivateAccess::Never => {
                    "Do not retry. If the host is the operator's own, they can store its credential with `trust_host`, \
                     or add the MCP server that names it to `egress.allow_private`."
                }
                false => {
                    "Do not retry. If intended, the operator can add the host to `egress.allow_private`, or to `run --allow-private`."
                }
            };
            let why = if access == PrivateAccess::Never { ", and the operator did not choose it" } else { "" };
            return Err(Refusal::new(
                Code::PrivateAddress,
                format!("{} is at an address that is not public{why}", origin.host),
                hint,
            ));
        };
        Ok((vetted, resolved.valid_until))
    }
}

fn not_sent(code: Code, message: String) -> Refusal {
    Refusal::new(code, message, "Nothing was sent, so it is safe to try again later.")
}
