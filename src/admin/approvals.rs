//! Listing, approving and denying the calls that the gate holds.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command_rules::give_rule;
use super::commands::CallRecord;
use super::description::{Description, place_of, sum_up};
use super::pagination::{Page, Paging};
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::catalog::SYNC_INTERVAL;
use crate::model::approval::{Approval, ApprovalState, HeldRequest, Run, UNREADABLE, WAITING_LEASE};
use crate::model::push::PushSummary;
use crate::model::receipt::{Receipt, ResponseExcerpt};
use crate::policy::Authority;
use crate::store::{ApprovalFilter, PriorReads, Store};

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
    pub description: Description,
    /// Whether a guest is waiting for the answer now. If not, an approved call goes only when it asks again, or with `run`.
    pub guest_waiting: bool,
    /// Whether the gateway could send it without the guest.
    pub can_run: bool,
    /// The exact arguments. This, `method` and `url` are `null` once the approval is settled.
    pub args: Option<Value>,
    pub method: Option<String>,
    pub url: Option<String>,
    /// Header names and values, if the guest sent a raw request.
    pub headers: Vec<(String, String)>,
    /// The body in base64, where it has a `Content-Encoding` and so cannot be read into `args`.
    pub encoded_body: Option<String>,
    /// The exact body in base64, if the guest sent a raw request and the gateway has all of it. `null` in a list.
    pub body: Option<String>,
    /// What the upstream answered to a write, until a day after `expires_at`. `null` in a list, and for a push.
    pub response: Option<ResponseExcerpt>,
    /// What a git push would change.
    pub push: Option<PushSummary>,
    /// Whether the approval is open but its stored request cannot be read. It can then be denied, but not approved.
    pub unreadable: bool,
    /// The last hundred reads that the command made before it asked, without model calls and the gateway's lookups.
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
    /// Send the held write at once, for a guest that has gone. For a read this does nothing.
    pub run: bool,
    /// Also allow what `description.for_command` says, for the rest of the command.
    pub for_command: bool,
}

