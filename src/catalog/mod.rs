//! Merges the built-in connectors, the operator's files and the stored definitions into one immutable snapshot.

mod accounts;
mod connectors;
mod discovered;
mod lives;
mod registry;
mod revocations;
mod run;
mod stored;
mod tokens;
mod withdrawal;
mod workspaces;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use indexmap::IndexMap;

pub use self::connectors::check_file;
use self::discovered::Discovered;
pub use self::discovered::Viewpoint;
pub use self::registry::{Generation, Registry, SYNC_EVERY};
use self::revocations::Revocations;
pub use self::run::RUN_PREFIX;
pub use self::stored::StoredCredential;
pub use self::tokens::MintError;
use crate::config::{Config, Diagnostic, Diagnostics, StateDir, read_secret};
use crate::model::credential::SecretRef;
use crate::model::life::Life;
use crate::model::problem::{Key, Problems};
use crate::model::workspace::Allow;
use crate::policy::Authority;
use crate::store::{Definition, Location, Store};

pub fn locate_store(config: &Config) -> anyhow::Result<Location> {
    match &config.database {
        Some(url) => read_secret(url).and_then(|url| Location::of_server(&url)).context("cannot use `database`"),
        None => Ok(Location::File(StateDir::locate(config)?.database())),
    }
}

/// Everything that a call is decided against. It holds no secret.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub config: Arc<Config>,
    pub authority: Authority,
    /// Stored credentials that no longer fit their connector, and why.
    pub unusable: IndexMap<String, String>,
    /// Whether any connector is an MCP server.
    pub has_mcp: bool,
    pub discovered: IndexMap<Viewpoint, Arc<Discovered>>,
    /// References in the file to credentials that are not in the file, and so must be stored.
    expected: Vec<(String, Diagnostic)>,
    /// As the store has them, by workspace id.
    lives: Arc<HashMap<String, Life>>,
    /// Shared with the snapshots that this one was cloned from, so that a change need not copy them.
    revocations: Arc<Revocations>,
    /// How far the stored definitions have been applied.
    version: i64,
    /// A workspace, and the hosts that this process alone allows it.
    widening: Option<(String, Vec<Allow>)>,
}

impl Snapshot {
    /// With no `path`, every default applies. Each file and folder that the result depends on is added to `sources`,
    /// even if loading fails, so that mending any of them can bring a reload.
    pub fn load(path: Option<&Path>, sources: &mut Vec<PathBuf>) -> Result<Self, Diagnostics> {
        sources.extend(path.map(PathBuf::from));
        let (mut config, document, mut problems) = Config::read(path)?;
        let secret_files =
            config.credentials.values().flat_map(|spec| spec.fields.values()).filter_map(SecretRef::path);
        sources.extend(secret_files.chain(&config.egress.extra_roots).chain(&config.egress.hosts_file).cloned());

        sources.extend(config.tls.paths().cloned());
        let mut faults = Vec::new();
        let connectors = connectors::load(&config, sources, &mut problems, &mut faults);
        let specs = std::mem::take(&mut config.workspaces);
        let (config, authority) = (Arc::new(config), Authority { connectors, ..Authority::default() });
        let mut snapshot = Self {
            config: config.clone(),
            has_mcp: authority.connectors.values().any(|connector| connector.mcp.is_some()),
            discovered: IndexMap::new(),
            authority,
            unusable: IndexMap::new(),
            expected: Vec::new(),
            lives: Arc::default(),
            revocations: Arc::default(),
            version: 0,
            widening: None,
        };
        let (mut references, mut dangling) = (Problems::default(), Vec::new());
        for (reference, spec) in &config.credentials {
            let at = Key::default().name("credentials").name(reference);
            let account = accounts::build(reference, spec, None, &snapshot, &at, &mut references);
            snapshot.authority.accounts.extend(account.map(|account| (reference.clone(), account.into())));
        }
        for (id, spec) in specs {
            let at = Key::default().name("workspaces").name(&id);
            let workspace = workspaces::build(&id, spec, true, &snapshot, &at, &mut references, &mut dangling);
            snapshot.authority.workspaces.insert(id, workspace.into());
        }
        for (reference, problem) in dangling {
            snapshot.expected.extend(document.diagnose(Problems(vec![problem])).pop().map(|fault| (reference, fault)));
        }
        // A connector file that could not be read at all would make every reference to it look wrong.
        if faults.iter().all(|fault| !fault.key.is_empty()) {
            problems.0.extend(references.0);
        }
        faults.splice(0..0, document.diagnose(problems));
        if faults.is_empty() { Ok(snapshot) } else { Err(Diagnostics(faults)) }
    }

    /// Applies what has been stored since the last time, and gives that.
    pub fn add_stored(&mut self, store: &Store) -> anyhow::Result<Vec<Definition>> {
        let version = store.versions()?.authority;
        let (definitions, reached) = store.definitions_after(self.version)?;
        self.apply(&definitions)?;
        self.revocations.add(&definitions)?;
        self.version = reached.max(version);
        Ok(definitions)
    }

    /// The file's references to credentials that are neither there nor stored.
    pub fn dangling(&self) -> impl Iterator<Item = &Diagnostic> {
        self.expected
            .iter()
            .filter(|(reference, _)| !self.authority.accounts.contains_key(reference))
            .map(|(_, fault)| fault)
    }
}
