//! Finds and compiles connector declarations.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::built_in::BUILT_IN;
use crate::config::{Config, Diagnostic, Document};
use crate::connector::{Catalogue, Connector, Declaration};
use crate::model::problem::{KeyPath, Problems};

/// Returns every connector, and the ids of those that came from files.
pub(super) fn load(
    config: &Config,
    sources: &mut Vec<PathBuf>,
    problems: &mut Problems,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Catalogue, Vec<String>) {
    let mut files = Vec::new();
    for (index, path) in config.connectors.iter().enumerate() {
        match config.pins.connector_files(path) {
            Ok(found) => files.extend(found),
            Err(error) => problems.add(
                KeyPath::default().name("connectors").index(index),
                format!("cannot read {}: {error}", path.display()),
                "Paths are relative to the configuration file.",
            ),
        }
    }
    sources.extend(config.connectors.iter().chain(&files).cloned());

    let mut files_by_id = HashMap::new();
    let documents = files.iter().map(|path| Document::read_from(path, config.pins.open(path)));
    let connectors: IndexMap<_, _> =
        documents.filter_map(|document| compile(document, &mut files_by_id, diagnostics)).collect();
    let in_files = connectors.keys().cloned().collect();
    (Catalogue::new(&BUILT_IN, connectors), in_files)
}

/// Checks connector files that belong together, without a configuration.
pub fn check_files(files: &[PathBuf], diagnostics: &mut Vec<Diagnostic>) -> IndexMap<String, Arc<Connector>> {
    let mut files_by_id = HashMap::new();
    files.iter().filter_map(|path| compile(Document::read(path), &mut files_by_id, diagnostics)).collect()
}

fn compile(
    document: Result<Document, Diagnostic>,
    files_by_id: &mut HashMap<String, String>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<(String, Arc<Connector>)> {
    let mut document = document.map_err(|error| diagnostics.push(error)).ok()?;
    let mut problems = Problems::default();
    let declared = match document.deserialize_valid_parts::<Declaration>() {
        Some(Declaration { extends: Some(_), .. }) => super::extending::resolve(&document.to_json(), &mut problems),
        declared => declared,
    };
    let connector = declared.map(|declared| Connector::build(declared, &mut problems));
    if let Some(earlier) =
        connector.as_ref().and_then(|connector| files_by_id.insert(connector.id.clone(), document.name().into()))
    {
        problems.add(KeyPath::default().name("id"), format!("{earlier} has the same id"), "Remove or rename one.");
    }
    diagnostics.extend(document.diagnose(problems));
    connector.map(|connector| (connector.id.clone(), connector.into()))
}
