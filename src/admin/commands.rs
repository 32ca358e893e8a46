//! Starting, inspecting and revoking commands, and listing their calls.

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command_rules::{AllowedTool, allowed_tools};
use super::pagination::{Page, Paging};
use super::{Admin, AdminError, Result, guest_env, guest_prompt};
use crate::audit::{Author, Change};
use crate::catalog::MintError;
use crate::model::approval::ApprovalState;
use crate::model::notation::Moment;
use crate::model::record::{Outcome, Record};
use crate::policy::CommandSpec;
use crate::store::CallFilter;

const MAX_CALLS_SHOWN: usize = 1000;

#[derive(Serialize, JsonSchema)]
pub struct StartedCommand {
    id: String,
    token: String,
    /// The variables to give the guest.
    env: IndexMap<String, String>,
    /// A paragraph for the agent's system prompt.
    prompt: Option<String>,
    /// The certificate that the guest must trust, beside the system's.
    ca_pem: String,
}

#[derive(Serialize, JsonSchema)]
pub struct CommandView {
    id: String,
    workspace: String,
    revoked: bool,
    /// Whether any of its writes left the gateway, or may have.
    mutated: bool,
    /// What a person has allowed for the rest of this command.
    allowed: Vec<AllowedTool>,
    /// The first thousand, oldest first.
    calls: Vec<CallRecord>,
    /// If there are more calls, pass this as `after` to `/api/calls`.
    next: Option<String>,
}

/// A record as it is stored.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(rename = "Call")]
pub struct CallRecord(#[schemars(with = "Record")] pub Value);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandQuery {
    /// Needed if two workspaces use the id, or the host minted the token and it has made no call.
    pub workspace: Option<String>,
}

impl Admin {
    /// Mints a call token. Returns `None` for a workspace with nothing attached.
    pub async fn start_command(&self, spec: CommandSpec) -> Result<Option<StartedCommand>> {
        // Another replica may just have revoked the command, or given the workspace to someone else.
        self.registry.sync().await?;
        let snapshot = &self.registry.current().snapshot;
        let workspace = snapshot.authority.workspaces.get(&spec.workspace).cloned();
        let workspace = workspace.ok_or_else(|| AdminError::not_found("workspace", &spec.workspace))?;
        let claims = snapshot.claims(&workspace, spec).map_err(|error| match error {
            MintError::Revoked => {
                AdminError::conflict("a command of this id has been revoked", "Choose another id, or leave it out.")
            }
            MintError::Invalid(why) => AdminError::invalid(why),
        });
        let (Some(claims), config) = (claims?, snapshot.config.clone()) else { return Ok(None) };
        let registry = self.registry.clone();
        let started = self.registry.db.run(move |store| {
            let token = registry.state.token_keys()?.mint(&claims)?;
            store.add_command(&claims.cmd, &claims.ws, claims.exp as i64)?;
            let (env, prompt) =
                (guest_env(&workspace, &claims, &token, &config.public_url(), None), guest_prompt(&workspace, &claims));
            Ok(StartedCommand { id: claims.cmd, token, env, prompt, ca_pem: registry.ca(store)?.pem.clone() })
        });
        Ok(Some(started.await?))
    }

    pub async fn command(&self, id: String, query: CommandQuery) -> Result<CommandView> {
        let workspace = self.find_command_workspace(&id, query).await?;
        let since = self.incarnation_start(id.clone(), workspace.clone()).await?.map(Moment);
        let filter = || CallFilter {
            command: Some(id.clone()),
            workspace: Some(workspace.clone()),
            since,
            ..CallFilter::default()
        };
        let Page { items: calls, next } =
            self.calls(filter(), Paging { limit: MAX_CALLS_SHOWN, ..Paging::default() }).await?;
        let writes = CallFilter { mutating: Some(true), ..filter() };
        let (_, sent) = self.registry.reader.run(move |store| store.calls_sent(&writes, 0)).await?;
        Ok(CommandView {
            revoked: self.registry.current().snapshot.is_revoked(&workspace, &id),
            mutated: sent > 0,
            allowed: allowed_tools(&self.registry.current().snapshot, &workspace, &id),
            id,
            workspace,
            calls,
            next,
        })
    }

