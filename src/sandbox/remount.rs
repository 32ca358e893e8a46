//! Hides a file again, or makes it read-only again, once it has been replaced from outside the sandbox.
//!
//! The kernel drops a mount whose file is removed in another namespace, as by an editor that saves by renaming. A guest
//! may get to the new file first, so the end of the run does not trust it either.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

use super::channel::SandboxPlan;
use super::mounts;

/// Keeps a guest that makes many files from keeping this busy.
const PAUSE: Duration = Duration::from_millis(2);
/// For a user who has used up inotify's instances or watches.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Call this before privileges are dropped. They belong to each thread, so the one that this starts keeps them. It reads
/// nothing of the guest's, and no guest can stop the first process of its namespace.
pub(super) fn start(plan: &SandboxPlan) -> Result<()> {
    let watched: Vec<(PathBuf, bool)> =
        plan.policy.watched.iter().map(|(path, is_hidden)| (path.into(), *is_hidden)).collect();
    let empty_file = mounts::empty_file(plan);
    std::thread::Builder::new().spawn(move || watch(&watched, &empty_file))?;
    Ok(())
}

fn watch(watched: &[(PathBuf, bool)], empty_file: &Path) {
    let folders: BTreeSet<&Path> = watched.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
    let (events, mut buffer) = (inotify::init(CreateFlags::CLOEXEC).ok(), vec![0u8; 1 << 16]);
    let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
    loop {
        // A folder may have been replaced too. One that is missing is watched from above.
        let watching = events.as_ref().filter(|events| {
            let add = |folder: &&Path| inotify::add_watch(events, *folder, flags);
            folders.iter().all(|folder| add(folder) != Err(rustix::io::Errno::NOSPC))
        });
        for (path, is_hidden) in watched.iter().filter(|(path, _)| is_uncovered(path)) {
            mounts::cover_again(path, is_hidden.then_some(empty_file)).ok();
        }
        std::thread::sleep(PAUSE);
        if watching.is_none_or(|events| rustix::io::read(events, &mut buffer[..]).is_err()) {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

fn is_uncovered(path: &Path) -> bool {
    statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE).is_ok_and(|about| {
        about.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT)
            && !about.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
    })
}
