//! Finding a secret in what an upstream sends back, however it is spelled.

mod forms;
mod search;
mod stream;
mod unescape;

use std::ops::Range;

use aho_corasick::BuildError;

use self::search::Search;
pub(super) use self::stream::ScrubStream;
use self::unescape::Escaping;
use crate::secret::Secret;

/// Escaping of escaping is found too, as in a URL inside a JSON string.
const ESCAPE_DEPTH: u8 = 2;

pub struct Scrubber {
    forms: Search,
    shortest: usize,
    /// For header and host names, which reach us in lower case.
    lower_case: Vec<Secret>,
}

impl Scrubber {
    pub fn new(secrets: &[Secret]) -> Result<Self, BuildError> {
        let forms = forms::of(secrets);
        let short = secrets.iter().map(Secret::expose).filter(|text| (8..=256).contains(&text.len()));
        Ok(Self {
            forms: Search::of(&forms)?,
            shortest: forms.iter().map(Vec::len).min().unwrap_or(usize::MAX),
            lower_case: short.map(|text| Secret::new(text.to_lowercase())).collect(),
        })
    }

    pub fn finds(&self, bytes: &[u8]) -> bool {
        !self.find(bytes, ESCAPE_DEPTH).is_empty()
    }

    pub fn finds_in_name(&self, name: &str) -> bool {
        self.lower_case.iter().any(|secret| name.len() >= secret.expose().len() && name.contains(secret.expose()))
    }

    /// `bytes` with each secret overwritten by as many `*`, or `None` if there is none.
    pub fn scrubbed(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let found = self.find(bytes, ESCAPE_DEPTH);
        (!found.is_empty()).then(|| masked(bytes, &found))
    }

    fn find(&self, bytes: &[u8], depth: u8) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if bytes.len() < self.shortest {
            return found;
        }
        // Going on from one byte after each start finds forms that overlap.
        let mut from = 0;
        while let Some(hit) = self.forms.find(bytes, from) {
            from = hit.start + 1;
            found.push(hit);
        }
        if depth > 0 {
            for view in Escaping::ALL.into_iter().filter_map(|escaping| escaping.undo(bytes)) {
                found.extend(self.find(&view.bytes, depth - 1).into_iter().map(|range| view.source_of(range)));
            }
        }
        found
    }
}

/// Ranges may reach past the end of `bytes`.
fn masked(bytes: &[u8], ranges: &[Range<usize>]) -> Vec<u8> {
    let mut masked = bytes.to_vec();
    for range in ranges {
        masked[range.start.min(bytes.len())..range.end.min(bytes.len())].fill(b'*');
    }
    masked
}

#[cfg(test)]
mod tests;
