//! The approver's side of the write gate.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::commands::Call;
use super::page::{Page, Paging};
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::catalog::SYNC_EVERY;
use crate::model::approval::{Approval, ApprovalState, HeldRequest, Run, sealing_context};
use crate::model::notation::Moment;
use crate::store::{ApprovalFilter, CallFilter, MasterKey, Store};

const MOST_READS_SHOWN: usize = 100;
const LONGEST_TEXT: usize = 2000;
/// A page of approvals ends early once its held requests come to this.
const PAGE_BYTES: usize = 32 << 20;
/// How long an approval with `run` waits to report how the write went.
const RUN_WAIT: Duration = Duration::from_secs(30);

#[derive(Serialize, JsonSchema)]
pub struct ApprovalView {
    #[serde(flatten)]
    pub approval: Approval,
    /// The exact arguments. This, `method` and `url` are `null` once the approval is settled.
    pub args: Option<Value>,
    pub method: Option<String>,
    pub url: Option<String>,
    /// Names and values, where the guest sent a request of its own.
    pub headers: Vec<(String, String)>,
    /// The last hundred reads that the command made before it asked.
    pub read_before: Vec<Call>,
    pub read_before_count: u32,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Decision {
    /// The person who decided.
    pub by: Option<String>,
    /// The guest is told the reason for a denial.
    pub reason: Option<String>,
    /// Send the held request at once, for a guest that has gone.
    pub run: bool,
}

impl Admin {
    pub async fn approvals(&self, filter: ApprovalFilter, paging: Paging) -> Result<Page<ApprovalView>> {
        let master = self.registry.master.clone();
        let listed = self.registry.reader.run(move |store| {
            let (mut views, mut bytes, mut paging) = (Vec::new(), 0, paging);
            for approval in store.approvals(&filter, &paging.after, paging.enough())? {
                let (view, held_bytes) = view(store, &master, approval)?;
                views.push((view.approval.id.clone(), view));
                if bytes > PAGE_BYTES {
                    paging.limit = views.len() - 1;
                    break;
                }
                bytes += held_bytes;
            }
            Ok(paging.cut(views))
        });
        Ok(listed.await?)
    }

    /// The ids of those that wait for a person, oldest first.
    pub async fn pending_approvals(&self, workspace: Option<String>) -> Result<Vec<String>> {
        let filter = ApprovalFilter { state: Some(ApprovalState::Pending), workspace, ..ApprovalFilter::default() };
        let pending = self.registry.reader.run(move |store| store.approvals(&filter, "", Paging::all().limit)).await?;
        Ok(pending.into_iter().map(|approval| approval.id).collect())
    }

    pub async fn approval(&self, id: &str) -> Result<ApprovalView> {
        let (wanted, master) = (id.to_string(), self.registry.master.clone());
        let found = self
            .registry
            .reader
            .run(move |store| store.approval(&wanted)?.map(|approval| view(store, &master, approval)).transpose());
        Ok(found.await?.ok_or_else(|| AdminError::not_found("approval", id))?.0)
    }

    /// Of two people who decide at once, one wins and the other is told so.
    pub async fn decide(
        &self,
        author: &Author,
        id: &str,
        approve: bool,
        Decision { by, reason, run }: Decision,
    ) -> Result<ApprovalView> {
        if [&by, &reason].into_iter().flatten().any(|text| text.len() > LONGEST_TEXT) || run && !approve {
            return Err(AdminError::invalid(format!(
                "`by` and `reason` may have {LONGEST_TEXT} bytes, and only an approval can `run`"
            )));
        }
        let author =
            Author { by: by.filter(|by| !by.trim().is_empty()).unwrap_or_else(|| author.by.clone()), via: author.via };
        let change = Change::new(&author, if approve { "approval.approve" } else { "approval.deny" }, id);
        let deciding = self.registry.change(change, move |store, _, change| {
            let mut approval =
                store.approval(&change.target)?.ok_or_else(|| AdminError::not_found("approval", &change.target))?;
            let now = Timestamp::now();
            change.workspaces.push(approval.workspace.clone());
            if approval.is(ApprovalState::Pending, now) {
                approval.state = if approve { ApprovalState::Approved } else { ApprovalState::Denied };
                (approval.decided_by, approval.decided_at, approval.reason) = (Some(author.by), Some(now), reason);
                if approve { store.announce(&approval) } else { store.settle_approval(&approval) }?;
            } else if !(run && approval.is(ApprovalState::Approved, now) && approval.run.is_none()) {
                return Err(AdminError::conflict(
                    format!("this approval is {} already", state_at(&approval, now).as_str()),
                    "Nothing was changed.",
                ));
            }
            (approval.run, approval.result) = (run.then_some(Run::Asked), None);
            store.save_approval(&approval)?;
            Ok((vec![], ()))
        });
        deciding.await?;
        if run {
            let ended = async {
                while self.approval(id).await.is_ok_and(|view| view.approval.result.is_none()) {
                    tokio::time::sleep(SYNC_EVERY).await;
                }
            };
            tokio::time::timeout(RUN_WAIT, ended).await.ok();
        }
        self.approval(id).await
    }
}

/// Only a running gateway stores that an approval has expired.
fn state_at(approval: &Approval, now: Timestamp) -> ApprovalState {
    match approval.state {
        ApprovalState::Pending | ApprovalState::Approved if !approval.is_open(now) => ApprovalState::Expired,
        state => state,
    }
}

/// Also gives the size of the held request.
fn view(store: &Store, master: &MasterKey, mut approval: Approval) -> anyhow::Result<(ApprovalView, usize)> {
    approval.state = state_at(&approval, Timestamp::now());
    let plain = store
        .held_request(&approval.id)?
        .map(|sealed| master.open(&sealing_context(&approval.id), &sealed))
        .transpose()?;
    let held: Option<HeldRequest> = plain.as_ref().map(|plain| serde_json::from_slice(plain)).transpose()?;
    let reads = CallFilter {
        command: Some(approval.command.clone()),
        workspace: Some(approval.workspace.clone()),
        mutating: Some(false),
        since: store.life_began(&approval.workspace, approval.created_at)?.map(Moment),
        until: Some(Moment(approval.created_at)),
        ..CallFilter::default()
    };
    let (reads, read_before_count) = store.calls_sent(&reads, MOST_READS_SHOWN)?;
    let (args, method, url, own) =
        held.map_or_else(Default::default, |held| (Some(held.args), Some(held.method), Some(held.url), held.own));
    let view = ApprovalView {
        approval,
        args,
        method,
        url,
        headers: own.map(|own| own.headers).unwrap_or_default(),
        read_before: reads.into_iter().map(Call).collect(),
        read_before_count,
    };
    Ok((view, plain.map_or(0, |plain| plain.len())))
}
