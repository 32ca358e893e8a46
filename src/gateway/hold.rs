//! A write that needs a person: hold it, wait, decide again, and send it once.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::call::{Answered, Cleared, Subject};
use super::held::{ask_again, describe_held, from_store, to_store};
use super::push::{self, Upload};
use super::{Gateway, Refused};
use crate::audit::OpenCall;
use crate::catalog::{Generation, SYNC_EVERY};
use crate::model::approval::{Approval, ApprovalState, Attempt, BY_GATEWAY, Run, UNREADABLE};
use crate::model::footprint::{footprint, text_length};
use crate::model::new_id;
use crate::model::record::{Door, Outcome};
use crate::model::refusal::Refusal;
use crate::policy::{Ask, Caller, Claims, Held, Verdict};
use crate::wire::Code;

/// A guest that still waits, on any replica, hears of an approval within this. It should be the one to get the answer.
const GUEST_GOES_FIRST: Duration = SYNC_EVERY.saturating_mul(4);
/// The refusals which say that an approved write is no longer allowed, or no longer the same.
const ENDS_APPROVAL: [Code; 5] =
    [Code::NotGranted, Code::NotConnected, Code::Constraint, Code::HostNotAllowed, Code::ApprovalDenied];

/// Ends when there is no point in waiting on: the guest has left, or the gateway is stopping.
pub type GiveUp<'a> = Pin<&'a mut (dyn Future<Output = ()> + Send)>;

impl Gateway {
    pub(super) async fn hold(
        &self,
        caller: &Caller,
        subject: Subject,
        held: Held,
        call: &mut OpenCall,
        mut give_up: GiveUp<'_>,
    ) -> Answered {
        let (config, claims) = (self.current().snapshot.config.clone(), &caller.claims);
        // The arguments are copied, and they and the body are written out and sealed.
        let text = text_length(&subject.args) + if held.is_relayed() { held.request().body.len() * 2 } else { 0 };
        let copies = subject.memory.another(footprint(&subject.args) + 2 * text)?;
        let stored = to_store(call.record.door, claims, &subject, &held)?;
        let turn = self.turns.take(&claims.ws).await;
        // Nobody is asked about a write that could not be sent.
        self.meter.check(&self.metered(claims), &subject.grant, config.limits.max_calls).await?;
        // The approver must see all that the command has read.
        self.recorder.flush().await?;
        let fresh = approval_for(call, claims, &subject, config.approvals.ttl.0);
        let mut changed = self.registry.approvals_version.subscribe();
        let mut approval = self.gate.ask(self.gate.digest(claims, &subject, held.request()), fresh, stored).await?;
        drop((turn, copies));
        call.record.approval = Some(approval.id.clone());

        let mut waited = std::pin::pin!(tokio::time::sleep(config.approvals.wait.0));
        while approval.is(ApprovalState::Pending, Timestamp::now()) {
            tokio::select! {
                biased;
                () = &mut give_up => break,
                _ = changed.changed() => {
                    let version = *changed.borrow_and_update();
                    approval = self.gate.once_decided(&approval.id, version).await?.unwrap_or(approval);
                }
                () = &mut waited => break,
            }
        }
        call.record.decided_by.clone_from(&approval.decided_by);
        let ask = ask_again(&approval, subject.args, held.is_relayed().then(|| held.request().clone()));
        if !approval.is(ApprovalState::Approved, Timestamp::now()) {
            // What is missing, if it still is, tells the guest more than the closed approval does.
            if approval.withdrawn
                && self.check_not_revoked(claims).is_ok()
                && let Err(refusal) = self.decide(&self.current(), caller, ask, call)
                && refusal.code != Code::Unavailable
            {
                return Err(refusal);
            }
            return Err(self.report(&approval, claims).await);
        }
        claims.check_time(Timestamp::now(), config.limits.max_ttl.0)?;
        self.send_approved(caller, ask, &approval, call, false).await
    }

