//! The route table of the admin API.

use schemars::JsonSchema;
use serde::Deserialize;

use super::builder::ApiBuilder;
use super::request::{ApiRequest, Nothing};
use super::route_spec::route;
use super::streaming::stream_json;
use crate::admin::AdminError;
use crate::admin::actors::ActorExport;
use crate::admin::keys::KeyRole::{Approver, Suggester};
use crate::admin::pagination::matches_filter;
use crate::model::workspace::{GrantSpec, WorkspaceSpec};

type WithQuery<Q> = ApiRequest<Q, Nothing>;
type WithBody<B> = ApiRequest<Nothing, B>;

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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EraseQuery {
    /// Whether to rewrite the database's files, which holds calls up on SQLite. Default: true.
    vacuum: Option<bool>,
}

pub(super) fn add_all(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let subjects = [connectors, credentials, workspaces, links, commands, approvals, suggestions, history, actors];
    subjects.iter().try_for_each(|add| add(api))?;
    // Last, since of two schemas with one name the later is renamed, and a declaration has many.
    stored_connectors(api)
}

fn stored_connectors(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let get = route("GET /api/connectors/{id}", "get_connector", "One connector, with its declaration if it is stored");
    api.add(get, |admin, request: ApiRequest| async move { admin.connector(&request.id) })?;
    let summary = "Store a connector. A change to its hosts or auth disconnects its credentials";
    let put = route("PUT /api/connectors/{id}", "put_connector", summary).conditional();
    api.add(put, |admin, request: WithBody<_>| async move {
        admin.put_connector(&request.author, request.id, request.body, request.condition).await
    })?;
    let summary = "Remove a stored connector, and disconnect its credentials";
    let delete = route("DELETE /api/connectors/{id}", "delete_connector", summary).conditional();
    api.add(delete, |admin, request: ApiRequest| async move {
        admin.delete_connector(&request.author, request.id, request.condition).await
    })
}

fn connectors(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let list = route("GET /api/connectors", "list_connectors", "The catalogue").paged().also_allow(Suggester);
    api.add(list, |admin, request: WithQuery<ByCategory>| async move {
        let connectors = &admin.registry.current().snapshot.authority.connectors;
        let wanted = connectors
            .values()
            .filter(|connector| matches_filter(&request.query.category, connector.category.as_deref()));
        request
            .paging
            .page_by_name(wanted.map(|connector| (connector.id.clone(), connector)))
            .try_map(|connector| Ok::<_, AdminError>(connector.to_json()))
    })?;
    let discover = route(
        "POST /api/connectors/{id}/discover",
        "discover_tools",
        "List an MCP server's tools again, and show what is withheld",
    );
    api.add(
        discover,
        |admin, request: WithBody<_>| async move { admin.discover_tools(&request.id, request.body).await },
    )?;
    let accept = route("POST /api/connectors/{id}/accept", "accept_tools", "Accept withheld tools of an MCP server");
    api.add(accept, |admin, request: WithBody<_>| async move {
        admin.accept_tools(&request.author, request.id, request.body).await
    })?;
    let connect = route("POST /api/connectors/session", "start_session", "Start a Nango Connect session for a grant")
        .status_created();
    api.add(connect, |admin, request: WithBody<_>| async move {
        admin.start_connect_session(&request.author, None, None, request.body).await
    })?;
    let status = route("GET /api/connectors/connections", "list_connections", "Each grant's connection").paged();
    api.add(
        status,
        |admin, request: WithQuery<_>| async move { admin.connections(request.query, request.paging).await },
    )
}

fn credentials(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let list = route("GET /api/credentials", "list_credentials", "Credentials, without their secrets").paged();
    api.add(
        list,
        |admin, request: WithQuery<_>| async move { admin.credentials(request.query, request.paging).await },
    )?;
    let get = route("GET /api/credentials/{ref}", "get_credential", "One credential, without its secrets");
    api.add(get, |admin, request: ApiRequest| async move { admin.credential(request.id).await })?;
    let put =
        route("PUT /api/credentials/{ref}", "put_credential", "Verify a credential, and store it unless it is refused")
            .conditional();
    api.add(put, |admin, request: WithBody<_>| async move {
        admin.put_credential(&request.author, request.id, request.body, request.condition).await
    })?;
    let verify = route("POST /api/credentials/{ref}/verify", "verify_credential", "Run a credential's check again");
    api.add(verify, |admin, request: ApiRequest| async move { admin.verify_credential(request.id).await })?;
    let delete = route("DELETE /api/credentials/{ref}", "delete_credential", "Remove a credential").conditional();
    api.add(delete, |admin, request: ApiRequest| async move {
        admin.delete_credential(&request.author, request.id, request.condition).await
    })
}

