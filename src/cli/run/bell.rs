//! Rings the run's own terminal, and asks it for a desktop notification, when a call or a host starts to wait.
//!
//! Neither prints anything or moves the cursor, so a full-screen agent's display stays as it is.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use crate::gateway::Gateway;
use crate::job_control::without_sigttou;

const MIN_INTERVAL: Duration = Duration::from_secs(2);

/// It has a thread of its own, since a write to a terminal can block.
pub(super) fn start(gateway: &Gateway) {
    if !std::io::stderr().is_terminal() {
        return;
    }
    let mut asked = gateway.approvals.last_asked.subscribe();
    std::thread::spawn(move || {
        while futures_executor::block_on(asked.changed()).is_ok() {
            let what = asked.borrow_and_update().clone();
            ring(&what);
            std::thread::sleep(MIN_INTERVAL);
        }
    });
}

/// `what` is the name of a tool or a host.
fn ring(what: &str) {
    let what = what.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-:".contains(c), "?");
    let text = format!("{what} waits for your approval");
    let term = std::env::var("TERM").unwrap_or_default();
    let notification = match term.as_str() {
        // These would print the text.
        "" | "dumb" | "linux" => String::new(),
        _ if term.starts_with("rxvt") || std::env::var_os("VTE_VERSION").is_some() => {
            format!("\x1b]777;notify;Keyhatch;{text}\x1b\\")
        }
        _ => format!("\x1b]9;Keyhatch: {text}\x1b\\"),
    };
    // One write, so that the guest's output cannot land inside it.
    without_sigttou(|| std::io::stderr().write_all(format!("{notification}\x07").as_bytes())).ok();
}
