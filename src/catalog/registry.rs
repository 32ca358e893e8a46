//! Holds the current snapshot and syncs it with the store. Every change of authority goes through here.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use arc_swap::ArcSwap;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;

use super::{RUN_PREFIX, Snapshot, locate_store};
use crate::audit::{Author, ChainKey, Change};
use crate::config::StateDir;
use crate::credential::{Ca, CredentialLoader, Keyring};
use crate::egress::Egress;
use crate::model::approval::{Approval, ApprovalState};
use crate::model::command_rule::CommandRule;
use crate::model::refusal::Refusal;
use crate::policy::Claims;
use crate::store::{CONNECTOR, CREDENTIAL, Db, Definition, Location, MasterKey, Store, WORKSPACE};
use crate::wire::Code;

/// How often a gateway looks for changes that another process made.
pub const SYNC_INTERVAL: Duration = Duration::from_millis(100);
pub const STALE_AFTER: Duration = Duration::from_secs(1);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(5);

/// A snapshot and the means to load its credentials. A call keeps the generation that it was decided against.
pub struct Generation {
    pub snapshot: Snapshot,
    pub access: CredentialLoader,
}

pub struct Registry {
    /// Replaced only while `db` is locked, which serializes updates.
    current: ArcSwap<Generation>,
    created_at: Instant,
    /// Milliseconds after `created_at`.
    synced_at: AtomicU64,
    refresh_lock: tokio::sync::Mutex<()>,
    own_ports: Vec<SocketAddr>,
    /// Changes whenever any approval does.
    pub approvals_version: watch::Sender<i64>,
    /// Changes whenever the snapshot or the revocations do.
    pub changed: watch::Sender<()>,
    ca: OnceLock<Arc<Ca>>,
    /// For short queries. Long reads use `reader`, so that they do not block these.
    pub db: Db,
    pub reader: Db,
    pub location: Location,
    pub state: StateDir,
    pub master: MasterKey,
    pub chain_key: ChainKey,
}

impl Registry {
    /// `files` is a snapshot of the files alone. `own_ports` are never dialled.
    pub fn open(files: Snapshot, own_ports: Vec<SocketAddr>, state: StateDir) -> Result<Arc<Self>> {
        let location = locate_store(&files.config)?;
        let (store, master) = (Store::open(&location)?, MasterKey::parse(&state.master_key()?)?);
        let (chain_key, db) = (ChainKey::load(&store, &master)?, Db::new(store));
        let access = CredentialLoader {
            keyring: Keyring::new(db.clone(), master.clone()).into(),
            egress: Egress::new(&files.config, own_ports.clone(), state.path())?.into(),
            config: files.config.clone(),
        };
        access.keyring.reload(&files.authority, &files.config.pins);
        let registry = Self {
            current: ArcSwap::from_pointee(Generation { snapshot: files, access }),
            created_at: Instant::now(),
            synced_at: 0.into(),
            refresh_lock: Default::default(),
            own_ports,
            approvals_version: watch::Sender::new(0),
            changed: watch::Sender::new(()),
            ca: OnceLock::new(),
            reader: Db::new(Store::open_with_long_timeout(&location)?),
            location,
            db,
            state,
            master,
            chain_key,
        };
        registry.db.blocking(|store| registry.catch_up(store))?;
        Ok(registry.into())
    }

    pub fn current(&self) -> Arc<Generation> {
        self.current.load_full()
    }

    /// Returns the current generation only if it has replaced `known`. This costs a pointer comparison.
    pub fn replacement_of(&self, known: &Arc<Generation>) -> Option<Arc<Generation>> {
        let current = self.current.load();
        (!Arc::ptr_eq(&current, known)).then(|| Arc::clone(&current))
    }

    /// The CA is loaded once, so a reload does not change it.
    pub fn ca(&self, store: &Store) -> Result<Arc<Ca>> {
        if let Some(ca) = self.ca.get() {
            return Ok(ca.clone());
        }
        let ca = Ca::load(&self.current().snapshot.config, store, &self.master)?;
        Ok(self.ca.get_or_init(|| ca.into()).clone())
    }

    /// Checks a token against the latest snapshot. Call it inside the transaction that stores something for the token.
    pub fn recheck_token(&self, store: &Store, claims: &Claims) -> Result<Result<(), Refusal>> {
        self.catch_up(store)?;
        let snapshot = &self.current().snapshot;
        let removed = || Refusal::new(Code::NotGranted, "this workspace has been removed", "Stop, and do not retry.");
        Ok(snapshot.check_token(claims).and_then(|()| snapshot.workspace_of(claims).map(drop).ok_or_else(removed)))
    }

    /// Whether the snapshot was synced recently. A stale one may lack a revocation.
    pub fn is_fresh(&self) -> bool {
        self.created_at.elapsed().saturating_sub(Duration::from_millis(self.synced_at.load(Ordering::Relaxed)))
            <= STALE_AFTER
    }

