//! Translates a path that names a resource by id into the path that the tools declare.

use http::HeaderMap;
use http::header::LINK;
use serde_json::Value;

use crate::connector::{Connector, IdPath, has_dot_segment};
use crate::model::request::Request;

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
    /// Rewrites each `Link` by id to another page of `request` as a link by name, which a tool matches.
    pub fn link_pages_by_name(&self, request: &Request, headers: &mut HeaderMap) {
        if self.id_paths.is_empty() || !headers.contains_key(LINK) {
            return;
        }
        let origin = request.origin.to_string();
        let by_name = |link: &str| {
            let (path, query) = link.strip_prefix(&origin)?.split_once('?')?;
            let (id_path, _, rest) = self.match_id_path(path)?;
            let named = id_path.path_for_name(id_path.name_in_path(&request.path)?)? + rest;
            (named == request.path).then(|| format!("{origin}{named}?{query}"))
        };
        for (_, value) in headers.iter_mut().filter(|(name, _)| **name == LINK) {
            let Ok(text) = value.to_str() else { continue };
            let links: Vec<String> = text.split('<').map(|link| by_name(link).unwrap_or_else(|| link.into())).collect();
            *value = links.join("<").try_into().unwrap_or_else(|_| value.clone());
        }
    }

    /// Returns the entry of `id_paths` that `path` matches, the path up to the end of the id, and the remainder.
    pub fn match_id_path<'a>(&self, path: &'a str) -> Option<(&IdPath, &'a str, &'a str)> {
        self.id_paths.iter().find_map(|declared| {
            let id = path.strip_prefix(&declared.prefix)?.strip_prefix('/')?.split('/').next()?;
            let (resource, rest) = path.split_at(declared.prefix.len() + 1 + id.len());
            (!id.is_empty()).then_some((declared, resource, rest))
        })
    }
}
