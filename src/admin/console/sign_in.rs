//! OAuth sign-in in a browser: sends it to the provider, and takes the provider's redirect.

use std::time::Duration;

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use http::StatusCode;
use http::header::SET_COOKIE;
use secrecy::zeroize::Zeroizing;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::connect::{SessionStartedPage, grant_from_form, link_of, page_to_return_to, redact_error};
use super::page::{Layout, redirect_with_notice, render};
use super::request_context::RequestContext;
use super::session::cookie_values;
use super::text;
use crate::admin::connect_link::return_url_of;
use crate::admin::connecting::ConnectTarget;
use crate::admin::readiness::Readiness;
use crate::admin::sign_in::sign_in_failed;
use crate::admin::{AdminError, Result};
use crate::credential::{SignInFlow, Verified};
use crate::model::text::hex;

const BROWSER_COOKIE: &str = "keyhatch_browser";
const BROWSER_ID_BYTES: usize = 32;
const STATE_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// Everything that a sign-in is bound to. The provider's redirect brings only a state and a code.
#[derive(Serialize, Deserialize)]
struct PendingSignIn {
    flow: SignInFlow,
    target: ConnectTarget,
    caller: Caller,
    /// The page on which it began.
    back: String,
}

#[derive(Serialize, Deserialize)]
enum Caller {
    Link(String),
    /// An admin's session, by its CSRF token.
    Session(String),
}

#[derive(Template)]
#[template(path = "sign_in_failed.html")]
struct FailedPage {
    layout: Layout,
    error: AdminError,
    back: String,
    return_url: Option<String>,
}

/// Responds with the URL of the provider's consent page, to which `console.js` goes.
pub(super) async fn start(context: RequestContext) -> Result<Response> {
    let (subject, target) = grant_from_form(&context).await?;
    let (grant, status) = subject.saved()?;
    let (scopes, replaced) = (status.scopes.needed.clone(), grant.account().cloned());
    let flow = context.admin.begin_sign_in(&subject.connector, scopes, replaced, Some(&context.origin)).await;
    let flow = flow.map_err(|error| redact_error(&context, error))?;
    let link = flow.authorize_url().map_err(|error| redact_error(&context, sign_in_failed(error)))?;

    // A browser keeps its id, so that it can have several sign-ins open.
    let browser = browser_id(&context).unwrap_or_else(rand::random);
    let digest = state_digest(&browser, flow.state());
    let caller = link_of(&context).map_or_else(|| Caller::Session(context.layout.csrf().into()), Caller::Link);
    let pending = PendingSignIn { flow, target, caller, back: page_to_return_to(&context, &subject) };
    let plain = Zeroizing::new(serde_json::to_vec(&pending).map_err(anyhow::Error::from)?);
    let sealed = context.admin.registry.master.seal(&sealing_context(&digest), &plain)?;
    let (registry, target) = (&context.admin.registry, pending.target);
    let actor = target.actor.clone();
    registry.db.run(move |store| store.add_oauth_state(&digest, actor.as_deref(), &sealed, STATE_LIFETIME)).await?;
    // Discovery takes time, in which the actor may have been erased.
    registry.sync().await?;
    if let Err(error) = target.locate(&registry.current().snapshot).map(drop) {
        registry.db.run(move |store| store.take_oauth_state(&digest)).await?;
        return Err(redact_error(&context, error));
    }

    let secure = if context.origin.starts_with("https:") { "; Secure" } else { "" };
    let (value, max_age) = (BASE64URL.encode(browser), STATE_LIFETIME.as_secs());
    let cookie = format!("{BROWSER_COOKIE}={value}; Path=/connect; Max-Age={max_age}; HttpOnly; SameSite=Lax{secure}");
    let page = render(SessionStartedPage { layout: Layout::default(), link, name: subject.connector.name.clone() })?;
    Ok(([(SET_COOKIE, cookie)], page).into_response())
}

