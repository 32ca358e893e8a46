//! Sizes connection limits from the process's limit on open file descriptors.

use rustix::process::{Resource, getrlimit};

/// The limit on open file descriptors divided by `parts`, and at least 1.
pub fn fd_limit_share(parts: usize) -> usize {
    let files = getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files).ok());
    (files.unwrap_or(usize::MAX) / parts).max(1)
}
