//! A connector's `id_paths`: paths that address a resource by id, not name. An API may redirect to one after a rename.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::problem::{KeyPath, Problems};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IdPath {
    /// What comes before the id, such as `/repositories`.
    pub prefix: String,
    /// What the tools have in place of that and the id, with a `*` for each segment of the name: `/repos/*/*`.
    pub stands_for: String,
    /// A JSON Pointer to the name, in the response to a GET of the prefix and the id.
    pub name: String,
}

impl IdPath {
    pub(super) fn check(&self, at: &KeyPath, problems: &mut Problems) {
        let (start, segments) = self.split_declared_path();
        let paths = [("prefix", &*self.prefix), ("stands_for", start), ("name", &self.name)];
        for (key, path) in paths {
            if !path.starts_with('/')
                || path.ends_with('/')
                || path.contains('*')
                || key == "stands_for" && segments == 0
            {
                let hint = "Write `{ prefix: /repositories, stands_for: /repos/*/*, name: /full_name }`, say.";
                problems.add(at.name(key), "this path is malformed", hint);
            }
        }
    }

    /// Splits `stands_for` into the prefix before the name, and the number of segments in the name.
    pub(in crate::connector) fn split_declared_path(&self) -> (&str, usize) {
        let start = self.stands_for.trim_end_matches("/*");
        (start, (self.stands_for.len() - start.len()) / 2)
    }
}
