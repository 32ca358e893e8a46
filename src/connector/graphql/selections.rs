//! Judges all that a GraphQL document selects against the list of fields.
//!
//! Every operation counts, whichever one `operationName` picks, and so does a field that a directive skips.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use graphql_parser::query::{
    Definition, Directive, Field, FragmentDefinition, OperationDefinition, Selection, SelectionSet, TypeCondition,
};
use serde_json::{Map, Value};

use super::fields::{OUTSIDE, Selected, ViewId, WITHIN};
use super::inputs::{add_ids, identifier};
use super::variables::{MAX_COPIED_BYTES, Variables};
use super::{Entry, EntryKind, FieldList, document};
use crate::connector::search::{SearchSyntax, is_one_of};
use crate::connector::{IdKind, Scope, ToolArgs};
use crate::model::text::quote;

/// A fragment is read once for each operation and view, so only a document with many operations gets here.
const MAX_SELECTIONS: usize = 100_000;

struct Walker<'d, 'a> {
    list: &'d FieldList,
    search: Option<&'d SearchSyntax>,
    fragments: HashMap<&'a str, &'d FragmentDefinition<'a, &'a str>>,
    scope: &'d mut Scope,
    selections_left: usize,
    bytes_left: usize,
}

/// A selection set, with the type and the view of the object that it is made on.
type Position<'d, 'a> = (&'d SelectionSet<'a, &'a str>, Cow<'d, str>, ViewId);

impl FieldList {
    /// Adds what the call with these `args` names to `scope`. The error is why it may reach more.
    pub(in crate::connector) fn add_to(
        &self,
        scope: &mut Scope,
        args: &ToolArgs,
        search: Option<&SearchSyntax>,
    ) -> Result<(), String> {
        let parsed = document::parse(args["query"].as_str().unwrap_or_default())?;
        let (mut operations, mut fragments) = (Vec::new(), HashMap::new());
        for definition in &parsed.definitions {
            match definition {
                Definition::Operation(operation) => operations.push(operation),
                Definition::Fragment(fragment) => {
                    if fragments.insert(fragment.name, fragment).is_some() {
                        return Err(format!("the fragment {} is defined twice", quote(fragment.name)));
                    }
                }
            }
        }
        let (selections_left, bytes_left) = (MAX_SELECTIONS, MAX_COPIED_BYTES);
        let mut walker = Walker { list: self, search, fragments, scope, selections_left, bytes_left };
        operations.into_iter().try_for_each(|operation| walker.operation(operation, &args["variables"]))
    }
}

impl<'d, 'a> Walker<'d, 'a> {
    fn operation(&mut self, operation: &'d OperationDefinition<'a, &'a str>, given: &'d Value) -> Result<(), String> {
        match operation {
            OperationDefinition::SelectionSet(set) => {
                self.walk((set, "Query".into(), OUTSIDE), &Variables::new(&[], given))
            }
            OperationDefinition::Query(query) => {
                self.check_directives(&query.directives)?;
                let variables = Variables::new(&query.variable_definitions, given);
                self.walk((&query.selection_set, "Query".into(), OUTSIDE), &variables)
            }
            OperationDefinition::Mutation(mutation) => {
                let variables = Variables::new(&mutation.variable_definitions, given);
                for item in &mutation.selection_set.items {
                    let Selection::Field(field) = item else { return Err("a mutation is in a fragment".into()) };
                    if field.name != "__typename" {
                        self.add_mutation(field, &variables)?;
                    }
                }
                self.check_directives(&mutation.directives)?;
                self.walk((&mutation.selection_set, "Mutation".into(), WITHIN), &variables)
            }
            OperationDefinition::Subscription(_) => Err("it is a subscription".into()),
        }
    }

    fn add_mutation(&mut self, field: &Field<'a, &'a str>, variables: &Variables<'d, 'a>) -> Result<(), String> {
        let input = variables.arguments(field, &mut self.bytes_left)?;
        self.list.add_input(self.scope, field.name, &input);
        self.scope.input = Some(input);
        match self.scope.targeted_ids().next() {
            Some(_) => Ok(()),
            None => Err(format!("the input of {} has no id of what it changes", quote(field.name))),
        }
    }

