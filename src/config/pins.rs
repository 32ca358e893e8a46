//! What a configuration's files held when its trust was checked. They are read through this, so that a file which
//! changes between the check and its use is refused.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use secrecy::zeroize::Zeroizing;
use sha2::{Digest, Sha256};

use super::document::MAX_FILE_BYTES;
use super::links::real_path;
use crate::model::text::hex;

/// With no pins, files are read as they are. A pin of `None` means that the path could not be read.
#[derive(Debug, Default)]
pub struct Pins {
    contents: HashMap<PathBuf, Option<[u8; 32]>>,
    listings: HashMap<PathBuf, Option<Vec<PathBuf>>>,
    /// A secret may be rotated, so only the real path that its name leads to is pinned.
    locations: HashMap<PathBuf, PathBuf>,
    hasher: Sha256,
}

impl Pins {
    /// A digest of everything that is pinned.
    pub fn digest(&self) -> String {
        hex(&self.hasher.clone().finalize())
    }

    pub fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        if let Some(pinned) = self.contents.get(path) {
            let bytes = read_regular(path)?;
            return if *pinned == Some(sha256(&bytes)) { Ok(Box::new(Cursor::new(bytes))) } else { Err(changed()) };
        }
        let file = File::open(path)?;
        if let Some(pinned) = self.locations.get(path)
            && file.metadata()?.is_file()
        {
            // Ask which file was opened, since a link may have been swapped and swapped back.
            let opened = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
            if opened.or_else(|_| path.canonicalize())? != *pinned {
                return Err(changed());
            }
        }
        Ok(Box::new(file))
    }

    /// The connector files in the folder `path`, or else `path` itself.
    pub fn connector_files(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let now = list_connector_files(path)?;
        if self.listings.get(path).is_some_and(|pinned| pinned.as_ref() != Some(&now)) {
            return Err(changed());
        }
        Ok(now)
    }

    pub(super) fn add_content(&mut self, path: &Path) {
        let digest = read_regular(path).ok().map(|bytes| sha256(&bytes));
        self.hash(b'c', &digest.unwrap_or_default());
        self.contents.insert(path.into(), digest);
    }

    pub(super) fn add_connectors(&mut self, path: &Path) {
        let files = list_connector_files(path).ok();
        self.hash(b'd', &[]);
        files.iter().flatten().for_each(|file| self.add_content(file));
        self.listings.insert(path.into(), files);
    }

    pub(super) fn add_location(&mut self, path: &Path) {
        let real = real_path(path);
        self.hash(b'l', real.as_os_str().as_encoded_bytes());
        self.locations.insert(path.into(), real);
    }

    fn hash(&mut self, kind: u8, bytes: &[u8]) {
        self.hasher.update([kind]);
        self.hasher.update(sha256(bytes));
    }
}

/// A pipe or a terminal could block, and would not give the same bytes twice.
fn read_regular(path: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    if !path.metadata()?.is_file() && path != Path::new("/dev/null") {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Zeroizing::new(Vec::new());
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn list_connector_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_declaration = |path: &PathBuf| {
        let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !hidden
            && path
                .extension()
                .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
    };
    let mut files = std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(is_declaration);
    files.sort();
    Ok(files)
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

fn changed() -> io::Error {
    io::Error::other("it changed while the configuration was loading")
}
