//! Logs go to standard error: JSON lines, or plain text on a terminal.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};

use crate::job_control::without_sigttou;

/// `KEYHATCH_LOG` overrides `default_level`.
pub fn init_logging(default_level: LevelFilter) -> Result<()> {
    let level = match std::env::var("KEYHATCH_LOG").ok().filter(|level| !level.is_empty()) {
        Some(level) => level.parse().ok().context("KEYHATCH_LOG must be off, error, warn, info, debug or trace")?,
        None => default_level,
    };
    // Log only this crate's events, whatever the level: libraries log whole requests and frames, secrets included.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = fmt::layer().with_target(false);
    let lines = match io::stderr().is_terminal() {
        true => lines.with_writer(|| TerminalWriter).boxed(),
        false => lines.with_writer(io::stderr).json().flatten_event(true).boxed(),
    };
    Ok(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(own).with(lines))?)
}

/// Writes to a terminal without SIGTTOU: a line may be logged in a transaction, where the process must not be stopped.
struct TerminalWriter;

impl Write for TerminalWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        without_sigttou(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
