//! Finds the targets that a search's qualifiers confine it to, as `repo:acme/web` does.
//!
//! The upstream's parser is not public, and may have two grammars: one with `OR` and parentheses, and one in which
//! qualifiers add up wherever they stand. A search passes only if it is confined however it is read.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::template::TemplatePart;
use super::tool::fold_case;
use super::{Scope, Template, ToolArgs};
use crate::model::json::scalar_text;
use crate::model::text::quote;

const MAX_SEARCH_BYTES: usize = 4096;
const MAX_DEPTH: usize = 5;

#[derive(Debug)]
pub struct SearchSyntax {
    pub(super) qualifier: String,
    pub(super) value: Template,
    pub(super) wider: Vec<String>,
    pub(super) groups_when: IndexMap<String, Vec<String>>,
}

/// The whole search, or a part of it in parentheses.
#[derive(Default)]
struct Group {
    is_negated: bool,
    /// Whether an alternative before the last `OR` lacks the qualifier.
    has_open_alternative: bool,
    /// Whether the alternative after the last `OR` has it.
    has_qualifier: bool,
}

impl SearchSyntax {
    /// `args` are those of the tool or the GraphQL field, and `argument` is the one that holds the search.
    pub(super) fn add_to(&self, scope: &mut Scope, argument: &str, args: &ToolArgs) -> Result<(), String> {
        let text = args[argument].as_str().filter(|text| text.len() <= MAX_SEARCH_BYTES);
        let text = text.ok_or_else(|| format!("the search is not a text of at most {MAX_SEARCH_BYTES} bytes"))?;
        self.add_qualifiers(scope, text)?;
        let has_groups = self.groups_when.iter().any(|(name, values)| is_one_of(&args[name], values));
        let name = &self.qualifier;
        match mask_phrases(text).and_then(|masked| self.is_confined(&masked, has_groups)) {
            Some(true) => Ok(()),
            Some(false) => Err(format!("the search needs a `{name}:` qualifier that no `OR` or `NOT` gets round")),
            None => Err("the search has quotes, parentheses or special characters that can be read in two ways".into()),
        }
    }

    /// Counts a qualifier even if it is quoted or negated, since the upstream may not see it that way.
    fn add_qualifiers(&self, scope: &mut Scope, text: &str) -> Result<(), String> {
        for (colon, _) in text.match_indices(':') {
            let (before, after) = (&text[..colon], &text[colon + 1..]);
            let name = fold_case(before.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default());
            if self.wider.contains(&name) {
                return Err(format!("the search has the qualifier `{name}:`, which can widen it"));
            }
            if name == self.qualifier {
                let value = after.split([' ', ')']).next().unwrap_or_default();
                let invalid = || format!("the search's {} does not name one target", quote(&format!("{name}:{value}")));
                scope.add_resource(self.parse_value(value).ok_or_else(invalid)?)?;
            }
        }
        Ok(())
    }

    fn parse_value(&self, mut rest: &str) -> Option<ToolArgs> {
        let mut resource = Map::new();
        for part in &self.value.0 {
            rest = match part {
                TemplatePart::Text(text) => rest.strip_prefix(text.as_str())?,
                TemplatePart::Placeholder(name) => {
                    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._-".contains(c));
                    let value = rest.strip_suffix(after).filter(|value| !value.is_empty())?;
                    resource.insert(name.clone(), value.into());
                    after
                }
            };
        }
        rest.is_empty().then(|| resource.into())
    }

