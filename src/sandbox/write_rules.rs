//! Limits writes with Landlock. A read-only mount alone leaves devices and pipes writable, and any file that an
//! inherited descriptor leads to.

use std::path::Path;

use anyhow::{Context, Result};
use landlock::{ABI, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr};

use super::mount_policy::{Mount, MountPolicy};

/// The sandbox has a `/proc` and a `/dev/pts` of its own.
const ALWAYS_WRITABLE: &str =
    "/dev/console /dev/full /dev/null /dev/ptmx /dev/pts /dev/random /dev/tty /dev/urandom /dev/zero /proc";

/// Call this once the mounts are made, since it forbids any more.
pub(super) fn enforce(policy: &MountPolicy) -> Result<()> {
    // The first version cannot allow a rename between folders. Truncation came with the third.
    let required = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(ABI::V2))
        .ok()
        .context("this kernel cannot limit writes: that takes Linux 5.19 or later, with Landlock turned on")?;
    let all = AccessFs::from_write(ABI::V3);
    let mut ruleset = required.set_compatibility(CompatLevel::BestEffort).handle_access(all)?.create()?;

    let is_writable = |mount: &Mount| !matches!(mount, Mount::Bind { writable: false, .. } | Mount::Link(_));
    let mounted = policy.mounts.iter().filter(|(_, mount)| is_writable(mount)).map(|(path, _)| Path::new(path));
    // `/dev/stdout` and `/dev/stderr` open these again.
    let outputs = ["/proc/self/fd/1", "/proc/self/fd/2"].map(Path::new);
    for path in mounted.chain(ALWAYS_WRITABLE.split_whitespace().map(Path::new)).chain(outputs) {
        if let Ok(opened) = PathFd::new(path) {
            // The kernel takes no rule for a pipe or a socket, and needs none.
            (&mut ruleset).add_rule(PathBeneath::new(opened, all)).ok();
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}
