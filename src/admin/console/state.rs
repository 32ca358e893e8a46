//! The state that all console handlers share.

use std::net::IpAddr;
use std::sync::Arc;

use super::session::Sessions;
use super::throttle::Throttle;
use crate::admin::Admin;
use crate::admin::keys::Keys;
use crate::gateway::Gateway;

pub(super) struct Console {
    pub admin: Admin,
    pub gateway: Arc<Gateway>,
    pub keys: Arc<Keys>,
    pub sessions: Sessions,
    pub failed_sign_ins: Throttle<IpAddr>,
    /// Keyed by workspace id and incarnation number.
    pub connects_by_link: Throttle<(String, u64)>,
}
