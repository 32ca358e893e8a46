//! The sign-in page, and signing in and out.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::SET_COOKIE;

use super::page::{Layout, render};
use super::request_context::RequestContext;
use super::session::{COOKIE_NAME, SESSION_LIFETIME};
use super::text;
use crate::admin::keys::KeyRole;
use crate::admin::{AdminError, Result};
use crate::model::text::shorten;
use crate::secret::Secret;

#[derive(Template)]
#[template(path = "login.html")]
struct SignInPage<'a> {
    layout: Layout,
    next: &'a str,
}

pub(super) async fn home(context: RequestContext) -> Result<Response> {
    Ok(Redirect::to(if context.layout.is_admin() { "/workspaces" } else { "/approvals" }).into_response())
}

pub(super) async fn sign_in_page(context: RequestContext) -> Result<Response> {
    render(SignInPage { layout: Layout::default(), next: context.fields.text("next") })
}

pub(super) async fn sign_in(context: RequestContext) -> Result<Response> {
    let attempt = context.console.failed_sign_ins.count_attempt(throttle_key(context.peer))?;
    let key = context.console.keys.role_of(Secret::trimmed(context.fields.text("token")).expose());
    let Some(key @ (KeyRole::Admin | KeyRole::Approver)) = key else {
        tracing::warn!(peer = %context.peer, "a sign-in to the console failed");
        let message = "this is neither the admin token nor the approver token";
        return Err(AdminError::new(401, "token_invalid", message, "Check it, and try again."));
    };
    attempt.refund();
    let by = context.fields.non_empty("name").map_or(key.name().into(), |name| shorten(&name, 256).into());
    let next = Some(context.fields.text("next")).filter(|next| is_local_path(next));
    let next = match key {
        KeyRole::Admin => next.unwrap_or("/"),
        // Any other page would refuse an approver, as if the sign-in had failed.
        _ => next.filter(|next| next.split(['/', '?']).nth(1) == Some("approvals")).unwrap_or("/approvals"),
    };
    Ok(redirect_with_cookie(&context, &context.console.sessions.start(key, by).await?, SESSION_LIFETIME, next))
}

pub(super) async fn sign_out(context: RequestContext) -> Result<Response> {
    if let Some(session) = context.layout.session.clone() {
        context.console.sessions.end(session).await?;
    }
    Ok(redirect_with_cookie(&context, "", Duration::ZERO, "/login"))
}

/// The cookie is `SameSite=Lax`, so that a link to an approval works from a chat. Forms have their own CSRF checks.
fn redirect_with_cookie(context: &RequestContext, value: &str, lifetime: Duration, next: &str) -> Response {
    let secure = if context.origin.starts_with("https:") { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE_NAME}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lifetime.as_secs());
    ([(SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

/// Browsers read `//host` and `/\host` as another site.
fn is_local_path(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

/// The address by which sign-ins are throttled. For IPv6 it is the /64, since one machine usually has a whole one.
fn throttle_key(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
