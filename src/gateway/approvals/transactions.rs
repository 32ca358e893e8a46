//! Changes to stored approvals. Each is one transaction, so that racing calls and replicas agree on who won.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::Asked;
use super::digest::CallDigest;
use super::waiters::Waiters;
use crate::catalog::{Registry, Snapshot};
use crate::model::approval::{
    Approval, ApprovalState, Attempt, BY_GATEWAY, HeldRequest, Run, UNREADABLE, sealing_context,
};
use crate::model::command_rule::CommandRule;
use crate::model::receipt::{Receipt, ResponseExcerpt};
use crate::model::refusal::Refusal;
use crate::policy::Claims;
use crate::store::Store;
use crate::wire::Code;

/// How long a replica may take from starting on an approval to claiming it. Only one claim wins, so a retry that
/// comes too early is harmless.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_REVOKED: &str = "the command that asked for it was revoked";
const SUPERSEDED: &str = "the same write was made again, and then needed no approval";

pub(super) struct Transactions {
    registry: Arc<Registry>,
    /// Every gateway of the state folder holds a shared lock on it.
    _lock: File,
    /// Whether the store had no other gateway when this one started. It is always false among replicas.
    pub started_alone: bool,
    started: Timestamp,
    /// When each approval was first seen unfinished, by its id and whether it has been claimed.
    unfinished: Mutex<HashMap<(String, bool), Instant>>,
    /// Calls wait for the store here, as tasks. Waiting on the connection itself would block a thread for each.
    queue: Arc<tokio::sync::Mutex<()>>,
    /// The ids of the pending approvals, and the version of the approvals at which they were read.
    pending: tokio::sync::Mutex<Option<(i64, HashSet<String>)>>,
}

impl Transactions {
    pub fn open(registry: Arc<Registry>) -> Result<Self> {
        let lock = registry.state.lock_file("gateways.lock")?;
        // The transaction keeps every other gateway from starting, and from claiming an approval, meanwhile.
        let recover_all = |store: &Store| {
            store.erase_orphaned_requests()?;
            let is_alone = !store.is_shared() && lock.try_lock().is_ok();
            lock.lock_shared()?;
            // Another gateway may still be working on an unfinished approval.
            let ours = |approval: &Approval| approval.damaged || is_alone;
            unfinished(store)?.into_iter().filter(ours).try_for_each(|approval| recover(store, approval))?;
            anyhow::Ok(is_alone)
        };
        let started_alone = registry.db.blocking(|store| store.transact(recover_all))?;
        Ok(Self {
            _lock: lock,
            started_alone,
            started: Timestamp::now(),
            unfinished: Mutex::default(),
            queue: Arc::default(),
            pending: Default::default(),
            registry,
        })
    }

    /// Blocks. An unfinished approval counts as abandoned once it has taken longer than any live gateway could.
    pub fn recover_abandoned(&self) -> Result<()> {
        let send_timeout = longest_send(&self.registry.current().snapshot);
        let stage = |approval: &Approval| (approval.id.clone(), approval.state == ApprovalState::Executed);
        let mut since = self.unfinished.lock().unwrap_or_else(PoisonError::into_inner);
        let stages = self.registry.db.blocking(unfinished)?.into_iter().map(|approval| stage(&approval));
        *since = stages.map(|stage| (stage.clone(), since.get(&stage).copied().unwrap_or_else(Instant::now))).collect();

        let is_abandoned = |stage @ (_, is_claimed): &(String, bool)| {
            since
                .get(stage)
                .is_some_and(|since| since.elapsed() > if *is_claimed { send_timeout } else { CLAIM_TIMEOUT })
        };
        if !since.keys().any(is_abandoned) {
            return Ok(());
        }
        self.registry.db.blocking(|store| {
            store.transact(|store| {
                let mut abandoned = unfinished(store)?.into_iter().filter(|approval| is_abandoned(&stage(approval)));
                abandoned.try_for_each(|approval| recover(store, approval))
            })
        })
    }

