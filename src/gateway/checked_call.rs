//! A call that policy has allowed, or holds for approval.

use std::sync::Arc;

use super::limits::Reservation;
use crate::connector::{Args, Tool};
use crate::policy::{Basis, Grant};

pub(super) struct CheckedCall {
    pub grant: Arc<Grant>,
    pub tool: Arc<Tool>,
    pub args: Args,
    pub basis: Basis,
    /// The memory that the arguments and the request use.
    pub memory: Reservation,
}
