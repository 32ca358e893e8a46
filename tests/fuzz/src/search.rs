//! A search as an upstream might read it: terms, `repo:` qualifiers, `OR`, `AND`, `NOT` and parentheses.

use std::iter::Peekable;

type Words<'a> = Peekable<std::vec::IntoIter<&'a str>>;

/// Whether `search` can find something in a repository for which `is_named` is false.
pub fn can_find_more(search: &str, is_named: &dyn Fn(&str) -> bool) -> bool {
    let words = split(search);
    if words.iter().any(|word| word.to_lowercase().starts_with("org:")) {
        return true;
    }
    let mut words = words.into_iter().peekable();
    // An upstream finds nothing for a search that it cannot parse.
    alternatives(&mut words, is_named).is_some_and(|outcome| words.next().is_none() && outcome.can_match)
}

/// What a part of a search can come to, for something in a repository that is not named.
#[derive(Clone, Copy)]
struct Outcome {
    can_match: bool,
    can_fail: bool,
}

fn alternatives(words: &mut Words<'_>, is_named: &dyn Fn(&str) -> bool) -> Option<Outcome> {
    let mut all = term(words, is_named)?;
    while words.peek().is_some_and(|word| !["OR", ")"].contains(word)) {
        words.next_if_eq(&"AND");
        let next = term(words, is_named)?;
        all = Outcome { can_match: all.can_match && next.can_match, can_fail: all.can_fail || next.can_fail };
    }
    if words.next_if_eq(&"OR").is_none() {
        return Some(all);
    }
    let other = alternatives(words, is_named)?;
    Some(Outcome { can_match: all.can_match || other.can_match, can_fail: all.can_fail && other.can_fail })
}

fn term(words: &mut Words<'_>, is_named: &dyn Fn(&str) -> bool) -> Option<Outcome> {
    match words.next()? {
        "OR" | "AND" | ")" => None,
        "NOT" | "-" => term(words, is_named).map(|it| Outcome { can_match: it.can_fail, can_fail: it.can_match }),
        "(" => alternatives(words, is_named).filter(|_| words.next() == Some(")")),
        word => Some(Outcome { can_match: !word.strip_prefix("repo:").is_some_and(is_named), can_fail: true }),
    }
}

/// A quoted phrase is a part of its word. Any other parenthesis is a word of its own.
fn split(search: &str) -> Vec<&str> {
    let (mut words, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, c) in search.char_indices() {
        is_quoted ^= c == '"';
        if !is_quoted && (c.is_whitespace() || c == '(' || c == ')') {
            words.extend([&search[start..at], search[at..at + c.len_utf8()].trim()]);
            start = at + c.len_utf8();
        }
    }
    words.push(&search[start..]);
    words.retain(|word| !word.is_empty());
    words
}
