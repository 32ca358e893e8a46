//! Workspaces, their suggestions, and the catalogue.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;

use super::page::{Frame, done, render};
use super::summary::Summary;
use super::text;
use super::visit::Visit;
use crate::admin::connect_link::{ConnectLink, ConnectLinkBody};
use crate::admin::suggestions::SuggestionQuery;
use crate::admin::workspaces::{GrantView, WorkspaceView};
use crate::admin::{AdminError, Paging, Precondition, Result};
use crate::connector::{Connector, Tool};
use crate::model::suggestion::{Suggestion, SuggestionSource, SuggestionState};
use crate::model::workspace::{Allow, WorkspaceSpec};

const WORKSPACES_A_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "workspaces.html")]
struct List<'a> {
    frame: &'a Frame,
    workspaces: Vec<WorkspaceView>,
    find: &'a str,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "workspace.html")]
struct Overview<'a> {
    frame: &'a Frame,
    workspace: &'a WorkspaceView,
    grants: Vec<(&'a GrantView, Summary)>,
    offers: Vec<Offer>,
    allow: Vec<String>,
    link: Option<ConnectLink>,
}

struct Offer {
    suggestion: Suggestion,
    connector_name: String,
    tools: Vec<Arc<Tool>>,
}

#[derive(Template)]
#[template(path = "catalogue.html")]
struct Catalogue<'a> {
    frame: &'a Frame,
    workspace: &'a str,
    /// Each with the id that a new grant of it would get.
    connectors: Vec<(&'a Connector, String)>,
}

pub(super) async fn list(visit: Visit) -> Result<Response> {
    let (find, generation) = (visit.fields.text("find"), visit.admin.registry.current());
    let wanted = find.trim().to_lowercase();
    let found = generation.snapshot.authority.workspaces.values().filter(|each| {
        [Some(&each.id), each.spec.actor.as_ref()]
            .into_iter()
            .flatten()
            .any(|text| text.to_lowercase().contains(&wanted))
    });
    let paging = Paging { limit: WORKSPACES_A_PAGE, after: visit.fields.text("after").into() };
    let (page, mut workspaces) = (paging.by_name(found.map(|each| (each.id.clone(), each.clone()))), Vec::new());
    for workspace in page.items {
        workspaces.push(visit.admin.view_of(workspace).await?);
    }
    render(List { frame: &visit.frame, workspaces, find, next: page.next })
}

pub(super) async fn create(visit: Visit) -> Result<Response> {
    let id = visit.fields.filled("id").unwrap_or_default();
    let (actor, goal) = (visit.fields.filled("actor"), visit.fields.filled("goal"));
    let spec = WorkspaceSpec { actor, goal, allow: vec![], connectors: vec![] };
    let new = Precondition::absent();
    visit.admin.put_workspaces(&visit.author, vec![(id.clone(), spec)], new).await?;
    done(&format!("/workspaces/{id}"), "created")
}

pub(super) async fn show(visit: Visit) -> Result<Response> {
    overview(&visit, None).await
}

pub(super) async fn mint_link(visit: Visit) -> Result<Response> {
    let (id, origin) = (visit.ids[0].clone(), Some(visit.origin.clone()));
    overview(
        &visit,
        Some(
            visit
                .admin
                .connect_link(&visit.author, id, ConnectLinkBody::default(), Precondition::default(), origin)
                .await?,
        ),
    )
    .await
}

