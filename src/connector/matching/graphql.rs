//! Classifies a GraphQL document as queries or as one mutation. Anything ambiguous is refused.

use graphql_parser::query::{Definition, OperationDefinition, Selection, parse_query};

use crate::connector::declaration::Graphql;

/// Parsing is slow compared with the rest of a call, and real documents are a few kilobytes.
const MAX_DOCUMENT_BYTES: usize = 256 * 1024;

pub(in crate::connector) fn classify(document: &str) -> Result<Graphql, &'static str> {
    if document.len() > MAX_DOCUMENT_BYTES {
        return Err("the GraphQL document is longer than 256 KiB");
    }
    // Parsers differ on where these end a comment or a string, which could hide a field from us.
    let is_odd = |c: char| c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{2028}' | '\u{2029}');
    let document = document.replace("\r\n", "\n");
    if document.contains(is_odd) {
        return Err("the GraphQL document holds a control character");
    }
    let parsed =
        parse_query::<&str>(&document).map_err(|_| "the GraphQL document is malformed, or nested too deeply")?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_known_by_its_meaning() {
        for text in ["{ a }", "query A { mutation } query B { ...F } fragment F on Q { b }", "# mutation\r\n{ a }"] {
            assert_eq!(classify(text), Ok(Graphql::Query), "{text}");
        }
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
            &deep,
        ] {
            assert!(classify(text).is_err(), "{text}");
        }
    }
}
