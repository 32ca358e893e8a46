//! Multi-pattern search for all the forms of a secret, by SIMD or by an Aho-Corasick automaton.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, Input, MatchKind, packed};

const MAX_PATTERNS_PER_SIMD_SEARCHER: usize = 64;
/// Each SIMD searcher is one pass over the text. More than this many are slower than one pass of the automaton.
const MAX_SIMD_SEARCHERS: usize = 3;

pub(super) struct FormSearcher {
    /// Sorted, so the forms that start with a pattern follow it.
    forms: Vec<Vec<u8>>,
    /// These search only for the forms that have no other form as a prefix.
    engines: Vec<SearchEngine>,
}

enum SearchEngine {
    /// Equally fast for any secret, unlike the automaton, which scans for single bytes and is slow if they are common.
    Simd(packed::Searcher),
    /// The fallback when there are too many forms, as with a private key, or the processor lacks SIMD.
    Automaton(AhoCorasick),
}

impl FormSearcher {
    /// `forms` must be sorted.
    pub fn new(forms: Vec<Vec<u8>>) -> Result<Self, BuildError> {
        let mut patterns: Vec<_> = forms.iter().collect();
        patterns.dedup_by(|longer, shorter| longer.starts_with(shorter));
        let groups = patterns.chunks(MAX_PATTERNS_PER_SIMD_SEARCHER);
        let vectors = |group| packed::Builder::new().extend(group).build().map(SearchEngine::Simd);
        let engines = match (groups.len() <= MAX_SIMD_SEARCHERS).then(|| groups.map(vectors).collect()).flatten() {
            Some(engines) => engines,
            None => {
                let mut builder = AhoCorasick::builder();
                builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::ContiguousNFA));
                vec![SearchEngine::Automaton(builder.build(patterns)?)]
            }
        };
        Ok(Self { forms, engines })
    }

    /// Adds to `found` the longest form that starts at each offset in `within`.
    pub fn find(&self, text: &[u8], within: Range<usize>, found: &mut Vec<Range<usize>>) {
        for engine in &self.engines {
            // Resume one byte after each match's start, to find overlapping forms.
            let mut from = within.start;
            while let Some(hit) = engine.find(text, from..within.end) {
                from = hit.start + 1;
                let (pattern, rest) = (&text[hit.clone()], &text[hit.start..]);
                let first = self.forms.partition_point(|form| form.as_slice() < pattern);
                let longer = self.forms[first..].iter().take_while(|form| form.starts_with(pattern));
                let end =
                    longer.filter(|form| rest.starts_with(form)).last().map_or(hit.end, |form| hit.start + form.len());
                match found.last_mut() {
                    Some(last) if last.contains(&hit.start) => last.end = last.end.max(end),
                    _ => found.push(hit.start..end),
                }
            }
        }
    }
}

impl SearchEngine {
    fn find(&self, text: &[u8], within: Range<usize>) -> Option<Range<usize>> {
        let hit = match self {
            Self::Simd(searcher) => searcher.find_in(text, within.into()),
            Self::Automaton(automaton) => automaton.find(Input::new(text).range(within)),
        };
        hit.map(|hit| hit.range())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_forms_and_many_are_found_alike_in_short_text_and_long() {
        for (others, padding) in [(0, 0), (0, 100), (100, 0), (100, 100), (300, 0), (300, 100)] {
            let forms = (0..others).map(|n| format!("form{n:03}")).chain(["secret".into(), "secret-key".into()]);
            let search = FormSearcher::new(forms.map(String::into_bytes).collect()).unwrap();
            let text = format!("secret-key secret{}", " ".repeat(padding));
            let mut found = Vec::new();
            search.find(text.as_bytes(), 0..text.len(), &mut found);
            assert_eq!(found, [0..10, 11..17]);
        }
    }
}
