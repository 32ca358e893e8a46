//! Proof that a request may be sent. Only this module's parent can make one for a guest.

use std::sync::Arc;

use super::Grant;
use crate::connector::Request;
use crate::model::host::{Origin, any_admits};

#[derive(Debug)]
pub struct Permit {
    request: Request,
    mutating: bool,
    /// Without one, the permit is for the request's own origin alone.
    grant: Option<Arc<Grant>>,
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
        Self { request, mutating, grant: Some(grant) }
    }

    /// For a request that the gateway makes itself, to a URL that the operator declared.
    pub fn own(request: Request) -> Self {
        Self { request, mutating: false, grant: None }
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn is_mutating(&self) -> bool {
        self.mutating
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
