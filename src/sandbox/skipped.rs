//! Has git leave alone the files of a work tree that the guest cannot change, and those that were disarmed.
//!
//! The guest's git sees a sparse checkout without them, so a checkout or a rebase changes only their index entries.
//! While a file is not what its entry says, the entry keeps its skip-worktree bit, so that no `commit -a` takes that for
//! a change. A note in the store tells these bits from the user's own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::autorun::{Found, is_in_dot_git, is_inert, placeholder_text};
use super::excludes;
use super::git_index::{Entry, Index};
use super::host_git::{Git, Setting, format_settings, is_true};
use super::journal::{Run, WorkTree};
use super::layout::Layout;
use super::paths::{self, MAX_GUARDED, OpenFolder, open_regular, shown};
use super::project::read_pointer;
use crate::model::text::{hex, shell_word, visible};

const MAX_NAMED_FILES: usize = 50;
const PATTERNS_FILE: &str = "info/sparse-checkout";
const SPARSE_SETTINGS: &str = "[core]\nsparseCheckout = true\nsparseCheckoutCone = false\n\
    [index]\nsparse = false\n[sparse]\nexpectFilesOutsideOfPatterns = true\n";

/// The entries whose bit a run has set, each with its object at that time, unless its file was disarmed.
type Note = BTreeMap<PathBuf, Option<String>>;

/// What a run's start needs to have git skip files.
pub(super) struct Start<'a> {
    pub found: &'a Found,
    pub git: &'a Git,
    pub store: &'a Path,
    /// A folder that the guest can read.
    pub files: &'a Path,
    /// The text of the user's own ignore file.
    pub users_excludes: &'a [u8],
}

/// Names in a work tree, each with whether it is fixed: the guest cannot change it. The nearest above a file decides.
type Rules<'a> = BTreeMap<&'a Path, bool>;