fn workspaces(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let list =
        route("GET /api/workspaces", "list_workspaces", "Workspaces, with their readiness as last known").paged();
    api.add(list, |admin, request: WithQuery<_>| async move { admin.workspaces(request.query, request.paging).await })?;
    let get = route("GET /api/workspaces/{id}", "get_workspace", "One workspace, with its readiness");
    api.add(get, |admin, request: ApiRequest| async move { admin.workspace(&request.id).await })?;
    let put = route("PUT /api/workspaces/{id}", "put_workspace", "Create or replace a workspace and all its grants")
        .conditional();
    api.add(put, |admin, request: WithBody<WorkspaceSpec>| async move {
        admin.put_workspaces(&request.author, vec![(request.id.clone(), request.body)], request.condition).await?;
        admin.workspace(&request.id).await
    })?;
    let delete = route("DELETE /api/workspaces/{id}", "delete_workspace", "Remove a workspace").conditional();
    api.add(delete, |admin, request: ApiRequest| async move {
        admin.delete_workspace(&request.author, request.id, request.condition).await
    })?;

    let link = route(
        "POST /api/workspaces/{id}/connect-link",
        "mint_connect_link",
        "A short-lived link at which its user connects accounts",
    )
    .status_created()
    .conditional();
    api.add(link, |admin, request: WithBody<_>| async move {
        admin.create_connect_link(&request.author, request.id, request.body, request.condition, None).await
    })?;

    let get = route("GET /api/workspaces/{id}/grants/{grant}", "get_grant", "One grant, with its readiness");
    api.add(get, |admin, request: ApiRequest| async move { admin.grant(&request.id, &request.inner_id).await })?;
    let put =
        route("PUT /api/workspaces/{id}/grants/{grant}", "put_grant", "Create or replace one grant").conditional();
    api.add(put, |admin, request: WithBody<GrantSpec>| async move {
        admin
            .put_grant(&request.author, request.id.clone(), request.inner_id.clone(), request.body, request.condition)
            .await?;
        admin.grant(&request.id, &request.inner_id).await
    })?;
    let delete =
        route("DELETE /api/workspaces/{id}/grants/{grant}", "delete_grant", "Revoke a grant. Its account stays")
            .conditional();
    api.add(delete, |admin, request: ApiRequest| async move {
        admin.delete_grant(&request.author, request.id, request.inner_id, request.condition).await
    })
}

fn links(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let summary = "A short-lived link at which its user decides its approvals";
    let mint = route("POST /api/workspaces/{id}/approval-link", "mint_approval_link", summary);
    api.add(mint.status_created().conditional(), |admin, request: WithBody<_>| async move {
        admin.create_approval_link(&request.author, request.id, request.body, request.condition).await
    })?;
    let list = route("GET /api/workspaces/{id}/links", "list_links", "Its links that still work").paged();
    api.add(list, |admin, request: ApiRequest| async move { admin.links(request.id, request.paging).await })?;
    let all = route("DELETE /api/workspaces/{id}/links", "revoke_links", "Revoke all its connect and approval links");
    api.add(
        all,
        |admin, request: ApiRequest| async move { admin.revoke_links(&request.author, request.id, None).await },
    )?;
    let one = route("DELETE /api/workspaces/{id}/links/{link}", "revoke_link", "Revoke one link");
    api.add(one, |admin, request: ApiRequest| async move {
        admin.revoke_links(&request.author, request.id, Some(request.inner_id)).await
    })
}

fn actors(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let export = route("GET /api/actors/{actor}/export", "export_actor", "All that is held about an actor");
    api.add_raw::<Nothing, Nothing, ActorExport, _>(export, |admin, request| async move {
        admin.export_actor(request.id).await.map(|export| stream_json(move |out| export.write(out)))
    })?;
    let erase = route("DELETE /api/actors/{actor}", "erase_actor", "Erase an actor. It cannot be undone");
    api.add(erase, |admin, request: WithQuery<EraseQuery>| async move {
        admin.erase_actor(&request.author, request.id, request.query.vacuum.unwrap_or(true)).await
    })
}

