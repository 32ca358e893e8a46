//! Finds the programs that Keyhatch runs outside a sandbox. None may come from a folder that a guest could write.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use super::guest_folders::{GuestFolders, project};
use crate::model::text::{quote, visible};

/// Where programs are looked for when `PATH` is not set.
pub const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// The kernel's own limit.
const MAX_SHEBANG_BYTES: u64 = 256;

/// Prepares `program` to run outside the sandbox. It may start programs and load code of its own, so nothing in its
/// variables or its working folder leads into a guest's folder either.
pub fn outside_command(program: &str) -> Result<Command> {
    let guests = GuestFolders::load(project());
    let found = guests.find_program(program)?;
    let variables = std::env::vars_os().filter_map(|(name, value)| Some((name, guests.remove_from(&value)?)));
    let variables = variables.filter(|(_, value)| !guests.is_named_in(value));
    let search_path = guests.remove_from(&std::env::join_paths(search_folders())?).filter(|path| !path.is_empty());
    let mut command = Command::new(found);
    command
        .current_dir("/")
        .env_clear()
        .envs(variables)
        .env("PATH", search_path.unwrap_or_else(|| DEFAULT_PATH.into()));
    Ok(command)
}

pub fn search_folders() -> Vec<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    std::env::split_paths(&search_path).filter(|folder| folder.is_absolute()).collect()
}

impl GuestFolders {
    /// The first `program` on `PATH` that no guest could have replaced, nor its interpreter.
    pub fn find_program(&self, program: &str) -> Result<PathBuf> {
        let mut candidates: Vec<_> = if program.contains('/') {
            vec![std::path::absolute(program)?]
        } else {
            search_folders().iter().map(|folder| folder.join(program)).collect()
        };
        candidates.retain(|path| is_program(path));
        let behind = |path: &PathBuf| self.behind(path).or_else(|| self.behind(&interpreter(path)?));
        if let Some(found) = candidates.iter().find(|path| behind(path).is_none()) {
            return Ok(found.clone());
        }
        match candidates.first().and_then(behind) {
            Some(folder) => bail!(
                "{} is not run, since it comes from {}, where a guest could have written it; install it elsewhere",
                quote(program),
                visible(&folder.display().to_string())
            ),
            None => bail!("cannot find the program {}", quote(program)),
        }
    }

    /// Removes the paths in guests' folders from a value such as `PYTHONPATH`'s. Returns `None` if it had no others.
    fn remove_from(&self, value: &OsStr) -> Option<OsString> {
        let is_safe = |part: &PathBuf| !part.is_absolute() || self.behind(part).is_none();
        let kept: Vec<_> = std::env::split_paths(value).filter(is_safe).collect();
        if kept.is_empty() { None } else { std::env::join_paths(kept).ok() }
    }

    /// Whether a guest's folder is anywhere in a value, as in `--require /project/hook.js` or `-r/project/hook`.
    fn is_named_in(&self, value: &OsStr) -> bool {
        let value = value.to_string_lossy();
        let continues_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let is_spelled = |folder: &PathBuf| {
            value.split(&*folder.to_string_lossy()).skip(1).any(|rest| !rest.starts_with(continues_name))
        };
        // A path may also get there through a link.
        let words = value.split(|c: char| c.is_whitespace() || "\"',:;=".contains(c));
        let mut paths = words.filter_map(|word| word.get(word.find('/')?..));
        self.0.iter().any(is_spelled) || paths.any(|path| self.behind(Path::new(path)).is_some())
    }
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(script).ok()?.take(MAX_SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    let word = start.strip_prefix(b"#!")?.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())?;
    Some(Path::new("/").join(OsStr::from_bytes(word)))
}
