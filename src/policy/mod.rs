//! Authorization: call tokens, and the decision on each call. This module does no I/O.

mod allow;
mod anonymous;
mod argument_errors;
mod argument_limits;
mod authority;
mod authority_rows;
mod authority_snapshot;
mod authorization_basis;
mod command_rules;
mod consent;
mod decide;
mod host_rules;
mod incarnation;
mod lookups;
mod own_token;
mod pattern_check;
mod permit;
mod public_read;
mod push;
mod raw_request;
mod recheck;
mod redirect;
mod repository_scope;
mod scope;
mod shaping;
mod summary_lookup;
mod targets;
mod token;
mod token_request;

pub use self::allow::{ConnectDecision, decide_connect, host_not_allowed};
pub use self::anonymous::decide_anonymous;
pub use self::argument_limits::unescape_pattern;
pub use self::authority::{Account, AccountBinding, Authority, Grant, SharedMap, Terms, Workspace};
pub use self::authority_rows::{Power, PowerType};
pub use self::authority_snapshot::AuthoritySnapshot;
pub use self::authorization_basis::AuthorizationBasis;
pub use self::consent::Consent;
pub use self::decide::{
    CallableTool, Decision, Intent, ShapeResult, Verdict, callable_tools, find_tool, no_tools_refusal,
};
pub use self::host_rules::{check_host_not_denied, effects_of_allowing, host_rule, host_to_ask_about};
pub use self::lookups::{Lookup, Undecided};
pub use self::permit::{HeldPermit, HostAccess, McpPermit, Permit, Purpose, Tenant};
pub use self::public_read::PublicRead;
pub use self::push::{PushLookups, UnreadPush};
pub use self::raw_request::{CallRequest, Destination, RawRequest, RequestClass, classify_request, match_head};
pub use self::recheck::{account_version, recheck, recheck_grant};
pub use self::redirect::{Redirect, decide_redirect};
pub use self::shaping::{is_shaped, shape_job};
pub use self::targets::{HoldReason, Reach};
pub use self::token::{Caller, Claims, TokenKeys};
pub use self::token_request::CommandSpec;

#[cfg(test)]
mod tests;
