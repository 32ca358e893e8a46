//! The pages for connecting an account: a grant's Connection tab for admins, and `/connect` for a link's holder.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use sha2::{Digest, Sha256};

use super::accounts::check_notice;
use super::grant_context::{GrantContext, unconnected_credential};
use super::grant_summary::GrantSummary;
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::text;
use crate::admin::connect_link::{asker_of, return_url_of};
use crate::admin::connect_session::SessionBody;
use crate::admin::connecting::{ConnectTarget, GRANT_CHANGED, has_unknown_owner, terms_changed, terms_digest};
use crate::admin::credentials::CredentialView;
use crate::admin::readiness::GrantStatus;
use crate::admin::{AdminError, CredentialBody, Result};
use crate::connector::{AuthScheme, Connector, FieldType};
use crate::credential::{Nango, Verified};
use crate::model::host;
use crate::model::text::hex;
use crate::model::workspace::GrantSpec;
use crate::policy::{Account, Grant, Workspace};

struct ConnectTile {
    grant: Arc<Grant>,
    status: GrantStatus,
    account: Option<CredentialView>,
    summary: GrantSummary,
    by_oauth: bool,
    by_nango: bool,
    by_key: bool,
    /// A digest of the grant's account. `console.js` polls it to detect a finished connection.
    state: String,
    /// Its forms send this back, so that nobody connects an account to more than they were shown.
    terms: String,
}

/// What every tile on a page shares.
struct TileContext {
    /// Tells a form's handler the workspace, and the page to come back to.
    query: String,
    read_only: bool,
    /// A link's holder is not shown credential references, or errors that are meant for the operator.
    by_link: bool,
    asker: String,
    workspace: Arc<Workspace>,
}

#[derive(Template)]
#[template(path = "grant_connect.html")]
struct ConnectionTab<'a> {
    layout: &'a Layout,
    subject: &'a GrantContext,
    tile: ConnectTile,
    tile_context: TileContext,
    others: Vec<String>,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct ConnectPage {
    layout: Layout,
    csrf: String,
    tiles: Vec<ConnectTile>,
    tile_context: TileContext,
    return_url: Option<String>,
}

#[derive(Template)]
#[template(path = "connect_session.html")]
pub(super) struct SessionStartedPage {
    pub layout: Layout,
    pub link: String,
    pub name: String,
}

pub(super) async fn connection_tab(context: RequestContext) -> Result<Response> {
    let subject = &GrantContext::from_path(&context).await?;
    let (grant, status) =
        (subject.saved()?.0.clone(), context.admin.grant(&subject.workspace, subject.spec.id()).await?.status);
    let (workspace, generation) = (context.admin.find_workspace(&subject.workspace)?, context.admin.registry.current());
    let others = generation.snapshot.authority.accounts.values().filter(|account| {
        account.connector.id == subject.connector.id
            && Some(&*account.reference) != subject.spec.reference()
            && account.is_open_to(&workspace.id, &workspace.incarnation, subject.actor.as_deref())
            && account.first_foreign_host(&subject.spec).is_none()
            && !has_unknown_owner(account)
    });
    let mut others = Vec::from_iter(others.map(|account| account.reference.clone()));
    others.sort();
    let tile = ConnectTile::load(&context, grant, status).await?;
    render(ConnectionTab {
        layout: &context.layout,
        subject,
        tile,
        tile_context: TileContext {
            query: format!("workspace={}&from=grant", subject.workspace),
            read_only: subject.read_only,
            by_link: false,
            asker: asker(&context),
            workspace,
        },
        others,
    })
}