    /// Returns the approval that applies to this digest. If there is none, stores `new` with its request.
    /// `waiters` is set if the guest is going to wait.
    pub async fn find_or_add(
        &self,
        digest: CallDigest,
        mut new: Approval,
        held: HeldRequest,
        waiters: Option<Arc<Waiters>>,
    ) -> Result<Asked, Refusal> {
        let (registry, started) = (self.registry.clone(), self.started);
        let with_waiter = move |store: &Store, approval: Approval, stored: Option<HeldRequest>| {
            let waiters = waiters.as_ref().filter(|_| approval.is_open(Timestamp::now()));
            let waiter = waiters.map(|waiters| waiters.add(store, &approval.id)).transpose()?;
            anyhow::Ok(Ok(Asked { approval, waiter, stored_headers: stored.and_then(|stored| stored.headers()) }))
        };
        let asked = self.transact(move |store| {
            // The authority may have been withdrawn since the call was decided, when there was nothing yet to close.
            if let Err(refusal) = registry.check_hold(store, &new, &held)? {
                return Ok(Err(refusal));
            }
            let claims = serde_json::from_value(held.claims.clone())?;
            if let Err(refusal) = registry.recheck_token(store, &claims)? {
                return Ok(Err(refusal));
            }
            if let Some(used) = digest.find_used(store)? {
                return with_waiter(store, used, None);
            }
            if let Some(mut last) = digest.find_latest(store, &registry, started)? {
                let is_open = last.is_open(new.created_at);
                let stored = if is_open { store.unseal_held_request(&registry.master, &last)? } else { None };
                let stored = stored.filter(|stored| stored.own.is_none() || stored.headers().is_some());
                if is_open && stored.is_none() {
                    store.withdraw_approval(&mut last, BY_GATEWAY, UNREADABLE)?;
                }
                if applies_to(&last, &new.command, new.created_at) {
                    return with_waiter(store, last, stored);
                }
                new.replaces = (last.state_at(new.created_at) == ApprovalState::Expired).then_some(last.id);
            }
            let sealed = registry.master.seal(&sealing_context(&new.id), &serde_json::to_vec(&held)?)?;
            let (limits, (count, bytes)) =
                (&registry.current().snapshot.config.approvals, store.held_usage(&new.workspace)?);
            if sealed.len() > limits.max_bytes.0 {
                let message = format!(
                    "this {} is too large to be held for approval ({} bytes at most)",
                    new.noun(),
                    limits.max_bytes
                );
                return Ok(Err(Refusal::new(Code::TooLarge, message, "Send less in one call.")));
            }
            if count >= limits.max_pending || bytes as usize + sealed.len() > limits.max_bytes.0 {
                let hint = "Do not ask for more until the user has decided those that wait.";
                return Ok(Err(Refusal::new(
                    Code::RateLimited,
                    "too many of this workspace's calls are waiting for approval",
                    hint,
                )));
            }
            // A rule that covers it may have been given since the call was decided.
            let authority = &registry.current().snapshot.authority;
            let covers = |rule: &&CommandRule| held.details.offer.as_ref().is_some_and(|offer| rule.covers(offer));
            if let Some(rule) = authority.rules_for(&claims).find(covers) {
                new.approve_by(rule);
            }
            store.add_approval(&new, &digest.bytes(), &sealed)?;
            let receipt = Receipt { title: held.details.title.clone(), response: None };
            store.save_receipt(&registry.master, &new.id, &receipt)?;
            with_waiter(store, new, None)
        });
        asked.await?
    }

    pub async fn has_applicable(&self, digest: CallDigest, command: String) -> Result<bool, Refusal> {
        let (registry, started) = (self.registry.clone(), self.started);
        self.run(move |store| {
            let last = digest.find_latest(store, &registry, started)?;
            Ok(last.is_some_and(|last| applies_to(&last, &command, Timestamp::now()))
                || digest.find_used(store)?.is_some())
        })
        .await
    }

    /// Returns false if a person's answer to the command applies to this digest.
    pub async fn supersede(&self, digest: CallDigest, command: String) -> Result<bool, Refusal> {
        let (registry, started) = (self.registry.clone(), self.started);
        let find = move |store: &Store| {
            let is_own = |last: &Approval| last.command == command && applies_to(last, &command, Timestamp::now());
            anyhow::Ok(digest.find_used(store)?.or(digest.find_latest(store, &registry, started)?.filter(is_own)))
        };
        let superseded = self.run(move |store| {
            // Check first without the write lock, since there is seldom one.
            if find(store)?.is_none() {
                return Ok(true);
            }
            store.transact(|store| match find(store)? {
                Some(mut last) if last.state == ApprovalState::Pending => {
                    store.withdraw_approval(&mut last, BY_GATEWAY, SUPERSEDED).map(|()| true)
                }
                answered => Ok(answered.is_none()),
            })
        });
        superseded.await
    }

