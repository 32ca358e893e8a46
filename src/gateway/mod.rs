//! The path of every call, from a door to the upstream and back. `call.rs` has its steps.

mod approvals;
mod batching;
mod call;
mod checked_call;
mod context;
mod download_redirects;
mod expressions;
mod gate;
mod heartbeat;
mod held_call;
mod host_questions;
mod limits;
mod lookups;
mod mcp;
mod passthrough;
mod push;
mod record_fields;
mod reply;
mod select;
mod tokens;
mod trace;
mod upstream;
mod webhooks;
mod workspace_locks;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use self::approvals::Approvals;
pub use self::context::{CallContext, GiveUp};
use self::download_redirects::DownloadRedirects;
pub use self::expressions::{Workers, run_as_worker};
use self::heartbeat::Heartbeat;
pub use self::heartbeat::{Fingerprints, HEARTBEAT_INTERVAL};
use self::host_questions::HostQuestions;
use self::limits::Limiter;
pub use self::limits::{
    RENEW_COUNTS_INTERVAL, RETURN_UNUSED_INTERVAL, Reservation, TunnelSlot, erase_from_files, request_memory,
};
use self::mcp::McpSessions;
pub use self::mcp::{McpSession, Progress, ProgressSender};
pub use self::reply::{Refused, Reply};
use self::tokens::Tokens;
pub use self::trace::Trace;
pub use self::upstream::MAY_HAVE_WRITTEN;
pub use self::webhooks::{Webhook, deliver_due_events};
use self::workspace_locks::WorkspaceLocks;
use crate::audit::{Metrics, Recorder};
use crate::catalog::{Generation, Registry};
use crate::credential::Ca;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::policy::{Caller, Claims, TokenKeys};
use crate::store::Store;

pub struct Gateway {
    pub registry: Arc<Registry>,
    pub tokens: Tokens,
    pub limiter: Limiter,
    pub approvals: Approvals,
    pub host_questions: HostQuestions,
    pub mcp: McpSessions,
    pub workers: Workers,
    pub ca: Arc<Ca>,
    pub recorder: Arc<Recorder>,
    pub metrics: Arc<Metrics>,
    pub heartbeat: Heartbeat,
    downloads: DownloadRedirects,
    push_locks: WorkspaceLocks,
}

impl Gateway {
    pub fn start(registry: Arc<Registry>, keys: TokenKeys) -> Result<Self> {
        let ca = registry.db.blocking(|store| registry.ca(store))?;
        let approvals = Approvals::open(registry.clone())?;
        let store = Store::open(&registry.location)?;
        crate::audit::replay(&store, registry.state.path(), || Ok(registry.chain_key.clone()))?;
        let limiter = Limiter::open(registry.clone(), &store)?;
        let metrics = Arc::new(Metrics::new()?);
        let recorder = Recorder::start(store, registry.state.path(), registry.chain_key.clone(), metrics.clone())?;
        Ok(Self {
            heartbeat: Heartbeat::new(registry.db.clone(), Fingerprints::of(&keys, &ca)),
            tokens: Tokens::new(keys, registry.clone(), recorder.clone()),
            host_questions: HostQuestions::new(registry.clone(), approvals.last_asked.clone()),
            mcp: McpSessions::new(registry.clone()),
            downloads: DownloadRedirects::new(registry.db.clone()),
            workers: Workers::default(),
            push_locks: WorkspaceLocks::default(),
            registry,
            limiter,
            approvals,
            ca,
            recorder,
            metrics,
        })
    }

    /// Call it once no call is in flight. Blocks, and returns whether every record has been written.
    pub fn stop(&self) -> bool {
        let is_written = self.recorder.stop();
        if let Err(error) = self.limiter.return_all_calls().and(self.heartbeat.leave()) {
            tracing::warn!(%error, "cannot tell the other replicas of this stop");
        }
        if let Err(error) = self.limiter.renew_run_counts() {
            tracing::warn!(%error, "cannot note when this run ended, so its counts may be forgotten early");
        }
        is_written
    }

    pub fn is_ready(&self) -> bool {
        self.recorder.is_up() && self.limiter.is_up() && self.registry.is_fresh()
    }

    /// Checks a request's token. A refusal has been recorded.
    pub async fn authenticate(
        &self,
        generation: Arc<Generation>,
        door: Door,
        token: &str,
    ) -> Result<CallContext, Refused> {
        match self.tokens.verify(token) {
            Ok(caller) => self.revalidate(CallContext::new(door, caller, generation)).await,
            Err(refusal) => Err(self.refuse(door, None, refusal).await),
        }
    }

    /// Checks that a verified token is still valid, and counts the connection as its workspace's.
    pub async fn revalidate(&self, mut context: CallContext) -> Result<CallContext, Refused> {
        let checked = async {
            context.claims().check_time(Timestamp::now(), context.config().limits.max_ttl.0)?;
            self.tokens.check_not_revoked(&mut context).await?;
            self.limiter.assign_connection(&context)
        };
        if let Err(refusal) = checked.await {
            return Err(self.refuse(context.door, Some(context.claims()), refusal).await);
        }
        batching::yield_to_other_calls(&self.recorder).await;
        Ok(context)
    }

    /// Records a request that was refused before it became a call.
    pub async fn refuse(&self, door: Door, claims: Option<&Claims>, refusal: Refusal) -> Refused {
        let record = record_fields::new_record(&self.registry.current().snapshot, door, claims);
        Refused::close(self.recorder.begin(record).await, refusal)
    }

    /// For a call that comes through no guest's connection, and whose caller is already trusted.
    pub fn context_for(&self, door: Door, caller: Arc<Caller>) -> CallContext {
        CallContext::new(door, caller, self.registry.current())
    }

    /// Blocks. Frees the state of commands that have been idle for so long that none of their tokens can be valid.
    pub fn forget_idle_commands(&self) -> Result<()> {
        let config = &self.registry.current().snapshot.config;
        let longest_use = config.limits.max_ttl.0 + config.approvals.ttl.0 + Duration::from_secs(60);
        let cutoff = Timestamp::now().checked_sub(longest_use)?;
        self.approvals.remove_unused_locks();
        self.workers.remove_unused_locks();
        self.push_locks.remove_unused();
        self.registry.prune_revocations(cutoff);
        self.registry
            .reader
            .blocking(|store| store.delete_expired_commands(cutoff).and(store.delete_expired_rated_calls()))?;
        self.limiter.forget_idle(config.limits.max_ttl.0)
    }
}
