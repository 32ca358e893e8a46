//! Approvals: asking a person about a call, waiting for the decision, and using it exactly once.

mod continuations;
mod digest;
pub(super) mod held_request;
mod polls;
mod refusals;
mod title;
mod transactions;
mod waiters;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::HeaderMap;
use jiff::Timestamp;
use ring::hmac;
use tokio::sync::watch;

pub(super) use self::continuations::ApprovedRead;
use self::digest::CallDigest;
use self::polls::Polls;
pub(super) use self::refusals::reason_for_guest;
use self::transactions::Transactions;
use self::waiters::{Waiter, Waiters};
use super::checked_call::CheckedCall;
use super::context::{CallContext, GiveUp};
use super::reply::Refused;
use super::upstream::git_push;
use super::workspace_locks::WorkspaceLocks;
use crate::audit::OpenCall;
use crate::catalog::Registry;
use crate::egress::{BodyCopy, SendError, UpstreamBody, UpstreamResponse};
use crate::model::approval::{Approval, ApprovalState, Attempt, HeldDetails, HeldRequest};
use crate::model::footprint::{footprint, text_length};
use crate::model::git_packet::PushReport;
use crate::model::new_id;
use crate::model::receipt::MAX_EXCERPT_BYTES;
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::{Claims, HeldPermit, Permit};

/// How long the gateway reads a response for the approver, when there is no guest to read it.
const EXCERPT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Approvals {
    registry: Arc<Registry>,
    transactions: Arc<Transactions>,
    /// A digest outlives its request, and without a key a short request could be guessed from it.
    digest_key: hmac::Key,
    locks: WorkspaceLocks,
    waiters: Arc<Waiters>,
    pub(super) polls: Polls,
    /// What this gateway last asked about: a call's grant and tool, or a host.
    pub last_asked: watch::Sender<String>,
}

/// The approval that a held call goes by.
pub(super) struct Asked {
    pub approval: Approval,
    pub waiter: Option<Waiter>,
    /// The headers that the approver is shown, if an earlier raw request asked. They replace the call's own.
    pub stored_headers: Option<HeaderMap>,
}

/// A call that a person has approved, and that policy has allowed again.
pub(super) struct ApprovedCall {
    pub id: String,
    pub held: HeldPermit,
    /// Whether the gateway sends it in the place of a guest that has gone.
    pub by_gateway: bool,
    /// The guest counts as waiting until the approval has been used.
    pub waiter: Option<Waiter>,
}

/// An approval that one call has used up, and must pass to [`Approvals::conclude`].
pub(super) struct ClaimedApproval {
    id: String,
    by_gateway: bool,
    is_write: bool,
}

impl Approvals {
    pub(super) fn open(registry: Arc<Registry>) -> Result<Self> {
        let key = registry.db.blocking(|store| store.get_or_create_key("approvals", &registry.master))?;
        let transactions = Transactions::open(registry.clone())?.into();
        Ok(Self {
            registry,
            transactions,
            digest_key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            locks: Default::default(),
            waiters: Waiters::new(),
            polls: Polls::default(),
            last_asked: watch::Sender::default(),
        })
    }

    /// Stores the call, unless the same one already has an approval. Returns the approval once it is decided, the wait
    /// is over, or `give_up` completes.
    pub(super) async fn ask_and_wait(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        (held, details): (&HeldPermit, HeldDetails),
        call: &mut OpenCall,
        before_asking: impl Future<Output = Result<(), Refusal>>,
        mut give_up: GiveUp<'_>,
    ) -> Result<Asked, Refusal> {
        let (settings, claims) = (&context.config().approvals, context.claims());
        // The arguments are copied, and then they and the body are serialised and sealed.
        let text = text_length(&checked.args) + if held.is_relayed() { held.request().body.len() * 2 } else { 0 };
        let text = text + details.input.as_ref().map_or(0, |input| input.get().len());
        let copies = checked.memory.another(footprint(&checked.args) + 2 * text)?;
        let stored = held_request::to_stored(context.door, claims, checked, held, details)?;
        let lock = self.locks.lock(&claims.ws).await;
        before_asking.await?;
        let new = Approval { read_only: !held.is_mutating(), ..new_approval(call, claims, checked, settings.ttl.0) };
        let (new_id, waiters) = (new.id.clone(), (!settings.wait.0.is_zero()).then(|| self.waiters.clone()));
        let mut changed = self.registry.approvals_version.subscribe();
        let digest = self.digest(context, checked, held.request());
        let attempt_key = digest.attempt_key();
        let Asked { mut approval, waiter, stored_headers } =
            self.transactions.find_or_add(digest, new, stored, waiters).await?;
        drop((lock, copies));
        if approval.id == new_id && approval.state == ApprovalState::Pending {
            self.last_asked.send_replace(format!("{}.{}", approval.grant, approval.tool));
        }
        call.record.approval = Some(approval.id.clone());

        let mut timeout = std::pin::pin!(tokio::time::sleep(settings.wait.0));
        while approval.is(ApprovalState::Pending, Timestamp::now()) {
            tokio::select! {
                biased;
                () = &mut give_up => break,
                _ = changed.changed() => {
                    let version = *changed.borrow_and_update();
                    approval = self.transactions.get_if_decided(&approval.id, version).await?.unwrap_or(approval);
                }
                () = &mut timeout => break,
            }
        }
        call.record.decided_by.clone_from(&approval.decided_by);
        if let Some(key) = attempt_key.filter(|_| approval.is(ApprovalState::Approved, Timestamp::now())) {
            self.transactions.add_continuations(approval.id.clone(), vec![key], settings.ttl.0).await;
        }
        Ok(Asked { approval, waiter, stored_headers })
    }

