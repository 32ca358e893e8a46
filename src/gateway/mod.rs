//! The one path: decide, count, hold for approval, add the credential, send, scrub, record.

mod allowance;
mod buffering;
mod call;
mod callers;
mod ceiling_expiry;
mod crowd;
mod downloads;
mod expressions;
mod gate;
mod graphql;
mod held;
mod hold;
mod mcp;
mod memory;
mod meter;
mod passage;
mod presence;
mod push;
mod redirect_chain;
mod reply;
mod revocation;
mod run;
mod seats;
mod select;
mod spool;
mod turns;
mod unattached;
mod webhook;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio_util::task::TaskTracker;

pub use self::ceiling_expiry::KEEP_COUNTS_EVERY;
pub use self::crowd::Visitor;
pub use self::expressions::{Workers, run_as_worker};
use self::gate::Gate;
pub use self::hold::GiveUp;
pub use self::mcp::Remote;
pub use self::memory::Reservation;
use self::meter::Meter;
pub use self::meter::RETURN_EVERY;
pub use self::presence::{Fingerprints, SHOW_LIFE_EVERY};
pub use self::reply::{Refused, Reply};
pub use self::seats::Seat;
use crate::audit::{Metrics, OpenCall, Recorder};
use crate::catalog::{Generation, Registry};
use crate::credential::Ca;
use crate::model::record::{Door, Record};
use crate::model::refusal::Refusal;
use crate::policy::{Caller, Claims, TokenKeys};
use crate::store::Store;

pub struct Gateway {
    pub registry: Arc<Registry>,
    callers: callers::Callers,
    meter: Meter,
    gate: Arc<Gate>,
    redirects: downloads::DownloadRedirects,
    crowd: Arc<crowd::Crowd>,
    allowance: allowance::Allowance,
    turns: turns::Turns,
    contacts: mcp::Contacts,
    seats: seats::Seats,
    presence: OnceLock<presence::Presence>,
    /// Set in the gateway of a `keyhatch run`.
    run: OnceLock<run::Run>,
    pub workers: Workers,
    pub ca: Arc<Ca>,
    pub recorder: Arc<Recorder>,
    pub metrics: Arc<Metrics>,
}

impl Gateway {
    pub fn start(registry: Arc<Registry>, keys: TokenKeys) -> Result<Self> {
        let (ca, gate) = (registry.db.blocking(|store| registry.ca(store))?, Gate::new(registry.clone())?);
        let store = Store::open(&registry.location)?;
        crate::audit::replay(&store, registry.state.path(), || Ok(registry.chain_key.clone()))?;
        let meter = Meter::open(&store, &registry)?;
        let metrics = Arc::new(Metrics::new()?);
        let recorder = Recorder::start(store, registry.state.path(), registry.chain_key.clone(), metrics.clone())?;
        Ok(Self {
            registry,
            callers: callers::Callers::new(keys),
            meter,
            gate: gate.into(),
            redirects: Default::default(),
            crowd: crowd::Crowd::new(),
            allowance: Default::default(),
            turns: Default::default(),
            contacts: mcp::contacts(),
            seats: Default::default(),
            presence: OnceLock::new(),
            run: OnceLock::new(),
            workers: Workers::default(),
            ca,
            recorder,
            metrics,
        })
    }

    /// Once no call is under way. Blocks, and tells whether every record has been written.
    pub fn stop(&self) -> bool {
        let is_written = self.recorder.stop();
        if let Err(error) = self.meter.return_unused(true).and(self.leave()) {
            tracing::warn!(%error, "cannot tell the other replicas of this stop");
        }
        if let Err(error) = self.keep_counts_of_run() {
            tracing::warn!(%error, "cannot note when this run ended, so its counts may be forgotten early");
        }
        is_written
    }

    /// Whether the store had no other gateway when this one started.
    pub fn started_alone(&self) -> bool {
        self.gate.started_alone
    }

    /// Blocks.
    pub fn return_unused_calls(&self) -> Result<()> {
        self.meter.return_unused(false)
    }

    /// Blocks.
    pub fn recover_abandoned_approvals(&self) -> Result<()> {
        self.gate.recover_abandoned()
    }

    pub fn current(&self) -> Arc<Generation> {
        self.registry.current()
    }

    pub fn is_ready(&self) -> bool {
        self.recorder.is_up() && self.meter.is_up() && self.registry.is_fresh()
    }

    /// For the next connection to be accepted.
    pub async fn welcome(&self) -> Visitor {
        self.crowd.welcome(&self.current().snapshot.config.limits).await
    }

    /// For an HTTP/2 stream, whose call may outlast it and its connection.
    pub fn welcome_stream(&self) -> Visitor {
        self.crowd.stream()
    }

    /// A refusal here has been recorded.
    pub async fn authenticate(&self, door: Door, token: &str) -> Result<Arc<Caller>, Refused> {
        let caller = match self.callers.verify(token) {
            Ok(caller) => caller,
            Err(refusal) => return Err(self.refuse(door, None, refusal).await),
        };
        self.vouch(door, &caller).await.map(|()| caller)
    }

