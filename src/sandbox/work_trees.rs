//! Prunes the work trees that a guest added in its private home or `/tmp`. git would keep their branches checked out.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::autorun::Found;
use super::journal::Journal;
use super::paths::{self, OpenFolder, read_regular, shown};
use super::project::{HOME_FOLDERS, TEMPORARY_FOLDERS, read_pointer};
use crate::model::text::{quote, shell_word, visible};

/// Returns what to tell the user about each. `others` are the journals of the other runs.
pub(super) fn prune_private(journal: &Journal, found: &Found, others: &[Journal]) -> Vec<String> {
    let prune_one = |entry: &PathBuf| {
        let repository = entry.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
        // If another run's guest could have added it, the last of those runs decides.
        let is_own = is_new_to(journal, entry) && !others.iter().any(|other| is_new_to(other, entry));
        let dot_git = read_pointer(&entry.join("gitdir"), entry).filter(|_| is_own)?.path;
        let tree = dot_git.parent().filter(|_| found.git_dirs.contains(repository))?;
        if is_in_roots(journal, tree) || read_pointer(&dot_git, tree).is_some_and(|back| back.path == *entry) {
            return None;
        }
        let files = describe_files(journal, tree)?;
        let commits = match prune(repository, entry) {
            Ok(branch) => format!("It is pruned, and its commits are on the branch {}", quote(&branch)),
            Err(error) => {
                let remove = format!("git worktree remove -ff {}", shell_word(&tree.to_string_lossy()));
                format!("It is not pruned ({error}); `{}` frees its branch", visible(&remove))
            }
        };
        Some(format!(
            "the work tree {} was outside the project, so {files}. {commits}. Next time, put it in the project or \
             in a folder of --write.",
            shown(tree)
        ))
    };
    found.git_dirs.iter().filter_map(prune_one).collect()
}

fn is_in_roots(journal: &Journal, path: &Path) -> bool {
    journal.roots.iter().any(|root| path.starts_with(root))
}

/// Of each entry that a run finds at its start, it guards the whole or `commondir`.
fn is_new_to(journal: &Journal, entry: &Path) -> bool {
    let common = entry.join("commondir");
    is_in_roots(journal, entry) && !journal.guarded.iter().any(|(path, _)| path == entry || *path == common)
}

/// `None` if the guest has made nothing at `tree`, which is then one that the user has moved or removed.
fn describe_files(journal: &Journal, tree: &Path) -> Option<String> {
    let (home, private_home) = journal.homes.as_ref()?;
    if let Ok(name) = tree.strip_prefix(home) {
        let kept = Path::new(private_home).join(name);
        OpenFolder::new(&kept).ok()?.join(".git").symlink_metadata().ok()?;
        return Some(format!("its files are only in {} (copy what you need, and run nothing there)", shown(&kept)));
    }
    let was_in_memory = TEMPORARY_FOLDERS.iter().chain(&HOME_FOLDERS).any(|folder| tree.starts_with(folder));
    was_in_memory.then(|| "its uncommitted changes are lost".into())
}

/// Returns the branch that has its commits. A detached `HEAD` gets a new one.
fn prune(repository: &Path, entry: &Path) -> io::Result<String> {
    if ["modules", "reftable"].iter().any(|name| entry.join(name).symlink_metadata().is_ok()) {
        return Err(io::Error::other("it may hold commits of its own"));
    }
    let head = read_regular(&entry.join("HEAD")).ok_or(ErrorKind::InvalidData)?;
    let text = String::from_utf8_lossy(head.trim_ascii());
    let branch = if let Some(branch) = text.strip_prefix("ref: refs/heads/") {
        branch.to_string()
    } else if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let (branch, branches) = (format!("detached-{text:.12}"), OpenFolder::new(&repository.join("refs/heads"))?);
        if read_regular(&branches.join(&branch)).as_ref() != Some(&head) {
            paths::create(&branches.join(&branch), &head)?;
        }
        branch
    } else {
        return Err(ErrorKind::InvalidData.into());
    };
    let (folder, name) = OpenFolder::around(entry)?;
    fs::remove_dir_all(folder.join(name)).map(|()| branch)
}
