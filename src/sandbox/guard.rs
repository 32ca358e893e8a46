//! Makes what could run outside the sandbox read-only before a guest starts, and cleans up when it has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::autorun::{Found, is_inert, is_reserved, placeholder_text};
use super::contents::digest;
use super::disarm::{disarm, report};
use super::guard_plan::Plan;
use super::guest_files::GuestFiles;
use super::host_git::{Git, format_settings, split_key};
use super::journal::{FileId, Journal, Run, Runs};
use super::layout::Layout;
use super::paths::{self, OpenFolder, is_under, read_regular, shown};
use super::project::{Project, is_shared};
use super::secrets::ConfigPaths;
use super::{env_files, excludes, git_config, git_secrets, private_home, skipped};
use crate::config::{CONFIG_FILE_NAME, real_path};
use crate::model::text::visible;

/// Drop this once no process of the guest is left.
pub struct ProjectGuard {
    run: Run,
    store: PathBuf,
    git: Git,
}

impl ProjectGuard {
    pub fn start(project: &Project, layout: &mut Layout, files: &GuestFiles, config: &ConfigPaths) -> Result<Self> {
        let runs = Runs::lock(&project.store)?;
        let (killed, run) = (runs.killed(), runs.begin()?);
        drop(runs);
        let mut guard = Self { run, store: project.store.clone(), git: project.git.renewed() };
        guard.run.journal.guest_files = Some(files.folder().into());
        killed.into_iter().try_for_each(|run| clean_up(&run, &project.store, &project.git, true))?;
        guard.prepare(project, layout, files, config).context("cannot guard the project")?;
        hint_at_hidden_remotes(project, layout);
        Ok(guard)
    }

    fn prepare(
        &mut self,
        project: &Project,
        layout: &mut Layout,
        files: &GuestFiles,
        config: &ConfigPaths,
    ) -> Result<()> {
        let writable = project.root.iter().chain(&project.repository).chain(&project.named.write);
        let roots =
            writable.filter(|root| root.is_dir() && !is_shared(root, &project.home) && layout.is_writable(root));
        let (roots, hidden): (Vec<PathBuf>, _) =
            (roots.cloned().collect(), Vec::from_iter(layout.hidden().filter(|path| path.is_dir()).cloned()));
        let found = search(project, layout, &roots, &hidden)?;

        let runs = Runs::lock(&self.store)?;
        let plan = Plan::new(project, &roots, &found, layout, config)?;
        let journal = &mut self.run.journal;
        journal.placeholders = plan.missing.iter().map(|(path, _)| path.into()).collect();
        journal.repositories = plan.copied.iter().map(|(path, settings)| (path.into(), settings.clone())).collect();
        journal.relative_hooks = plan.relative_hooks.iter().cloned().collect();
        // Another run's placeholder is this one's mount point too, so the last to end removes it.
        let shared = runs.others(&self.run).into_iter().flat_map(|other| other.placeholders);
        let is_mounted = |path: &OsString| plan.read_only.iter().chain(&plan.open).any(|it| it == path);
        self.run.journal.placeholders.extend(shared.filter(is_mounted));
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
        for folder in plan.open.iter().filter(|folder| OpenFolder::new(folder).is_ok()) {
            layout.bind(folder, folder, true);
            self.run.journal.open.push(folder.into());
        }
        let (mut read_only, mut pinned) = (plan.read_only, plan.pinned);
        let mut withheld = BTreeSet::new();
        for (index, (git_dir, settings)) in plan.copied.iter().enumerate() {
            let (own, config) = (self.run.settings_folder(index), git_dir.join("config"));
            if git_config::move_aside(git_dir).is_ok() {
                fs::create_dir(&own)?;
                let copy = git_secrets::copy_for_guest(&git_config::real_file(git_dir), settings, &mut withheld);
                fs::write(own.join("config"), copy)?;
                layout.bind(&git_dir.join(git_config::FOLDER), &own, true);
                pinned.insert(config);
            } else {
                read_only.insert(config);
            }
        }
        // Settings of which the guest gets no copy are hidden whole.
        let own = found.git_dirs.iter().flat_map(|it| [git_config::real_file(it), it.join("config.worktree")]);
        for file in own.chain(plan.included).filter_map(|file| file.canonicalize().ok()) {
            if layout.shows(&file) && !project.named.shows(&file) && git_secrets::has_secret(&project.git, &file) {
                layout.hide(&file);
                withheld.insert(file.to_string_lossy().into());
            }
        }
        report("git settings withheld as likely secrets", &Vec::from_iter(withheld.iter().map(|key| visible(key))));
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
        let is_exposed = |path: &&PathBuf| {
            !found.is_part_of_git(path) && path.parent().is_some_and(|folder| layout.is_writable(folder))
        };
        // A hidden folder may hold the database, whose locks this process would lose by opening it.
        let digest = |path: &Path| (layout.shows(path) || !path.is_dir()).then(|| digest(path, read_regular)).flatten();
        let exposed = read_only.iter().chain(&pinned).filter(is_exposed);
        journal.contents = exposed.map(|path| (path.into(), digest(path))).collect();

        link_files(&self.run, &runs.others(&self.run), layout, config);

        let journal = &self.run.journal;
        private_home::write_git_settings(project);
        let users_excludes = &private_home::users_excludes(project)?;
        let mounted = journal.placeholders.iter().map(Path::new).chain(layout.hidden().map(PathBuf::as_path));
        private_home::write_excludes(project, users_excludes, mounted);
        let (git, store) = (&project.git, &self.store);
        let start = skipped::Start { found: &found, git, store, files: files.folder(), users_excludes };
        let mut settings = Vec::from_iter(private_home::setting_over_users(project, layout));
        settings.extend(start.apply(&mut self.run, layout));
        fs::write(&layout.git_settings, format_settings(&settings))?;
        project.git.check()?;
        if let Some(root) = &project.root {
            show_placeholders_as_links(&self.run.journal, root, layout, files)?;
        }

        let journal = &mut self.run.journal;
        journal.homes = Some((project.home.clone().into(), project.private_home().into()));
        journal.project = project.root.as_ref().map(OsString::from);
        journal.started = jiff::Timestamp::now().as_second();
        journal.exempt = hidden.iter().chain(&project.named.write).map(OsString::from).collect();
        journal.roots = roots.iter().map(OsString::from).collect();
        self.run.save()
    }
}

