//! Parses a GraphQL document, and classifies it as queries or as one mutation. Anything ambiguous is refused.

use std::collections::HashSet;

use graphql_parser::query::{Definition, Document, OperationDefinition, Selection, parse_query};

use crate::connector::declaration::Graphql;

/// Parsing is slow compared with the rest of a call, and real documents are a few kilobytes.
const MAX_DOCUMENT_BYTES: usize = 256 * 1024;
const MAX_NAME_BYTES: usize = 256;
/// The parser's own limit.
const MAX_DEPTH: usize = 50;
const MALFORMED: &str = "the GraphQL document is malformed, or nested too deeply";

pub(super) fn parse(document: &str) -> Result<Document<'_, &str>, &'static str> {
    if document.len() > MAX_DOCUMENT_BYTES {
        return Err("the GraphQL document is longer than 256 KiB");
    }
    // Parsers differ on where these end a comment or a string, which could hide a field from us.
    let is_odd = |c: char| c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{2028}' | '\u{2029}');
    if document.split("\r\n").any(|line| line.contains(is_odd)) {
        return Err("the GraphQL document holds a control character");
    }
    check_tokens(document)?;
    parse_query(document).map_err(|_| MALFORMED)
}

/// Checks what the parser's result does not show. Of two input fields with one name, for example, it keeps the last.
fn check_tokens(mut rest: &str) -> Result<(), &'static str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    // The names in each open list of arguments or variables, and in each input object within it.
    let (mut lists, mut name) = (Vec::<HashSet<&str>>::new(), "");
    while let Some(first) = rest.chars().next() {
        let mut after = &rest[first.len_utf8()..];
        match first {
            '#' => after = after.trim_start_matches(|c| c != '\n'),
            '"' => after = skip_string(after)?,
            '(' => lists.push(HashSet::new()),
            '{' if !lists.is_empty() => lists.push(HashSet::new()),
            ')' | '}' => drop(lists.pop()),
            ':' if lists.last_mut().is_some_and(|names| !names.insert(name)) => {
                return Err("the GraphQL document gives an argument, a variable or an input field twice");
            }
            _ if is_in_name(first) => {
                after = after.trim_start_matches(is_in_name);
                name = &rest[..rest.len() - after.len()];
            }
            _ => {}
        }
        if lists.len() > MAX_DEPTH || name.len() > MAX_NAME_BYTES {
            return Err(MALFORMED);
        }
        rest = after;
    }
    Ok(())
}

/// `rest` starts after a string's first quote. Returns what follows the string.
fn skip_string(rest: &str) -> Result<&str, &'static str> {
    const BLOCK_QUOTE: &str = "\"\"\"";
    let Some(block) = rest.strip_prefix("\"\"") else {
        let mut is_escaped = false;
        let is_end = |c: char| {
            let ends = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            ends
        };
        return rest.split_once(is_end).map(|(_, after)| after).ok_or(MALFORMED);
    };
    let (end, _) = block.match_indices(BLOCK_QUOTE).find(|(at, _)| !block[..*at].ends_with('\\')).ok_or(MALFORMED)?;
    let (text, after) = (&block[..end], &block[end + BLOCK_QUOTE.len()..]);
    // The parser counts any Unicode space as indentation, and panics if it then cuts one in two.
    let has_odd_indent = |line: &str| !line[..line.len() - line.trim_start().len()].is_ascii();
    // Parsers differ on which quotes end a block after a fourth quote or a second backslash.
    if after.starts_with('"') || text.contains("\\\\\"\"\"") || text.lines().any(has_odd_indent) {
        return Err("the GraphQL document has an ambiguous block string; pass its text as a variable");
    }
    Ok(after)
}