    /// The used approval that either key leads to. This uses `link_key` up.
    pub async fn continued_by(
        &self,
        link_key: Option<String>,
        series_key: Option<String>,
    ) -> Result<Option<Approval>, Refusal> {
        let found = self.transact(move |store| {
            let find = |key: &Option<String>| key.as_ref().map_or(Ok(None), |key| store.continuation(key));
            let id = find(&link_key)?.or(find(&series_key)?);
            link_key.iter().try_for_each(|key| store.delete_continuation(key))?;
            id.map_or(Ok(None), |id| store.approval(&id))
        });
        let is_good = |approval: &Approval| {
            approval.is(ApprovalState::Executed, Timestamp::now()) && !approval.withdrawn && !approval.damaged
        };
        Ok(found.await?.filter(is_good))
    }

    /// If this fails, a person is asked again.
    pub async fn add_continuations(&self, id: String, keys: Vec<String>, length: Duration) {
        self.transact(move |store| store.add_continuations(&id, &keys, length)).await.ok();
    }

    /// Returns the approval as of `version` or later, unless it is still pending. One query serves all waiting calls.
    pub async fn get_if_decided(&self, id: &str, version: i64) -> Result<Option<Approval>, Refusal> {
        let mut pending = self.pending.lock().await;
        if pending.as_ref().is_none_or(|(known, _)| *known != version) {
            *pending = Some((version, self.run(|store| store.pending_approval_ids()).await?));
        }
        if pending.as_ref().is_some_and(|(_, ids)| ids.contains(id)) {
            return Ok(None);
        }
        drop(pending);
        let id = id.to_string();
        self.run(move |store| store.approval(&id)).await?.map(Some).ok_or_else(Refusal::store_down)
    }

    pub async fn has_digest(&self, id: &str, digest: CallDigest) -> Result<bool, Refusal> {
        let id = id.to_string();
        self.run(move |store| {
            Ok(store.approval_has_digest(&id, &digest.bytes())? || store.approval_has_digest(&id, &digest.exact())?)
        })
        .await
    }

    pub async fn withdraw(&self, id: &str, attempt: Attempt, reason: String) {
        let withdrawn = self.update(id, move |store, approval| {
            if approval.state != ApprovalState::Approved {
                return Ok(());
            }
            approval.result = Some(attempt);
            store.withdraw_approval(approval, BY_GATEWAY, &reason)
        });
        withdrawn.await.ok();
    }

    /// Marks the approval as used. Returns it, and whether this caller was the one that did so.
    pub async fn claim(&self, id: &str, by_gateway: bool) -> Result<(Approval, bool), Refusal> {
        self.update(id, move |store, approval| {
            let won = approval.is(ApprovalState::Approved, Timestamp::now());
            if won {
                (approval.state, approval.run) = (ApprovalState::Executed, by_gateway.then_some(Run::Sent));
                approval.result = None;
                store.save_approval(approval)?;
            }
            Ok(won)
        })
        .await
    }

    /// Call it after a claim. If nothing left the gateway, the approval can be used again, unless its authority has ended.
    pub async fn conclude(&self, id: &str, attempt: Attempt, sent: bool, response: Option<ResponseExcerpt>) {
        let registry = self.registry.clone();
        let concluded = self.update(id, move |store, approval| {
            if let Some(response) = response {
                store.save_response(&registry.master, &approval.id, response)?;
            }
            approval.result = Some(attempt);
            if sent || approval.damaged {
                approval.withdrawn = false;
                return store.settle_approval(approval);
            }
            if approval.withdrawn {
                return store.withdraw_approval(approval, BY_GATEWAY, "its authority was withdrawn");
            }
            if registry.is_revoked_now(store, approval)? {
                return store.withdraw_approval(approval, BY_GATEWAY, COMMAND_REVOKED);
            }
            (approval.state, approval.run, approval.told) = (ApprovalState::Approved, None, None);
            store.save_approval(approval)
        });
        concluded.await.ok();
    }

    /// For a response that was still arriving when its approval was concluded.
    pub async fn save_response(&self, id: String, response: ResponseExcerpt) {
        let master = self.registry.master.clone();
        let save =
            move |store: &Store| store.save_response(&master, &id, response).and_then(|()| store.announce_approvals());
        self.transact(save).await.ok();
    }

    /// Notes that `command` has been told how the approval ended.
    pub async fn mark_told(&self, id: &str, command: &str) {
        let command = command.to_string();
        let told = self.update(id, |store, approval| {
            approval.told.get_or_insert(command);
            store.save_approval(approval)
        });
        told.await.ok();
    }