impl Drop for ProjectGuard {
    fn drop(&mut self) {
        if let Err(error) = clean_up(&self.run, &self.store, &self.git, false) {
            eprintln!("keyhatch: warning: the project is unchecked until the next run: {error:#}");
        }
    }
}

/// Searches the project once, for what runs commands and for `.env` files, which it hides.
fn search(project: &Project, layout: &mut Layout, roots: &[PathBuf], hidden: &[PathBuf]) -> Result<Found> {
    let (mut found, mut named) = (Found::default(), Vec::new());
    let mut visit = |path: &Path| named.extend(env_files::is_named_so(path).then(|| path.to_path_buf()));
    found.search(roots, hidden, &mut visit)?;
    // The search passes over a hidden folder, of which the user may have exposed a part.
    let in_project = project.named.expose.iter().filter(|path| is_under(path, project.root.as_slice()));
    let exposed: Vec<PathBuf> = in_project.filter(|path| path.is_dir() && is_under(path, hidden)).cloned().collect();
    Found::default().search(&exposed, &[], &mut visit)?;
    let mut files = BTreeSet::from_iter(env_files::untracked(project, &named)?);
    files.retain(|file| !project.named.shows(file) && layout.shows(file));
    files.iter().for_each(|file| layout.hide(file));
    let working = std::env::current_dir()?;
    let names = Vec::from_iter(files.iter().map(|file| shown(file.strip_prefix(&working).unwrap_or(file))));
    report("hidden as likely secrets, so they read as empty; --expose FILE shows one", &names);
    Ok(found)
}

/// `npm pack` takes every regular file, whatever git ignores, but no link. So the guest sees a link to the same text.
fn show_placeholders_as_links(journal: &Journal, root: &Path, layout: &mut Layout, files: &GuestFiles) -> Result<()> {
    let reserved = journal.placeholders.iter().map(Path::new).filter(|path| is_reserved(path, root));
    for (number, path) in reserved.filter(|path| path.is_file() && is_inert(path)).enumerate() {
        let Some(text) = placeholder_text(path).filter(|_| layout.shows(path)) else { continue };
        let [file, link] = ["placeholder", "link"].map(|kind| files.folder().join(format!("{kind}-{number}")));
        fs::write(&file, text)?;
        std::os::unix::fs::symlink(&file, &link)?;
        layout.bind(path, &link, false);
    }
    Ok(())
}