    /// Whether a token that was once accepted still is.
    pub async fn vouch(&self, door: Door, Caller { claims, .. }: &Caller) -> Result<(), Refused> {
        let limits = &self.current().snapshot.config.limits;
        let in_time = claims.check_time(Timestamp::now(), limits.max_ttl.0);
        let place = |()| self.crowd.place(&self.life_key(&claims.ws), limits);
        match in_time.and(self.check_standing(claims).await).and_then(place) {
            Ok(()) => self.keep_in_step().await,
            Err(refusal) => return Err(self.refuse(door, Some(claims), refusal).await),
        }
        Ok(())
    }

    /// Records a request that a door could not turn into an intent.
    pub async fn refuse(&self, door: Door, claims: Option<&Claims>, refusal: Refusal) -> Refused {
        Refused::close(self.begin(door, claims).await, refusal)
    }

    /// Expires old approvals, and starts sending those that were approved with `run`.
    pub async fn tend_approvals(self: &Arc<Self>, tasks: &TaskTracker) -> Result<()> {
        self.gate.expire().await?;
        for approval in self.registry.db.run(|store| store.approvals_to_run()).await? {
            // A gateway with other files would find the write not granted, and close the approval.
            let is_known = self.current().snapshot.authority.workspaces.contains_key(&approval.workspace);
            if is_known && self.run.get().is_none_or(|run| run.asked_for(&approval)) {
                tasks.spawn(self.clone().run_approved(approval.id));
            }
        }
        Ok(())
    }

    /// Blocks. Frees what is kept for commands so long silent that no token which they used can still be valid.
    pub fn forget_idle_commands(&self) -> Result<()> {
        let config = &self.current().snapshot.config;
        let longest_use = config.limits.max_ttl.0 + config.approvals.ttl.0 + Duration::from_secs(60);
        let cutoff = Timestamp::now().checked_sub(longest_use)?;
        self.allowance.forget_whole();
        self.turns.forget_unused();
        self.workers.forget_unused();
        self.registry.forget_revocations(cutoff);
        self.registry.reader.blocking(|store| store.forget_commands(cutoff).and(store.forget_rated_calls()))?;
        self.forget_idle_counts(config.limits.max_ttl.0)
    }

    /// Whether the command has been revoked, by a copy of the store that is fresh enough to know.
    async fn check_standing(&self, claims: &Claims) -> Result<(), Refusal> {
        if !self.registry.is_fresh() && (!self.recorder.is_up() || !Box::pin(self.registry.freshen()).await) {
            return Err(Refusal::store_down());
        }
        self.check_not_revoked(claims)
    }

    /// Between a call's own work and its system calls, each of which drives the other out of the processor's caches.
    /// Calls that take each step together find that step's code still there. A lone call does not wait.
    async fn keep_in_step(&self) {
        if self.metrics.in_flight.get() > 1 {
            tokio::task::yield_now().await;
        }
    }

    pub fn check_not_revoked(&self, claims: &Claims) -> Result<(), Refusal> {
        self.current().snapshot.check_token(claims)
    }

    /// What counts, caches and sessions of the workspace `id` are kept under.
    fn life_key<'a>(&self, id: &'a str) -> Cow<'a, str> {
        self.current().snapshot.authority.life_key(id)
    }

    /// The claims by which the meter counts a call: they name the workspace by its life. A run's token ends with the
    /// run and not at its `exp`, also where `serve` sends a write that the run left.
    fn metered<'a>(&self, claims: &'a Claims) -> Cow<'a, Claims> {
        let snapshot = &self.current().snapshot;
        let max_ttl = snapshot.config.limits.max_ttl.0;
        let has_expiry = self.run.get().is_none()
            && claims.exp <= Timestamp::now().as_second() as f64 + (max_ttl + ceiling_expiry::MARGIN).as_secs_f64();
        match snapshot.authority.life_key(&claims.ws) {
            Cow::Borrowed(_) if has_expiry => Cow::Borrowed(claims),
            ws => {
                let exp = if has_expiry { claims.exp } else { 0.0 };
                Cow::Owned(Claims { ws: ws.into(), exp, ..claims.clone() })
            }
        }
    }

    fn spend_free_call(&self, claims: &Claims) -> Result<(), Refusal> {
        self.allowance.spend(&self.life_key(&claims.ws), self.current().snapshot.config.limits.free_calls)
    }

    async fn begin(&self, door: Door, claims: Option<&Claims>) -> OpenCall {
        let mut record = Box::new(Record::new(door));
        if let Some(claims) = claims {
            record.actor =
                self.current().snapshot.workspace_of(claims).and_then(|workspace| workspace.spec.actor.clone());
            record.workspace = Some(claims.ws.clone());
            record.command = Some(claims.cmd.clone());
            record.session = claims.session.clone();
        }
        self.recorder.begin(record).await
    }
}
