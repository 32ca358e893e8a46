//! Sets up the sandbox's mounts: the host's file system, read-only, with those of a `MountPolicy` over it.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind, mount_change, move_mount,
    open_tree,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::channel::SandboxPlan;
use super::mount_policy::{Mount, MountPolicy};
use super::paths::shown;

/// Opens a name itself, even if it is a link.
const HANDLE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);
/// Root could write these with no capability.
const KERNEL_SETTINGS: [&str; 4] = ["/proc/bus", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];
const ETC_OVERRIDES: [(&str, &str); 2] =
    [("resolv.conf", "nameserver 127.0.0.1\n"), ("hosts", "127.0.0.1 localhost\n::1 localhost\n")];

pub(super) fn set_up(plan: &SandboxPlan) -> Result<()> {
    let working_dir = std::env::current_dir().context("cannot find the working folder")?;
    mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .context("this system does not allow mounts")?;
    for (name, text) in ETC_OVERRIDES {
        let (own, system_file) = (Path::new(&plan.folder).join(name), Path::new("/etc").join(name));
        if system_file.exists() {
            std::fs::write(&own, text)?;
            mount_bind(&own, &system_file).with_context(|| format!("cannot replace {}", system_file.display()))?;
        }
    }

    // Every source is open at once, since one mount may cover the source of the next.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
    let empty_file = empty_file(plan);
    std::fs::write(&empty_file, "")?;
    apply(&plan.policy, &empty_file)?;
    setrlimit(Resource::Nofile, limit)?;

    mount("proc", "/proc", "proc", PLAIN | MountFlags::NOEXEC, None).context("cannot mount a /proc of its own")?;
    for path in KERNEL_SETTINGS.map(Path::new).into_iter().filter(|path| path.exists()) {
        attach(&copy_tree(path, false)?, &open(path)?)?;
    }
    hide_other_terminals().context("cannot hide the other terminals")?;
    // Enter the working folder again, since the old handle would still reach the hidden files.
    std::env::set_current_dir(&working_dir)
        .with_context(|| format!("the working folder {} is hidden", working_dir.display()))
}

pub(super) fn empty_file(plan: &SandboxPlan) -> PathBuf {
    Path::new(&plan.folder).join("empty")
}

/// Makes whatever is now at `path` read-only, or hides it if there is an `empty_file` to do that with.
pub(super) fn cover_again(path: &Path, empty_file: Option<&Path>) -> Result<()> {
    let point = open(path)?;
    match empty_file {
        Some(_) if is_folder(&point)? => mount_memory(&point, &Mount::Empty),
        source => attach(&copy_tree(source.unwrap_or(path), false)?, &point),
    }
}

fn apply(policy: &MountPolicy, empty_file: &Path) -> Result<()> {
    let mut steps = Vec::new();
    let mut is_root_writable = false;
    for (path, kind) in policy.mounts.iter().map(|(path, kind)| (Path::new(path), kind)) {
        let tree = match kind {
            Mount::Bind { writable, .. } if path.parent().is_none() => {
                is_root_writable = *writable;
                continue;
            }
            Mount::Bind { source, writable } => Some(copy_tree(Path::new(source), *writable)),
            Mount::Empty if !path.is_dir() => Some(copy_tree(empty_file, false)),
            _ => None,
        };
        steps.push((path, kind, tree.transpose().with_context(|| format!("cannot expose {}", shown(path)))?));
    }
    if !is_root_writable {
        make_read_only(&open(Path::new("/"))?)?;
    }
    // No name that is a mount point anywhere in the namespace can be renamed or removed. These mounts are covered
    // by the copies made above, so a file still moves in and out of a pinned folder as within one file system.
    for path in policy.pins.iter().map(Path::new) {
        let pin = || attach(&copy_tree(path, true)?, &open(path)?);
        pin().with_context(|| format!("cannot keep {} in place", shown(path)))?;
    }
    for (path, kind, tree) in steps {
        let is_gone = || matches!(kind, Mount::Empty) && !path.exists();
        // A socket may be removed at any moment.
        if !is_gone()
            && let Err(error) = mount_one(path, kind, tree)
            && !is_gone()
        {
            return Err(error.context(format!("cannot hide or expose {}", shown(path))));
        }
    }
    Ok(())
}

