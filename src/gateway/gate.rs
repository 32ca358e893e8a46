//! The write gate's dealings with the store. Each step is one transaction, so that racers agree on who won.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use ring::hmac;

use super::call::Subject;
use crate::catalog::Registry;
use crate::config::Timeouts;
use crate::connector::Request;
use crate::model::approval::{
    Approval, ApprovalState, Attempt, BY_GATEWAY, HeldRequest, Run, UNREADABLE, sealing_context,
};
use crate::model::refusal::Refusal;
use crate::policy::Claims;
use crate::store::Store;
use crate::wire::Code;

/// How long a replica may take from starting on an approval to claiming it. Only one claim wins, so early is harmless.
const TO_CLAIM: Duration = Duration::from_secs(10);
const COMMAND_REVOKED: &str = "the command that asked for it was revoked";

pub(super) struct Gate {
    registry: Arc<Registry>,
    /// Every gateway of the state folder holds a shared lock on it.
    _lock: File,
    /// Whether the store had no other gateway when this one started. Never known among replicas.
    pub started_alone: bool,
    /// Digests outlive their requests, and without a key a short request could be guessed from one.
    key: hmac::Key,
    /// Since when each approval has been seen half done, by its id and whether it has been claimed.
    half_done: Mutex<HashMap<(String, bool), Instant>>,
    /// Guests wait here for the store, as tasks. Each that waited on the connection itself would take up a thread.
    queue: Arc<tokio::sync::Mutex<()>>,
    /// The ids of the pending approvals, and the version of the approvals that they are at least as new as.
    pending: tokio::sync::Mutex<Option<(i64, HashSet<String>)>>,
}

impl Gate {
    pub fn new(registry: Arc<Registry>) -> Result<Self> {
        let key = registry.db.blocking(|store| store.key("approvals", &registry.master))?;
        let lock = registry.state.lock_file("gateways.lock")?;
        // The transaction keeps every other gateway from starting, and from claiming an approval, meanwhile.
        let recover_all = |store: &Store| {
            store.erase_orphaned_requests()?;
            let is_alone = !store.is_shared() && lock.try_lock().is_ok();
            lock.lock_shared()?;
            // What is half done may be another gateway's work in hand.
            let ours = |approval: &Approval| approval.damaged || is_alone;
            half_done(store)?.into_iter().filter(ours).try_for_each(|approval| recover(store, approval))?;
            anyhow::Ok(is_alone)
        };
        let started_alone = registry.db.blocking(|store| store.transact(recover_all))?;
        Ok(Self {
            _lock: lock,
            started_alone,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            half_done: Mutex::default(),
            queue: Arc::default(),
            pending: Default::default(),
            registry,
        })
    }

    /// Blocks. What is half done may be another gateway's work in hand, until it has taken longer than that can.
    pub fn recover_abandoned(&self) -> Result<()> {
        let Timeouts { dns, connect, send, answer, .. } = self.registry.current().snapshot.config.egress.timeouts;
        let to_send = TO_CLAIM + dns.0 + connect.0 + send.0 + answer.0;
        let stage = |approval: &Approval| (approval.id.clone(), approval.state == ApprovalState::Executed);
        let mut since = self.half_done.lock().unwrap_or_else(PoisonError::into_inner);
        let stages = self.registry.db.blocking(half_done)?.into_iter().map(|approval| stage(&approval));
        *since = stages.map(|stage| (stage.clone(), since.get(&stage).copied().unwrap_or_else(Instant::now))).collect();

        let is_abandoned = |stage @ (_, is_claimed): &(String, bool)| {
            since.get(stage).is_some_and(|since| since.elapsed() > if *is_claimed { to_send } else { TO_CLAIM })
        };
        if !since.keys().any(is_abandoned) {
            return Ok(());
        }
        self.registry.db.blocking(|store| {
            store.transact(|store| {
                let mut abandoned = half_done(store)?.into_iter().filter(|approval| is_abandoned(&stage(approval)));
                abandoned.try_for_each(|approval| recover(store, approval))
            })
        })
    }

