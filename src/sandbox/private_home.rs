//! Gives git in the private home the user's identity and LFS filter, and has it ignore what the user's git does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::excludes;
use super::host_git::{Setting, format_settings};
use super::layout::Layout;
use super::paths::{self, read_regular, resolve, shown};
use super::project::Project;
use crate::config::resolve_path;

const COPIED_SETTINGS: &str = "user.name user.email author.name author.email committer.name committer.email
    init.defaultbranch filter.lfs.clean filter.lfs.smudge filter.lfs.process filter.lfs.required";
/// Written at each start. The guest's own `.gitconfig` includes it, and is kept.
const SETTINGS_FILE: &str = ".gitconfig-host";
const EXCLUDES_FILE: &str = ".gitignore-host";

/// Failures are ignored: they come from what a guest has left in its own home, and harm only that.
pub(super) fn write_git_settings(project: &Project) {
    let (home, folder) = (project.private_home(), project.root.as_deref().unwrap_or(Path::new("/")));
    let is_copied = |(scope, (key, _)): &(String, Setting)| {
        scope == "global" && COPIED_SETTINGS.split_whitespace().any(|copied| copied == key)
    };
    let settings = project.git.settings_in(folder).unwrap_or_default();
    let mut settings: Vec<Setting> = settings.into_iter().filter(is_copied).map(|(_, setting)| setting).collect();
    settings.push(excludes_setting());
    paths::replace(&home.join(SETTINGS_FILE), format_settings(&settings).as_bytes()).ok();
    paths::create(&home.join(".gitconfig"), format!("[include]\n\tpath = {SETTINGS_FILE}\n").as_bytes()).ok();
}

/// What the guest's git lacks if it reads the user's own `.gitconfig`, which names a hidden ignore file or none.
pub(super) fn setting_over_users(project: &Project, layout: &Layout) -> Option<Setting> {
    let reads_users = project.home.join(".gitconfig").canonicalize().is_ok_and(|file| layout.shows(&file));
    let has_own = project.root.as_ref().is_some_and(|root| project.git.has_own_excludes(root));
    (reads_users && !has_own).then(excludes_setting)
}

fn excludes_setting() -> Setting {
    ("core.excludesfile".into(), format!("~/{EXCLUDES_FILE}"))
}

/// Otherwise `git add -A` would commit placeholders and hidden files, and `git clean` and `git stash -u` would fail on them.
pub(super) fn write_excludes<'a>(project: &Project, users: &[u8], mounted: impl Iterator<Item = &'a Path>) {
    let own = project.root.as_ref().map(|root| excludes::patterns(root, mounted)).unwrap_or_default();
    paths::replace(&project.private_home().join(EXCLUDES_FILE), &[users, own.as_bytes()].join(&b'\n')).ok();
}

/// Without these, `git add -A` would commit the user's ignored files, and `git clean` would delete them.
pub(super) fn users_excludes(project: &Project) -> Result<Vec<u8>> {
    let folder = project.root.as_deref().unwrap_or(Path::new("/"));
    let settings = project.git.settings_in(folder).unwrap_or_default();
    let named = settings
        .iter()
        .rfind(|(scope, (key, _))| matches!(&**scope, "global" | "system") && key == "core.excludesfile");
    let usual = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let usual = usual.unwrap_or_else(|| project.home.join(".config")).join("git/ignore");
    let file = named.map_or(usual, |(_, (_, value))| resolve_path(folder, Path::new(value)));
    let Some(real) = resolve(&file).ok().filter(|real| real.path.is_file()) else { return Ok(Vec::new()) };
    let is_trusted = !project.untrusted.has_link_to(&real);
    read_regular(&real.path).filter(|_| is_trusted).with_context(|| {
        format!("git's ignore file {} is unreadable, or behind a link that a guest could have made", shown(&file))
    })
}