    pub async fn sync(self: &Arc<Self>) -> Result<()> {
        let registry = self.clone();
        self.db.run(move |store| registry.catch_up(store)).await
    }

    /// Syncs a stale snapshot, as after a laptop's sleep. Returns whether it is now fresh.
    pub async fn refresh(self: &Arc<Self>) -> bool {
        let caught_up = async {
            let _turn = self.refresh_lock.lock().await;
            self.is_fresh() || self.sync().await.is_ok()
        };
        tokio::time::timeout(REFRESH_TIMEOUT, caught_up).await.unwrap_or(false)
    }

    /// Runs `edit` against the latest snapshot, under the write lock. Its definitions, its own writes and the record of
    /// `change` are committed atomically, and apply to the next call.
    pub async fn change<T, E>(
        self: &Arc<Self>,
        mut change: Change,
        edit: impl FnOnce(&Store, &Snapshot, &mut Change) -> Result<(Vec<Definition>, T), E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<anyhow::Error> + Send + 'static,
    {
        let registry = self.clone();
        let work = move |store: &Store| {
            let result = store.transact(|store| {
                registry.catch_up(store)?;
                let generation = registry.current();
                let (definitions, result) = edit(store, &generation.snapshot, &mut change)?;
                definitions.iter().try_for_each(|definition| store.save_definition(definition))?;
                let mut next = generation.snapshot.clone();
                let rebuilt = next.apply(&definitions)?;
                let workspaces = definitions.iter().filter(|definition| definition.kind == WORKSPACE);
                let ids = workspaces.map(|definition| &definition.id);
                let wait = next.record_stored_incarnations(store, &registry.chain_key, ids)?;
                if change.action.starts_with("credential.") {
                    let [after, before] = [&next, &generation.snapshot].map(|at| &at.authority.accounts);
                    let account = after.get(&change.target).or(before.get(&change.target));
                    change.actor = account.and_then(|account| account.actor.clone());
                }
                if !rebuilt.is_empty() {
                    registry.close_withdrawn(store, &next, &change.by, |id| rebuilt.contains(id))?;
                }
                change.record(store, &registry.chain_key, unrecorded_authority(store, &next, rebuilt)?)?;
                Ok::<_, E>((result, wait))
            });
            // Report the commit even if this sync fails. Marking the snapshot stale blocks calls until a sync succeeds.
            if registry.catch_up(store).is_err() {
                registry.synced_at.store(0, Ordering::Relaxed);
            }
            Ok(result)
        };
        let (result, wait) = self.db.run(work).await??;
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(result)
    }

    /// Records a new snapshot of the files, then activates it.
    pub fn reload(&self, mut files: Snapshot, source: &str) -> Result<()> {
        let egress = Egress::new(&files.config, self.own_ports.clone(), self.state.path())?.into();
        let reloaded = self.db.blocking(|store| {
            let wait = store.transact(|store| {
                self.catch_up(store)?;
                files.add_stored(store)?;
                let wait = self.record_files(store, &files, source)?;
                files.add_stored(store).map(|_| wait)
            })?;
            let access = CredentialLoader {
                keyring: self.current().access.keyring.clone(),
                egress,
                config: files.config.clone(),
            };
            access.keyring.reload(&files.authority, &files.config.pins);
            self.current.store(Generation { snapshot: files, access }.into());
            self.changed.send_replace(());
            Ok(wait)
        });
        reloaded.map(std::thread::sleep)
    }

    /// Records how the files differ from the last recorded authority. Only a gateway does this, since only it enforces
    /// them.
    pub fn record_start(&self, source: &str) -> Result<()> {
        let recorded = self.db.blocking(|store| {
            let wait = store.transact(|store| {
                self.catch_up(store)?;
                self.record_files(store, &self.current().snapshot, source)
            })?;
            self.catch_up(store).map(|()| wait)
        });
        recorded.map(std::thread::sleep)
    }

    /// Records the authority of the workspace `id` at the start or end of a run, if it has changed.
    pub fn record_run(&self, author: &Author, id: &str, has_ended: bool) -> Result<()> {
        let (action, snapshot) = match &self.current().snapshot {
            during if has_ended => ("run.end", during.before_run(id)),
            during => ("run.start", during.clone()),
        };
        self.db.blocking(|store| {
            store.transact(|store| match unrecorded_authority(store, &snapshot, [id.to_string()])? {
                changed if changed.is_empty() => Ok(()),
                changed => Change::new(author, action, id).record(store, &self.chain_key, changed),
            })
        })
    }

    /// Closes the approvals of the workspace `id` that a run's files no longer cover. If `serve` has recorded the
    /// workspace and may be running, that gateway's files take precedence and nothing is closed.
    pub fn close_withdrawn_for_run(&self, author: &Author, id: &str, is_only_gateway: bool) -> Result<()> {
        let close = |store: &Store| {
            self.catch_up(store)?;
            let snapshot = &self.current().snapshot;
            let incarnation = snapshot.authority.workspaces.get(id).map(|workspace| &workspace.incarnation);
            let unrecorded = incarnation.filter(|incarnation| incarnation.number.is_none());
            if is_only_gateway || unrecorded.is_some() {
                self.close_withdrawn(store, snapshot, &author.by, |workspace| workspace == id)?;
            }
            unrecorded.map_or(Ok(()), |incarnation| store.close_approvals_of_other_owners(id, &incarnation.owner))
        };
        if id.starts_with(RUN_PREFIX) { Ok(()) } else { self.db.blocking(|store| store.transact(close)) }
    }

    /// A run's temporary workspace ends with the run, so nothing is left to send its held requests.
    pub fn expire_approvals_of_run(&self, id: &str) -> Result<()> {
        let expire = |store: &Store| {
            let mut open = store.open_approvals(id, None)?.into_iter();
            open.try_for_each(|approval| store.settle_approval(&Approval { state: ApprovalState::Expired, ..approval }))
        };
        if id.starts_with(RUN_PREFIX) { self.db.blocking(|store| store.transact(expire)) } else { Ok(()) }
    }

    /// Ends the answers that were for the rest of a command, and returns them. Call it when a run starts and when it ends,
    /// since another may have the same id.
    pub fn end_command_rules(&self, claims: &Claims) -> Result<Vec<CommandRule>> {
        let end = |store: &Store| {
            self.catch_up(store)?;
            for approval in store.open_approvals(&claims.ws, Some(&claims.cmd))? {
                if approval.for_command && approval.run.is_none() {
                    store.settle_approval(&Approval { state: ApprovalState::Expired, ..approval })?;
                }
            }
            let rules = Vec::from_iter(self.current().snapshot.authority.rules_for(claims).cloned());
            for rule in &rules {
                let ended = CommandRule { expires_at: Timestamp::now(), ..rule.clone() };
                store.save_definition(&Definition::of_command_rule(&ended))?;
            }
            Ok(rules)
        };
        self.db.blocking(|store| store.transact(end).and_then(|rules| self.catch_up(store).map(|()| rules)))
    }

    pub fn prune_revocations(&self, cutoff: Timestamp) {
        self.current().snapshot.revocations.remove_before(cutoff);
    }

    /// Returns how long to wait before reporting the files as active.
    fn record_files(&self, store: &Store, snapshot: &Snapshot, source: &str) -> Result<Duration> {
        self.close_withdrawn(store, snapshot, source, |id| !id.starts_with(RUN_PREFIX))?;
        let recorded = HashMap::<_, _>::from_iter(store.last_authorities()?);
        let known = recorded.keys().filter(|id| !id.starts_with(RUN_PREFIX));
        let all = BTreeSet::from_iter(known.chain(snapshot.authority.workspaces.keys()).cloned());
        let changed = changed_authority(snapshot, all, |id| Ok(recorded.get(id).cloned()))?;
        if !changed.is_empty() {
            let change = Change::new(&Author { via: "file", by: source.into() }, "config.load", source);
            change.record(store, &self.chain_key, changed)?;
        }
        snapshot.record_all_incarnations(store, &self.chain_key)
    }

    pub(super) fn catch_up(&self, store: &Store) -> Result<()> {
        let (began, versions, generation) = (self.created_at.elapsed(), store.versions()?, self.current());
        let has_expired_rules = generation.snapshot.authority.command_rules.any_expired(Timestamp::now());
        if versions.authority != generation.snapshot.version || has_expired_rules {
            let mut snapshot = generation.snapshot.clone();
            let definitions = snapshot.add_stored(store)?;
            if definitions.iter().any(|definition| [CONNECTOR, CREDENTIAL].contains(&definition.kind.as_str())) {
                generation.access.keyring.evict_removed(&snapshot.authority);
            }
            self.current.store(Generation { snapshot, access: generation.access.clone() }.into());
            self.changed.send_replace(());
        }
        self.approvals_version
            .send_if_modified(|version| std::mem::replace(version, versions.approvals) != versions.approvals);
        self.synced_at.store(began.as_millis() as u64, Ordering::Relaxed);
        Ok(())
    }
}

/// Returns the authority of each of `workspaces` that differs from the last one recorded.
fn unrecorded_authority(
    store: &Store,
    snapshot: &Snapshot,
    workspaces: impl IntoIterator<Item = String>,
) -> Result<Vec<(String, Value)>> {
    changed_authority(snapshot, workspaces, |id| store.authority_at(id, Timestamp::MAX))
}

fn changed_authority(
    snapshot: &Snapshot,
    workspaces: impl IntoIterator<Item = String>,
    last_entry: impl Fn(&str) -> Result<Option<Value>>,
) -> Result<Vec<(String, Value)>> {
    let mut changed = Vec::new();
    for id in workspaces {
        let now = serde_json::to_value(
            snapshot.authority.workspaces.get(&id).map(|workspace| workspace.authority_snapshot()),
        )?;
        if last_entry(&id)?.unwrap_or_default()["authority"] != now {
            changed.push((id, now));
        }
    }
    Ok(changed)
}