    /// `None` if the parentheses are unclear.
    fn is_confined(&self, masked: &str, has_groups: bool) -> Option<bool> {
        let (mut group, mut outer) = (Group::default(), Vec::new());
        let (mut negates_next, mut stands_alone) = (false, false);
        for word in masked.split(' ').filter(|word| !word.is_empty()) {
            let (opened, term, closed) = split_parentheses(word)?;
            for _ in 0..opened {
                let inner = Group { is_negated: std::mem::take(&mut negates_next), ..Group::default() };
                outer.push(std::mem::replace(&mut group, inner));
            }
            if outer.len() > MAX_DEPTH || term.starts_with(',') {
                return None;
            }
            if is_or(term) {
                group.has_open_alternative |= !std::mem::take(&mut group.has_qualifier);
            } else if may_take_next_word(term) {
                negates_next = true;
            } else if !term.is_empty() && !term.eq_ignore_ascii_case("and") {
                let is_qualifier = term.split_once(':').is_some_and(|(name, _)| name == self.qualifier);
                let confines = !std::mem::take(&mut negates_next) && is_qualifier;
                group.has_qualifier |= confines;
                stands_alone |= confines && term == word;
            }
            for _ in 0..closed {
                let inner = std::mem::replace(&mut group, outer.pop()?);
                group.has_qualifier |= inner.is_confined();
            }
        }
        // Where parentheses are plain text, `(repo:acme/web)` is only a word to search for.
        outer.is_empty().then_some(group.is_confined() && (has_groups || stands_alone))
    }
}

impl Group {
    fn is_confined(&self) -> bool {
        self.has_qualifier && !self.has_open_alternative && !self.is_negated
    }
}

pub(super) fn is_one_of(value: &Value, allowed: &[String]) -> bool {
    scalar_text(value).is_some_and(|text| allowed.iter().any(|one| *one == text))
}

fn is_or(term: &str) -> bool {
    ["or", "|", "||"].iter().any(|or| term.eq_ignore_ascii_case(or))
}

/// `NOT`, a lone sign such as `-`, or a qualifier whose value has yet to come.
fn may_take_next_word(term: &str) -> bool {
    let is_sign = !term.is_empty() && !term.contains(char::is_alphanumeric);
    term.eq_ignore_ascii_case("not") || is_sign || term.ends_with([':', ','])
}

/// Replaces each quoted phrase with one letter. `None` if parsers could differ on where a word or a phrase ends.
fn mask_phrases(text: &str) -> Option<String> {
    const BEFORE_PHRASE: [char; 5] = [' ', ':', ',', '(', '-'];
    let is_like_punctuation =
        |c| matches!(c, '\\' | '«' | '»' | '\u{201c}'..='\u{201f}' | '\u{ff02}' | '（' | '）' | '：');
    if text.contains(|c: char| c.is_control() || c.is_whitespace() && c != ' ' || is_like_punctuation(c)) {
        return None;
    }
    let (mut masked, mut rest) = (String::new(), text);
    while let Some((before, quoted)) = rest.split_once('"') {
        let (phrase, after) = quoted.split_once('"')?;
        masked.push_str(before);
        let starts_word = masked.is_empty() || masked.ends_with(' ');
        // A parser that misses the opening quote must not take the closing one for an opening.
        let opens = starts_word || masked.ends_with(BEFORE_PHRASE) && !phrase.ends_with(BEFORE_PHRASE);
        if !opens || phrase.is_empty() || !(after.is_empty() || after.starts_with([' ', ')', ','])) {
            return None;
        }
        masked.push('x');
        rest = after;
    }
    Some(masked + rest)
}

/// How many groups `word` opens, its term, and how many it closes. Parentheses within the term, as in `send()`, must
/// make no difference whether they group or not.
fn split_parentheses(word: &str) -> Option<(usize, &str, usize)> {
    let rest = word.trim_start_matches('(');
    let mut depth = 0usize;
    let closes_group = |c: char| {
        depth += usize::from(c == '(');
        let is_unmatched = c == ')' && depth == 0;
        depth = depth.saturating_sub(usize::from(c == ')'));
        is_unmatched
    };
    let (term, closing) = rest.split_at(rest.find(closes_group).unwrap_or(rest.len()));
    let is_operator = |piece: &str| is_or(piece) || piece.eq_ignore_ascii_case("not");
    let hides_operator = term.contains('(') && term.split(['(', ')']).any(is_operator);
    let is_clear = depth == 0 && closing.chars().all(|c| c == ')') && !hides_operator;
    is_clear.then_some((word.len() - rest.len(), term, closing.len()))
}
