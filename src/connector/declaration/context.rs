//! The connector-wide settings that each tool is built with.

use http::HeaderMap;

use crate::connector::Auth;
use crate::model::host::HostPattern;

pub(in crate::connector) struct ToolBuildContext<'a> {
    pub hosts: &'a [HostPattern],
    /// The connector has `hosts_from_grant`.
    pub hosts_from_grant: bool,
    pub auth: &'a Auth,
    pub headers: &'a HeaderMap,
    /// The tests have checked this declaration, so its schemas can be compiled when they are first used.
    pub is_built_in: bool,
}
