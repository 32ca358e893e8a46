//! Connecting an account: an admin's step on a grant, and `/connect`, where a link's holder does the same.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use sha2::{Digest, Sha256};

use super::grant::{Subject, no_account};
use super::page::{Frame, done, render};
use super::summary::Summary;
use super::text;
use super::visit::Visit;
use crate::admin::connect::SessionBody;
use crate::admin::credentials::{CredentialQuery, CredentialView};
use crate::admin::readiness::GrantStatus;
use crate::admin::{AdminError, CredentialBody, Paging, Precondition, Result};
use crate::connector::FieldType;
use crate::credential::{Nango, Verified};
use crate::model::host;
use crate::model::new_id;
use crate::model::text::hex;
use crate::model::workspace::GrantSpec;
use crate::policy::Grant;

/// Starts the reference of each credential that was typed in here.
const TYPED_IN: &str = "console";

struct Tile {
    grant: Arc<Grant>,
    status: GrantStatus,
    summary: Summary,
    by_nango: bool,
    /// Changes when its account or its readiness does.
    state: String,
}

/// What every tile on a page shares.
struct Place {
    /// Tells a form's handler the workspace, and the page to come back to.
    query: String,
    read_only: bool,
    /// A link's holder is shown no reference, and none of the operator's faults.
    by_link: bool,
}

#[derive(Template)]
#[template(path = "grant_connect.html")]
struct Step<'a> {
    frame: &'a Frame,
    subject: &'a Subject,
    tile: Tile,
    place: Place,
    account: Option<CredentialView>,
    others: Vec<String>,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct Alone {
    frame: Frame,
    csrf: String,
    tiles: Vec<Tile>,
    place: Place,
}

#[derive(Template)]
#[template(path = "connect_session.html")]
struct Started {
    frame: Frame,
    link: String,
    name: String,
}

pub(super) async fn step(visit: Visit) -> Result<Response> {
    let subject = &Subject::of_path(&visit).await?;
    let (grant, status) =
        (subject.saved()?.0.clone(), visit.admin.grant(&subject.workspace, subject.spec.id()).await?.status);
    let query = CredentialQuery { connector: Some(subject.connector.id.clone()), ..CredentialQuery::default() };
    let usable = visit.admin.credentials(query, Paging::all()).await?.items.into_iter();
    let usable = usable.filter(|credential| credential.actor.is_none() || credential.actor == subject.actor);
    let (mut own, others): (Vec<_>, Vec<_>) =
        usable.partition(|credential| Some(&*credential.reference) == subject.spec.reference());
    render(Step {
        frame: &visit.frame,
        subject,
        tile: Tile::new(&visit, grant, status),
        place: Place {
            query: format!("workspace={}&from=grant", subject.workspace),
            read_only: subject.read_only,
            by_link: false,
        },
        account: own.pop(),
        others: others.into_iter().map(|credential| credential.reference).collect(),
    })
}

pub(super) async fn alone(visit: Visit) -> Result<Response> {
    let id = workspace_of(&visit)?;
    let (view, compiled) = (visit.admin.workspace(&id).await?, visit.admin.find_workspace(&id)?);
    check_link(&visit).await?;
    let tiles = view
        .connectors
        .into_iter()
        .filter_map(|each| Some(Tile::new(&visit, compiled.grants.get(each.spec.id())?.clone(), each.status)));
    let place = Place { query: own_query(&visit), read_only: view.read_only, by_link: visit.linked.is_some() };
    render(Alone {
        frame: Frame { notice: visit.frame.notice, ..Frame::default() },
        csrf: visit.frame.csrf().into(),
        tiles: tiles.collect(),
        place,
    })
}

/// Answers with the hosted page's address, which the script opens in a popup.
pub(super) async fn start_session(visit: Visit) -> Result<Response> {
    let subject = subject_of_form(&visit).await?;
    let body = SessionBody { workspace: subject.workspace.clone(), connector: subject.spec.id().into() };
    let link =
        visit.admin.start_session(&visit.author, body).await.map_err(|error| discreet(&visit, error))?.connect_link;
    check_link(&visit).await?;
    // A `javascript:` address would run as this page.
    if !link.starts_with("https://") && !link.starts_with("http://") {
        return Err(AdminError::new(424, "nango_failed", "Nango gave no web address to open", "Check its settings."));
    }
    render(Started { frame: Frame::default(), link, name: subject.connector.name.clone() })
}

