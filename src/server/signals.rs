//! The signals that `serve` handles, from the beginning of its start-up.

use std::io::Result;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// During start-up there is nothing to drain, so SIGTERM or SIGINT exits at once, whatever the gateway is waiting for.
/// SIGHUP is deferred until start-up ends.
pub(super) struct StartupSignals {
    is_starting: Arc<AtomicBool>,
    wants_reload: Arc<AtomicBool>,
}

pub(super) struct StopSignals([Signal; 2]);

impl StartupSignals {
    /// This starts no thread, so it may run before the environment is changed.
    pub fn install() -> Result<Self> {
        let signals = Self { is_starting: Arc::new(true.into()), wants_reload: Arc::default() };
        flag::register(SIGHUP, signals.wants_reload.clone())?;
        for stop in [SIGTERM, SIGINT] {
            flag::register_conditional_shutdown(stop, 0, signals.is_starting.clone())?;
        }
        Ok(signals)
    }

    /// Call this inside the runtime. It also returns the SIGHUP stream, which is ready if one came during start-up.
    pub fn finish(self) -> Result<(StopSignals, Signal)> {
        let stop = StopSignals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
        let hangup = signal(SignalKind::hangup())?;
        self.is_starting.store(false, Ordering::SeqCst);
        if self.wants_reload.load(Ordering::SeqCst) {
            signal_hook::low_level::raise(SIGHUP)?;
        }
        Ok((stop, hangup))
    }
}

impl StopSignals {
    pub async fn recv(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}
