//! Once a guest has ended, renames what it made that could run outside the sandbox, and tells the user.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::autorun::{Found, has_only_samples, is_inert};
use super::contents::{digest, is_copy};
use super::host_git::{Git, Setting, format_settings};
use super::journal::{FileId, Journal, Run, Runs};
use super::paths::{self, OpenFolder, is_under, read_regular, read_unshared, resolve, shown};
use super::project::read_pointer;
use super::{git_config, git_secrets, skipped, work_trees};
use crate::model::text::{shorten, visible};

const SUFFIX: &str = ".disarmed";
const MAX_LIST_BYTES: usize = 2000;
const MAX_NOTES: usize = 10;

/// `store` holds the private homes. After a kill, the user may have worked in the project since.
/// Returns the lock that it has taken.
pub(super) fn disarm(run: &Run, store: &Path, git: &Git, was_killed: bool) -> Result<Runs> {
    let journal = &run.journal;
    let (mut found, mut problems) = (Found::default(), Vec::new());
    let roots: Vec<PathBuf> = journal.roots.iter().map(PathBuf::from).collect();
    let intact = journal.guarded.iter().filter(|(path, id)| FileId::of(Path::new(path)) == Some(*id));
    let mut trusted: BTreeSet<&Path> = intact.map(|(path, _)| Path::new(path)).collect();
    // A mount ends when its file is replaced from outside. Nothing tells what the user wrote then from what the guest did.
    let open = journal.contents.iter().map(|(path, before)| (Path::new(path), before));
    let (same, changed): (Vec<_>, Vec<_>) = open
        .filter(|(path, _)| !trusted.contains(path))
        .partition(|(path, before)| before.is_some() && digest(path, read_unshared) == **before);
    let changed: Vec<PathBuf> = changed.into_iter().map(|(path, _)| path.into()).collect();
    trusted.extend(same.into_iter().map(|(path, _)| path));
    let exempt: Vec<PathBuf> = journal.exempt.iter().map(PathBuf::from).filter(|it| !changed.contains(it)).collect();
    problems.extend(found.search(&roots, &exempt, |_| ()).err().map(|error| format!("{error:#}")));
    let originals = trusted.clone();
    let hooks = hooks_of_new_work_trees(journal, &found, &originals, &roots);
    found.named.extend(hooks.into_iter().chain(changed));

    let runs = Runs::lock(store)?;
    let mut pass = Pass { journal, git, found: &found, trusted, exempt: &exempt, renamed: Vec::new(), problems };
    let mut dropped = Vec::new();
    for (index, (git_dir, before)) in journal.repositories.iter().enumerate() {
        let (git_dir, copy) = (Path::new(git_dir), run.settings_folder(index).join("config"));
        if pass.is_trusted(&git_dir.join("config"))
            && read_regular(&copy) != read_regular(&git_config::real_file(git_dir))
        {
            let (before, after) = (&git_secrets::for_guest(before, &mut BTreeSet::new()), git.read_settings(&copy));
            dropped.extend(after.iter().flat_map(|after| git_config::carry_back(git, git_dir, before, after, &found)));
        }
    }
    // A new work tree has the project's own files.
    let is_checked_out = |path: &Path| {
        let names = found.work_trees_of(path).filter_map(|tree| path.strip_prefix(tree).ok());
        let mut same = names.flat_map(|name| roots.iter().map(move |root| root.join(name)));
        same.any(|original| original != path && originals.contains(&*original) && is_copy(path, &original))
    };
    // The deepest come first, so that no rename moves what is still to be checked.
    let all: BTreeSet<&PathBuf> =
        [&found.git_dirs, &found.git_files, &found.links, &found.named].into_iter().flatten().collect();
    for path in all.into_iter().rev() {
        if found.git_dirs.contains(path) {
            pass.check_git_dir(path);
        }
        let is_armed = (found.named.contains(path) && !is_inert(path) && !is_checked_out(path))
            || (found.git_files.contains(path) && !is_inert(path) && !pass.names_known_repository(path))
            || (found.links.contains(path) && pass.is_harmful_link(path, store));
        if is_armed {
            pass.set_aside(path);
        }
    }

    let (disarmed, renamed): (Vec<PathBuf>, Vec<PathBuf>) = pass.renamed.into_iter().unzip();
    let others = runs.others(run);
    let pruned = work_trees::prune_private(journal, &found, &others);
    let in_use: Vec<_> = others.into_iter().flat_map(|it| it.work_trees).map(|tree| tree.root).collect();
    let outcome = skipped::end(run, &found, &disarmed, &in_use, &git.renewed(), store);
    pass.problems.extend(git.check().err().map(|error| error.to_string()).into_iter().chain(outcome.problems));

    let list = |paths: &[PathBuf]| -> Vec<String> {
        let project = journal.project.as_ref().filter(|_| !was_killed);
        paths.iter().map(|path| shown(project.and_then(|it| path.strip_prefix(it).ok()).unwrap_or(path))).collect()
    };
    let was_guarded = |path: &PathBuf| journal.guarded.iter().any(|(guarded, _)| guarded == path);
    let replaced: Vec<PathBuf> = disarmed.into_iter().filter(was_guarded).collect();
    let run = if was_killed { "a run that was killed" } else { "the command" };
    report("replaced from outside, after which the command could have written them too", &list(&replaced));
    report(
        &format!("renamed what {run} left that could run outside the sandbox; read it before you restore it"),
        &list(&renamed),
    );
    for note in [&outcome.advice, &pruned].into_iter().flat_map(|notes| notes.iter().take(MAX_NOTES)) {
        writeln!(io::stderr(), "keyhatch: {note}").ok();
    }
    report("git settings that were not kept", &Vec::from_iter(dropped.iter().map(|key| visible(key))));
    report("warning: check these yourself before you use the project", &pass.problems);
    Ok(runs)
}

