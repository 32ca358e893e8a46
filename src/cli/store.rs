//! `keyhatch store`: migrates the store from SQLite to PostgreSQL.

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::context::Context;
use super::output;
use crate::audit::{self, ChainKey};
use crate::catalog::locate_store;
use crate::config::StateDir;
use crate::store::{Location, MasterKey, Store};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the state folder's SQLite database into the empty PostgreSQL one that `database` names
    Migrate,
}

pub fn run(context: &Context, Command::Migrate: Command) -> Result<()> {
    let config = context.load_settings()?;
    ensure!(config.database.is_some(), "there is nowhere to copy to: set `database` in the configuration");
    let state = StateDir::open(&config)?;
    let file = Location::File(state.database());
    ensure!(file.exists(), "nothing is stored in {}", state.path().display());
    let _no_gateway = state.lock().context("stop the gateway first")?;
    let _no_run = state.lock_against_runs().context("let each run end first")?;

    let source = Store::open(&file)?;
    let key = ChainKey::load(&source, &MasterKey::parse(&state.master_key()?)?)?;
    audit::replay(&source, state.path(), || Ok(key.clone()))?;
    let target = Store::open_with_long_timeout(&locate_store(&config)?)?;
    let tables = source.copy_to(&target)?;
    let [before, after] = [source, target].map(|store| audit::verify(&store, &key, Vec::new()));
    let (before, after) = (before?, after?);
    ensure!(before == after, "the copy's records differ from the original's, which is untouched");
    if !after.faults.is_empty() {
        eprintln!("warning: the records have errors, which were copied unchanged; `keyhatch audit verify` lists them");
    }

    let rows: usize = tables.iter().map(|(_, rows)| rows).sum();
    if context.json {
        output::json(
            &json!({"rows": serde_json::Map::from_iter(tables.into_iter().map(|(table, rows)| (table, rows.into())))}),
        )?;
    } else {
        output::line(format!(
            "Copied {rows} rows, among them {} entries of the log. {file} is no longer used. \
             Give every replica the keys that this gateway had.",
            after.entries
        ))?;
    }
    Ok(())
}
