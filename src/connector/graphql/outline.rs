//! Sums up what a query selects, for a person.

use std::collections::{HashMap, HashSet};

use graphql_parser::query::{Definition, Field, OperationDefinition, Selection, SelectionSet};
use indexmap::IndexSet;

use super::document;

/// A longer outline is of no use to a person, and fragments can repeat a large selection.
const MAX_ROOT_FIELDS: usize = 100;

type Set<'a> = SelectionSet<'a, &'a str>;

/// The objects on the first two levels, such as `repository.issues`, by their names and not their aliases. `None` if
/// there are too many.
pub fn outline(query: &str) -> Option<Vec<String>> {
    let parsed = document::parse(query).ok()?;
    let (mut operations, mut fragments) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for definition in &parsed.definitions {
        match definition {
            Definition::Fragment(fragment) => fragments.entry(fragment.name).or_default().push(&fragment.selection_set),
            Definition::Operation(OperationDefinition::Query(query)) => operations.push(&query.selection_set),
            Definition::Operation(OperationDefinition::SelectionSet(set)) => operations.push(set),
            Definition::Operation(_) => return None,
        }
    }
    let roots = Some(fields_of(operations, &fragments)).filter(|roots| roots.len() <= MAX_ROOT_FIELDS)?;
    let mut paths = IndexSet::new();
    for root in roots {
        let mut objects = fields_of(vec![&root.selection_set], &fragments);
        objects.retain(|field| !field.selection_set.items.is_empty());
        paths.extend(objects.is_empty().then(|| root.name.to_string()));
        paths.extend(objects.iter().map(|field| format!("{}.{}", root.name, field.name)));
    }
    Some(paths.into_iter().collect())
}

/// The fields that `sets` select, themselves or by fragments.
fn fields_of<'d, 'a>(
    mut sets: Vec<&'d Set<'a>>,
    fragments: &HashMap<&'a str, Vec<&'d Set<'a>>>,
) -> Vec<&'d Field<'a, &'a str>> {
    let (mut fields, mut spread) = (Vec::new(), HashSet::new());
    while let Some(set) = sets.pop() {
        for item in &set.items {
            match item {
                Selection::Field(field) => fields.push(field),
                Selection::InlineFragment(inline) => sets.push(&inline.selection_set),
                Selection::FragmentSpread(used) if spread.insert(used.fragment_name) => {
                    sets.extend(fragments.get(used.fragment_name).into_iter().flatten().copied());
                }
                Selection::FragmentSpread(_) => {}
            }
        }
    }
    fields
}
