//! `keyhatch check`: validates connector files, agents' profiles or the configuration.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::context::{Context, with_stored};
use super::output;
use crate::catalog::{self, Snapshot, locate_store};
use crate::config::{AgentProfile, Config, ConfigFile, Diagnostics, Document, Pins, read_secret};
use crate::credential::local_source_error;
use crate::model::text::visible;
use crate::server::{Certificate, PortKind};

#[derive(clap::Args)]
pub struct Args {
    /// Connector files, agents' profiles, folders of those, or configuration files
    files: Vec<PathBuf>,
}

#[derive(Default)]
struct Report {
    checked: Vec<String>,
    errors: Diagnostics,
    warnings: Vec<String>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let mut report = Report::default();
    if args.files.is_empty() {
        report.add_config(context.locate_config())?;
    }
    let has_any = |document: &Document, keys: &[&str]| keys.iter().any(|key| document.has_key(key));
    let (mut profiles, mut connectors) = (Vec::new(), Vec::new());
    for path in &args.files {
        let mut declarations = Vec::new();
        for file in Pins::default().connector_files(path).unwrap_or_else(|_| vec![path.clone()]) {
            match Document::read(&file) {
                Ok(document) if has_any(&document, &["program", "models"]) => profiles.push(document),
                Ok(document) if file == *path && !has_any(&document, &["id", "hosts", "tools"]) => {
                    if document.is_empty() {
                        report.warnings.push(format!("{} is empty, and was taken for a configuration", file.display()));
                    }
                    report.add_config(ConfigFile::found(file))?
                }
                _ => declarations.push(file),
            }
        }
        let checked = catalog::check_files(&declarations, &mut report.errors.0);
        report.checked.extend(checked.keys().cloned());
        connectors.extend(checked);
    }
    if !profiles.is_empty() {
        // A profile may name a connector of the configuration, or one that is checked with it.
        match Snapshot::load(&context.locate_config().for_inspection(), &mut Vec::new()) {
            Ok(files) => {
                let mut known = files.authority.connectors;
                connectors.into_iter().for_each(|(_, connector)| known.insert(Arc::unwrap_or_clone(connector)));
                for document in profiles {
                    match AgentProfile::check(document, &known) {
                        Ok(profile) => report.checked.push(visible(&profile.program)),
                        Err(errors) => report.errors.0.extend(errors.0),
                    }
                }
            }
            Err(errors) => report.errors.0.extend(errors.0),
        }
    }
    let Report { checked, errors, warnings } = report;
    let ok = errors.0.is_empty();
    if context.json {
        output::json(&json!({"ok": ok, "errors": errors.0, "warnings": warnings}))?;
    } else if ok {
        warnings.iter().for_each(|warning| eprintln!("warning: {}", visible(warning)));
        output::line(format!("ok: {}", checked.join(", ")))?;
    } else {
        eprintln!("{errors}");
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Report {
    /// Checking sends no key and runs no program, so it needs no trust.
    fn add_config(&mut self, file: ConfigFile) -> Result<()> {
        let snapshot = match Snapshot::load(&file.clone().for_inspection(), &mut Vec::new()) {
            Ok(files)
                if files.config.database.as_ref().is_some_and(|url| read_secret(url, &files.config.pins).is_err()) =>
            {
                self.warnings
                    .push("`database` is not set here, so references to stored credentials were not checked".into());
                files
            }
            Ok(files) if names_a_store(&files.config) && file.check_trust(&files.config).is_err() => {
                let warning = "until `keyhatch trust`, references to stored credentials are not checked; \
                    `keyhatch --config FILE check` checks them";
                self.warnings.push(warning.into());
                files
            }
            Ok(files) => {
                with_stored(files).inspect(|snapshot| self.errors.0.extend(snapshot.dangling_references().cloned()))?
            }
            Err(errors) => {
                self.errors.0.extend(errors.0);
                return Ok(());
            }
        };
        self.warnings.extend(PortKind::BOTH.into_iter().filter_map(|port| {
            match Certificate::load(port, &snapshot.config) {
                Ok(certificate) => Some(format!("`tls.{}`: {}", port.name(), certificate?.problem()?)),
                Err(error) => Some(format!("{error:#}")),
            }
        }));
        let left_out = snapshot.stored_connectors.iter().filter_map(|(id, stored)| Some((id, stored.error.as_ref()?)));
        self.warnings.extend(left_out.map(|(id, error)| format!("the stored connector `{id}` is left out: {error}")));
        let authority = snapshot.authority;
        // An unreadable secret is only a warning, so that a pipeline can check the files without holding the secrets.
        let unreadable = authority
            .accounts
            .iter()
            .filter_map(|(reference, account)| Some((reference, local_source_error(account)?)));
        self.warnings.extend(unreadable.map(|(reference, problem)| format!("credential `{reference}`: {problem}")));
        for (id, workspace) in &authority.workspaces {
            // A stored workspace's problems are only warnings: they are not in the file, and do not stop a gateway.
            let problems = workspace
                .problems
                .iter()
                .map(|problem| format!("{}: {}. {}", problem.key, problem.message, problem.hint));
            let doubts = workspace.grants.values().flat_map(|grant| grant.pattern_warnings());
            self.warnings.extend(problems.chain(doubts).map(|warning| format!("workspace `{id}`: {warning}")));
        }
        let counts = [
            ("connector", authority.connectors.keys().len()),
            ("credential", authority.accounts.size()),
            ("workspace", authority.workspaces.size()),
        ];
        self.checked.extend(counts.map(|(noun, count)| output::pluralize(count as u64, noun)));
        Ok(())
    }
}

/// Opening such a store would connect to a server, or write to a file, that the configuration chose.
fn names_a_store(config: &Config) -> bool {
    config.database.is_some() || config.state_dir.is_some() && locate_store(config).is_ok_and(|store| store.exists())
}
