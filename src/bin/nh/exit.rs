//! The exit statuses of `nh`, and its error type.

#[derive(Clone, Copy, PartialEq)]
pub enum ExitStatus {
    Ok = 0,
    UpstreamError = 1,
    Usage = 2,
    Refused = 3,
    AwaitingApproval = 4,
    Unreachable = 5,
    Incomplete = 6,
}

/// An exit status, and a message for standard error.
pub struct ExitError(pub ExitStatus, pub String);
