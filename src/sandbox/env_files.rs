//! Finds the project's `.env` files that git does not track.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::autorun::is_tucked_away;
use super::paths::{self, read_regular};
use super::project::Project;

const TEMPLATE_SUFFIXES: [&str; 4] = [".dist", ".example", ".sample", ".template"];

pub(super) fn is_named_so(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name == ".env" || name.starts_with(".env.")) && !TEMPLATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// The files to hide, of those that have such a name.
pub(super) fn untracked(project: &Project, named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let Some(root) = &project.root else { return Ok(Vec::new()) };
    // A guest can put any name in the index. So a file that was hidden stays so until its content is there too.
    let note = project.folder.join("env-files");
    let earlier = std::fs::read(&note).unwrap_or_default();
    let was_hidden = |file: &Path| earlier.split(|byte| *byte == 0).any(|path| path == file.as_os_str().as_bytes());
    let mut files = Vec::new();
    for path in named.iter().filter(|path| path.starts_with(root)) {
        let file = path.canonicalize().ok().filter(|file| file.starts_with(root) && file.is_file());
        files.extend(file.filter(|file| !is_tucked_away(path, root) || was_hidden(file)));
    }
    paths::limit_guarded(&files)?;
    files.retain(|file| {
        project.git.staged(file).is_none_or(|staged| was_hidden(file) && read_regular(file) != Some(staged))
    });
    project.git.check()?;
    paths::replace(&note, &Vec::from_iter(files.iter().map(|file| file.as_os_str().as_bytes())).join(&0))?;
    Ok(files)
}
