//! Finds the files from which a shell, git, an editor or an agent takes commands to run unasked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::paths::{holds_packages, read_unshared, resolve, walk, within};

/// At the top of the project, each of these is held by a placeholder while it does not exist.
pub(super) const RESERVED_NAMES: &str =
    ".claude .codex .cursor .envrc .gemini .idea .mcp.json .opencode .vscode .zed keyhatch.yaml opencode.json
    opencode.jsonc";
const OTHER_NAMES: &str = ".aider.conf.yml .dir-locals.el .exrc .husky .kiro .lefthook.yml .mise.toml .nvim.lua
    .pre-commit-config.yaml .windsurf lefthook-local.yml lefthook.yml mise.local.toml mise.toml";
/// The folders that git keeps in a repository. No work tree is in one of these.
const GIT_FOLDERS: &str = "branches hooks info lfs logs modules objects rebase-apply rebase-merge refs reftable remotes
    rr-cache sequencer worktrees";

/// A placeholder is an empty folder, which git does not list, unless a program would fail on one.
const PLACEHOLDER_FILES: [(&str, &str); 6] = [
    (".mcp.json", "{\"mcpServers\":{}}\n"),
    ("opencode.json", "{}\n"),
    ("opencode.jsonc", "{}\n"),
    // This file says where a repository's settings and hooks are.
    ("commondir", "./\n"),
    ("config.worktree", ""),
    ("sparse-checkout", "/*\n"),
];

#[derive(Default)]
pub(super) struct Found {
    /// Files and folders with one of the names above.
    pub named: BTreeSet<PathBuf>,
    /// Whatever git could take for a repository's own folder.
    pub git_dirs: BTreeSet<PathBuf>,
    /// Each `.git` that is a file or a link.
    pub git_files: BTreeSet<PathBuf>,
    pub links: BTreeSet<PathBuf>,
    /// Names and links in packages and repositories. They count only if a link from elsewhere leads to them.
    tucked_away: BTreeSet<PathBuf>,
}

impl Found {
    /// Adds what is under `roots`, but not in `skipped`. A failure does not stop the search. `visit` sees each path.
    pub fn search(&mut self, roots: &[PathBuf], skipped: &[PathBuf], mut visit: impl FnMut(&Path)) -> Result<()> {
        let outcomes: Vec<_> = roots.iter().map(|root| self.search_one(root, skipped, &mut visit)).collect();
        let mut links: Vec<PathBuf> = self.links.difference(&self.tucked_away).cloned().collect();
        let mut entered = BTreeSet::new();
        while let Some(link) = links.pop() {
            let Some(target) = resolve(&link).ok().map(|it| it.path).filter(|it| entered.insert(it.clone())) else {
                continue;
            };
            for path in within(&self.tucked_away, &target).filter(|path| !is_tucked_away(path, &target)) {
                links.extend(self.links.get(path).cloned());
                self.named.extend(has_autorun_name(path).then(|| path.clone()));
            }
        }
        outcomes.into_iter().collect()
    }

    fn search_one(&mut self, root: &Path, skipped: &[PathBuf], visit: &mut impl FnMut(&Path)) -> Result<()> {
        if root.ends_with(".git") {
            self.git_dirs.insert(root.into());
        }
        walk(root, |path, kind| {
            visit(path);
            // Some file systems ignore case.
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let has = |name: &str| path.with_file_name(name).symlink_metadata().is_ok();
            if kind.is_symlink() {
                self.links.insert(path.into());
            }
            if name == ".git" {
                if kind.is_dir() { &mut self.git_dirs } else { &mut self.git_files }.insert(path.into());
            } else if name == "head" && has("HEAD") && (has("commondir") || (has("objects") && has("refs"))) {
                self.git_dirs.extend(path.parent().map(Path::to_path_buf));
            } else if kind.is_symlink() || has_autorun_name(path) {
                if root.ends_with(".git") || is_tucked_away(path, root) {
                    self.tucked_away.insert(path.into());
                } else if has_autorun_name(path) {
                    self.named.insert(path.into());
                }
            }
            kind.is_dir() && !skipped.iter().any(|folder| folder == path)
        })
    }

    /// The nearest repository folder that `path` is in, unless it is in a work tree inside that folder.
    pub fn git_dir_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let git_dir = path.ancestors().skip(1).find(|folder| self.git_dirs.contains(*folder))?;
        let is_in_work_tree = self.work_trees_of(path).any(|tree| tree != git_dir && tree.starts_with(git_dir));
        (is_gits_own(git_dir, path) || !is_in_work_tree).then_some(git_dir)
    }

    /// Whether `path` is a repository, or a part of one that is checked by what git would make of it.
    pub fn is_part_of_git(&self, path: &Path) -> bool {
        let is_checked = ["commondir", "config", "config.worktree", "hooks"].iter().any(|name| path.ends_with(name));
        self.git_dirs.contains(path)
            || path.ends_with(".git")
            || (is_checked && path.parent().is_some_and(|folder| self.git_dirs.contains(folder)))
    }

    /// The folders above `path` that have a `.git`.
    pub fn work_trees_of<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().skip(1).filter(move |folder| {
            let dot_git = folder.join(".git");
            self.git_files.contains(&dot_git) || self.git_dirs.contains(&dot_git)
        })
    }
}

pub(super) fn is_gits_own(git_dir: &Path, path: &Path) -> bool {
    GIT_FOLDERS.split_whitespace().any(|name| path.starts_with(git_dir.join(name)))
}

/// Packages often ship their authors' editor settings, and a branch may have any name.
pub(super) fn is_tucked_away(path: &Path, root: &Path) -> bool {
    let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root) && *folder != root);
    folders.any(|folder| holds_packages(folder) || folder.ends_with(".git"))
}

fn has_autorun_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut names = RESERVED_NAMES.split_ascii_whitespace().chain(OTHER_NAMES.split_ascii_whitespace());
    name.ends_with(".code-workspace") || names.any(|known| known == name)
}

pub(super) fn is_reserved(path: &Path, root: &Path) -> bool {
    path.parent() == Some(root) && RESERVED_NAMES.split_whitespace().any(|name| path.ends_with(name))
}

pub(super) fn is_in_dot_git(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

pub(super) fn has_only_samples(hooks: &Path) -> bool {
    let is_sample = |entry: std::io::Result<std::fs::DirEntry>| {
        entry.is_ok_and(|entry| entry.path().extension().is_some_and(|extension| extension == "sample"))
    };
    is_inert(hooks) || hooks.read_dir().is_ok_and(|mut entries| entries.all(is_sample))
}

/// `None` if the placeholder for `path` is a folder.
pub(super) fn placeholder_text(path: &Path) -> Option<&'static str> {
    PLACEHOLDER_FILES.iter().find(|(name, _)| path.ends_with(name)).map(|(_, text)| *text)
}

/// Whether `path` is missing, empty, or holds no more than a placeholder does.
pub(super) fn is_inert(path: &Path) -> bool {
    match path.symlink_metadata() {
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        Ok(about) if about.is_dir() => path.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
        Ok(_) => read_unshared(path).is_some_and(|text| text == placeholder_text(path).unwrap_or("").as_bytes()),
    }
}
