//! Refusals for an MCP server that fails.

use crate::model::refusal::Refusal;
use crate::wire::Code;

pub(super) fn failed(message: impl Into<String>) -> Refusal {
    Refusal::new(Code::UpstreamFailed, message, "Try again later, or tell the user.")
}

pub(super) fn timed_out() -> Refusal {
    Refusal::new(Code::UpstreamTimeout, "the MCP server did not answer in time", "Try again later.")
}
