//! What the subcommands share: the global options, loading the configuration, and looking ids up.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use crate::admin::Admin;
use crate::audit::Author;
use crate::catalog::{Registry, SYNC_INTERVAL, Snapshot, locate_store};
use crate::config::{Diagnostics, StateDir};
use crate::model::notation::Notation;
use crate::model::text::{quote, suggest};
use crate::policy::Workspace;
use crate::store::{Location, Store};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Context {
    /// The configuration file [default: ./keyhatch.yaml, if it exists]
    #[arg(long, global = true, env = "KEYHATCH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Context {
    pub fn config_path(&self) -> Option<PathBuf> {
        // A folder of that name is the placeholder of a `run`.
        let is_there = |path: &PathBuf| path.exists() && !path.is_dir();
        self.config.clone().or_else(|| Some("keyhatch.yaml".into()).filter(is_there))
    }

    pub fn load_files(&self) -> Result<Snapshot, Diagnostics> {
        Snapshot::load(self.config_path().as_deref(), &mut Vec::new())
    }

    pub fn load(&self) -> Result<Snapshot> {
        with_stored(self.load_files()?)
    }

    /// Runs `work` directly on the store, so no gateway needs to be running.
    pub fn with_admin<T>(&self, work: impl AsyncFnOnce(&Admin) -> Result<T>) -> Result<T> {
        let files = self.load_files()?;
        let (state, own_ports) = (StateDir::open(&files.config)?, files.config.listen.addresses());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { work(&Admin::new(Registry::open(files, own_ports, state)?)).await })
    }

    /// As [`Self::admin`], and then waits for a running gateway to pick the change up.
    pub fn apply_change<T>(&self, work: impl AsyncFnOnce(&Admin) -> Result<T>) -> Result<T> {
        self.with_admin(work).inspect(|_| std::thread::sleep(3 * SYNC_INTERVAL))
    }
}

/// Adds the stored definitions to `snapshot`, without creating a store.
pub(super) fn with_stored(mut snapshot: Snapshot) -> Result<Snapshot> {
    // A machine with no home folder has stored nothing.
    let location = if snapshot.config.database.is_some() {
        Some(locate_store(&snapshot.config)?)
    } else {
        locate_store(&snapshot.config).ok()
    };
    if let Some(location) = location.filter(Location::exists) {
        snapshot.add_stored(&Store::open(&location)?)?;
    }
    Ok(snapshot)
}

pub(super) fn author() -> Author {
    Author { via: "cli", by: std::env::var("USER").unwrap_or_else(|_| "cli".into()) }
}

pub(super) fn find<'a, T>(what: &str, id: &str, known: &'a indexmap::IndexMap<String, T>) -> Result<&'a T> {
    known
        .get(id)
        .with_context(|| format!("there is no {what} {}. {}", quote(id), suggest(id, known.keys().map(String::as_str))))
}

pub(super) fn find_workspace<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Arc<Workspace>> {
    find("workspace", id, &snapshot.authority.workspaces)
}

/// Parses a flag's value with the same syntax as the configuration file.
pub(super) fn parse_flag<N: Notation>(text: &str) -> Result<N, String> {
    N::parse(text).map_err(|error| format!("{error}. {}", N::HINT))
}
