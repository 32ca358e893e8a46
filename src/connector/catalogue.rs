//! All connectors by id. A built-in one is compiled when it is first asked for, so unused ones cost a start nothing.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indexmap::IndexMap;

use super::{Connector, FieldType};

#[derive(Clone, Debug, Default)]
pub struct Catalogue(IndexMap<String, Entry>);

#[derive(Clone, Debug)]
enum Entry {
    Compiled(Arc<Connector>),
    BuiltIn(&'static BuiltIn),
}

/// A built-in connector, with the facts about it that every `run` needs whether or not it is granted.
#[derive(Debug)]
pub struct BuiltIn {
    pub id: &'static str,
    pub json: &'static str,
    pub secret_variables: &'static [&'static str],
    pub timeout: Duration,
    /// `None` only if `json` is invalid.
    pub connector: LazyLock<Option<Arc<Connector>>>,
}

impl Catalogue {
    /// One of `declared` replaces the built-in connector with its id.
    pub fn new(built_in: &'static [BuiltIn], declared: IndexMap<String, Arc<Connector>>) -> Self {
        let mut entries: IndexMap<_, _> = built_in.iter().map(|each| (each.id.into(), Entry::BuiltIn(each))).collect();
        entries.extend(declared.into_iter().map(|(id, connector)| (id, Entry::Compiled(connector))));
        entries.sort_keys();
        Self(entries)
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Connector>> {
        self.0.get(id)?.connector()
    }

    /// `None` for a built-in connector too, which never changes.
    pub fn get_mut(&mut self, id: &str) -> Option<&mut Arc<Connector>> {
        match self.0.get_mut(id)? {
            Entry::Compiled(connector) => Some(connector),
            Entry::BuiltIn(_) => None,
        }
    }

    pub fn insert(&mut self, connector: Connector) {
        self.0.insert_sorted(connector.id.clone(), Entry::Compiled(connector.into()));
    }

    pub fn remove(&mut self, id: &str) {
        self.0.shift_remove(id);
    }

    pub fn contains_key(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &String> + Clone {
        self.0.keys()
    }

    /// Compiles every built-in connector, so keep it off the way to a start.
    pub fn values(&self) -> impl Iterator<Item = &Arc<Connector>> + Clone {
        self.0.values().filter_map(Entry::connector)
    }

    /// No built-in connector is an MCP server.
    pub fn has_mcp(&self) -> bool {
        self.0.values().any(|entry| matches!(entry, Entry::Compiled(connector) if connector.mcp.is_some()))
    }

    pub fn longest_timeout(&self) -> Duration {
        let timeouts = self.0.values().map(|entry| match entry {
            Entry::Compiled(connector) => connector.timeout,
            Entry::BuiltIn(built_in) => built_in.timeout,
        });
        timeouts.max().unwrap_or_default()
    }

    /// The environment variables in which users keep these connectors' keys.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.0.values().flat_map(|entry| match entry {
            Entry::Compiled(connector) => connector.secret_variables(),
            Entry::BuiltIn(built_in) => built_in.secret_variables.to_vec(),
        })
    }
}

impl Entry {
    fn connector(&self) -> Option<&Arc<Connector>> {
        match self {
            Self::Compiled(connector) => Some(connector),
            Self::BuiltIn(built_in) => built_in.connector.as_ref(),
        }
    }
}

impl Connector {
    pub fn secret_variables(&self) -> Vec<&str> {
        let secrets = self.auth.fields().iter().filter(|field| field.kind == FieldType::Secret);
        secrets.flat_map(|field| field.env_vars()).map(String::as_str).collect()
    }
}
