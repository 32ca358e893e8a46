//! Merges the built-in connectors and the operator's files into one immutable snapshot.

mod accounts;
mod connectors;
mod workspaces;

use std::path::{Path, PathBuf};

pub use self::connectors::check_file;
use crate::config::{Config, Diagnostics};
use crate::model::credential::SecretRef;
use crate::model::problem::{Key, Problems};
use crate::policy::Authority;

/// Everything that a call is decided against. It holds no secret.
#[derive(Debug)]
pub struct Snapshot {
    pub config: Config,
    pub authority: Authority,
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

        let mut faults = Vec::new();
        let connectors = connectors::load(&config, sources, &mut problems, &mut faults);
        let mut authority = Authority { connectors, ..Authority::default() };
        let mut references = Problems::default();
        for (reference, spec) in &config.credentials {
            let at = Key::default().name("credentials").name(reference);
            let account = accounts::build(reference, spec, &authority, &at, &mut references);
            authority.accounts.extend(account.map(|account| (reference.clone(), account.into())));
        }
        for (id, spec) in std::mem::take(&mut config.workspaces) {
            let at = Key::default().name("workspaces").name(&id);
            let workspace = workspaces::build(&id, spec, &authority, &config, &at, &mut references);
            authority.workspaces.insert(id, workspace.into());
        }
        // A connector file that could not be read at all would make every reference to it look wrong.
        if faults.iter().all(|fault| !fault.key.is_empty()) {
            problems.0.extend(references.0);
        }
        faults.splice(0..0, document.diagnose(problems));
        if faults.is_empty() { Ok(Self { config, authority }) } else { Err(Diagnostics(faults)) }
    }
}
