//! Follows the links in a path, and tells which it followed.

use std::io;
use std::path::{Component, Path, PathBuf};

/// The kernel's limit.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Resolved {
    /// Absolute and free of links. It need not exist.
    pub path: PathBuf,
    /// Each link that was followed, and its text.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Each folder that a `..` led out of.
    pub(super) left: Vec<PathBuf>,
}

/// As `canonicalize`, but the last parts of `path` need not exist yet.
pub fn resolve(path: &Path) -> io::Result<Resolved> {
    let mut resolved = Resolved::default();
    follow(&std::path::absolute(path)?, &mut resolved)?;
    Ok(resolved)
}

/// A name for `path` that is the same in every process, which one in `/proc` is not.
pub fn real_path(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let real = resolve(&path).ok().map(|found| found.path).filter(|real| !real.starts_with("/proc"));
    real.or_else(|| std::path::absolute(&path).ok()).unwrap_or(path)
}

fn follow(path: &Path, resolved: &mut Resolved) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.left.push(resolved.path.clone());
                resolved.path.pop();
            }
            _ => {
                resolved.path.push(component);
                let Ok(target) = resolved.path.read_link() else { continue };
                if resolved.links.len() == MAX_LINKS {
                    return Err(io::Error::from_raw_os_error(libc::ELOOP));
                }
                resolved.links.push((resolved.path.clone(), target.clone()));
                resolved.path.pop();
                follow(&target, resolved)?;
            }
        }
    }
    Ok(())
}
