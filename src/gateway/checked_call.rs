//! A call that policy has allowed, or holds for approval.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::limits::Reservation;
use crate::connector::{Tool, ToolArgs};
use crate::policy::{AuthorizationBasis, Grant};

pub(super) struct CheckedCall {
    pub grant: Arc<Grant>,
    pub tool: Arc<Tool>,
    pub args: ToolArgs,
    pub basis: AuthorizationBasis,
    /// The memory that the arguments and the request use.
    pub memory: Reservation,
    /// How many lookups have been made for it.
    pub lookups: AtomicU32,
}
