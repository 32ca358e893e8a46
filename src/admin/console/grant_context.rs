//! Loading the grant that the editor, connection and test-run pages show.

use std::sync::Arc;

use indexmap::IndexMap;

use super::request_context::RequestContext;
use crate::admin::readiness::GrantStatus;
use crate::admin::{AdminError, Result};
use crate::connector::Connector;
use crate::model::text::is_valid_id;
use crate::model::workspace::{GrantSpec, ToolGrant};
use crate::policy::Grant;

/// The grant that a page is about. It may not have been saved yet.
pub(super) struct GrantContext {
    pub workspace: String,
    pub actor: Option<String>,
    pub etag: String,
    pub read_only: bool,
    pub connector: Arc<Connector>,
    pub spec: GrantSpec,
    pub saved: Option<(Arc<Grant>, GrantStatus)>,
}

impl GrantContext {
    /// If the grant does not exist, returns a blank one for the connector that the request names.
    pub async fn load(context: &RequestContext, workspace: &str, id: &str) -> Result<Self> {
        let compiled = context.admin.find_workspace(workspace)?;
        // Use the last known readiness, since refreshing it would call external systems.
        let view = context.admin.workspace_view(compiled.clone()).await?;
        let found = view.connectors.into_iter().find(|grant| grant.spec.id() == id);
        let named = found.as_ref().map(|grant| grant.spec.connector.clone()).or(context.fields.non_empty("connector"));
        let named = named.filter(|_| is_valid_id(id, "")).ok_or_else(|| AdminError::not_found("grant", id))?;
        let connector = context.admin.registry.current().snapshot.authority.connectors.get(&named).cloned();
        let connector = connector.ok_or_else(|| AdminError::not_found("connector", &named))?;
        let (spec, saved) = match found {
            Some(found) => (found.spec, compiled.grants.get(id).cloned().map(|grant| (grant, found.status))),
            None => (
                GrantSpec {
                    id: Some(id.into()),
                    credential: unconnected_credential(&connector),
                    ..GrantSpec::unconnected(&named)
                },
                None,
            ),
        };
        Ok(Self {
            workspace: view.id,
            actor: view.actor,
            etag: view.etag,
            read_only: view.read_only,
            connector,
            spec,
            saved,
        })
    }

    pub async fn from_path(context: &RequestContext) -> Result<Self> {
        Self::load(context, &context.path_params[0], &context.path_params[1]).await
    }

    pub fn saved(&self) -> Result<&(Arc<Grant>, GrantStatus)> {
        self.saved.as_ref().ok_or_else(|| AdminError::not_found("grant", self.spec.id()))
    }

    pub fn saved_grant(&self) -> Option<&Grant> {
        self.saved.as_ref().map(|(grant, _)| &**grant)
    }

    pub fn url_path(&self) -> String {
        format!("/workspaces/{}/grants/{}", self.workspace, self.spec.id())
    }

    /// The granted tools, by name.
    pub fn entries(&self) -> IndexMap<String, ToolGrant> {
        let entries = self.spec.tools.expand_wildcard(self.connector.tools.keys());
        entries.into_iter().map(|entry| (entry.name().into(), entry)).collect()
    }
}

/// The `credential` of a grant with no account: `null`, which leaves it inactive, unless there is none to connect.
pub(super) fn unconnected_credential(connector: &Connector) -> Option<Option<String>> {
    connector.auth.takes_account().then_some(None)
}