fn commands(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let list = route("GET /api/commands", "list_commands", "Commands, the most recently active first").paged();
    api.add(list, |admin, request: WithQuery<ByWorkspace>| async move {
        admin.commands(request.query.workspace, request.paging).await
    })?;
    let start =
        route("POST /api/commands", "start_command", "Mint a call token; 204 if the workspace has nothing attached")
            .status_created();
    api.add(start, |admin, request: WithBody<_>| async move { admin.start_command(request.body).await })?;
    let get = route("GET /api/commands/{id}", "get_command", "A command's calls, and whether it wrote");
    api.add(get, |admin, request: WithQuery<_>| async move { admin.command(request.id, request.query).await })?;
    let revoke = route("DELETE /api/commands/{id}", "revoke_command", "Revoke a command's tokens");
    api.add(revoke, |admin, request: WithQuery<_>| async move {
        admin.revoke_command(&request.author, request.id, request.query).await
    })
}

fn approvals(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let list = route("GET /api/approvals", "list_approvals", "Approvals, oldest first").paged().also_allow(Approver);
    api.add(list, |admin, request: WithQuery<_>| async move { admin.approvals(request.query, request.paging).await })?;
    let get = route("GET /api/approvals/{id}", "get_approval", "One approval").also_allow(Approver);
    api.add(get, |admin, request: ApiRequest| async move { admin.approval(&request.id).await })?;
    let approve = route("POST /api/approvals/{id}/approve", "approve", "Let a held call through").also_allow(Approver);
    api.add(approve, |admin, request: WithBody<_>| async move {
        admin.decide_approval(&request.author, &request.id, true, request.body).await
    })?;
    let deny = route("POST /api/approvals/{id}/deny", "deny", "Refuse a held call").also_allow(Approver);
    api.add(deny, |admin, request: WithBody<_>| async move {
        admin.decide_approval(&request.author, &request.id, false, request.body).await
    })
}

fn suggestions(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let list = route("GET /api/suggestions", "list_suggestions", "Suggestions, oldest first").paged();
    api.add(
        list,
        |admin, request: WithQuery<_>| async move { admin.suggestions(request.query, request.paging).await },
    )?;
    let suggest = route("POST /api/suggestions", "suggest", "Suggest tools. This grants nothing")
        .status_created()
        .also_allow(Suggester);
    api.add(suggest, |admin, request: WithBody<_>| async move { admin.suggest(&request.author, request.body).await })?;
    let accept = route(
        "POST /api/suggestions/{id}/accept",
        "accept_suggestion",
        "Grant the suggested tools, or remove unused ones",
    );
    api.add(accept, |admin, request: ApiRequest| async move {
        admin.decide_suggestion(&request.author, &request.id, true, Default::default()).await
    })?;
    let dismiss = route("POST /api/suggestions/{id}/dismiss", "dismiss_suggestion", "Dismiss a suggestion");
    api.add(dismiss, |admin, request: ApiRequest| async move {
        admin.decide_suggestion(&request.author, &request.id, false, Default::default()).await
    })
}

fn history(api: &mut ApiBuilder) -> anyhow::Result<()> {
    let calls = route("GET /api/calls", "list_calls", "Records of calls").paged();
    api.add(calls, |admin, request: WithQuery<_>| async move { admin.calls(request.query, request.paging).await })?;
    let call = route("GET /api/calls/{id}", "get_call", "The record of one call");
    api.add(call, |admin, request: ApiRequest| async move { admin.call(request.id).await })?;
    let authority =
        route("GET /api/authority", "list_authority", "Each workspace, connector, tool and credential, now or then")
            .paged();
    api.add(
        authority,
        |admin, request: WithQuery<_>| async move { admin.authority(request.query, request.paging).await },
    )?;
    let changes =
        route("GET /api/changes", "list_changes", "Changes of authority and who made them, oldest first").paged();
    api.add(changes, |admin, request: WithQuery<ByWorkspace>| async move {
        admin.changes(request.query.workspace, request.paging).await
    })
}
