//! Errors from sending a request to an upstream.

use crate::model::refusal::Refusal;
use crate::wire::Code;

#[derive(Debug)]
pub struct Failure {
    pub refusal: Refusal,
    /// Whether any upstream may have seen the request.
    pub sent: bool,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, sent: false }
    }
}

pub fn too_many_redirects(max: u8) -> Failure {
    let message = format!("the upstream redirected more than {max} times");
    Failure { refusal: Refusal::new(Code::TooManyRedirects, message, "Do not retry: it may be a loop."), sent: true }
}

pub(super) fn failed(message: String) -> Refusal {
    Refusal::new(Code::UpstreamFailed, message, "Try again later.")
}
