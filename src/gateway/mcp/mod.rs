//! Remote MCP servers: keeping their tools known, and the last step of a call to one.

mod hearing;
mod link;
mod remote;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use tokio::time::Instant;

pub use self::remote::Remote;
use super::Gateway;
use crate::catalog::Viewpoint;
use crate::egress::{Answer, Failure};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::model::workspace::Mode;
use crate::policy::{Claims, Grant, Permit};
use crate::wire::Code;

const LIST_AGAIN_AFTER: Duration = Duration::from_secs(60);
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(2);
/// How long a server may keep the list of a workspace's other connectors waiting: the first time, and later.
const FIRST_WAIT: Duration = Duration::from_secs(5);
const LATER_WAIT: Duration = Duration::from_secs(1);
const IDLE_SESSION: Duration = Duration::from_secs(30 * 60);
const MOST_SESSIONS: u64 = 10_000;

pub(super) type Contacts = moka::sync::Cache<ContactKey, Arc<Contact>>;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct ContactKey {
    viewpoint: Viewpoint,
    /// The address of the declaration, which a reload replaces. The contact keeps it from being used again.
    declaration: usize,
    owner: Owner,
}

/// Servers keep state in a session, so no two of these share one.
#[derive(PartialEq, Eq, Hash)]
enum Owner {
    Credential([u8; 32]),
    Workspace(String),
}

pub(super) struct Contact {
    remote: Remote,
    listing: Mutex<Option<Listing>>,
}

#[derive(Clone)]
struct Listing {
    /// Until then it may hold up a list of other connectors.
    worth_waiting_until: Instant,
    ended: Shared<BoxFuture<'static, (Instant, Result<(), Refusal>)>>,
}

pub(super) fn contacts() -> Contacts {
    Contacts::builder().max_capacity(MOST_SESSIONS).time_to_idle(IDLE_SESSION).build()
}

impl Gateway {
    /// Brings the tools of a token's MCP servers up to date: those of the grant `only`, or else of all. Call it
    /// before reading the snapshot. It fails only where `only` has no known tools and its server cannot list them.
    pub async fn discover(&self, claims: &Claims, only: Option<&str>) -> Result<(), Refusal> {
        let generation = self.current();
        let workspace = generation.snapshot.authority.workspaces.get(&claims.ws);
        let Some(workspace) = workspace.filter(|_| generation.snapshot.has_mcp && claims.mode() != Mode::Mock) else {
            return Ok(());
        };
        let listing = |grant: &Arc<Grant>| {
            let contact = claims.admits_any_of(grant.id()).then(|| self.contact(&claims.ws, grant))??;
            Some(contact.listing(TRY_AGAIN_AFTER))
        };
        if let Some(id) = only {
            let Some(grant) = workspace.grants.get(id) else { return Ok(()) };
            let Some(listing) = listing(grant) else { return Ok(()) };
            let (_, listed) = listing.ended.await;
            return if grant.connector.tools.is_empty() { listed } else { Ok(()) };
        }
        let waits = workspace.grants.values().filter_map(listing).map(|listing| async move {
            if workspace.grants.len() == 1 {
                drop(listing.ended.await);
            } else {
                tokio::time::timeout_at(listing.worth_waiting_until, listing.ended).await.ok();
            }
        });
        join_all(waits.collect::<Vec<_>>()).await;
        Ok(())
    }

    /// Starts on the servers that have never been listed, so that an operator sees their tools before any guest asks.
    pub fn discover_new_servers(&self) {
        const MOST_AT_ONCE: usize = 16;
        self.contacts.run_pending_tasks();
        let snapshot = &self.current().snapshot;
        let workspaces = snapshot.authority.workspaces.values().take_while(|_| snapshot.has_mcp);
        let grants =
            workspaces.flat_map(|workspace| workspace.grants.values().map(move |grant| (&workspace.id, grant)));
        let unknown = grants
            .filter(|(_, grant)| Viewpoint::of_grant(grant).is_some_and(|own| !snapshot.discovered.contains_key(&own)));
        let listings =
            unknown.filter_map(|(workspace, grant)| Some(self.contact(workspace, grant)?.listing(LIST_AGAIN_AFTER)));
        listings.filter(|listing| listing.ended.peek().is_none()).take(MOST_AT_ONCE).for_each(drop);
    }

    pub(super) async fn call_server(
        &self,
        workspace: &str,
        grant: &Arc<Grant>,
        permit: &Permit,
    ) -> Result<(Answer, Outcome), Failure> {
        let contact = self.contact(workspace, grant).ok_or_else(|| failed("the connector has no server to call"))?;
        contact.remote.call(permit, grant).await
    }

    fn contact(&self, workspace: &str, grant: &Grant) -> Option<Arc<Contact>> {
        let server = grant.connector.mcp.as_ref().filter(|_| grant.is_active(Mode::Live))?;
        let owner = grant
            .account()
            .map_or_else(|| Owner::Workspace(self.life_key(workspace).into()), |own| Owner::Credential(own.version));
        let key = ContactKey { viewpoint: Viewpoint::of_grant(grant)?, declaration: Arc::as_ptr(server).addr(), owner };
        self.contacts.optionally_get_with(key, || {
            let remote = Remote::new(&self.registry, &grant.connector, grant.account())?;
            Some(Contact { remote, listing: None.into() }.into())
        })
    }
}

impl Contact {
    /// The listing that is under way or still good, or else a new one.
    fn listing(self: Arc<Self>, pause_after_failure: Duration) -> Listing {
        let mut latest = self.listing.lock().unwrap_or_else(PoisonError::into_inner);
        let stands = |listing: &&Listing| match listing.ended.peek() {
            None => true,
            Some((at, Ok(()))) => at.elapsed() < LIST_AGAIN_AFTER && !self.remote.link.has_news.load(Ordering::Relaxed),
            Some((at, Err(_))) => at.elapsed() < pause_after_failure,
        };
        if let Some(listing) = latest.as_ref().filter(stands) {
            return listing.clone();
        }
        let contact = self.clone();
        let list = async move {
            let listed = contact.remote.discover().await;
            if let Err(refusal) = &listed {
                let viewpoint = &contact.remote.link.viewpoint;
                let (connector, credential) = (viewpoint.connector(), viewpoint.credential());
                tracing::warn!(connector, credential, error = refusal.message, "cannot list an MCP server's tools");
            }
            (Instant::now(), listed)
        };
        let ended = list.boxed().shared();
        tokio::spawn(ended.clone());
        let worth_waiting_until = Instant::now() + if latest.is_none() { FIRST_WAIT } else { LATER_WAIT };
        latest.insert(Listing { worth_waiting_until, ended }).clone()
    }
}

fn failed(message: impl Into<String>) -> Refusal {
    Refusal::new(Code::UpstreamFailed, message, "Try again later, or tell the user.")
}

fn late() -> Refusal {
    Refusal::new(Code::UpstreamTimeout, "the MCP server did not answer in time", "Try again later.")
}