impl Admin {
    pub async fn approvals(&self, filter: ApprovalFilter, paging: Paging) -> Result<Page<ApprovalView>> {
        let (master, generation) = (self.registry.master.clone(), self.registry.current());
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
                let receipt = Receipt { response: None, ..store.receipt(&master, &approval.id)? };
                views.push(ApprovalView::new(approval, held, false).with_receipt(receipt));
            }
            add_context(store, &generation.snapshot.authority, &mut views)?;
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
        let (wanted, master, generation) = (id.to_string(), self.registry.master.clone(), self.registry.current());
        let found = self.registry.reader.run(move |store| {
            store.snapshot(|store| {
                let Some(approval) = store.approval(&wanted)? else { return Ok(None) };
                let held = store.unseal_held_request(&master, &approval)?;
                let mut view = ApprovalView::new(approval, held, true).with_receipt(store.receipt(&master, &wanted)?);
                add_context(store, &generation.snapshot.authority, std::slice::from_mut(&mut view)).map(|()| Some(view))
            })
        });
        found.await?.ok_or_else(|| AdminError::not_found("approval", id))
    }

    /// Approves or denies a held call. If two people decide at once, one wins and the other gets a conflict error.
    pub async fn decide_approval(
        &self,
        author: &Author,
        id: &str,
        approve: bool,
        Decision { by, reason, run, for_command }: Decision,
    ) -> Result<ApprovalView> {
        if [&by, &reason].into_iter().flatten().any(|text| text.len() > MAX_TEXT_BYTES)
            || (run || for_command) && !approve
        {
            return Err(AdminError::invalid(format!(
                "`by` and `reason` are limited to {MAX_TEXT_BYTES} bytes, and only an approval can `run` or be `for_command`"
            )));
        }
        let author =
            Author { by: by.filter(|by| !by.trim().is_empty()).unwrap_or_else(|| author.by.clone()), via: author.via };
        let action = match (approve, for_command) {
            (true, true) => "approval.approve_for_command",
            (true, false) => "approval.approve",
            (false, _) => "approval.deny",
        };
        let change = Change::new(&author, action, id);
        // Everything for the response is read first, so that nothing can fail once the decision has taken effect.
        let (before, master, now) = (self.approval(id).await?, self.registry.master.clone(), Timestamp::now());
        // Nobody would get a read's response.
        let run = run && !before.approval.read_only;
        let deciding = self.registry.change(change, move |store, snapshot, change| {
            let mut approval =
                store.approval(&change.target)?.ok_or_else(|| AdminError::not_found("approval", &change.target))?;
            approval.state = approval.state_at(Timestamp::now());
            let held = store.unseal_held_request(&master, &approval)?.filter(|held| held.parse_args().is_some());
            let (unreadable, mut rules) = (approval.is_open(now) && held.is_none(), Vec::new());
            change.workspaces.push(approval.workspace.clone());
            if approve && unreadable {
                let message = format!("this call cannot be shown, and so cannot be approved: {UNREADABLE}");
                return Err(AdminError::conflict(
                    message,
                    "Nothing was changed. Deny it, and let the agent ask again.",
                ));
            }
            if approval.state == ApprovalState::Pending {
                approval.state = if approve { ApprovalState::Approved } else { ApprovalState::Denied };
                (approval.decided_by, approval.decided_at, approval.reason) = (Some(author.by), Some(now), reason);
                approval.for_command = for_command;
                if for_command {
                    rules.push(give_rule(
                        store,
                        snapshot,
                        &master,
                        &approval,
                        held.and_then(|held| held.details.offer),
                    )?);
                }
                if approve { store.queue_approval_event(&approval) } else { store.settle_approval(&approval) }?;
            } else if for_command || !(run && approval.state == ApprovalState::Approved && approval.run.is_none()) {
                return Err(already_decided(&approval));
            }
            (approval.run, approval.result) = (run.then_some(Run::Asked), None);
            store.save_approval(&approval)?;
            Ok((rules, approval))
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
        if approval.state == ApprovalState::Approved {
            let description = Description { for_command: None, ..before.description };
            return Ok(ApprovalView { approval, description, ..before });
        }
        let ApprovalView { read_before, read_before_count, description, .. } = before;
        let (master, id) = (self.registry.master.clone(), id.to_string());
        let receipt = self.registry.reader.run(move |store| store.receipt(&master, &id)).await.unwrap_or_default();
        let settled = ApprovalView::new(approval, None, false).with_receipt(receipt);
        let mut settled = ApprovalView { read_before, read_before_count, ..settled };
        settled.description.read_before = description.read_before;
        Ok(settled)
    }

    /// Whether the approval is approved and unused, and no guest waits to use it. A guest that is waiting gets some seconds
    /// to take it up.
    pub async fn is_left_unused(&self, id: &str) -> Result<bool> {
        let deadline = Instant::now() + WAITING_LEASE + Duration::from_secs(1);
        while Instant::now() < deadline {
            let id = id.to_string();
            let read =
                move |store: &Store| store.snapshot(|store| Ok((store.approval(&id)?, store.is_guest_waiting(&id)?)));
            let (approval, is_waiting) = self.registry.reader.run(read).await?;
            let is_unused = approval.is_some_and(|approval| approval.is(ApprovalState::Approved, Timestamp::now()));
            if !is_unused || !is_waiting {
                return Ok(is_unused);
            }
            tokio::time::sleep(SYNC_INTERVAL).await;
        }
        Ok(false)
    }

    async fn stored_approval(&self, id: &str) -> anyhow::Result<Option<Approval>> {
        let id = id.to_string();
        self.registry.reader.run(move |store| store.approval(&id)).await
    }
}

impl ApprovalView {
    /// Leaves out the reads and whether the guest waits, which `add_context` fills in.
    fn new(mut approval: Approval, held: Option<HeldRequest>, with_body: bool) -> Self {
        let now = Timestamp::now();
        approval.state = approval.state_at(now);
        let args = held.as_ref().and_then(HeldRequest::parse_args);
        let mut held = held.filter(|_| args.is_some());
        let description = Description::new(&approval, held.as_ref().zip(args.as_ref()));
        let can_run = approval.is_open(now) && !approval.read_only && held.as_ref().is_some_and(HeldRequest::is_whole);
        let push = held.as_mut().and_then(|held| held.push.take());
        let (method, url, own) = held.map(|held| (Some(held.method), Some(held.url), held.own)).unwrap_or_default();
        let (headers, body) = own.map(|own| (own.headers, own.body)).unwrap_or_default();
        let is_encoded = headers.iter().any(|(name, _)| name == "content-encoding");
        Self {
            unreadable: approval.is_open(now) && args.is_none(),
            encoded_body: body.as_ref().filter(|_| is_encoded).cloned(),
            body: body.filter(|_| with_body),
            approval,
            description,
            guest_waiting: false,
            can_run,
            args,
            method,
            url,
            headers,
            push,
            response: None,
            read_before: Vec::new(),
            read_before_count: 0,
        }
    }

    fn with_receipt(mut self, Receipt { title, response }: Receipt) -> Self {
        if let Some(title) = title {
            (self.description.title, self.description.title_parts) = (title.to_string(), title);
        }
        Self { response, ..self }
    }

    /// The arguments and the body as they were given, each with a heading. A push's pack is left out: it is compressed,
    /// and would bury the diff.
    pub fn exact_parts(&self) -> Vec<(&'static str, String)> {
        let body = self.body.iter().filter(|body| !body.is_empty() && self.push.is_none()).map(|body| {
            match BASE64.decode(body).ok().and_then(|bytes| String::from_utf8(bytes).ok()) {
                Some(text) => ("Exact body", text),
                None => ("Exact body, in base64", body.clone()),
            }
        });
        self.args.iter().map(|args| ("Exact arguments", args.to_string())).chain(body).collect()
    }
}

fn add_context(store: &Store, authority: &Authority, views: &mut [ApprovalView]) -> anyhow::Result<()> {
    let approvals = Vec::from_iter(views.iter().map(|view| &view.approval));
    let reads = store.reads_before(&approvals, MAX_READS_SHOWN, |read| place_of(authority, read))?;
    for (view, PriorReads { last, count, places }) in views.iter_mut().zip(reads) {
        (view.read_before, view.read_before_count) = (last.into_iter().map(CallRecord).collect(), count);
        view.description.read_before = sum_up(places);
        view.guest_waiting = view.approval.is_open(Timestamp::now()) && store.is_guest_waiting(&view.approval.id)?;
    }
    Ok(())
}

/// Estimates the memory of the parsed request. Every JSON value but the first follows a comma or an opening bracket,
/// so counting those overestimates.
fn estimate_memory(held: &HeldRequest) -> usize {
    let args = held.args.get().as_bytes();
    let body = held.own.as_ref().and_then(|own| own.body.as_ref()).map_or(0, String::len);
    let push = held.push.as_ref().map_or(0, |push| serde_json::to_vec(push).map_or(0, |text| text.len()));
    // The description repeats the arguments and the push.
    2 * (args.len() + push) + body + memchr::memchr3_iter(b',', b'[', b'{', args).count() * BYTES_PER_VALUE
}

fn already_decided(approval: &Approval) -> AdminError {
    let why = approval.reason.as_ref().filter(|_| approval.withdrawn || approval.damaged);
    let why = why.map(|reason| format!(": {reason}")).unwrap_or_default();
    AdminError::conflict(format!("this approval is {} already{why}", approval.state.as_str()), "Nothing was changed.")
}
