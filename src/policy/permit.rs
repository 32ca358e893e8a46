//! Proof that a request may be sent. A guest's comes only from a decision, and the gateway's own only from a declaration.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method};
use indexmap::IndexSet;

use super::{Account, Authority, Consent, Grant, HoldReason, Reach};
use crate::connector::mcp::ServerSettings;
use crate::connector::{GithubApp, Oauth2, VerifyRequest};
use crate::model::approval::{Approval, ApprovalState};
use crate::model::host::{Origin, any_admits};
use crate::model::push::PushSummary;
use crate::model::request::{BodyStream, Request};
use crate::model::scope::HeldScope;
use crate::model::workspace::Allow;

#[derive(Debug)]
pub struct Permit {
    request: Request,
    mutating: bool,
    /// If there is none, the permit is for the request's own origin alone.
    grant: Option<Arc<Grant>>,
    purpose: Purpose,
    tenant: Option<Tenant>,
    /// False once a redirect has left the credential's hosts: no later one brings the credential back.
    carries_credential: bool,
    /// A customer or an MCP server may have chosen the host, so `allow_private` does not apply.
    public_only: bool,
    consent: Option<Arc<Consent>>,
}

/// Whom a request is for. Only requests of the same tenant share a connection.
#[derive(Clone, Debug, Default, Hash)]
pub struct Tenant {
    /// From [`Authority::incarnation_key`].
    pub workspace: Option<String>,
    /// The version of the credential that goes with it.
    pub account: Option<[u8; 32]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// A request that the gateway compiled, and whose redirects it follows.
    Compiled,
    /// A request whose redirects are handed back: a guest's own under a grant, or the gateway's to an MCP server.
    Relayed,
    /// A guest's own request or tunnel, with no credential.
    Anonymous,
    /// To one of the operator's own services, which need no entry in `allow_private`.
    Service,
}

/// The permit of a call that has passed every check, and still needs a person's approval.
#[derive(Debug)]
pub struct HeldPermit {
    permit: Permit,
    why: Option<Box<(HoldReason, Reach)>>,
    scope: Box<HeldScope>,
    push: Option<Box<PushSummary>>,
}

impl HeldPermit {
    pub(super) fn new(permit: Permit, reason: HoldReason, reach: Reach) -> Self {
        Self { why: Some((reason, reach).into()), ..permit.into() }
    }

    pub(super) fn with_scope(self, scope: HeldScope) -> Self {
        Self { scope: scope.into(), ..self }
    }

    /// Empty unless the call is a GraphQL call or a search.
    pub fn scope(&self) -> &HeldScope {
        &self.scope
    }

    pub fn with_push_summary(self, summary: PushSummary) -> Self {
        Self { push: Some(summary.into()), ..self }
    }

    pub fn push_summary(&self) -> Option<&PushSummary> {
        self.push.as_deref()
    }

    pub fn request(&self) -> &Request {
        &self.permit.request
    }

    pub fn is_relayed(&self) -> bool {
        self.permit.purpose == Purpose::Relayed
    }

    pub fn is_mutating(&self) -> bool {
        self.permit.mutating
    }

    /// `None` if the call has an approval to use up, but would no longer need one.
    pub fn reason(&self) -> Option<&HoldReason> {
        self.why.as_ref().map(|why| &why.0)
    }

    pub(super) fn reach(&self) -> Option<&Reach> {
        self.why.as_ref().map(|why| &why.1)
    }

    pub(super) fn for_lookup(&self, request: Request) -> Option<Permit> {
        self.permit.for_lookup(request)
    }

    pub(super) fn into_permit(self, consent: Arc<Consent>) -> Permit {
        Permit { consent: Some(consent), ..self.permit }
    }

    /// Returns the permit only if the approval has been marked as used.
    pub fn release(self, approval: &Approval) -> Option<Permit> {
        let consent = self.consent(&approval.id, approval.decided_by.as_ref());
        (approval.state == ApprovalState::Executed).then(|| self.into_permit(consent))
    }
}

impl From<Permit> for HeldPermit {
    fn from(permit: Permit) -> Self {
        Self { permit, why: None, scope: Box::default(), push: None }
    }
}

/// Covers the HTTP requests of one MCP exchange, such as a call, the resumption of its stream and the replies to the
/// server's own requests. All of them go to one URL.
pub struct McpPermit(Permit);

