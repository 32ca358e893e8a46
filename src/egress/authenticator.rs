//! The trait through which egress adds a credential to a request.

use std::sync::Arc;

use super::scrub::Scrubber;
use crate::model::refusal::Refusal;
use crate::model::request::Request;

/// A credential, ready to use.
pub trait Authenticator: Send + Sync {
    /// Adds the credential. Call it last, and only on a request to one of the credential's hosts.
    fn apply(&self, request: &mut Request) -> Result<(), Refusal>;

    /// Removes the credential's query parameters from a URL that an upstream returned in a redirect.
    fn strip(&self, request: &mut Request);

    fn scrubber(&self) -> &Arc<Scrubber>;
}
