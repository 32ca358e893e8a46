//! Errors from sending a request to an upstream.

use crate::model::refusal::Refusal;
use crate::wire::Code;

#[derive(Debug)]
pub struct SendError {
    pub refusal: Refusal,
    /// Whether any upstream may have seen the request.
    pub sent: bool,
}

impl From<Refusal> for SendError {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, sent: false }
    }
}

pub fn too_many_redirects(max: u8) -> SendError {
    let message = format!("the upstream redirected more than {max} times");
    SendError { refusal: Refusal::new(Code::TooManyRedirects, message, "Do not retry: it may be a loop."), sent: true }
}

pub(super) fn upstream_failed(message: String) -> Refusal {
    Refusal::new(Code::UpstreamFailed, message, "Try again later.")
}
