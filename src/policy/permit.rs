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
    to_service: bool,
}

/// A write that passed every check but a person's.
#[derive(Debug)]
pub struct Held(Permit);

impl Held {
    pub fn request(&self) -> &Request {
        &self.0.request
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
    pub(super) fn granted(request: Request, mutating: bool, grant: Arc<Grant>) -> Self {
        Self { request, mutating, grant: Some(grant), to_service: false }
    }

    /// For a request that the gateway makes itself, to a URL that the operator declared.
    pub fn own(request: Request) -> Self {
        Self { request, mutating: false, grant: None, to_service: false }
    }

    /// As [`Self::own`], to one of the operator's own services, which need no entry in `allow_private`.
    pub fn service(request: Request) -> Self {
        Self { to_service: true, ..Self::own(request) }
    }

    pub fn is_to_service(&self) -> bool {
        self.to_service
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn is_mutating(&self) -> bool {
        self.mutating
    }

    /// Only a GET or HEAD that reads is ever sent again.
    pub fn is_repeatable(&self) -> bool {
        !self.mutating && matches!(self.request.method, http::Method::GET | http::Method::HEAD)
    }

    pub fn standing(&self, origin: &Origin) -> Standing {
        let Some(grant) = &self.grant else {
            return if *origin == self.request.origin { Standing::WithCredential } else { Standing::Refused };
        };
        let connector = &grant.connector;
        let hosts = if connector.is_open() { &grant.spec.hosts } else { &connector.hosts };
        if any_admits(hosts, origin) && grant.account().is_none_or(|account| any_admits(&account.hosts, origin)) {
            Standing::WithCredential
        } else if any_admits(&connector.download_hosts, origin) {
            Standing::WithoutCredential
        } else {
            Standing::Refused
        }
    }
}
