//! Credentials that are ready to use, and how they are kept so: one refresh at a time, with back-off.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use dashmap::DashMap;
use tokio::sync::Mutex;

use super::injection::{Injection, Values};
use super::mint::{self, Minted};
use super::verify::verify;
use super::{Fault, FaultKind, Verified, source};
use crate::config::Config;
use crate::connector::FieldType;
use crate::egress::Egress;
use crate::model::credential::Source;
use crate::policy::{Account, Authority, Grant};
use crate::secret::Secret;
use crate::store::{Db, Health, MasterKey};

/// A guest can provoke a 401 at will, and must not use up a broker's allowance that way.
const FORCE_AT_MOST_EVERY: Duration = Duration::from_secs(30);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

type Version = [u8; 32];

/// All that it takes to get at a credential.
#[derive(Clone)]
pub struct Access {
    pub keyring: Arc<Keyring>,
    pub egress: Arc<Egress>,
    pub config: Arc<Config>,
}

/// Outlives reloads, so that they cost no tokens.
pub struct Keyring {
    pub(super) db: Db,
    pub(super) master: MasterKey,
    /// Files and variables are read when the configuration is, never during a call.
    local: ArcSwap<HashMap<Version, Result<Values, Fault>>>,
    slots: DashMap<(Version, Vec<String>), Arc<Slot>>,
}

#[derive(Default)]
struct Slot {
    ready: ArcSwapOption<Ready>,
    /// Held for the length of a refresh.
    history: Mutex<History>,
}

struct Ready {
    injection: Arc<Injection>,
    until: Option<Instant>,
}

#[derive(Default)]
struct History {
    /// Kept while the fields that it was minted from stay the same, however often they are read again.
    minted: Option<(Values, Minted)>,
    /// The last fault, how long we wait after it, and until when.
    failed: Option<(Fault, Duration, Instant)>,
    forced_at: Option<Instant>,
    /// A minted token that an upstream has refused, until it has been replaced.
    refused: Option<Secret>,
}

impl Keyring {
    pub fn new(db: Db, master: MasterKey) -> Self {
        Self { db, master, local: ArcSwap::default(), slots: DashMap::new() }
    }

    /// Reads files and variables again, and forgets whatever rested on one that has changed.
    pub fn reload(&self, authority: &Authority) {
        let in_files = authority.accounts.values().filter(|account| matches!(account.source, Source::Fields(_)));
        let now: Arc<HashMap<_, _>> =
            Arc::new(in_files.map(|account| (account.version, source::read_local(account))).collect());
        let before = self.local.swap(now.clone());
        self.slots.retain(|(version, _), _| match (before.get(version), now.get(version)) {
            (Some(Ok(before)), Some(Ok(now))) => same(before, now),
            (before, now) => before.is_none() && now.is_none(),
        });
        self.forget_removed(authority);
    }

    pub fn forget_removed(&self, authority: &Authority) {
        let versions: HashSet<&Version> = authority.accounts.values().map(|account| &account.version).collect();
        self.slots.retain(|(version, _), _| versions.contains(version));
    }

    pub(super) fn local_values(&self, account: &Account) -> Result<Values, Fault> {
        self.local
            .load()
            .get(&account.version)
            .cloned()
            .unwrap_or_else(|| Err(Fault::unreachable("it was just replaced")))
    }

    /// Those of an account's secrets that can be had without asking anyone.
    pub fn secrets_at_hand(&self, account: &Account) -> Vec<Secret> {
        let mut values = match &account.source {
            Source::Stored { context, sealed } => source::unseal(&self.master, context, sealed).unwrap_or_default(),
            _ => self.local_values(account).unwrap_or_default(),
        };
        let secret_fields = account.auth.fields().iter().filter(|field| field.kind == FieldType::Secret);
        secret_fields.filter_map(|field| values.remove(&field.key)).collect()
    }

    fn slot(&self, account: &Account, narrowing: &[String]) -> Arc<Slot> {
        let key = (account.version, narrowing.to_vec());
        let existing = self.slots.get(&key).map(|slot| slot.clone());
        existing.unwrap_or_else(|| self.slots.entry(key).or_default().clone())
    }

    async fn note(&self, account: &Account, change: impl FnOnce(&mut Health) + Send + 'static) {
        let (reference, version) = (account.reference.clone(), account.version);
        if let Err(error) = self.db.run(move |store| store.update_health(&reference, &version, change)).await {
            tracing::warn!(credential = account.reference, %error, "cannot note a credential's state");
        }
    }
}

impl Slot {
    fn current(&self) -> Option<Arc<Injection>> {
        let ready = self.ready.load();
        ready
            .as_ref()
            .filter(|ready| ready.until.is_none_or(|until| until > Instant::now()))
            .map(|ready| ready.injection.clone())
    }
}

/// Why a slot is being filled.
enum Need {
    Any,
    /// The upstream answered 401 to this one.
    OtherThan(Arc<Injection>),
    /// A person asked, so neither a cached value nor a back-off counts.
    Checked,
}

impl Access {
    pub async fn resolve(&self, account: &Arc<Account>, grant: Option<&Grant>) -> Result<Arc<Injection>, Fault> {
        let narrowing = grant.and_then(Grant::narrowing).unwrap_or_default();
        match self.keyring.slot(account, &narrowing).current() {
            Some(injection) => Ok(injection),
            None => self.fill(account, narrowing, Need::Any).await,
        }
    }

    /// After an upstream refused `refused`: another one, if there is one to be had.
    pub async fn renew(
        &self,
        account: &Arc<Account>,
        grant: Option<&Grant>,
        refused: &Arc<Injection>,
    ) -> Option<Arc<Injection>> {
        let narrowing = grant.and_then(Grant::narrowing).unwrap_or_default();
        let fresh = self.fill(account, narrowing, Need::OtherThan(refused.clone())).await;
        fresh.ok().filter(|fresh| !fresh.is_same_as(refused))
    }

