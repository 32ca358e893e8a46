//! The pages for connecting an account: a grant's Connection tab for admins, and `/connect` for a link's holder.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use sha2::{Digest, Sha256};

use super::grant_context::{GrantContext, unconnected_credential};
use super::grant_summary::GrantSummary;
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::text;
use crate::admin::connect_session::SessionBody;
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

/// The prefix of the reference of each credential that was entered in the console.
const CONSOLE_CREDENTIAL_PREFIX: &str = "console";

struct ConnectTile {
    grant: Arc<Grant>,
    status: GrantStatus,
    summary: GrantSummary,
    by_nango: bool,
    /// A digest of the grant's account and readiness. `console.js` polls it to detect a finished connection.
    state: String,
}

/// What every tile on a page shares.
struct TileContext {
    /// Tells a form's handler the workspace, and the page to come back to.
    query: String,
    read_only: bool,
    /// A link's holder is not shown credential references, or errors that are meant for the operator.
    by_link: bool,
}

#[derive(Template)]
#[template(path = "grant_connect.html")]
struct ConnectionTab<'a> {
    layout: &'a Layout,
    subject: &'a GrantContext,
    tile: ConnectTile,
    tile_context: TileContext,
    account: Option<CredentialView>,
    others: Vec<String>,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct ConnectPage {
    layout: Layout,
    csrf: String,
    tiles: Vec<ConnectTile>,
    tile_context: TileContext,
}

#[derive(Template)]
#[template(path = "connect_session.html")]
struct SessionStartedPage {
    layout: Layout,
    link: String,
    name: String,
}

pub(super) async fn connection_tab(context: RequestContext) -> Result<Response> {
    let subject = &GrantContext::from_path(&context).await?;
    let (grant, status) =
        (subject.saved()?.0.clone(), context.admin.grant(&subject.workspace, subject.spec.id()).await?.status);
    let query = CredentialQuery { connector: Some(subject.connector.id.clone()), ..CredentialQuery::default() };
    let usable = context.admin.credentials(query, Paging::all()).await?.items.into_iter();
    let usable = usable.filter(|credential| credential.actor.is_none() || credential.actor == subject.actor);
    let (mut own, others): (Vec<_>, Vec<_>) =
        usable.partition(|credential| Some(&*credential.reference) == subject.spec.reference());
    render(ConnectionTab {
        layout: &context.layout,
        subject,
        tile: ConnectTile::new(&context, grant, status),
        tile_context: TileContext {
            query: format!("workspace={}&from=grant", subject.workspace),
            read_only: subject.read_only,
            by_link: false,
        },
        account: own.pop(),
        others: others.into_iter().map(|credential| credential.reference).collect(),
    })
}

pub(super) async fn connect_page(context: RequestContext) -> Result<Response> {
    let id = requested_workspace(&context)?;
    let (view, compiled) = (context.admin.workspace(&id).await?, context.admin.find_workspace(&id)?);
    revalidate_link(&context).await?;
    let tiles = view
        .connectors
        .into_iter()
        .filter_map(|each| Some(ConnectTile::new(&context, compiled.grants.get(each.spec.id())?.clone(), each.status)));
    let tile_context = TileContext {
        query: workspace_query(&context),
        read_only: view.read_only,
        by_link: context.link_workspace.is_some(),
    };
    render(ConnectPage {
        layout: Layout { notice: context.layout.notice, ..Layout::default() },
        csrf: context.layout.csrf().into(),
        tiles: tiles.collect(),
        tile_context,
    })
}

/// Responds with the URL of Nango's hosted page, which `console.js` opens in a popup.
pub(super) async fn start_session(context: RequestContext) -> Result<Response> {
    let subject = grant_from_form(&context).await?;
    let body = SessionBody { workspace: subject.workspace.clone(), connector: subject.spec.id().into() };
    let link = context
        .admin
        .start_connect_session(&context.author, body)
        .await
        .map_err(|error| redact_error(&context, error))?
        .connect_link;
    revalidate_link(&context).await?;
    // A `javascript:` URL would run with the console's origin.
    if !link.starts_with("https://") && !link.starts_with("http://") {
        return Err(AdminError::new(424, "nango_failed", "Nango gave no web address to open", "Check its settings."));
    }
    render(SessionStartedPage { layout: Layout::default(), link, name: subject.connector.name.clone() })
}

