//! Decides what to guard in a project, before anything is changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::autorun::{Found, RESERVED_NAMES, is_in_dot_git, is_inert, placeholder_text};
use super::git_config;
use super::host_git::{Git, Setting, split_key};
use super::layout::Layout;
use super::paths::{MAX_GUARDED, is_under, limit_guarded, resolve, shown, within};
use super::project::{Project, read_pointer};
use super::secrets::ConfigPaths;

/// git's own limit is 10.
const MAX_INCLUDE_DEPTH: usize = 10;

pub(super) struct Plan {
    pub read_only: BTreeSet<PathBuf>,
    /// Links, which cannot be mounted read-only.
    pub pinned: BTreeSet<PathBuf>,
    /// Folders that stay writable in one of `read_only`. They are guarded as the rest of the project is.
    pub open: Vec<PathBuf>,
    /// Those of `read_only` and `open` that need a placeholder, with its text if it is a file.
    pub missing: Vec<(PathBuf, Option<&'static str>)>,
    /// The repositories of whose settings the guest gets a copy.
    pub copied: Vec<(PathBuf, Vec<Setting>)>,
    /// The files that repositories' settings include.
    pub included: Vec<PathBuf>,
    pub relative_hooks: BTreeSet<String>,
}

impl Plan {
    pub fn new(
        project: &Project,
        roots: &[PathBuf],
        found: &Found,
        layout: &Layout,
        config: &ConfigPaths,
    ) -> Result<Self> {
        limit_guarded(found.named.iter().chain(&found.git_dirs).chain(&found.git_files))?;
        found.git_dirs.iter().chain(&found.git_files).try_for_each(|path| project.git.require_for(path))?;
        let (git, is_named) = (&project.git, |path: &PathBuf| project.named.write.contains(path));
        let reserved = project.root.iter().flat_map(|root| RESERVED_NAMES.split_whitespace().map(|it| root.join(it)));
        let mut wanted: Vec<PathBuf> = reserved.chain(found.named.iter().cloned()).collect();
        wanted.extend(std::env::current_exe().into_iter().chain(crate::config::nh_path()).chain(config.all().cloned()));
        let (mut included, mut copied, mut pinned) = (Vec::new(), Vec::new(), BTreeSet::new());
        for link in &found.links {
            // Another run may have ended since the search, and put `config` back.
            if (link.ends_with(".git") || found.git_dir_of(link).is_some()) && link.is_symlink() {
                pinned.insert(link.clone());
            }
        }
        wanted.extend(found.git_files.iter().filter(|file| !file.is_symlink()).cloned());

        let dot_gits = found.git_files.iter().chain(&found.git_dirs).filter(|path| path.ends_with(".git"));
        let (mut has_work_tree_settings, mut relative_hooks) = (false, BTreeSet::new());
        for work_tree in dot_gits.filter_map(|path| path.parent()) {
            for (_, (key, value)) in git.settings_in(work_tree).unwrap_or_default() {
                has_work_tree_settings |= key == "extensions.worktreeconfig";
                if key == "core.hookspath" || (key == "core.fsmonitor" && work_tree.join(&value).is_file()) {
                    let hooks = crate::config::resolve_path(work_tree, Path::new(&value));
                    let entries = hooks.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                    wanted.extend(entries.filter(|hook| hook.is_symlink()).chain([hooks.clone()]));
                    relative_hooks.extend((!value.starts_with(['/', '~'])).then_some(value));
                }
            }
        }
        for git_dir in &found.git_dirs {
            let [config, common, own] = ["config", "commondir", "config.worktree"].map(|name| git_dir.join(name));
            wanted.extend((has_work_tree_settings || own.exists()).then_some(own));
            if !is_inert(&common) {
                // `git worktree prune` would take a work tree that the guest cannot see for one that is gone.
                let is_seen = read_pointer(&git_dir.join("gitdir"), git_dir)
                    .is_some_and(|it| is_under(&it.path, roots) && layout.is_writable(&it.path));
                wanted.push(if is_seen { common } else { git_dir.clone() });
                continue;
            }
            wanted.push(git_dir.join("hooks"));
            let settings = git.read_settings(&git_config::real_file(git_dir));
            find_includes(git, git_dir, settings.as_deref().unwrap_or_default(), MAX_INCLUDE_DEPTH, &mut included);
            // A bare repository may be a test's fixture, which git tracks.
            let is_in_use = is_in_dot_git(git_dir) || project.repository.as_ref() == Some(git_dir);
            // With a `commondir`, git cannot write a reftable. Without one, the guest could make its own.
            let is_reftable = settings.iter().flatten().any(|it| it.0 == "extensions.refstorage" && it.1 == "reftable");
            if is_in_use && is_reftable && !is_named(git_dir) {
                ensure!(
                    project.git_dir().as_ref() != Some(git_dir),
                    "{0} uses reftable, so the command could change what your git runs until the run ends. Choose one:\n  \
                     git refs migrate --ref-format=files    convert the repository, with git 2.48 or later\n  \
                     --write {0}    accept that, and keep your own git and editor out of it meanwhile",
                    shown(git_dir)
                );
                wanted.push(git_dir.clone());
                continue;
            }
            wanted.extend((is_in_use && !is_reftable).then_some(common));
            match settings.filter(|_| is_in_use && !is_named(&config) && layout.is_writable(&config)) {
                Some(settings) => copied.push((git_dir.clone(), settings)),
                None => wanted.push(config),
            }
        }

        let (mut read_only, mut missing) = (BTreeSet::new(), Vec::new());
        git.check()?;
        limit_guarded(&included)?;
        wanted.extend(included.iter().cloned());
        let open = project.root.iter().flat_map(|root| project.named.open.iter().map(|name| root.join(name)));
        let has_no_link = |folder: &Path| resolve(folder).is_ok_and(|it| it.links.is_empty());
        let mut open: Vec<PathBuf> = open.filter(|folder| layout.is_writable(folder) && has_no_link(folder)).collect();
        while let Some(path) = wanted.pop() {
            let Ok(real) = resolve(&path) else { continue };
            if is_named(&real.path) || roots.contains(&real.path) {
                continue;
            }
            let is_in_reach = |path: &Path| {
                (is_under(path, roots) && path.parent().is_some_and(|it| layout.shows(it))) || layout.is_writable(path)
            };
            pinned.extend(real.links.into_iter().map(|(link, _)| link).filter(|link| is_in_reach(link)));
            let first_missing = real.path.ancestors().take_while(|path| path.symlink_metadata().is_err()).last();
            let held = first_missing.unwrap_or(&real.path);
            // Such a folder stays closed if that is all that guards `path`.
            open.retain(|folder| !(real.path.starts_with(folder) && folder.starts_with(held)));
            if !is_in_reach(held) || !read_only.insert(held.to_path_buf()) {
                continue;
            }
            if first_missing.is_some() {
                let is_file = held == real.path && (included.contains(&path) || path.ends_with("config"));
                missing.push((held.to_path_buf(), placeholder_text(held).or(is_file.then_some(""))));
            }
            // What a link in a read-only folder leads to is as good as in that folder.
            let is_covered = |path: &PathBuf| {
                path.starts_with(held) && !open.iter().any(|it| it.parent() == Some(held) && path.starts_with(it))
            };
            let leaves = |link: &&PathBuf| {
                resolve(link).is_ok_and(|it| !it.links.iter().map(|(link, _)| link).chain([&it.path]).all(is_covered))
            };
            wanted.extend(within(&found.links, held).filter(|link| is_covered(link)).filter(leaves).cloned());
        }
        open.retain(|folder| folder.parent().is_some_and(|above| read_only.contains(above)));
        missing.extend(open.iter().filter(|folder| !folder.exists()).map(|folder| (folder.clone(), None)));
        limit_guarded(read_only.iter().chain(&pinned))?;
        Ok(Self { read_only, pinned, open, missing, copied, included, relative_hooks })
    }
}

/// Adds the files that `settings`, which are from a file in `folder`, include under any condition.
fn find_includes(git: &Git, folder: &Path, settings: &[Setting], depth: usize, files: &mut Vec<PathBuf>) {
    for (key, value) in settings {
        let file = crate::config::resolve_path(folder, Path::new(value));
        let has_room = depth > 0 && files.len() <= MAX_GUARDED;
        if matches!(split_key(key), ("include" | "includeif", _, "path")) && has_room && !files.contains(&file) {
            files.push(file.clone());
            let settings = file.canonicalize().ok().and_then(|file| git.read_settings(&file)).unwrap_or_default();
            find_includes(git, file.parent().unwrap_or(folder), &settings, depth - 1, files);
        }
    }
}
