//! Finds and compiles connector declarations.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::config::{Config, Diagnostic, Document};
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

pub(super) fn load(
    config: &Config,
    sources: &mut Vec<PathBuf>,
    problems: &mut Problems,
    diagnostics: &mut Vec<Diagnostic>,
) -> IndexMap<String, Arc<Connector>> {
    let mut files = Vec::new();
    for (index, path) in config.connectors.iter().enumerate() {
        match files_at(path) {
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
    let mut connectors: IndexMap<_, _> =
        files.iter().filter_map(|path| compile(Document::read(path), &mut files_by_id, diagnostics)).collect();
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
    connectors
}

/// Checks a connector file, or each file in a folder, without a configuration. Returns the connectors' ids.
pub fn check_file(path: &Path, diagnostics: &mut Vec<Diagnostic>) -> Vec<String> {
    let mut files_by_id = HashMap::new();
    let files = files_at(path).unwrap_or_else(|_| vec![path.into()]);
    files
        .iter()
        .filter_map(|path| compile(Document::read(path), &mut files_by_id, diagnostics))
        .map(|(id, _)| id)
        .collect()
}

fn compile_built_in(id: &str, text: &str) -> (Option<(String, Arc<Connector>)>, Vec<Diagnostic>) {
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

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_declaration = |path: &PathBuf| {
        let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !hidden
            && path
                .extension()
                .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
    };
    let mut files = std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(is_declaration);
    files.sort();
    Ok(files)
}
