//! Converts an operation's path to a URL template, and tells which of its placeholders may hold slashes.

use indexmap::IndexSet;
use serde_json::Value;

use super::description::ApiDescription;
use super::merged_schema::MergedSchema;
use super::names::is_in;
use super::parameters::Parameter;
use crate::connector::Template;

const UNESCAPED_FLAGS: [&str; 3] = ["x-ms-skip-url-encoding", "x-reservedExpansion", "allowReserved"];
/// What APIs that follow Google's design guide call a value such as `projects/p/topics/t`.
const RESOURCE_NAMES: &str = "name parent resource resourceName";

pub(super) struct PathTemplate {
    pub text: String,
    pub placeholders: IndexSet<String>,
    /// The placeholders whose values may fill several segments.
    pub multi_segment: IndexSet<String>,
}

impl PathTemplate {
    pub fn new<'a>(description: &ApiDescription<'a>, path: &str, parameters: &[Parameter<'a>]) -> Result<Self, String> {
        let declared = |name: &str| {
            description.spend(parameters.len() / 8);
            parameters.iter().find(|one| one.place == "path" && one.name == name).map(|one| one.declared)
        };
        // Descriptions use a fragment only to list the same path twice, so drop it.
        let segments = path.split('#').next().unwrap_or_default().split('/').map(|segment| {
            let name = segment.strip_prefix(':').filter(|name| declared(name).is_some());
            name.map_or_else(|| segment.into(), |name| format!("{{{name}}}"))
        });
        let written = Template::parse(&segments.collect::<Vec<String>>().join("/"))?;
        // `{+name}`, `{name+}` and `{name=projects/*}` each say that the value may hold slashes.
        let bare = |slot: &str| match declared(slot) {
            Some(_) => slot.to_string(),
            None => slot.split('=').next().unwrap_or(slot).trim_matches(['+', '*']).into(),
        };
        let text = written.fill(|slot| Some(format!("{{{}}}", bare(slot)))).unwrap_or_default();
        let is_multi_segment = |slot: &&str| {
            let name = bare(slot);
            description.spend_on_text(&text)
                && (name != **slot && !slot.ends_with("=*")
                    || declared(&name).is_some_and(|declared| holds_slashes(description, &text, &name, declared)))
        };
        let multi_segment = written.placeholders().filter(is_multi_segment).map(bare).collect();
        Ok(Self { placeholders: written.placeholders().map(bare).collect(), multi_segment, text })
    }
}

fn holds_slashes<'a>(description: &ApiDescription<'a>, path: &str, name: &str, declared: &'a Value) -> bool {
    let schema = MergedSchema::of(description, [declared.get("schema").unwrap_or(declared)]);
    let text = |value: &'a Value| value.as_str().filter(|text| description.spend_on_text(text)).unwrap_or_default();
    let before = path.split(&format!("/{{{name}}}")).next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
    let follows_version = before.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let shows_path = ["s/*", "s/{", "s/[", "s/<"].iter().any(|form| text(&declared["description"]).contains(form));
    // The conversion of Google's own descriptions loses the mark, and half of them show no example.
    let is_google = description.first_server().contains(".googleapis.com");
    let is_resource = is_in(RESOURCE_NAMES, name);
    UNESCAPED_FLAGS.iter().any(|flag| declared[flag] == true)
        || text(schema.first("pattern")).contains("/[^/]+")
        || follows_version && (is_resource || is_google && !name.ends_with("Id"))
        || shows_path && (follows_version || is_resource || name.ends_with("Path"))
}
