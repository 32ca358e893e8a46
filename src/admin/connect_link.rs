//! Links to `/connect`, with which a host's own user connects one workspace's accounts and sees nothing else.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use jiff::Timestamp;
use ring::hmac;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::links::{invalid_link, link_expiry};
use super::workspaces::require_editable;
use super::{Admin, AdminError, Precondition, Result};
use crate::audit::{Author, Change};
use crate::model::notation::Span;
use crate::policy::Workspace;
use crate::store::LinkPurpose;

const MAX_RETURN_URL_BYTES: usize = 2048;
const MAX_ASKER_CHARS: usize = 100;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConnectLinkBody {
    /// Default: 15m. At most 24h.
    pub ttl: Option<Span>,
    /// Where the user goes once their accounts are connected. Nothing is added to it.
    pub return_url: Option<String>,
    /// Who the page says is asking, such as your product's name. Default: the host of `return_url`, or else the link's.
    pub asked_by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ConnectLink {
    /// For revoking it.
    pub id: String,
    /// Whoever has it can connect this workspace's accounts, so give it to that user alone.
    pub url: String,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

impl Admin {
    /// Creates a signed link. `origin` is the origin at which the client reached the admin port, if that is known.
    pub async fn create_connect_link(
        &self,
        author: &Author,
        workspace: String,
        body: ConnectLinkBody,
        condition: Precondition,
        origin: Option<String>,
    ) -> Result<ConnectLink> {
        let return_claim = body.return_url.as_deref().map(return_claim).transpose()?.unwrap_or_default();
        let asker_claim = body.asked_by.as_deref().map(asker_claim).transpose()?.unwrap_or_default();
        let (expires_at, key) = (link_expiry(body.ttl)?, self.link_key().await?);
        let minting =
            self.registry.change(Change::new(author, "connect.link", &workspace), move |store, snapshot, change| {
                let opened = require_editable(snapshot, &workspace, &condition)?;
                let claims = format!(
                    "{}.{}.{return_claim}.{asker_claim}",
                    BASE64URL.encode(&workspace),
                    expires_at.as_millisecond()
                );
                let tag = BASE64URL.encode(hmac::sign(&key, &signing_input(&claims, opened)));
                let token = format!("{claims}.{tag}");
                let id = store.add_link(LinkPurpose::Connect, &token, &workspace, expires_at)?;
                change.workspaces.push(workspace);
                Ok::<_, AdminError>((vec![], (id, token)))
            });
        let (id, token) = minting.await?;
        Ok(ConnectLink { id, url: format!("{}/connect?link={token}", self.link_origin(origin)), expires_at })
    }

    /// Verifies a link's token, and returns the workspace that it gives access to.
    pub(super) async fn verify_link(&self, token: &str) -> Result<Arc<Workspace>> {
        self.linked_workspace(LinkPurpose::Connect, token).await?;
        let key = self.link_key().await?;
        let follow = || {
            let (claims, tag) = token.rsplit_once('.')?;
            let (id, expiry) = claims.split('.').next().zip(claims.split('.').nth(1))?;
            let workspace = self.find_workspace(str::from_utf8(&BASE64URL.decode(id).ok()?).ok()?).ok()?;
            hmac::verify(&key, &signing_input(claims, &workspace), &BASE64URL.decode(tag).ok()?).ok()?;
            (Timestamp::now().as_millisecond() < expiry.parse().ok()?).then_some(workspace)
        };
        follow().ok_or_else(invalid_link)
    }

    async fn link_key(&self) -> Result<hmac::Key> {
        let master = self.registry.master.clone();
        let key = self.registry.db.run(move |store| store.get_or_create_key("connect_links", &master)).await?;
        Ok(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }
}

/// The return URL is a part of the token, so the link's holder cannot change it.
pub(super) fn return_claim(text: &str) -> Result<String> {
    let is_valid =
        |url: &url::Url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_RETURN_URL_BYTES;
    let url = text.parse().ok().filter(is_valid).ok_or_else(|| {
        AdminError::invalid(format!("`return_url` must be an HTTP URL of at most {MAX_RETURN_URL_BYTES} bytes"))
    })?;
    Ok(BASE64URL.encode(url.as_str()))
}

fn asker_claim(name: &str) -> Result<String> {
    if !(1..=MAX_ASKER_CHARS).contains(&name.trim().chars().count()) {
        return Err(AdminError::invalid(format!("`asked_by` must have 1 to {MAX_ASKER_CHARS} characters")));
    }
    Ok(BASE64URL.encode(name.trim()))
}

/// Call it only with a token that has been verified.
pub(super) fn return_url_of(token: &str) -> Option<String> {
    optional_claim(token, 2)
}

/// Call it only with a token that has been verified.
pub(super) fn asker_of(token: &str) -> Option<String> {
    optional_claim(token, 3).or_else(|| Some(url::Url::parse(&return_url_of(token)?).ok()?.host_str()?.into()))
}

fn optional_claim(token: &str, index: usize) -> Option<String> {
    let (claims, _) = token.rsplit_once('.')?;
    let claim = claims.split('.').nth(index).filter(|claim| !claim.is_empty())?;
    String::from_utf8(BASE64URL.decode(claim).ok()?).ok()
}

/// The signature also covers the incarnation, so that a link becomes invalid when its workspace changes owner.
fn signing_input(claims: &str, Workspace { spec, incarnation, .. }: &Workspace) -> Vec<u8> {
    let mut parts = vec![json!(claims), json!(spec.actor)];
    parts.extend(incarnation.began.map(|began| json!(began)));
    json!(parts).to_string().into()
}
