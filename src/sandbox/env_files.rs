//! Finds the project's `.env` files that git does not track.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::paths::{self, holds_packages, read_regular, walk};
use super::project::Project;

const TEMPLATE_SUFFIXES: [&str; 4] = [".dist", ".example", ".sample", ".template"];

pub(super) fn untracked(project: &Project) -> Result<Vec<PathBuf>> {
    let Some(root) = &project.root else { return Ok(Vec::new()) };
    let mut files = Vec::new();
    walk(root, |path, _| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_template = TEMPLATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        if (name == ".env" || name.starts_with(".env.")) && !is_template {
            files.extend(path.canonicalize().ok().filter(|file| file.starts_with(root) && file.is_file()));
        }
        name != ".git" && !holds_packages(path)
    })?;
    paths::limit_guarded(&files)?;

    // A guest can put any name in the index. So a file that was hidden stays so until its content is there too.
    let note = project.folder.join("env-files");
    let earlier = std::fs::read(&note).unwrap_or_default();
    let was_hidden = |file: &Path| earlier.split(|byte| *byte == 0).any(|path| path == file.as_os_str().as_bytes());
    files.retain(|file| {
        project.git.staged(file).is_none_or(|staged| was_hidden(file) && read_regular(file) != Some(staged))
    });
    project.git.check()?;
    paths::replace(&note, &Vec::from_iter(files.iter().map(|file| file.as_os_str().as_bytes())).join(&0))?;
    Ok(files)
}
