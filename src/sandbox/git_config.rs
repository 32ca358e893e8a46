//! Gives the guest its own copy of a repository's settings, and carries the harmless changes back.
//!
//! git replaces `config` by renaming, which a mount on that file would refuse inside, and lose if it were done outside.
//! But git follows a link first. So during a run `config` is a link into a folder, and the guest gets another folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::autorun::Found;
use super::host_git::{Git, Setting, split_key};
use super::paths::{OpenFolder, resolve};
use super::project::read_pointer;

pub(super) const FOLDER: &str = "keyhatch";
const MOVED_CONFIG: &str = "keyhatch/config";
/// Each one that is carried back starts a program.
const MAX_CHANGED_SETTINGS: usize = 500;

/// What `git init` and `git clone` write, and an identity.
const NEW_REPOSITORY_KEYS: &str = "advice.detachedhead core.bare core.filemode core.ignorecase core.logallrefupdates
    core.precomposeunicode core.repositoryformatversion core.sparsecheckout core.sparsecheckoutcone core.symlinks
    extensions.objectformat extensions.refstorage extensions.relativeworktrees extensions.worktreeconfig
    lfs.repositoryformatversion user.email user.name";

pub(super) fn is_moved(git_dir: &Path) -> bool {
    git_dir.join("config").read_link().is_ok_and(|target| target == Path::new(MOVED_CONFIG))
        && git_dir.join(FOLDER).symlink_metadata().is_ok_and(|folder| folder.is_dir())
}

/// The file that holds the repository's settings now.
pub(super) fn real_file(git_dir: &Path) -> PathBuf {
    git_dir.join(if is_moved(git_dir) { MOVED_CONFIG } else { "config" })
}

/// git finds the same settings at every step.
pub(super) fn move_aside(git_dir: &Path) -> io::Result<()> {
    if is_moved(git_dir) {
        return Ok(());
    }
    let folder = OpenFolder::new(git_dir)?;
    let (config, lock) = (folder.join("config"), folder.join("config.lock"));
    fs::create_dir(folder.join(FOLDER))?;
    let inner = OpenFolder::new(&git_dir.join(FOLDER))?;
    // The new link is also git's lock on the file.
    let moved = std::os::unix::fs::symlink(MOVED_CONFIG, &lock).and_then(|()| {
        let moved = fs::hard_link(&config, inner.join("config")).and_then(|()| fs::rename(&lock, &config));
        moved.inspect_err(|_| drop(fs::remove_file(&lock)))
    });
    moved.inspect_err(|_| drop(move_back(git_dir)))
}

pub(super) fn move_back(git_dir: &Path) -> io::Result<()> {
    let (folder, inner) = (OpenFolder::new(git_dir)?, OpenFolder::new(&git_dir.join(FOLDER))?);
    if is_moved(git_dir) {
        fs::rename(inner.join("config"), folder.join("config"))?;
    } else if git_dir.join("config").is_file() {
        fs::remove_file(inner.join("config")).ok();
    }
    fs::remove_dir(folder.join(FOLDER))
}

