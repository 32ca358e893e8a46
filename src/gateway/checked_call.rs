//! A call that policy has allowed, or holds for approval.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::limits::Reservation;
use crate::connector::{Tool, ToolArgs};
use crate::policy::{AuthorizationBasis, Grant};

pub(super) struct CheckedCall {
    pub grant: Arc<Grant>,
    pub tool: Arc<Tool>,
    /// Null once the call is about to be sent.
    pub args: ToolArgs,
    pub args_memory: Reservation,
    /// Whether the guest sent a request of its own, rather than naming the tool.
    pub is_raw: bool,
    pub basis: AuthorizationBasis,
    /// The memory that the request uses.
    pub memory: Reservation,
    /// How many lookups have been made for it.
    pub lookups: AtomicU32,
}

impl CheckedCall {
    /// Parsed arguments take several times the memory of their text, and an upstream may take minutes to respond.
    pub fn drop_args(&mut self) {
        self.args = ToolArgs::Null;
        self.args_memory.shrink_to(0);
    }
}
