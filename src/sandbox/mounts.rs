//! What the sandbox sees of the file system: the host's, with some paths covered.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change};

use super::channel::Plan;

const OWN_FILES: [(&str, &str); 2] =
    [("resolv.conf", "nameserver 127.0.0.1\n"), ("hosts", "127.0.0.1 localhost\n::1 localhost\n")];

pub(super) fn arrange(plan: &Plan) -> Result<()> {
    let workplace = std::env::current_dir().context("cannot find the working folder")?;
    mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .context("this system allows no mounts")?;
    let plain = MountFlags::NOSUID | MountFlags::NODEV;
    mount("proc", "/proc", "proc", plain | MountFlags::NOEXEC, None).context("cannot mount a /proc of its own")?;
    for (name, text) in OWN_FILES {
        let (own, usual) = (Path::new(&plan.folder).join(name), Path::new("/etc").join(name));
        if usual.exists() {
            std::fs::write(&own, text)?;
            mount_bind(&own, &usual).with_context(|| format!("cannot replace {}", usual.display()))?;
        }
    }
    cover_other_terminals().context("cannot hide the other terminals")?;

    // Outermost first, so that the innermost has the last word.
    let mut steps: Vec<(&Path, Option<OwnedFd>)> = plan.hide.iter().map(|path| (Path::new(path), None)).collect();
    for path in plan.expose.iter().map(Path::new) {
        let kept = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        steps.push((path, Some(kept.with_context(|| format!("cannot expose {}", path.display()))?)));
    }
    steps.sort_by_key(|(path, _)| *path);
    for (path, kept) in steps {
        let done = match kept {
            // Not under anything that is hidden.
            Some(_) if path.exists() => Ok(()),
            Some(kept) => bring_back(path, &kept),
            None if path.is_dir() => {
                mount("tmpfs", path, "tmpfs", plain, Some(c"mode=0700,size=64m")).map_err(Into::into)
            }
            None if path.exists() => mount_bind("/dev/null", path).map_err(Into::into),
            None => Ok(()),
        };
        // A socket may go at any moment.
        done.or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
            .with_context(|| format!("cannot hide or expose {}", path.display()))?;
    }
    // The old working folder would lead under the covers.
    std::env::set_current_dir(&workplace)
        .with_context(|| format!("the working folder {} is hidden", workplace.display()))
}

fn bring_back(path: &Path, kept: &OwnedFd) -> std::io::Result<()> {
    let source = format!("/proc/self/fd/{}", kept.as_raw_fd());
    if Path::new(&source).is_dir() {
        std::fs::create_dir_all(path)?;
    } else {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        File::create(path)?;
    }
    Ok(mount_bind_recursive(source, path)?)
}

/// On one of them a person decides approvals. The guest's own keeps a name, as `/dev/console`.
fn cover_other_terminals() -> Result<()> {
    if !Path::new("/dev/pts").is_dir() {
        return Ok(());
    }
    let own = [1, 2].iter().filter_map(|fd| std::fs::read_link(format!("/proc/self/fd/{fd}")).ok());
    if let Some(own) = own.into_iter().find(|path| path.starts_with("/dev/pts")) {
        mount_bind(own, "/dev/console").ok();
    }
    let options = c"newinstance,ptmxmode=0666,mode=0620";
    Ok(mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID | MountFlags::NOEXEC, Some(options))?)
}