    /// Keeps its own stack, since a chain of fragments can be thousands long.
    fn walk(&mut self, root: Position<'d, 'a>, variables: &Variables<'d, 'a>) -> Result<(), String> {
        let (mut stack, mut spread) = (vec![root], HashSet::new());
        while let Some((set, type_name, view)) = stack.pop() {
            for item in &set.items {
                self.count_selection()?;
                match item {
                    Selection::Field(field) => {
                        self.check_directives(&field.directives)?;
                        stack.extend(self.field(field, &type_name, view, variables)?);
                    }
                    // A type condition never changes the view: the object is the same one.
                    Selection::InlineFragment(inline) => {
                        self.check_directives(&inline.directives)?;
                        let named = inline.type_condition.as_ref().map(|TypeCondition::On(name)| Cow::from(*name));
                        stack.push((&inline.selection_set, named.unwrap_or_else(|| type_name.clone()), view));
                    }
                    Selection::FragmentSpread(used) => {
                        self.check_directives(&used.directives)?;
                        let missing = || format!("the fragment {} is not defined", quote(used.fragment_name));
                        let fragment = *self.fragments.get(used.fragment_name).ok_or_else(missing)?;
                        if spread.insert((used.fragment_name, view)) {
                            self.check_directives(&fragment.directives)?;
                            let TypeCondition::On(name) = fragment.type_condition;
                            stack.push((&fragment.selection_set, name.into(), view));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Returns what is selected below `field`, if that has yet to be judged.
    fn field(
        &mut self,
        field: &'d Field<'a, &'a str>,
        type_name: &str,
        view: ViewId,
        variables: &Variables<'d, 'a>,
    ) -> Result<Option<Position<'d, 'a>>, String> {
        let (list, below) = (self.list, &field.selection_set);
        if type_name == "Query" {
            // Introspection describes the schema, and no type of it leads back to data.
            if matches!(field.name, "__type" | "__schema") {
                return Ok(None);
            }
            if let Some(entry) = list.entries.get(field.name) {
                let args = variables.arguments(field, &mut self.bytes_left)?;
                self.enter(field.name, entry, &args)?;
                return Ok(Some((below, entry.type_name.as_str().into(), WITHIN)));
            }
        }
        match list.find(type_name, field.name, view) {
            Some(Selected::Object(name, view)) => Ok(Some((below, name, view))),
            Some(Selected::Scalar) if below.items.is_empty() => Ok(None),
            _ => {
                let why = match list.find(type_name, field.name, WITHIN).filter(|_| view != WITHIN) {
                    Some(_) => "is selected on an object that may lie elsewhere",
                    None => "is not on the connector's list",
                };
                Err(format!("the field {} {why}", quote(&format!("{type_name}.{}", field.name))))
            }
        }
    }

    fn enter(&mut self, field: &str, entry: &Entry, args: &Value) -> Result<(), String> {
        if let Some((name, allowed)) = entry.only.iter().find(|(name, allowed)| !is_one_of(&args[*name], allowed)) {
            return Err(format!("the field `{field}` needs `{name}` to be {}", allowed.join(" or ")));
        }
        match &entry.kind {
            EntryKind::Target(sources) => {
                let part = |(name, source): (&String, &String)| match identifier(&args[source]) {
                    Some(value) => Ok((name.clone(), Value::from(value))),
                    None => Err(format!("the field `{field}` needs a plain name as `{source}`")),
                };
                self.scope.add_resource(sources.iter().map(part).collect::<Result<Map<_, _>, _>>()?.into())
            }
            EntryKind::Ids(argument) => add_ids(self.scope, &args[argument], IdKind::Targeted),
            EntryKind::Search(argument) => {
                self.search.ok_or("the connector declares no `search`")?.add_to(self.scope, argument, args)
            }
        }
    }

    fn check_directives(&mut self, directives: &[Directive<'a, &'a str>]) -> Result<(), String> {
        directives.iter().try_for_each(|directive| match directive.name {
            "skip" | "include" => self.count_selection(),
            name => Err(format!("the directive {} is not `@skip` or `@include`", quote(&format!("@{name}")))),
        })
    }

    fn count_selection(&mut self) -> Result<(), String> {
        self.selections_left = self.selections_left.checked_sub(1).ok_or("it selects too much to check")?;
        Ok(())
    }
}
