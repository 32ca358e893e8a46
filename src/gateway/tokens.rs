//! Verifying call tokens, and noticing when a token or its grant is revoked.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use subtle::ConstantTimeEq;

use super::context::CallContext;
use crate::audit::Recorder;
use crate::catalog::Registry;
use crate::model::refusal::Refusal;
use crate::policy::{Authority, AuthorizationBasis, Caller, Claims, TokenKeys};

const MAX_CACHED_TOKENS: u64 = 1024;
const MAX_CACHED_TOKEN_BYTES: usize = 2048;
/// Waiters poll as well, because nothing announces a lost database, and timers stop while a laptop sleeps.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Tokens {
    keys: TokenKeys,
    /// A command sends the same token with every call, and the keys never change while the gateway runs. The cache's
    /// key is the signed part of the token, which is no secret.
    verified: Cache<String, Arc<Caller>>,
    registry: Arc<Registry>,
    recorder: Arc<Recorder>,
}

impl Tokens {
    pub(super) fn new(keys: TokenKeys, registry: Arc<Registry>, recorder: Arc<Recorder>) -> Self {
        let verified = Cache::builder().max_capacity(MAX_CACHED_TOKENS).eviction_policy(EvictionPolicy::lru()).build();
        Self { keys, verified, registry, recorder }
    }

    /// Checks only the signature, and neither expiry nor revocation.
    pub(super) fn verify(&self, token: &str) -> Result<Arc<Caller>, Refusal> {
        let (signed, signature) = token.rsplit_once('.').unwrap_or_default();
        if let Some(caller) = self.verified.get(signed)
            && caller.signature.as_ref().is_some_and(|own| own.expose().as_bytes().ct_eq(signature.as_bytes()).into())
        {
            return Ok(caller);
        }
        let caller = Arc::new(self.keys.verify(token)?);
        if token.len() <= MAX_CACHED_TOKEN_BYTES {
            self.verified.insert(signed.into(), caller.clone());
        }
        Ok(caller)
    }

    /// As [`Self::recheck`], but first syncs with the store if the gateway's copy is too old to be trusted.
    pub(super) async fn check_not_revoked(&self, context: &mut CallContext) -> Result<(), Refusal> {
        self.ensure_fresh().await?;
        self.recheck(context)
    }

    /// Call it after a wait. Moves `context` to the latest generation, and refuses a token that is revoked there.
    pub fn recheck(&self, context: &mut CallContext) -> Result<(), Refusal> {
        context.refresh(&self.registry);
        context.generation.snapshot.check_not_erased(&self.registry.chain_key, context.claims())?;
        context.generation.snapshot.check_token(context.claims())
    }

    /// As [`Self::recheck`], for a call that must stay with its generation.
    pub(super) fn check_latest(&self, context: &CallContext) -> Result<(), Refusal> {
        let newer = self.registry.replacement_of(&context.generation);
        newer.as_ref().unwrap_or(&context.generation).snapshot.check_token(context.claims())
    }

    /// Call it just before sending, in case the generation that decided the call has been replaced.
    pub(super) fn check_still_granted(&self, context: &CallContext, basis: &AuthorizationBasis) -> Result<(), Refusal> {
        let Some(newer) = self.registry.replacement_of(&context.generation) else { return Ok(()) };
        newer.snapshot.check_token(context.claims())?;
        if basis.is_still_granted(&newer.snapshot.authority, context.claims()) {
            Ok(())
        } else {
            Err(AuthorizationBasis::revoked_refusal())
        }
    }

    /// Completes when the token is revoked, or `is_granted` turns false. It also completes when the store is
    /// unreachable, since a revocation would then go unnoticed. A streaming response may outlive its token's expiry.
    pub async fn wait_until_revoked(&self, claims: &Claims, is_granted: impl Fn(&Authority) -> bool) -> Refusal {
        let check = || {
            let snapshot = &self.registry.current().snapshot;
            snapshot.check_token(claims)?;
            let holds = snapshot.authority.workspaces.contains_key(&claims.ws) && is_granted(&snapshot.authority);
            if holds { Ok(()) } else { Err(AuthorizationBasis::revoked_refusal()) }
        };
        let mut changed = self.registry.changed.subscribe();
        loop {
            if let Err(refusal) = self.ensure_fresh().await.and_then(|()| check()) {
                return refusal;
            }
            tokio::time::timeout(RECHECK_INTERVAL, changed.changed()).await.ok();
        }
    }

    /// For a tunnel or a WebSocket, which must not outlive its token.
    pub async fn wait_until_revoked_or_expired(&self, claims: &Claims, is_granted: impl Fn(&Authority) -> bool) {
        let expired = async {
            while let Ok(left) = Duration::try_from_secs_f64(claims.exp - Timestamp::now().as_duration().as_secs_f64())
            {
                tokio::time::sleep(left.min(RECHECK_INTERVAL)).await;
            }
        };
        tokio::select! { _ = self.wait_until_revoked(claims, is_granted) => {}, () = expired => {} }
    }

    async fn ensure_fresh(&self) -> Result<(), Refusal> {
        let is_fresh = self.registry.is_fresh() || self.recorder.is_up() && Box::pin(self.registry.refresh()).await;
        if is_fresh { Ok(()) } else { Err(Refusal::store_down()) }
    }
}
