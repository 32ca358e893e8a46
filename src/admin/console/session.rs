//! Signing in. Sessions are kept in memory, so a restart, and with it a change of keys, ends them all.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use http::HeaderMap;
use http::header::{COOKIE, SET_COOKIE};
use sha2::{Digest, Sha256};

use super::page::{Frame, render};
use super::text;
use super::visit::Visit;
use crate::admin::keys::Key;
use crate::admin::{AdminError, Result};
use crate::audit::Author;
use crate::model::text::shorten;
use crate::secret::Secret;

const COOKIE_NAME: &str = "keyhatch_session";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

pub(super) struct Session {
    /// Of the cookie's value, which is not kept.
    digest: [u8; 32],
    pub author: Author,
    pub csrf: String,
}

impl Session {
    pub fn is_admin(&self) -> bool {
        self.author.via == Key::Admin.name()
    }
}

pub(super) struct Sessions(moka::sync::Cache<[u8; 32], Arc<Session>>);

impl Sessions {
    pub fn new() -> Self {
        Self(moka::sync::Cache::builder().max_capacity(10_000).time_to_live(LIFETIME).build())
    }

    pub fn of(&self, headers: &HeaderMap) -> Option<Arc<Session>> {
        let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut ours =
            cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(COOKIE_NAME.as_bytes())?.strip_prefix(b"="));
        ours.find_map(|value| self.0.get(&<[u8; 32]>::from(Sha256::digest(value))))
    }

    /// Gives the cookie's value.
    fn start(&self, author: Author) -> String {
        let [value, csrf] = [(); 2].map(|()| BASE64URL.encode(rand::random::<[u8; 32]>()));
        let digest = Sha256::digest(&value).into();
        self.0.insert(digest, Session { digest, author, csrf }.into());
        value
    }
}

#[derive(Template)]
#[template(path = "login.html")]
struct SignIn<'a> {
    frame: Frame,
    next: &'a str,
}

pub(super) async fn home(visit: Visit) -> Result<Response> {
    Ok(Redirect::to(if visit.frame.is_admin() { "/workspaces" } else { "/approvals" }).into_response())
}

pub(super) async fn form(visit: Visit) -> Result<Response> {
    render(SignIn { frame: Frame::default(), next: visit.fields.text("next") })
}

pub(super) async fn sign_in(visit: Visit) -> Result<Response> {
    let attempt = visit.console.failed_sign_ins.admit(network(visit.peer))?;
    let key = visit.console.keys.find(Secret::typed(visit.fields.text("token")).expose());
    let Some(key @ (Key::Admin | Key::Approver)) = key else {
        tracing::warn!(peer = %visit.peer, "a sign-in to the console failed");
        let message = "this is neither the admin token nor the approver token";
        return Err(AdminError::new(401, "token_invalid", message, "Check it, and try again."));
    };
    attempt.do_not_count();
    let by = visit.fields.filled("name").map_or(key.name().into(), |name| shorten(&name, 256).into());
    let author = Author { via: key.name(), by };
    let next = Some(visit.fields.text("next")).filter(|next| is_own_path(next)).unwrap_or("/");
    Ok(with_cookie(&visit, &visit.console.sessions.start(author), LIFETIME, next))
}

pub(super) async fn sign_out(visit: Visit) -> Result<Response> {
    if let Some(session) = &visit.frame.session {
        visit.console.sessions.0.invalidate(&session.digest);
    }
    Ok(with_cookie(&visit, "", Duration::ZERO, "/login"))
}

/// `Lax`, so that a link to an approval opens from a chat. Forms have their own checks.
fn with_cookie(visit: &Visit, value: &str, lifetime: Duration, next: &str) -> Response {
    let secure = if visit.origin.starts_with("https:") { "; Secure" } else { "" };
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

/// One machine usually has a whole IPv6 /64.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
