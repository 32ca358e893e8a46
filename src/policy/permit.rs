//! Proof that a request may be sent. Only this module's parent can make one for a guest.

use std::sync::Arc;

use super::Grant;
use crate::connector::Request;
use crate::model::approval::{Approval, ApprovalState};
use crate::model::host::{Origin, any_admits};

#[derive(Debug)]
pub struct Permit {
    request: Request,
    mutating: bool,
    /// Without one, the permit is for the request's own origin alone.
    grant: Option<Arc<Grant>>,
    purpose: Purpose,
    tenant: Option<Tenant>,
    /// False once a redirect has left the credential's hosts: no later one brings the credential back.
    carries_credential: bool,
}

/// Whom a request is for. Only requests of one tenant share a connection.
#[derive(Clone, Debug, Default, Hash)]
pub struct Tenant {
    /// As [`super::Authority::life_key`] gives it.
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

/// A write that passed every check but a person's.
#[derive(Debug)]
pub struct Held(Permit);

impl Held {
    pub fn request(&self) -> &Request {
        &self.0.request
    }

    pub fn is_relayed(&self) -> bool {
        self.0.purpose == Purpose::Relayed
    }

    /// Only for an approval that has been used up on it.
    pub fn release(self, approval: &Approval) -> Option<Permit> {
        (approval.state == ApprovalState::Executed).then_some(self.0)
    }
}

impl From<Permit> for Held {
    fn from(permit: Permit) -> Self {
        Self(permit)
    }
}

/// What a permit allows at an origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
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
        Self { request, mutating, grant: Some(grant), purpose, tenant: Some(tenant), carries_credential: true }
    }

    pub(super) fn anonymous(workspace: &str, request: Request, mutating: bool) -> Self {
        let tenant = Some(Tenant { workspace: Some(workspace.into()), account: None });
        Self { request, mutating, grant: None, purpose: Purpose::Anonymous, tenant, carries_credential: false }
    }

    /// For a redirect that has been decided.
    pub(super) fn redirected(&self, request: Request) -> Self {
        let carries_credential = self.carries_credential && self.standing(&request.origin) == Standing::WithCredential;
        let without_account =
            |tenant: Tenant| Tenant { account: tenant.account.filter(|_| carries_credential), ..tenant };
        let (grant, tenant) = (self.grant.clone(), self.tenant.clone().map(without_account));
        Self { request, mutating: false, grant, purpose: self.purpose, tenant, carries_credential }
    }

    /// For a request that the gateway makes itself, to a URL that the operator declared. It shares no connection.
    pub fn own(request: Request) -> Self {
        Self {
            request,
            mutating: false,
            grant: None,
            purpose: Purpose::Compiled,
            tenant: None,
            carries_credential: true,
        }
    }

    /// As [`Self::own`], but a redirect is handed back and not followed.
    pub fn own_direct(request: Request, tenant: Option<Tenant>) -> Self {
        Self { purpose: Purpose::Relayed, tenant, ..Self::own(request) }
    }

    /// As [`Self::own`], to one of the operator's own services.
    pub fn service(request: Request) -> Self {
        Self { purpose: Purpose::Service, tenant: Some(Tenant::default()), ..Self::own(request) }
    }

    /// The gateway's own request is followed within its origin. A guest's needs [`super::decide_redirect`].
    pub fn follow_own(&self, next: Request) -> Option<Self> {
        (self.grant.is_none() && next.origin == self.request.origin).then(|| self.redirected(next))
    }

    pub fn tenant(&self) -> Option<&Tenant> {
        self.tenant.as_ref()
    }

    pub fn carries_credential(&self) -> bool {
        self.carries_credential
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn is_mutating(&self) -> bool {
        self.mutating
    }

    /// Only a GET or HEAD that reads is ever sent again.
    pub fn is_repeatable(&self) -> bool {
        !self.mutating && self.request.is_repeatable()
    }

    pub fn standing(&self, origin: &Origin) -> Standing {
        let Some(grant) = &self.grant else {
            return if *origin == self.request.origin { Standing::WithCredential } else { Standing::Refused };
        };
        if any_admits(grant.hosts(), origin) && grant.account().is_none_or(|account| any_admits(&account.hosts, origin))
        {
            Standing::WithCredential
        } else if any_admits(&grant.connector.download_hosts, origin) {
            Standing::WithoutCredential
        } else {
            Standing::Refused
        }
    }
}
