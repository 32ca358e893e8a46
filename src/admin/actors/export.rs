//! Exports all that is held about an actor. Calls are read as they are written out, since there may be millions.

use std::io::{self, BufWriter, Write};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::history::History;
use super::scan_calls;
use crate::admin::commands::CallRecord;
use crate::admin::credentials::{CredentialQuery, CredentialView};
use crate::admin::workspaces::{WorkspaceQuery, WorkspaceView};
use crate::admin::{Admin, Paging, Result};
use crate::audit::Change;
use crate::model::approval::Approval;
use crate::model::receipt::{Receipt, ResponseExcerpt};
use crate::model::stored_json;
use crate::model::suggestion::Suggestion;
use crate::store::{ApprovalFilter, CREDENTIAL, Db, Definition, Holdings, MasterKey, Store, WORKSPACE};

/// It holds no secret.
#[derive(Serialize, JsonSchema)]
pub struct ActorExport {
    actor: String,
    #[schemars(with = "String")]
    exported_at: Timestamp,
    workspaces: Vec<WorkspaceView>,
    credentials: Vec<CredentialView>,
    approvals: Vec<ExportedApproval>,
    suggestions: Vec<Suggestion>,
    commands: Vec<ExportedCommand>,
    /// The changes that concern this actor alone.
    changes: Vec<Change>,
    /// What each of the actor's workspaces was allowed, from each `time` on.
    authority: Vec<PastAuthority>,
    /// Queued webhooks, questions about hosts, answers for a command, and the like, as they are stored.
    other: Vec<OtherItem>,
    /// In the order in which they ended.
    #[schemars(with = "Vec<CallRecord>")]
    calls: Calls,
}

#[derive(Serialize, JsonSchema)]
struct ExportedApproval {
    #[serde(flatten)]
    approval: Approval,
    /// The request, until the approval is settled.
    request: Option<Value>,
    /// This and `response` are kept until a day after `expires_at`.
    title: Option<String>,
    response: Option<ResponseExcerpt>,
}

#[derive(Serialize, JsonSchema)]
struct ExportedCommand {
    workspace: String,
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct PastAuthority {
    workspace: Option<String>,
    #[schemars(with = "String")]
    time: Timestamp,
    authority: Value,
}

#[derive(Serialize, JsonSchema)]
struct OtherItem {
    kind: String,
    id: String,
    data: Option<Value>,
}

struct Calls {
    db: Db,
    holdings: Holdings,
    last_seq: i64,
}

impl Admin {
    pub async fn export_actor(&self, actor: String) -> Result<ActorExport> {
        let db = self.open_for_actor(&actor).await?;
        self.registry.sync().await?;
        let query = WorkspaceQuery { actor: Some(actor.clone()), ..WorkspaceQuery::default() };
        let workspaces = self.workspaces(query, Paging::all()).await?.items;
        let query = CredentialQuery { actor: Some(actor.clone()), ..CredentialQuery::default() };
        let credentials = self.credentials(query, Paging::all()).await?.items;
        let (registry, for_calls) = (self.registry.clone(), db.clone());
        let read = move |store: &Store| {
            let mut history = History::new(&actor);
            history.catch_up(store, &registry.chain_key)?;
            let mut holdings = history.holdings(store, &registry.current().snapshot)?;
            holdings.commands = store.command_ids(&holdings)?;
            let (changes, authority) = past(store, &history, &holdings)?;
            let commands = holdings.commands.own.iter().cloned();
            let is_listed = |Definition { kind, id, .. }: &Definition| {
                kind == WORKSPACE && workspaces.iter().any(|view| view.id == *id)
                    || kind == CREDENTIAL && credentials.iter().any(|view| view.reference == *id)
            };
            Ok(ActorExport {
                exported_at: Timestamp::now(),
                approvals: approvals(store, &registry.master, &actor)?,
                suggestions: suggestions(store, &holdings)?,
                commands: commands.map(|(workspace, id)| ExportedCommand { workspace, id }).collect(),
                other: other_items(store, &holdings, is_listed)?,
                calls: Calls { db: for_calls, last_seq: store.last_seq()?, holdings },
                actor,
                workspaces,
                credentials,
                changes,
                authority,
            })
        };
        Ok(db.run(move |store| store.snapshot(read)).await?)
    }
}

impl ActorExport {
    /// Blocks. After an error, what was written is not valid JSON.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, out);
        serde_json::to_writer(&mut out, self)?;
        out.write_all(b"\n").and_then(|()| out.flush())
    }
}

