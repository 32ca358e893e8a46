//! Listing, approving and denying the writes that the write gate holds.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::commands::CallRecord;
use super::pagination::{Page, Paging};
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::catalog::SYNC_INTERVAL;
use crate::model::approval::{Approval, ApprovalState, HeldRequest, Run, UNREADABLE};
use crate::model::push::PushSummary;
use crate::store::{ApprovalFilter, MasterKey, PriorReads, Store};

const MAX_READS_SHOWN: usize = 100;
const MAX_TEXT_BYTES: usize = 2000;
/// A page of approvals ends early once its held requests take this much memory.
const MAX_PAGE_BYTES: usize = 32 << 20;
/// Approximate memory use of one parsed JSON value, however short its text.
const BYTES_PER_VALUE: usize = 128;
/// How long a decision with `run` waits for the result of the write.
const RUN_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize, JsonSchema)]
pub struct ApprovalView {
    #[serde(flatten)]
    pub approval: Approval,
    /// The exact arguments. This, `method` and `url` are `null` once the approval is settled.
    pub args: Option<Value>,
    pub method: Option<String>,
    pub url: Option<String>,
    /// Header names and values, if the guest sent a raw request.
    pub headers: Vec<(String, String)>,
    /// The body in base64, where it has a `Content-Encoding` and so cannot be read into `args`.
    pub encoded_body: Option<String>,
    /// What a git push would change.
    pub push: Option<PushSummary>,
    /// Whether the approval is open but its stored request cannot be read. It can then be denied, but not approved.
    pub unreadable: bool,
    /// The last hundred reads that the command made before it asked.
    pub read_before: Vec<CallRecord>,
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
        let list = move |store: &Store| {
            let (mut views, mut bytes) = (Vec::new(), 0);
            let approvals = store.approvals(&filter, &paging.after, paging.fetch_limit())?;
            let count = approvals.len();
            for approval in approvals.into_iter().take(paging.limit) {
                if bytes > MAX_PAGE_BYTES {
                    break;
                }
                let held = store.unseal_held_request(&master, &approval)?;
                bytes += held.as_ref().map_or(0, estimate_memory);
                views.push(ApprovalView::new(approval, held));
            }
            add_reads(store, &mut views)?;
            let next = views.last().filter(|_| views.len() < count).map(|view| view.approval.id.clone());
            Ok(Page { items: views, next })
        };
        Ok(self.registry.reader.run(move |store| store.snapshot(list)).await?)
    }

    /// Returns the ids of the pending approvals, oldest first.
    pub async fn pending_approvals(&self, workspace: Option<String>) -> Result<Vec<String>> {
        let filter = ApprovalFilter { state: Some(ApprovalState::Pending), workspace, ..ApprovalFilter::default() };
        let pending = self.registry.reader.run(move |store| store.approvals(&filter, "", Paging::all().limit)).await?;
        Ok(pending.into_iter().map(|approval| approval.id).collect())
    }

    pub async fn approval(&self, id: &str) -> Result<ApprovalView> {
        let (wanted, master) = (id.to_string(), self.registry.master.clone());
        let found = self.registry.reader.run(move |store| {
            store.snapshot(|store| {
                let mut views = Vec::from_iter(load_view(store, &master, &wanted)?);
                add_reads(store, &mut views).map(|()| views.pop())
            })
        });
        found.await?.ok_or_else(|| AdminError::not_found("approval", id))
    }

    /// Approves or denies a held write. If two people decide at once, one wins and the other gets a conflict error.
    pub async fn decide_approval(
        &self,
        author: &Author,
        id: &str,
        approve: bool,
        Decision { by, reason, run }: Decision,
    ) -> Result<ApprovalView> {
        if [&by, &reason].into_iter().flatten().any(|text| text.len() > MAX_TEXT_BYTES) || run && !approve {
            return Err(AdminError::invalid(format!(
                "`by` and `reason` are limited to {MAX_TEXT_BYTES} bytes, and only an approval can `run`"
            )));
        }
        let author =
            Author { by: by.filter(|by| !by.trim().is_empty()).unwrap_or_else(|| author.by.clone()), via: author.via };
        let change = Change::new(&author, if approve { "approval.approve" } else { "approval.deny" }, id);
        // Everything for the response is read first, so that nothing can fail once the decision has taken effect.
        let (before, master, now) = (self.approval(id).await?, self.registry.master.clone(), Timestamp::now());
        let deciding = self.registry.change(change, move |store, _, change| {
            let ApprovalView { mut approval, unreadable, .. } = load_view(store, &master, &change.target)?
                .ok_or_else(|| AdminError::not_found("approval", &change.target))?;
            change.workspaces.push(approval.workspace.clone());
            if approve && unreadable {
                let message = format!("this write cannot be shown, and so cannot be approved: {UNREADABLE}");
                return Err(AdminError::conflict(
                    message,
                    "Nothing was changed. Deny it, and let the agent ask again.",
                ));
            }
            if approval.state == ApprovalState::Pending {
                approval.state = if approve { ApprovalState::Approved } else { ApprovalState::Denied };
                (approval.decided_by, approval.decided_at, approval.reason) = (Some(author.by), Some(now), reason);
                if approve { store.queue_approval_event(&approval) } else { store.settle_approval(&approval) }?;
            } else if !(run && approval.state == ApprovalState::Approved && approval.run.is_none()) {
                return Err(already_decided(&approval));
            }
            (approval.run, approval.result) = (run.then_some(Run::Asked), None);
            store.save_approval(&approval)?;
            Ok((vec![], approval))
        });
        let mut approval = match deciding.await {
            Ok(approval) => approval,
            // The store can fail after it has committed.
            Err(error) if error.status == 503 => match self.stored_approval(id).await {
                Ok(Some(stored)) if stored.decided_at == Some(now) => stored,
                Ok(Some(stored)) if stored.state == ApprovalState::Pending => return Err(error),
                _ => return Err(AdminError { hint: "It may have taken effect. Read the approval.".into(), ..error }),
            },
            Err(error) => return Err(error),
        };
        if run {
            let ended = async {
                while approval.result.is_none()
                    && matches!(approval.state, ApprovalState::Approved | ApprovalState::Executed)
                {
                    tokio::time::sleep(SYNC_INTERVAL).await;
                    if let Ok(Some(stored)) = self.stored_approval(id).await {
                        approval = stored;
                    }
                }
            };
            tokio::time::timeout(RUN_TIMEOUT, ended).await.ok();
        }
        let is_held = approval.state == ApprovalState::Approved;
        let ApprovalView { read_before, read_before_count, .. } = before;
        Ok(match is_held {
            true => ApprovalView { approval, read_before, ..before },
            false => ApprovalView { read_before, read_before_count, ..ApprovalView::new(approval, None) },
        })
    }

    async fn stored_approval(&self, id: &str) -> anyhow::Result<Option<Approval>> {
        let id = id.to_string();
        self.registry.reader.run(move |store| store.approval(&id)).await
    }
}

