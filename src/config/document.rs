//! A parsed YAML or JSON file, and diagnostics that point to its lines.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schema_check::{SchemaChecker, SchemaError};
use super::tree::{DocumentNode, MAX_NODES, NodeData};
use crate::model::problem::{KeyPath, KeySegment, Problem, Problems};
use crate::model::text::visible;

pub(super) const MAX_FILE_BYTES: u64 = 64 << 20;

/// An error at one line and key of a file.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    pub code: &'static str,
    pub file: String,
    pub line: u64,
    pub key: String,
    pub message: String,
    pub hint: String,
}

impl Diagnostic {
    pub fn new(file: &str, line: u64, key: &KeyPath, message: String, hint: String) -> Self {
        Self { code: "declaration", file: file.into(), line: line.max(1), key: key.to_string(), message, hint }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, file, line, key, message, hint } = self;
        let separator = if key.is_empty() { "" } else { ": " };
        let [file, key, message, hint] = [file, key, message, hint].map(|text| visible(text));
        write!(f, "{file}:{line}: {code}: {key}{separator}{message}\n  hint: {hint}")
    }
}

impl std::error::Error for Diagnostic {}

#[derive(Debug, Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

pub struct Document {
    name: String,
    root: DocumentNode,
    schema_errors: Vec<SchemaError>,
}

pub fn schema_of<T: JsonSchema>() -> Value {
    schemars::schema_for!(T).to_value()
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        Self::read_from(path, File::open(path))
    }

    /// `file` is the result of opening `path`.
    pub fn read_from(path: &Path, file: io::Result<impl Read>) -> Result<Self, Diagnostic> {
        Self::parse(&path.display().to_string(), &read_text(path, file)?)
    }

    /// Reads a YAML or JSON file in a third-party format, without keeping line numbers.
    pub fn read_data(path: &Path) -> Result<Value, Diagnostic> {
        let (name, text) = (path.display().to_string(), read_text(path, File::open(path))?);
        let text = text.trim_start_matches('\u{feff}');
        let as_yaml = || Self::parse(&name, text).map(|document| document.root.to_json());
        // The JSON parser is many times faster, but does not limit the number of values.
        let is_bounded = || text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() <= MAX_NODES;
        if !text.trim_start().starts_with('{') || !is_bounded() {
            return as_yaml();
        }
        serde_json::from_str(text).or_else(|error| {
            let (line, hint) = (error.line() as u64, "Correct the JSON.".into());
            as_yaml().map_err(|_| Diagnostic::new(&name, line, &KeyPath::default(), error.to_string(), hint))
        })
    }

    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostic> {
        let mut root = DocumentNode::parse(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let hint = "Indent with spaces, name each key once, and quote a value that starts with `*`, `{` or `@`, or holds `: `.";
            let hint = match text.lines().position(|line| line.contains('\u{a0}')) {
                Some(index) => format!("Line {} has a no-break space, which YAML does not take for a space. {hint}", index + 1),
                None => hint.into(),
            };
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            Diagnostic::new(name, error.location().map_or(1, |at| at.line()), &KeyPath::default(), message, hint)
        })?;
        if matches!(root.data, NodeData::Null) {
            root.data = NodeData::Map(IndexMap::new());
        }
        Ok(Self { name: name.into(), root, schema_errors: Vec::new() })
    }

    /// Wraps JSON that did not come from a file, and so has no line numbers.
    pub fn from_json(name: &str, value: &Value) -> Self {
        Self { name: name.into(), root: DocumentNode::from_json(value, 0), schema_errors: Vec::new() }
    }

    /// Deserializes the whole document, or returns all its schema errors.
    pub fn into_typed<T: DeserializeOwned + JsonSchema>(mut self) -> Result<T, Diagnostics> {
        let (typed, errors) = (self.deserialize_valid_parts(), self.diagnose(Problems::default()));
        typed.filter(|_| errors.is_empty()).ok_or(Diagnostics(errors))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn to_json(&self) -> Value {
        self.root.to_json()
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.root.data, NodeData::Map(fields) if fields.is_empty())
    }

    pub fn has_key(&self, key: &str) -> bool {
        matches!(&self.root.data, NodeData::Map(fields) if fields.contains_key(key))
    }

    /// Deserializes the parts that match the schema. [`Self::diagnose`] reports the rest.
    pub fn deserialize_valid_parts<T: DeserializeOwned + JsonSchema>(&mut self) -> Option<T> {
        // Making the schema would be most of the work for a user who has no file.
        if self.is_empty()
            && let Ok(defaults) = serde_json::from_value(self.to_json())
        {
            return Some(defaults);
        }
        let schema = schema_of::<T>();
        let mut shape = SchemaChecker { root: &schema, errors: Vec::new() };
        let whole = shape.conform(&mut self.root, &schema, &KeyPath::default());
        self.schema_errors = shape.errors;
        let typed = serde_json::from_value(self.root.to_json());
        if let (Err(error), true) = (&typed, self.schema_errors.is_empty()) {
            self.schema_errors.push(SchemaError {
                key: KeyPath::default(),
                report: Some((1, error.to_string(), "Correct the file.".into())),
            });
        }
        typed.ok().filter(|_| whole)
    }

    /// Returns the schema errors, and those `problems` that no schema error caused, sorted by line.
    pub fn diagnose(&self, problems: Problems) -> Vec<Diagnostic> {
        let of_shape = self.schema_errors.iter().filter_map(|SchemaError { key, report }| {
            let (line, message, hint) = report.clone()?;
            Some(Diagnostic::new(&self.name, line, key, message, hint))
        });
        let of_meaning = problems.0.into_iter().filter_map(|Problem { key, message, hint, .. }| {
            let (line, key) = self.locate(&key);
            let follows = self.schema_errors.iter().any(|error| key.is_within(&error.key) || error.key.is_within(&key));
            (!follows).then(|| Diagnostic::new(&self.name, line, &key, message, hint))
        });
        let mut all: Vec<_> = of_shape.chain(of_meaning).collect();
        all.sort_by_key(|diagnostic| diagnostic.line);
        all
    }

    /// Returns the line of `key` or of its nearest ancestor, and the key with the list indexes that it has in the file.
    fn locate(&self, key: &KeyPath) -> (u64, KeyPath) {
        let (mut node, mut line) = (Some(&self.root), self.root.line);
        let steps = key.0.iter().map(|step| {
            node = node.and_then(|node| match (step, &node.data) {
                (KeySegment::Name(name), NodeData::Map(fields)) => fields.get(name),
                (KeySegment::Index(index), NodeData::List(items)) => items.get(*index),
                _ => None,
            });
            line = node.map_or(line, |node| node.line);
            match (step, node) {
                (KeySegment::Index(_), Some(node)) => KeySegment::Index(node.position),
                _ => step.clone(),
            }
        });
        let key = KeyPath(steps.collect());
        (line, key)
    }
}

fn read_text(path: &Path, file: io::Result<impl Read>) -> Result<String, Diagnostic> {
    let unreadable = |why: String, hint: &str| {
        Diagnostic::new(&path.display().to_string(), 1, &KeyPath::default(), why, hint.into())
    };
    let mut text = String::new();
    match file.and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err(unreadable("the file is larger than 64 MiB".into(), "Split it."))
        }
        Ok(_) => Ok(text),
        Err(error) => {
            Err(unreadable(format!("cannot read the file: {error}"), "Check the path, and save the file as UTF-8."))
        }
    }
}
