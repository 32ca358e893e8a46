//! Keyhatch's folders in the user's home. No configuration file can move them.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

pub(super) fn config() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("keyhatch"))
}

pub(super) fn state() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("keyhatch"))
}

pub(super) fn create_private(folder: &Path) -> std::io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Creates both folders, so that a sandbox can hide them: what is written there is trusted. A folder that the user
/// cannot create is left out, since their guest cannot create it either.
pub fn create_user_folders() -> Vec<PathBuf> {
    [config(), state()].into_iter().flatten().filter(|folder| create_private(folder).is_ok()).collect()
}
