//! Logs go to standard error: JSON lines, or plain text on a terminal.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};

/// `KEYHATCH_LOG` sets another level than the `usual`.
pub fn init_logging(usual: LevelFilter) -> Result<()> {
    let level = match std::env::var("KEYHATCH_LOG").ok().filter(|level| !level.is_empty()) {
        Some(level) => level.parse().ok().context("KEYHATCH_LOG must be off, error, warn, info, debug or trace")?,
        None => usual,
    };
    // Our own lines only, at any level: libraries log whole requests and frames, secrets included.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = if std::io::stderr().is_terminal() { lines.boxed() } else { lines.json().flatten_event(true).boxed() };
    Ok(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(own).with(lines))?)
}
