//! The files that an agent's profile puts in the private home, and in the project as the guest sees it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::guest_files::GuestFiles;
use super::layout::Layout;
use super::paths::{self, OpenFolder, resolve, shown};
use super::project::Project;

/// Merges `patch` into a JSON file of the private home, and keeps the rest of what it holds. It follows no link.
pub fn merge_into_home(project: &Project, name: &Path, patch: &Value) -> io::Result<()> {
    let path = project.private_home().join(name);
    let mut above = project.private_home();
    for name in name.parent().into_iter().flatten() {
        // Whatever has that name already is refused below, unless it is a folder.
        fs::create_dir(OpenFolder::new(&above)?.join(name)).ok();
        above.push(name);
    }
    let (folder, name) = OpenFolder::around(&path)?;
    let path = folder.join(name);
    let saved = if path.symlink_metadata().is_ok_and(|about| about.is_file() && about.len() > 0) {
        let text = paths::read_regular(&path).ok_or_else(|| io::Error::other("it is too large, or unreadable"))?;
        serde_json::from_slice(&text).map_err(|_| io::Error::other("it is not JSON"))?
    } else {
        Value::Null
    };
    let mut merged = saved.clone();
    merge(&mut merged, patch);
    // Another run's agent may be using the file.
    if merged == saved { Ok(()) } else { paths::replace(&path, merged.to_string().as_bytes()) }
}

/// JSON Merge Patch, RFC 7386.
fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return target.clone_from(patch) };
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Map::new() };
    for (key, change) in changes {
        if change.is_null() {
            fields.shift_remove(key);
        } else {
            merge(fields.entry(key.as_str()).or_insert(Value::Null), change);
        }
    }
    *target = Value::Object(fields);
}

/// `file` is `FOLDER/NAME`. In the working folder and those above it in the project, each such folder that is
/// read-only and lacks the file is covered with a read-only copy that has it.
pub fn add_to_read_only_folder(
    project: &Project,
    layout: &mut Layout,
    files: &GuestFiles,
    file: &Path,
    text: &str,
) -> Result<()> {
    let (Some(folder), Some(name), top) = (file.parent(), file.file_name(), project.top()?) else { return Ok(()) };
    for above in std::env::current_dir()?.ancestors().take_while(|above| above.starts_with(&top)) {
        let Ok(real) = resolve(&above.join(folder)).map(|found| found.path) else { continue };
        let is_read_only = real.starts_with(&top) && layout.shows(&real) && !layout.is_writable(&real);
        if !is_read_only || !real.is_dir() || real.join(name).symlink_metadata().is_ok() {
            continue;
        }
        let mut cover = || -> io::Result<()> {
            let copy = tempfile::tempdir_in(files.folder())?.keep();
            paths::create(&copy.join(name), text.as_bytes())?;
            let opened = OpenFolder::new(&real)?;
            for (index, entry) in fs::read_dir(opened.join(""))?.enumerate() {
                if index == paths::MAX_GUARDED {
                    return Err(ErrorKind::QuotaExceeded.into());
                }
                let entry = entry?;
                let (kind, point, path) =
                    (entry.file_type()?, copy.join(entry.file_name()), real.join(entry.file_name()));
                if kind.is_symlink() {
                    std::os::unix::fs::symlink(entry.path().read_link()?, point)?;
                    continue;
                }
                if kind.is_dir() { fs::create_dir(point) } else { paths::create(&point, b"") }?;
                // One that is hidden, or named in `--write`, has a mount already.
                if layout.shows(&path) && !layout.is_writable(&path) {
                    layout.bind(&path, &path, false);
                }
            }
            layout.bind(&real, &copy, false);
            Ok(())
        };
        cover().with_context(|| format!("cannot add a file to {}", shown(&real)))?;
    }
    Ok(())
}
