//! Decides what the guest finds at each path: the host's file, read-only or writable, or something of its own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::autorun::{is_in_dot_git, is_reserved};
use super::guest_files::GuestFiles;
use super::mount_policy::{Cover, Mount, MountPolicy};
use super::paths::{read_regular, resolve, shown};
use super::project::{HOME_FOLDERS, Project, TEMPORARY_FOLDERS};
use super::toolchains;

/// Each names a folder that programs write. Without it, they use one in the home or the project.
const FOLDER_VARIABLES: &str = "CARGO_HOME CARGO_TARGET_DIR GOCACHE GOMODCACHE GOPATH GRADLE_USER_HOME NPM_CONFIG_CACHE
    npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME";
/// These name what is of no use in a private home or `/tmp`.
const HOST_PATH_VARIABLES: &str = "GIT_CONFIG_GLOBAL TEMP TMP TMPDIR";

/// Of several rules for one path, the last of these wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Link(PathBuf),
    Toolchain,
    Project,
    Secret,
    Expose,
    Write,
    Hide,
}

/// The mount at the nearest ancestor of a path decides. With none, the host's file is there, read-only.
pub struct Layout {
    mounts: BTreeMap<PathBuf, Mount>,
    pinned: Vec<PathBuf>,
    home: PathBuf,
    root: Option<PathBuf>,
    /// A file of settings that the guest's git reads last.
    pub(super) git_settings: PathBuf,
}

impl Layout {
    /// `secrets` are hidden unless the user has named them. `config` is the configuration file, which is one of them.
    pub fn new(project: &Project, secrets: &[PathBuf], config: Option<&Path>, files: &GuestFiles) -> Result<Self> {
        let (home, git_settings) = (project.home.clone(), files.folder().join("gitconfig"));
        let mut layout =
            Self { mounts: BTreeMap::new(), pinned: Vec::new(), home, root: project.root.clone(), git_settings };
        for (folders, mount) in [(&TEMPORARY_FOLDERS[..], Mount::Temporary), (&HOME_FOLDERS[..], Mount::Empty)] {
            let real = folders.iter().filter_map(|folder| Path::new(folder).canonicalize().ok());
            layout.mounts.extend(real.map(|folder| (folder, mount.clone())));
        }
        layout.bind(&project.home, &project.private_home(), true);

        let mut rules = Vec::new();
        let mut links = project.links.clone();
        for found in toolchains::find(project) {
            rules.push((found.path, Rule::Toolchain));
            links.extend(found.links);
        }
        rules.extend(links.into_iter().map(|(link, target)| (link, Rule::Link(target))));
        let own = [files.folder().into(), files.nh.clone()].into_iter().chain(std::env::current_exe());
        rules.extend(own.filter(|path| path.exists()).map(|path| (path, Rule::Toolchain)));
        rules.extend(project.root.iter().chain(&project.repository).map(|path| (path.clone(), Rule::Project)));

        // If git has the configuration, hiding it would protect nothing.
        let is_staged = |file: &PathBuf| {
            project.root.as_ref().is_some_and(|root| file.starts_with(root))
                && project.git.staged(file).is_some_and(|staged| read_regular(file) == Some(staged))
        };
        let staged = config.and_then(|file| file.canonicalize().ok()).filter(is_staged);
        let secrets = secrets.iter().filter_map(|path| path.canonicalize().ok());
        let secrets = secrets.chain(project.other_work_trees()?);
        let is_hidden =
            |path: &PathBuf| !project.named.shows(path) && !path.starts_with("/dev") && staged.as_ref() != Some(path);
        rules.extend(secrets.filter(is_hidden).map(|path| (path, Rule::Secret)));
        let own = project.own.iter().filter(|own| own.path.exists());
        rules.extend(own.map(|own| (own.path.clone(), Rule::Secret)));
        rules.extend(project.named.expose.iter().map(|path| (path.clone(), Rule::Expose)));
        rules.extend(project.named.write.iter().map(|path| (path.clone(), Rule::Write)));
        rules.extend(project.named.hide.iter().map(|path| (path.clone(), Rule::Hide)));

        // Outermost first, so that each rule sees the effect of those around it.
        rules.sort();
        for (path, rule) in rules {
            match (rule, layout.shows(&path)) {
                (Rule::Link(target), false) => drop(layout.mounts.insert(path, Mount::Link(target.into()))),
                (Rule::Toolchain | Rule::Expose, false) => layout.bind(&path, &path, false),
                (Rule::Project | Rule::Write, _) => layout.bind(&path, &path, true),
                (Rule::Secret | Rule::Hide, _) => layout.hide(&path),
                _ => {}
            }
        }
        staged.iter().for_each(|file| layout.make_read_only(file));
        for own in &project.own {
            ensure!(
                !layout.is_writable(&own.path),
                "Keyhatch would trust {}, which the command could create; create it, or remove the link to it",
                shown(&own.path)
            );
            // Otherwise the guest could point the name at a folder of its own.
            own.links.iter().for_each(|(link, _)| layout.pin(link));
        }
        Ok(layout)
    }

