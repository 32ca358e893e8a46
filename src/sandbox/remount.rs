//! Hides a file again, or makes it read-only again, once it has been replaced from outside the sandbox.
//!
//! The kernel drops a mount whose file is removed in another namespace, as by an editor that saves by renaming. A guest
//! may get to the new file first, so the end of the run does not trust it either.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::fs::inotify::{self, WatchFlags};
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

use super::channel::SandboxPlan;
use super::mount_policy::Cover;
use super::mounts;
use super::paths::OpenFolder;

/// Keeps a guest that makes many files from keeping this busy.
const PAUSE: Duration = Duration::from_millis(2);
/// For a user who has used up inotify's instances or watches.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// git and editors remove a file just before they write the new one, and would fail on a folder in its place.
const REFILL_DELAY: Duration = Duration::from_secs(1);

/// Call this before privileges are dropped. They belong to each thread, so the one that this starts keeps them. It reads
/// nothing of the guest's, and no guest can stop the first process of its namespace.
pub(super) fn start(plan: &SandboxPlan, events: Option<OwnedFd>) -> Result<()> {
    let watched: Vec<_> = plan.policy.watched.iter().map(|(path, cover)| (PathBuf::from(path), *cover)).collect();
    let empty_file = mounts::empty_file(plan);
    std::thread::Builder::new().spawn(move || watch(&watched, &empty_file, events))?;
    Ok(())
}

fn watch(watched: &[(PathBuf, Cover)], empty_file: &Path, events: Option<OwnedFd>) {
    let folders: BTreeSet<&Path> = watched.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
    let mut buffer = vec![0u8; 1 << 16];
    let flags =
        WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
    let mut missing = BTreeMap::<&Path, Instant>::new();
    loop {
        // A folder may have been replaced too. One that is missing is watched from above.
        let watching = events.as_ref().filter(|events| {
            let add = |folder: &&Path| inotify::add_watch(events, *folder, flags);
            folders.iter().all(|folder| add(folder) != Err(rustix::io::Errno::NOSPC))
        });
        for (path, cover) in watched {
            if *cover != Cover::Reserved || path.symlink_metadata().is_ok() {
                missing.remove(path.as_path());
            } else if missing.entry(path).or_insert_with(Instant::now).elapsed() >= REFILL_DELAY {
                OpenFolder::around(path).and_then(|(folder, name)| std::fs::create_dir(folder.join(name))).ok();
            }
            if is_uncovered(path) {
                mounts::cover_again(path, (*cover == Cover::Hidden).then_some(empty_file)).ok();
            }
        }
        std::thread::sleep(PAUSE);
        if !missing.is_empty() || watching.is_none_or(|events| rustix::io::read(events, &mut buffer[..]).is_err()) {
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
