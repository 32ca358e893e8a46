//! Looking for all the forms of a secret at once.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, Input, MatchKind, packed};

pub(super) enum Search {
    /// Equally fast for any secret. The automaton skips ahead by single letters, and is slow where those are common.
    Vectors(packed::Searcher),
    /// For more forms than vectors can hold, as a private key has, or a processor without them.
    Automaton(AhoCorasick),
}

impl Search {
    pub fn of(forms: &[Vec<u8>]) -> Result<Self, BuildError> {
        match packed::Config::new().match_kind(packed::MatchKind::LeftmostLongest).builder().extend(forms).build() {
            Some(searcher) => Ok(Self::Vectors(searcher)),
            None => AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(forms)
                .map(Self::Automaton),
        }
    }

    /// The longest of the forms that start first, at `from` or later.
    pub fn find(&self, bytes: &[u8], from: usize) -> Option<Range<usize>> {
        let hit = match self {
            Self::Vectors(searcher) => searcher.find_in(bytes, (from..bytes.len()).into()),
            Self::Automaton(automaton) => automaton.find(Input::new(bytes).range(from..)),
        };
        hit.map(|hit| hit.range())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_forms_and_many_are_found_alike_in_short_text_and_long() {
        for (others, padding) in [(0, 0), (0, 100), (200, 0), (200, 100)] {
            let forms =
                ["secret".into(), "secret-key".into()].into_iter().chain((0..others).map(|n| format!("form{n}")));
            let search = Search::of(&forms.map(String::into_bytes).collect::<Vec<_>>()).unwrap();
            let text = format!("secret-key secret{}", " ".repeat(padding));
            let found = [0, 1, 12, text.len()].map(|from| search.find(text.as_bytes(), from));
            assert_eq!(found, [Some(0..10), Some(11..17), None, None]);
        }
    }
}
