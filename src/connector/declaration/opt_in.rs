//! Uses of a connector's tools that must be granted by name, such as a model provider's own web search.

use indexmap::IndexMap;

use super::checks::NAME_HINT;
use super::format::OptInDecl;
use crate::connector::ToolArgs;
use crate::connector::validation::CompiledSchema;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_valid_id, quote, shorten};

#[derive(Clone, Debug)]
pub struct OptIn {
    pub description: String,
    unless: CompiledSchema,
}

impl OptIn {
    pub fn is_needed_for(&self, args: &ToolArgs) -> bool {
        self.unless.is_valid(args) != Ok(true)
    }

    /// A sentence to append to a message, which points at the first value in `args` that needs this opt-in.
    pub fn cause_hint(&self, args: &ToolArgs) -> String {
        let path = self.unless.errors(args).first().map(|error| error.instance_path().to_string());
        path.filter(|path| !path.is_empty())
            .map(|path| format!(" The cause is at {}.", quote(&path)))
            .unwrap_or_default()
    }
}

pub(super) fn build(
    declared: IndexMap<String, OptInDecl>,
    is_tool: impl Fn(&str) -> bool,
    problems: &mut Problems,
) -> IndexMap<String, OptIn> {
    let mut built = IndexMap::new();
    for (name, OptInDecl { description, unless }) in declared {
        let at = KeyPath::default().name("opt_in").name(&name);
        if !is_valid_id(&name, "") || is_tool(&name) {
            problems.add(at.clone(), format!("{} is an invalid name, or a tool's name", quote(&name)), NAME_HINT);
        }
        match CompiledSchema::build(&unless.into()) {
            Ok(unless) => drop(built.insert(name, OptIn { description: description.trim().into(), unless })),
            Err(error) => problems.add(
                at.name("unless"),
                format!("invalid JSON Schema: {}", shorten(&error.to_string(), 200)),
                "Make it valid JSON Schema 2020-12.",
            ),
        }
    }
    built
}