impl Start<'_> {
    /// Call this once `layout` is complete. Returns the settings for the guest's git.
    pub fn apply(&self, run: &mut Run, layout: &mut Layout) -> Vec<Setting> {
        let (rules, mut by_tree, mut settings) = (layout.rules(), BTreeMap::<&Path, Rules>::new(), Vec::new());
        for (path, is_fixed) in &rules {
            if let Some((tree, name)) = in_work_tree(self.found, path) {
                by_tree.entry(tree).or_default().insert(name, *is_fixed);
            }
        }
        by_tree.retain(|_, rules| rules.values().any(|is_fixed| *is_fixed));
        for (number, (tree, mut rules)) in by_tree.into_iter().enumerate() {
            let is_sparse = self.git.setting(tree, "core.sparsecheckout").is_some_and(|(_, value)| is_true(&value));
            let Some(git_dir) = git_dir_of(tree, self.found).filter(|it| !is_sparse && layout.is_writable(it)) else {
                continue;
            };
            let folder = self.files.join(format!("work-tree-{number}"));
            // If this fails, git stops at a file that it cannot change. That file is no less guarded.
            let others = self.set_bits(run, tree, &git_dir, &mut rules);
            if others.and_then(|others| self.write_files(&folder, tree, &rules, &others)).is_ok() {
                layout.bind(&git_dir.join(PATTERNS_FILE), &folder.join("patterns"), false);
                let key = format!("includeif.gitdir:{}.path", excludes::escape(&git_dir.to_string_lossy()));
                settings.push((key, folder.join("config").to_string_lossy().into()));
            }
        }
        settings
    }

    /// Also makes a mount point for the patterns. Returns the names that had the bit, though they are not fixed.
    fn set_bits(&self, run: &mut Run, tree: &Path, git_dir: &Path, rules: &mut Rules) -> io::Result<Vec<PathBuf>> {
        let is_sha256 = self.git.is_sha256(tree);
        let index = Index::open(self.git, tree, git_dir, is_sha256, run.folder())?;
        let (entries, earlier) = (index.entries()?, read_note(self.store, tree));
        // git would add a bare repository without its settings, so those count only once they are tracked.
        let is_tracked = |name: &Path| entries.iter().any(|entry| entry.name.starts_with(name));
        rules.retain(|name, _| self.found.git_dir_of(&tree.join(name)).is_none() || is_tracked(name));
        let is_fixed = |entry: &Entry| entry.name.ancestors().find_map(|name| rules.get(name)) == Some(&true);
        let new: Vec<&Entry> = entries.iter().filter(|entry| !entry.is_skipped && is_fixed(entry)).collect();
        let old = || entries.iter().filter(|entry| entry.is_skipped);
        let others: Vec<PathBuf> = old().filter(|entry| !is_fixed(entry)).map(|entry| entry.name.clone()).collect();
        if others.len() > MAX_GUARDED {
            return Err(ErrorKind::Unsupported.into());
        }

        let patterns = git_dir.join(PATTERNS_FILE);
        run.journal.placeholders.extend(is_inert(&patterns).then(|| patterns.clone().into()));
        run.journal.work_trees.push(WorkTree {
            root: tree.into(),
            git_dir: git_dir.into(),
            fixed: rules.iter().filter(|(_, is_fixed)| **is_fixed).map(|(name, _)| OsString::from(name)).collect(),
            skipped_by_user: old().filter(|it| !earlier.contains_key(&it.name)).map(|it| (&it.name).into()).collect(),
            is_sha256: Some(is_sha256),
        });
        run.save().map_err(io::Error::other)?;
        let mut note: Note = old().filter_map(|it| Some((it.name.clone(), earlier.get(&it.name)?.clone()))).collect();
        note.extend(new.iter().map(|entry| (entry.name.clone(), Some(entry.object.clone()))));
        write_note(self.store, tree, &note)?;
        let names = Vec::from_iter(new.iter().map(|entry| &*entry.name));
        // A hard link has changed a file's ctime. Once that file is skipped, the user's git would take this for an edit.
        index.refresh(&Vec::from_iter(names.iter().copied().filter(|name| rules.contains_key(name)))).ok();
        index.set_skipped(&names, true)?;

        // The user's git reads no patterns, since it has no sparse checkout.
        fs::create_dir(OpenFolder::new(git_dir)?.join("info")).ok();
        let (folder, name) = OpenFolder::around(&patterns)?;
        paths::create(&folder.join(name), placeholder_text(&patterns).unwrap_or_default().as_bytes()).ok();
        open_regular(&folder.join(name)).ok_or(ErrorKind::InvalidData)?;
        Ok(others)
    }

    fn write_files(&self, folder: &Path, tree: &Path, rules: &Rules, others: &[PathBuf]) -> io::Result<()> {
        let (mut patterns, mut ignored) = (String::from("/*\n"), String::from("\n"));
        for (line, is_fixed) in rules.iter().filter_map(|(name, is_fixed)| Some((excludes::pattern(name)?, *is_fixed)))
        {
            patterns.extend([if is_fixed { "!" } else { "" }, &line]);
            // Where it is not tracked, `add -A`, `clean` and `stash -u` would fail on it.
            ignored.push_str(if is_fixed { &line } else { "" });
        }
        // git would clear a bit that no pattern explains. But it deletes a file that a pattern leaves out, edited or not,
        // when it gets to a branch that has it from one that does not. So with such a file there is no sparse checkout.
        let has_file = others.iter().any(|name| tree.join(name).symlink_metadata().is_ok());
        patterns.extend(others.iter().filter_map(|name| Some(format!("!{}", excludes::pattern(name)?))));
        let own = ("core.excludesfile".to_string(), folder.join("ignore").to_string_lossy().into_owned());
        let own = format_settings((!self.git.has_own_excludes(tree)).then_some(&own));
        fs::create_dir(folder)?;
        fs::write(folder.join("patterns"), patterns)?;
        fs::write(folder.join("ignore"), [self.users_excludes, ignored.as_bytes()].concat())?;
        fs::write(folder.join("config"), own + if has_file { "" } else { SPARSE_SETTINGS })
    }
}

#[derive(Default)]
pub(super) struct Outcome {
    /// What to do about the files that are not what git has, and that it goes on skipping, for each work tree.
    pub advice: Vec<String>,
    pub problems: Vec<String>,
}

/// Clears the bits that are no longer needed, and sets those of `disarmed`. `in_use` are other runs' work trees.
pub(super) fn end(
    run: &Run,
    found: &Found,
    disarmed: &[PathBuf],
    in_use: &[OsString],
    git: &Git,
    store: &Path,
) -> Outcome {
    let mut trees: BTreeMap<PathBuf, (WorkTree, Vec<&Path>)> =
        run.journal.work_trees.iter().map(|tree| (PathBuf::from(&tree.root), (tree.clone(), Vec::new()))).collect();
    for (root, name) in disarmed.iter().filter_map(|path| in_work_tree(found, path)) {
        let Some(git_dir) = git_dir_of(root, found) else { continue };
        let new = WorkTree { root: root.into(), git_dir: git_dir.into(), ..WorkTree::default() };
        trees.entry(root.into()).or_insert((new, Vec::new())).1.push(name);
    }
    let mut outcome = Outcome::default();
    for (root, (tree, disarmed)) in trees.iter().filter(|(_, (tree, _))| Path::new(&tree.git_dir).is_dir()) {
        let is_sha256 = tree.is_sha256.unwrap_or_else(|| git.is_sha256(root));
        let index = Index::open(git, root, Path::new(&tree.git_dir), is_sha256, run.folder());
        match index.and_then(|index| settle(&index, tree, disarmed, in_use.contains(&tree.root), store)) {
            Ok(names) => outcome.advice.extend((!names.is_empty()).then(|| advice(root, &names))),
            Err(error) => outcome.problems.push(format!("which files git skips in {} ({error})", shown(root))),
        }
    }
    outcome
}

