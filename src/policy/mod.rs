//! Authorization: call tokens, and the decision on each call. This module does no I/O.

mod allow;
mod anonymous;
mod arrival;
mod authority;
mod basis;
mod command;
mod decide;
mod life;
mod limits;
mod narrowing;
mod own_token;
mod pattern_check;
mod permit;
mod power_rows;
mod powers;
mod recheck;
mod redirect;
mod shaping;
mod token;

pub use self::allow::{Reach, not_allowed, reach};
pub use self::anonymous::decide_anonymous;
pub use self::arrival::{Arrival, Ask, Destination, Way, match_head, way};
pub use self::authority::{Account, Authority, Grant, Link, Terms, Workspace};
pub use self::basis::Basis;
pub use self::command::CommandSpec;
pub use self::decide::{Callable, Decision, Intent, Shaped, Verdict, callable, decide, find, why_none};
pub use self::limits::{holds, unescaped};
pub use self::permit::{Held, McpPermit, Permit, Purpose, Standing, Tenant};
pub use self::power_rows::{Power, PowerType};
pub use self::powers::Powers;
pub use self::recheck::{account_version, recheck, recheck_grant};
pub use self::redirect::{Redirect, decide_redirect};
pub use self::shaping::{is_shaped, shape_job};
pub use self::token::{Caller, Claims, TokenKeys};

#[cfg(test)]
mod tests;
