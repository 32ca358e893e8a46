//! The query that asks the upstream what node ids stand for, and the reading of its response. Ids are never decoded.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::FieldList;
use crate::connector::{Scope, Template, ToolArgs};
use crate::model::json::scalar_text;
use crate::model::scope::Node;
use crate::model::text::shorten;

const MAX_TEXT_BYTES: usize = 300;

/// How to describe a node of one type. Each value is a path of fields, such as `repository.name`.
#[derive(Debug)]
pub(in crate::connector) struct NodeType {
    /// For each argument of its target. Empty for a type that belongs to none, such as a user.
    pub target: IndexMap<String, String>,
    pub name: Template,
    pub facts: Vec<String>,
}

#[derive(Debug)]
pub struct ResolvedNode {
    pub node: Node,
    /// The target arguments of what it belongs to.
    pub resource: Option<ToolArgs>,
}

impl FieldList {
    /// The arguments of a query for every id in `scope`. `None` if the connector declares no lookup.
    pub fn lookup_arguments(&self, scope: &Scope) -> Option<ToolArgs> {
        let (field, argument) = self.lookup.as_ref()?;
        let fragments = self.nodes.iter().map(|(type_name, node)| {
            // Fields of two types may share a name only if they have the same type, so each gets an alias.
            let select = |path: &str| {
                let closing = "}".repeat(path.matches('.').count());
                format!("{}:{}{closing}", alias(type_name, path), path.replace('.', "{"))
            };
            format!("...on {type_name}{{{}}}", Vec::from_iter(node.paths().into_iter().map(select)).join(" "))
        });
        let fragments: String = fragments.collect();
        let query = format!("query($ids:[ID!]!){{nodes:{field}({argument}:$ids){{__typename {fragments}}}}}");
        Some(json!({"query": query, "variables": {"ids": Vec::from_iter(scope.ids.keys())}}))
    }

    /// The nodes by id, without those that did not resolve. `None` if `response` is no answer to the lookup.
    pub fn read_nodes(&self, scope: &Scope, response: &Value) -> Option<IndexMap<String, ResolvedNode>> {
        // By position, since a server may answer with another spelling of an id.
        let found = response["data"]["nodes"].as_array().filter(|found| found.len() == scope.ids.len())?;
        let read = |(id, found): (&String, &Value)| {
            let (type_name, node) = self.nodes.get_key_value(found["__typename"].as_str()?)?;
            Some((id.clone(), node.read(type_name, found)))
        };
        Some(scope.ids.keys().zip(found).filter_map(read).collect())
    }
}

impl NodeType {
    pub fn paths(&self) -> IndexSet<&str> {
        self.target.values().chain(&self.facts).map(String::as_str).chain(self.name.placeholders()).collect()
    }

    fn read(&self, type_name: &str, found: &Value) -> ResolvedNode {
        let text = |path: &str| {
            let value = path.split('.').skip(1).fold(&found[alias(type_name, path)], |value, field| &value[field]);
            scalar_text(value).map(Cow::into_owned)
        };
        let bounded = |text: String| shorten(&text, MAX_TEXT_BYTES).into_owned();
        let part = |(name, path): (&String, &String)| {
            text(path).filter(|part| part.len() <= MAX_TEXT_BYTES).map(|part| (name.clone(), Value::from(part)))
        };
        let resource: Option<Map<_, _>> = self.target.iter().map(part).collect();
        let facts = self.facts.iter().filter_map(|path| Some((path.clone(), bounded(text(path)?)))).collect();
        ResolvedNode {
            node: Node { name: self.name.fill(text).map_or_else(|| type_name.into(), bounded), facts },
            resource: resource.filter(|parts| !parts.is_empty()).map(Value::Object),
        }
    }
}

fn alias(type_name: &str, path: &str) -> String {
    format!("{type_name}_{}", path.split('.').next().unwrap_or(path))
}
