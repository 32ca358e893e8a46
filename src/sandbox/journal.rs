//! Notes what a run has changed and guarded in its project, so that the next can clean up after one that was killed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::host_git::Setting;
use super::paths;
use crate::model::new_id;

/// Paths are `OsString`s, since JSON holds a `PathBuf` only if it is UTF-8.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Journal {
    pub project: Option<OsString>,
    /// In seconds since 1970.
    pub started: i64,
    /// The folders to search when the guest has ended. Empty until it may start.
    pub roots: Vec<OsString>,
    /// The folders that the guest can write, though the folder above is guarded.
    pub open: Vec<OsString>,
    /// The user's home, and the private one that the guest has in its place.
    pub homes: Option<(OsString, OsString)>,
    /// Hidden folders, and what the user named in `--write`.
    pub exempt: Vec<OsString>,
    /// What the guest cannot change, for as long as it is the same file.
    pub guarded: Vec<(OsString, FileId)>,
    /// What the guest could change once it was replaced from outside, with its digest at the start.
    pub contents: Vec<(OsString, Option<String>)>,
    pub placeholders: Vec<OsString>,
    /// The temporary folder of the guest's files, which a killed run leaves behind.
    pub guest_files: Option<OsString>,
    /// The repository whose `info/exclude` lists the placeholders.
    pub excluded_in: Option<OsString>,
    /// The repositories of whose settings the guest has a copy, with those settings at the start.
    pub repositories: Vec<(OsString, Vec<Setting>)>,
    /// Each relative `core.hooksPath` or `core.fsmonitor` that was set at the start.
    pub relative_hooks: Vec<String>,
    pub work_trees: Vec<WorkTree>,
}

/// A work tree in which git skips some files during the run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct WorkTree {
    pub root: OsString,
    pub git_dir: OsString,
    /// The names in it that the guest cannot change.
    pub fixed: Vec<OsString>,
    pub skipped_by_user: Vec<OsString>,
    /// Kept so that git need not be asked again.
    pub is_sha256: Option<bool>,
}

/// An inode's number is soon used again, so its time of birth counts too, where there is one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct FileId(u64, Option<SystemTime>);

impl FileId {
    pub fn of(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|about| Self(about.ino(), about.created().ok()))
    }
}

/// A run's journal, and the folder that holds it.
pub(super) struct Run {
    folder: PathBuf,
    pub journal: Journal,
    /// Held while the run lives, or while it is cleaned up after.
    _lock: File,
}

/// The runs of one user take turns with this to start and to end, since they may share a repository.
/// Nothing is searched while it is held, since that takes as long as the project is large.
pub(super) struct Runs {
    folder: PathBuf,
    _lock: File,
}

impl Runs {
    pub fn lock(store: &Path) -> Result<Self> {
        let (folder, lock) = (store.join("runs"), File::create(store.join("runs.lock"))?);
        lock.lock()?;
        fs::create_dir_all(&folder)?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn begin(&self) -> Result<Run> {
        let folder = self.folder.join(new_id("run"));
        fs::create_dir(&folder)?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        Ok(Run { folder, journal: Journal::default(), _lock: lock })
    }

    pub fn killed(&self) -> Vec<Run> {
        let take = |folder: PathBuf| {
            let lock = File::open(&folder).ok().filter(|lock| lock.try_lock().is_ok())?;
            Some(Run { journal: read(&folder), folder, _lock: lock })
        };
        self.folders().filter_map(take).collect()
    }

    pub fn others(&self, run: &Run) -> Vec<Journal> {
        self.folders().filter(|folder| *folder != run.folder).map(|folder| read(&folder)).collect()
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

impl Run {
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn save(&self) -> Result<()> {
        Ok(paths::replace(&self.folder.join("journal.json"), &serde_json::to_vec(&self.journal)?)?)
    }

    /// The folder with the guest's copy of the settings of `journal.repositories[index]`.
    pub fn settings_folder(&self, index: usize) -> PathBuf {
        self.folder.join(index.to_string())
    }

    pub fn end(&self) {
        // The journal goes first: the guest may have made its own folders hard to remove.
        fs::remove_file(self.folder.join("journal.json")).ok();
        fs::remove_dir_all(&self.folder).ok();
    }
}

/// A run that has no journal has changed nothing.
fn read(folder: &Path) -> Journal {
    fs::read(folder.join("journal.json")).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}