pub(in crate::connector) fn classify(document: &str) -> Result<Graphql, &'static str> {
    let parsed = parse(document)?;
    let operations = parsed.definitions.iter().filter_map(|definition| match definition {
        Definition::Operation(operation) => Some(operation),
        Definition::Fragment(_) => None,
    });
    let reads = |operation: &&OperationDefinition<'_, _>| {
        matches!(operation, OperationDefinition::Query(_) | OperationDefinition::SelectionSet(_))
    };
    match &operations.collect::<Vec<_>>()[..] {
        all @ [_, ..] if all.iter().all(reads) => Ok(Graphql::Query),
        [OperationDefinition::Mutation(mutation)] => {
            let top = mutation.selection_set.items.iter();
            match top
                .filter(|item| !matches!(item, Selection::Field(field) if field.name == "__typename"))
                .collect::<Vec<_>>()[..]
            {
                [Selection::Field(field)] => Ok(Graphql::Mutation(field.name.into())),
                _ => Err("a GraphQL mutation must have exactly one top-level field, and no top-level fragment"),
            }
        }
        _ => Err("a GraphQL document must hold either only queries, or a single mutation"),
    }
}

/// The first of `names` that the document selects under an alias.
pub(in crate::connector) fn aliased_field<'a>(document: &str, names: &'a [String]) -> Option<&'a String> {
    // A name has only one spelling, so most documents need not be parsed.
    names.iter().find(|name| document.contains(*name))?;
    let parsed = parse(document).ok()?;
    let mut sets = Vec::from_iter(parsed.definitions.iter().map(|definition| match definition {
        Definition::Operation(OperationDefinition::SelectionSet(set)) => set,
        Definition::Operation(OperationDefinition::Query(query)) => &query.selection_set,
        Definition::Operation(OperationDefinition::Mutation(mutation)) => &mutation.selection_set,
        Definition::Operation(OperationDefinition::Subscription(subscription)) => &subscription.selection_set,
        Definition::Fragment(fragment) => &fragment.selection_set,
    }));
    while let Some(set) = sets.pop() {
        for selection in &set.items {
            match selection {
                Selection::Field(field) => match names.iter().find(|name| *name == field.name) {
                    Some(name) if field.alias.is_some() => return Some(name),
                    _ => sets.push(&field.selection_set),
                },
                Selection::InlineFragment(fragment) => sets.push(&fragment.selection_set),
                Selection::FragmentSpread(_) => {}
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_known_by_its_meaning() {
        for text in ["{ a }", "query A { mutation } query B { ...F } fragment F on Q { b }", "# mutation\r\n{ a }"] {
            assert_eq!(classify(text), Ok(Graphql::Query), "{text}");
        }
        let repeats = r#"{ x: a(b: { b: "\" b: \\" }, c: [{ b: 1 }, { b: """ b: \""" b: """ }]) x: a(b: 1) }"#;
        assert_eq!(classify(repeats), Ok(Graphql::Query));
        for text in ["mutation { drop }", "mutation query($a: ID) { keep: drop(a: \"keep\") { id } __typename }"] {
            assert_eq!(classify(text), Ok(Graphql::Mutation("drop".into())), "{text}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        let deep = format!("{{ a(b: {}", "[".repeat(100_000));
        for text in [
            "",
            "mutation { a b }",
            "mutation { x: a y: a }",
            "mutation { ... { drop } }",
            "mutation { ...F } fragment F on Mutation { drop }",
            "query A { a } mutation B { drop }",
            "subscription { a }",
            "{ a } # \rmutation { drop }",
            "{ a } # \u{2028}mutation { drop }",
            "{ a(b: 1, b: 2) }",
            "{ a(b: [{ c: { d: \")\" d # :\n : 2 } }]) }",
            "query($b: ID = 1, $b: ID = 2) { a }",
            "{ a(b: \"\"\"\n c\n\u{3000}d\"\"\") }",
            r#"{ a(b: ["""c""""d"]) }"#,
            &deep,
        ] {
            assert!(classify(text).is_err(), "{text}");
        }
    }
}