    /// Sends an approved write in the place of a guest that has gone. Its token's expiry no longer matters.
    pub(super) async fn run_approved(self: Arc<Self>, id: String) {
        tokio::time::sleep(GUEST_GOES_FIRST).await;
        let master = self.registry.master.clone();
        let taken = self.gate.update(&id, move |store, approval| {
            if approval.run != Some(Run::Asked) {
                return Ok(None);
            }
            let held = store.open_held(&master, approval)?;
            let claims = held.as_ref().and_then(|held| serde_json::from_value::<Claims>(held.claims.clone()).ok());
            let Some((held, claims)) = held.zip(claims) else {
                return store.withdraw_approval(approval, BY_GATEWAY, UNREADABLE).map(|()| None);
            };
            approval.run = Some(Run::Started);
            store.save_approval(approval)?;
            Ok(Some((Door::named(&held.door), claims, held)))
        });
        let Ok((approval, Some((door, claims, held)))) = taken.await else { return };
        let caller = Caller { claims, signature: None };
        let mut call = self.begin(door, Some(&caller.claims)).await;
        describe_held(&mut call.record, &caller, &approval, &held);
        let sent =
            async { self.send_approved(&caller, from_store(&approval, &held)?, &approval, &mut call, true).await };
        let refused = match sent.await {
            Ok((answer, outcome)) => return drop(super::Reply::new(call, answer, outcome, None)),
            Err(refusal) => Refused::close(call, refusal),
        };
        // Refused before its claim, so the approver has yet to hear why.
        let noted = self.gate.update(&id, move |store, approval| {
            if approval.run.take_if(|run| *run == Run::Started).is_some() {
                approval.result = Some(Attempt {
                    call: refused.call_id,
                    outcome: refused.refusal.code.as_str().into(),
                    status: None,
                    message: Some(refused.refusal.message),
                });
            }
            store.save_approval(approval)
        });
        noted.await.ok();
    }

    /// Much may have changed while a person thought it over, so the call is decided afresh.
    async fn send_approved(
        &self,
        caller: &Caller,
        mut ask: Ask,
        approval: &Approval,
        call: &mut OpenCall,
        by_gateway: bool,
    ) -> Answered {
        self.discover(&caller.claims, Some(&approval.grant)).await?;
        self.check_standing(&caller.claims).await?;
        let (generation, upload) = (self.current(), Upload::intercept(&mut ask));
        let (subject, held) = match self.decide_again(&generation, caller, ask, approval, call).await {
            Err(refusal) if ENDS_APPROVAL.contains(&refusal.code) => {
                let attempt = Attempt {
                    call: call.record.id.clone(),
                    outcome: refusal.code.as_str().into(),
                    status: None,
                    message: None,
                };
                self.gate.withdraw(&approval.id, attempt, refusal.message.clone()).await;
                return Err(refusal);
            }
            decided => decided?,
        };

        if subject.tool.dialect.is_push() {
            self.check_push(&caller.claims.ws, held.request(), upload).await?;
            self.check_standing(&caller.claims).await?;
        }

        let mut won = false;
        let claim = async {
            let claimed;
            (claimed, won) = self.gate.claim(&approval.id, by_gateway).await?;
            match held.release(&claimed).filter(|_| won) {
                Some(permit) => Ok(permit),
                None if by_gateway => Err(not_usable(&claimed)),
                None => Err(self.report(&claimed, &caller.claims).await),
            }
        };
        let mut sent = self.send(&generation, caller, &subject, Cleared::Once(Box::pin(claim)), call).await;
        if by_gateway && let Ok(answered) = sent {
            sent = push::read_report(answered).await;
        }
        if won {
            let (outcome, status) = match &sent {
                Ok((answer, outcome)) => (*outcome, Some(answer.status.as_u16())),
                Err(failure) => (Outcome::Failed(failure.refusal.code), None),
            };
            let attempt =
                Attempt { call: call.record.id.clone(), outcome: outcome.as_str().into(), status, message: None };
            match sent.as_ref().ok().and_then(|(answer, _)| push::awaited_report(&answer.body)) {
                Some(report) => self.conclude_after(report, approval.id.clone(), attempt),
                None => {
                    self.gate
                        .conclude(&approval.id, attempt, sent.as_ref().err().is_none_or(|failure| failure.sent))
                        .await
                }
            }
        }
        sent.map_err(|failure| failure.refusal)
    }

