//! File operations for folders that a guest has written, in which any name may be a link or a pipe.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, FileType, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub(super) use crate::config::{Resolved, resolve};
use crate::model::text::visible;

pub(super) const MAX_FILE_BYTES: u64 = 4 << 20;
/// Enough for two million files.
pub(super) const MAX_INDEX_BYTES: u64 = 256 << 20;
/// Each costs a mount, and may start a program.
pub(super) const MAX_GUARDED: usize = 2000;

pub(super) fn is_under(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// Those of `paths` that are `folder` or under it.
pub(super) fn within<'a>(paths: &'a BTreeSet<PathBuf>, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
    paths.range(folder.to_path_buf()..).take_while(move |path| path.starts_with(folder))
}

pub(super) fn limit_guarded<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    if let Some(path) = paths.into_iter().nth(MAX_GUARDED) {
        bail!("more than {MAX_GUARDED} files would have to be hidden or made read-only, such as {}", shown(path));
    }
    Ok(())
}

pub(super) fn shown(path: &Path) -> String {
    visible(&path.to_string_lossy())
}

/// Opens a regular file, but no link or pipe in its place.
pub(super) fn open_regular(path: &Path) -> Option<File> {
    open_up_to(path, MAX_FILE_BYTES).ok()
}

pub(super) fn open_up_to(path: &Path, max_bytes: u64) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let about = file.metadata()?;
    if about.is_file() && about.len() <= max_bytes { Ok(file) } else { Err(ErrorKind::InvalidData.into()) }
}

pub(super) fn read_regular(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// As `read_regular`, but not a file with a second name, through which it could be changed later.
pub(super) fn read_unshared(path: &Path) -> Option<Vec<u8>> {
    read_regular(path).filter(|_| path.symlink_metadata().is_ok_and(|about| about.nlink() == 1))
}

/// A folder that was reached through no link. The guest of another run cannot put one in its place.
pub(super) struct OpenFolder(OwnedFd);

impl OpenFolder {
    #[cfg(target_os = "linux")]
    pub fn new(path: &Path) -> io::Result<Self> {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(_: &Path) -> io::Result<Self> {
        Err(ErrorKind::Unsupported.into())
    }

    /// The folder that `path` is in, and its name there.
    pub fn around(path: &Path) -> io::Result<(Self, &OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((Self::new(folder)?, name))
    }

    /// The result is valid only while `self` lives.
    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new(&format!("/proc/self/fd/{}", self.0.as_raw_fd())).join(name)
    }

    pub fn make_writable(&self) {
        let folder = self.join("");
        folder.metadata().and_then(|it| fs::set_permissions(&folder, Permissions::from_mode(it.mode() | 0o700))).ok();
    }
}

/// Replaces whatever has that name at once, and does not write through a link.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A rename over a file makes ext4 write the new one out.
    if read_unshared(path).is_some_and(|old| old == bytes) {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// Fails if the name is taken, even by a link.
pub(super) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::create_new(path)?.write_all(bytes)
}

/// Calls `visit` for everything under `root`, and enters the folders for which it returns `true`. It follows no link.
/// A folder that cannot be listed does not stop the walk, but makes it fail at the end.
pub(super) fn walk(root: &Path, mut visit: impl FnMut(&Path, FileType) -> bool) -> Result<()> {
    let (mut folders, mut outcome) = (vec![root.to_path_buf()], Ok(()));
    while let Some(folder) = folders.pop() {
        let mut list = || {
            // A guest could otherwise keep a folder from being searched. Another user's is none of its work.
            let (own, about) = (rustix::process::geteuid().as_raw(), folder.symlink_metadata()?);
            if about.uid() == own && about.is_dir() && about.mode() & 0o500 != 0o500 {
                fs::set_permissions(&folder, Permissions::from_mode(about.mode() | 0o500))?;
            }
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
                if visit(&path, kind) && kind.is_dir() {
                    folders.push(path);
                }
            }
            io::Result::Ok(())
        };
        match list() {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
                outcome = Err(error).with_context(|| format!("cannot search {}", shown(&folder)));
            }
            _ => {}
        }
    }
    outcome
}

/// Package managers fill and empty these, so nothing in them can be a mount point.
pub(super) fn holds_packages(path: &Path) -> bool {
    let has = |name: &str| path.join(name).symlink_metadata().is_ok();
    // cargo refuses a vendored crate in which any file has changed.
    let is_crate =
        || path.parent().is_some_and(|it| it.ends_with("vendor")) && has(".cargo-checksum.json") && !has(".git");
    path.ends_with("node_modules") || path.ends_with("site-packages") || is_crate()
}
