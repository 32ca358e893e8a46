//! Lets the guest remove a folder of build output, by checking what is in it at the end, as in a new folder.
//!
//! A folder with a mount in it cannot be removed. And one that can be removed can be made anew, so no mount would help.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::autorun::{Found, has_only_samples, is_in_dot_git};
use super::contents::digest;
use super::git_config;
use super::host_git::Git;
use super::paths::{read_unshared, resolve, within};
use super::project::read_pointer;

/// A folder counts only if git ignores it too.
const FOLDERS: &str = ".build .dart_tool .gradle .next .nox .terraform .tox .venv _build build dist out target venv";

/// Takes out of `found` what needs no mount, and returns the digests of the files among that. A link stays guarded, and
/// so does a repository with hooks or settings that the end of the run would take for the guest's.
pub(super) fn release(found: &mut Found, root: &Path, git: &Git) -> Vec<(PathBuf, Option<String>)> {
    let mut ignored = BTreeMap::<PathBuf, bool>::new();
    let mut is_output = |path: &&PathBuf| {
        let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root) && *folder != root);
        let mut named = folders.filter(|folder| FOLDERS.split_whitespace().any(|name| folder.ends_with(name)));
        named.any(|folder| {
            !is_in_dot_git(folder) && *ignored.entry(folder.into()).or_insert_with(|| git.ignores(folder))
        })
    };
    let has_no_link = |path: &&PathBuf| within(&found.links, path).next().is_none();
    // The user's git goes there from elsewhere.
    let target = |file: &PathBuf| Some(read_pointer(file, file.parent()?).or_else(|| resolve(file).ok())?.path);
    let in_use: Vec<PathBuf> = found.git_files.iter().filter(|file| !is_output(file)).filter_map(target).collect();
    let is_plain = |git_dir: &&PathBuf| {
        let config = git_dir.join("config");
        let settings = read_unshared(&config).and_then(|_| git.read_settings(&config));
        settings.is_some_and(|all| all.iter().all(|it| git_config::suits_new_repository(it, git_dir, found)))
            && !in_use.contains(git_dir)
            && has_only_samples(&git_dir.join("hooks"))
            && ["commondir", "config.worktree", "worktrees"]
                .iter()
                .all(|name| git_dir.join(name).symlink_metadata().is_err())
    };
    let git_dirs: Vec<PathBuf> =
        found.git_dirs.iter().filter(&mut is_output).filter(has_no_link).filter(is_plain).cloned().collect();
    let leads_to_one = |file: &&PathBuf| {
        let target = file.parent().and_then(|folder| read_pointer(file, folder));
        target.is_some_and(|it| it.links.is_empty() && git_dirs.contains(&it.path)) && read_unshared(file).is_some()
    };
    let git_files: Vec<PathBuf> = found.git_files.iter().filter(&mut is_output).filter(leads_to_one).cloned().collect();
    let named = found.named.iter().filter(&mut is_output).filter(has_no_link);
    let named: Vec<_> = named.map(|path| (path.clone(), digest(path))).filter(|(_, digest)| digest.is_some()).collect();

    found.git_dirs.retain(|path| !git_dirs.contains(path));
    found.git_files.retain(|path| !git_files.contains(path));
    found.named.retain(|path| !named.iter().any(|(released, _)| released == path));
    named
}
