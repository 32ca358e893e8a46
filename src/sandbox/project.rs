//! Finds the project of a run, its private home, and the other paths that the user named.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::autorun::is_gits_own;
use super::host_git::Git;
use super::paths::{self, Resolved, read_regular, resolve, shown};
use crate::config::{
    GuestFolders, StateDir, create_private, create_user_paths, remember_guest_folders, user_data_folder,
};
use crate::model::text::hex;

pub(super) const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
pub(super) const HOME_FOLDERS: [&str; 2] = ["/home", "/root"];
/// The guest's home, for a user who has none.
const SPARE_HOME: &str = "/tmp/home";

/// The paths of `--hide`, `--expose` and `--write`.
#[derive(Default)]
pub struct NamedPaths {
    pub hide: Vec<PathBuf>,
    pub expose: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The files of an agent's program. Those that exist are shown, as a toolchain is.
    pub installed: Vec<PathBuf>,
    /// The folders, each `FOLDER/NAME` in the project, that an agent must write though `FOLDER` is guarded.
    pub open: Vec<PathBuf>,
}

impl NamedPaths {
    pub(super) fn shows(&self, path: &PathBuf) -> bool {
        self.expose.contains(path) || self.write.contains(path)
    }
}

/// Every path here is absolute and free of links, except those of `named.installed` and `named.open`.
pub struct Project {
    /// The enclosing git work tree, or else the working folder. `None` in a folder such as the home.
    pub(super) root: Option<PathBuf>,
    /// The repository of a linked work tree or a submodule, which is outside `root`.
    pub(super) repository: Option<PathBuf>,
    pub(super) named: NamedPaths,
    /// The links that lead to `named` and `home`, with their text.
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    pub(super) home: PathBuf,
    /// Holds the `folder` of every project.
    pub(super) store: PathBuf,
    /// What is kept for this project: its private home, and notes that the guest cannot reach.
    pub(super) folder: PathBuf,
    /// The paths whose content Keyhatch trusts. They stay hidden, whatever else is named.
    pub(super) own: Vec<Resolved>,
    /// What this guest, or that of another project, may write.
    pub(super) untrusted: GuestFolders,
    pub(super) git: Git,
}

impl Project {
    pub fn open(named: NamedPaths, state: &StateDir) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "isolation needs Linux\nhint: --no-isolation only sets the variables.");
        let working = std::env::current_dir().context("cannot find the working folder")?;
        let home = std::env::home_dir().and_then(|home| resolve(&home).ok());
        let (home, home_links) = home
            .filter(|home| home.path.is_dir() && home.path.parent().is_some())
            .map_or_else(|| (SPARE_HOME.into(), Vec::new()), |home| (home.path, home.links));
        let mut links = Vec::new();
        let mut named = NamedPaths {
            hide: find_all(&named.hide, &mut Vec::new())?,
            expose: find_all(&named.expose, &mut links)?,
            write: find_all(&named.write, &mut links)?,
            installed: named.installed,
            open: named.open,
        };

        let mut enclosing = working.ancestors().take_while(|folder| !is_shared(folder, &home)).peekable();
        let nearest = enclosing.peek().copied();
        let root = enclosing.find(|folder| folder.join(".git").exists()).or(nearest).map(Path::to_path_buf);
        if root.is_none() {
            if ![&named.hide, &named.expose, &named.write].iter().any(|paths| paths.contains(&working)) {
                bail!(
                    "{} is no project: the command could change everything in it. Choose one:\n  \
                     cd PROJECT    run it in a project's folder\n  \
                     --hide .      run it here, with your files hidden\n  \
                     --expose .    let it read this folder\n  \
                     --write .     let it change this folder, even so that its code later runs as you",
                    if working == home { "your home folder".into() } else { shown(&working) }
                );
            }
            // In `/`, the homes are hidden already, and the system's files have to stay.
            named.hide.retain(|path| path.parent().is_some());
        }

        let store = open_store(state)?;
        let own = create_user_paths().into_iter().chain([state.path().into(), store.clone()]);
        let own: Vec<Resolved> = own.map(|path| resolve(&path)).collect::<Result<_, _>>()?;
        let is_own = |path: &PathBuf| own.iter().any(|own| path.starts_with(&own.path));
        ensure!(
            !named.expose.iter().chain(&named.write).chain([&working]).any(is_own),
            "Keyhatch's own folders cannot be exposed: with them, the command could approve its own writes"
        );
        let key = Sha256::digest(root.as_ref().unwrap_or(&working).as_os_str().as_bytes());
        let folder = store.join("projects").join(hex(&key[..16]));
        create_private(&folder.join("home"))?;
        if let Some(root) = &root {
            paths::replace(&folder.join("path"), root.as_os_str().as_bytes())?;
        }

        let writable: Vec<PathBuf> = root.iter().chain(&named.write).chain([&store]).cloned().collect();
        let untrusted = GuestFolders::load(writable.clone());
        if let Some((link, _)) = links.iter().find(|(link, _)| untrusted.holding(link).is_some()) {
            bail!("{} is a link that a guest could have made: name the path that it should lead to", shown(link));
        }
        links.extend(home_links);
        let git = Git::find(&untrusted);
        root.iter().filter(|root| root.join(".git").exists()).try_for_each(|root| git.require_for(root))?;
        let repository = root.as_deref().and_then(|root| linked_repository(root, &git));
        remember_guest_folders(writable.into_iter().chain(repository.clone()).collect())?;
        Ok(Self { root, repository, named, links, home, store, folder, own, untrusted, git })
    }

    /// The folder that holds the settings and objects of the project's repository, if it has one.
    pub(super) fn git_dir(&self) -> Option<PathBuf> {
        let own = || {
            let root = self.root.as_ref()?;
            let named = read_pointer(&root.join(".git"), root).map_or_else(|| root.join(".git"), |it| it.path);
            Some(named).filter(|folder| folder.starts_with(root) && folder.is_dir())
        };
        self.repository.clone().or_else(own)
    }

    /// A bare repository often has its work trees inside it. The others are no part of this project.
    pub(super) fn other_work_trees(&self) -> Result<Vec<PathBuf>> {
        let (Some(repository), mut others) = (&self.repository, Vec::new()) else { return Ok(Vec::new()) };
        paths::walk(repository, |path, kind| {
            if !kind.is_dir() || is_gits_own(repository, path) || self.root.as_deref() == Some(path) {
                return false;
            }
            let is_work_tree = path.join(".git").symlink_metadata().is_ok();
            others.extend(is_work_tree.then(|| path.to_path_buf()));
            !is_work_tree
        })?;
        paths::limit_guarded(&others).map(|()| others)
    }

    /// The project's folder, or with no project the working folder.
    pub fn top(&self) -> std::io::Result<PathBuf> {
        self.root.clone().map_or_else(std::env::current_dir, Ok)
    }

    pub(super) fn private_home(&self) -> PathBuf {
        self.folder.join("home")
    }
}