/// Always a new credential, so that one which other workspaces share is never overwritten from here.
pub(super) async fn save_key(visit: Visit) -> Result<Response> {
    let (subject, reference) = (subject_of_form(&visit).await?, new_id(TYPED_IN));
    let typed = |key: &String| Some((key.clone(), visit.fields.filled(&format!("field.{key}"))?));
    let body = CredentialBody {
        connector: subject.connector.id.clone(),
        actor: subject.actor.clone(),
        hosts: subject.spec.hosts.clone(),
        fields: subject.connector.auth.fields().iter().filter_map(|field| typed(&field.key)).collect(),
        ..CredentialBody::default()
    };
    if body.fields.is_empty() {
        return Err(AdminError::invalid("no field is filled in"));
    }
    let replaced = subject.saved()?.0.account().map(|account| account.reference.clone());
    let saved = visit
        .admin
        .put_credential_in_place_of(&visit.author, reference.clone(), body, Precondition::absent(), replaced)
        .await
        .map_err(|error| discreet(&visit, error))?;
    let bound = bind(&visit, &subject, Some(Some(reference.clone())), subject.etag.clone()).await;
    let left_over = if bound.is_ok() { subject.spec.reference() } else { Some(&*reference) };
    if let Some(left_over) = left_over.filter(|old| old.starts_with(&format!("{TYPED_IN}_")) && !is_in_use(&visit, old))
    {
        visit.admin.delete_credential(&visit.author, left_over.into(), Precondition::default()).await.ok();
    }
    bound.map_err(|error| discreet(&visit, error))?;
    let back = match visit.fields.text("from") {
        "grant" if visit.linked.is_none() => format!("{}/connect", subject.address()),
        _ => format!("/connect?{}", own_query(&visit)),
    };
    done(&back, if saved.verify == Some(Verified::Ok) { "verified" } else { "unverified" })
}

/// Puts a stored credential, or none, on the grant.
pub(super) async fn attach(visit: Visit) -> Result<Response> {
    let subject = Subject::of_path(&visit).await?;
    subject.saved()?;
    let credential =
        visit.fields.filled("credential").map_or(no_account(&subject.connector), |reference| Some(Some(reference)));
    bind(&visit, &subject, credential, visit.fields.text("etag").into()).await?;
    done(&format!("{}/connect", subject.address()), "attached")
}

pub(super) async fn verify(visit: Visit) -> Result<Response> {
    let subject = Subject::of_path(&visit).await?;
    let checked = visit.admin.verify_credential(subject.spec.reference().unwrap_or_default().into()).await?;
    done(
        &format!("{}/connect", subject.address()),
        if checked.verify == Some(Verified::Ok) { "verified" } else { "checked" },
    )
}

async fn bind(visit: &Visit, subject: &Subject, credential: Option<Option<String>>, etag: String) -> Result<()> {
    let (spec, unchanged) = (GrantSpec { credential, ..subject.spec.clone() }, Precondition::unchanged(&etag));
    visit.admin.put_grant(&visit.author, subject.workspace.clone(), subject.spec.id().into(), spec, unchanged).await
}

/// A link decides the workspace, whatever else the request says.
fn workspace_of(visit: &Visit) -> Result<String> {
    let id = visit.linked.as_ref().map(|workspace| workspace.id.clone()).or(visit.fields.filled("workspace"));
    let hint = "Open `/connect?workspace=ID`, or make a link on a workspace's page.";
    id.ok_or_else(|| AdminError::new(400, "bad_request", "this page is about one workspace, and none is named", hint))
}

/// After the workspace has been read. It may have changed hands since the visitor was let in, as while a form arrived.
async fn check_link(visit: &Visit) -> Result<()> {
    if visit.linked.is_some() { visit.admin.follow_link(visit.fields.text("link")).await.map(drop) } else { Ok(()) }
}

fn own_query(visit: &Visit) -> String {
    visit.fields.query(if visit.linked.is_some() { &["link"] } else { &["workspace"] })
}

async fn subject_of_form(visit: &Visit) -> Result<Subject> {
    if let Some(workspace) = &visit.linked {
        visit.console.connects_by_link.admit((workspace.id.clone(), workspace.life.number()))?;
    }
    let subject = Subject::load(visit, &workspace_of(visit)?, visit.fields.text("grant")).await?;
    check_link(visit).await?;
    subject.saved()?;
    if subject.read_only { Err(AdminError::in_file("workspace", &subject.workspace)) } else { Ok(subject) }
}

fn is_in_use(visit: &Visit, reference: &str) -> bool {
    let workspaces = &visit.admin.registry.current().snapshot.authority.workspaces;
    workspaces
        .values()
        .flat_map(|workspace| &workspace.spec.connectors)
        .any(|grant| grant.reference() == Some(reference))
}

/// A link's holder hears only of what they can mend themselves.
fn discreet(visit: &Visit, error: AdminError) -> AdminError {
    if visit.linked.is_none() || error.status == 422 {
        return error;
    }
    tracing::warn!(error = error.message, "an account could not be connected through a link");
    AdminError::new(
        error.status,
        error.code,
        "the account cannot be connected just now",
        "Try again, or tell whoever sent you here.",
    )
}

impl Tile {
    fn new(visit: &Visit, grant: Arc<Grant>, status: GrantStatus) -> Self {
        let (generation, summary, connector) = (visit.admin.registry.current(), Summary::of(&grant), &grant.connector);
        let by_nango = !connector.is_open()
            && connector.auth.needs_credential()
            && Nango::new(&generation.access).is_ok()
            && Nango::integration_for(&generation.snapshot.config, &grant).is_some();
        let digest = Sha256::digest(format!("{:?} {}", grant.spec.reference(), status.status.shape()));
        Self { state: hex(&digest[..6]), grant, status, summary, by_nango }
    }

    fn hosts(&self) -> String {
        host::list(self.grant.hosts())
    }
}
