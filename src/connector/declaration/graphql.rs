//! A connector's `graphql`: the list of fields that may be used under a `where` or targets.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::connector::graphql::{Entry, EntryKind, FieldList, FieldType, InputKind, NodeType, View};
use crate::connector::{IdKind, Template};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

/// In the order of `graphql::WITHIN` and `graphql::OUTSIDE`.
const BUILT_IN_VIEWS: [&str; 2] = ["within", "outside"];

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GraphqlDecl {
    /// The fields of `Query` whose arguments name targets. What they give is in the view `within`.
    pub entries: IndexMap<String, EntryDecl>,
    /// For each view, and then for one or more types, the fields that may be selected: `name`, `name:Type`, or
    /// `name:Type@view`. `within` is for objects within the targets, and `outside` for any object.
    pub views: IndexMap<String, IndexMap<String, String>>,
    /// For one or more paths such as `createIssue.input`, the fields that may be given: `name`, `name:ID` for a node id
    /// that must lie within the targets, or `name:ID@outside` for a harmless one.
    pub inputs: IndexMap<String, String>,
    /// By the path of a listed input, the characters with which it would name another target.
    pub forbidden: IndexMap<String, String>,
    /// The entry that takes a list of ids. The gateway resolves ids with it.
    pub lookup: Option<String>,
    /// For each type that an id may have, what the lookup asks of it.
    pub nodes: IndexMap<String, NodeDecl>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EntryDecl {
    #[serde(rename = "type")]
    pub type_name: String,
    /// For each argument of a target, the field's argument that gives it.
    pub target: Option<IndexMap<String, String>>,
    /// The argument that holds one node id, or a list of them.
    pub ids: Option<String>,
    /// The argument that holds a search, in the connector's `search` syntax.
    pub search: Option<String>,
    /// The values that other arguments must have.
    #[serde(default)]
    pub only: IndexMap<String, Vec<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeDecl {
    /// For each argument of its target, a path of fields such as `repository.name`.
    #[serde(default)]
    pub target: IndexMap<String, String>,
    /// Its name for a person, with paths in braces.
    pub name: String,
    /// More paths to show, such as `title`.
    #[serde(default)]
    pub facts: Vec<String>,
}

pub(super) fn build(declared: GraphqlDecl, has_search: bool, problems: &mut Problems) -> FieldList {
    let GraphqlDecl { entries, views, inputs, forbidden, lookup, nodes } = declared;
    let at = KeyPath::default().name("graphql");
    let names: IndexSet<&str> = BUILT_IN_VIEWS.into_iter().chain(views.keys().map(String::as_str)).collect();
    let build_view = |(index, name): (usize, &&str)| -> View {
        let parse = |word: &str| parse_field_type(word, index, &names);
        let at = at.name("views").name(name);
        views.get(*name).map(|lines| build_table(lines, parse, &at, problems)).unwrap_or_default()
    };
    let built_views = names.iter().enumerate().map(build_view).collect();
    let entries = entries.into_iter().filter_map(|(name, entry)| {
        let report =
            |error| problems.add(at.name("entries").name(&name), error, "Write `{ type: Node, ids: id }`, say.");
        build_entry(entry, has_search).map_err(report).ok().map(|entry| (name, entry))
    });
    let entries: IndexMap<_, _> = entries.collect();
    let nodes = nodes.into_iter().filter_map(|(name, node)| {
        let report = |error| problems.add(at.name("nodes").name(&name), error, "A path is like `repository.name`.");
        build_node(&name, node).map_err(report).ok().map(|node| (name, node))
    });
    let nodes: IndexMap<_, _> = nodes.collect();
    let lookup = lookup.and_then(|field| match entries.get(&field).map(|entry| &entry.kind) {
        Some(EntryKind::Ids(argument)) => Some((field, argument.clone())),
        _ => {
            let hint = suggest(&field, entries.keys().map(String::as_str));
            problems.add(at.name("lookup"), format!("{} is not an entry with `ids`", quote(&field)), hint);
            None
        }
    });
    let inputs = build_table(&inputs, parse_input_kind, &at.name("inputs"), problems);
    for path in forbidden.keys() {
        let kind = path.rsplit_once('.').and_then(|(owner, field)| inputs.get(owner)?.get(field));
        if kind != Some(&InputKind::Plain) {
            let message = format!("{} is not a plain field of `inputs`", quote(path));
            problems.add(at.name("forbidden").name(path), message, "Write its whole path, as in `open.input.branch`.");
        }
    }
    FieldList { views: built_views, entries, inputs, forbidden, lookup, nodes }
}

/// Each key of `lines` is one or more names, and its value is their fields. `parse` reads what follows a field's colon.
fn build_table<T: Clone + PartialEq>(
    lines: &IndexMap<String, String>,
    parse: impl Fn(&str) -> Result<T, String>,
    at: &KeyPath,
    problems: &mut Problems,
) -> HashMap<String, HashMap<String, T>> {
    let mut table: HashMap<String, HashMap<String, T>> = HashMap::new();
    for (owners, fields) in lines {
        let mut add = |owner: &str| {
            check_path(owner)?;
            let listed = table.entry(owner.into()).or_default();
            fields.split_whitespace().try_for_each(|word| {
                let (name, rest) = word.split_once(':').unwrap_or((word, ""));
                check_name(name)?;
                let value = parse(rest)?;
                match listed.insert(name.into(), value.clone()) {
                    Some(earlier) if earlier != value => Err(format!("`{owner}.{name}` is listed in two ways")),
                    _ => Ok(()),
                }
            })
        };
        if let Err(error) = owners.split_whitespace().try_for_each(&mut add) {
            problems.add(at.name(owners), error, "Separate names by spaces, as in `title author:Actor`.");
        }
    }
    table
}

fn parse_field_type(text: &str, own_view: usize, views: &IndexSet<&str>) -> Result<Option<FieldType>, String> {
    if text.is_empty() {
        return Ok(None);
    }
    let (name, view) = match text.split_once('@') {
        Some((name, view)) => {
            (name, views.get_index_of(view).ok_or_else(|| format!("there is no view {}", quote(view)))?)
        }
        None => (text, own_view),
    };
    check_name(name).map(|()| Some(FieldType { name: name.into(), view }))
}

fn parse_input_kind(text: &str) -> Result<InputKind, String> {
    match text {
        "" => Ok(InputKind::Plain),
        "ID" => Ok(InputKind::Id(IdKind::Targeted)),
        "ID@outside" => Ok(InputKind::Id(IdKind::Harmless)),
        _ => Err(format!("{} is not `ID` or `ID@outside`", quote(text))),
    }
}

fn build_entry(declared: EntryDecl, has_search: bool) -> Result<Entry, String> {
    let EntryDecl { type_name, target, ids, search, only } = declared;
    let kind = match (target, ids, search) {
        (Some(sources), None, None) if !sources.is_empty() => EntryKind::Target(sources),
        (None, Some(argument), None) => EntryKind::Ids(argument),
        (None, None, Some(argument)) if has_search => EntryKind::Search(argument),
        (None, None, Some(_)) => return Err("the connector declares no `search`".into()),
        _ => return Err("an entry needs one of `target`, `ids` and `search`".into()),
    };
    check_name(&type_name).map(|()| Entry { type_name, kind, only })
}

fn build_node(type_name: &str, NodeDecl { target, name, facts }: NodeDecl) -> Result<NodeType, String> {
    let node = NodeType { target, name: Template::parse(&name)?, facts };
    if node.paths().is_empty() {
        return Err("this asks for no field".into());
    }
    node.paths().into_iter().try_for_each(check_path)?;
    check_name(type_name).map(|()| node)
}

fn check_path(path: &str) -> Result<(), String> {
    path.split('.').try_for_each(check_name)
}

fn check_name(name: &str) -> Result<(), String> {
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_name { Ok(()) } else { Err(format!("{} is not a GraphQL name", quote(name))) }
}
