//! Limits on what guests may use: calls, connections, tunnels and memory.

pub(super) mod buffering;
mod ceiling_expiry;
mod connections;
mod memory;
mod meter;
pub mod request_memory;
mod run;
mod token_buckets;
mod tunnels;

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

pub use self::ceiling_expiry::RENEW_COUNTS_INTERVAL;

use self::connections::{ConnectionGuard, ConnectionLimits};
pub use self::memory::Reservation;
pub use self::meter::RETURN_UNUSED_INTERVAL;
use self::meter::{CommandKey, Meter};
use self::run::RunMarker;
use self::token_buckets::TokenBuckets;
use self::tunnels::TunnelLimits;
pub use self::tunnels::TunnelSlot;
use super::context::CallContext;
use crate::audit::OpenCall;
use crate::catalog::Registry;
use crate::model::notation::Rate;
use crate::model::refusal::Refusal;
use crate::policy::{Claims, Grant};
use crate::store::{Holdings, Store};

/// A lookup uses the account's credential, and so its quota at the upstream, even if the call is then held or refused.
const UNSENT_LOOKUPS: Rate = Rate { calls: 500, window: Duration::from_secs(3600) };

pub struct Limiter {
    registry: Arc<Registry>,
    meter: Meter,
    /// By workspace.
    free_calls: TokenBuckets,
    /// By command.
    unsent_lookups: TokenBuckets,
    connections: Arc<ConnectionLimits>,
    tunnels: TunnelLimits,
    /// Set in the gateway of a `keyhatch run`.
    run: OnceLock<RunMarker>,
}

/// The limit that a call was counted against.
#[derive(PartialEq)]
pub(super) enum Admission {
    Ceiling,
    FreeCalls,
}

/// Blocks. Removes an erased actor from the limiter's files in a state folder. No gateway need be running.
pub fn erase_from_files(folder: &Path, holdings: &Holdings) -> std::io::Result<()> {
    // This deletes the markers of killed runs.
    run::live_commands(folder)?;
    meter::erase_counts(folder, holdings)
}

impl Limiter {
    pub(super) fn open(registry: Arc<Registry>, store: &Store) -> Result<Self> {
        Ok(Self {
            meter: Meter::open(store, &registry)?,
            registry,
            free_calls: TokenBuckets::new("this workspace's mock calls and calls with no credential"),
            unsent_lookups: TokenBuckets::new("this command's lookups for calls that are held or refused"),
            connections: ConnectionLimits::new(),
            tunnels: TunnelLimits::default(),
            run: OnceLock::new(),
        })
    }

    /// The meter step. Counts a call against its grant's rate, and against its ceiling or else `limits.free_calls`.
    pub(super) async fn admit(
        &self,
        context: &CallContext,
        grant: &Grant,
        call: &mut OpenCall,
    ) -> Result<Admission, Refusal> {
        let default_ceiling = context.config().limits.max_calls;
        let ceiling = self.meter.admit(&self.metered_claims(context), grant, default_ceiling, call.record.time).await?;
        let admission = match ceiling {
            Some(_) => Admission::Ceiling,
            None => self.spend_free_call(context).map(|()| Admission::FreeCalls)?,
        };
        call.admit(ceiling);
        Ok(admission)
    }

    /// Takes a call that was never sent off its ceiling. It still has a record, so it must count as a free call instead.
    pub(super) fn refund(&self, context: &CallContext, admission: Admission, call: &mut OpenCall) {
        if (admission == Admission::FreeCalls || self.spend_free_call(context).is_ok())
            && let Some(ceiling) = call.undo_admit()
        {
            self.meter.refund(ceiling);
        }
    }

    /// Checks that the ceiling has room, and counts nothing.
    pub(super) async fn check_ceiling(&self, context: &CallContext, grant: &Grant) -> Result<(), Refusal> {
        self.meter.check(&self.metered_claims(context), grant, context.config().limits.max_calls).await
    }

    pub(super) fn spend_free_call(&self, context: &CallContext) -> Result<(), Refusal> {
        self.free_calls.spend(&context.workspace_key(), context.config().limits.free_calls)
    }

    pub(super) fn check_free_call(&self, context: &CallContext) -> Result<(), Refusal> {
        self.free_calls.check(&context.workspace_key(), context.config().limits.free_calls)
    }