/// Applies what the guest changed from `before` to `after`. Returns the keys that it did not apply.
pub(super) fn carry_back(
    git: &Git,
    git_dir: &Path,
    before: &[Setting],
    after: &[Setting],
    found: &Found,
) -> Vec<String> {
    let (before, after) = (by_key(before), by_key(after));
    let values = |key: &str| after.get(key).map(Vec::as_slice).unwrap_or_default();
    let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let changed: Vec<&String> = keys.into_iter().filter(|key| before.get(*key) != after.get(*key)).collect();
    if changed.iter().map(|key| values(key).len().max(1)).sum::<usize>() > MAX_CHANGED_SETTINGS {
        return vec![format!("all, since more than {MAX_CHANGED_SETTINGS} were changed")];
    }
    if changed.is_empty() {
        return Vec::new();
    }
    // The user may have changed them meanwhile, and may define a remote in another file.
    let file = real_file(git_dir);
    let Some(mut current) = git.read_settings(&file) else { return changed.into_iter().cloned().collect() };
    current.extend(git.settings_in(git_dir).into_iter().flatten().map(|(_, setting)| setting));
    let sections: BTreeSet<_> =
        current.iter().map(|(key, _)| split_key(key)).map(|(own, name, _)| (own, name)).collect();
    let exists = |section: &str, name: &str| sections.contains(&(section, Some(name)));
    let is_harmless = |key: &str| values(key).iter().all(|value| is_harmless(key, value, git_dir, found));
    let is_added = |section: &str, name: &str| {
        let url = format!("{section}.{name}.url");
        name != "origin" && !exists(section, name) && !values(&url).is_empty() && is_harmless(&url)
    };
    let is_remote = |name: &String| name == "." || exists("remote", name) || is_added("remote", name);

    let apply = |key: &str| {
        let is_allowed = match split_key(key) {
            (section @ ("remote" | "submodule"), Some(name), _) => is_added(section, name),
            ("branch", Some(name), "remote" | "merge") => {
                values(&format!("branch.{name}.remote")).iter().all(is_remote)
            }
            _ => false,
        };
        is_allowed && is_harmless(key) && git.set(&file, key, values(key)).is_some()
    };
    changed.into_iter().filter(|key| !apply(key)).cloned().collect()
}

fn by_key(settings: &[Setting]) -> BTreeMap<String, Vec<String>> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in settings {
        values.entry(key.clone()).or_default().push(value.clone());
    }
    values
}

/// Whether a repository that the guest made may keep this setting.
pub(super) fn suits_new_repository((key, value): &Setting, git_dir: &Path, found: &Found) -> bool {
    let points_back = |work_tree: &Path| {
        read_pointer(&work_tree.join(".git"), work_tree).is_some_and(|pointer| pointer.path == git_dir)
    };
    NEW_REPOSITORY_KEYS.split_whitespace().any(|known| known == key)
        || (key == "core.worktree" && without_links(&git_dir.join(value)).is_some_and(|folder| points_back(&folder)))
        || is_harmless(key, value, git_dir, found)
}

fn is_harmless(key: &str, value: &str, git_dir: &Path, found: &Found) -> bool {
    let is_local = || {
        let folder = without_links(&git_dir.parent()?.join(value.strip_prefix("file://").unwrap_or(value)))?;
        Some(!value.contains(['%', '~']) && [folder.join(".git"), folder].iter().any(|it| found.git_dirs.contains(it)))
    };
    let is_url =
        || is_network_url(value) || (!value.trim_start_matches("file:").contains(':') && is_local() == Some(true));
    match split_key(key) {
        ("remote", Some(name), "url") => is_plain_name(name) && is_url(),
        ("remote", Some(name), "fetch") => value
            .split_once(':')
            .is_some_and(|(_, to)| to.starts_with(&format!("refs/remotes/{name}/")) || to.starts_with("refs/tags/")),
        ("remote", Some(name), "promisor" | "partialclonefilter" | "tagopt") => is_plain_name(name),
        ("submodule", Some(_), "url") => is_url(),
        ("submodule", Some(_), "active") => true,
        ("branch", Some(_), "remote") => value == "." || is_plain_name(value),
        ("branch", Some(_), "merge") => value.starts_with("refs/"),
        _ => false,
    }
}

/// git runs a helper program for any other scheme, and for `NAME::ADDRESS`.
fn is_network_url(url: &str) -> bool {
    let is_known = match url.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => matches!(scheme, "https" | "http" | "ssh"),
        Some((login, path)) => login.split('@').all(is_plain_name) && !path.starts_with([':', '-']),
        None => false,
    };
    is_known && url.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/@+".contains(c))
}

fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn without_links(path: &Path) -> Option<PathBuf> {
    resolve(path).ok().filter(|found| found.links.is_empty()).map(|found| found.path)
}
