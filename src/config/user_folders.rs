//! Keyhatch's folders in the user's home. No configuration file can move them.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

pub const CONFIG_FILE_NAME: &str = "keyhatch.yaml";

pub(super) fn user_file() -> Option<PathBuf> {
    Some(config()?.join(CONFIG_FILE_NAME))
}

pub(super) fn config() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("keyhatch"))
}

pub(super) fn state() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("keyhatch"))
}

pub fn create_private(folder: &Path) -> std::io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// `None` for a user with no home.
pub fn user_data_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok().filter(|folders| folders.home_dir().is_dir())?;
    Some(folders.data_dir().join("keyhatch"))
}

/// The paths whose content is trusted, so that no guest may write them. The folders are created where that is possible,
/// since a sandbox can hide only what exists.
pub fn create_user_paths() -> Vec<PathBuf> {
    let mut paths: Vec<_> = [user_data_folder(), config(), state()].into_iter().flatten().collect();
    for folder in &paths {
        create_private(folder).ok();
    }
    // The file may be a link out of its folder, as into a repository of dotfiles.
    paths.extend(user_file().filter(|file| file.is_symlink()));
    paths
}