impl McpPermit {
    /// Returns `None` unless `call` is a decided call to an MCP server.
    pub fn for_call(call: &Permit) -> Option<Self> {
        call.grant.as_ref()?.connector.mcp.as_ref()?;
        Some(Self(call.with_request(Request { body: Bytes::new(), ..call.request.clone() }, call.mutating)))
    }

    /// For a handshake or a listing.
    pub fn for_session(server: &ServerSettings, account: Option<&Account>) -> Self {
        let tenant = account.map(|account| Tenant { workspace: None, account: Some(account.version) });
        let public_only = account.is_some_and(|account| account.connector.is_untrusted());
        Self(Permit { tenant, public_only, ..Permit::internal(server.endpoint.clone()) })
    }

    pub fn is_mutating(&self) -> bool {
        self.0.mutating
    }

    /// The permit for one HTTP request. It follows no redirect: after one, a 404 would not show that a call was not run.
    pub fn message(&self, method: Method, protocol_headers: &HeaderMap, body: Bytes) -> Permit {
        let (Self(permit), is_post) = (self, method == Method::POST);
        let mut request = Request { method, body, ..permit.request.clone() };
        request.headers.extend(protocol_headers.clone());
        if permit.grant.is_some() {
            // The headers that policy decided on win.
            request.headers.extend(permit.request.headers.clone());
        }
        Permit { purpose: Purpose::Relayed, ..permit.with_request(request, permit.mutating && is_post) }
    }
}

/// What a permit allows at an origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostAccess {
    WithCredential,
    WithoutCredential,
    Refused,
}

impl Permit {
    pub(super) fn granted(
        workspace: &str,
        request: Request,
        mutating: bool,
        grant: Arc<Grant>,
        purpose: Purpose,
    ) -> Self {
        let tenant = Tenant { workspace: Some(workspace.into()), account: grant.account().map(|own| own.version) };
        Self {
            request,
            mutating,
            public_only: grant.connector.is_untrusted(),
            grant: Some(grant),
            purpose,
            tenant: Some(tenant),
            carries_credential: true,
            consent: None,
        }
    }

    pub(super) fn anonymous(workspace: &str, request: Request, mutating: bool) -> Self {
        let tenant = Some(Tenant { workspace: Some(workspace.into()), account: None });
        Self {
            request,
            mutating,
            grant: None,
            purpose: Purpose::Anonymous,
            tenant,
            carries_credential: false,
            public_only: false,
            consent: None,
        }
    }

    pub(super) fn public_only_if(self, is_untrusted: bool) -> Self {
        Self { public_only: self.public_only || is_untrusted, ..self }
    }

    /// For a redirect that has been decided.
    pub(super) fn redirected(&self, request: Request) -> Self {
        let carries_credential =
            self.carries_credential && self.host_access(&request.origin) == HostAccess::WithCredential;
        let without_account =
            |tenant: Tenant| Tenant { account: tenant.account.filter(|_| carries_credential), ..tenant };
        let (grant, tenant) = (self.grant.clone(), self.tenant.clone().map(without_account));
        Self {
            request,
            mutating: false,
            grant,
            purpose: self.purpose,
            tenant,
            carries_credential,
            public_only: self.public_only,
            consent: self.consent.clone(),
        }
    }

    /// For a read that the decision on this call needs. It follows no redirect.
    pub(super) fn for_lookup(&self, request: Request) -> Option<Self> {
        let has_access = self.host_access(&request.origin) == HostAccess::WithCredential;
        has_access.then(|| Self { purpose: Purpose::Relayed, ..self.with_request(request, false) })
    }

    pub(super) fn replace_body_stream(&mut self, stream: BodyStream) {
        self.request.body_stream = Some(stream);
    }

    pub fn for_verify(verify: &VerifyRequest) -> Self {
        Self::internal(verify.request().clone()).public_only_if(verify.public_only)
    }

    pub fn for_oauth2_token(client: &Oauth2, headers: HeaderMap, body: Bytes) -> Self {
        Self::internal(Request { headers, body, ..client.endpoint().clone() }).public_only_if(client.public_only)
    }