    async fn decide_again(
        &self,
        generation: &Generation,
        caller: &Caller,
        ask: Ask,
        approval: &Approval,
        call: &mut OpenCall,
    ) -> Result<(Subject, Held), Refusal> {
        let (ask, _shaped) =
            self.workers.shape(&generation.snapshot.authority, caller, ask, std::future::pending()).await;
        let (subject, verdict) = self.decide(generation, caller, ask, call)?;
        let digest = self.gate.digest(&caller.claims, &subject, verdict.request());
        match (verdict, self.gate.is_for(&approval.id, digest).await?) {
            (Verdict::Hold(held), true) => Ok((subject, held)),
            (Verdict::Send(permit), true) => Ok((subject, permit.into())),
            _ => {
                let message = "the connector or the account has changed since this write was held, so it was not sent";
                Err(Refusal::new(Code::ApprovalDenied, message, "Call again to ask for a new approval."))
            }
        }
    }

    /// Tells a guest why this approval does not let its write through.
    async fn report(&self, approval: &Approval, claims: &Claims) -> Refusal {
        if approval.told.is_none() && matches!(approval.state, ApprovalState::Denied | ApprovalState::Executed) {
            self.gate.tell(&approval.id, &claims.cmd).await;
        }
        not_usable(approval)
    }
}

fn approval_for(call: &OpenCall, claims: &Claims, subject: &Subject, ttl: Duration) -> Approval {
    let now = Timestamp::now();
    Approval {
        id: new_id("apr"),
        state: ApprovalState::Pending,
        workspace: claims.ws.clone(),
        actor: call.record.actor.clone(),
        command: claims.cmd.clone(),
        session: claims.session.clone(),
        connector: subject.grant.connector.id.clone(),
        grant: subject.grant.id().into(),
        tool: subject.tool.name.clone(),
        credential: call.record.credential.clone(),
        resource: call.record.resource.clone(),
        created_at: now,
        expires_at: now.checked_add(ttl).unwrap_or(now),
        ..Approval::default()
    }
}

fn not_usable(approval: &Approval) -> Refusal {
    let refusal = match approval.state {
        ApprovalState::Denied if approval.withdrawn || approval.damaged => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "this write's approval was closed, and it was not sent: {}",
                approval.reason.as_deref().unwrap_or(UNREADABLE)
            ),
            "Ask the user before you call again.",
        ),
        ApprovalState::Denied => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "a person denied this write{}",
                approval.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default()
            ),
            "Do not send it again, or try to get the same done another way. Follow the reason, or ask the user.",
        ),
        ApprovalState::Executed => Refusal::new(
            Code::ApprovalDenied,
            format!(
                "this write was approved, and another call has already sent it{}",
                approval.result.as_ref().map(|result| format!(" (outcome: {})", result.outcome)).unwrap_or_default()
            ),
            "Do not send it again. Check the result with a read.",
        ),
        _ if approval.is_open(Timestamp::now()) => Refusal::new(
            Code::ApprovalPending,
            format!("this write waits for a person's approval ({}), and has not been sent", approval.id),
            "Tell the user. Once it is approved, the very same call goes through; `nh call --wait 10m` waits for that.",
        ),
        _ => Refusal::new(
            Code::ApprovalDenied,
            "the approval expired, and the write was not sent",
            "Ask the user before you call again.",
        ),
    };
    Refusal { approval_id: Some(approval.id.clone()), ..refusal }
}