async fn overview(visit: &Visit, link: Option<ConnectLink>) -> Result<Response> {
    let (workspace, compiled) =
        (visit.admin.workspace(&visit.ids[0]).await?, visit.admin.find_workspace(&visit.ids[0])?);
    let open = SuggestionQuery { workspace: Some(workspace.id.clone()), state: Some(SuggestionState::Open) };
    let (suggestions, generation) =
        (visit.admin.suggestions(open, Paging::all()).await?.items, visit.admin.registry.current());
    let offer = |suggestion: Suggestion| {
        let connector = generation.snapshot.authority.connectors.get(&suggestion.connector);
        let tools = suggestion.tools.iter().filter_map(|name| connector?.tools.get(name).cloned()).collect();
        Offer {
            connector_name: connector.map_or(&suggestion.connector, |found| &found.name).clone(),
            tools,
            suggestion,
        }
    };
    let mut offers: Vec<_> = suggestions.into_iter().map(offer).collect();
    offers.sort_by_key(|offer| (offer.removes(), offer.is_mutating()));
    let summary = |view: &GrantView| match compiled.grants.get(view.spec.id()) {
        Some(grant) => Summary::of(grant),
        None => Summary { name: view.spec.connector.clone(), ..Summary::default() },
    };
    let grants = workspace.connectors.iter().map(|view| (view, summary(view))).collect();
    let allow = workspace.allow.iter().map(Allow::to_string).collect();
    render(Overview { frame: &visit.frame, workspace: &workspace, grants, offers, allow, link })
}

pub(super) async fn set_goal(visit: Visit) -> Result<Response> {
    let workspace = visit.admin.find_workspace(&visit.ids[0])?;
    let spec = WorkspaceSpec { goal: visit.fields.filled("goal"), ..workspace.spec.clone() };
    visit.admin.put_workspaces(&visit.author, vec![(workspace.id.clone(), spec)], visit.unchanged()).await?;
    done(&format!("/workspaces/{}", workspace.id), "goal")
}

pub(super) async fn delete(visit: Visit) -> Result<Response> {
    visit.admin.delete_workspace(&visit.author, visit.ids[0].clone(), visit.unchanged()).await?;
    done("/workspaces", "deleted")
}

pub(super) async fn decide_suggestion(visit: Visit) -> Result<Response> {
    let (accept, notice) = match visit.fields.text("decision") {
        "accept" => (true, "accepted"),
        "dismiss" => (false, "dismissed"),
        _ => return Err(AdminError::invalid("a suggestion is accepted or dismissed")),
    };
    let suggestion = visit.admin.decide_suggestion(&visit.author, &visit.ids[0], accept).await?;
    done(&format!("/workspaces/{}", suggestion.workspace), notice)
}

pub(super) async fn catalogue(visit: Visit) -> Result<Response> {
    let (workspace, generation) = (visit.admin.find_workspace(&visit.ids[0])?, visit.admin.registry.current());
    let free_id = |connector: &str| {
        let mut ids = std::iter::once(connector.to_string()).chain((2..).map(|number| format!("{connector}-{number}")));
        ids.find(|id| workspace.spec.connectors.iter().all(|grant| grant.id() != id)).unwrap_or_default()
    };
    let mut connectors: Vec<_> =
        generation.snapshot.authority.connectors.values().map(|each| (&**each, free_id(&each.id))).collect();
    connectors.sort_by_key(|(connector, _)| (connector.is_open(), connector.name.to_lowercase()));
    render(Catalogue { frame: &visit.frame, workspace: &workspace.id, connectors })
}

impl Offer {
    fn removes(&self) -> bool {
        self.suggestion.source == SuggestionSource::Unused
    }

    fn is_mutating(&self) -> bool {
        self.tools.iter().any(|tool| tool.kind.is_mutating()) || !self.undeclared().is_empty()
    }

    /// An MCP server may drop a tool and list it again, so accepting grants these too.
    fn undeclared(&self) -> Vec<&String> {
        self.suggestion.tools.iter().filter(|name| self.tools.iter().all(|tool| tool.name != **name)).collect()
    }

    fn origin(&self) -> String {
        match self.suggestion.source {
            SuggestionSource::Goal => "From the goal".into(),
            SuggestionSource::Refusal => "From a refused call".into(),
            SuggestionSource::Unused => "Unused".into(),
            SuggestionSource::Api => format!("From {}, through the API", self.suggestion.suggested_by),
        }
    }
}