    /// Marks the gateway's own sending as started. Returns the write if this caller is the one to send it.
    pub async fn start_run(&self, id: &str) -> Result<(Approval, Option<(Claims, HeldRequest)>), Refusal> {
        let master = self.registry.master.clone();
        self.update(id, move |store, approval| {
            if approval.run != Some(Run::Asked) {
                return Ok(None);
            }
            let held = store.unseal_held_request(&master, approval)?;
            let claims = held.as_ref().and_then(|held| serde_json::from_value::<Claims>(held.claims.clone()).ok());
            let Some(write) = claims.zip(held) else {
                return store.withdraw_approval(approval, BY_GATEWAY, UNREADABLE).map(|()| None);
            };
            approval.run = Some(Run::Started);
            store.save_approval(approval)?;
            Ok(Some(write))
        })
        .await
    }

    /// Does nothing if the write got as far as its claim, since [`Self::conclude`] has then stored the result.
    pub async fn fail_run(&self, id: &str, attempt: Attempt) {
        let saved = self.update(id, move |store, approval| {
            if approval.run.take_if(|run| *run == Run::Started).is_some() {
                approval.result = Some(attempt);
            }
            store.save_approval(approval)
        });
        saved.await.ok();
    }

    /// Reads one approval from the store, and passes it to `change`.
    async fn update<T: Send + 'static>(
        &self,
        id: &str,
        change: impl FnOnce(&Store, &mut Approval) -> Result<T> + Send + 'static,
    ) -> Result<(Approval, T), Refusal> {
        let id = id.to_string();
        self.transact(move |store| {
            let mut approval = store.approval(&id)?.ok_or_else(|| anyhow::anyhow!("the approval {id} is gone"))?;
            change(store, &mut approval).map(|result| (approval, result))
        })
        .await
    }

    /// Settles the approvals whose time is up.
    pub async fn expire(&self) -> Result<()> {
        let expire = |store: &Store| {
            store.approvals_overdue(Timestamp::now())?.into_iter().try_for_each(|mut approval| {
                approval.state = approval.state_at(Timestamp::MAX);
                store.settle_approval(&approval)
            })
        };
        // Check first without the write lock, since there is seldom anything to do.
        self.registry
            .db
            .run(
                move |store| {
                    if store.approvals_overdue(Timestamp::now())?.is_empty() { Ok(()) } else { store.transact(expire) }
                },
            )
            .await
    }

    async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.run(move |store| store.transact(work)).await
    }

    /// Runs `work` to its end even if the caller has gone.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (db, queue) = (self.registry.db.clone(), self.queue.clone());
        let done = crate::task::run(async move {
            let _lock = queue.lock().await;
            db.run(work).await
        });
        done.await.flatten().map_err(store_down)
    }
}

fn unfinished(store: &Store) -> Result<Vec<Approval>> {
    let mut approvals = store.approvals_unsettled()?;
    approvals.retain(|approval| approval.state != ApprovalState::Approved || approval.run == Some(Run::Started));
    Ok(approvals)
}

/// Cleans up after a gateway that died. A write that it had claimed may have been sent, so it is never sent again.
fn recover(store: &Store, approval: Approval) -> Result<()> {
    match approval.state {
        ApprovalState::Approved => store.save_approval(&Approval { run: Some(Run::Asked), ..approval }),
        _ => store.settle_approval(&approval),
    }
}

/// An open approval applies to every retry. A denial applies to the command that asked and to the first that was told,
/// so a person can be asked again later but is not pestered. A write that the gateway sent is reported to one retry.
fn applies_to(approval: &Approval, command: &str, now: Timestamp) -> bool {
    let denied_to_it = approval.command == command || approval.told.as_ref().is_none_or(|told| told == command);
    approval.is_open(now) && (!approval.for_command || approval.command == command)
        || approval.is(ApprovalState::Denied, now) && denied_to_it && !approval.withdrawn && !approval.damaged
        || approval.is(ApprovalState::Executed, now) && approval.run == Some(Run::Sent) && approval.told.is_none()
}

fn store_down(error: anyhow::Error) -> Refusal {
    tracing::error!(%error, "the gate cannot use the store");
    Refusal::store_down()
}

/// Every connector counts, since another `run` may have grants that this process does not know.
fn longest_send(snapshot: &Snapshot) -> Duration {
    let timeouts = snapshot.config.egress.timeouts;
    let slowest = snapshot.authority.connectors.longest_timeout();
    CLAIM_TIMEOUT + timeouts.dns.0 + timeouts.connect.0 + timeouts.send.0 + timeouts.answer(slowest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::ConfigFile;

    #[test]
    fn an_approval_may_take_as_long_as_a_connector_that_is_not_granted_here() {
        let snapshot = Snapshot::load(&ConfigFile::locate(Some("/dev/null".into())), &mut Vec::new()).unwrap();
        assert!(snapshot.authority.workspaces.is_empty());
        assert!(longest_send(&snapshot) > Duration::from_secs(600));
    }
}
