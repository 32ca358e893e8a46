//! Erases an actor. Each step can be repeated, and the history goes last, so one that is cut off is finished by another.

use std::time::Duration;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::history::{ChangeMention, ERASE_ACTION, History, Mentions, Place};
use super::{Erasure, scan_calls};
use crate::admin::activity::BATCH_PAUSE;
use crate::admin::{Admin, AdminError, Result};
use crate::audit::{Author, ChainKey, Change};
use crate::catalog::{Registry, STALE_AFTER, Snapshot};
use crate::model::incarnation::{Incarnation, WorkspaceOwner};
use crate::store::{CREDENTIAL, Definition, Holdings, Store, StoredEntry, WORKSPACE};

/// After this, no gateway admits a call of a workspace that has ended, and those that it admitted have been counted.
const SETTLE_TIME: Duration = STALE_AFTER.saturating_mul(2);
/// How long a tombstone outlasts the last token. A replica that died may bring its spool back within this.
const TOMBSTONE_MARGIN: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Keeps the write lock brief.
const ENTRIES_PER_TRANSACTION: usize = 200;

/// The references of the credentials that were removed, each with its version if it could be used.
type RemovedCredentials = Vec<(String, Option<[u8; 32]>)>;

impl Admin {
    /// Without `vacuum`, the database's files may keep what was deleted until a later erasure has it.
    pub async fn erase_actor(&self, author: &Author, actor: String, vacuum: bool) -> Result<Erasure> {
        let (db, registry) = (self.open_for_actor(&actor).await?, self.registry.clone());
        let by = if author.by == actor { "the actor".into() } else { author.by.clone() };
        let change = Change::new(&Author { by, via: author.via }, ERASE_ACTION, "");
        let (id, name) = (change.id.clone(), actor.clone());
        let removed = registry.change(change, move |store, snapshot, _| remove(store, snapshot, &name)).await?;

        let read = move |store: &Store| {
            let mut history = History::new(&actor);
            store.snapshot(|store| history.catch_up(store, &registry.chain_key))?;
            let holdings = history.holdings(store, &registry.current().snapshot)?;
            Ok((history, holdings))
        };
        let (history, holdings) = db.run(read).await?;
        let last_end = holdings.workspaces.values().filter_map(|tenure| tenure.ended).max().unwrap_or(0);
        let elapsed = Duration::from_micros((Timestamp::now().as_microsecond() - last_end).max(0) as u64);
        tokio::time::sleep(SETTLE_TIME.saturating_sub(elapsed)).await;
        self.flush_records().await?;

        let registry = self.registry.clone();
        let delete = move |store: &Store| Ok(delete_rows(store, &registry, history, &holdings, removed));
        let mut job = db.run(delete).await??;
        self.registry.sync().await?;
        self.tally_all().await?;

        let registry = self.registry.clone();
        let finish = move |store: &Store| {
            store.transact(|store| store.erase_tallies(&job.holdings))?;
            if !store.is_shared() {
                let erased = crate::gateway::erase_from_files(registry.state.path(), &job.holdings);
                erased.context("cannot erase from the file of counts")?;
            }
            job.erase_calls(store, &registry.chain_key)?;
            job.erase_history(store, &registry.chain_key)?;
            if vacuum {
                store.vacuum()?;
            }
            Ok(Erasure { id, ..job.report })
        };
        let hint = "The erasure is not finished. Ask for it again.";
        db.run(finish).await.map_err(|error| AdminError { hint: hint.into(), ..error.into() })
    }
}

/// What is left to do once the rows are deleted, and what has been done.
struct Job {
    holdings: Holdings,
    mentions: Mentions,
    is_history_intact: bool,
    /// Later entries are erased as they are written.
    last_seq: i64,
    report: Erasure,
}

/// Removes the actor's workspaces and credentials in the usual way, which ends their tokens, links and approvals.
fn remove(store: &Store, snapshot: &Snapshot, actor: &str) -> Result<(Vec<Definition>, RemovedCredentials)> {
    refuse_if_in_files(snapshot, actor)?;
    let own = stored_authority(store, actor)?;
    let version = |reference: &String| {
        let account = snapshot.authority.accounts.get(reference);
        account.filter(|account| account.actor.as_deref() == Some(actor)).map(|account| account.version)
    };
    let credentials = own.iter().filter(|definition| definition.kind == CREDENTIAL);
    let credentials = credentials.map(|Definition { id, .. }| (id.clone(), version(id))).collect();
    Ok((own.into_iter().map(|definition| Definition { spec: None, ..definition }).collect(), credentials))
}