/// Whether `folder` holds the files of many projects or programs.
pub(super) fn is_shared(folder: &Path, home: &Path) -> bool {
    home.starts_with(folder) || TEMPORARY_FOLDERS.iter().chain(&HOME_FOLDERS).any(|shared| folder == Path::new(shared))
}

fn find_all(paths: &[PathBuf], links: &mut Vec<(PathBuf, PathBuf)>) -> Result<Vec<PathBuf>> {
    let find = |path: &PathBuf| -> Result<PathBuf> {
        let found = path.metadata().and_then(|_| resolve(path));
        let found = found.with_context(|| format!("cannot find {}", shown(path)))?;
        links.extend(found.links);
        Ok(found.path)
    };
    paths.iter().map(find).collect()
}

/// The user's data folder is the same whatever a configuration says. The state folder serves a user who has none.
fn open_store(state: &StateDir) -> Result<PathBuf> {
    let create = |folder: &PathBuf| create_private(folder).is_ok();
    let store = user_data_folder().into_iter().chain([state.path().join("sandbox")]).find(create);
    Ok(store.context("cannot create a folder for the private home")?.canonicalize()?)
}

/// A guest could have written the `.git` file, so it counts only if the repository points back at `root`.
fn linked_repository(root: &Path, git: &Git) -> Option<PathBuf> {
    let own = read_pointer(&root.join(".git"), root)?.path;
    if own.starts_with(root) {
        return None;
    }
    if read_pointer(&own.join("gitdir"), &own).is_some_and(|back| back.path == root.join(".git")) {
        // Its `commondir` is not followed: the guest of another work tree could have written that.
        let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        return common.join("objects").is_dir().then(|| common.into());
    }
    let settings = git.read_settings(&own.join("config"))?;
    let (_, work_tree) = settings.iter().rfind(|(key, _)| key == "core.worktree")?;
    (resolve(&own.join(work_tree)).ok()?.path == root).then_some(own)
}

/// Reads one of git's files that name a path, which may be relative to `base`.
pub(super) fn read_pointer(file: &Path, base: &Path) -> Option<Resolved> {
    // git would stop reading at a zero byte.
    let text = read_regular(file).filter(|text| !text.contains(&0))?;
    let mut text = if file.ends_with(".git") { text.strip_prefix(b"gitdir: ")? } else { &text[..] };
    while let [rest @ .., b'\r' | b'\n'] = text {
        text = rest;
    }
    resolve(&base.join(OsStr::from_bytes(text))).ok()
}