/// Gives each guarded or hidden file a second name. Editors such as vim then save it in place, which keeps its mount.
fn link_files(run: &Run, others: &[Journal], layout: &Layout, config: &ConfigPaths) {
    let guarded = run.journal.contents.iter().map(|(path, _)| path).filter(|it| !run.journal.placeholders.contains(it));
    // Another run would disarm a new file for having a second name.
    let is_new_to = |other: &Journal, path: &Path| {
        let is_known = other.guarded.iter().any(|(known, id)| known == path && FileId::of(path) == Some(*id));
        !is_known && other.roots.iter().any(|root| path.starts_with(root))
    };
    let guarded = guarded.map(Path::new).filter(|path| !others.iter().any(|other| is_new_to(other, path)));
    let hidden = layout.hidden().filter(|path| path.parent().is_some_and(|folder| layout.is_writable(folder)));
    // A link changes the file's ctime, at which a running `serve` would reload.
    let loaded = Vec::from_iter(config.all().map(|path| real_path(path)));
    let is_loaded = |path: &Path| path.ends_with(CONFIG_FILE_NAME) || is_under(path, &loaded);
    for (number, path) in guarded.chain(hidden.map(PathBuf::as_path)).filter(|path| !is_loaded(path)).enumerate() {
        // This fails for a folder, which needs none, and across file systems. A save then counts as a replacement.
        let link = run.folder().join(format!("file-{number}"));
        OpenFolder::around(path).and_then(|(folder, name)| fs::hard_link(folder.join(name), link)).ok();
    }
}

/// git would say only that the folder is no repository.
fn hint_at_hidden_remotes(project: &Project, layout: &Layout) {
    let Some(root) = &project.root else { return };
    for (_, (key, url)) in project.git.settings_in(root).unwrap_or_default() {
        let ("remote", Some(name), "url" | "pushurl") = split_key(&key) else { continue };
        let folder = crate::config::resolve_path(root, Path::new(url.strip_prefix("file://").unwrap_or(&url)));
        if let Some(folder) = folder.canonicalize().ok().filter(|folder| !layout.shows(folder)) {
            let (name, folder) = (shown(Path::new(name)), shown(&folder));
            eprintln!("keyhatch: the remote {name} is hidden: --expose {folder} lets git fetch, and --write push");
        }
    }
}

fn clean_up(run: &Run, store: &Path, git: &Git, was_killed: bool) -> Result<()> {
    let runs = disarm(run, store, &git.renewed(), was_killed)?;
    let others = runs.others(run);
    for (git_dir, _) in &run.journal.repositories {
        if !others.iter().flat_map(|other| &other.repositories).any(|(used, _)| used == git_dir) {
            git_config::move_back(Path::new(git_dir)).ok();
        }
    }
    // The sandbox has put a folder in place of each reserved name that was removed from outside.
    let is_refilled = |(path, id): &&(OsString, FileId)| {
        let (path, root) = (Path::new(path), run.journal.project.as_ref().map(Path::new));
        root.is_some_and(|root| is_reserved(path, root)) && path.is_dir() && FileId::of(path) != Some(*id)
    };
    let refilled = run.journal.guarded.iter().filter(is_refilled).map(|(path, _)| path);
    let unused = run
        .journal
        .placeholders
        .iter()
        .chain(refilled)
        .filter(|path| !others.iter().any(|it| it.placeholders.contains(path)));
    let unused = BTreeSet::from_iter(unused.map(Path::new));
    // To remove a file that git has would be a change to the project.
    let kept = possibly_staged(&unused, &git.renewed());
    // The deepest come first, since one may be in another. The user may have filled one from outside.
    for path in unused.into_iter().rev().filter(|path| is_inert(path)) {
        if !kept.contains(&path)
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
    Ok(())
}

/// The placeholders that are staged as they are, or about which git could not say. Usually git runs only once.
fn possibly_staged<'a>(placeholders: &BTreeSet<&'a Path>, git: &Git) -> Vec<&'a Path> {
    let is_gits = |path: &Path| ["commondir", "config.worktree", "sparse-checkout"].iter().any(|it| path.ends_with(it));
    let mut by_folder = BTreeMap::<&Path, Vec<&'a Path>>::new();
    for &file in placeholders.iter().filter(|path| !is_gits(path) && is_inert(path) && read_regular(path).is_some()) {
        by_folder.entry(file.parent().unwrap_or(file)).or_default().push(file);
    }
    let mut staged = Vec::new();
    for (folder, files) in by_folder {
        let mut tracked = git.tracked(folder, &files).unwrap_or_default();
        tracked.retain(|file| git.staged(file) == read_regular(file));
        staged.extend(if git.check().is_ok() { tracked } else { files });
    }
    staged
}

fn make_placeholder(path: &Path, text: Option<&str>) -> std::io::Result<()> {
    let (folder, name) = OpenFolder::around(path)?;
    match text {
        Some(text) => paths::create(&folder.join(name), text.as_bytes()),
        None => fs::create_dir(folder.join(name)),
    }
}
