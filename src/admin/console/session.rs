//! Console sessions. They are kept in the store, so that any replica can serve them, and end when their key changes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use http::HeaderMap;
use http::header::COOKIE;
use sha2::{Digest, Sha256};

use crate::admin::Result;
use crate::admin::keys::{AdminKeys, KeyRole};
use crate::audit::Author;
use crate::store::{Db, Store};

pub const COOKIE_NAME: &str = "keyhatch_session";
pub(super) const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// A browser may send several cookies with the same name, set for other paths or a parent domain.
const MAX_COOKIES: usize = 4;

pub(super) struct ConsoleSession {
    /// A digest of the cookie's value and the key, neither of which is stored.
    digest: [u8; 32],
    pub author: Author,
    pub csrf: String,
}

impl ConsoleSession {
    pub fn is_admin(&self) -> bool {
        self.author.via == KeyRole::Admin.name()
    }
}

pub(super) fn cookie_values<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a [u8]> + Send {
    let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    cookies.filter_map(move |cookie| cookie.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}

pub(super) struct ConsoleSessions {
    db: Db,
    keys: Arc<AdminKeys>,
}

impl ConsoleSessions {
    /// Restarting a single gateway ends all sessions. Restarting a replica does not, since the others keep running.
    pub fn open(db: Db, keys: Arc<AdminKeys>) -> anyhow::Result<Self> {
        if !db.is_shared {
            db.blocking(Store::end_console_sessions)?;
        }
        Ok(Self { db, keys })
    }

    pub async fn find(&self, headers: &HeaderMap) -> Result<Option<Arc<ConsoleSession>>> {
        for value in cookie_values(headers, COOKIE_NAME).take(MAX_COOKIES) {
            for key in [KeyRole::Admin, KeyRole::Approver] {
                let Some(digest) = self.keys.keyed_digest(key, value) else { continue };
                if let Some(by) = self.db.run(move |store| store.console_session(&digest)).await? {
                    let csrf = BASE64URL.encode(Sha256::new_with_prefix("csrf ").chain_update(value).finalize());
                    return Ok(Some(ConsoleSession { digest, author: Author { via: key.name(), by }, csrf }.into()));
                }
            }
        }
        Ok(None)
    }

    /// Creates a session, and returns the value for its cookie.
    pub async fn start(&self, key: KeyRole, by: String) -> anyhow::Result<String> {
        let value = BASE64URL.encode(rand::random::<[u8; 32]>());
        let digest = self.keys.keyed_digest(key, value.as_bytes()).context("there is no such key")?;
        self.db.run(move |store| store.add_console_session(&digest, &by, SESSION_LIFETIME)).await.map(|()| value)
    }

    pub async fn end(&self, session: Arc<ConsoleSession>) -> anyhow::Result<()> {
        self.db.run(move |store| store.end_console_session(&session.digest)).await
    }
}
