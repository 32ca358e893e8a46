//! `keyhatch audit`: lists, follows and verifies the records of calls.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::context::{Context, parse_flag};
use super::output;
use crate::audit::{self, ChainKey, Checkpoint};
use crate::catalog::locate_store;
use crate::config::StateDir;
use crate::model::notation::Moment;
use crate::model::stored_json;
use crate::model::text::visible;
use crate::store::{CallFilter, MasterKey, Store, is_store_error};

const FOLLOW_POLL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub enum Command {
    /// List calls, oldest first
    List(FilterArgs),
    /// Print each call as it ends
    Follow(FilterArgs),
    /// Check that no record was changed, removed or cut off
    Verify {
        /// A head from the gateway's log, which the store must still hold
        #[arg(long, value_name = "CHAIN:LENGTH:HASH")]
        head: Vec<Checkpoint>,
    },
}

#[derive(clap::Args)]
pub struct FilterArgs {
    #[arg(long, value_name = "ID")]
    command: Option<String>,
    #[arg(long)]
    workspace: Option<String>,
    #[arg(long)]
    actor: Option<String>,
    #[arg(long)]
    session: Option<String>,
    /// A tool's name, or GRANT.TOOL for the calls of one grant
    #[arg(long)]
    tool: Option<String>,
    /// From this time: 2026-12-25T09:00:00Z, a local date or time, or an age such as 2h
    #[arg(long, value_parser = parse_flag::<Moment>, value_name = "TIME")]
    since: Option<Moment>,
    /// Up to this time
    #[arg(long, value_parser = parse_flag::<Moment>, value_name = "TIME")]
    until: Option<Moment>,
}

impl From<FilterArgs> for CallFilter {
    fn from(FilterArgs { command, workspace, actor, session, tool, since, until }: FilterArgs) -> Self {
        Self { command, workspace, actor, session, tool, since, until, ..Self::default() }
    }
}

pub fn run(context: &Context, command: Command) -> Result<ExitCode> {
    // Load only the settings, so that the records can be read even if a connector file is broken.
    let config = context.load_settings()?;
    let (state, location) = (StateDir::open(&config)?, locate_store(&config)?);
    // Opening would create an empty store, which would then verify as intact.
    let verifying = matches!(command, Command::Verify { .. });
    ensure!(!verifying || location.exists(), "there are no records in {}", state.path().display());
    let store = Store::open_with_long_timeout(&location)?;
    let load_key = || {
        ensure!(store.has_been_used()?, "there are no records in {location}");
        ChainKey::load(&store, &MasterKey::parse(&state.master_key()?)?)
    };
    // What is stored can still be read on a full disk, or without the master key.
    if let Err(error) = audit::replay(&store, state.path(), load_key) {
        tracing::warn!(error = format!("{error:#}"), "the last records of a process that has ended may be missing");
    }
    let print = |record: &str| {
        let record = stored_json::record(record);
        Ok(if context.json { output::line(record) } else { output::line(summary(&record)) }?)
    };
    match command {
        Command::List(filter) => store.each_call(&filter.into(), None, None, |_, record| print(record))?,
        Command::Follow(filter) => {
            let filter = CallFilter::from(filter);
            let mut place = if filter.since.is_some() { 0 } else { store.last_seq()? };
            let mut was_down = false;
            loop {
                let followed = store.each_finished_call(&mut place, &filter, print);
                let is_down = followed.as_ref().is_err_and(is_store_error);
                match followed {
                    Err(error) if !is_down => return Err(error),
                    Err(error) if !was_down => tracing::warn!(%error, "the store is down; waiting for it"),
                    _ => {}
                }
                was_down = is_down;
                std::thread::sleep(FOLLOW_POLL);
            }
        }
        Command::Verify { head } => {
            let found = audit::verify(&store, &load_key()?, head)?;
            match (context.json, found.faults.is_empty()) {
                (true, _) => output::json(&found)?,
                (false, true) => {
                    let pruned = if found.pruned > 0 {
                        format!("; {} older ones were pruned", found.pruned)
                    } else {
                        String::new()
                    };
                    let erased = match found.erased {
                        0 => String::new(),
                        count => format!(", but for the personal parts of {count}, which were erased"),
                    };
                    output::line(format!("ok: {} entries are as they were written{erased}{pruned}", found.entries))?;
                }
                (false, false) => output::line(found.faults.join("\n"))?,
            }
            return Ok(if found.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn summary(record: &Value) -> String {
    let text = |key: &str| record[key].as_str().unwrap_or("-");
    let mut words = vec![format!("{:.19}Z", text("time")), text("workspace").into(), text("command").into()];
    let named = ["grant", "tool"].iter().filter_map(|key| record[key].as_str()).collect::<Vec<_>>().join(".");
    words.extend([if named.is_empty() { "-".into() } else { named }, text("outcome").into()]);
    words.extend(record["status"].as_u64().map(|status| status.to_string()));
    let path = record["path"].as_str().unwrap_or_default();
    words.extend(record["host"].as_str().map(|host| format!("{} {host}{path}", text("method"))));
    words.extend(record["duration_ms"].as_f64().map(|milliseconds| format!("{milliseconds:.1}ms")));
    words.extend(record["count"].as_u64().filter(|count| *count > 1).map(|count| format!("x{count}")));
    words.extend((record["erased"] == true).then(|| "(erased)".into()));
    words.extend((record["poll"] == true).then(|| "(poll)".into()));
    words.extend(record["reason"].as_str().map(String::from));
    visible(&words.join("  "))
}