    /// Revokes every token of the command, and denies its open approvals, which another command could otherwise use.
    pub async fn revoke_command(&self, author: &Author, id: String, query: CommandQuery) -> Result<()> {
        let workspace = self.find_command_workspace(&id, query).await?;
        self.registry
            .change(Change::new(author, "command.revoke", &id), move |store, snapshot, change| {
                for mut approval in store.open_approvals(&workspace, Some(&id))? {
                    (approval.state, approval.run) = (ApprovalState::Denied, None);
                    (approval.decided_by, approval.decided_at) = (Some(change.by.clone()), Some(Timestamp::now()));
                    approval.reason = Some("the command that asked for it was revoked".into());
                    store.settle_approval(&approval)?;
                }
                store.close_host_questions_of(&workspace, &id)?;
                let revocation = snapshot.revocation(&workspace, &id);
                change.workspaces.push(workspace);
                Ok((vec![revocation], ()))
            })
            .await
    }

    pub async fn call(&self, id: String) -> Result<CallRecord> {
        self.flush_records().await?;
        let wanted = id.clone();
        let record = self.registry.reader.run(move |store| store.call(&wanted)).await?;
        let record = record.ok_or_else(|| AdminError::not_found("call", &id))?;
        Ok(CallRecord(crate::model::stored_json::record(&record)))
    }

    pub async fn calls(&self, filter: CallFilter, paging: Paging) -> Result<Page<CallRecord>> {
        if filter.outcome.as_deref().is_some_and(|wanted| Outcome::names().all(|name| name != wanted)) {
            let hint = format!("Known: {}.", Vec::from_iter(Outcome::names()).join(", "));
            return Err(AdminError { hint, ..AdminError::bad_request("no call has this `outcome`") });
        }
        let cursor =
            || paging.after.split_once('.').and_then(|(time, seq)| Some((time.parse().ok()?, seq.parse().ok()?)));
        let after = (!paging.after.is_empty())
            .then(|| cursor().ok_or_else(|| AdminError::bad_request("`after` is not the `next` cursor of a page")))
            .transpose()?;
        self.flush_records().await?;
        let listed = self.registry.reader.run(move |store| {
            let mut calls = Vec::new();
            store.each_call(&filter, after, Some(paging.fetch_limit()), |(time, seq), record| {
                calls.push((format!("{time}.{seq}"), CallRecord(crate::model::stored_json::record(record))));
                Ok(())
            })?;
            Ok(paging.page_from_sorted(calls))
        });
        Ok(listed.await?)
    }

    /// Returns when the workspace's current incarnation began, if command `id` belongs to it. The same id in an
    /// earlier incarnation is a different command.
    async fn incarnation_start(&self, id: String, workspace: String) -> Result<Option<Timestamp>> {
        let is_revoked = self.registry.current().snapshot.is_revoked(&workspace, &id);
        let found =
            self.registry.reader.run(move |store| match store.incarnation_start(&workspace, Timestamp::MAX)? {
                Some(began) if is_revoked || store.is_command_active_since(&id, &workspace, began)? => Ok(Some(began)),
                _ => Ok(None),
            });
        Ok(found.await?)
    }

    async fn find_command_workspace(&self, id: &str, query: CommandQuery) -> Result<String> {
        self.flush_records().await?;
        let command = id.to_string();
        let known = self.registry.reader.run(move |store| store.workspaces_of_command(&command)).await?;
        if let Some(workspace) = query.workspace {
            // An unknown workspace is an error, so that a typo is not reported as "revoked" or "made no writes".
            return if known.contains(&workspace) {
                Ok(workspace)
            } else {
                Ok(self.find_workspace(&workspace)?.id.clone())
            };
        }
        match <[String; 1]>::try_from(known) {
            Ok([only]) => Ok(only),
            Err(none) if none.is_empty() => Err(AdminError {
                hint: "If the host minted its token, name the `workspace`.".into(),
                ..AdminError::not_found("command", id)
            }),
            Err(_) => {
                Err(AdminError::conflict("several workspaces have a command of this id", "Name the `workspace`."))
            }
        }
    }
}