    /// Whether an approval applies to this request.
    pub(super) async fn has_been_asked(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        request: &Request,
    ) -> Result<bool, Refusal> {
        self.transactions.has_applicable(self.digest(context, checked, request), context.claims().cmd.clone()).await
    }

    /// For a write that needs no approval now. Closes its command's pending approval of it, which a person could otherwise
    /// send as well. Returns false if they have answered already: the write must then go by that answer.
    pub(super) async fn supersede(
        &self,
        context: &CallContext,
        checked: &CheckedCall,
        request: &Request,
    ) -> Result<bool, Refusal> {
        self.transactions.supersede(self.digest(context, checked, request), context.claims().cmd.clone()).await
    }

    /// Whether the approval `id` was given for this request, which must have the stored headers.
    pub(super) async fn is_for(
        &self,
        id: &str,
        context: &CallContext,
        checked: &CheckedCall,
        request: &Request,
    ) -> Result<bool, Refusal> {
        self.transactions.has_digest(id, self.digest(context, checked, request)).await
    }

    /// Uses the approval up. Of any calls that race for it, only one gets the permit.
    pub(super) async fn claim(
        &self,
        ApprovedCall { id, held, by_gateway, waiter }: ApprovedCall,
        claims: &Claims,
    ) -> Result<(Permit, ClaimedApproval), Refusal> {
        let (approval, won) = self.transactions.claim(&id, by_gateway).await?;
        drop(waiter);
        match held.release(&approval).filter(|_| won) {
            Some(permit) => Ok((permit, ClaimedApproval { id, by_gateway, is_write: !approval.read_only })),
            None if by_gateway => Err(refusals::not_usable(&approval, None)),
            None => Err(self.refusal_for_guest(&approval, claims, None).await),
        }
    }

    /// Stores the result of the write in its approval, and returns that result. With `has_select`, a successful response
    /// is left for [`Self::save_selected`], since a customer must not be shown what the tool keeps from their agent.
    pub(super) async fn conclude(
        &self,
        ClaimedApproval { id, by_gateway, is_write }: ClaimedApproval,
        call_id: &str,
        has_select: bool,
        mut sent: Result<(UpstreamResponse, Outcome), SendError>,
    ) -> Result<(UpstreamResponse, Outcome), SendError> {
        let mut scrubbed = PushReport::default();
        if by_gateway && let Ok(responded) = sent {
            sent = git_push::read_report(responded, &mut scrubbed).await;
        }
        let mut copy = match &mut sent {
            Ok((_, Outcome::Ok)) if has_select => None,
            Ok((response, _)) if is_write => copy_response(&mut response.body, by_gateway).await,
            _ => None,
        };
        let excerpt = copy.take_if(|copy| by_gateway || copy.has_ended()).map(|copy| copy.excerpt());
        if let Some(mut copy) = copy {
            let (transactions, id) = (self.transactions.clone(), id.clone());
            tokio::spawn(async move {
                copy.wait_for_end().await;
                transactions.save_response(id, copy.excerpt()).await;
            });
        }
        let (outcome, status, was_sent, report) = match &sent {
            Ok((response, outcome)) => {
                (*outcome, Some(response.status.as_u16()), true, git_push::pending_report(&response.body))
            }
            Err(error) => (Outcome::Failed(error.refusal.code), None, error.sent, None),
        };
        let outcome = if is_write && was_sent { outcome.for_sent_write() } else { outcome };
        // An approval is stored in the clear, and an upstream's error can repeat the arguments.
        let message = scrubbed.cause().or_else(|| sent.as_ref().err().map(|error| error.refusal.recorded_reason()));
        let mut attempt = Attempt { call: call_id.into(), outcome: outcome.as_str().into(), status, message };
        let Some(mut report) = report else {
            self.transactions.conclude(&id, attempt, was_sent, excerpt).await;
            return sent;
        };
        // A push's outcome is known only once the guest has read its report, or the response has ended without one.
        let transactions = self.transactions.clone();
        tokio::spawn(async move {
            if report.wait_for(PushReport::is_decided).await.is_ok_and(|report| report.is_rejection()) {
                attempt.outcome = Outcome::UpstreamError.as_str().into();
            }
            transactions.conclude(&id, attempt, true, None).await;
        });
        sent
    }

