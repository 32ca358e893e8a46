//! Makes what could run outside the sandbox read-only before a guest starts, and cleans up when it has ended.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::autorun::{Found, RESERVED_NAMES, is_in_dot_git, is_inert, placeholder_text};
use super::disarm::disarm;
use super::guest_files::GuestFiles;
use super::host_git::{Git, Setting, split_key};
use super::journal::{FileId, Run, Runs};
use super::layout::Layout;
use super::paths::{self, MAX_GUARDED, OpenFolder, is_under, limit_guarded, read_regular, resolve, shown, within};
use super::project::{Project, is_shared, read_pointer};
use super::{excludes, git_config, private_home};

/// git's own limit is 10.
const MAX_INCLUDE_DEPTH: usize = 10;

/// Drop this once no process of the guest is left.
pub struct ProjectGuard {
    run: Run,
    store: PathBuf,
    git: Git,
}

impl ProjectGuard {
    pub fn start(project: &Project, layout: &mut Layout, files: &GuestFiles) -> Result<Self> {
        let runs = Runs::lock(&project.store)?;
        runs.killed().iter().for_each(|run| clean_up(&runs, run, &project.store, &project.git, true));
        let mut guard = Self { run: runs.begin()?, store: project.store.clone(), git: project.git.renewed() };
        guard.run.journal.guest_files = Some(files.folder().into());
        let prepared = guard.prepare(&runs, project, layout);
        // Dropping the guard takes this lock again.
        drop(runs);
        prepared.context("cannot guard the project").map(|()| guard)
    }

    fn prepare(&mut self, runs: &Runs, project: &Project, layout: &mut Layout) -> Result<()> {
        let writable = project.root.iter().chain(&project.repository).chain(&project.named.write);
        let roots =
            writable.filter(|root| root.is_dir() && !is_shared(root, &project.home) && layout.is_writable(root));
        let (roots, hidden): (Vec<PathBuf>, _) =
            (roots.cloned().collect(), Vec::from_iter(layout.hidden().filter(|path| path.is_dir()).cloned()));
        let mut found = Found::default();
        found.search(&roots, &hidden)?;
        let plan = Plan::new(project, &roots, &found, layout)?;

        let journal = &mut self.run.journal;
        journal.placeholders = plan.missing.iter().map(|(path, _)| path.into()).collect();
        journal.repositories = plan.copied.iter().map(|(path, settings)| (path.into(), settings.clone())).collect();
        journal.relative_hooks = plan.relative_hooks.iter().cloned().collect();
        // Another run's placeholder is this one's mount point too, so the last to end removes it.
        let shared = runs.others(&self.run).into_iter().flat_map(|other| other.placeholders);
        self.run.journal.placeholders.extend(shared.filter(|path| plan.read_only.contains(Path::new(path))));
        let git_dir = project.git_dir();
        self.run.journal.excluded_in = git_dir.as_ref().map(OsString::from);
        self.run.save()?;

        if let Some((root, git_dir)) = project.root.as_ref().zip(git_dir) {
            // git does not list an empty folder, but `git add -A` outside would take a file.
            let is_file =
                |path: &&Path| path.is_file() || plan.missing.iter().any(|it| it.0 == *path && it.1.is_some());
            let placeholders = self.run.journal.placeholders.iter().map(Path::new);
            let files = placeholders.filter(is_file).filter(|path| found.git_dir_of(path).is_none());
            // If this fails, a placeholder that gets staged is kept.
            excludes::set_block(&git_dir, &self.run.name(), &excludes::patterns(root, files)).ok();
        }
        for (path, text) in &plan.missing {
            // If this fails, whatever the guest makes there is disarmed at its end.
            make_placeholder(path, *text).ok();
        }
        let (mut read_only, mut pinned) = (plan.read_only, plan.pinned);
        for (index, (git_dir, _)) in plan.copied.iter().enumerate() {
            let (own, config) = (self.run.settings_folder(index), git_dir.join("config"));
            if git_config::move_aside(git_dir).is_ok() {
                fs::create_dir(&own)?;
                fs::write(own.join("config"), read_regular(&git_config::real_file(git_dir)).unwrap_or_default())?;
                layout.bind(&git_dir.join(git_config::FOLDER), &own, true);
                pinned.insert(config);
            } else {
                read_only.insert(config);
            }
        }
        let journal = &mut self.run.journal;
        for path in read_only.iter().chain(&pinned) {
            let Some(id) = FileId::of(path) else { continue };
            if pinned.contains(path) {
                layout.pin(path)
            } else {
                layout.make_read_only(path)
            }
            journal.guarded.push((path.into(), id));
        }
        private_home::write_excludes(
            project,
            journal.placeholders.iter().map(Path::new).chain(layout.hidden().map(PathBuf::as_path)),
        )?;
        project.git.check()?;

        journal.project = project.root.as_ref().map(OsString::from);
        journal.started = jiff::Timestamp::now().as_second();
        journal.exempt = hidden.iter().chain(&project.named.write).map(OsString::from).collect();
        journal.roots = roots.iter().map(OsString::from).collect();
        self.run.save()
    }
}