impl Serialize for Calls {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.db.blocking(|store| {
            let mut list = serializer.serialize_seq(None)?;
            for entries in scan_calls(store, &self.holdings, self.last_seq) {
                for entry in entries.map_err(S::Error::custom)?.iter().filter(|entry| self.holdings.has_call(entry)) {
                    let is_closed = entry.kind == "open"
                        && store.is_closed_by(&entry.id, self.last_seq).map_err(S::Error::custom)?;
                    if !is_closed {
                        list.serialize_element(&stored_json::record(&entry.body))?;
                    }
                }
            }
            list.end()
        })
    }
}

fn past(store: &Store, history: &History, holdings: &Holdings) -> anyhow::Result<(Vec<Change>, Vec<PastAuthority>)> {
    let (mut mentions, mut changes, mut states) = (history.mentions(holdings), Vec::new(), Vec::new());
    for mention in mentions.changes.iter().filter(|mention| mention.is_whole) {
        let entry = store.stored_entry(mention.place.seq, &[])?;
        if let Some(mut change) = entry.and_then(|entry| serde_json::from_str::<Change>(&entry.body).ok()) {
            change.workspaces.retain(|id| mention.workspaces.contains(id));
            changes.push(change);
        }
    }
    mentions.states.sort_by_key(|(place, _)| place.seq);
    for (place, _) in mentions.states {
        let Some(entry) = store.stored_entry(place.seq, &[])? else { continue };
        let authority = stored_json::object(&entry.body).unwrap_or_default()["authority"].take();
        let time = Timestamp::from_microsecond(entry.time).unwrap_or_default();
        states.push(PastAuthority { workspace: entry.workspace, time, authority });
    }
    Ok((changes, states))
}

fn approvals(store: &Store, master: &MasterKey, actor: &str) -> anyhow::Result<Vec<ExportedApproval>> {
    let filter = ApprovalFilter { actor: Some(actor.into()), ..ApprovalFilter::default() };
    let export = |approval: Approval| {
        let request = store.unseal_held_request(master, &approval)?.map(|held| {
            json!({"method": held.method, "url": held.url, "args": held.parse_args(), "raw": held.own, "push": held.push})
        });
        let Receipt { title, response } = store.receipt(master, &approval.id)?;
        let approval = Approval { state: approval.state_at(Timestamp::now()), ..approval };
        Ok(ExportedApproval { approval, request, title: title.map(|title| title.to_string()), response })
    };
    store.approvals(&filter, "", usize::MAX)?.into_iter().map(export).collect()
}

/// Suggestions end with their workspace's life.
fn suggestions(store: &Store, holdings: &Holdings) -> anyhow::Result<Vec<Suggestion>> {
    let present = holdings.workspaces.iter().filter(|(_, tenure)| tenure.ended.is_none());
    Ok(present.map(|(id, _)| store.suggestions_for(id)).collect::<anyhow::Result<Vec<_>>>()?.concat())
}

fn other_items(
    store: &Store,
    holdings: &Holdings,
    is_listed: impl Fn(&Definition) -> bool,
) -> anyhow::Result<Vec<OtherItem>> {
    let definitions = store.definitions_of(&holdings.actor)?.into_iter().chain(store.pins_of(&holdings.credentials)?);
    let definitions = definitions.filter(|definition| !is_listed(definition));
    let definitions = definitions.map(|Definition { kind, id, spec, .. }| (id, kind, spec.unwrap_or_default()));
    let all = definitions.chain(store.tasks_of(&holdings.actor)?);
    Ok(all.map(|(id, kind, json)| OtherItem { kind, id, data: stored_json::object(&json) }).collect())
}
