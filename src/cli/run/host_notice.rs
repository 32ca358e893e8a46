//! Tells the user, in the run's own terminal, that a question about a host waits.

use std::io::{IsTerminal, Write};

use anyhow::Result;

use crate::catalog::Registry;
use crate::gateway::Gateway;
use crate::model::text::visible;
use crate::policy::Claims;

/// It has a thread of its own, since a write to a terminal can block.
pub(super) fn start(gateway: &Gateway) {
    let questions = gateway.host_questions.subscribe();
    // The command may have put the terminal in raw mode.
    let end = if std::io::stderr().is_terminal() { "\r\n" } else { "\n" };
    std::thread::spawn(move || {
        for question in questions {
            let host = visible(&question.host);
            let line =
                format!("keyhatch: {host} is not allowed, and waits for your answer where you follow approvals{end}");
            std::io::stderr().write_all(line.as_bytes()).ok();
        }
    });
}

/// Nothing waits for an answer once the run has ended.
pub(super) fn close_questions(registry: &Registry, claims: &Claims) -> Result<()> {
    registry.db.blocking(|store| store.transact(|store| store.close_host_questions_of(&claims.ws, &claims.cmd)))
}