    /// For a step of an OAuth sign-in. An MCP server can choose its URL, so `clippy.toml` limits who may call this.
    pub fn for_sign_in(request: Request, public_only: bool) -> Self {
        Self::internal(request).public_only_if(public_only)
    }

    pub fn for_github_app_token(app: &GithubApp, installation: u64, headers: HeaderMap, body: Bytes) -> Self {
        let path = format!("{}/app/installations/{installation}/access_tokens", app.api().path.trim_end_matches('/'));
        Self::internal(Request { path, headers, body, ..app.api().clone() }).public_only_if(app.public_only)
    }

    /// One for each host that some workspace names exactly, so that `doctor` can resolve it. Download hosts are left
    /// out: a service may list many that it never uses. So are those that customers entered.
    pub fn for_host_lookups(authority: &Authority) -> Vec<Self> {
        let patterns = authority.workspaces.values().flat_map(|workspace| {
            let grants = workspace.grants.values().filter(|grant| !grant.connector.is_untrusted());
            let granted = grants.flat_map(|grant| grant.hosts());
            granted.chain(workspace.spec.allow.iter().flat_map(Allow::hosts))
        });
        let hosts: IndexSet<_> = patterns.filter_map(|pattern| pattern.exact()).collect();
        let origins = hosts.into_iter().map(|(host, port)| Origin { tls: true, host: host.into(), port });
        origins
            .map(|origin| Self { carries_credential: false, ..Self::internal(Request::to_origin(Method::GET, origin)) })
            .collect()
    }

    /// For one of the operator's own services, such as Vault or a webhook. Its URL is declared where `policy` cannot see
    /// it, so this permit carries no account's credential, and `clippy.toml` limits who may call this.
    pub fn for_service(request: Request) -> Self {
        let tenant = Some(Tenant::default());
        Self { purpose: Purpose::Service, tenant, carries_credential: false, ..Self::internal(request) }
    }

    /// For a request that the gateway makes itself. It shares no connection.
    fn internal(request: Request) -> Self {
        Self {
            request,
            mutating: false,
            grant: None,
            purpose: Purpose::Compiled,
            tenant: None,
            carries_credential: true,
            public_only: false,
            consent: None,
        }
    }

    fn with_request(&self, request: Request, mutating: bool) -> Self {
        Self { request, mutating, grant: self.grant.clone(), tenant: self.tenant.clone(), consent: None, ..*self }
    }

    /// The gateway's own request is followed within its origin. A guest's needs [`super::decide_redirect`].
    pub fn follow_internal_redirect(&self, next: Request) -> Option<Self> {
        (self.grant.is_none() && next.origin == self.request.origin).then(|| self.redirected(next))
    }

    pub fn tenant(&self) -> Option<&Tenant> {
        self.tenant.as_ref()
    }

    pub fn carries_credential(&self) -> bool {
        self.carries_credential
    }

    /// The fields to scrub from the response, if the request goes with a connector's credential.
    pub fn secret_fields(&self) -> Option<&Arc<[String]>> {
        self.grant.as_ref().filter(|_| self.carries_credential).map(|grant| &grant.connector.secret_fields)
    }

    pub fn is_public_only(&self) -> bool {
        self.public_only
    }

    /// Set if the call needed a person's answer.
    pub fn consent(&self) -> Option<&Arc<Consent>> {
        self.consent.as_ref()
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The connector's `timeout`, or zero.
    pub fn connector_timeout(&self) -> Duration {
        self.grant.as_ref().map(|grant| grant.connector.timeout).unwrap_or_default()
    }

    pub fn is_mutating(&self) -> bool {
        self.mutating
    }

    /// Only a GET or HEAD that reads is ever sent again.
    pub fn is_repeatable(&self) -> bool {
        !self.mutating && self.request.is_repeatable()
    }

    pub fn host_access(&self, origin: &Origin) -> HostAccess {
        let Some(grant) = &self.grant else {
            return if *origin == self.request.origin { HostAccess::WithCredential } else { HostAccess::Refused };
        };
        if any_admits(grant.hosts(), origin) && grant.account().is_none_or(|account| any_admits(&account.hosts, origin))
        {
            HostAccess::WithCredential
        } else if any_admits(&grant.connector.download_hosts, origin) {
            HostAccess::WithoutCredential
        } else {
            HostAccess::Refused
        }
    }
}
