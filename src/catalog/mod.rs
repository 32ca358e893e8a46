//! Merges the built-in connectors, the operator's files and the stored definitions into one immutable snapshot.

mod account_host;
mod accounts;
mod built_in;
mod connectors;
mod credential_events;
mod discovered;
mod discovery_key;
mod erasure;
mod extending;
mod incarnations;
mod oauth_clients;
mod registry;
mod revocations;
mod run;
mod snapshot;
mod stored;
mod stored_connectors;
mod tokens;
mod withdrawal;
mod workspaces;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use indexmap::IndexMap;

pub use self::accounts::StoredCredential;
pub use self::built_in::is_built_in;
pub use self::connectors::check_files;
pub use self::discovery_key::DiscoveryKey;
pub use self::registry::{Generation, Registry, STALE_AFTER, SYNC_INTERVAL};
pub use self::run::RUN_PREFIX;
pub use self::snapshot::Snapshot;
pub use self::stored_connectors::ConnectorSpec;
pub use self::tokens::MintError;
use crate::config::{Config, ConfigFile, Diagnostic, Diagnostics, StateDir, read_secret};
use crate::model::credential::SecretRef;
use crate::model::problem::{KeyPath, Problems};
use crate::policy::Authority;
use crate::store::{Definition, ERASURE, Location, Store};

pub fn locate_store(config: &Config) -> anyhow::Result<Location> {
    match &config.database {
        Some(url) => {
            read_secret(url, &config.pins).and_then(|url| Location::of_server(&url)).context("cannot use `database`")
        }
        None => Ok(Location::File(StateDir::locate(config)?.database())),
    }
}

impl Snapshot {
    /// Each file and folder that the result depends on is added to `sources`, even if loading fails, so that fixing any
    /// of them triggers a reload.
    pub fn load(file: &ConfigFile, sources: &mut Vec<PathBuf>) -> Result<Self, Diagnostics> {
        sources.extend(file.path().map(PathBuf::from).into_iter().chain(file.trust_record()));
        let (mut config, document, mut problems) = Config::read(file)?;
        let secret_files =
            config.credentials.values().flat_map(|spec| spec.fields.values()).filter_map(SecretRef::path);
        sources.extend(secret_files.chain(&config.egress.extra_roots).chain(&config.egress.hosts_file).cloned());

        sources.extend(config.tls.paths().cloned());
        let mut diagnostics = Vec::new();
        let (connectors, connectors_in_files) = connectors::load(&config, sources, &mut problems, &mut diagnostics);
        for (id, client) in &mut config.oauth_clients {
            oauth_clients::bind(id, client, &connectors, &mut problems);
        }
        let specs = std::mem::take(&mut config.workspaces);
        let (config, authority) = (Arc::new(config), Authority { connectors, ..Authority::default() });
        let mut snapshot = Self {
            config: config.clone(),
            has_mcp: authority.connectors.has_mcp(),
            discovered: Arc::default(),
            authority,
            connectors_in_files,
            stored_connectors: IndexMap::new(),
            dependent_credentials: Default::default(),
            unusable_credentials: IndexMap::new(),
            external_references: Vec::new(),
            incarnations: Default::default(),
            revocations: Arc::default(),
            tombstones: Arc::default(),
            version: 0,
            extra_allow: None,
            extra_grant: None,
        };
        let (mut references, mut dangling) = (Problems::default(), Vec::new());
        for (reference, spec) in &config.credentials {
            let at = KeyPath::default().name("credentials").name(reference);
            if let Some(account) = accounts::build(reference, spec, None, &snapshot, &at, &mut references) {
                snapshot.authority.accounts.insert_mut(reference.clone(), account.into());
            }
        }
        for (id, spec) in specs {
            let at = KeyPath::default().name("workspaces").name(&id);
            let workspace = workspaces::build(&id, spec, true, &snapshot, &at, &mut references, &mut dangling);
            snapshot.authority.workspaces.insert_mut(id, workspace.into());
        }
        for (reference, problem) in dangling {
            snapshot
                .external_references
                .extend(document.diagnose(Problems(vec![problem])).pop().map(|error| (reference, error)));
        }
        // A connector file that could not be read at all would make every reference to it look wrong.
        if diagnostics.iter().all(|error| !error.key.is_empty()) {
            problems.0.extend(references.0);
        }
        diagnostics.splice(0..0, document.diagnose(problems));
        if diagnostics.is_empty() { Ok(snapshot) } else { Err(Diagnostics(diagnostics)) }
    }

    /// Applies the definitions stored since the last call, and returns them.
    pub fn add_stored(&mut self, store: &Store) -> anyhow::Result<Vec<Definition>> {
        let version = store.versions()?.authority;
        let (mut definitions, reached) = store.definitions_after(self.version)?;
        self.apply(&definitions)?;
        if definitions.iter().any(|definition| definition.kind == ERASURE) {
            self.tombstones = Arc::new(store.tombstones_after(0)?.into_iter().map(|one| one.digest).collect());
            if self.version > 0 {
                definitions.extend(self.drop_erased(store)?);
            }
        }
        self.revocations.add(&definitions)?;
        self.version = reached.max(version);
        Ok(definitions)
    }

    /// The config file's references to credentials that are neither in the file nor in the store.
    pub fn dangling_references(&self) -> impl Iterator<Item = &Diagnostic> {
        self.external_references
            .iter()
            .filter(|(reference, _)| !self.authority.accounts.contains_key(reference))
            .map(|(_, error)| error)
    }
}
