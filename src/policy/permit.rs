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
    pub(super) fn granted(request: Request, mutating: bool, grant: Arc<Grant>, purpose: Purpose) -> Self {
        Self { request, mutating, grant: Some(grant), purpose }
    }

    pub(super) fn anonymous(request: Request, mutating: bool) -> Self {
        Self { request, mutating, grant: None, purpose: Purpose::Anonymous }
    }

    /// For a request that the gateway makes itself, to a URL that the operator declared.
    pub fn own(request: Request) -> Self {
        Self { request, mutating: false, grant: None, purpose: Purpose::Compiled }
    }

    /// As [`Self::own`], but a redirect is handed back and not followed.
    pub fn own_direct(request: Request) -> Self {
        Self { purpose: Purpose::Relayed, ..Self::own(request) }
    }

    /// As [`Self::own`], to one of the operator's own services.
    pub fn service(request: Request) -> Self {
        Self { purpose: Purpose::Service, ..Self::own(request) }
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
