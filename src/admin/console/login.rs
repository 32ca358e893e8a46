//! The sign-in page, and signing in and out.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::SET_COOKIE;

use super::page::{Frame, render};
use super::session::{COOKIE_NAME, LIFETIME};
use super::text;
use super::visit::Visit;
use crate::admin::keys::Key;
use crate::admin::{AdminError, Result};
use crate::model::text::shorten;
use crate::secret::Secret;

#[derive(Template)]
#[template(path = "login.html")]
struct SignIn<'a> {
    frame: Frame,
    next: &'a str,
}

pub(super) async fn home(context: Visit) -> Result<Response> {
    Ok(Redirect::to(if context.frame.is_admin() { "/workspaces" } else { "/approvals" }).into_response())
}

pub(super) async fn form(context: Visit) -> Result<Response> {
    render(SignIn { frame: Frame::default(), next: context.fields.text("next") })
}

pub(super) async fn sign_in(context: Visit) -> Result<Response> {
    let attempt = context.console.failed_sign_ins.admit(network(context.peer))?;
    let key = context.console.keys.find(Secret::typed(context.fields.text("token")).expose());
    let Some(key @ (Key::Admin | Key::Approver)) = key else {
        tracing::warn!(peer = %context.peer, "a sign-in to the console failed");
        let message = "this is neither the admin token nor the approver token";
        return Err(AdminError::new(401, "token_invalid", message, "Check it, and try again."));
    };
    attempt.do_not_count();
    let by = context.fields.filled("name").map_or(key.name().into(), |name| shorten(&name, 256).into());
    let next = Some(context.fields.text("next")).filter(|next| is_own_path(next)).unwrap_or("/");
    Ok(with_cookie(&context, &context.console.sessions.start(key, by).await?, LIFETIME, next))
}

pub(super) async fn sign_out(context: Visit) -> Result<Response> {
    if let Some(session) = context.frame.session.clone() {
        context.console.sessions.end(session).await?;
    }
    Ok(with_cookie(&context, "", Duration::ZERO, "/login"))
}

/// The cookie is `SameSite=Lax`, so that a link to an approval works from a chat. Forms have their own CSRF checks.
fn with_cookie(context: &Visit, value: &str, lifetime: Duration, next: &str) -> Response {
    let secure = if context.origin.starts_with("https:") { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE_NAME}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lifetime.as_secs());
    ([(SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

/// Browsers read `//host` and `/\host` as another site.
fn is_own_path(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

/// The address by which sign-ins are throttled. For IPv6 it is the /64, since one machine usually has a whole one.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