pub(super) async fn callback(mut context: RequestContext) -> Result<Response> {
    let pending = take_pending(&context).await?;
    authorize(&mut context, &pending.caller).await?;
    let link = if let Caller::Link(token) = &pending.caller { Some(token.clone()) } else { None };
    let return_url = link.as_deref().and_then(return_url_of);
    let verified = match connect(&context, link, &pending).await {
        Ok(verified) => verified,
        Err(error) => {
            let error = redact_error(&context, error);
            let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_REQUEST);
            let page = render(FailedPage { layout: Layout::default(), error, back: pending.back, return_url })?;
            return Ok((status, page).into_response());
        }
    };
    let workspace = context.admin.find_workspace(&pending.target.workspace)?;
    let view = context.admin.workspace_view(workspace).await?;
    // Some providers let a person untick scopes. The page says so, and the host would not.
    let has_all_scopes = view.connectors.iter().all(|grant| grant.status.scopes.missing.iter().all(Vec::is_empty));
    match return_url.filter(|_| view.status.readiness == Readiness::Connected && has_all_scopes) {
        Some(url) => Ok(Redirect::to(&url).into_response()),
        None => {
            redirect_with_notice(&pending.back, if verified.is_inconclusive() { "unverified" } else { "signed_in" })
        }
    }
}

/// Uses up the request's state. Another browser neither finds it nor uses it up.
async fn take_pending(context: &RequestContext) -> Result<PendingSignIn> {
    let unknown = || {
        let message = "this sign-in has expired, was used already, or began in another browser";
        AdminError::new(400, "bad_request", message, "Go back to where you began, and connect again.")
    };
    let (registry, browser) = (&context.admin.registry, browser_id(context).ok_or_else(unknown)?);
    let digest = state_digest(&browser, context.fields.text("state"));
    let sealed = registry.db.run(move |store| store.take_oauth_state(&digest)).await?.ok_or_else(unknown)?;
    let plain = registry.master.open(&sealing_context(&digest), &sealed).map_err(|_| unknown())?;
    serde_json::from_slice(&plain).map_err(|_| unknown())
}

/// The link or session that began the sign-in must still be valid.
async fn authorize(context: &mut RequestContext, caller: &Caller) -> Result<()> {
    match caller {
        Caller::Link(token) => {
            let workspace = context.admin.verify_link(token).await?;
            context.act_as_link_holder(workspace);
        }
        Caller::Session(csrf) => {
            let session = context.console.sessions.find(&context.headers).await?;
            let ended =
                || AdminError::new(401, "token_invalid", "your session has ended", "Sign in, and connect again.");
            context.author = session.filter(|session| session.csrf == *csrf).ok_or_else(ended)?.author.clone();
        }
    }
    Ok(())
}

async fn connect(
    context: &RequestContext,
    link: Option<String>,
    PendingSignIn { flow, target, .. }: &PendingSignIn,
) -> Result<Verified> {
    if context.path_params[0] != target.connector {
        return Err(AdminError::invalid("the answer is from another provider than the one that was asked"));
    }
    if context.fields.text("error") == "access_denied" {
        return Err(AdminError::invalid("access was not allowed at the provider"));
    }
    let generation = context.admin.registry.current();
    target.locate(&generation.snapshot)?;
    let connector = generation.snapshot.authority.connectors.get(&target.connector);
    let connector = connector.ok_or_else(|| AdminError::not_found("connector", &target.connector))?;
    let signed_in = flow.redeem(&generation.access, connector, |name| context.fields.non_empty(name)).await;
    let body = signed_in.map_err(sign_in_failed)?.into();
    // The person has consented at the provider, so closing the tab takes nothing back.
    context.admin.connect_account(&context.author, link, target.clone(), body, CancellationToken::new()).await
}

fn browser_id(context: &RequestContext) -> Option<[u8; BROWSER_ID_BYTES]> {
    cookie_values(&context.headers, BROWSER_COOKIE).find_map(|value| BASE64URL.decode(value).ok()?.try_into().ok())
}

fn state_digest(browser: &[u8; BROWSER_ID_BYTES], state: &str) -> [u8; 32] {
    Sha256::new_with_prefix(browser).chain_update(state).finalize().into()
}

fn sealing_context(digest: &[u8]) -> String {
    format!("oauth_state/{}", hex(digest))
}
