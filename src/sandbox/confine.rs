//! Enters the namespaces with the capabilities needed to build a sandbox, then drops them and applies a seccomp filter.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, getegid, geteuid, set_dumpable_behavior};
use rustix::thread::{
    CapabilitySet, CapabilitySets, UnshareFlags, capabilities, configure_capability_in_ambient_set,
    remove_capability_from_bounding_set, set_capabilities, set_no_new_privs, unshare_unsafe,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::signals::FORWARDED_SIGNALS;

/// The user and group ids map to themselves, so files keep their owners.
#[expect(unsafe_code, reason = "the kernel's one way into new namespaces")]
pub(super) fn enter_namespaces() -> Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let all = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWIPC;
    // SAFETY: the hazard is in unsharing the table of descriptors, which is not among these.
    unsafe { unshare_unsafe(all) }.context("this system does not allow user namespaces")?;
    let maps = [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    for (file, text) in maps {
        std::fs::write(format!("/proc/self/{file}"), text)
            .context("this system does not allow id mapping in a user namespace")?;
    }
    // An ordinary user keeps only ambient capabilities across the `exec` of the next stage.
    let sets = capabilities(None)?;
    set_capabilities(None, CapabilitySets { inheritable: sets.permitted, ..sets })?;
    let needed =
        [CapabilitySet::SYS_ADMIN, CapabilitySet::NET_ADMIN, CapabilitySet::NET_BIND_SERVICE, CapabilitySet::SETPCAP];
    Ok(needed.into_iter().try_for_each(|capability| configure_capability_in_ambient_set(capability, true))?)
}

/// After this, not even root in the sandbox can undo a mount, or inspect this process.
pub(super) fn drop_privileges() -> Result<()> {
    for bit in 0..u64::BITS {
        match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
            Err(Errno::INVAL) => break,
            dropped => dropped?,
        }
    }
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    set_no_new_privs(true)?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(seccompiler::apply_filter(&seccomp_filter()?)?)
}

/// Blocks the system calls that could reach outside the sandbox in spite of the namespaces, or hinder its first process.
fn seccomp_filter() -> Result<BpfProgram> {
    let when = |argument, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)?])
    };
    // `run` is in the guest's process group, and has to outlive it. It handles these, or they end no process.
    let stops = [0, libc::SIGCONT, libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGWINCH];
    let mut kills_group = vec![SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, 0)?];
    for signal in FORWARDED_SIGNALS.into_iter().chain(stops) {
        kills_group.push(SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, signal as u64)?);
    }
    // The first process has the guest's user id. With no descriptors left, it could not mount a replaced file again.
    let is_set = |argument, size| SeccompCondition::new(argument, size, SeccompCmpOp::Ne, 0);
    let limits_another = vec![is_set(0, SeccompCmpArgLen::Dword)?, is_set(2, SeccompCmpArgLen::Qword)?];
    let rules = [
        (libc::SYS_prlimit64, vec![SeccompRule::new(limits_another)?]),
        (libc::SYS_kill, vec![SeccompRule::new(kills_group)?]),
        // These inject terminal input, which the user's shell would read later.
        (libc::SYS_ioctl, vec![when(1, libc::TIOCSTI as _)?, when(1, libc::TIOCLINUX as _)?]),
        // A vsock connects a virtual machine to its host, and io_uring could open one too.
        (libc::SYS_socket, vec![when(0, libc::AF_VSOCK as _)?]),
        (libc::SYS_io_uring_setup, vec![]),
        // These access the user's kernel keyrings.
        (libc::SYS_keyctl, vec![]),
        (libc::SYS_add_key, vec![]),
        (libc::SYS_request_key, vec![]),
    ];
    let mut rules = BTreeMap::from(rules);
    if cfg!(target_arch = "x86_64") {
        // The same calls have other numbers under the x32 ABI.
        const X32: i64 = 0x4000_0000;
        const X32_IOCTL: i64 = 514;
        let numbers: Vec<i64> = rules.keys().copied().chain([X32_IOCTL]).collect();
        rules.extend(numbers.into_iter().map(|number| (X32 | number, vec![])));
    }
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()?)
}
