//! Tells whether a file or folder holds what another does, or what it held earlier.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::paths::{read_regular, read_unshared, resolve};
use crate::model::text::hex;

/// Links may lead in a circle.
const MAX_COMPARED_FILES: usize = 5000;
/// Each start reads this many for each guarded folder.
const MAX_HASHED_FILES: usize = 200;

/// Of the names and bytes in `path`, and of its links' text. `None` if it is large, or if `read` refuses a file.
pub(super) fn digest(path: &Path, read: fn(&Path) -> Option<Vec<u8>>) -> Option<String> {
    let (mut hasher, mut left, mut files_left) = (Sha256::new(), vec![path.to_path_buf()], MAX_HASHED_FILES);
    while let Some(path) = left.pop() {
        let (kind, content) = if let Ok(text) = path.read_link() {
            (b'l', text.as_os_str().as_bytes().to_vec())
        } else if let Ok(entries) = path.read_dir() {
            let entries = entries.take(files_left + 1).map(|entry| entry.ok().map(|entry| entry.path()));
            let mut entries = entries.collect::<Option<Vec<_>>>()?;
            files_left = files_left.checked_sub(entries.len())?;
            entries.sort();
            left.extend(entries);
            (b'd', Vec::new())
        } else {
            (b'f', read(&path)?)
        };
        hasher.update([kind]);
        hasher.update(Sha256::digest(path.as_os_str().as_bytes()));
        hasher.update(Sha256::digest(content));
    }
    Some(hex(&hasher.finalize()))
}

/// Whether all that is in `path`, or that its links lead to, is the same in `original`.
pub(super) fn is_copy(path: &Path, original: &Path) -> bool {
    let mut files_left = MAX_COMPARED_FILES;
    compare(path, original, &mut files_left)
}

fn compare(path: &Path, original: &Path, files_left: &mut usize) -> bool {
    let Some(left) = files_left.checked_sub(1) else { return false };
    *files_left = left;
    if let Ok(text) = path.read_link() {
        let (Ok(own), Ok(other)) = (resolve(path), resolve(original)) else { return false };
        original.read_link().is_ok_and(|other| other == text)
            && (own.path == other.path || !own.path.exists() || compare(&own.path, &other.path, files_left))
    } else if let Ok(mut entries) = path.read_dir() {
        entries.all(|entry| entry.is_ok_and(|it| compare(&it.path(), &original.join(it.file_name()), files_left)))
    } else {
        read_unshared(path).is_some_and(|bytes| read_regular(original) == Some(bytes))
    }
}
