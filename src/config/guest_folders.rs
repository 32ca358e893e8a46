//! The list of folders that a guest could write, now or in an earlier run. No program or link in them is trusted.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::links::{Resolved, real_path, resolve};
use super::user_folders;
use crate::model::text::hex;

/// Those of this process's guest, which count even if the list cannot be kept.
static OF_THIS_RUN: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Real paths. One may be a single file.
#[derive(Default)]
pub struct GuestFolders(pub(super) Vec<PathBuf>);

impl GuestFolders {
    /// Those in the list, those of this run, and `more`.
    pub fn load(more: impl IntoIterator<Item = PathBuf>) -> Self {
        let of_this_run = OF_THIS_RUN.get().into_iter().flatten().cloned();
        Self(more.into_iter().chain(listed().into_iter().map(|(_, folder)| folder)).chain(of_this_run).collect())
    }

    /// The folder that holds `path`, which is a real path.
    pub fn holding(&self, path: &Path) -> Option<&PathBuf> {
        self.0.iter().find(|folder| path.starts_with(folder))
    }

    /// Whether a guest could have made one of the links that lead to `found`.
    pub fn has_link_to(&self, found: &Resolved) -> bool {
        found.links.iter().any(|(link, _)| self.holding(link).is_some())
    }

    /// The guest's folder that `path` leads through, if any. A link there could be pointed anywhere, so it is not
    /// enough that the path ends outside.
    pub fn behind(&self, path: &Path) -> Option<PathBuf> {
        // Links that lead in a circle may be a guest's.
        let Ok(found) = resolve(path) else { return Some(path.into()) };
        let mut passed = found.links.iter().map(|(link, _)| link).chain(&found.left).chain([&found.path]);
        passed.find_map(|path| self.holding(path)).cloned()
    }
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
