//! Retries while another process holds the SQLite lock.
//!
//! SQLite's own busy handler skips some cases, such as the switch to WAL, and its growing backoff favours new waiters.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, ffi};

use crate::job_control::wake_stopped_holder;

/// How long one transaction of another process may hold the lock before the store counts as down.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
/// The limit on the total wait, while other processes keep making progress.
const MAX_WAIT: Duration = Duration::from_secs(30);
const PROGRESS_CHECK_INTERVAL: Duration = Duration::from_millis(100);

static WAITS_LONGER: AtomicBool = AtomicBool::new(false);

/// Makes this process wait up to `MAX_WAIT` even for a single holder, for commands that should rather be slow than
/// fail.
pub fn wait_longer_for_locks() {
    WAITS_LONGER.store(true, Ordering::Relaxed);
}

/// Retrying is safe: a statement that fails with `SQLITE_BUSY` has changed nothing and returned no row.
pub(super) fn retry<T>(connection: &Connection, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let (mut waited, mut checked_at, mut changed_at) = (Duration::ZERO, Duration::ZERO, Duration::ZERO);
    let mut version = None;
    loop {
        let result = attempt();
        let is_stuck = waited - changed_at >= LOCK_TIMEOUT && !WAITS_LONGER.load(Ordering::Relaxed);
        if !result.as_ref().is_err_and(is_busy) || is_stuck || waited >= MAX_WAIT {
            return result;
        }
        let (began, max_pause) = (Instant::now(), if waited < PROGRESS_CHECK_INTERVAL { 2 } else { 10 });
        std::thread::sleep(Duration::from_millis(rand::random_range(1..=max_pause)));
        // Time for which this process was itself suspended does not count.
        waited += began.elapsed().min(PROGRESS_CHECK_INTERVAL);
        if waited - checked_at >= PROGRESS_CHECK_INTERVAL {
            checked_at = waited;
            let seen = connection.pragma_query_value(None, "data_version", |row| row.get::<_, i64>(0)).ok();
            if std::mem::replace(&mut version, seen).is_some_and(|before| Some(before) != seen) {
                changed_at = waited;
            } else if let Some(path) = connection.path() {
                wake_stopped_holder(&[path.into(), format!("{path}-shm").into()]);
            }
        }
    }
}

fn is_busy(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error);
    // A stale snapshot stays stale, so a retry cannot help.
    code.is_some_and(|error| {
        error.code == ErrorCode::DatabaseBusy && error.extended_code.get() != ffi::SQLITE_BUSY_SNAPSHOT
    })
}
