//! Forwards signals from `run` to its command. A signal that arrives before the command has started ends the run as
//! it would have ended the command.

use std::io::Result;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

pub(super) const FORWARDED_SIGNALS: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub struct SignalForwarder {
    received: SignalsInfo<WithRawSiginfo>,
    exits_immediately: Arc<AtomicBool>,
}

impl SignalForwarder {
    /// Until [`Self::defer`], a signal makes the process exit at once.
    pub fn install() -> Result<Self> {
        let exits_immediately = Arc::new(AtomicBool::new(true));
        for signal in FORWARDED_SIGNALS {
            signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, exits_immediately.clone())?;
        }
        Ok(Self { received: SignalsInfo::new(FORWARDED_SIGNALS)?, exits_immediately })
    }

    /// Stops signals from exiting at once. Call this before creating anything that has to be cleaned up.
    pub fn defer(&self) {
        self.exits_immediately.store(false, Ordering::SeqCst);
    }

    /// The status to exit with, if a signal has come.
    pub fn exit_status(&mut self) -> Option<u8> {
        self.received.pending().next().map(|info| 128 + info.si_signo as u8)
    }

    pub(super) fn forward(mut self, pass: Box<dyn Fn(i32) + Send>) {
        // These may have arrived before the command started.
        self.received.pending().for_each(|info| pass(info.si_signo));
        std::thread::spawn(move || {
            // A keyboard signal, such as Ctrl-C, comes from the kernel and has already reached the whole process group.
            let needs_forwarding = |info: &libc::siginfo_t| info.si_code <= 0 || info.si_signo == SIGHUP;
            self.received.forever().filter(needs_forwarding).for_each(|info| pass(info.si_signo));
        });
    }
}
