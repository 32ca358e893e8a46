//! The one command that the gateway of a `keyhatch run` serves. A locked file in the state folder shows that it lives,
//! even while its process is suspended.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::Gateway;
use super::meter::CommandKey;
use crate::model::approval::Approval;
use crate::policy::Claims;

const FILE_PREFIX: &str = "running-";

pub(super) struct Run {
    workspace: String,
    pub key: CommandKey,
    _file: NamedTempFile,
}

impl Gateway {
    /// Blocks. Makes this the gateway of one command. `max_ttl` is as configured, which the command may outlast.
    pub fn begin_run(&self, claims: &Claims, max_ttl: Duration) -> Result<()> {
        // First, or this run would keep a count that is due to be forgotten.
        self.forget_idle_counts(max_ttl)?;
        let (key, folder) = (CommandKey::new(&self.life_key(&claims.ws), &claims.cmd), self.registry.state.path());
        let file = register(folder, &key).with_context(|| format!("cannot write in {}", folder.display()))?;
        self.run.set(Run { workspace: claims.ws.clone(), key, _file: file }).ok();
        Ok(())
    }
}

impl Run {
    pub fn asked_for(&self, approval: &Approval) -> bool {
        approval.workspace == self.workspace && approval.command == self.key.command
    }
}

fn register(folder: &Path, key: &CommandKey) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix(FILE_PREFIX).tempfile_in(folder)?;
    // Locked before it can be read, so that it is never taken for a killed run's.
    file.as_file().lock()?;
    file.write_all(&serde_json::to_vec(key)?)?;
    Ok(file)
}

/// The commands of the folder's runs. Removes the files of those that were killed.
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