impl ApprovalView {
    /// Leaves `read_before` empty; `add_reads` fills it in.
    fn new(mut approval: Approval, mut held: Option<HeldRequest>) -> Self {
        let now = Timestamp::now();
        approval.state = approval.state_at(now);
        let push = held.as_mut().and_then(|held| held.push.take());
        let shown = held.and_then(|held| Some((Some(held.parse_args()?), Some(held.method), Some(held.url), held.own)));
        let (args, method, url, own) = shown.unwrap_or_default();
        let (headers, body) = own.map(|own| (own.headers, own.body)).unwrap_or_default();
        Self {
            unreadable: approval.is_open(now) && args.is_none(),
            encoded_body: body.filter(|_| headers.iter().any(|(name, _)| name == "content-encoding")),
            approval,
            args,
            method,
            url,
            headers,
            push,
            read_before: Vec::new(),
            read_before_count: 0,
        }
    }
}

fn load_view(store: &Store, master: &MasterKey, id: &str) -> anyhow::Result<Option<ApprovalView>> {
    let Some(approval) = store.approval(id)? else { return Ok(None) };
    store.unseal_held_request(master, &approval).map(|held| Some(ApprovalView::new(approval, held)))
}

fn add_reads(store: &Store, views: &mut [ApprovalView]) -> anyhow::Result<()> {
    let reads = store.reads_before(&Vec::from_iter(views.iter().map(|view| &view.approval)), MAX_READS_SHOWN)?;
    for (view, PriorReads { last, count }) in views.iter_mut().zip(reads) {
        (view.read_before, view.read_before_count) = (last.into_iter().map(CallRecord).collect(), count);
    }
    Ok(())
}

/// Estimates the memory of the parsed request. Every JSON value but the first follows a comma or an opening bracket,
/// so counting those overestimates.
fn estimate_memory(held: &HeldRequest) -> usize {
    let args = held.args.get().as_bytes();
    let body = held.own.as_ref().and_then(|own| own.body.as_ref()).map_or(0, String::len);
    let push = held.push.as_ref().map_or(0, |push| serde_json::to_vec(push).map_or(0, |text| text.len()));
    args.len() + body + push + memchr::memchr3_iter(b',', b'[', b'{', args).count() * BYTES_PER_VALUE
}

fn already_decided(approval: &Approval) -> AdminError {
    let why = approval.reason.as_ref().filter(|_| approval.withdrawn || approval.damaged);
    let why = why.map(|reason| format!(": {reason}")).unwrap_or_default();
    AdminError::conflict(format!("this approval is {} already{why}", approval.state.as_str()), "Nothing was changed.")
}
