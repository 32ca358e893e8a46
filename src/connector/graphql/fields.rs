//! A connector's list of GraphQL fields: what may be selected on an object, by how the query got to it.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::NodeType;
use crate::connector::IdKind;
use crate::connector::declaration::Graphql;

/// An index into [`FieldList::views`].
pub(in crate::connector) type ViewId = usize;
/// The view of an object that lies within the call's targets.
pub(super) const WITHIN: ViewId = 0;
/// The view of an object that may lie anywhere. Every other view includes it.
pub(super) const OUTSIDE: ViewId = 1;

/// Fields by the name of their type, and then by their own. A scalar has no [`FieldType`].
pub(in crate::connector) type View = HashMap<String, HashMap<String, Option<FieldType>>>;

#[derive(Debug)]
pub struct FieldList {
    pub(in crate::connector) views: Vec<View>,
    /// The fields of `Query` that lead within targets, because their arguments name those.
    pub(in crate::connector) entries: IndexMap<String, Entry>,
    /// The fields of each mutation's input, by a path such as `createIssue.input`.
    pub(in crate::connector) inputs: HashMap<String, HashMap<String, InputKind>>,
    /// By the path of an input, the characters with which it would name another target.
    pub(in crate::connector) forbidden: IndexMap<String, String>,
    /// The field of `Query` that takes a list of ids, and the name of that argument.
    pub(in crate::connector) lookup: Option<(String, String)>,
    pub(in crate::connector) nodes: IndexMap<String, NodeType>,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::connector) struct FieldType {
    pub name: String,
    pub view: ViewId,
}

#[derive(Debug)]
pub(in crate::connector) struct Entry {
    pub type_name: String,
    pub kind: EntryKind,
    /// The values that other arguments must have.
    pub only: IndexMap<String, Vec<String>>,
}

#[derive(Debug)]
pub(in crate::connector) enum EntryKind {
    /// For each argument of a target, the field's argument that gives it.
    Target(IndexMap<String, String>),
    Ids(String),
    Search(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::connector) enum InputKind {
    Plain,
    Id(IdKind),
}

/// What a listed field gives.
pub(super) enum Selected<'a> {
    Scalar,
    Object(Cow<'a, str>, ViewId),
}

impl FieldList {
    pub(in crate::connector) fn covers(&self, operation: &Graphql) -> bool {
        match operation {
            Graphql::Query => true,
            Graphql::Mutation(field) => self.find("Mutation", field, WITHIN).is_some(),
        }
    }

    /// The arguments of targets that the list gives values to.
    pub(in crate::connector) fn target_arguments(&self) -> impl Iterator<Item = &str> {
        let of_entries = self.entries.values().filter_map(|entry| match &entry.kind {
            EntryKind::Target(arguments) => Some(arguments),
            _ => None,
        });
        of_entries.chain(self.nodes.values().map(|node| &node.target)).flat_map(IndexMap::keys).map(String::as_str)
    }

    pub(super) fn find(&self, type_name: &str, field: &str, view: ViewId) -> Option<Selected<'_>> {
        let listed_in = |view: ViewId| self.views.get(view)?.get(type_name)?.get(field);
        match listed_in(view).or_else(|| listed_in(OUTSIDE)) {
            Some(Some(FieldType { name, view })) => Some(Selected::Object(name.into(), *view)),
            Some(None) => Some(Selected::Scalar),
            None => conventional_field(type_name, field, view),
        }
    }
}

/// The fields that need no listing: those of GraphQL itself, and of Relay's connections and mutations.
fn conventional_field(type_name: &str, field: &str, view: ViewId) -> Option<Selected<'static>> {
    let object = |name: String| Some(Selected::Object(name.into(), view));
    match (field, type_name.strip_suffix("Connection"), type_name.strip_suffix("Edge")) {
        ("__typename" | "clientMutationId", ..) | ("totalCount", Some(_), _) | ("cursor", _, Some(_)) => {
            Some(Selected::Scalar)
        }
        ("nodes", Some(item), _) | ("node", _, Some(item)) => object(item.into()),
        ("edges", Some(item), _) => object(format!("{item}Edge")),
        ("pageInfo", Some(_), _) => object("PageInfo".into()),
        ("hasNextPage" | "hasPreviousPage" | "startCursor" | "endCursor", ..) if type_name == "PageInfo" => {
            Some(Selected::Scalar)
        }
        _ => None,
    }
}