fn mount_one(path: &Path, kind: &Mount, tree: Option<OwnedFd>) -> Result<()> {
    if let Some(tree) = tree {
        return attach(&tree, &make_mount_point(path, is_folder(&tree)?)?);
    }
    if let (Mount::Link(target), Some(parent), Some(name)) = (kind, path.parent(), path.file_name()) {
        let parent = make_mount_point(parent, true)?;
        remove(&parent, name).ok();
        // What a guest has left in its place harms only that guest.
        rustix::fs::symlinkat(target, &parent, name).ok();
        return Ok(());
    }
    mount_memory(&make_mount_point(path, true)?, kind)
}

fn is_folder(handle: &OwnedFd) -> Result<bool> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(handle)?.st_mode) == FileType::Directory)
}

fn mount_memory(point: &OwnedFd, kind: &Mount) -> Result<()> {
    let options = if matches!(kind, Mount::Temporary) { c"mode=1777" } else { c"mode=0700,size=64m" };
    Ok(mount("tmpfs", format!("/proc/self/fd/{}", point.as_raw_fd()), "tmpfs", PLAIN, Some(options))?)
}

/// The path may lead through the private home, so whatever a guest has put in its way is removed, never followed.
fn make_mount_point(path: &Path, is_folder: bool) -> Result<OwnedFd> {
    let (mut parent, mut names) = (open(Path::new("/"))?, path.iter().skip(1).peekable());
    while let Some(name) = names.next() {
        let is_folder = is_folder || names.peek().is_some();
        let found = rustix::fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW);
        let found = found.ok().map(|found| FileType::from_raw_mode(found.st_mode));
        if !found.is_some_and(|kind| kind != FileType::Symlink && (kind == FileType::Directory) == is_folder) {
            if found.is_some() {
                remove(&parent, name)?;
            }
            let made = if is_folder {
                rustix::fs::mkdirat(&parent, name, Mode::RWXU)
            } else {
                rustix::fs::mknodat(&parent, name, FileType::RegularFile, Mode::RUSR | Mode::WUSR, 0)
            };
            // Another run of the project may be starting too.
            made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
        }
        parent = rustix::fs::openat(&parent, name, HANDLE, Mode::empty())?;
    }
    Ok(parent)
}

fn remove(parent: &OwnedFd, name: &OsStr) -> rustix::io::Result<()> {
    rustix::fs::unlinkat(parent, name, AtFlags::empty())
        .or_else(|_| rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR))
}

/// The policy's paths have no links, so one on the way is the work of a guest that is running.
fn open(path: &Path) -> Result<OwnedFd> {
    rustix::fs::openat2(CWD, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS).map_err(explain)
}

/// Returns a detached copy of the mounts at `path`.
fn copy_tree(path: &Path, writable: bool) -> Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(open(path)?, "", flags).map_err(explain)?;
    if !writable {
        make_read_only(&tree)?;
    }
    Ok(tree)
}

fn attach(tree: &OwnedFd, point: &OwnedFd) -> Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    move_mount(tree, "", point, "", flags).map_err(explain)
}

#[expect(unsafe_code, reason = "`mount_setattr` has no safe wrapper")]
fn make_read_only(tree: &OwnedFd) -> Result<()> {
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (flags, size) = (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, size_of_val(&change));
    // SAFETY: the kernel only reads the path and `size` bytes of `change`, and both outlive the call.
    let status = unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &raw const change, size)
    };
    if status == 0 {
        return Ok(());
    }
    Err(explain(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)))
}

fn explain(error: Errno) -> anyhow::Error {
    match error {
        Errno::NOSYS => anyhow::anyhow!("this kernel cannot make mounts read-only: `run` needs Linux 5.19 or later"),
        _ => error.into(),
    }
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
