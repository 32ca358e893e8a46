//! Connecting an account through Nango: start a session, find the new connection by its tag, and bind it.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connecting::{ConnectTarget, NANGO_CREDENTIAL_PREFIX, require_link};
use super::pagination::{Page, Paging, matches_filter};
use super::readiness::{self, GrantStatus, Readiness};
use super::workspaces::require_editable;
use super::{Admin, AdminError, CredentialBody, Precondition, Result};
use crate::audit::Author;
use crate::credential::{CredentialError, CredentialErrorKind, Nango};
use crate::model::credential::{CredentialSource, NangoRef};
use crate::model::new_id;
use crate::store::{CONNECT_TASK, QueuedTask, Store};

/// The Nango tag that holds the session id. The id is random, so only the link's recipient can create a connection
/// with it.
const SESSION_TAG: &str = "keyhatch_session";
/// These two only tell an operator whose a connection is. Nothing is bound by them.
const WORKSPACE_TAG: &str = "keyhatch_workspace";
const ACTOR_TAG: &str = "end_user_id";
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionBody {
    pub workspace: String,
    /// The grant's id, which is the connector's unless the grant has one of its own.
    pub connector: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Session")]
pub struct ConnectSession {
    token: String,
    /// Holds the token, so give it to that user alone.
    pub connect_link: String,
    #[schemars(with = "String")]
    expires_at: Timestamp,
}

/// The stored form of a connect session that the user has not finished yet. It holds no secret.
#[derive(Serialize, Deserialize)]
struct PendingSession {
    #[serde(flatten)]
    target: ConnectTarget,
    /// The id of the connect link at which it was started.
    link: Option<String>,
    integration: String,
    by: String,
    expires_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub struct Connection {
    workspace: String,
    grant: String,
    connector: String,
    credential: Option<String>,
    nango: Option<NangoRef>,
    #[serde(flatten)]
    status: GrantStatus,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConnectionQuery {
    workspace: Option<String>,
    connector: Option<String>,
}

impl Admin {
    /// Starts a Nango Connect session. The grant does not change until the user finishes it. `link` is the token
    /// of the link at which it is asked for, and `terms` are those that the user was shown.
    pub async fn start_connect_session(
        &self,
        author: &Author,
        link: Option<String>,
        terms: Option<String>,
        body: SessionBody,
    ) -> Result<ConnectSession> {
        let (generation, workspace) = (self.registry.current(), self.find_workspace(&body.workspace)?);
        require_editable(&generation.snapshot, &workspace.id, &Precondition::default())?;
        let grant =
            workspace.grants.get(&body.connector).ok_or_else(|| AdminError::not_found("grant", &body.connector))?;
        if !generation.snapshot.has_provider_accounts(&grant.connector.id) {
            return Err(AdminError::conflict(
                "this connector has no accounts at a provider to connect",
                "Store a credential instead.",
            ));
        }
        let integration = Nango::integration_for(&generation.snapshot.config, grant).ok_or_else(|| {
            AdminError::new(
                424,
                "nango_failed",
                "no integration covers the granted tools",
                "Name one in `nango.integrations`.",
            )
        })?;
        let id = new_id("con");
        let mut tags = vec![(SESSION_TAG, id.as_str()), (WORKSPACE_TAG, workspace.id.as_str())];
        tags.extend(workspace.spec.actor.as_deref().map(|actor| (ACTOR_TAG, actor)));
        let session = Nango::new(&generation.access)?.create_session(&integration, &tags).await?;
        let mut pending = PendingSession {
            // A host gives no terms: it may start a session first, and choose the tools afterwards.
            target: ConnectTarget { terms, ..ConnectTarget::new(&generation.snapshot, &workspace, grant) },
            link: None,
            integration,
            by: author.by.clone(),
            expires_at: session.expires_at,
        };
        let incarnation = workspace.incarnation.clone();
        let enqueue = move |store: &Store| {
            // Its actor may have been erased while Nango was answering.
            if !store.is_current_incarnation(&pending.target.workspace, &incarnation)? {
                return Err(AdminError::conflict("this workspace has just changed hands", "Nothing was changed."));
            }
            pending.link = require_link(store, link.as_deref())?;
            Ok(store.enqueue_task(CONNECT_TASK, &id, &serde_json::json!(pending).to_string())?)
        };
        self.registry.db.run(move |store| Ok(store.transact(enqueue))).await??;
        Ok(ConnectSession {
            token: session.token.expose().into(),
            connect_link: session.link.expose().into(),
            expires_at: session.expires_at,
        })
    }

    /// Polls Nango once, if any session is due for a poll, and binds each new connection to its grant.
    pub async fn poll_connect_sessions(&self) -> anyhow::Result<()> {
        let Some(QueuedTask { id, tries, body }) =
            self.registry.db.run(|store| store.claim_due_task(CONNECT_TASK)).await?
        else {
            return Ok(());
        };
        let (due, generation): (PendingSession, _) = (serde_json::from_str(&body)?, self.registry.current());
        let mut open = self.registry.db.run(|store| store.open_connect_sessions()).await?;
        let overdue = Timestamp::now().duration_since(due.expires_at).as_secs();
        // One list of the newest connections serves every session, so that abandoned sessions delay nobody. An expired
        // session is queried by its own id, in case more connections were made during an outage than that list holds.
        let only = (open.len() == 1 || overdue >= 0).then_some(id.as_str());
        let found = async { Nango::new(&generation.access)?.tagged_connections(SESSION_TAG, only).await }.await;
        for (session, connection) in found.iter().flatten().rev() {
            let Some(pending) = open.remove(session) else { continue };
            let (pending, session): (PendingSession, _) = (serde_json::from_str(&pending)?, session.clone());
            if connection.integration.as_ref() == Some(&pending.integration)
                && self.bind_connection(session.clone(), pending, connection.clone()).await?
            {
                self.registry.db.run(move |store| store.finish_attempt(&session, None)).await?;
            }
        }
        // Back off, because most people finish within a minute or never.
        let retry_in = match &found {
            Ok(_) => (overdue < 60).then(|| Duration::from_millis(100 * u64::from(tries)).min(MAX_POLL_INTERVAL)),
            Err(_) => (overdue < 86_400).then(|| Duration::from_secs(tries.into()).min(MAX_POLL_INTERVAL)),
        };
        self.registry.db.run(move |store| store.finish_attempt(&id, retry_in)).await?;
        found.map(drop).map_err(|error| anyhow::anyhow!(error.reason))
    }

    /// Checks the connection, stores it as a credential and attaches it to the grant. Returns whether the session is
    /// over, and an error only if a retry may help.
    async fn bind_connection(&self, id: String, pending: PendingSession, connection: NangoRef) -> anyhow::Result<bool> {
        let (target, author) = (pending.target, Author { via: "connect", by: pending.by });
        let body = target.own(CredentialBody { nango: Some(connection), ..Default::default() });
        // Ending the session in the same change means that neither a revocation nor another replica can come between.
        let end_session = move |store: &Store| match store.take_task(&id)? {
            true => Ok(()),
            false => Err(AdminError::not_found("session", &id)),
        };
        let binding = async {
            let generation = self.registry.current();
            let (spec, index) = target.locate(&generation.snapshot)?;
            let accounts = &generation.snapshot.authority.accounts;
            let old = spec.connectors[index].reference().and_then(|reference| accounts.get(reference).cloned());
            let (credential, account) =
                self.prepare_credential(&generation.snapshot, &new_id(NANGO_CREDENTIAL_PREFIX), body)?;
            let (admin, new, verified) = (self.clone(), account.clone(), generation.access.check(&account).await);
            // A grant keeps the account that it has until the new one passes. One with none takes even a refused
            // account, since nothing else would tell the user, who has left Nango's page.
            let may_bind = move |store: &Store| {
                Ok(old.is_none() || admin.check_replacement(store, old.as_ref(), &new, &verified).is_ok())
            };
            let bound = match self.registry.db.run(may_bind).await? {
                true => self
                    .bind_account(&author, target, credential, account.clone(), None, end_session)
                    .await
                    .map(|_| true),
                false => Ok(false),
            };
            if !matches!(bound, Ok(true)) {
                self.discard_unsaved(account).await;
            }
            bound
        };
        let result: Result<bool> = binding.await;
        match result {
            Err(error) if error.status == 503 => Err(error.into()),
            Err(error) => {
                tracing::warn!(
                    error = error.message,
                    "an account was connected for a grant that has changed, and is left unbound"
                );
                Ok(true)
            }
            Ok(is_bound) => Ok(is_bound),
        }
    }

    /// Lists the connection status of each grant. Nango is asked whether it still has those that are its own.
    pub async fn connections(&self, query: ConnectionQuery, paging: Paging) -> Result<Page<Connection>> {
        let is_at_nango =
            |item: &Connection| item.nango.is_some() && item.status.status.readiness == Readiness::Connected;
        let (known, generation) =
            (self.known_connections(query.clone(), paging.clone()).await?, self.registry.current());
        let references =
            known.items.iter().filter(|item| is_at_nango(item)).filter_map(|item| item.credential.as_ref());
        let accounts: Vec<_> =
            references.filter_map(|reference| generation.snapshot.authority.accounts.get(reference).cloned()).collect();
        if accounts.is_empty() {
            return Ok(known);
        }
        let failure = self.check_nango_connections(&accounts).await.err();
        let mut page = self.known_connections(query, paging).await?;
        if let Some(error) = failure {
            // That Nango refuses to list its connections says nothing about any of them.
            let error = CredentialError::unreachable(error.reason);
            page.items
                .iter_mut()
                .filter(|item| is_at_nango(item))
                .for_each(|item| item.status.status.note_failure(&error));
        }
        Ok(page)
    }

    async fn known_connections(&self, query: ConnectionQuery, paging: Paging) -> Result<Page<Connection>> {
        let generation = self.registry.current();
        let listed = self.registry.reader.run(move |store| {
            let workspaces = generation
                .snapshot
                .authority
                .workspaces
                .values()
                .filter(|workspace| matches_filter(&query.workspace, Some(&workspace.id)));
            let grants = workspaces.flat_map(|workspace| {
                workspace.spec.connectors.iter().enumerate().map(move |(index, spec)| (workspace, index, spec))
            });
            let wanted = grants.filter(|(_, _, spec)| matches_filter(&query.connector, Some(&spec.connector)));
            paging.page_by_name(wanted.map(|found| (format!("{}/{}", found.0.id, found.2.id()), found))).try_map(
                |(workspace, index, spec)| {
                    let source = workspace
                        .grants
                        .get(spec.id())
                        .and_then(|grant| grant.account())
                        .map(|account| &account.source);
                    Ok(Connection {
                        workspace: workspace.id.clone(),
                        grant: spec.id().into(),
                        connector: spec.connector.clone(),
                        credential: spec.reference().map(String::from),
                        nango: if let Some(CredentialSource::Nango(connection)) = source {
                            Some(connection.clone())
                        } else {
                            None
                        },
                        status: readiness::of_grant(store, workspace, index, spec)?,
                    })
                },
            )
        });
        Ok(listed.await?)
    }
}

/// Ends the sessions that were started at the workspace's link `id`, or at any of its links.
pub(super) fn end_sessions_of_links(store: &Store, workspace: &str, id: Option<&str>) -> anyhow::Result<()> {
    for (session, body) in store.open_connect_sessions()? {
        let Ok(PendingSession { target, link: Some(link), .. }) = serde_json::from_str(&body) else { continue };
        if target.workspace == workspace && id.is_none_or(|id| id == link) {
            store.take_task(&session)?;
        }
    }
    Ok(())
}

impl From<CredentialError> for AdminError {
    fn from(error: CredentialError) -> Self {
        let hint = if error.kind == CredentialErrorKind::Refused {
            "Check the Nango settings."
        } else {
            "Try again in a minute."
        };
        Self::new(424, "nango_failed", error.reason, hint)
    }
}