    pub(super) fn spend_lookup(&self, context: &CallContext) -> Result<(), Refusal> {
        self.unsent_lookups.spend(&lookups_key(context), UNSENT_LOOKUPS)?;
        self.spend_free_call(context)
    }

    /// For the lookups of a call that has been admitted, since its ceiling and its rate bound those.
    pub(super) fn refund_lookups(&self, context: &CallContext, count: u32) {
        if count > 0 {
            self.unsent_lookups.refund(&lookups_key(context), UNSENT_LOOKUPS, count);
        }
    }

    pub(super) fn take_tunnel_slot(&self, context: &CallContext) -> Result<TunnelSlot, Refusal> {
        self.tunnels.take(&context.workspace_key(), &context.claims().cmd, context.config().limits.max_tunnels)
    }

    /// Waits until there is room to accept one more connection.
    pub async fn accept_connection(&self) -> ConnectionGuard {
        self.connections.accept(&self.registry.current().snapshot.config.limits).await
    }

    /// An HTTP/2 stream counts separately, because its call may outlive both it and its connection.
    pub fn accept_stream(&self) -> ConnectionGuard {
        self.connections.accept_stream()
    }

    pub(super) fn assign_connection(&self, context: &CallContext) -> Result<(), Refusal> {
        self.connections.assign(&context.workspace_key(), &context.config().limits)
    }

    pub(super) fn is_up(&self) -> bool {
        self.meter.is_up()
    }

    /// Blocks. Returns the leased calls that this replica has left unused for a while.
    pub fn return_unused_calls(&self) -> Result<()> {
        self.meter.return_unused(false)
    }

    /// Blocks.
    pub(super) fn return_all_calls(&self) -> Result<()> {
        self.meter.return_unused(true)
    }

    /// Blocks. Makes this the gateway of one command. `max_ttl` is the configured limit, which the command may outlast.
    pub fn begin_run(&self, claims: &Claims, max_ttl: Duration) -> Result<()> {
        // Expire first, or this run would renew a count that is due to be forgotten.
        self.forget_idle(max_ttl)?;
        let key = CommandKey::new(&self.registry.current().snapshot.authority.incarnation_key(&claims.ws), &claims.cmd);
        self.run.set(RunMarker::create(self.registry.state.path(), &claims.ws, key)?).ok();
        Ok(())
    }

    /// Blocks. Always false among replicas, since the run may be on another machine.
    pub fn has_run_ended(&self, command: &str) -> Result<bool> {
        let is_live = |key: &CommandKey| key.command == command;
        Ok(!self.registry.db.is_shared && !run::live_commands(self.registry.state.path())?.iter().any(is_live))
    }

    /// The gateway of a run serves only that run's command.
    pub(super) fn serves(&self, workspace: &str, command: &str) -> bool {
        self.run.get().is_none_or(|run| run.workspace == workspace && run.key.command == command)
    }

    /// Blocks.
    pub fn renew_run_counts(&self) -> Result<()> {
        let Some(run) = self.run.get() else { return Ok(()) };
        self.registry.reader.blocking(|store| self.meter.renew(store, &HashSet::from([run.key.clone()])))
    }

    /// Blocks.
    pub(super) fn forget_idle(&self, max_ttl: Duration) -> Result<()> {
        self.free_calls.remove_full();
        self.unsent_lookups.remove_full();
        let folder = self.registry.state.path();
        self.registry.reader.blocking(|store| ceiling_expiry::forget_idle_counts(&self.meter, store, folder, max_ttl))
    }

    /// The claims that the meter counts by, which name the workspace by its incarnation. A run's token ends with the run
    /// and not at its `exp`, also when `serve` sends a write that the run left behind.
    fn metered_claims<'a>(&self, context: &'a CallContext) -> Cow<'a, Claims> {
        let (claims, max_ttl) = (context.claims(), context.config().limits.max_ttl.0);
        let has_expiry = self.run.get().is_none()
            && claims.exp <= Timestamp::now().as_second() as f64 + (max_ttl + ceiling_expiry::MARGIN).as_secs_f64();
        match context.workspace_key() {
            Cow::Borrowed(_) if has_expiry => Cow::Borrowed(claims),
            ws => {
                let exp = if has_expiry { claims.exp } else { 0.0 };
                Cow::Owned(Claims { ws: ws.into(), exp, ..claims.clone() })
            }
        }
    }
}

fn lookups_key(context: &CallContext) -> String {
    serde_json::json!([context.workspace_key(), context.claims().cmd]).to_string()
}
