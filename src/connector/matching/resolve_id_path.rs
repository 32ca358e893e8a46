//! Translates a path that names a resource by id into the path that the tools declare.

use serde_json::Value;

use crate::connector::{Connector, IdPath, has_dot_segment};

impl IdPath {
    /// The declared path of the resource `name`.
    pub fn path_for_name(&self, name: &str) -> Option<String> {
        let (start, segments) = self.split_declared_path();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte));
        Some(format!("{start}/{name}"))
            .filter(|path| is_plain && name.split('/').count() == segments && !has_dot_segment(path))
    }

    /// The name in a declared path.
    pub fn name_in_path<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (start, segments) = self.split_declared_path();
        let rest = path.strip_prefix(start)?.strip_prefix('/')?;
        Some(&rest[..rest.match_indices('/').nth(segments.checked_sub(1)?).map_or(rest.len(), |(end, _)| end)])
    }

    pub fn name_in_response(&self, body: &[u8]) -> Option<String> {
        Some(serde_json::from_slice::<Value>(body).ok()?.pointer(&self.name)?.as_str()?.into())
    }
}

impl Connector {
    /// Returns the entry of `id_paths` that `path` matches, the path up to the end of the id, and the remainder.
    pub fn match_id_path<'a>(&self, path: &'a str) -> Option<(&IdPath, &'a str, &'a str)> {
        self.id_paths.iter().find_map(|declared| {
            let id = path.strip_prefix(&declared.prefix)?.strip_prefix('/')?.split('/').next()?;
            let (resource, rest) = path.split_at(declared.prefix.len() + 1 + id.len());
            (!id.is_empty()).then_some((declared, resource, rest))
        })
    }
}