/// git looks for a relative `core.hooksPath` in each work tree, and so also in one that the guest has added.
fn hooks_of_new_work_trees(
    journal: &Journal,
    found: &Found,
    guarded: &BTreeSet<&Path>,
    roots: &[PathBuf],
) -> Vec<PathBuf> {
    let is_new =
        |dot_git: &&PathBuf| !guarded.contains(dot_git.as_path()) && !guarded.contains(&*dot_git.join("hooks"));
    let dot_gits = found.git_files.iter().chain(&found.git_dirs).filter(|path| path.ends_with(".git")).filter(is_new);
    let mut hooks = Vec::new();
    for tree in dot_gits.filter_map(|dot_git| dot_git.parent()) {
        let real = journal.relative_hooks.iter().filter_map(|name| Some(resolve(&tree.join(name)).ok()?.path));
        hooks.extend(real.filter(|path| is_under(path, roots) && !tree.starts_with(path)));
    }
    hooks
}

/// The terminal may be gone, and the clean-up must go on.
pub(super) fn report(what: &str, items: &[String]) {
    if !items.is_empty() {
        writeln!(io::stderr(), "keyhatch: {what}: {}", shorten(&items.join(", "), MAX_LIST_BYTES)).ok();
    }
}

struct Pass<'a> {
    journal: &'a Journal,
    git: &'a Git,
    found: &'a Found,
    /// These and all under them are the user's, down to any folder that the guest could write.
    trusted: BTreeSet<&'a Path>,
    exempt: &'a [PathBuf],
    /// Each old name and its new one.
    renamed: Vec<(PathBuf, PathBuf)>,
    problems: Vec<String>,
}

