//! The state that all console handlers share.

use std::net::IpAddr;
use std::sync::Arc;

use super::session::ConsoleSessions;
use super::throttle::Throttle;
use crate::admin::Admin;
use crate::admin::keys::AdminKeys;
use crate::gateway::Gateway;

pub(super) struct Console {
    pub admin: Admin,
    pub gateway: Arc<Gateway>,
    pub keys: Arc<AdminKeys>,
    pub sessions: ConsoleSessions,
    pub failed_sign_ins: Throttle<IpAddr>,
    /// Keyed by workspace id and incarnation number.
    pub connects_by_link: Throttle<(String, u64)>,
    pub requests_by_approval_link: Throttle<(String, u64)>,
}
