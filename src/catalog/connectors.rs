//! Finds and compiles connector declarations.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::config::{Config, Diagnostic, Document, parse_without_lines};
use crate::connector::{Connector, Declaration};
use crate::model::problem::{KeyPath, Problems};

const BUILT_IN: [(&str, &str); 6] = [
    ("anthropic", include_str!("../../config/connectors/anthropic.yaml")),
    ("github", include_str!("../../config/connectors/github.yaml")),
    ("http", include_str!("../../config/connectors/http.yaml")),
    ("openai", include_str!("../../config/connectors/openai.yaml")),
    ("slack", include_str!("../../config/connectors/slack.yaml")),
    ("spreadsheet", include_str!("../../config/connectors/spreadsheet.yaml")),
];

pub fn is_built_in(id: &str) -> bool {
    BUILT_IN.iter().any(|(known, _)| *known == id)
}

/// Returns every connector, and the ids of those that came from files.
pub(super) fn load(
    config: &Config,
    sources: &mut Vec<PathBuf>,
    problems: &mut Problems,
    diagnostics: &mut Vec<Diagnostic>,
) -> (IndexMap<String, Arc<Connector>>, Vec<String>) {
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
    let mut connectors: IndexMap<_, _> =
        documents.filter_map(|document| compile(document, &mut files_by_id, diagnostics)).collect();
    let in_files = connectors.keys().cloned().collect();
    // Compile in parallel, since every command waits for this.
    std::thread::scope(|scope| {
        let wanted = BUILT_IN.into_iter().filter(|(id, _)| !files_by_id.contains_key(*id));
        let compiling: Vec<_> = wanted.map(|(id, text)| scope.spawn(move || compile_built_in(id, text))).collect();
        for thread in compiling {
            let (connector, found) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            connectors.extend(connector);
            diagnostics.extend(found);
        }
    });
    connectors.sort_keys();
    (connectors, in_files)
}

/// Checks connector files that belong together, without a configuration.
pub fn check_files(files: &[PathBuf], diagnostics: &mut Vec<Diagnostic>) -> IndexMap<String, Arc<Connector>> {
    let mut files_by_id = HashMap::new();
    files.iter().filter_map(|path| compile(Document::read(path), &mut files_by_id, diagnostics)).collect()
}

/// The checks that a file gets are left to the tests, and made here only to report a failure.
fn compile_built_in(id: &str, text: &str) -> (Option<(String, Arc<Connector>)>, Vec<Diagnostic>) {
    let mut problems = Problems::default();
    match parse_built_in(text).map(|declared| Connector::build_built_in(declared, &mut problems)) {
        Some(connector) if problems.0.is_empty() => (Some((id.into(), connector.into())), Vec::new()),
        _ => check_built_in(id, text),
    }
}

fn parse_built_in(text: &str) -> Option<Declaration> {
    serde_json::from_value(parse_without_lines(text)?).ok()
}

fn check_built_in(id: &str, text: &str) -> (Option<(String, Arc<Connector>)>, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    (compile(Document::parse(&format!("(built-in {id})"), text), &mut HashMap::new(), &mut diagnostics), diagnostics)
}

fn compile(
    document: Result<Document, Diagnostic>,
    files_by_id: &mut HashMap<String, String>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<(String, Arc<Connector>)> {
    let mut document = document.map_err(|error| diagnostics.push(error)).ok()?;
    let mut problems = Problems::default();
    let connector =
        document.deserialize_valid_parts::<Declaration>().map(|declared| Connector::build(declared, &mut problems));
    if let Some(earlier) =
        connector.as_ref().and_then(|connector| files_by_id.insert(connector.id.clone(), document.name().into()))
    {
        problems.add(KeyPath::default().name("id"), format!("{earlier} has the same id"), "Remove or rename one.");
    }
    diagnostics.extend(document.diagnose(problems));
    connector.map(|connector| (connector.id.clone(), connector.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_passes_the_checks_of_a_file_and_means_the_same_without_them() {
        for (id, text) in BUILT_IN {
            let (connector, diagnostics) = check_built_in(id, text);
            assert!(diagnostics.is_empty() && connector.unwrap().0 == id, "{diagnostics:?}");
            let checked = Document::parse(id, text).unwrap().deserialize_valid_parts::<Declaration>();
            assert!(format!("{:?}", parse_built_in(text)) == format!("{checked:?}"), "{id}");
        }
    }
}