impl Pass<'_> {
    fn is_trusted(&self, path: &Path) -> bool {
        let is_writable = |path: &Path| self.journal.roots.iter().chain(&self.journal.open).any(|it| it == path);
        self.exempt.iter().any(|exempt| exempt == path)
            || path.ancestors().take_while(|path| !is_writable(path)).any(|path| self.trusted.contains(path))
    }

    fn check_git_dir(&mut self, git_dir: &Path) {
        let [hooks, common, rebase] = ["hooks", "commondir", "rebase-merge"].map(|name| git_dir.join(name));
        if !has_only_samples(&hooks) {
            self.set_aside(&hooks);
        }
        // A repository that had settings of its own keeps to them.
        let is_main = self.journal.repositories.iter().any(|(known, _)| Path::new(known) == git_dir);
        if !is_inert(&common) && (is_main || !self.names_known_repository(&common)) {
            self.set_aside(&common);
        }
        // `git rebase --continue` runs the `exec` lines of this list.
        let steps = rebase.join("git-rebase-todo");
        let is_exec = |line: &str| matches!(line.split_whitespace().next(), Some("exec" | "x"));
        if steps.symlink_metadata().is_ok_and(|about| about.ctime() >= self.journal.started)
            && read_regular(&steps).is_none_or(|text| String::from_utf8_lossy(&text).lines().any(is_exec))
        {
            self.set_aside(&steps);
        }
        if !self.is_trusted(&git_dir.join("config")) {
            self.check_settings(git_dir, &git_config::real_file(git_dir));
        }
        self.check_settings(git_dir, &git_dir.join("config.worktree"));
    }

    /// Leaves only the settings that are harmless, or that were there at the start.
    fn check_settings(&mut self, git_dir: &Path, file: &Path) {
        if self.is_trusted(file) || is_inert(file) {
            return;
        }
        let before = self.journal.repositories.iter().find(|(known, _)| Path::new(known) == git_dir);
        let before: BTreeSet<&Setting> = before.into_iter().flat_map(|(_, settings)| settings).collect();
        // The project's `origin` is where the user's own pushes go.
        let is_project = self.journal.project.as_ref().is_some_and(|root| Path::new(root).join(".git") == git_dir);
        let is_kept = |setting: &&Setting| {
            before.contains(*setting)
                || (git_config::suits_new_repository(setting, git_dir, self.found)
                    && !(is_project && setting.0.starts_with("remote.origin.")))
        };
        let settings = self.git.read_settings(file);
        let kept: Vec<&Setting> = settings.iter().flatten().filter(is_kept).collect();
        let is_clean = settings.as_ref().is_some_and(|all| all.len() == kept.len()) && read_unshared(file).is_some();
        if !is_clean && self.set_aside(file) {
            let text = format_settings(kept);
            OpenFolder::around(file).and_then(|(folder, name)| paths::create(&folder.join(name), text.as_bytes())).ok();
        }
    }

    /// Whether `file` leads straight to a repository that is checked here.
    fn names_known_repository(&self, file: &Path) -> bool {
        let target = file.parent().and_then(|folder| read_pointer(file, folder));
        let is_known = target.is_some_and(|it| it.links.is_empty() && self.found.git_dirs.contains(&it.path));
        is_known && read_unshared(file).is_some()
    }

    /// git writes through a link in its folder, and nothing in a private home is checked.
    fn is_harmful_link(&self, link: &Path, store: &Path) -> bool {
        if let Some(git_dir) = self.found.git_dir_of(link) {
            // Another run may have ended since the search, and put `config` back.
            return link.is_symlink() && !(link == git_dir.join("config") && git_config::is_moved(git_dir));
        }
        // These lead elsewhere for each process.
        let varies = |link: &Path| link.starts_with("/proc") && (link.ends_with("cwd") || link.ends_with("root"));
        resolve(link).is_ok_and(|it| it.path.starts_with(store) || it.links.iter().any(|(link, _)| varies(link)))
    }

    /// Returns whether it was renamed.
    fn set_aside(&mut self, path: &Path) -> bool {
        if self.is_trusted(path) {
            return false;
        }
        match rename(path) {
            Ok(name) => self.renamed.push((path.into(), path.with_file_name(name))),
            Err(error) if error.kind() == ErrorKind::NotFound => return false,
            Err(error) => {
                self.problems.push(format!("{} ({error})", shown(path)));
                return false;
            }
        }
        true
    }
}

fn rename(path: &Path) -> io::Result<OsString> {
    let (folder, name) = OpenFolder::around(path)?;
    folder.make_writable();
    // The name may be as long as a name can be.
    let stem = shorten(&name.to_string_lossy(), 200).into_owned();
    let mut new = format!("{stem}{SUFFIX}");
    if folder.join(&new).symlink_metadata().is_ok() {
        new = format!("{stem}.{:08x}{SUFFIX}", rand::random::<u32>());
    }
    if let Ok(target) = folder.join(name).read_link() {
        // A link could still be followed under its new name, so only its text is kept.
        fs::remove_file(folder.join(name))?;
        paths::create(&folder.join(&new), target.as_os_str().as_encoded_bytes()).ok();
    } else {
        fs::rename(folder.join(name), folder.join(&new))?;
    }
    Ok(new.into())
}
