//! Keeps this process from being suspended while it holds the store's write lock, which would block other processes.
//!
//! SIGTSTP, SIGTTIN and SIGTTOU take effect once the lock is released. SIGSTOP cannot be caught, so a process that is
//! waiting for the lock sends the holder a queued SIGCONT. The holder then runs until it unlocks, and stops again.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use libc::{SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};

/// The number of guards times `GUARD`, plus the signal that is to stop the process, if any.
static STATE: AtomicI32 = AtomicI32::new(0);
const GUARD: i32 = 256;

/// Installs the signal handlers. Call it before any [`StopGuard`] is made.
#[expect(unsafe_code, reason = "a signal's disposition has no safe call")]
pub fn install() {
    for signal in [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT] {
        // SAFETY: all zeros is a valid `sigaction`, and this call only fills it in.
        let is_ignored = unsafe {
            let mut inherited: libc::sigaction = zeroed();
            libc::sigaction(signal, null_mut(), &mut inherited) == 0 && inherited.sa_sigaction == libc::SIG_IGN
        };
        if !is_ignored {
            set_handled(signal, true);
        }
    }
}

/// Defers stop signals while it exists. Do not wait for user input while holding one.
pub struct StopGuard(());

impl StopGuard {
    pub fn new() -> Self {
        while STATE.fetch_update(SeqCst, SeqCst, |state| (!is_stopping(state)).then_some(state + GUARD)).is_err() {
            std::thread::yield_now();
        }
        Self(())
    }
}

impl Drop for StopGuard {
    fn drop(&mut self) {
        let state = STATE.fetch_sub(GUARD, SeqCst) - GUARD;
        if is_stopping(state) {
            stop(state);
        }
    }
}

/// Runs `write` with SIGTTOU blocked, so that the terminal accepts it. Under `stty tostop`, a background write is
/// otherwise restarted until the process stops, which a guard would defer for ever.
#[expect(unsafe_code, reason = "a thread's signal mask has no safe call")]
pub fn without_sigttou<T>(write: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid `sigset_t`, and each pointer is to one that outlives its call.
    let before = unsafe {
        let (mut blocked, mut before) = (zeroed(), zeroed());
        libc::sigemptyset(&mut blocked);
        libc::sigaddset(&mut blocked, SIGTTOU);
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        before
    };
    let result = write();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
    result
}

/// If a stopped process of this same program holds a write lock on one of `files`, resumes it until it releases that.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "sigqueue has no safe call")]
pub fn wake_stopped_holder(files: &[std::path::PathBuf]) {
    use std::os::unix::fs::MetadataExt;

    let inodes = Vec::from_iter(files.iter().filter_map(|file| Some(format!(":{}", file.metadata().ok()?.ino()))));
    let program = |pid: &str| std::fs::metadata(format!("/proc/{pid}/exe")).ok().map(|file| (file.dev(), file.ino()));
    let is_stopped = |pid: &str| {
        std::fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains("\nState:\tT"))
    };
    for lock in std::fs::read_to_string("/proc/locks").unwrap_or_default().lines() {
        if let [_, "POSIX", _, "WRITE", pid, file, ..] = Vec::from_iter(lock.split_whitespace())[..]
            && inodes.iter().any(|inode| file.ends_with(inode))
            && program(pid).is_some_and(|theirs| Some(theirs) == program("self"))
            && is_stopped(pid)
            && let Ok(pid) = pid.parse()
        {
            // SAFETY: the value is passed on as a number, and never read through.
            unsafe { libc::sigqueue(pid, SIGCONT, libc::sigval { sival_ptr: null_mut() }) };
            return;
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn wake_stopped_holder(_: &[std::path::PathBuf]) {}

fn is_stopping(state: i32) -> bool {
    (1..GUARD).contains(&state)
}

/// Uses only atomics, `sigaction` and `raise`, which are safe in a handler.
extern "C" fn handle_signal(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    let signal = if signal == SIGCONT && is_from_waiter(info) { SIGSTOP } else { signal };
    if signal == SIGCONT {
        STATE.fetch_update(SeqCst, SeqCst, |state| (state >= GUARD).then_some(state - state % GUARD)).ok();
        return;
    }
    match STATE.fetch_update(SeqCst, SeqCst, |state| (state % GUARD == 0).then_some(state + signal)) {
        Ok(0) => stop(signal),
        // A second waiter resumed this process after it had released the lock and stopped again.
        Err(state) if signal == SIGSTOP && is_stopping(state) => drop(signal_hook::low_level::raise(SIGSTOP)),
        _ => {}
    }
}

#[cfg(target_os = "linux")]
fn is_from_waiter(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_QUEUE
}

#[cfg(not(target_os = "linux"))]
fn is_from_waiter(_: &libc::siginfo_t) -> bool {
    false
}

/// Stops the process by raising `signal` itself, so that a shell reports the right cause. Returns once it is resumed.
fn stop(signal: c_int) {
    set_handled(signal, false);
    signal_hook::low_level::raise(signal).ok();
    set_handled(signal, true);
    STATE.store(0, SeqCst);
}

#[expect(unsafe_code, reason = "a signal's disposition has no safe call")]
fn set_handled(signal: c_int, is_handled: bool) {
    if signal == SIGSTOP {
        return;
    }
    // SAFETY: all zeros is a valid `sigaction`, and `handle_signal` has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = if is_handled { handle_signal as *const () as usize } else { libc::SIG_DFL };
        // Without SA_NODEFER, the handler could not raise its own signal.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_NODEFER;
        libc::sigaction(signal, &action, null_mut());
    }
}