    /// Keeps what a tool's `select` made of the response, if `call` is an approved write.
    pub(super) async fn save_selected(&self, call: &OpenCall, selected: &mut UpstreamBody) {
        if let Some(id) = call.record.approval.clone().filter(|_| call.record.mutating) {
            let excerpt = selected.copy_start().excerpt();
            self.transactions.save_response(id, excerpt).await;
        }
    }

    /// Closes an approval whose write is no longer allowed, or no longer the same.
    pub(super) async fn withdraw(&self, id: &str, call_id: &str, refusal: &Refusal) {
        let attempt =
            Attempt { call: call_id.into(), outcome: refusal.code.as_str().into(), status: None, message: None };
        self.transactions.withdraw(id, attempt, refusal.message.clone()).await;
    }

    /// Says why the approval does not let the call through, and notes that the guest has been told.
    pub(super) async fn refusal_for_guest(&self, approval: &Approval, claims: &Claims, why: Option<&str>) -> Refusal {
        if approval.told.is_none() && matches!(approval.state, ApprovalState::Denied | ApprovalState::Executed) {
            self.transactions.mark_told(&approval.id, &claims.cmd).await;
        }
        refusals::not_usable(approval, why)
    }

    /// Takes on a write that was approved with `run`, unless another gateway or its guest already has.
    pub(super) async fn start_run(&self, id: &str) -> Option<(Approval, Claims, HeldRequest)> {
        let (approval, started) = self.transactions.start_run(id).await.ok()?;
        started.map(|(claims, stored)| (approval, claims, stored))
    }

    /// Tells the approver why a write from [`Self::start_run`] was refused before it could claim its approval.
    pub(super) async fn fail_run(&self, id: &str, Refused { call_id, refusal }: Refused) {
        let outcome = refusal.code.as_str().into();
        self.transactions
            .fail_run(id, Attempt { call: call_id, outcome, status: None, message: Some(refusal.message) })
            .await;
    }

    pub(super) async fn expire(&self) -> Result<()> {
        self.transactions.expire().await
    }

    pub(super) async fn sync_waiters(&self) -> Result<()> {
        self.waiters.sync(&self.registry.db).await
    }

    /// Blocks.
    pub fn recover_abandoned(&self) -> Result<()> {
        self.transactions.recover_abandoned()
    }

    /// Whether the store had no other gateway when this one started.
    pub fn started_alone(&self) -> bool {
        self.transactions.started_alone
    }

    pub(super) fn remove_unused_locks(&self) {
        self.locks.remove_unused();
    }

    fn digest(&self, context: &CallContext, checked: &CheckedCall, request: &Request) -> CallDigest {
        CallDigest::new(&self.digest_key, context, checked, request)
    }
}

/// `None` for a push, whose response is a report for git.
async fn copy_response(body: &mut UpstreamBody, by_gateway: bool) -> Option<BodyCopy> {
    if body.push_report.is_some() {
        return None;
    }
    let copy = body.copy_start();
    if by_gateway {
        // The status has settled the outcome. A body that breaks off or stalls only leaves the copy incomplete.
        tokio::time::timeout(EXCERPT_TIMEOUT, body.read_ahead(MAX_EXCERPT_BYTES)).await.ok();
    }
    Some(copy)
}

fn new_approval(call: &OpenCall, claims: &Claims, checked: &CheckedCall, ttl: Duration) -> Approval {
    let now = Timestamp::now();
    Approval {
        id: new_id("apr"),
        state: ApprovalState::Pending,
        workspace: claims.ws.clone(),
        actor: call.record.actor.clone(),
        command: claims.cmd.clone(),
        session: claims.session.clone(),
        connector: checked.grant.connector.id.clone(),
        grant: checked.grant.id().into(),
        tool: checked.tool.name.clone(),
        credential: call.record.credential.clone(),
        resource: call.record.resource.clone(),
        created_at: now,
        expires_at: now.checked_add(ttl).unwrap_or(now),
        ..Approval::default()
    }
}
