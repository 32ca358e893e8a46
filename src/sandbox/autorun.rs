//! Finds the files from which a shell, git, an editor or an agent takes commands to run unasked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::paths::{holds_packages, read_unshared, walk};

/// At the top of the project, each of these is held by a placeholder while it does not exist.
pub(super) const RESERVED_NAMES: &str =
    ".claude .codex .cursor .envrc .gemini .idea .mcp.json .opencode .vscode .zed keyhatch.yaml opencode.json
    opencode.jsonc";
const OTHER_NAMES: &str = ".aider.conf.yml .dir-locals.el .exrc .husky .kiro .lefthook.yml .mise.toml .nvim.lua
    .pre-commit-config.yaml .windsurf lefthook-local.yml lefthook.yml mise.local.toml mise.toml";

/// A placeholder is an empty folder, which git does not list, unless a program would fail on one.
const PLACEHOLDER_FILES: [(&str, &str); 5] = [
    (".mcp.json", "{\"mcpServers\":{}}\n"),
    ("opencode.json", "{}\n"),
    ("opencode.jsonc", "{}\n"),
    // This file says where a repository's settings and hooks are.
    ("commondir", "./\n"),
    ("config.worktree", ""),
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
}

impl Found {
    /// Adds what is under `root`, but not in `skipped`.
    pub fn search(&mut self, root: &Path, skipped: &[PathBuf]) -> Result<()> {
        if root.ends_with(".git") {
            self.git_dirs.insert(root.into());
        }
        walk(root, |path, kind| {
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
            } else if is_autorun_name(&name) {
                // Packages often ship their authors' editor settings, and a branch may have any name.
                let mut folders = path.ancestors().take_while(|folder| *folder != root);
                if !folders.any(holds_packages) && !is_in_dot_git(path) {
                    self.named.insert(path.into());
                }
            }
            kind.is_dir() && !skipped.iter().any(|folder| folder == path)
        })
    }

    /// The nearest repository folder that `path` is in.
    pub fn git_dir_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().skip(1).find(|folder| self.git_dirs.contains(*folder))
    }
}

fn is_autorun_name(name: &str) -> bool {
    let mut names = RESERVED_NAMES.split_ascii_whitespace().chain(OTHER_NAMES.split_ascii_whitespace());
    name.ends_with(".code-workspace") || names.any(|known| known == name)
}

pub(super) fn is_in_dot_git(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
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
