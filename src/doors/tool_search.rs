//! Keyword search over tools.

use std::cmp::Reverse;

use crate::policy::CallableTool;

const MAX_QUERY_WORDS: usize = 12;
const MAX_QUERY_BYTES: usize = 256;

/// Returns the tools that match the most words of `query`, best first, and whether they match every word.
pub(super) fn search<'a>(tools: &[CallableTool<'a>], query: &str) -> (Vec<CallableTool<'a>>, bool) {
    let query = query[..query.floor_char_boundary(MAX_QUERY_BYTES)].to_lowercase();
    let wanted: Vec<&str> = words(&query).take(MAX_QUERY_WORDS).collect();
    let mut scored: Vec<_> = tools.iter().map(|callable| (score(callable, &wanted), *callable)).collect();
    let best = scored.iter().map(|((found, _), _)| *found).max().unwrap_or_default();
    scored.retain(|((found, _), _)| *found == best.max(1));
    scored.sort_by_key(|((_, weight), callable)| (Reverse(*weight), callable.tool.name.len()));
    (scored.into_iter().map(|(_, callable)| callable).collect(), best == wanted.len())
}

/// Returns how many words the tool matches, and a weight that favours its name over its description.
fn score(CallableTool { grant, tool, .. }: &CallableTool<'_>, wanted: &[&str]) -> (usize, usize) {
    let [name, id, description] = [&tool.name, grant.id(), &tool.description].map(str::to_lowercase);
    let (summary, rest) = description.split_once('\n').unwrap_or((&description, ""));
    let begins_a_word = |text: &str, start: &str| words(text).any(|word| word.starts_with(start));
    let weights = wanted.iter().filter_map(|word| match word {
        _ if words(&name).any(|own| own == *word) => Some(5),
        _ if name.contains(word) => Some(3),
        _ if begins_a_word(summary, word) || id.contains(word) => Some(2),
        _ => begins_a_word(rest, word).then_some(0),
    });
    weights.fold((0, 0), |(found, total), weight| (found + 1, total + weight))
}

/// Splits `text` into words, and drops a plural's `s` and the articles that models put in queries.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "a" | "an" | "the"));
    words.map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word))
}