    /// Equal only for the same write, by the same workspace, actor and session, on the same account.
    pub fn digest(&self, claims: &Claims, Subject { grant, tool, .. }: &Subject, request: &Request) -> Vec<u8> {
        let body = tool.dialect.approved_bytes(request).unwrap_or(&request.body);
        let mut headers: Vec<_> =
            request.headers.iter().map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]).collect();
        headers.sort();
        let url = request.url();
        let workspace = self.registry.current().snapshot.authority.workspaces.get(&claims.ws).cloned();
        let texts = [
            &*self.registry.current().snapshot.authority.life_key(&claims.ws),
            workspace.as_ref().and_then(|workspace| workspace.spec.actor.as_deref()).unwrap_or_default(),
            claims.session.as_deref().unwrap_or_default(),
            grant.id(),
            &tool.name,
            request.method.as_str(),
            &url,
        ];
        let account = grant.account().map_or(&[][..], |account| &account.version);
        let mut digest = hmac::Context::with_key(&self.key);
        for part in texts.map(str::as_bytes).into_iter().chain([account, body]).chain(headers.into_iter().flatten()) {
            digest.update(&(part.len() as u64).to_be_bytes());
            digest.update(part);
        }
        digest.sign().as_ref().into()
    }

    /// The approval that stands for this request, which is `fresh` if none does.
    pub async fn ask(&self, digest: Vec<u8>, fresh: Approval, held: HeldRequest) -> Result<Approval, Refusal> {
        let registry = self.registry.clone();
        let asked = self.transact(move |store| {
            // The authority may have been withdrawn since the call was decided, when there was nothing yet to close.
            if let Err(refusal) = registry.check_hold(store, &fresh, &held)? {
                return Ok(Err(refusal));
            }
            if let Err(refusal) = registry.accepts(store, &serde_json::from_value(held.claims.clone())?)? {
                return Ok(Err(refusal));
            }
            if let Some(mut last) = store.approval_of(&digest)? {
                if last.is_open(fresh.created_at) && store.open_held(&registry.master, &last)?.is_none() {
                    store.withdraw_approval(&mut last, BY_GATEWAY, UNREADABLE)?;
                }
                if stands_for(&last, &fresh.command, fresh.created_at) {
                    return Ok(Ok(last));
                }
            }
            let sealed = registry.master.seal(&sealing_context(&fresh.id), &serde_json::to_vec(&held)?)?;
            let (limits, (count, bytes)) =
                (&registry.current().snapshot.config.approvals, store.held_by(&fresh.workspace)?);
            if sealed.len() > limits.max_bytes.0 {
                let message =
                    format!("this write is too large to be held for approval ({} bytes at most)", limits.max_bytes);
                return Ok(Err(Refusal::new(Code::TooLarge, message, "Send less in one call.")));
            }
            if count >= limits.max_pending || bytes as usize + sealed.len() > limits.max_bytes.0 {
                let hint = "Do not ask for more writes until the user has decided those that wait.";
                return Ok(Err(Refusal::new(
                    Code::RateLimited,
                    "too many of this workspace's writes are waiting for approval",
                    hint,
                )));
            }
            store.add_approval(&fresh, &digest, &sealed)?;
            Ok(Ok(fresh))
        });
        asked.await?
    }

    /// The approval as it stands at `version` or later, unless it is still pending. One query answers all who wait.
    pub async fn once_decided(&self, id: &str, version: i64) -> Result<Option<Approval>, Refusal> {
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

    pub async fn is_for(&self, id: &str, digest: Vec<u8>) -> Result<bool, Refusal> {
        let id = id.to_string();
        self.run(move |store| store.approval_has_digest(&id, &digest)).await
    }

    /// Closes an approval whose write turned out to be no longer allowed, or no longer the same.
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

    /// Uses the approval up, for one caller only. Gives it as it then stands, and whether this caller won it.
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

    /// After a claim. If nothing left the gateway, the approval can be used again, unless its authority has ended.
    pub async fn conclude(&self, id: &str, attempt: Attempt, sent: bool) {
        let registry = self.registry.clone();
        let concluded = self.update(id, move |store, approval| {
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

    /// Notes that `command` has heard how the approval ended.
    pub async fn tell(&self, id: &str, command: &str) {
        let command = command.to_string();
        let told = self.update(id, |store, approval| {
            approval.told.get_or_insert(command);
            store.save_approval(approval)
        });
        told.await.ok();
    }

    /// Changes one approval as it stands in the store.
    pub async fn update<T: Send + 'static>(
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
        // Looked at first without the write lock, since there is seldom anything to do.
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
        let done = tokio::spawn(async move {
            let _turn = queue.lock().await;
            db.run(work).await
        });
        done.await.map_err(|error| store_down(error.into()))?.map_err(store_down)
    }
}

fn half_done(store: &Store) -> Result<Vec<Approval>> {
    let mut given = store.approvals_unsettled()?;
    given.retain(|approval| approval.state != ApprovalState::Approved || approval.run == Some(Run::Started));
    Ok(given)
}

/// Picks up what a dead gateway left half done. A write that it had claimed may have left, and is never sent again.
fn recover(store: &Store, approval: Approval) -> Result<()> {
    match approval.state {
        ApprovalState::Approved => store.save_approval(&Approval { run: Some(Run::Asked), ..approval }),
        _ => store.settle_approval(&approval),
    }
}

/// An open approval stands for every retry. A person's denial stands for the command that asked and the first that heard
/// it, so that they can be asked again later, but not pestered. The gateway's own sending is told of once.
fn stands_for(approval: &Approval, command: &str, now: Timestamp) -> bool {
    let denied_to_it = approval.command == command || approval.told.as_ref().is_none_or(|told| told == command);
    approval.is_open(now)
        || approval.is(ApprovalState::Denied, now) && denied_to_it && !approval.withdrawn && !approval.damaged
        || approval.is(ApprovalState::Executed, now) && approval.run == Some(Run::Sent) && approval.told.is_none()
}

fn store_down(error: anyhow::Error) -> Refusal {
    tracing::error!(%error, "the write gate cannot use the store");
    Refusal::store_down()
}