    /// Resolves the account afresh, runs its `verify`, and notes the result for readiness.
    pub async fn check(&self, account: &Arc<Account>) -> Verified {
        let verified = match self.fill(account, Vec::new(), Need::Checked).await {
            Ok(credential) => verify(&self.egress, account, &*credential).await,
            Err(fault) => return fault.into(),
        };
        match verified.clone() {
            Verified::Refused(why) => self.keyring.note(account, |health| health.failed_check = Some(why)).await,
            Verified::Ok => self.keyring.note(account, |health| health.failed_check = None).await,
            _ => {}
        }
        verified
    }

    /// In a task of its own: a refresh that was dropped half-way would lose a rotated token.
    async fn fill(&self, account: &Arc<Account>, narrowing: Vec<String>, need: Need) -> Result<Arc<Injection>, Fault> {
        let (access, account) = (self.clone(), account.clone());
        let task = tokio::spawn(async move { access.fill_in_turn(&account, &narrowing, need).await });
        task.await.unwrap_or_else(|_| Err(Fault::unreachable("the gateway is stopping")))
    }

    async fn fill_in_turn(&self, account: &Account, narrowing: &[String], need: Need) -> Result<Arc<Injection>, Fault> {
        let slot = self.keyring.slot(account, narrowing);
        let mut history = slot.history.lock().await;
        let (current, now) = (slot.current(), Instant::now());
        let force = match &need {
            Need::OtherThan(refused) => {
                current.as_ref().is_none_or(|current| current.is_same_as(refused))
                    && history.forced_at.is_none_or(|at| now - at >= FORCE_AT_MOST_EVERY)
            }
            _ => false,
        };
        if !matches!(need, Need::Checked) {
            if let Some(current) = current.filter(|_| !force) {
                return Ok(current);
            }
            if let Some((fault, ..)) = history.failed.as_ref().filter(|(.., until)| *until > now) {
                return Err(fault.clone());
            }
        }
        if force {
            history.forced_at = Some(now);
            history.refused = history.minted.take().map(|(_, minted)| minted.token);
        }
        match self.refresh(account, narrowing, force, &mut history).await {
            Ok((ready, scopes)) => {
                history.failed = None;
                let injection = keep(&slot, ready);
                // With no `verify`, getting the credential is the whole check.
                let has_verify = account.auth.verify.is_some();
                let mend = move |health: &mut Health| {
                    *health = Health {
                        unresolved: None,
                        scopes,
                        failed_check: health.failed_check.take().filter(|_| has_verify),
                    }
                };
                self.keyring.note(account, mend).await;
                Ok(injection)
            }
            Err(fault) => {
                tracing::warn!(credential = account.reference, error = fault.reason, "this credential cannot be used");
                let doubled = history.failed.as_ref().map_or(FIRST_BACK_OFF, |(_, wait, _)| *wait * 2);
                let asked = if let FaultKind::Throttled(Some(wait)) = fault.kind { wait } else { Duration::ZERO };
                let wait = doubled.max(asked).min(LONGEST_BACK_OFF);
                history.failed = Some((fault.clone(), wait, Instant::now() + wait));
                if fault.kind == FaultKind::Refused {
                    let reason = fault.reason.clone();
                    self.keyring.note(account, |health| health.unresolved = Some(reason)).await;
                }
                Err(fault)
            }
        }
    }

    async fn refresh(
        &self,
        account: &Account,
        narrowing: &[String],
        force: bool,
        history: &mut History,
    ) -> Result<(Ready, Option<Vec<String>>), Fault> {
        let found = source::fetch(self, account, force).await?;
        let kept_until = found.ttl.map(|ttl| Instant::now() + ttl);
        history.minted.take_if(|(from, minted)| minted.renew_at <= Instant::now() || !same(from, &found.values));
        if history.minted.is_none() && found.token.is_none() {
            let minted = mint::mint(self, account, &found.values, narrowing, history.refused.clone()).await?;
            (history.minted, history.refused) = (minted.map(|minted| (found.values.clone(), minted)), None);
        }
        let minted = history.minted.as_ref().map(|(_, minted)| minted);
        let token = found.token.as_ref().or(minted.map(|minted| &minted.token));
        let injection =
            Injection::new(&account.auth, &found.values, token).map_err(|error| Fault::refused(error.to_string()))?;
        let until = kept_until.into_iter().chain(minted.map(|minted| minted.renew_at)).min();
        Ok((
            Ready { injection: injection.into(), until },
            found.scopes.or(minted.and_then(|minted| minted.scopes.clone())),
        ))
    }
}

/// Puts `ready` in its slot, and takes it out of memory when its time is up.
fn keep(slot: &Arc<Slot>, ready: Ready) -> Arc<Injection> {
    let (ready, weak_slot) = (Arc::new(ready), Arc::downgrade(slot));
    slot.ready.store(Some(ready.clone()));
    if let Some(until) = ready.until {
        let kept = Arc::downgrade(&ready);
        tokio::spawn(async move {
            tokio::time::sleep_until(until.into()).await;
            if let (Some(slot), kept @ Some(_)) = (weak_slot.upgrade(), kept.upgrade()) {
                slot.ready.compare_and_swap(&kept, None);
            }
        });
    }
    ready.injection.clone()
}

fn same(a: &Values, b: &Values) -> bool {
    a.len() == b.len() && a.iter().all(|(key, value)| b.get(key).is_some_and(|other| other.expose() == value.expose()))
}
