//! What makes two calls the same call, and finding the approval that a call has already.

use std::sync::Arc;

use anyhow::Result;
use http::{HeaderMap, HeaderName};
use jiff::Timestamp;
use ring::hmac;

use crate::catalog::Registry;
use crate::connector::Tool;
use crate::gateway::checked_call::CheckedCall;
use crate::gateway::context::CallContext;
use crate::model::approval::{Approval, ApprovalState};
use crate::model::request::Request;
use crate::model::text::hex;
use crate::store::Store;

/// An SDK makes up a key for each call, and repeats it when it retries that call by itself.
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

pub(super) struct CallDigest {
    /// Has taken in all but the headers.
    start: hmac::Context,
    headers: HeaderMap,
    workspace: String,
    tool: Arc<Tool>,
    is_raw: bool,
    is_read: bool,
}

impl CallDigest {
    /// Equal only for the same request, by the same workspace, actor and session, on the same account. For a read, the
    /// command must be the same too: another one has other targets, and may have read other text.
    pub fn new(key: &hmac::Key, context: &CallContext, checked: &CheckedCall, request: &Request) -> Self {
        let CheckedCall { grant, tool, args, is_raw, .. } = checked;
        let body = tool.dialect.approved_bytes(request).unwrap_or(&request.body);
        let (url, workspace_key, claims) = (request.url(), context.workspace_key(), context.claims());
        let workspace = context.authority().workspaces.get(&claims.ws);
        let texts = [
            &*workspace_key,
            workspace.and_then(|workspace| workspace.spec.actor.as_deref()).unwrap_or_default(),
            claims.session.as_deref().unwrap_or_default(),
            grant.id(),
            &tool.name,
            request.method.as_str(),
            &url,
        ];
        let account = grant.account().map_or(&[][..], |account| &account.version);
        let is_read = !tool.kind.is_mutating() || tool.is_push_preflight(args);
        let texts = ["", claims.cmd.as_str()].into_iter().filter(|_| is_read).chain(texts);
        let start = extend(hmac::Context::with_key(key), texts.map(str::as_bytes).chain([account, body]));
        let (headers, workspace) = (request.headers.clone(), claims.ws.clone());
        Self { start, headers, workspace, tool: tool.clone(), is_raw: *is_raw, is_read }
    }

    /// What a new approval is stored under.
    pub fn bytes(&self) -> Vec<u8> {
        if self.is_raw { self.with_declared(&self.headers) } else { self.exact() }
    }

    /// Covers every header. A raw request's approval was stored under this before storage format 6.
    pub fn exact(&self) -> Vec<u8> {
        self.with_all(&self.headers)
    }

    /// Stands for this write with its idempotency key, if it has one.
    pub fn attempt_key(&self) -> Option<String> {
        let key = self.headers.get(IDEMPOTENCY_KEY).filter(|_| self.is_raw && !self.is_read)?;
        Some(hex(extend(self.start.clone(), [&self.bytes()[..], key.as_bytes()]).sign().as_ref()))
    }

    /// The approval that an earlier attempt with this idempotency key used up, unless the upstream refused that one.
    /// It went out with the stored key, so the upstream would take this attempt for another write.
    pub fn find_used(&self, store: &Store) -> Result<Option<Approval>> {
        let id = self.attempt_key().map(|key| store.continuation(&key)).transpose()?.flatten();
        let was_refused = |used: &Approval| used.result.iter().any(|result| matches!(result.status, Some(400..500)));
        let approval = id.map(|id| store.approval(&id)).transpose()?.flatten();
        Ok(approval.filter(|used| used.state == ApprovalState::Executed && !was_refused(used)))
    }

    /// The latest approval of this call. Only one from before `started` can be in an earlier storage format.
    pub fn find_latest(&self, store: &Store, registry: &Registry, started: Timestamp) -> Result<Option<Approval>> {
        let own = self.bytes();
        let latest = store.approval_by_digest(&own)?;
        if latest.is_some() || !self.is_raw {
            return Ok(latest);
        }
        for old in store.open_approvals(&self.workspace, None)? {
            if old.created_at < started
                && old.tool == self.tool.name
                && let Some(headers) =
                    store.unseal_held_request(&registry.master, &old)?.and_then(|held| held.headers())
                && self.with_declared(&headers) == own
                && store.approval_has_digest(&old.id, &self.with_all(&headers))?
            {
                return Ok(Some(old));
            }
        }
        store.approval_by_digest(&self.exact())
    }

    /// Clients vary their other headers from one attempt to the next. Those of a retry are never sent.
    fn with_declared(&self, headers: &HeaderMap) -> Vec<u8> {
        // No header's name is empty, so this differs from the digest of any call by name.
        let start = extend(self.start.clone(), [&b""[..]]);
        finish(start, headers, |name| name != IDEMPOTENCY_KEY && self.tool.declares_header(name))
    }

    fn with_all(&self, headers: &HeaderMap) -> Vec<u8> {
        finish(self.start.clone(), headers, |_| true)
    }
}

fn finish(start: hmac::Context, headers: &HeaderMap, counts: impl Fn(&HeaderName) -> bool) -> Vec<u8> {
    let counted = headers.iter().filter(|(name, _)| counts(name));
    let mut pairs: Vec<_> = counted.map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]).collect();
    pairs.sort();
    extend(start, pairs.into_iter().flatten()).sign().as_ref().into()
}

fn extend<'a>(mut digest: hmac::Context, parts: impl IntoIterator<Item = &'a [u8]>) -> hmac::Context {
    for part in parts {
        digest.update(&(part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    digest
}
