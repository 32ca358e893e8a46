//! A temporary file that stays in memory while it is small, has no name, and never fills the store's disk.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::SpooledTempFile;

const MAX_MEMORY_BYTES: usize = 4 << 20;
const MIN_FREE_BYTES: u64 = 64 << 20;

pub(super) struct TempFile {
    file: SpooledTempFile,
    folder: PathBuf,
    /// Bytes written since the free space was last checked.
    unchecked: usize,
    min_free: u64,
}

impl TempFile {
    pub fn new(folder: &Path) -> Self {
        let file = SpooledTempFile::new_in(MAX_MEMORY_BYTES, folder);
        Self { file, folder: folder.into(), unchecked: 0, min_free: MIN_FREE_BYTES }
    }
}

impl Write for TempFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unchecked += bytes.len();
        if self.unchecked > MAX_MEMORY_BYTES {
            let disk = rustix::fs::statvfs(&self.folder)?;
            if disk.f_bavail.saturating_mul(disk.f_frsize) < self.min_free {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.unchecked = 0;
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Read for TempFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Seek for TempFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stops_short_of_a_full_disk() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = TempFile { min_free: u64::MAX, ..TempFile::new(folder.path()) };
        file.write_all(&vec![0; MAX_MEMORY_BYTES]).unwrap();
        assert_eq!(file.write(&[0]).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
