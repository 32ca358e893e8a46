//! Signing in. Sessions are in the store, so that any replica serves them, and each lasts no longer than its key.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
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
use crate::admin::keys::{Key, Keys};
use crate::admin::{AdminError, Result};
use crate::audit::Author;
use crate::model::text::shorten;
use crate::secret::Secret;
use crate::store::{Db, Store};

const COOKIE_NAME: &str = "keyhatch_session";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// A browser may send several of one name, set for other paths or a parent domain.
const MAX_COOKIES: usize = 4;

pub(super) struct Session {
    /// Of the cookie's value and the key, neither of which is kept.
    digest: [u8; 32],
    pub author: Author,
    pub csrf: String,
}

impl Session {
    pub fn is_admin(&self) -> bool {
        self.author.via == Key::Admin.name()
    }
}

pub(super) struct Sessions {
    db: Db,
    keys: Arc<Keys>,
}

impl Sessions {
    /// A lone gateway's restart ends them all. A replica's does not, since the others go on.
    pub fn open(db: Db, keys: Arc<Keys>) -> anyhow::Result<Self> {
        if !db.is_shared {
            db.blocking(Store::end_console_sessions)?;
        }
        Ok(Self { db, keys })
    }

    pub async fn of(&self, headers: &HeaderMap) -> Result<Option<Arc<Session>>> {
        let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let ours =
            cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(COOKIE_NAME.as_bytes())?.strip_prefix(b"="));
        for value in ours.take(MAX_COOKIES) {
            for key in [Key::Admin, Key::Approver] {
                let Some(digest) = self.keys.bind(key, value) else { continue };
                if let Some(by) = self.db.run(move |store| store.console_session(&digest)).await? {
                    let csrf = BASE64URL.encode(Sha256::new_with_prefix("csrf ").chain_update(value).finalize());
                    return Ok(Some(Session { digest, author: Author { via: key.name(), by }, csrf }.into()));
                }
            }
        }
        Ok(None)
    }

    /// Gives the cookie's value.
    async fn start(&self, key: Key, by: String) -> anyhow::Result<String> {
        let value = BASE64URL.encode(rand::random::<[u8; 32]>());
        let digest = self.keys.bind(key, value.as_bytes()).context("there is no such key")?;
        self.db.run(move |store| store.add_console_session(&digest, &by, LIFETIME)).await.map(|()| value)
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
    let next = Some(visit.fields.text("next")).filter(|next| is_own_path(next)).unwrap_or("/");
    Ok(with_cookie(&visit, &visit.console.sessions.start(key, by).await?, LIFETIME, next))
}

pub(super) async fn sign_out(visit: Visit) -> Result<Response> {
    if let Some(session) = visit.frame.session.clone() {
        visit.console.sessions.db.run(move |store| store.end_console_session(&session.digest)).await?;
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
