//! A tool's `other_targets`: arguments by which a call can reach a second target, such as a pull request's fork.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::connector::Template;
use crate::connector::other_targets::OtherTarget;
use crate::connector::param::Param;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OtherTargetDecl {
    /// Only the text before the last of this separator counts, and a value without it names no other target.
    pub before: Option<String>,
    /// The value that means the call's own target, such as `{owner}/{repo}`.
    pub unless: Option<String>,
}

pub(super) fn build(
    declared: IndexMap<String, OtherTargetDecl>,
    params: &IndexMap<String, Param>,
    at: &KeyPath,
    problems: &mut Problems,
) -> Vec<OtherTarget> {
    let mut built = Vec::new();
    for (argument, OtherTargetDecl { before, unless }) in declared {
        let at = at.name(&argument);
        let own = unless.and_then(|text| {
            let hint = "Write an argument as `{name}`.";
            Template::parse(&text).map_err(|error| problems.add(at.name("unless"), error, hint)).ok()
        });
        let used = own.iter().flat_map(Template::placeholders).chain([argument.as_str()]);
        for name in used.filter(|name| !params.contains_key(*name)) {
            let hint = suggest(name, params.keys().map(String::as_str));
            problems.add(at.clone(), format!("{} is not in `input.properties`", quote(name)), hint);
        }
        built.push(OtherTarget { argument, separator: before, own });
    }
    built
}