pub(super) async fn connect_page(context: RequestContext) -> Result<Response> {
    let id = requested_workspace(&context)?;
    let (view, compiled) = (context.admin.workspace(&id).await?, context.admin.find_workspace(&id)?);
    let mut tiles = Vec::new();
    for each in view.connectors {
        if let Some(grant) = compiled.grants.get(each.spec.id()) {
            tiles.push(ConnectTile::load(&context, grant.clone(), each.status).await?);
        }
    }
    revalidate_link(&context).await?;
    let tile_context = TileContext {
        query: workspace_query(&context),
        read_only: view.read_only,
        by_link: context.link_workspace.is_some(),
        asker: asker(&context),
        workspace: compiled,
    };
    render(ConnectPage {
        layout: Layout { notice: context.layout.notice, ..Layout::default() },
        csrf: context.layout.csrf().into(),
        tiles,
        return_url: link_of(&context).and_then(|token| return_url_of(&token)),
        tile_context,
    })
}

fn asker(context: &RequestContext) -> String {
    match link_of(context) {
        Some(token) => asker_of(&token).unwrap_or_else(|| {
            format!("The operator of {}", context.origin.split_once("://").map_or("this gateway", |(_, host)| host))
        }),
        None => context.author.by.clone(),
    }
}

/// Responds with the URL of Nango's hosted page, which `console.js` opens in a popup.
pub(super) async fn start_session(context: RequestContext) -> Result<Response> {
    let (subject, target) = grant_from_form(&context).await?;
    let body = SessionBody { workspace: subject.workspace.clone(), connector: subject.spec.id().into() };
    let link = context
        .admin
        .start_connect_session(&context.author, link_of(&context), target.terms, body)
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

pub(super) async fn save_key(context: RequestContext) -> Result<Response> {
    let (subject, target) = grant_from_form(&context).await?;
    if !takes_key(&context, &subject.connector) {
        return Err(AdminError::invalid("this account is not connected with a key"));
    }
    let typed = |key: &String| Some((key.clone(), context.fields.non_empty(&format!("field.{key}"))?));
    let body = CredentialBody {
        hosts: subject.spec.hosts.clone(),
        fields: subject.connector.auth.fields().iter().filter_map(|field| typed(&field.key)).collect(),
        trust_host: context.link_workspace.is_none(),
        ..CredentialBody::default()
    };
    if body.fields.is_empty() {
        return Err(AdminError::invalid("no field is filled in"));
    }
    let (link, abandoned) = (link_of(&context), context.abandoned.clone());
    let connected = context.admin.connect_account(&context.author, link, target, body, abandoned).await;
    let verified = connected.map_err(|error| redact_error(&context, error))?;
    redirect_with_notice(
        &page_to_return_to(&context, &subject),
        match verified {
            Verified::Ok => "verified",
            Verified::Undeclared => "stored",
            _ => "unverified",
        },
    )
}

/// A link's holder is never asked for a client secret or a refresh token.
fn takes_key(context: &RequestContext, connector: &Connector) -> bool {
    let is_for_operator = connector.auth.declared.takes_client_secrets();
    !connector.auth.fields().is_empty() && (context.link_workspace.is_none() || !is_for_operator)
}

pub(super) fn page_to_return_to(context: &RequestContext, subject: &GrantContext) -> String {
    match context.fields.text("from") {
        "grant" if context.link_workspace.is_none() => format!("{}/connect", subject.url_path()),
        _ => format!("/connect?{}", workspace_query(context)),
    }
}

/// Attaches a stored credential to the grant, or detaches the current one. Calling with no key is a choice of its own.
pub(super) async fn attach(context: RequestContext) -> Result<Response> {
    let subject = GrantContext::from_path(&context).await?;
    subject.saved()?;
    let credential = match context.fields.non_empty("credential") {
        Some(reference) => Some(Some(reference)),
        None if context.fields.has("keyless") => None,
        None => unconnected_credential(&subject.connector),
    };
    let (id, spec) = (subject.spec.id().into(), GrantSpec { credential, ..subject.spec.clone() });
    context.admin.put_grant(&context.author, subject.workspace.clone(), id, spec, context.etag_precondition()).await?;
    redirect_with_notice(&format!("{}/connect", subject.url_path()), "attached")
}

pub(super) async fn verify(context: RequestContext) -> Result<Response> {
    let subject = GrantContext::from_path(&context).await?;
    let checked = context.admin.verify_credential(subject.spec.reference().unwrap_or_default().into()).await?;
    redirect_with_notice(&format!("{}/connect", subject.url_path()), check_notice(&checked))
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

/// The token of the link by which the request was authorized.
pub(super) fn link_of(context: &RequestContext) -> Option<String> {
    context.link_workspace.as_ref().map(|_| context.fields.text("link").into())
}

fn workspace_query(context: &RequestContext) -> String {
    context.fields.to_query_string(if context.link_workspace.is_some() { &["link"] } else { &["workspace"] })
}

pub(super) async fn grant_from_form(context: &RequestContext) -> Result<(GrantContext, ConnectTarget)> {
    if let Some(workspace) = &context.link_workspace {
        context.console.connects_by_link.count_attempt((workspace.id.clone(), workspace.incarnation.number()))?;
    }
    let workspace = context.admin.find_workspace(&requested_workspace(context)?)?;
    let subject = GrantContext::load(context, &workspace.id, context.fields.text("grant")).await?;
    revalidate_link(context).await?;
    let target = ConnectTarget::new(&context.admin.registry.current().snapshot, &workspace, &subject.saved()?.0);
    if subject.read_only {
        return Err(AdminError::defined_in_file("workspace", &subject.workspace));
    }
    if context.fields.non_empty("terms").is_some_and(|shown| Some(shown) != target.terms) {
        return Err(terms_changed());
    }
    Ok((subject, target))
}

/// Shows a link's holder only the errors that they can fix. Others are logged and replaced with a generic message.
pub(super) fn redact_error(context: &RequestContext, error: AdminError) -> AdminError {
    if context.link_workspace.is_none() || error.status == 422 || error.code == GRANT_CHANGED {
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
    async fn load(context: &RequestContext, grant: Arc<Grant>, status: GrantStatus) -> Result<Self> {
        // An account with no owner is the operator's, and its name is not for a link's holder.
        let has_owner = |account: &Account| account.actor.is_some() || account.workspace.is_some();
        let account = match grant.account().filter(|account| context.link_workspace.is_none() || has_owner(account)) {
            Some(account) => Some(context.admin.credential(account.reference.clone()).await?),
            None => None,
        };
        let (generation, mut summary, connector) =
            (context.admin.registry.current(), GrantSummary::of(&grant), &grant.connector);
        // A person agrees to each operation, so none is folded away.
        summary.expand_operations();
        let by_nango = generation.snapshot.has_provider_accounts(&connector.id)
            && Nango::new(&generation.access).is_ok()
            && Nango::integration_for(&generation.snapshot.config, &grant).is_some();
        // The operator's own client comes before Nango, and Nango before a client that would have to be registered.
        let has_client = generation.snapshot.config.oauth_clients.contains_key(&connector.id);
        let by_oauth = connector.auth.consent().is_some_and(|own| has_client || own.is_discovered() && !by_nango);
        let by_key = takes_key(context, connector);
        let digest = Sha256::digest(grant.spec.reference().unwrap_or_default());
        let terms = terms_digest(&generation.snapshot, &grant.spec);
        Ok(Self { state: hex(&digest[..6]), terms, grant, status, account, summary, by_oauth, by_nango, by_key })
    }

    fn hosts(&self) -> String {
        // A field that has no value yet reads as `your-site.example`.
        host::list(self.grant.hosts()).replace('{', "your-").replace('}', "")
    }

    /// What a sign-in asks for, or a key needs. A password has no scopes.
    fn scopes(&self) -> Vec<String> {
        let connector = &self.grant.connector;
        if !self.by_oauth && !self.by_nango && matches!(connector.auth.scheme, AuthScheme::Basic { .. }) {
            return Vec::new();
        }
        let always = connector.auth.consent().filter(|_| self.by_oauth).into_iter().flat_map(|own| &own.scopes);
        connector.minimal_scopes(self.status.scopes.needed.iter().chain(always))
    }
}