    pub fn policy(&self) -> MountPolicy {
        // Were a folder above a mount renamed, the guest could make its name anew, and the next run would not hide it.
        let above = self.mounts.keys().flat_map(|path| path.ancestors().skip(1));
        let above = above.chain(self.pinned.iter().flat_map(|path| path.ancestors()));
        let mut pins: Vec<&Path> =
            above.filter(|folder| folder.parent().is_some_and(|parent| self.is_writable(parent))).collect();
        pins.sort();
        pins.dedup();
        let is_reserved = |path: &Path| self.root.as_ref().is_some_and(|root| is_reserved(path, root));
        let read_only =
            |path: &PathBuf| (OsString::from(path), if is_reserved(path) { Cover::Reserved } else { Cover::ReadOnly });
        let watched = self.mounts.iter().filter_map(|(path, mount)| match (mount, path.parent()?) {
            (Mount::Empty, folder) if self.shows(folder) => Some((path.into(), Cover::Hidden)),
            // With another source, a folder is a copy that has an agent's file, and a reserved name a placeholder.
            (Mount::Bind { source, writable: false }, folder)
                if (path == source || path.is_dir() || is_reserved(path)) && self.is_writable(folder) =>
            {
                Some(read_only(path))
            }
            _ => None,
        });
        let links = self.pinned.iter().filter(|link| self.is_writable(link) && !is_in_dot_git(link));
        MountPolicy {
            watched: watched.chain(links.map(read_only)).collect(),
            mounts: self.mounts.iter().map(|(path, mount)| (path.into(), mount.clone())).collect(),
            pins: pins.into_iter().map(OsString::from).collect(),
        }
    }

    /// Keeps variables from sending a program to a folder which it cannot write.
    pub fn adjust_env(&self, env: &mut IndexMap<OsString, OsString>) {
        let is_among = |names: &str, name: &OsStr| names.split_whitespace().any(|listed| name == listed);
        env.retain(|name, value| {
            let path = || resolve(Path::new(value)).map(|found| found.path).unwrap_or_default();
            if is_among(FOLDER_VARIABLES, name) {
                matches!(self.nearest(&path()), Some((_, Mount::Temporary | Mount::Bind { writable: true, .. })))
            } else {
                !is_among(HOST_PATH_VARIABLES, name) || self.is_writable(&path()) || value.as_os_str() == "/dev/null"
            }
        });
        // This is how `git -c` passes its settings on.
        let include = format!("'include.path={}'", self.git_settings.to_string_lossy().replace('\'', r"'\''"));
        let parameters = env.entry("GIT_CONFIG_PARAMETERS".into()).or_default();
        parameters.push(if parameters.is_empty() { include } else { format!(" {include}") });
        // husky would fail `npm install`, since it rewrites its hooks then.
        env.insert("HUSKY".into(), "0".into());
        if env.get(OsStr::new("HOME")).and_then(|home| Path::new(home).canonicalize().ok()).as_ref() != Some(&self.home)
        {
            env.insert("HOME".into(), self.home.clone().into());
        }
    }

    pub(super) fn bind(&mut self, path: &Path, source: &Path, writable: bool) {
        self.mounts.insert(path.into(), Mount::Bind { source: source.into(), writable });
    }

    /// Keeps `path` from being renamed, replaced or removed.
    pub(super) fn pin(&mut self, path: &Path) {
        self.pinned.push(path.into());
    }

    pub(super) fn hide(&mut self, path: &Path) {
        if self.shows(path) {
            self.mounts.insert(path.into(), Mount::Empty);
        }
    }

    /// Each path at which it changes whether the guest can replace the host's files, with `true` where it cannot.
    pub(super) fn rules(&self) -> BTreeMap<PathBuf, bool> {
        let mounted = self.mounts.keys().map(|path| (path.clone(), !self.is_writable(path)));
        mounted.chain(self.pinned.iter().map(|link| (link.clone(), true))).collect()
    }

    pub(super) fn hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().filter(|(_, mount)| matches!(mount, Mount::Empty)).map(|(path, _)| path)
    }

    pub(super) fn make_read_only(&mut self, path: &Path) {
        if self.is_writable(path) {
            self.bind(path, path, false);
        }
    }

    /// Whether the guest can change the host's file at `path`.
    pub(super) fn is_writable(&self, path: &Path) -> bool {
        self.shows(path) && matches!(self.nearest(path), Some((_, Mount::Bind { writable: true, .. })))
    }

    /// Whether the guest can read the host's file at `path`.
    pub(super) fn shows(&self, path: &Path) -> bool {
        self.nearest(path).is_none_or(|(at, mount)| matches!(mount, Mount::Bind { source, .. } if at == source))
    }

    fn nearest(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|folder| self.mounts.get_key_value(folder))
    }
}
