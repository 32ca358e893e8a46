//! Every route.

use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::request::{Asked, Nothing};
use super::{Api, Route};
use crate::admin::AdminError;
use crate::admin::keys::Key::{self, Approver, Suggester};
use crate::admin::page::passes;
use crate::model::workspace::{GrantSpec, WorkspaceSpec};

type Query<Query> = Asked<Query, Nothing>;
type Body<Body> = Asked<Nothing, Body>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ByCategory {
    category: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ByWorkspace {
    workspace: Option<String>,
}

pub(super) fn add_all(api: &mut Api) -> anyhow::Result<()> {
    [connectors, credentials, workspaces, commands, approvals, suggestions, history].iter().try_for_each(|add| add(api))
}

fn connectors(api: &mut Api) -> anyhow::Result<()> {
    let list = route("GET /api/connectors", "list_connectors", "The catalogue").paged().or(Suggester);
    api.add(list, |admin, asked: Query<ByCategory>| async move {
        let connectors = &admin.registry.current().snapshot.authority.connectors;
        let wanted =
            connectors.values().filter(|connector| passes(&asked.query.category, connector.category.as_deref()));
        asked
            .paging
            .by_name(wanted.map(|connector| (connector.id.clone(), connector)))
            .try_map(|connector| Ok::<_, AdminError>(connector.outline()))
    })?;
    let discover = route(
        "POST /api/connectors/{id}/discover",
        "discover_tools",
        "List an MCP server's tools afresh, and show what is withheld",
    );
    api.add(discover, |admin, asked: Body<_>| async move { admin.discover(&asked.id, asked.body).await })?;
    let accept = route("POST /api/connectors/{id}/accept", "accept_tools", "Accept withheld tools of an MCP server");
    api.add(
        accept,
        |admin, asked: Body<_>| async move { admin.accept_tools(&asked.author, asked.id, asked.body).await },
    )?;
    let connect =
        route("POST /api/connectors/session", "start_session", "Start a Nango Connect session for a grant").creating();
    api.add(connect, |admin, asked: Body<_>| async move { admin.start_session(&asked.author, asked.body).await })?;
    let status = route("GET /api/connectors/connections", "list_connections", "Each grant's connection").paged();
    api.add(status, |admin, asked: Query<_>| async move { admin.connections(asked.query, asked.paging).await })
}

fn credentials(api: &mut Api) -> anyhow::Result<()> {
    let list = route("GET /api/credentials", "list_credentials", "Credentials, without their secrets").paged();
    api.add(list, |admin, asked: Query<_>| async move { admin.credentials(asked.query, asked.paging).await })?;
    let get = route("GET /api/credentials/{ref}", "get_credential", "One credential, without its secrets");
    api.add(get, |admin, asked: Asked| async move { admin.credential(asked.id).await })?;
    let put =
        route("PUT /api/credentials/{ref}", "put_credential", "Verify a credential, and store it unless it is refused")
            .conditional();
    api.add(put, |admin, asked: Body<_>| async move {
        admin.put_credential(&asked.author, asked.id, asked.body, asked.condition).await
    })?;
    let verify = route("POST /api/credentials/{ref}/verify", "verify_credential", "Run a credential's check again");
    api.add(verify, |admin, asked: Asked| async move { admin.verify_credential(asked.id).await })?;
    let delete = route("DELETE /api/credentials/{ref}", "delete_credential", "Remove a credential").conditional();
    api.add(delete, |admin, asked: Asked| async move {
        admin.delete_credential(&asked.author, asked.id, asked.condition).await
    })
}

fn workspaces(api: &mut Api) -> anyhow::Result<()> {
    let list =
        route("GET /api/workspaces", "list_workspaces", "Workspaces, with their readiness as last known").paged();
    api.add(list, |admin, asked: Query<_>| async move { admin.workspaces(asked.query, asked.paging).await })?;
    let get = route("GET /api/workspaces/{id}", "get_workspace", "One workspace, with its readiness");
    api.add(get, |admin, asked: Asked| async move { admin.workspace(&asked.id).await })?;
    let put = route("PUT /api/workspaces/{id}", "put_workspace", "Create or replace a workspace and all its grants")
        .conditional();
    api.add(put, |admin, asked: Body<WorkspaceSpec>| async move {
        admin.put_workspaces(&asked.author, vec![(asked.id.clone(), asked.body)], asked.condition).await?;
        admin.workspace(&asked.id).await
    })?;
    let delete = route("DELETE /api/workspaces/{id}", "delete_workspace", "Remove a workspace").conditional();
    api.add(delete, |admin, asked: Asked| async move {
        admin.delete_workspace(&asked.author, asked.id, asked.condition).await
    })?;

    let link = route(
        "POST /api/workspaces/{id}/connect-link",
        "mint_connect_link",
        "A short-lived link at which its user connects accounts",
    )
    .creating()
    .conditional();
    api.add(link, |admin, asked: Body<_>| async move {
        admin.connect_link(&asked.author, asked.id, asked.body, asked.condition, None).await
    })?;

    let get = route("GET /api/workspaces/{id}/grants/{grant}", "get_grant", "One grant, with its readiness");
    api.add(get, |admin, asked: Asked| async move { admin.grant(&asked.id, &asked.inner_id).await })?;
    let put =
        route("PUT /api/workspaces/{id}/grants/{grant}", "put_grant", "Create or replace one grant").conditional();
    api.add(put, |admin, asked: Body<GrantSpec>| async move {
        admin.put_grant(&asked.author, asked.id.clone(), asked.inner_id.clone(), asked.body, asked.condition).await?;
        admin.grant(&asked.id, &asked.inner_id).await
    })?;
    let delete =
        route("DELETE /api/workspaces/{id}/grants/{grant}", "delete_grant", "Revoke a grant. Its account stays")
            .conditional();
    api.add(delete, |admin, asked: Asked| async move {
        admin.delete_grant(&asked.author, asked.id, asked.inner_id, asked.condition).await
    })
}

fn commands(api: &mut Api) -> anyhow::Result<()> {
    let start =
        route("POST /api/commands", "start_command", "Mint a call token; 204 if the workspace has nothing attached")
            .creating();
    api.add(start, |admin, asked: Body<_>| async move { admin.start_command(asked.body).await })?;
    let get = route("GET /api/commands/{id}", "get_command", "A command's calls, and whether it wrote");
    api.add(get, |admin, asked: Query<_>| async move { admin.command(asked.id, asked.query).await })?;
    let revoke = route("DELETE /api/commands/{id}", "revoke_command", "Revoke a command's tokens");
    api.add(
        revoke,
        |admin, asked: Query<_>| async move { admin.revoke_command(&asked.author, asked.id, asked.query).await },
    )
}

fn approvals(api: &mut Api) -> anyhow::Result<()> {
    let list = route("GET /api/approvals", "list_approvals", "Approvals, oldest first").paged().or(Approver);
    api.add(list, |admin, asked: Query<_>| async move { admin.approvals(asked.query, asked.paging).await })?;
    let get = route("GET /api/approvals/{id}", "get_approval", "One approval").or(Approver);
    api.add(get, |admin, asked: Asked| async move { admin.approval(&asked.id).await })?;
    let approve = route("POST /api/approvals/{id}/approve", "approve", "Let a held write through, once").or(Approver);
    api.add(
        approve,
        |admin, asked: Body<_>| async move { admin.decide(&asked.author, &asked.id, true, asked.body).await },
    )?;
    let deny = route("POST /api/approvals/{id}/deny", "deny", "Refuse a held write").or(Approver);
    api.add(
        deny,
        |admin, asked: Body<_>| async move { admin.decide(&asked.author, &asked.id, false, asked.body).await },
    )
}

fn suggestions(api: &mut Api) -> anyhow::Result<()> {
    let list = route("GET /api/suggestions", "list_suggestions", "Suggestions, oldest first").paged();
    api.add(list, |admin, asked: Query<_>| async move { admin.suggestions(asked.query, asked.paging).await })?;
    let suggest =
        route("POST /api/suggestions", "suggest", "Suggest tools. This grants nothing").creating().or(Suggester);
    api.add(suggest, |admin, asked: Body<_>| async move { admin.suggest(&asked.author, asked.body).await })?;
    let accept = route(
        "POST /api/suggestions/{id}/accept",
        "accept_suggestion",
        "Grant the suggested tools, or remove unused ones",
    );
    api.add(
        accept,
        |admin, asked: Asked| async move { admin.decide_suggestion(&asked.author, &asked.id, true).await },
    )?;
    let dismiss = route("POST /api/suggestions/{id}/dismiss", "dismiss_suggestion", "Turn a suggestion down");
    api.add(
        dismiss,
        |admin, asked: Asked| async move { admin.decide_suggestion(&asked.author, &asked.id, false).await },
    )
}

fn history(api: &mut Api) -> anyhow::Result<()> {
    let calls = route("GET /api/calls", "list_calls", "Records of calls, oldest first").paged();
    api.add(calls, |admin, asked: Query<_>| async move { admin.calls(asked.query, asked.paging).await })?;
    let authority =
        route("GET /api/authority", "list_authority", "Each workspace, connector, tool and credential, now or then")
            .paged();
    api.add(authority, |admin, asked: Query<_>| async move { admin.authority(asked.query, asked.paging).await })?;
    let changes =
        route("GET /api/changes", "list_changes", "Changes of authority and who made them, oldest first").paged();
    api.add(changes, |admin, asked: Query<ByWorkspace>| async move {
        admin.changes(asked.query.workspace, asked.paging).await
    })
}

fn route(line: &'static str, name: &'static str, summary: &'static str) -> Route {
    Route { line, name, summary, also: None, status: StatusCode::OK, paged: false, conditional: false }
}

impl Route {
    fn paged(self) -> Self {
        Self { paged: true, ..self }
    }

    fn conditional(self) -> Self {
        Self { conditional: true, ..self }
    }

    fn creating(self) -> Self {
        Self { status: StatusCode::CREATED, ..self }
    }

    fn or(self, key: Key) -> Self {
        Self { also: Some(key), ..self }
    }
}
