//! Paths that name a resource by its id, where the tools name it otherwise. An API may redirect to one after a rename.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Connector, has_dot_segment};
use crate::model::problem::{Key, Problems};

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
    pub(super) fn check(&self, at: &Key, problems: &mut Problems) {
        let (start, segments) = self.shape();
        let paths = [("prefix", &*self.prefix), ("stands_for", start), ("name", &self.name)];
        for (key, path) in paths {
            if !path.starts_with('/')
                || path.ends_with('/')
                || path.contains('*')
                || key == "stands_for" && segments == 0
            {
                let hint = "Write `{ prefix: /repositories, stands_for: /repos/*/*, name: /full_name }`, say.";
                problems.add(at.name(key), "this is not a path of the right form", hint);
            }
        }
    }

    /// The declared path of the resource `name`.
    pub fn named(&self, name: &str) -> Option<String> {
        let (start, segments) = self.shape();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte));
        Some(format!("{start}/{name}"))
            .filter(|path| is_plain && name.split('/').count() == segments && !has_dot_segment(path))
    }

    /// The name in a declared path.
    pub fn name_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (start, segments) = self.shape();
        let rest = path.strip_prefix(start)?.strip_prefix('/')?;
        Some(&rest[..rest.match_indices('/').nth(segments.checked_sub(1)?).map_or(rest.len(), |(end, _)| end)])
    }

    pub fn name_in_response(&self, body: &[u8]) -> Option<String> {
        Some(serde_json::from_slice::<Value>(body).ok()?.pointer(&self.name)?.as_str()?.into())
    }

    /// What comes before the name, and how many segments that has.
    fn shape(&self) -> (&str, usize) {
        let start = self.stands_for.trim_end_matches("/*");
        (start, (self.stands_for.len() - start.len()) / 2)
    }
}

impl Connector {
    /// The declaration that `path` is an instance of, the path up to the end of the id, and the rest.
    pub fn id_path<'a>(&self, path: &'a str) -> Option<(&IdPath, &'a str, &'a str)> {
        self.id_paths.iter().find_map(|declared| {
            let id = path.strip_prefix(&declared.prefix)?.strip_prefix('/')?.split('/').next()?;
            let (resource, rest) = path.split_at(declared.prefix.len() + 1 + id.len());
            (!id.is_empty()).then_some((declared, resource, rest))
        })
    }
}
