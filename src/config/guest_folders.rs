//! The list of folders that a guest could write, now or in an earlier run. No program or link in them is trusted.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::{real_path, user_folders};
use crate::model::text::hex;

/// Those of this process's guest, which count even if the list cannot be kept.
static OF_THIS_RUN: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Real paths. One may be a single file.
pub fn guest_folders() -> Vec<PathBuf> {
    listed().into_iter().map(|(_, folder)| folder).chain(OF_THIS_RUN.get().into_iter().flatten().cloned()).collect()
}

/// Call this once, before the guest starts. A project's `.venv/bin` may still be on `PATH` later, in another folder.
pub fn remember_guest_folders(folders: Vec<PathBuf>) -> Result<()> {
    let folders = OF_THIS_RUN.get_or_init(|| folders);
    // A user with no writable home can keep no list.
    let Some(list) = list_folder().filter(|list| user_folders::create_private(list).is_ok()) else { return Ok(()) };
    for (link, folder) in listed() {
        if folder.try_exists().is_ok_and(|exists| !exists) {
            std::fs::remove_file(link).ok();
        }
    }
    folders.iter().try_for_each(|folder| match std::os::unix::fs::symlink(folder, list.join(entry_name(folder))) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        linked => linked.with_context(|| format!("cannot write to {}", list.display())),
    })
}

/// For a guest with no sandbox, which is most likely to write in its project.
pub fn remember_project() -> Result<()> {
    remember_guest_folders(Vec::from_iter(project()))
}

/// The outermost git work tree around the working folder, or else that folder. The home folder and those above it are
/// not projects, since they hold the user's own programs.
pub(super) fn project() -> Option<PathBuf> {
    let (here, home) = (std::env::current_dir().ok()?, real_path(&std::env::home_dir().unwrap_or_else(|| "/".into())));
    let folders: Vec<_> = here.ancestors().filter(|folder| !home.starts_with(folder)).collect();
    folders.iter().rfind(|folder| folder.join(".git").exists()).or(folders.first()).map(|folder| folder.to_path_buf())
}

fn list_folder() -> Option<PathBuf> {
    Some(user_folders::state()?.join("guest-folders"))
}

fn entry_name(folder: &Path) -> String {
    hex(&Sha256::digest(folder.as_os_str().as_bytes()))
}

/// Each link in the list, and the folder that it names.
fn listed() -> Vec<(PathBuf, PathBuf)> {
    let entries = list_folder().and_then(|list| std::fs::read_dir(list).ok()).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.path(), entry.path().read_link().ok()?))).collect()
}
