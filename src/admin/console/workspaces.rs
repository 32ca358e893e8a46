//! The pages for workspaces, their suggestions, and the connector catalogue.

use askama::Template;
use axum::response::Response;

use super::grant_summary::GrantSummary;
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::suggestion_card::SuggestionCard;
use super::{field_errors, text, workspace_form};
use crate::admin::connect_link::{ConnectLink, ConnectLinkBody};
use crate::admin::suggestions::SuggestionQuery;
use crate::admin::workspaces::{GrantView, WorkspaceView};
use crate::admin::{AdminError, Paging, Precondition, Result};
use crate::connector::Connector;
use crate::model::suggestion::SuggestionState;
use crate::model::workspace::{Allow, WorkspaceSpec};

const WORKSPACES_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "workspaces.html")]
struct WorkspaceListPage<'a> {
    layout: &'a Layout,
    workspaces: Vec<WorkspaceView>,
    find: &'a str,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "workspace.html")]
struct WorkspacePage<'a> {
    layout: &'a Layout,
    workspace: &'a WorkspaceView,
    grants: Vec<(&'a GrantView, GrantSummary)>,
    offers: Vec<SuggestionCard>,
    allow: Vec<String>,
    allow_lines: String,
    link: Option<ConnectLink>,
}

#[derive(Template)]
#[template(path = "catalogue.html")]
struct CataloguePage<'a> {
    layout: &'a Layout,
    workspace: &'a str,
    /// Each connector, with the id that a new grant of it would get.
    connectors: Vec<(&'a Connector, String)>,
}

pub(super) async fn list(context: RequestContext) -> Result<Response> {
    let (find, generation) = (context.fields.text("find"), context.admin.registry.current());
    let wanted = find.trim().to_lowercase();
    let paging = Paging { limit: WORKSPACES_PER_PAGE, after: context.fields.text("after").into() };
    let found = paging.rest_of(&generation.snapshot.authority.workspaces).filter(|each| {
        [Some(&each.id), each.spec.actor.as_ref()]
            .into_iter()
            .flatten()
            .any(|text| text.to_lowercase().contains(&wanted))
    });
    let (page, mut workspaces) =
        (paging.page_from_sorted(found.map(|each| (each.id.clone(), each.clone()))), Vec::new());
    for workspace in page.items {
        workspaces.push(context.admin.workspace_view(workspace).await?);
    }
    render(WorkspaceListPage { layout: &context.layout, workspaces, find, next: page.next })
}

pub(super) async fn create(context: RequestContext) -> Result<Response> {
    let id = context.fields.non_empty("id").unwrap_or_default();
    let (actor, goal) = (context.fields.non_empty("actor"), context.fields.non_empty("goal"));
    let spec = WorkspaceSpec { actor, goal, allow: vec![], connectors: vec![], sandbox: Default::default() };
    let new = Precondition::absent();
    context.admin.put_workspaces(&context.author, vec![(id.clone(), spec)], new).await?;
    redirect_with_notice(&format!("/workspaces/{id}"), "created")
}

pub(super) async fn show(context: RequestContext) -> Result<Response> {
    render_workspace(&context, None).await
}

pub(super) async fn mint_link(context: RequestContext) -> Result<Response> {
    let (id, origin) = (context.path_params[0].clone(), Some(context.origin.clone()));
    let body = ConnectLinkBody { asked_by: context.fields.non_empty("asked_by"), ..ConnectLinkBody::default() };
    render_workspace(
        &context,
        Some(context.admin.create_connect_link(&context.author, id, body, Precondition::default(), origin).await?),
    )
    .await
}

pub(super) async fn revoke_links(context: RequestContext) -> Result<Response> {
    context.admin.revoke_links(&context.author, context.path_params[0].clone(), None).await?;
    redirect_with_notice(&format!("/workspaces/{}", context.path_params[0]), "links-revoked")
}

async fn render_workspace(context: &RequestContext, link: Option<ConnectLink>) -> Result<Response> {
    let (workspace, compiled) = (
        context.admin.workspace(&context.path_params[0]).await?,
        context.admin.find_workspace(&context.path_params[0])?,
    );
    let open = SuggestionQuery { workspace: Some(workspace.id.clone()), state: Some(SuggestionState::Open) };
    let (suggestions, generation) =
        (context.admin.suggestions(open, Paging::all()).await?.items, context.admin.registry.current());
    let offer = |suggestion| SuggestionCard::new(&generation.snapshot, &compiled, suggestion);
    let mut offers: Vec<_> = suggestions.into_iter().map(offer).collect();
    offers.sort_by_key(|offer| (offer.removes(), offer.is_mutating()));
    let summary = |view: &GrantView| match compiled.grants.get(view.spec.id()) {
        Some(grant) => GrantSummary::of(grant),
        None => GrantSummary { name: view.spec.connector.clone(), ..GrantSummary::default() },
    };
    let grants = workspace.connectors.iter().map(|view| (view, summary(view))).collect();
    let allow = workspace.allow.iter().map(Allow::to_string).collect();
    let allow_lines = Vec::from_iter(workspace.allow.iter().map(workspace_form::allow_line)).join("\n");
    render(WorkspacePage { layout: &context.layout, workspace: &workspace, grants, offers, allow, allow_lines, link })
}

pub(super) async fn edit(context: RequestContext) -> Result<Response> {
    let workspace = context.admin.find_workspace(&context.path_params[0])?;
    let spec = workspace_form::parse(&context.fields, &workspace.spec)?;
    context
        .admin
        .put_workspaces(&context.author, vec![(workspace.id.clone(), spec)], context.etag_precondition())
        .await
        .map_err(|error| field_errors::in_workspace(error, &workspace.spec))?;
    redirect_with_notice(&format!("/workspaces/{}", workspace.id), "edited")
}

pub(super) async fn delete(context: RequestContext) -> Result<Response> {
    context
        .admin
        .delete_workspace(&context.author, context.path_params[0].clone(), context.etag_precondition())
        .await?;
    redirect_with_notice("/workspaces", "deleted")
}

pub(super) async fn decide_suggestion(context: RequestContext) -> Result<Response> {
    let (accept, notice) = match context.fields.text("decision") {
        "accept" => (true, "accepted"),
        "dismiss" => (false, "dismissed"),
        _ => return Err(AdminError::invalid("`decision` must be `accept` or `dismiss`")),
    };
    // The card says what accepting does to the workspace as it was shown.
    let shown = if context.fields.has("etag") { context.etag_precondition() } else { Precondition::default() };
    let suggestion = context.admin.decide_suggestion(&context.author, &context.path_params[0], accept, shown).await?;
    redirect_with_notice(&format!("/workspaces/{}", suggestion.workspace), notice)
}

pub(super) async fn catalogue(context: RequestContext) -> Result<Response> {
    let (workspace, generation) =
        (context.admin.find_workspace(&context.path_params[0])?, context.admin.registry.current());
    let free_id = |connector: &str| {
        let mut ids = std::iter::once(connector.to_string()).chain((2..).map(|number| format!("{connector}-{number}")));
        ids.find(|id| workspace.spec.connectors.iter().all(|grant| grant.id() != id)).unwrap_or_default()
    };
    let mut connectors: Vec<_> =
        generation.snapshot.authority.connectors.values().map(|each| (&**each, free_id(&each.id))).collect();
    connectors.sort_by_key(|(connector, _)| (connector.takes_hosts_from_grant(), connector.name.to_lowercase()));
    render(CataloguePage { layout: &context.layout, workspace: &workspace.id, connectors })
}