/// Always creates a new credential, so that one that other workspaces share is never overwritten from here.
pub(super) async fn save_key(context: RequestContext) -> Result<Response> {
    let (subject, reference) = (grant_from_form(&context).await?, new_id(CONSOLE_CREDENTIAL_PREFIX));
    let typed = |key: &String| Some((key.clone(), context.fields.non_empty(&format!("field.{key}"))?));
    let body = CredentialBody {
        connector: subject.connector.id.clone(),
        actor: subject.actor.clone(),
        hosts: subject.spec.hosts.clone(),
        fields: subject.connector.auth.fields().iter().filter_map(|field| typed(&field.key)).collect(),
        trust_host: context.link_workspace.is_none(),
        ..CredentialBody::default()
    };
    if body.fields.is_empty() {
        return Err(AdminError::invalid("no field is filled in"));
    }
    let replaced = subject.saved()?.0.account().map(|account| account.reference.clone());
    let saved = context
        .admin
        .put_credential_replacing(&context.author, reference.clone(), body, Precondition::absent(), replaced)
        .await
        .map_err(|error| redact_error(&context, error))?;
    let bound = set_grant_credential(&context, &subject, Some(Some(reference.clone())), subject.etag.clone()).await;
    let left_over = if bound.is_ok() { subject.spec.reference() } else { Some(&*reference) };
    if let Some(left_over) =
        left_over.filter(|old| old.starts_with(&format!("{CONSOLE_CREDENTIAL_PREFIX}_")) && !is_in_use(&context, old))
    {
        context.admin.delete_credential(&context.author, left_over.into(), Precondition::default()).await.ok();
    }
    bound.map_err(|error| redact_error(&context, error))?;
    let back = match context.fields.text("from") {
        "grant" if context.link_workspace.is_none() => format!("{}/connect", subject.url_path()),
        _ => format!("/connect?{}", workspace_query(&context)),
    };
    redirect_with_notice(&back, if saved.verify == Some(Verified::Ok) { "verified" } else { "unverified" })
}

/// Attaches a stored credential to the grant, or detaches the current one.
pub(super) async fn attach(context: RequestContext) -> Result<Response> {
    let subject = GrantContext::from_path(&context).await?;
    subject.saved()?;
    let credential = context
        .fields
        .non_empty("credential")
        .map_or(unconnected_credential(&subject.connector), |reference| Some(Some(reference)));
    set_grant_credential(&context, &subject, credential, context.fields.text("etag").into()).await?;
    redirect_with_notice(&format!("{}/connect", subject.url_path()), "attached")
}

pub(super) async fn verify(context: RequestContext) -> Result<Response> {
    let subject = GrantContext::from_path(&context).await?;
    let checked = context.admin.verify_credential(subject.spec.reference().unwrap_or_default().into()).await?;
    redirect_with_notice(
        &format!("{}/connect", subject.url_path()),
        if checked.verify == Some(Verified::Ok) { "verified" } else { "checked" },
    )
}

async fn set_grant_credential(
    context: &RequestContext,
    subject: &GrantContext,
    credential: Option<Option<String>>,
    etag: String,
) -> Result<()> {
    let (spec, unchanged) = (GrantSpec { credential, ..subject.spec.clone() }, Precondition::unchanged(&etag));
    context.admin.put_grant(&context.author, subject.workspace.clone(), subject.spec.id().into(), spec, unchanged).await
}

/// A link decides the workspace, whatever else the request says.
fn requested_workspace(context: &RequestContext) -> Result<String> {
    let id =
        context.link_workspace.as_ref().map(|workspace| workspace.id.clone()).or(context.fields.non_empty("workspace"));
    let hint = "Open `/connect?workspace=ID`, or make a link on a workspace's page.";
    id.ok_or_else(|| AdminError::new(400, "bad_request", "this page is about one workspace, and none is named", hint))
}

/// Call this after reading the workspace. Its owner may have changed since the request was authorized, for example
/// while the form body was arriving.
async fn revalidate_link(context: &RequestContext) -> Result<()> {
    if context.link_workspace.is_some() {
        context.admin.verify_link(context.fields.text("link")).await.map(drop)
    } else {
        Ok(())
    }
}

fn workspace_query(context: &RequestContext) -> String {
    context.fields.to_query_string(if context.link_workspace.is_some() { &["link"] } else { &["workspace"] })
}

async fn grant_from_form(context: &RequestContext) -> Result<GrantContext> {
    if let Some(workspace) = &context.link_workspace {
        context.console.connects_by_link.count_attempt((workspace.id.clone(), workspace.incarnation.number()))?;
    }
    let subject = GrantContext::load(context, &requested_workspace(context)?, context.fields.text("grant")).await?;
    revalidate_link(context).await?;
    subject.saved()?;
    if subject.read_only { Err(AdminError::defined_in_file("workspace", &subject.workspace)) } else { Ok(subject) }
}

fn is_in_use(context: &RequestContext, reference: &str) -> bool {
    let workspaces = &context.admin.registry.current().snapshot.authority.workspaces;
    workspaces
        .values()
        .flat_map(|workspace| &workspace.spec.connectors)
        .any(|grant| grant.reference() == Some(reference))
}

/// Shows a link's holder only the errors that they can fix. Others are logged and replaced with a generic message.
fn redact_error(context: &RequestContext, error: AdminError) -> AdminError {
    if context.link_workspace.is_none() || error.status == 422 {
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

impl ConnectTile {
    fn new(context: &RequestContext, grant: Arc<Grant>, status: GrantStatus) -> Self {
        let (generation, summary, connector) =
            (context.admin.registry.current(), GrantSummary::of(&grant), &grant.connector);
        let by_nango = generation.snapshot.has_provider_accounts(&connector.id)
            && Nango::new(&generation.access).is_ok()
            && Nango::integration_for(&generation.snapshot.config, &grant).is_some();
        let digest = Sha256::digest(format!("{:?} {}", grant.spec.reference(), status.status.css_class()));
        Self { state: hex(&digest[..6]), grant, status, summary, by_nango }
    }

    fn hosts(&self) -> String {
        host::list(self.grant.hosts())
    }
}
