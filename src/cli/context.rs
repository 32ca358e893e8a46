//! What the subcommands share: the global options, loading the configuration, and looking ids up.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::trust;
use crate::admin::Admin;
use crate::audit::Author;
use crate::catalog::{Registry, SYNC_INTERVAL, Snapshot, locate_store};
use crate::config::{Config, ConfigFile, StateDir};
use crate::connector::{Catalogue, Connector};
use crate::model::notation::Notation;
use crate::model::text::{quote, suggest};
use crate::policy::Workspace;
use crate::store::{Location, Store};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Context {
    /// The configuration file [default: ./keyhatch.yaml once it is trusted, or else ~/.config/keyhatch/keyhatch.yaml]
    #[arg(long, global = true, env = "KEYHATCH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Context {
    /// Never asks about trust.
    pub fn locate_config(&self) -> ConfigFile {
        ConfigFile::locate(self.config.clone())
    }

    /// On a terminal, this first asks about a file that is not trusted.
    pub fn config_file(&self) -> Result<ConfigFile> {
        let file = self.locate_config();
        trust::offer(&file).map(|()| file)
    }

    pub fn config_file_for_serve(&self) -> Result<ConfigFile> {
        let file = self.locate_config().for_serve();
        trust::offer(&file).map(|()| file)
    }

    /// Loads the settings without the connectors.
    pub fn load_settings(&self) -> Result<Config> {
        Ok(Config::load(&self.config_file()?)?)
    }

    pub fn load_files(&self) -> Result<Snapshot> {
        Ok(Snapshot::load(&self.config_file()?, &mut Vec::new())?)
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
pub(super) fn with_stored(snapshot: Snapshot) -> Result<Snapshot> {
    StoredDefinitions::open(&snapshot.config)?.add_to(snapshot)
}

/// The store, if there is one yet, for a command that reads its definitions more than once.
pub(super) struct StoredDefinitions(Option<Store>);

impl StoredDefinitions {
    pub fn open(config: &Config) -> Result<Self> {
        // A machine with no home folder has stored nothing.
        let location = if config.database.is_some() { Some(locate_store(config)?) } else { locate_store(config).ok() };
        Ok(Self(location.filter(Location::exists).as_ref().map(Store::open).transpose()?))
    }

    pub fn add_to(&self, mut snapshot: Snapshot) -> Result<Snapshot> {
        if let Some(store) = &self.0 {
            snapshot.add_stored(store)?;
        }
        Ok(snapshot)
    }
}

pub(super) fn author() -> Author {
    Author { via: "cli", by: std::env::var("USER").unwrap_or_else(|_| "cli".into()) }
}

pub(super) fn find<'a, T>(what: &str, id: &str, known: &'a indexmap::IndexMap<String, T>) -> Result<&'a T> {
    known.get(id).with_context(|| not_found(what, id, known.keys()))
}

pub(super) fn find_connector<'a>(id: &str, known: &'a Catalogue) -> Result<&'a Arc<Connector>> {
    known.get(id).with_context(|| not_found("connector", id, known.keys()))
}

fn not_found<'a>(what: &str, id: &str, known: impl Iterator<Item = &'a String>) -> String {
    format!("there is no {what} {}. {}", quote(id), suggest(id, known.map(String::as_str)))
}

pub(super) fn find_workspace<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Arc<Workspace>> {
    let known = &snapshot.authority.workspaces;
    known.get(id).with_context(|| not_found("workspace", id, known.keys()))
}

/// Parses a flag's value with the same syntax as the configuration file.
pub(super) fn parse_flag<N: Notation>(text: &str) -> Result<N, String> {
    N::parse(text).map_err(|error| format!("{error}. {}", N::HINT))
}