/// A guest chose the names, so each is quoted to stay one shell word.
fn advice(root: &Path, names: &[PathBuf]) -> String {
    let word = |path: &Path| visible(&shell_word(&path.to_string_lossy()));
    let is_here = std::env::current_dir().is_ok_and(|working| working == root);
    let git = if is_here { "git".into() } else { format!("git -C {}", word(root)) };
    let files = Vec::from_iter(names.iter().take(MAX_NAMED_FILES).map(|name| word(name))).join(" ");
    let rest = if names.len() > MAX_NAMED_FILES { "\nThe next run names the rest." } else { "" };
    format!(
        "git has another version of these files, which could run outside the sandbox and so was not checked out. git \
         skips them, and `git switch` may fail, until you run\n  \
         {git} update-index --no-skip-worktree -- {files}\n\
         and then, to go back to your branch with your own files,\n  \
         {git} switch --merge BRANCH\n\
         or, to stay, and to read and accept git's version,\n  \
         {git} restore -p -- {files}{rest}"
    )
}

fn settle(
    index: &Index,
    tree: &WorkTree,
    disarmed: &[&Path],
    is_in_use: bool,
    store: &Path,
) -> io::Result<Vec<PathBuf>> {
    let root = Path::new(&tree.root);
    let (entries, earlier) = (index.entries()?, read_note(store, root));
    let [fixed, users] = [&tree.fixed, &tree.skipped_by_user].map(|it| BTreeSet::from_iter(it.iter().map(Path::new)));
    let disarmed: BTreeSet<&Path> = disarmed.iter().copied().collect();
    let (mut note, mut to_set, mut to_clear, mut stale) = (Note::new(), Vec::new(), Vec::new(), Vec::new());
    for entry in &entries {
        let is_in = |names: &BTreeSet<&Path>| entry.name.ancestors().any(|name| names.contains(name));
        let is_ours = earlier.contains_key(&entry.name) || (is_in(&fixed) && !users.contains(&*entry.name));
        let is_disarmed = is_in(&disarmed);
        if !(if entry.is_skipped { is_ours } else { is_disarmed }) {
            continue;
        }
        let object = earlier.get(&entry.name).cloned().flatten().filter(|_| !is_disarmed);
        // If the entry is as it was, whatever differs is the user's own change.
        let is_current = object.as_ref() == Some(&entry.object) || index.is_checked_out(entry);
        if is_current && !is_in_use {
            to_clear.push(&*entry.name);
            continue;
        }
        note.insert(entry.name.clone(), if is_current { Some(entry.object.clone()) } else { object });
        to_set.extend((!entry.is_skipped).then_some(&*entry.name));
        stale.extend((!is_current).then(|| entry.name.clone()));
    }
    // In this order, the note has each of our bits at every step.
    index.set_skipped(&to_clear, false)?;
    write_note(store, root, &note)?;
    index.set_skipped(&to_set, true)?;
    Ok(stale)
}

/// The nearest work tree around `path`, and its name there, if git could track that.
fn in_work_tree<'a>(found: &Found, path: &'a Path) -> Option<(&'a Path, &'a Path)> {
    let tree = found.work_trees_of(path).next()?;
    Some((tree, path.strip_prefix(tree).ok().filter(|name| !is_in_dot_git(name))?))
}

/// The folder with the index of `tree`, if it is one that the guest can reach too.
fn git_dir_of(tree: &Path, found: &Found) -> Option<PathBuf> {
    let dot_git = tree.join(".git");
    Some(read_pointer(&dot_git, tree).map_or(dot_git, |it| it.path)).filter(|folder| found.git_dirs.contains(folder))
}

fn note_file(store: &Path, tree: &Path) -> PathBuf {
    store.join(format!("skipped-{}.json", hex(&Sha256::digest(tree.as_os_str().as_bytes())[..16])))
}

fn read_note(store: &Path, tree: &Path) -> Note {
    let text = fs::read(note_file(store, tree)).unwrap_or_default();
    let entries: Vec<(OsString, Option<String>)> = serde_json::from_slice(&text).unwrap_or_default();
    entries.into_iter().map(|(name, object)| (name.into(), object)).collect()
}

fn write_note(store: &Path, tree: &Path, note: &Note) -> io::Result<()> {
    if note.is_empty() {
        fs::remove_file(note_file(store, tree)).ok();
        return Ok(());
    }
    let entries: Vec<_> = note.iter().map(|(name, object)| (name.as_os_str(), object)).collect();
    paths::replace(&note_file(store, tree), &serde_json::to_vec(&entries)?)
}
