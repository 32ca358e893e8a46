//! The marker file of a `keyhatch run`. Its lock shows that the run is alive, even while its process is suspended.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::meter::CommandKey;

const FILE_PREFIX: &str = "running-";

pub(super) struct RunMarker {
    pub workspace: String,
    pub key: CommandKey,
    _file: NamedTempFile,
}

impl RunMarker {
    pub fn create(folder: &Path, workspace: &str, key: CommandKey) -> Result<Self> {
        let file = create_locked(folder, &key).with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Self { workspace: workspace.into(), key, _file: file })
    }
}

fn create_locked(folder: &Path, key: &CommandKey) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix(FILE_PREFIX).tempfile_in(folder)?;
    // Lock it before it can be parsed, so that it is never mistaken for a killed run's.
    file.as_file().lock()?;
    file.write_all(&serde_json::to_vec(key)?)?;
    Ok(file)
}

/// Returns the commands of the folder's live runs, and removes the files of those that were killed.
pub(super) fn live_commands(folder: &Path) -> io::Result<Vec<CommandKey>> {
    let entries = std::fs::read_dir(folder)?.flatten();
    let files = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(FILE_PREFIX.as_bytes()));
    let if_live = |entry: std::fs::DirEntry| {
        let file = File::open(entry.path()).ok()?;
        let key = serde_json::from_reader(io::BufReader::new(&file)).ok()?;
        if file.try_lock_shared().is_err() {
            return Some(key);
        }
        std::fs::remove_file(entry.path()).ok();
        None
    };
    Ok(files.filter_map(if_live).collect())
}
