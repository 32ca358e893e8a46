//! Sets up the sandbox's mounts: the host's file system, with some paths hidden by mounting over them.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change};

use super::channel::SandboxPlan;

const ETC_OVERRIDES: [(&str, &str); 2] =
    [("resolv.conf", "nameserver 127.0.0.1\n"), ("hosts", "127.0.0.1 localhost\n::1 localhost\n")];

pub(super) fn set_up(plan: &SandboxPlan) -> Result<()> {
    let working_dir = std::env::current_dir().context("cannot find the working folder")?;
    mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .context("this system does not allow mounts")?;
    let plain = MountFlags::NOSUID | MountFlags::NODEV;
    mount("proc", "/proc", "proc", plain | MountFlags::NOEXEC, None).context("cannot mount a /proc of its own")?;
    for (name, text) in ETC_OVERRIDES {
        let (own, system_file) = (Path::new(&plan.folder).join(name), Path::new("/etc").join(name));
        if system_file.exists() {
            std::fs::write(&own, text)?;
            mount_bind(&own, &system_file).with_context(|| format!("cannot replace {}", system_file.display()))?;
        }
    }
    hide_other_terminals().context("cannot hide the other terminals")?;

    // Apply the outermost path first, so that the rule for a more specific path wins.
    let mut steps: Vec<(&Path, Option<OwnedFd>)> = plan.hide.iter().map(|path| (Path::new(path), None)).collect();
    for path in plan.expose.iter().map(Path::new) {
        let kept = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        steps.push((path, Some(kept.with_context(|| format!("cannot expose {}", path.display()))?)));
    }
    steps.sort_by_key(|(path, _)| *path);
    for (path, kept) in steps {
        let done = match kept {
            // The path is not under a hidden one, so it is visible already.
            Some(_) if path.exists() => Ok(()),
            Some(kept) => expose_path(path, &kept),
            None if path.is_dir() => {
                mount("tmpfs", path, "tmpfs", plain, Some(c"mode=0700,size=64m")).map_err(Into::into)
            }
            None if path.exists() => mount_bind("/dev/null", path).map_err(Into::into),
            None => Ok(()),
        };
        // Ignore the error if the path has gone: a socket may be removed at any moment.
        done.or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
            .with_context(|| format!("cannot hide or expose {}", path.display()))?;
    }
    // Enter the working folder again, since the old handle would still reach the hidden files.
    std::env::set_current_dir(&working_dir)
        .with_context(|| format!("the working folder {} is hidden", working_dir.display()))
}

fn expose_path(path: &Path, kept: &OwnedFd) -> std::io::Result<()> {
    let source = format!("/proc/self/fd/{}", kept.as_raw_fd());
    if Path::new(&source).is_dir() {
        std::fs::create_dir_all(path)?;
    } else {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        File::create(path)?;
    }
    Ok(mount_bind_recursive(source, path)?)
}

/// A person may be deciding approvals on another terminal. The guest's own stays available as `/dev/console`.
fn hide_other_terminals() -> Result<()> {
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