impl Drop for ProjectGuard {
    fn drop(&mut self) {
        match Runs::lock(&self.store) {
            Ok(runs) => clean_up(&runs, &self.run, &self.store, &self.git, false),
            Err(error) => eprintln!("keyhatch: warning: the project is unchecked until the next run: {error:#}"),
        }
    }
}

fn clean_up(runs: &Runs, run: &Run, store: &Path, git: &Git, was_killed: bool) {
    disarm(run, store, &git.renewed(), was_killed);
    let others = runs.others(run);
    for (git_dir, _) in &run.journal.repositories {
        if !others.iter().flat_map(|other| &other.repositories).any(|(used, _)| used == git_dir) {
            git_config::move_back(Path::new(git_dir)).ok();
        }
    }
    let unused = run.journal.placeholders.iter().filter(|path| !others.iter().any(|it| it.placeholders.contains(path)));
    let git = git.renewed();
    // To remove a file that git has would be a change to the project.
    let may_be_staged =
        |path: &Path| read_regular(path).is_some_and(|text| git.staged(path) == Some(text) || git.check().is_err());
    // The user may have filled it from outside.
    for path in unused.map(Path::new).filter(|path| is_inert(path)) {
        let is_gits = path.ends_with("commondir") || path.ends_with("config.worktree");
        if (is_gits || !may_be_staged(path))
            && let Ok((folder, name)) = OpenFolder::around(path)
            && is_inert(&folder.join(name))
        {
            fs::remove_dir(folder.join(name)).or_else(|_| fs::remove_file(folder.join(name))).ok();
        }
    }
    if let Some(git_dir) = &run.journal.excluded_in {
        excludes::set_block(Path::new(git_dir), &run.name(), "").ok();
    }
    if let Some(folder) = run.journal.guest_files.as_ref().filter(|_| was_killed) {
        fs::remove_dir_all(folder).ok();
    }
    run.end();
}

fn make_placeholder(path: &Path, text: Option<&str>) -> std::io::Result<()> {
    let (folder, name) = OpenFolder::around(path)?;
    match text {
        Some(text) => paths::create(&folder.join(name), text.as_bytes()),
        None => fs::create_dir(folder.join(name)),
    }
}

/// What to guard, decided before anything is changed.
struct Plan {
    read_only: BTreeSet<PathBuf>,
    /// Links, which cannot be mounted read-only.
    pinned: BTreeSet<PathBuf>,
    /// Those of `read_only` that need a placeholder, with its text if it is a file.
    missing: Vec<(PathBuf, Option<&'static str>)>,
    /// The repositories of whose settings the guest gets a copy.
    copied: Vec<(PathBuf, Vec<Setting>)>,
    relative_hooks: BTreeSet<String>,
}

impl Plan {
    fn new(project: &Project, roots: &[PathBuf], found: &Found, layout: &Layout) -> Result<Self> {
        limit_guarded(found.named.iter().chain(&found.git_dirs).chain(&found.git_files))?;
        found.git_dirs.iter().chain(&found.git_files).try_for_each(|path| project.git.require_for(path))?;
        let (git, is_named) = (&project.git, |path: &PathBuf| project.named.write.contains(path));
        let reserved = project.root.iter().flat_map(|root| RESERVED_NAMES.split_whitespace().map(|it| root.join(it)));
        let mut wanted: Vec<PathBuf> = reserved.chain(found.named.iter().cloned()).collect();
        wanted.extend(std::env::current_exe().into_iter().chain(crate::config::nh_path()));
        let (mut included, mut copied, mut pinned) = (Vec::new(), Vec::new(), BTreeSet::new());
        for link in &found.links {
            if link.ends_with(".git") || found.git_dir_of(link).is_some() {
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
        while let Some(path) = wanted.pop() {
            let Ok(real) = resolve(&path) else { continue };
            if is_named(&real.path) || roots.contains(&real.path) {
                continue;
            }
            let is_in_reach = |path: &Path| is_under(path, roots) || layout.is_writable(path);
            pinned.extend(real.links.into_iter().map(|(link, _)| link).filter(|link| is_in_reach(link)));
            let first_missing = real.path.ancestors().take_while(|path| path.symlink_metadata().is_err()).last();
            let held = first_missing.unwrap_or(&real.path);
            if !is_in_reach(held) || !read_only.insert(held.to_path_buf()) {
                continue;
            }
            if first_missing.is_some() {
                let is_file = held == real.path && (included.contains(&path) || path.ends_with("config"));
                missing.push((held.to_path_buf(), placeholder_text(held).or(is_file.then_some(""))));
            }
            // What a link in a read-only folder leads to is as good as in that folder.
            let leaves = |link: &&PathBuf| {
                resolve(link).is_ok_and(|it| {
                    it.links.iter().map(|(link, _)| link).chain([&it.path]).any(|path| !path.starts_with(held))
                })
            };
            wanted.extend(within(&found.links, held).filter(leaves).cloned());
        }
        limit_guarded(read_only.iter().chain(&pinned))?;
        Ok(Self { read_only, pinned, missing, copied, relative_hooks })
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
