//! Remote MCP servers: the cache of sessions, discovery of their tools, and calls to them.

mod endpoint;
mod errors;
mod progress;
mod response_reader;
mod session;
mod transport;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use tokio::time::Instant;

use self::errors::failed;
pub use self::progress::{Progress, ProgressSender};
pub use self::session::McpSession;
use super::context::CallContext;
use crate::catalog::{DiscoveryKey, Registry};
use crate::credential::ActiveCredential;
use crate::egress::{SendError, UpstreamResponse};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::model::workspace::Mode;
use crate::policy::{Authority, Grant, Permit};

const LISTING_TTL: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// How long a slow server may delay a list that also has other connectors: on its first listing, and on later ones.
const FIRST_WAIT: Duration = Duration::from_secs(5);
const LATER_WAIT: Duration = Duration::from_secs(1);
const SESSION_IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_SESSIONS: u64 = 10_000;

pub struct McpSessions {
    registry: Arc<Registry>,
    sessions: moka::sync::Cache<SessionKey, Arc<CachedSession>>,
}

#[derive(PartialEq, Eq, Hash)]
struct SessionKey {
    discovery: DiscoveryKey,
    /// The address of the declaration, which a reload replaces. The session holds it, so it is not reused.
    declaration: usize,
    owner: SessionOwner,
}

/// Servers keep state in a session, so no two of these share one.
#[derive(PartialEq, Eq, Hash)]
enum SessionOwner {
    Credential([u8; 32]),
    Workspace(String),
}

struct CachedSession {
    session: McpSession,
    listing: Mutex<Option<ListingTask>>,
}

#[derive(Clone)]
struct ListingTask {
    /// Until then, it may delay a list that also has other connectors.
    wait_deadline: Instant,
    result: Shared<BoxFuture<'static, (Instant, Result<(), Refusal>)>>,
}

impl McpSessions {
    pub(super) fn new(registry: Arc<Registry>) -> Self {
        let sessions =
            moka::sync::Cache::builder().max_capacity(MAX_SESSIONS).time_to_idle(SESSION_IDLE_TIMEOUT).build();
        Self { registry, sessions }
    }

    /// Updates the tools of the grant `only`, or else of all the token's MCP servers, and moves `context` to the
    /// generation that has them. Fails only if `only` has no known tools and its server cannot list them.
    pub async fn discover(&self, context: &mut CallContext, only: Option<&str>) -> Result<(), Refusal> {
        let listed = self.list_tools(context, only).await;
        context.refresh(&self.registry);
        listed
    }

    async fn list_tools(&self, context: &CallContext, only: Option<&str>) -> Result<(), Refusal> {
        let (generation, claims) = (&context.generation, context.claims());
        let workspace = generation.snapshot.authority.workspaces.get(&claims.ws);
        let Some(workspace) = workspace.filter(|_| generation.snapshot.has_mcp && claims.mode() != Mode::Mock) else {
            return Ok(());
        };
        let listing = |grant: &Arc<Grant>| {
            let cached = claims
                .allows_any_tool_of(grant.id())
                .then(|| self.session(context.authority(), &claims.ws, grant))??;
            Some(cached.listing(RETRY_DELAY))
        };
        if let Some(id) = only {
            let Some(grant) = workspace.grants.get(id) else { return Ok(()) };
            let Some(listing) = listing(grant) else { return Ok(()) };
            let (_, listed) = listing.result.await;
            return if grant.connector.tools.is_empty() { listed } else { Ok(()) };
        }
        let waits = workspace.grants.values().filter_map(listing).map(|listing| async move {
            if workspace.grants.len() == 1 {
                drop(listing.result.await);
            } else {
                tokio::time::timeout_at(listing.wait_deadline, listing.result).await.ok();
            }
        });
        join_all(waits.collect::<Vec<_>>()).await;
        Ok(())
    }

    /// Starts listing the servers that have never been listed, so that an operator sees their tools before any guest asks.
    pub fn discover_new_servers(&self) {
        const MAX_CONCURRENT: usize = 16;
        self.sessions.run_pending_tasks();
        let snapshot = &self.registry.current().snapshot;
        let workspaces = snapshot.authority.workspaces.values().take_while(|_| snapshot.has_mcp);
        let grants =
            workspaces.flat_map(|workspace| workspace.grants.values().map(move |grant| (&workspace.id, grant)));
        let unknown = grants.filter(|(_, grant)| {
            DiscoveryKey::of_grant(grant).is_some_and(|own| !snapshot.discovered.contains_key(&own))
        });
        let listings = unknown.filter_map(|(workspace, grant)| {
            Some(self.session(&snapshot.authority, workspace, grant)?.listing(LISTING_TTL))
        });
        listings.filter(|listing| listing.result.peek().is_none()).take(MAX_CONCURRENT).for_each(drop);
    }

    pub(super) async fn call(
        &self,
        context: &CallContext,
        grant: &Grant,
        permit: &Permit,
        credential: Option<ActiveCredential>,
    ) -> Result<(UpstreamResponse, Outcome), SendError> {
        let cached = self.session(context.authority(), &context.claims().ws, grant);
        let cached = cached.ok_or_else(|| failed("the connector has no server to call"))?;
        cached.session.call(permit, credential, context.progress.clone()).await
    }

    fn session(&self, authority: &Authority, workspace: &str, grant: &Grant) -> Option<Arc<CachedSession>> {
        let server = grant.connector.mcp.as_ref().filter(|_| grant.is_active(Mode::Live))?;
        let owner = grant.account().map_or_else(
            || SessionOwner::Workspace(authority.incarnation_key(workspace).into()),
            |own| SessionOwner::Credential(own.version),
        );
        let key =
            SessionKey { discovery: DiscoveryKey::of_grant(grant)?, declaration: Arc::as_ptr(server).addr(), owner };
        self.sessions.optionally_get_with(key, || {
            let session = McpSession::new(&self.registry, &grant.connector, grant.account())?;
            Some(CachedSession { session, listing: None.into() }.into())
        })
    }
}

impl CachedSession {
    /// Returns the listing that is in flight or still valid, or else starts a new one.
    fn listing(self: Arc<Self>, retry_delay: Duration) -> ListingTask {
        let mut latest = self.listing.lock().unwrap_or_else(PoisonError::into_inner);
        let is_valid = |listing: &&ListingTask| match listing.result.peek() {
            None => true,
            Some((at, Ok(()))) => {
                at.elapsed() < LISTING_TTL && !self.session.endpoint.tools_may_have_changed.load(Ordering::Relaxed)
            }
            Some((at, Err(_))) => at.elapsed() < retry_delay,
        };
        if let Some(listing) = latest.as_ref().filter(is_valid) {
            return listing.clone();
        }
        let cached = self.clone();
        let list = async move {
            let listed = cached.session.discover().await;
            if let Err(refusal) = &listed {
                let key = &cached.session.endpoint.key;
                let (connector, credential) = (key.connector(), key.credential());
                tracing::warn!(connector, credential, error = refusal.message, "cannot list an MCP server's tools");
            }
            (Instant::now(), listed)
        };
        let result = list.boxed().shared();
        tokio::spawn(result.clone());
        let wait_deadline = Instant::now() + if latest.is_none() { FIRST_WAIT } else { LATER_WAIT };
        latest.insert(ListingTask { wait_deadline, result }).clone()
    }
}
