//! A tool's `links`: URLs in its response that the guest's own client requests next, as Git LFS does.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::format::Kind;
use crate::model::notation::Method;
use crate::model::problem::{KeyPath, Problems};
use crate::model::route::is_get_or_head;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// The one method that these URLs may be requested with.
    pub method: Method,
    /// A JSON Pointer to the URLs, in which `*` stands for each item of a list.
    pub at: String,
}

impl Link {
    pub(super) fn check(&self, kind: Kind, at: &KeyPath, problems: &mut Problems) {
        if !self.at.starts_with('/') {
            problems.add(at.name("at"), "this is not a JSON Pointer", "Start it with `/`, as in `/files/*/url`.");
        }
        if !kind.is_mutating() && !is_get_or_head(&self.method.0) {
            let hint = "Write `method: GET`, or make the tool a write.";
            problems.add(at.name("method"), "a tool that reads cannot lead to a write", hint);
        }
    }

    pub fn urls_in<'a>(&self, response: &'a Value) -> Vec<&'a str> {
        let mut pointers = self.at.split("/*");
        let mut found = Vec::from_iter(pointers.next().and_then(|first| response.pointer(first)));
        for pointer in pointers {
            let items = found.into_iter().filter_map(Value::as_array).flatten();
            found = items.filter_map(|item| item.pointer(pointer)).collect();
        }
        found.into_iter().filter_map(Value::as_str).collect()
    }
}
