//! Names for tools. Grants rest on them, so none depends on the order of operations or on which are chosen.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::operation::Operation;
use crate::model::text::hex;

const LONGEST: usize = 128;

pub(super) fn name_tools(operations: &mut [Operation<'_>]) {
    let mut bearers = HashMap::<String, usize>::new();
    for operation in operations.iter_mut() {
        let by_id = operation.id().map(snake_case).filter(|name| !name.is_empty());
        operation.name = by_id
            .unwrap_or_else(|| snake_case(&format!("{} {}", operation.method, operation.path.replace('{', " by "))));
        *bearers.entry(operation.name.clone()).or_default() += 1;
    }
    // None of those that share a name keeps it, so a granted name never passes to another operation.
    for Operation { name, method, path, .. } in operations {
        if name.len() > LONGEST || bearers.get(name.as_str()) != Some(&1) {
            let digest = Sha256::digest(format!("{method} {path}"));
            let suffix = hex(&digest[..4]);
            name.truncate(LONGEST - 1 - suffix.len());
            *name = format!("{name}_{suffix}");
        }
    }
}

/// ASCII words joined by `_`: `getHTTPStatus` and `get/http-status` both give `get_http_status`.
pub(super) fn snake_case(text: &str) -> String {
    let mut name = String::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).map(str::as_bytes) {
        let is_lower = |index: usize| word.get(index).is_some_and(u8::is_ascii_lowercase);
        for (index, letter) in word.iter().enumerate() {
            // The `s` of `IDs` starts no word.
            let starts_word = || is_lower(index + 1) && (word[index + 1] != b's' || is_lower(index + 2));
            let is_hump = || letter.is_ascii_uppercase() && (!word[index - 1].is_ascii_uppercase() || starts_word());
            if !name.is_empty() && (index == 0 || is_hump()) {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase().into());
        }
    }
    name
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is free.
pub(super) fn free(wanted: &str, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let mut names = std::iter::once(wanted.into()).chain((2_usize..).map(|number| format!("{wanted}_{number}")));
    names.find(|name: &String| !is_taken(name)).unwrap_or_default()
}
