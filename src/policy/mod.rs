//! Who may do what: call tokens, and the decision on each call. No I/O.

mod allow;
mod arrival;
mod authority;
mod command;
mod decide;
mod life;
mod limits;
mod narrowing;
mod permit;
mod powers;
mod token;

pub use self::allow::{Reach, decide_anonymous, not_allowed, reach};
pub use self::arrival::{Arrival, Ask, Way, base_origin, body_need, way};
pub use self::authority::{Account, Authority, Grant, Link, Terms, Workspace};
pub use self::command::CommandSpec;
pub use self::decide::{Callable, Decision, Intent, Verdict, callable, decide, find, why_none};
pub use self::limits::holds;
pub use self::permit::{Held, Permit, Purpose, Standing};
pub use self::powers::Powers;
pub use self::token::{Caller, Claims, TokenKeys};

#[cfg(test)]
mod tests;