fn refuse_if_in_files(snapshot: &Snapshot, actor: &str) -> Result<()> {
    let is_own = |named: &Option<String>| named.as_deref() == Some(actor);
    let credential = snapshot.config.credentials.iter().find(|(_, spec)| is_own(&spec.actor));
    let in_file = match (snapshot.file_workspace_of(actor), credential) {
        (Some(id), _) => AdminError::defined_in_file("workspace", id),
        (None, Some((reference, _))) => AdminError::defined_in_file("credential", reference),
        (None, None) => return Ok(()),
    };
    Err(AdminError {
        hint: "Nothing was erased. Take it out of the file, and let a gateway load that.".into(),
        ..in_file
    })
}

fn stored_authority(store: &Store, actor: &str) -> anyhow::Result<Vec<Definition>> {
    let mut own = store.definitions_of(actor)?;
    own.retain(|definition| [WORKSPACE, CREDENTIAL].contains(&definition.kind.as_str()));
    Ok(own)
}

/// Deletes the rows and adds the tombstones in one transaction. `earlier` is what was found before the wait.
fn delete_rows(
    store: &Store,
    registry: &Registry,
    mut history: History,
    earlier: &Holdings,
    removed: RemovedCredentials,
) -> Result<Job> {
    let (commands, generation) = (store.command_ids(earlier)?, registry.current());
    store.transact(|store| {
        if !stored_authority(store, &earlier.actor)?.is_empty() {
            let message = "the actor was given a workspace or a credential during the erasure";
            return Err(AdminError::conflict(message, "The erasure is not finished. Ask for it again."));
        }
        history.catch_up(store, &registry.chain_key)?;
        let mut holdings = Holdings { commands, ..history.holdings(store, &generation.snapshot)? };
        let stored = store.definition_ids(CREDENTIAL)?;
        let references = removed.iter().map(|(reference, _)| reference);
        let is_gone = |id: &&String| !stored.contains(*id) && !generation.snapshot.config.credentials.contains_key(*id);
        holdings.credentials.extend(references.filter(is_gone).cloned());

        let lives = holdings.workspaces.keys().map(|id| store.incarnation(id)).collect::<anyhow::Result<Vec<_>>>()?;
        let approvals = store.erase_rows(&holdings)?;
        add_tombstones(store, &registry.chain_key, &holdings, lives, &removed)?;

        let accounts = &generation.snapshot.authority.accounts;
        let is_kept = |reference: &&String| accounts.get(*reference).is_some_and(|account| account.actor.is_none());
        let report = Erasure {
            workspaces: holdings.workspaces.len(),
            credentials: holdings.credentials.len(),
            approvals,
            kept_credentials: history.granted_credentials().into_iter().filter(is_kept).cloned().collect(),
            ..Erasure::default()
        };
        let (mentions, last_seq) = (history.mentions(&holdings), store.last_seq()?);
        Ok(Job { holdings, mentions, is_history_intact: history.is_intact, last_seq, report })
    })
}

/// `lives` has the last incarnation of each of the workspaces.
fn add_tombstones(
    store: &Store,
    key: &ChainKey,
    holdings: &Holdings,
    lives: Vec<Option<Incarnation>>,
    removed: &RemovedCredentials,
) -> anyhow::Result<()> {
    let now = store.incarnation_end_now()?;
    let lifetime = now.last_expiry.duration_since(now.at) + TOMBSTONE_MARGIN;
    for ((id, tenure), life) in holdings.workspaces.iter().zip(lives) {
        let ended = tenure.ended.and_then(|time| Timestamp::from_microsecond(time).ok()).unwrap_or(now.at);
        let last_expiry = life.as_ref().and_then(|life| life.last_end).filter(|_| !tenure.is_shared);
        let expires = ended.checked_add(lifetime)?.max(last_expiry.map_or(ended, |end| end.last_expiry));
        if expires > now.at {
            let life = life.filter(|_| !tenure.is_shared).and_then(|life| Incarnation::next(Some(&life), None, now));
            let life = life.map(|life| Incarnation { owner: WorkspaceOwner::default(), ..life });
            store.add_tombstone(&key.tombstone(id, None), expires, life.as_ref())?;
            store.add_tombstone(&key.tombstone(id, Some(&holdings.actor)), expires, None)?;
        }
    }
    let expires = now.at.checked_add(TOMBSTONE_MARGIN)?;
    removed
        .iter()
        .filter_map(|(_, version)| *version)
        .try_for_each(|version| store.add_tombstone(&version, expires, None))
}

