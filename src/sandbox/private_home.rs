//! Gives git in the private home the user's identity and LFS filter, and has it ignore what is mounted in the project.

use std::path::Path;

use super::host_git::{Setting, format_settings};
use super::paths;
use super::project::Project;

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
    settings.push(("core.excludesfile".into(), format!("~/{EXCLUDES_FILE}")));
    paths::replace(&home.join(SETTINGS_FILE), format_settings(&settings).as_bytes()).ok();
    paths::create(&home.join(".gitconfig"), format!("[include]\n\tpath = {SETTINGS_FILE}\n").as_bytes()).ok();
}

/// Otherwise `git add -A` would commit placeholders and hidden files, and `git clean` and `git stash -u` would fail on them.
pub(super) fn write_excludes<'a>(project: &Project, mounted: impl Iterator<Item = &'a Path>) {
    let names = mounted.filter_map(|path| path.strip_prefix(project.root.as_ref()?).ok());
    let lines: Vec<String> = names.map(|name| format!("/{}\n", name.display())).collect();
    paths::replace(&project.private_home().join(EXCLUDES_FILE), lines.concat().as_bytes()).ok();
}
