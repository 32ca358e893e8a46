//! What connect links and approval links share: their lifetime, their address, and revocation.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect_session::end_sessions_of_links;
use super::pagination::{Page, Paging};
use super::workspaces::etag;
use super::{Admin, AdminError, Precondition, Result};
use crate::audit::{Author, Change};
use crate::model::notation::Span;
use crate::policy::Workspace;
use crate::store::{LinkPurpose, Store};

const DEFAULT_TTL: Span = Span::seconds(15 * 60);
const MAX_TTL: Span = Span::seconds(24 * 3600);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalLinkBody {
    /// Default: 15m. At most 24h.
    pub ttl: Option<Span>,
    /// Where the page's "Done" button leads. Nothing is added to it.
    pub return_url: Option<String>,
}

/// It lacks the URL, which is not stored.
#[derive(Serialize, JsonSchema)]
pub struct LinkView {
    pub id: String,
    /// `connect` or `approval`.
    pub purpose: String,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub struct ApprovalLink {
    /// For revoking it.
    pub id: String,
    /// Whoever has it can see and decide this workspace's approvals, so give it to that user alone.
    pub url: String,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

impl Admin {
    pub async fn create_approval_link(
        &self,
        author: &Author,
        workspace: String,
        body: ApprovalLinkBody,
        condition: Precondition,
    ) -> Result<ApprovalLink> {
        let return_claim = body.return_url.as_deref().map(super::connect_link::return_claim).transpose()?;
        let suffix = return_claim.map(|claim| format!(".{claim}")).unwrap_or_default();
        let token = BASE64URL.encode(rand::random::<[u8; 32]>()) + &suffix;
        let expires_at = link_expiry(body.ttl)?;
        let url = format!("{}/approve?link={token}", self.link_origin(None));
        let change = Change::new(author, "approval.link", &workspace);
        let minting = self.registry.change(change, move |store, snapshot, change| {
            let found = snapshot.authority.workspaces.get(&workspace);
            condition.check("workspace", &workspace, found.map(|found| etag(found)).as_deref())?;
            let found = found.ok_or_else(|| AdminError::not_found("workspace", &workspace))?;
            // The link would open the approvals of an actor that only a gateway with other files knows.
            if !store.is_current_incarnation(&workspace, &found.incarnation)? {
                let hint = "Ask a gateway that has loaded the latest configuration.";
                return Err(AdminError::conflict("this workspace has changed hands", hint));
            }
            let id = store.add_link(LinkPurpose::Approve, &token, &workspace, expires_at)?;
            change.workspaces.push(workspace);
            Ok::<_, AdminError>((vec![], id))
        });
        Ok(ApprovalLink { id: minting.await?, url, expires_at })
    }

    pub async fn links(&self, workspace: String, paging: Paging) -> Result<Page<LinkView>> {
        self.find_workspace(&workspace)?;
        let links = self.registry.db.run(move |store| store.links_of(&workspace)).await?.into_iter();
        Ok(paging
            .page_by_name(links.map(|(id, purpose, expires_at)| (id.clone(), LinkView { id, purpose, expires_at }))))
    }

    /// Revokes one of the workspace's links, or all of them.
    pub async fn revoke_links(&self, author: &Author, workspace: String, id: Option<String>) -> Result<()> {
        let target = id.as_ref().map_or_else(|| workspace.clone(), |id| format!("{workspace}/{id}"));
        let revoking =
            self.registry.change(Change::new(author, "link.revoke", &target), move |store, snapshot, change| {
                if !snapshot.authority.workspaces.contains_key(&workspace) {
                    return Err(AdminError::not_found("workspace", &workspace));
                }
                if let (0, Some(id)) = (store.delete_links(&workspace, id.as_deref())?, &id) {
                    let hint = "It has expired or been revoked, or is another workspace's.".into();
                    return Err(AdminError { hint, ..AdminError::not_found("link", id) });
                }
                end_sessions_of_links(store, &workspace, id.as_deref())?;
                change.workspaces.push(workspace);
                Ok((vec![], ()))
            });
        revoking.await
    }

    /// Returns the workspace that a link opens. The store decides, so a revocation holds at once at every replica.
    pub(super) async fn linked_workspace(&self, purpose: LinkPurpose, token: &str) -> Result<Arc<Workspace>> {
        let (token, registry) = (token.to_string(), self.registry.clone());
        let find = move |store: &Store| {
            let Some(id) = store.linked_workspace(purpose, &token)? else { return Ok(None) };
            let Some(found) = registry.current().snapshot.authority.workspaces.get(&id).cloned() else {
                return Ok(None);
            };
            Ok(store.is_current_incarnation(&id, &found.incarnation)?.then_some(found))
        };
        // Another replica may just have made both the workspace and the link.
        self.registry.sync().await?;
        self.registry.db.run(move |store| store.snapshot(find)).await?.ok_or_else(invalid_link)
    }

    /// Fails as if there were no such approval, unless it belongs to this incarnation of the workspace.
    pub(super) async fn check_approval_is_in(&self, workspace: Arc<Workspace>, id: &str) -> Result<()> {
        let wanted = id.to_string();
        let is_own = self.registry.db.run(move |store| {
            Ok(store.approval_in(&workspace.id, &wanted)?.is_some_and(|found| found.actor == workspace.spec.actor))
        });
        if is_own.await? { Ok(()) } else { Err(AdminError::not_found("approval", id)) }
    }

    /// `origin` is the origin at which the client reached the admin port, if that is known.
    pub(super) fn link_origin(&self, origin: Option<String>) -> String {
        let config = self.registry.current().snapshot.config.clone();
        let listening = match config.listen.admin.0 {
            any if any.ip().is_unspecified() => SocketAddr::new(Ipv4Addr::LOCALHOST.into(), any.port()),
            one => one,
        };
        let named = config.admin_url().map(|url| url.origin().ascii_serialization());
        named.or(origin).unwrap_or_else(|| format!("{}://{listening}", config.tls.admin_scheme()))
    }
}

pub(super) fn link_expiry(ttl: Option<Span>) -> Result<Timestamp> {
    let ttl = ttl.unwrap_or(DEFAULT_TTL).0;
    if ttl.is_zero() || ttl > MAX_TTL.0 {
        return Err(AdminError::invalid(format!("`ttl` must be above zero, and at most {MAX_TTL}")));
    }
    Ok(Timestamp::now().checked_add(ttl).map_err(anyhow::Error::from)?)
}

/// Call it only with an approval link's token that has been verified.
pub(super) fn approval_return_url(token: &str) -> Option<String> {
    String::from_utf8(BASE64URL.decode(token.split_once('.')?.1).ok()?).ok()
}

pub(super) fn invalid_link() -> AdminError {
    AdminError::new(403, "link_invalid", "this link has expired or is not valid", "Ask for a new one.")
}