impl Job {
    fn erase_calls(&mut self, store: &Store, key: &ChainKey) -> anyhow::Result<()> {
        let Self { holdings, is_history_intact, last_seq, report, .. } = self;
        for entries in scan_calls(store, holdings, *last_seq) {
            let mut entries = entries?;
            entries.retain(|entry| holdings.may_have_call(entry));
            for entry in &mut entries {
                // One with no actor is only known to be this actor's from the history.
                let may_seal = entry.actor.is_some() || *is_history_intact;
                key.erase_call(entry, may_seal);
            }
            in_batches(store, &entries, |store, entry| {
                if store.replace_entry(entry)? {
                    report.calls += usize::from(entry.kind != "close");
                    report.unverified += usize::from(entry.seal.is_none());
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Each entry is read again under the write lock, since another erasure may have taken its own part out of it.
    fn erase_history(&mut self, store: &Store, key: &ChainKey) -> anyhow::Result<()> {
        let Self { holdings, mentions, is_history_intact, report, .. } = self;
        report.changes = mentions.changes.iter().filter(|mention| mention.is_whole).count();
        let mut rewrite = |store: &Store, place: &Place, edit: &dyn Fn(&mut StoredEntry)| {
            let Some(mut entry) = store.stored_entry(place.seq, &place.previous)? else { return anyhow::Ok(()) };
            key.erase(&mut entry, *is_history_intact, edit);
            report.unverified += usize::from(entry.seal.is_none());
            store.replace_entry(&entry).map(drop)
        };
        in_batches(store, &mentions.changes, |store, mention| {
            rewrite(store, &mention.place, &|entry| erase_change(key, entry, mention))
        })?;
        in_batches(store, &mentions.states, |store, (place, _)| {
            rewrite(store, place, &|entry| erase_authority(key, entry, holdings))
        })
    }
}

fn in_batches<T>(
    store: &Store,
    items: &[T],
    mut write: impl FnMut(&Store, &T) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    for batch in items.chunks(ENTRIES_PER_TRANSACTION) {
        store.transact(|store| batch.iter().try_for_each(|item| write(store, item)))?;
        std::thread::sleep(BATCH_PAUSE);
    }
    Ok(())
}

fn erase_change(key: &ChainKey, entry: &mut StoredEntry, mention: &ChangeMention) {
    let Ok(mut change) = serde_json::from_str::<Change>(&entry.body) else { return entry.body = "{}".into() };
    change.workspaces.retain(|id| !mention.workspaces.contains(id));
    if mention.is_whole {
        (entry.id, entry.actor) = (key.erased_id(&entry.id), None);
        (change.id, change.target) = (entry.id.clone(), String::new());
    } else if change.action == "workspace.put" {
        // An import lists its workspaces.
        let others = change.target.split(',').filter(|id| !mention.workspaces.contains(*id));
        change.target = others.collect::<Vec<_>>().join(",");
    }
    if mention.is_by_actor {
        change.by.clear();
    }
    entry.body = json!(Change { erased: true, ..change }).to_string();
}

/// An id that others have had stays, so that the history shows when their authority ended.
fn erase_authority(key: &ChainKey, entry: &mut StoredEntry, holdings: &Holdings) {
    entry.workspace.take_if(|id| holdings.workspaces.get(id).is_none_or(|tenure| !tenure.is_shared));
    entry.id = key.erased_id(&entry.id);
    entry.body = json!({"change": entry.id, "authority": null, "erased": true}).to_string();
}
